"""Running the reference as a student's Jupyter would: in a real kernel, in the released folder.

Grading forgives stray paths and Colab's modules, and so would hide a starter that has them.
"""

import os
import site
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from grader.authoring.public import public_files
from grader.authoring.release import CHECKS
from grader.cache.store import Cache, code_digest, digest
from grader.files import identities, write_files
from grader.model.assignment import Assignment
from grader.notebook.file import Cell, Notebook, read_notebook, write_notebook
from grader.notebook.file_set import by_path, write_file
from grader.sandbox.policy import PACKAGE, import_path

CELL_SECONDS = 3600

# fmt: off
_SYSTEM = (
    "/bin", "/dev", "/etc", "/lib", "/lib64", "/proc", "/sbin", "/sys", "/usr", "/nix/store",
    "/Library", "/System",
)
# fmt: on
_INHERITED = ("PATH", "LANG", "LD_LIBRARY_PATH", "PYTHONPATH", "SYSTEMROOT", "COMSPEC", "WINDIR")
_PASSED = b"passed"


def kernel_faults(
    assignment: Assignment, cache: Cache, cell_seconds: int = CELL_SECONDS
) -> tuple[str, ...]:
    """Run each notebook in a real kernel, and say what stopped it. A success is remembered."""
    checks = public_files(assignment.check_files)
    files = {**assignment.data, **{f"{CHECKS}/{name}": text for name, text in checks.items()}}
    files |= assignment.handed_in
    key = digest("in a real kernel", assignment.reference, identities(files), code_digest())
    if cache.read(key) == _PASSED:
        return ()
    own = by_path(assignment.reference, assignment.name)
    files |= {name: write_file(name, each) for name, each in own.items()}
    faults: tuple[str, ...] = ()
    for name in (name for name in (*own, *assignment.given) if name.endswith(".ipynb")):
        with tempfile.TemporaryDirectory(
            prefix="grader-kernel-", ignore_cleanup_errors=True
        ) as made:
            folder = Path(made).resolve() / assignment.name
            write_files(folder, files)
            faults += _run(assignment, folder, name, cache.folder / "kernel-fonts", cell_seconds)
    if not faults:
        cache.write(key, _PASSED)
    return faults


def _run(
    assignment: Assignment, folder: Path, name: str, fonts: Path, seconds: int
) -> tuple[str, ...]:
    import nbformat
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import AsyncKernelManager
    from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
    from nbconvert.preprocessors import ExecutePreprocessor

    # Our own cell comes first, so a cell's index is its number in the reference.
    cells = (
        _first_cell(assignment, [folder.parent, fonts]),
        *read_notebook((folder / name).read_bytes()).cells,
    )
    started = [0]

    def note_start(cell_index: int, **_: Any) -> None:
        started.append(cell_index)

    runner = ExecutePreprocessor(timeout=seconds, on_cell_start=note_start)
    runner.nb = nbformat.reads(write_notebook(Notebook(cells)).decode(), 4)
    runner.shutdown_kernel = "immediate"
    runner.log.disabled = True
    # With no folders to search, the kernel is this very Python, whatever the user has registered.
    runner.km = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    try:
        runner.execute(
            cwd=str((folder / name).parent), env=_environment(folder.parent, fonts), **quiet
        )
    except CellExecutionError as error:
        what, repair = f"{error.ename}: {error.evalue}", _repair(error.ename, assignment)
    except CellTimeoutError:
        what, repair = f"still running after {seconds:,} seconds", "Make the cell quicker."
    except DeadKernelError:
        what, repair = "the kernel died", "Remove what ends Python, or use less memory."
    else:
        return ()
    place = f"{assignment.path_of(name)}, cell {started[-1]}"
    return (f"{place} fails in a student's Jupyter: {what[:500].rstrip('.')}. {repair}",)


def _first_cell(assignment: Assignment, own: list[Path]) -> Cell:
    python = [sys.prefix, sys.base_prefix, PACKAGE, *import_path([assignment.course])]
    system = [*_SYSTEM, *filter(None, [os.environ.get("SYSTEMROOT")])]
    shared, private = list(map(str, [*own, *python, *system])), [str(assignment.course)]
    module = '__import__("importlib").import_module("grader.authoring.student_machine")'
    return Cell("code", f"{module}.imitate({shared!r}, {private!r})")


def _environment(home: Path, fonts: Path) -> dict[str, str]:
    """Leave out the instructor's variables, home folder and IPython profile."""
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"), str(home)),
        "PYTHONUSERBASE": site.getuserbase(),
        "MPLCONFIGDIR": str(fonts),
        "OMP_NUM_THREADS": "1",
        # `grader.feedback` does nothing, and `%pip install` leaves this Python as it is.
        "NOTEBOOK_GRADER": "1",
        "PIP_DRY_RUN": "1",
        "PIP_NO_INDEX": "1",
    }


def _repair(error: str, assignment: Assignment) -> str:
    data = f"data/{assignment.name}"
    if error in ("FileNotFoundError", "NotADirectoryError", "OSError"):
        return f"Students have only the files of {data}: name each by its path inside that folder."
    if error in ("ModuleNotFoundError", "ImportError"):
        return "Put a module of your own beside the notebook, and import Colab's under `try`."
    return "The reference must run from top to bottom in the released folder."
