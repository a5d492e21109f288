"""Gather what the page shows of one group: its outcome, samples of its code, and its members."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from markupsafe import Markup
from msgspec.structs import replace

from grader.marking.blank import MAY_STAND_ELSEWHERE
from grader.model.facts import GroupDecision
from grader.model.produced import Preview, Produced
from grader.model.report import Question, Report
from grader.render.cells import CellView, quoted_code, render_cells
from grader.results.groups.sorting import Group
from grader.results.rows import Row
from grader.web.marking import material
from grader.web.marking.anonymous import anonymous, without_names
from grader.web.marking.decisions import can_accept
from grader.web.marking.queues import alias
from grader.web.marking.site import Visit

MAX_ELSEWHERE = 40
"""How many students' text elsewhere one page shows. A decision settles the blanks of those."""


@dataclass(frozen=True)
class Member:
    row: Row
    is_out: bool
    own_mark: float | None


@dataclass(frozen=True)
class Card:
    group: Group
    question: Question
    """Of one member, as computed."""
    concerns: list[str]
    produced: list[Produced]
    answer: material.Shown | None
    samples: list[Markup]
    versions: int
    """How many different texts the members wrote."""
    members: list[Member]
    elsewhere: list[tuple[Row, list[CellView]]]
    decision: GroupDecision | None
    can_accept: bool


def card_of(visit: Visit, group: Group, reference: Question | None) -> Card:
    ledger, question_id = visit.site.book.ledger, group.answer.id
    rows = sorted(group.members, key=lambda row: alias(row.id) if visit.hidden else row.id)
    by_text = {
        "".join(computed_question(visit, row, question_id).answer.split()): row for row in rows
    }
    versions = [by_text[text] for text in sorted(by_text, key=len)]
    samples = [_whole(visit, row) for row in _spread(versions)]
    report = samples[0]
    question = _question_in(report, question_id)
    concerns = [each for each in report.concerns if each.question == question_id]
    decision = ledger.groups.in_force(group.key)
    may_stand_elsewhere = any(each.code == MAY_STAND_ELSEWHERE for each in concerns)
    unread = [row for row in rows if may_stand_elsewhere and _waits(row, question_id)]
    return Card(
        group=group,
        question=question,
        concerns=[each.reason for each in concerns if not each.of_handing_in],
        produced=[_beside(each, reference) for each in question.produced],
        answer=material.shown(report, question_id, ()),
        samples=[code for each in samples if (code := _code(each, question_id))],
        versions=len(versions),
        members=[
            Member(row, group.key in ledger.records[row.id].left_out, _own_mark(row, question_id))
            for row in rows
        ],
        elsewhere=[(row, _elsewhere(visit, row, question_id)) for row in unread[:MAX_ELSEWHERE]],
        decision=decision,
        can_accept=can_accept(question),
    )


def computed_question(visit: Visit, row: Row, question_id: str) -> Question:
    run = visit.site.book.ledger.records[row.id].run
    assert run
    return _question_in(run.report, question_id)


def _question_in(report: Report, question_id: str) -> Question:
    return next(each for each in report.questions if each.id == question_id)


def _spread(rows: Sequence[Row]) -> list[Row]:
    """Of answers in order of length, take a middling one, the shortest and the longest."""
    places = dict.fromkeys([len(rows) // 2, 0, len(rows) - 1])
    return [rows[at] for at in places]


def _whole(visit: Visit, row: Row) -> Report:
    """Give a student's computed report with its cells and outcomes."""
    computed, run = visit.site.book.computed(row.id), visit.site.book.run(row.id, whole=True)
    assert computed and run
    report = replace(computed, cells=run.cells, questions=run.questions)
    if not visit.hidden:
        return report

    def hide(text: str) -> str:
        return without_names(text, computed)

    questions = (
        replace(each, produced=tuple(_hiding(part, hide) for part in each.produced))
        for each in report.questions
    )
    return anonymous(replace(report, questions=tuple(questions)), hide)


def _hiding(produced: Produced, hide: Callable[[str], str]) -> Produced:
    if (own := produced.own) is None:
        return produced
    rows = tuple(tuple(hide("\0".join(row)).split("\0")) for row in own.rows)
    columns = tuple(map(hide, own.columns))
    return replace(produced, own=replace(own, text=hide(own.text), columns=columns, rows=rows))


def _code(report: Report, question_id: str) -> Markup | None:
    question = _question_in(report, question_id)
    return quoted_code(question, report) if question.answer and not question.written else None


def _beside(produced: Produced, reference: Question | None) -> Produced:
    """Where the check did not ask the reference, find what that produced when it was graded."""
    rights = reference.produced if reference and produced.differs is None else ()
    right = next((each for each in rights if each.label == produced.label), None)
    if right is None:
        return produced
    shown: Preview | None = produced.right or right.own
    return replace(produced, differs=right.digest != produced.digest, right=shown)


def _waits(row: Row, question_id: str) -> bool:
    return bool((answer := row.answer(question_id)) and answer.waiting)


def _own_mark(row: Row, question_id: str) -> float | None:
    answer = row.answer(question_id)
    return answer.score if answer and answer.marker is not None and not answer.by_group else None


def _elsewhere(visit: Visit, row: Row, question_id: str) -> list[CellView]:
    report = _whole(visit, row)
    positions = _question_in(report, question_id).text_elsewhere
    return [cell for cell in render_cells(report) if cell.position in positions]
