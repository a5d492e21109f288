"""Making the hidden draw: data like the released data, which no student has seen."""

import tempfile
import traceback
from pathlib import Path
from typing import Any

import numpy as np

from grader.errors import GraderError
from grader.files import hold_files, write_files
from grader.grading.data_files import Files, KeptFiles
from grader.model.assignment import DRAW, Assignment


def draw_hidden(assignment: Assignment, given: Files, kept: KeptFiles) -> Files:
    """Call the course's `draw(rng, released, out)`. Files that it does not write stay."""
    where = f"data/{assignment.name}/{DRAW}"
    with tempfile.TemporaryDirectory(prefix="grader-draw-") as scratch:
        released, out = Path(scratch, "released"), Path(scratch, "out")
        out.mkdir()
        released.mkdir()
        write_files(released, given)
        module: dict[str, Any] = {"__name__": "draw", "__file__": str(assignment.course / where)}
        try:
            exec(compile(assignment.draw or b"", where, "exec"), module)
            if "draw" not in module:
                raise GraderError(f"{where} has no `def draw(rng, released, out):`. Add one.")
            module["draw"](np.random.default_rng(assignment.settings.seed), released, out)
        except GraderError:
            raise
        except Exception as error:
            lines = [
                f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == where
            ]
            place = f"{where}, line {lines[-1]}" if lines else where
            raise GraderError(f"{place}: {type(error).__name__}: {error}") from error
        files = [path for path in sorted(out.rglob("*")) if path.is_file()]
        drawn = kept.keep(hold_files({path.relative_to(out).as_posix(): path for path in files}))
    if strangers := sorted(drawn.keys() - given.keys()):
        raise GraderError(
            f"{where} writes {strangers[0]}, but data/{assignment.name}/{strangers[0]} is missing. "
            "Add the released file, or correct the name."
        )
    return given | drawn
