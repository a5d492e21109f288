"""Mark the written answers that were left blank.

A blank gets 0. That is final only if the student wrote no text anywhere, since only a person can
tell which question a passage answers.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from grader.errors import Unreadable
from grader.model.report import Question, Report, ReviewReason
from grader.notebook.file import Cell, Notebook
from grader.notebook.file_set import files_of, read_file
from grader.notebook.own_text import cells_with_own_text
from grader.notebook.places import is_module
from grader.notebook.plan import Plan

if TYPE_CHECKING:  # The results folder uses this module, and needs no NumPy.
    from grader.marking.prepared import PreparedAssignment

BLANK = "blank"
"""The code of a check whose place for a written answer is empty."""
MAY_STAND_ELSEWHERE = "blank-with-text-elsewhere"

_CODE_AND_DATA = (".py", ".pyc", ".csv", ".npy", ".npz", ".pkl", ".joblib", ".pt", ".pth", ".whl")


def is_blank(question: Question) -> bool:
    return any(check.code == BLANK for check in question.checks)


def with_blanks_marked(
    questions: Sequence[Question], notebook: Notebook, plan: Plan, prepared: "PreparedAssignment"
) -> tuple[tuple[Question, ...], list[ReviewReason]]:
    """Give 0 to the written questions whose place is empty. Say which may be answered elsewhere."""
    # In a released folder, hidden checks count as written, beside public ones that have run.
    checked = {check.question for check in prepared.checks if not check.written}
    empty = {
        check.question: check
        for check in prepared.checks
        if check.question not in checked
        and not check.whole
        and all(plan.spans[at].marked and not plan.spans[at].text.strip() for at in check.regions)
    }
    if not empty:
        return tuple(questions), []
    with_text = cells_with_own_text(notebook, _given_cells(prepared))
    in_helper = _helpers_hold_text(notebook, plan)
    model_answers = prepared.reference_runs[0].recording.plan.spans
    marked, doubts = [], []
    for question in questions:
        if question.id not in empty:
            marked.append(question)
            continue
        marked.append(_left_blank(question, with_text))
        asks_for_code = any(model_answers[at].steps for at in empty[question.id].regions)
        if with_text or in_helper or (asks_for_code and plan.own_code):
            reason = "The place for this answer is empty, but the answer may stand elsewhere."
            doubts.append(ReviewReason(reason, question.id, code=MAY_STAND_ELSEWHERE))
    return tuple(marked), doubts


def doubts_of_documents(report: Report) -> tuple[ReviewReason, ...]:
    """Ask a person about the blank answers of one who also handed in a document or a photo."""
    return tuple(
        ReviewReason(
            f"`{path}` came too, and may hold this answer.",
            question.id,
            of_handing_in=True,
            code="blank-with-document",
        )
        for question in filter(is_blank, report.questions)
        for path in _documents(report)[:1]
    )


def _left_blank(question: Question, with_text: tuple[int, ...]) -> Question:
    reason = "Nothing is written in the place for this answer."
    checks = (replace(c, outcome="failed", reason=reason, code=BLANK) for c in question.checks)
    return replace(question, checks=tuple(checks), text_elsewhere=with_text)


def _given_cells(prepared: "PreparedAssignment") -> list[Cell]:
    """Give the starter, and the reference's checked code: a label that it prints is no answer."""
    spans = prepared.reference_runs[0].recording.plan.spans
    checked = {at for check in prepared.checks if not check.written for at in check.regions}
    code = (Cell("code", spans[at].text) for at in checked if spans[at].steps)
    return [*prepared.starter.cells, *code]


def _helpers_hold_text(notebook: Notebook, plan: Plan) -> bool:
    """Tell whether a module that the student added has comments or strings."""
    added = filter(is_module, plan.beside.keys() - files_of(notebook).keys())
    try:
        return any(cells_with_own_text(read_file(name, plan.beside[name]), ()) for name in added)
    except Unreadable:
        return True


def _documents(report: Report) -> list[str]:
    """List the files that were not graded and may hold text, the likeliest first."""
    graded = sum(not is_module(file) for file in {cell.file for cell in report.cells})
    paths = [path for path in report.files if not path.lower().endswith(_CODE_AND_DATA)]
    notebooks = [path for path in paths if ".ipynb" in path.lower()]
    others = [path for path in paths if path not in notebooks]
    spare = sorted(notebooks, key=lambda path: report.assignment not in path)[graded:]
    return others + spare if len(report.files) > graded else []
