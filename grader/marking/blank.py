"""Which written answers are certainly blank, so that no person need give them their 0."""

import re
from collections import Counter

from msgspec.structs import replace

from grader.marking.prepared import PreparedAssignment
from grader.marking.subjects import takes_up
from grader.model.report import Report, ReviewReason
from grader.model.rubric import Check
from grader.notebook.alignment import Plan
from grader.notebook.file import Cell, Notebook
from grader.notebook.regions import without_feedback

BLANK = "Nothing is written in the place for this answer."
LEAST_PROSE_WORDS = 6
"""Far from its place, a cell's own text is taken for a possible answer from this many words."""
_WORDS_IN_CODE = re.compile(r"""#.*|"{3}[\s\S]*?"{3}|'{3}[\s\S]*?'{3}|["'].*""")
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\s\u0e00-\u0eff\u3040-\u9fff]+")
"""In a script without spaces, such as Chinese or Thai, each character counts."""
_DOCUMENT = re.compile(
    r"(?i)\.(pdf|docx?|od[tp]|rtf|pages|pptx?|txt|md|tex|html?"
    r"|jpe?g|png|hei[cf]|gif|webp|bmp|tiff?|svg)$"
)


def blank_questions(notebook: Notebook, plan: Plan, prepared: PreparedAssignment) -> set[str]:
    """Name the written questions whose place is untouched, with no possible answer elsewhere."""
    empty = [
        check
        for check in prepared.checks
        if check.written
        and not check.whole
        and all(plan.spans[at].marked and not plan.spans[at].text.strip() for at in check.regions)
    ]
    if not empty:
        return set()
    given = {
        line for cell in without_feedback(prepared.starter).cells for line in _lines(cell.source)
    }
    # Releasing adds lines of its own, and may give the markers of a question's parts a letter.
    notebook = Notebook(tuple(map(_as_in_starter, notebook.cells)))
    stray = {}
    for number, cell in enumerate(notebook.cells, 1):
        own = (span.text for span in plan.spans if number in span.cells)
        outside = Counter(_lines(cell.source)) - Counter(_lines("\n".join(own)))
        stray[number] = [line for line in outside if line not in given]
    in_answers = {number for span in plan.spans for number in span.cells}
    with_prose = {n for n, cell in enumerate(notebook.cells, 1) if _has_prose(cell, stray[n])}
    # Comments beside an answer's code explain that code, unless the blank place is next to it.
    if any(n not in in_answers or notebook.cells[n - 1].kind != "code" for n in with_prose):
        return set()

    code = {number for number, cell in enumerate(notebook.cells, 1) if cell.kind == "code"}

    def is_untouched(region: int) -> bool:
        cells = plan.spans[region].cells
        if code.intersection(cells):  # Code may do its work from any cell.
            cells = (*cells, *code)
        beside = {number + step for number in cells for step in (-1, 1)}
        beside -= in_answers - with_prose
        return not any(stray.get(number) for number in (*cells, *beside))

    own_lines = {line for cell in notebook.cells for line in _lines(cell.source)} - given
    return {
        check.question
        for check in empty
        if all(map(is_untouched, check.regions))
        and not any(_names(line, check.question) for line in own_lines)
        and not _is_taken_up_elsewhere(check, notebook, plan, prepared, given)
    }


def _is_taken_up_elsewhere(
    check: Check, notebook: Notebook, plan: Plan, prepared: PreparedAssignment, given: set[str]
) -> bool:
    """Tell whether a passage of another answer is more about this question than about its own."""
    model_answers = prepared.reference_runs[0].recording.plan.spans
    in_answers = {number for span in plan.spans for number in span.cells}

    def subject(region: int) -> str:
        """Give a region's wording, from its cells and the one above, with titles and answer."""
        cells = plan.spans[region].cells
        above = {number - 1 for number in cells[:1]} - in_answers - {0}
        lines = [line for n in (*cells, *above) for line in _lines(notebook.cells[n - 1].source)]
        titles = [each.title for each in prepared.checks if region in each.regions]
        return "\n".join([*given.intersection(lines), *titles, model_answers[region].text])

    asked = "\n".join(map(subject, check.regions))
    for number in in_answers:
        cell = notebook.cells[number - 1]
        lines = (" ".join(line.split()) for line in cell.source.split("\n"))
        text = "\n".join(line for line in lines if line not in given)
        prose = " ".join(_WORDS_IN_CODE.findall(text)) if cell.kind == "code" else text
        here = {r for r, span in enumerate(plan.spans) if number in span.cells} - {*check.regions}
        if takes_up(prose, asked, rather_than="\n".join(map(subject, here))):
            return True
    return False


def _names(line: str, question: str) -> bool:
    """Tell whether a line turns to this question, as "Q4b:" and "(b)" do."""
    number = question.lower().removeprefix("q")
    part = number.lstrip("0123456789._")
    labels = "|".join(re.escape(each) for each in (number, part) if each)
    named = rf"\b(q|question|part|answer) ?({labels})\b"
    return bool(re.search(rf"(?i){named}|^[\W_]*({labels})(\)|[.:](?!\w))", line))


def _as_in_starter(cell: Cell) -> Cell:
    return next(iter(without_feedback(Notebook((cell,))).cells), Cell(cell.kind, ""))


def _lines(source: str) -> list[str]:
    return [" ".join(line.split()) for line in source.split("\n") if line.strip()]


def _has_prose(cell: Cell, lines: list[str]) -> bool:
    """Tell whether these lines could be an answer. In code, only comments and strings count."""
    text = "\n".join(lines)
    if cell.kind == "code":
        text = " ".join(_WORDS_IN_CODE.findall(text))
    return len(_WORD.findall(text)) >= LEAST_PROSE_WORDS or bool(re.search(r"!\[|<img", text))


def with_doubt_of_documents(report: Report) -> Report:
    """Ask a person about the blank answers of one who also handed in a document or a photo."""
    documents = [path for path in report.files if _DOCUMENT.search(path)]
    doubts = tuple(
        ReviewReason(f"`{path}` came too, and may hold this answer.", each.id, of_handing_in=True)
        for path in documents[:1]
        for each in report.questions
        if each.written and any(check.reason == BLANK for check in each.checks)
    )
    if not doubts:
        return report
    return replace(report, status="needs_review", concerns=report.concerns + doubts)
