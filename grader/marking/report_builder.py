"""From findings to the Report that everything else is rendered from."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from grader.files import Content
from grader.marking import explain
from grader.marking.blank import is_blank, with_blanks_marked
from grader.marking.excerpts import excerpts_of
from grader.marking.grouping.keys import with_groups
from grader.marking.outcome import CheckOutcome, MarkedNotebook
from grader.marking.pictures import pictures_of
from grader.marking.prepared import PreparedAssignment
from grader.marking.review_reasons import review_reasons_of
from grader.marking.typed_in import typed_in_answers
from grader.model.output import Output
from grader.model.report import NOT_YET_MARKED as NOT_YET_MARKED
from grader.model.report import (
    CheckResult,
    Outcome,
    Problem,
    Question,
    Report,
    ReviewReason,
    ShownCell,
    Status,
    total,
)
from grader.model.rubric import Check, label_of
from grader.model.submission import Student
from grader.notebook.answer_lines import answer_code
from grader.notebook.file import Notebook, as_attachment, linked_images
from grader.notebook.file_set import files_of, has_named_files
from grader.notebook.plan import AnswerSpan
from grader.protocol.recording import NOT_RUN

MAX_PROBLEMS = 10
MAX_IMAGE_CHARACTERS = 16_000_000
"""Of all the images in a notebook's Markdown."""
UNDECIDED = "Only the official grading can decide this."
OUR_FAULT = "The grader or a check failed. That is no fault of this notebook's."


def unscored(
    prepared: PreparedAssignment,
    student: Student,
    status: Status,
    reason: str,
    diagnostics: str = "",
) -> Report:
    """Make a report that has every question and no marks."""
    return Report(
        assignment=prepared.name,
        title=prepared.title,
        student=student,
        status=status,
        score=None,
        max_score=prepared.points,
        questions=tuple(
            Question(
                name,
                label_of(name),
                _points(checks),
                None,
                written=checks[0].written,
                title=checks[0].title,
            )
            for name, checks in questions_of(prepared).items()
        ),
        concerns=(ReviewReason(reason),) if reason else (),
        diagnostics=diagnostics,
    )


def build_report(
    prepared: PreparedAssignment, student: Student, notebook: Notebook, marked: MarkedNotebook
) -> Report:
    """Make the report on a marked notebook. A fault in any check leaves it without a score."""
    if errors := [f.verdict.error for f in marked.outcomes.values() if f.verdict.error]:
        return unscored(prepared, student, "error", OUR_FAULT, "\n\n".join(dict.fromkeys(errors)))
    questions = tuple(_question(*each, marked, prepared) for each in questions_of(prepared).items())
    questions, doubts = with_blanks_marked(questions, notebook, marked.recording.plan, prepared)
    concerns = review_reasons_of(notebook, marked, prepared) + doubts
    concerns += typed_in_answers(marked, prepared)
    concerns += [
        ReviewReason(NOT_YET_MARKED, q.id, code="not-yet-marked")
        for q in questions
        if q.written and not is_blank(q)
    ]
    report = replace(
        unscored(prepared, student, "needs_review" if concerns else "graded", ""),
        score=total(questions, None)[0],
        questions=questions,
        concerns=tuple(concerns),
        problems=_problems(notebook, marked),
        own_code=marked.recording.plan.own_code,
        answer_code=answer_code(marked.recording.plan, prepared.starter),
        diagnostics="\n\n".join(
            dict.fromkeys(filter(None, (o.verdict.diagnostics for o in marked.outcomes.values())))
        ),
        cells=_cells(notebook, marked, prepared.reference_runs[0].files),
    )
    return with_groups(report, prepared.checks, marked) if prepared.has_reference else report


def questions_of(prepared: PreparedAssignment) -> dict[str, list[Check]]:
    """Group the checks by question, in the notebook's order or, over several files, by number."""
    questions: dict[str, list[Check]] = {}
    for check in sorted(prepared.checks, key=lambda c: (c.whole, c.regions[0], c.hidden)):
        questions.setdefault(check.question, []).append(check)
    if has_named_files(prepared.starter):
        numbers = {name: re.match(r"[qQ]?(\d+)", name) for name in questions}
        # One without a number comes after those with one.
        order = {name: int(found[1]) if found else math.inf for name, found in numbers.items()}
        return {name: questions[name] for name in sorted(questions, key=order.__getitem__)}
    return questions


def _points(checks: Sequence[Check]) -> float:
    return round(sum(check.points for check in checks), 6)


def _question(
    name: str, checks: Sequence[Check], marked: MarkedNotebook, prepared: PreparedAssignment
) -> Question:
    outcomes = [marked.outcomes.get(check) for check in checks]
    earned = [c.points * f.verdict.credit for c, f in zip(checks, outcomes, strict=True) if f]
    regions = sorted({region for check in checks for region in check.regions})
    places = [marked.recording.plan.spans[region] for region in regions]
    whole = all(outcome and not outcome.lost for outcome in outcomes)
    return Question(
        name,
        label_of(name),
        _points(checks),
        _points(checks) if whole else round(sum(earned), 2),
        tuple(_result(c, o, marked) for c, o in zip(checks, outcomes, strict=True)),
        tuple(sorted({cell for place in places for cell in place.cells})),
        "\n\n".join(dict.fromkeys(_as_shown(place, checks[0]) for place in places if place.text)),
        checks[0].written,
        title=checks[0].title,
        excerpts=excerpts_of(regions, marked.recording.plan, prepared.starter),
    )


def _as_shown(span: AnswerSpan, check: Check) -> str:
    """Give an answer's text. What a person marks is shown as Markdown, so code is fenced."""
    return f"~~~~~~python\n{span.text}\n~~~~~~" if check.written and span.steps else span.text


def _result(check: Check, outcome: CheckOutcome | None, marked: MarkedNotebook) -> CheckResult:
    points = round(check.points, 2)
    pending = CheckResult(check.title, points, 0.0, "pending", id=check.id)
    if outcome is None:
        return pending
    verdict = outcome.verdict
    if verdict.undecided:
        return replace(pending, note=UNDECIDED, note_code="undecided")
    pictures = pictures_of(check, marked) if outcome.lost else ()
    if verdict.unsure:
        note = f"{verdict.review} A person will mark this."
        return replace(
            pending, note=note, note_code="unsure", hidden=check.hidden, pictures=pictures
        )
    word: Outcome = "partial" if verdict.credit else "blocked" if outcome.blocked else "failed"
    return replace(
        pending,
        score=round(check.points * verdict.credit, 2),
        outcome=word if outcome.lost else "passed",
        code=verdict.code,
        diagnosed=verdict.named or not outcome.lost,
        reason=verdict.reason,
        seen=verdict.seen,
        help=verdict.help,
        note=verdict.note,
        note_code=verdict.note_code,
        hidden=check.hidden,
        pictures=pictures,
        figure=verdict.figure,
    )


def _problems(notebook: Notebook, marked: MarkedNotebook) -> tuple[Problem, ...]:
    """List the errors, those that cost marks first. One that follows from another is left out."""
    recording, problems = marked.recording, []
    for step, done in enumerate(recording.steps):
        failure = done.failure
        if failure is None or failure.kind == NOT_RUN or explain.root_of(recording, step) < step:
            continue
        cells = files_of(notebook).get(failure.file, Notebook(())).cells
        lines = cells[failure.cell - 1].source.split("\n") if 0 < failure.cell <= len(cells) else []
        code = lines[failure.line - 1] if failure.line and failure.line <= len(lines) else ""
        cost = (c.question for c, f in marked.outcomes.items() if f.lost and f.failure == failure)
        error = explain.error_of(failure)
        problems.append(
            Problem(
                failure.cell,
                failure.line,
                error,
                code[:300],
                tuple(dict.fromkeys(cost)),
                failure.file,
            )
        )
    unique = dict.fromkeys(problems)
    return tuple(sorted(unique, key=lambda problem: not problem.blocked)[:MAX_PROBLEMS])


def _cells(
    notebook: Notebook, marked: MarkedNotebook, files: Mapping[str, Content]
) -> tuple[ShownCell, ...]:
    shown: dict[tuple[str, int], list[Output]] = {}
    for step, outputs in zip(marked.recording.plan.steps, marked.recording.outputs, strict=True):
        cell = shown.setdefault((step.file, step.cell), [])
        for output in outputs:
            if output is None:
                cell.clear()
            elif cell and output.kind == cell[-1].kind and output.kind in ("stdout", "stderr"):
                cell[-1] = Output(output.kind, cell[-1].text + output.text)
            else:
                cell.append(output)
    return tuple(
        ShownCell(cell.kind, cell.source, tuple(shown.get((file, number), ())), images, file)
        for file, each in files_of(notebook).items()
        for number, (cell, images) in enumerate(
            zip(each.cells, _images(each, files), strict=True), 1
        )
    )


def _images(notebook: Notebook, files: Mapping[str, Content]) -> Iterator[dict[str, str]]:
    """Give, for each cell, the pasted images and the assignment's files that it shows."""
    room = MAX_IMAGE_CHARACTERS
    for cell in notebook.cells:
        pasted, images = {each.name: each for each in cell.attachments}, {}
        for name in linked_images(cell.source) if cell.kind == "markdown" else ():
            image = pasted.get(name)
            if not image and name in files and len(files[name]) <= room:
                image = as_attachment(name, bytes(files[name]))
            if image and len(image.base64) <= room:
                room -= len(image.base64)
                images[name] = f"data:{image.media};base64,{image.base64}"
        yield images
