"""Turn what a marker entered into the decisions to store."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from grader.model.facts import Decision
from grader.model.report import Question, Report
from grader.render.text import number
from grader.results.answer_matching import Placed, answer_of, evidence, place, work_of
from grader.results.gradebook import Gradebook
from grader.results.items import Items, as_computed, diagnosed, short_digest, sum_of, title_of
from grader.results.rulings import concerns_on, is_by_items, rule_on_question, rule_on_whole
from grader.web.marking.taking_back import Step, moved_together, stepped

Action = Literal["mark", "accept", "clear", "withdraw", "restore"]
"""What a marker's button asks for."""
STEPS: dict[Action, Step] = {"withdraw": "back", "restore": "forward"}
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


class Before:
    """A student's report and the decisions on it, before a new one."""

    def __init__(self, computed: Report, history: Sequence[Decision], items: Items) -> None:
        self.computed, self.placed, self._items = computed, place(computed, history), items

    def evidence(self, question: Question | None, by: str) -> Decision:
        """Make a decision that gives no mark, and that knows every reason to look so far."""
        own = question.id if question else None
        undecided = Placed(self.placed.histories | {own: []}, self.placed.unplaced)
        if question:
            derived = rule_on_question(self.computed, question, undecided, self._items).concerns
        else:
            derived = rule_on_whole(self.computed, undecided).concerns
        return evidence(self.computed, question, by, (*concerns_on(self.computed, own), *derived))


def version(
    book: Gradebook, computed: Report, mates: Sequence[str], save: int | None = None
) -> str:
    """Name what a page shows, and the last save before it, so that no mark is given unseen."""
    questions = [
        (each.id, title_of(each), each.points, each.score, answer_of(each), as_computed(each))
        for each in computed.questions
    ]
    work = work_of(computed), computed.contents_digest
    shown = short_digest(work, questions, computed.concerns, mates)
    return f"{shown}_{book.ledger.last_save if save is None else save}"


def seen_save(sent: str, now: str) -> int:
    """Give the last save that a page knew of. Raises `Refused` if grading has changed it since."""
    shown, _, save = sent.partition("_")
    if shown != now.partition("_")[0] or not (save.isdecimal() and len(save) < 19):
        raise Refused("Grading changed this while you looked. Nothing was saved: look again.")
    return int(save)


def decisions_of(book: Gradebook, save: int) -> list[Decision]:
    return [each for each in book.ledger.saves.get(save, ()) if isinstance(each, Decision)]


def decide(
    book: Gradebook, before: Before, question_id: str | None, entry: Entry, seen: int
) -> list[Decision]:
    """Give one student's decisions: on a question or, with None, on the whole submission."""
    question = next((each for each in before.computed.questions if each.id == question_id), None)
    # A conflict is told first, since it may be the very reason why the entry no longer fits.
    _stop_at_newer(before.placed, [question_id], seen)
    if len(entry.comment) > MAX_COMMENT:
        raise Refused(f"A comment may have {MAX_COMMENT:,} characters.")
    touched = [question_id]
    if step := STEPS.get(entry.action):
        marks = stepped(before.placed, question_id, step, entry.by)
        marks = [replace(each, student=before.computed.student.id) for each in marks]
        touched = list(moved_together(before.placed, question_id, step))
    elif entry.action == "clear":
        marks = [before.evidence(question, entry.by)]
    elif question:
        marks = [_on_question(book, before, question, entry)]
    else:
        marks = _on_whole(book, before, entry)
        touched = [mark.question for mark in marks]
    _stop_at_newer(before.placed, touched, seen)
    return marks


def require_items_as_shown(book: Gradebook, question: Question, entry: Entry, seen: int) -> None:
    """Raise `Refused` if the entry's items now come to another mark than after save `seen`."""
    if seen >= book.ledger.last_save or entry.typed.get(question.id, "").strip():
        return

    def total(items: Items) -> float:
        applied = [each for each in diagnosed(question, items) if each.id not in entry.waived]
        applied += (items.get(name) or latest[name] for name in entry.items if name in latest)
        return min(max(0.0, sum_of(question, applied)), question.points)

    latest = book.ledger.items
    shown = total({each.id: each for each in book.ledger.versions if each.save <= seen})
    if shown != total(latest):
        raise Refused(
            f"The rubric has changed since this page was shown: your {number(shown)} now comes "
            f"to {number(total(latest))}. Nothing was saved: look, and save again."
        )


def can_accept(question: Question) -> bool:
    """An unread written answer stands at 0, which must not become its mark by a slip."""
    return question.score is not None and all(each.outcome != "pending" for each in question.checks)


def standing(book: Gradebook, question: Question) -> float:
    """Give the computed mark, with any edits to its diagnosed mistakes."""
    if question.written:
        return question.score or 0.0
    total = sum_of(question, diagnosed(question, book.ledger.items)) - question.waiting
    return min(max(0.0, round(total, 4)), question.points)


def typed_number(typed: str) -> float:
    """NaN for what is no number."""
    with suppress(ValueError):
        return float(typed.replace(",", ".").replace("−", "-").replace("_", "?"))
    return math.nan


def _stop_at_newer(placed: Placed, questions: Sequence[str | None], seen: int) -> None:
    latest = (placed.histories.get(each, [])[-1:] for each in questions)
    if newer := [mark for last in latest for mark in last if mark.save > seen]:
        raise Conflict(newer)


def _on_question(book: Gradebook, before: Before, question: Question, entry: Entry) -> Decision:
    typed = entry.typed.get(question.id, "").strip()
    mistakes = diagnosed(question, book.ledger.items)
    waived = tuple(each.id for each in mistakes if each.id in entry.waived)
    if any(name not in book.ledger.items for name in entry.items):
        raise Refused("A rubric item is no longer stored. Nothing was saved: look again.")
    mark = replace(before.evidence(question, entry.by), comment=entry.comment)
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
    total = sum_of(question, [*applied, *(book.ledger.items[name] for name in entry.items)])
    by_items = min(max(0.0, total), question.points)
    score = _score(typed, question) if typed else by_items
    adjustment = 0.0 if score == by_items else round(score - total, 4)
    return replace(
        mark, action="mark", score=score, items=entry.items, waived=waived, adjustment=adjustment
    )


def _on_whole(book: Gradebook, before: Before, entry: Entry) -> list[Decision]:
    computed = before.computed
    given = [each for each in computed.questions if entry.typed.get(each.id, "").strip()]
    if computed.score is None and 0 < len(given) < len(computed.questions):
        raise Refused("This submission has no computed marks, so every question needs one.")
    marks = []
    for question in given:
        kept = Entry(entry.by, "mark", entry.typed)
        if mark := before.placed.in_force(question.id):
            ruled, doubts = rule_on_question(computed, question, before.placed, book.ledger.items)
            is_repeated = ruled.score == typed_number(entry.typed[question.id])
            if is_repeated and mark.score is not None and not doubts:
                continue  # It stays the mark of the person who gave it.
            # What was said of lost points does not go with an appeal that gives them all back.
            if is_repeated or typed_number(entry.typed[question.id]) != question.points:
                items = mark.items if is_by_items(mark, question) else ()
                kept = Entry(entry.by, "mark", entry.typed, mark.comment, items, mark.waived)
        marks.append(replace(_on_question(book, before, question, kept), with_whole=True))
    whole = replace(before.evidence(None, entry.by), action="accept", comment=entry.comment)
    return [*marks, whole]


def _score(typed: str, question: Question) -> float:
    score = typed_number(typed)
    if not 0 <= score <= question.points:
        raise Refused(f"{question.label} takes a mark from 0 to {number(question.points)}.")
    return abs(score)  # "-0" is a number too
