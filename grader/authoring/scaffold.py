"""A new course or assignment, from the example in `template`."""

import re
import secrets
from pathlib import Path

from grader.errors import GraderError
from grader.files import write_atomically

FIRST = "example"
_TEMPLATE = Path(__file__).with_name("template")
_FOLDERS = ("solutions", "autograder_tests", "data")

_README = """# A course for notebook-grader

Keep this folder private: it holds the solutions. Students get `assignments/NAME` alone.

| Path | Holds |
|---|---|
| `solutions/NAME/NAME.ipynb` | The reference, with each answer between `TODO` markers |
| `solutions/NAME/assignment.toml` | Title, hidden seed, limits, deadline |
| `solutions/NAME/cases/` | Right and wrong answers, with the marks that they should get |
| `autograder_tests/NAME/` | The checks |
| `data/NAME/` | The data, and `draw.py`, which makes hidden data like it |
| `assignments/NAME/` | What `grader release NAME` writes |

```
grader new NAME
grader verify NAME
grader release NAME
grader grade NAME submissions.zip --out results/NAME
```
"""
# Every assignment has a test_public.py, and pytest's default mode wants distinct names.
_PYTEST = "[pytest]\naddopts = --import-mode=importlib\ntestpaths = autograder_tests\n"
_IGNORED = "__pycache__/\n.ipynb_checkpoints/\n.pytest_cache/\n/demo/\n/handed-in/\n/results/\n"


def make_course(folder: Path) -> list[Path]:
    """The files written. Nothing that is there already is overwritten."""
    if (folder / "solutions").exists():
        raise GraderError(f"{folder} is a course already. Add to it with `grader new NAME`.")
    files = make_assignment(folder, FIRST)
    start_course(folder)
    return files


def start_course(folder: Path) -> None:
    """Write the files at the top of a course, where they are missing."""
    for name, text in {"README.md": _README, ".gitignore": _IGNORED, "pytest.ini": _PYTEST}.items():
        if not (folder / name).exists():
            write_atomically(folder / name, text.encode())


def name_after(source: Path) -> str:
    """Make an assignment's name from that of a file or folder."""
    stem = source.resolve().name if source.is_dir() else source.stem
    return re.sub(r"[^\w-]+", "-", stem).strip("-_")[:64]


def require_free_name(course: Path, name: str, repair: str = "Choose another name") -> None:
    if not re.fullmatch(r"[^\W_][\w-]{0,63}", name):
        raise GraderError(
            f"{name!r} cannot name an assignment. {repair}, with letters, digits and dashes."
        )
    for folder in _FOLDERS:
        for taken in (course / folder).glob("*"):
            if taken.name.casefold() == name.casefold():
                raise GraderError(f"{taken} exists already. {repair}, or move it away.")


def new_seed() -> int:
    return 10**11 + secrets.randbelow(9 * 10**11)


def example_draw() -> bytes:
    """Give the `draw.py` that draws the rows of tables and arrays again."""
    return (_TEMPLATE / "data" / "draw.py").read_bytes()


def make_assignment(course: Path, name: str) -> list[Path]:
    require_free_name(course, name)
    seed = str(new_seed()).encode()
    written = []
    for folder in _FOLDERS:
        for source in sorted((_TEMPLATE / folder).rglob("*.*")):
            if "__pycache__" not in source.parts:
                inner = source.relative_to(_TEMPLATE / folder).as_posix().replace("NAME", name)
                written.append(course / folder / name / inner)
                write_atomically(written[-1], source.read_bytes().replace(b"SEED", seed))
    return written
