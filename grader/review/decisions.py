"""From what a marker entered to the decisions that are stored. Nothing of the web."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from grader.model.report import Question, Report
from grader.render.text import number
from grader.results.decision import Action, Decision, Placed, answer_of, place, twins_of, work_of
from grader.results.gradebook import Gradebook
from grader.results.items import diagnosed, short_digest, sum_of, title_of
from grader.results.marks import concerns_on

MAX_COMMENT = 10_000


class Refused(Exception):
    """A decision that was not stored. The message is for the marker."""


class Conflict(Refused):
    """Someone has decided on the same answer since the page was shown."""

    def __init__(self, theirs: Sequence[Decision]) -> None:
        super().__init__("There is a newer decision than this page showed. Yours was not saved.")
        self.theirs = theirs


@dataclass(frozen=True)
class Entry:
    """What a marker sent for one student."""

    by: str
    action: Action
    typed: Mapping[str, str]
    """The marks in the fields, by question."""
    comment: str = ""
    items: tuple[str, ...] = ()
    waived: tuple[str, ...] = ()


def version(book: Gradebook, computed: Report, mates: Sequence[str]) -> str:
    """Name what a page shows, and the last save before it, so that no mark is given unseen."""
    questions = [
        (each.id, title_of(each), each.points, each.score, answer_of(each), diagnosed(each, {}))
        for each in computed.questions
    ]
    shown = short_digest(work_of(computed), questions, computed.concerns, mates)
    return f"{shown}_{book.journal.last}"


def seen_save(sent: str, now: str) -> int:
    """Give the last save that a page knew of. Raises `Refused` if grading has changed it since."""
    shown, _, save = sent.partition("_")
    if shown != now.partition("_")[0] or not (save.isdecimal() and len(save) < 19):
        raise Refused("Grading changed this while you looked. Nothing was saved: look again.")
    return int(save)


def decide(
    book: Gradebook, computed: Report, question_id: str | None, entry: Entry, seen: int
) -> list[Decision]:
    """Give one student's decisions: on a question or, with None, on the whole submission."""
    placed = place(computed, book.history(computed.student.id))
    question = next((each for each in computed.questions if each.id == question_id), None)
    # A conflict is told first, since it may be the very reason why the entry no longer fits.
    _stop_at_newer(placed, [question_id], seen)
    if len(entry.comment) > MAX_COMMENT:
        raise Refused(f"A comment may have {MAX_COMMENT:,} characters.")
    if entry.action == "withdraw":
        marks = _taken_back(computed, placed, question, entry.by)
    elif question:
        marks = [_on_question(book, computed, question, entry)]
    else:
        marks = _on_whole(book, computed, placed, entry)
    _stop_at_newer(placed, [mark.question for mark in marks], seen)
    return marks


def can_accept(question: Question) -> bool:
    """An unread written answer stands at 0, which must not become its mark by a slip."""
    return question.score is not None and all(each.outcome != "pending" for each in question.checks)


def standing(book: Gradebook, question: Question) -> float:
    """Give the computed mark, with any edits to its diagnosed mistakes."""
    if question.written:
        return question.score or 0.0
    total = sum_of(question, diagnosed(question, book.journal.items)) - question.waiting
    return min(max(0.0, round(total, 4)), question.points)


def given_with_whole(computed: Report, placed: Placed) -> list[Question]:
    """List the questions whose marks were given on the page of the whole submission."""
    return [q for q in computed.questions if (mark := placed.in_force(q.id)) and mark.with_whole]


def typed_number(typed: str) -> float:
    """NaN for what is no number."""
    with suppress(ValueError):
        return float(typed.replace(",", ".").replace("−", "-").replace("_", "?"))
    return math.nan


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def _stop_at_newer(placed: Placed, questions: Sequence[str | None], seen: int) -> None:
    latest = (placed.histories.get(each, [])[-1:] for each in questions)
    if newer := [mark for last in latest for mark in last if mark.save > seen]:
        raise Conflict(newer)


def _on_question(book: Gradebook, computed: Report, question: Question, entry: Entry) -> Decision:
    typed = entry.typed.get(question.id, "").strip()
    mistakes = diagnosed(question, book.journal.items)
    waived = tuple(each.id for each in mistakes if each.id in entry.waived)
    if any(name not in book.journal.items for name in entry.items):
        raise Refused("A rubric item is no longer stored. Nothing was saved: look again.")
    mark = replace(_blank(computed, question, entry.by), comment=entry.comment)
    if not (can_accept(question) or entry.items or typed):
        most = number(question.points)
        raise Refused(f"{question.label} takes a mark from 0 to {most}, or a rubric item.")
    if entry.action == "accept" or not (typed or entry.items or waived):
        if not can_accept(question):
            raise Refused("There is no computed mark to accept. Save your own.")
        accepted = standing(book, question)
        if entry.items or waived or (typed and typed_number(typed) != accepted):
            raise Refused(
                f"You have entered another mark than the computed {number(accepted)}. Nothing "
                "was saved: save your mark, or clear it and then accept."
            )
        return replace(mark, action="accept")
    if not (entry.items or waived):
        return replace(mark, action="mark", score=_score(typed, question))
    applied = [each for each in mistakes if each.id not in waived]
    total = sum_of(question, [*applied, *(book.journal.items[name] for name in entry.items)])
    by_items = min(max(0.0, total), question.points)
    score = _score(typed, question) if typed else by_items
    adjustment = 0.0 if score == by_items else round(score - total, 4)
    return replace(
        mark, action="mark", score=score, items=entry.items, waived=waived, adjustment=adjustment
    )


def _on_whole(book: Gradebook, computed: Report, placed: Placed, entry: Entry) -> list[Decision]:
    given = [each for each in computed.questions if entry.typed.get(each.id, "").strip()]
    if computed.score is None and 0 < len(given) < len(computed.questions):
        raise Refused("This submission has no computed marks, so every question needs one.")
    marks = []
    for question in given:
        kept = Entry(entry.by, "mark", entry.typed)
        if before := placed.in_force(question.id):
            items = before.items if before.is_by_items_on(question) else ()
            kept = Entry(entry.by, "mark", entry.typed, before.comment, items, before.waived)
        marks.append(replace(_on_question(book, computed, question, kept), with_whole=True))
    whole = replace(_blank(computed, None, entry.by), action="accept", comment=entry.comment)
    return [*marks, whole]


def _taken_back(
    computed: Report, placed: Placed, question: Question | None, by: str
) -> list[Decision]:
    """Marks that came with a decision on the whole submission go with it, and it with the last."""
    together = given_with_whole(computed, placed)
    if question and question not in together:
        return [_blank(computed, question, by)]
    marks = [
        _as_before(computed, placed, each, by) for each in ([question] if question else together)
    ]
    return [*marks, _blank(computed, None, by)] if len(marks) == len(together) else marks


def _as_before(computed: Report, placed: Placed, question: Question, by: str) -> Decision:
    """Bring back what was last decided on the question's own page."""
    earlier = [each for each in placed.histories[question.id] if not each.with_whole]
    if earlier and earlier[-1].action != "withdraw" and computed.score is not None:
        return replace(earlier[-1], at=now())
    return _blank(computed, question, by)


def _score(typed: str, question: Question) -> float:
    score = typed_number(typed)
    if not 0 <= score <= question.points:
        raise Refused(f"{question.label} takes a mark from 0 to {number(question.points)}.")
    return abs(score)  # "-0" is a number too


def _blank(computed: Report, question: Question | None, by: str) -> Decision:
    """Make a decision that takes back the one before, and says what the marker was shown."""
    question_id = question.id if question else None
    return Decision(
        student=computed.student.id,
        question=question_id,
        action="withdraw",
        at=now(),
        by=by,
        work=work_of(computed),
        title=title_of(question) if question else "",
        answer=answer_of(question) if question else "",
        twins=twins_of(question, computed) if question else (),
        points=question.points if question else None,
        computed=question.score if question else computed.score,
        concerns=concerns_on(computed, question_id),
    )
