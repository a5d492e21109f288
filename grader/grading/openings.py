"""Find the given code with which students' notebooks begin, up to the first answer."""

from grader.notebook.alignment import Step
from grader.notebook.file import Cell, Notebook
from grader.notebook.file_set import align_files
from grader.notebook.regions import FEEDBACK_SETUP, fill, find_regions


def openings_of(starter: Notebook) -> list[tuple[Step, ...]]:
    """Give its steps as the starter was released, and without the cell that sets up feedback."""
    answers = dict.fromkeys(range(len(find_regions(starter))), "an_answer = None")
    answered = fill(starter, answers)
    at = next((at for at, cell in enumerate(answered.cells) if cell.kind == "code"), None)
    if at is None:
        return []
    setup = Cell("code", FEEDBACK_SETUP, file=answered.cells[at].file)
    released = Notebook((*answered.cells[:at], setup, *answered.cells[at:]))
    return [align_files(notebook, starter).opening for notebook in (released, answered)]
