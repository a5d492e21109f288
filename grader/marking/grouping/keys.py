"""Give each question of a report its `group`, which is equal for equal answers.

A key is a hash of the verdicts, and of what the answer produced on each data set. Where the checks
did not see all of a lost answer, its code counts too: to split a group is harmless, and to mix
one gives a wrong mark. Courses store keys, so what goes into one must stay as it is.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from grader.cache.store import digest
from grader.log import suppress_and_log
from grader.marking.blank import is_blank
from grader.marking.grouping.code import exactly, helpers_of, shape_of
from grader.marking.grouping.records import plain_words
from grader.marking.outcome import MarkedNotebook
from grader.model.report import Question, Report
from grader.model.rubric import Check
from grader.notebook.places import is_module
from grader.notebook.plan import Plan

KEY_LENGTH = 20


def with_groups(report: Report, checks: Sequence[Check], marked: MarkedNotebook) -> Report:
    questions = list(report.questions)
    for at, question in enumerate(questions):
        own = [check for check in checks if check.question == question.id]
        # Code may be too deep or too odd to describe. That must cost nobody a mark.
        with suppress_and_log("An answer has no group", RecursionError, ValueError):
            questions[at] = _grouped(question, own, report, marked)
    return replace(report, questions=tuple(questions))


def _grouped(
    question: Question, checks: Sequence[Check], report: Report, marked: MarkedNotebook
) -> Question:
    plan = marked.recording.plan
    outcomes = {check: marked.outcomes[check] for check in checks if check in marked.outcomes}
    regions = sorted({region for check in checks for region in check.regions})
    steps = {at for region in regions for at in plan.spans[region].steps}
    read_at = {each.at for each in outcomes.values() if not each.unanswered and each.at >= 0}
    elsewhere = {at for at in read_at - steps if not plan.steps[at].given}
    elsewhere.update(helpers_of(plan, steps | elsewhere))

    parts: list[object] = [
        sorted({each.key for each in report.concerns if each.question == question.id}),
        [
            (check.id, round(each.verdict.credit, 6), each.verdict.code, each.observed.digests)
            for check, each in outcomes.items()
        ],
        [each.verdict.note_code == "retried" for each in outcomes.values()],
    ]
    shape: tuple[str, ...] = ()
    if written := [check for check in checks if check.written]:
        parts.append(_of_written(question, written, report, plan))
    elif not any(each.lost for each in outcomes.values()):
        own = [plan.spans[region].text for region in regions]
        tried = {name for each in outcomes.values() for name in each.observed.tried}
        shape = shape_of([*own, *(plan.steps[at].source for at in elsewhere)], tried)
        parts.append(shape)
    # A person may give marks for what a lost check has not seen.
    if any(each.lost and not each.observed.is_whole for each in outcomes.values()):
        if any(each.read_in_doubt for each in outcomes.values()):
            elsewhere.update(at for at, step in enumerate(plan.steps) if not step.given)
        parts.append(exactly(plan.steps[at].source for at in sorted(steps | elsewhere)))
        parts.append({name: text for name, text in plan.beside.items() if is_module(name)})
    produced = (each for outcome in outcomes.values() for each in outcome.observed.produced)
    return replace(
        question,
        group=digest(parts)[:KEY_LENGTH],
        outcome=digest([each.observed.digests[:1] for each in outcomes.values()])[:KEY_LENGTH],
        shape=shape,
        produced=tuple(dict.fromkeys(produced)),
    )


def _of_written(question: Question, checks: Sequence[Check], report: Report, plan: Plan) -> object:
    """The title counts, since a bare "Yes" must not follow a check's name to another question."""
    asked = [(check.id, check.title) for check in checks]
    if is_blank(question):
        return asked
    if any(check.whole for check in checks):
        return asked, [(cell.source, cell.images) for cell in report.cells], plan.beside
    spans = [plan.spans[region] for check in checks for region in check.regions]
    texts = [exactly([span.text]) if span.steps else plain_words(span.text) for span in spans]
    cells = [report.cells[at - 1] for at in question.cells if 0 < at <= len(report.cells)]
    # Of code that a person marks, what it showed is part of the answer.
    shown = [(cell.images, cell.outputs) for cell in cells if cell.images or cell.outputs]
    if not all(span.text.strip() for span in spans):  # The answer may be anywhere.
        return asked, [cell.source for cell in report.cells]
    return asked, texts, shown
