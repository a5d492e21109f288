"""Set up an environment in .venv, then run the demo, the tests or any `grader` command in it.

python run.py demo [--serve]
python run.py test [pytest's options]
python run.py verify svm-kfold
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent


def environment(extras: str) -> Path:
    """The environment's Python. It is installed again when pyproject.toml changes."""
    folder = Path(os.environ.get("GRADER_VENV") or ROOT / ".venv")
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    stamp, wanted = folder / f"installed{extras}", (ROOT / "pyproject.toml").read_bytes()
    if not (stamp.exists() and stamp.read_bytes() == wanted):
        print(f"Installing into {folder}. This takes a minute or two, once.", file=sys.stderr)
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
        install = ["install", "--quiet", "--disable-pip-version-check", "-e", f"{ROOT}{extras}"]
        if subprocess.call([python, "-m", "pip", *install]):
            sys.exit("The installation failed: see pip's message above.")
        stamp.write_bytes(wanted)
    return python


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("notebook-grader needs Python 3.11 or newer.")
    if not arguments:
        sys.exit(__doc__)
    if arguments[0] == "test":
        command = [
            environment("[dev]"),
            "-m",
            "pytest",
            "-n",
            "auto",
            "--dist",
            "loadfile",
            "--no-loadscope-reorder",  # It would leave the files of a few long tests to the end.
            *arguments[1:],
        ]
        return subprocess.call(command, cwd=ROOT)
    dev = (Path(os.environ.get("GRADER_VENV") or ROOT / ".venv") / "installed[dev]").exists()
    return subprocess.call([environment("[dev]" if dev else "[serve]"), "-m", "grader", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
