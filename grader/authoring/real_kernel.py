"""Run the reference as a student's Jupyter would: in a real kernel, in the released folder.

Grading forgives stray paths and Colab's modules, and so would hide a starter that has them.
"""

import contextlib
from collections.abc import Mapping

from grader.authoring.kernel import Kernel, KernelLost
from grader.authoring.public import public_files
from grader.authoring.release import CHECKS
from grader.cache.store import Cache, code_digest, digest
from grader.files import Content, identities
from grader.grading.engine import Engine
from grader.model.assignment import Assignment
from grader.notebook.file import read_notebook
from grader.notebook.file_set import by_path, write_file
from grader.runtime.clocks import reads_a_clock

CELL_SECONDS = 3600
_PASSED = b"passed"


def fits_key_of(engine: Engine) -> str:
    """Name the fit cache that a kernel may read. It has none if the reference times anything."""
    reference = engine.released.stored
    steps = reference.recording.plan.steps
    is_timed = any(reads_a_clock(step.source) for step in steps)
    has_fits = engine.released.job.fits and any(done.fits for done in reference.recording.steps)
    return reference.key if has_fits and not is_timed else ""


def kernel_faults(
    assignment: Assignment, cache: Cache, fits_key: str = "", cell_seconds: int = CELL_SECONDS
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
        kernel = Kernel(assignment.name, cache, private=[assignment.course], fits_key=fits_key)
        with contextlib.closing(kernel):
            faults += _run(assignment, kernel, files, name, cell_seconds)
    if not faults:
        cache.write(key, _PASSED)
    return faults


def _run(
    assignment: Assignment, kernel: Kernel, files: Mapping[str, Content], name: str, seconds: int
) -> tuple[str, ...]:
    """Run one notebook up to its first fault."""
    kernel.begin(files, name)
    for number, cell in enumerate(read_notebook(bytes(files[name])).cells, 1):
        if cell.kind == "code" and (fault := _fault_of(assignment, kernel, cell.source, seconds)):
            place = f"{assignment.path_of(name)}, cell {number}"
            return (f"{place} fails in a student's Jupyter: {fault}",)
    return ()


def _fault_of(assignment: Assignment, kernel: Kernel, code: str, seconds: int) -> str:
    """Run a cell. If it fails, say how, and what to do."""
    try:
        result = kernel.run(code, seconds)
    except KernelLost as lost:
        if lost.out_of_time:
            return f"still running after {seconds:,} seconds. Make the cell quicker."
        return "the kernel died. Remove what ends Python, or use less memory."
    what = f"{result.error_kind}: {result.error}"[:500].rstrip(".")
    return f"{what}. {_repair(result.error_kind, assignment)}" if result.error_kind else ""


def _repair(error: str, assignment: Assignment) -> str:
    data = f"data/{assignment.name}"
    if error in ("FileNotFoundError", "NotADirectoryError", "OSError"):
        return f"Students have only the files of {data}: name each by its path inside that folder."
    if error in ("ModuleNotFoundError", "ImportError"):
        return "Put a module of your own beside the notebook, and import Colab's under `try`."
    return "The reference must run from top to bottom in the released folder."
