"""List a question's rubric items for markers, and check their changes to them."""

import secrets
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from grader.model.facts import Item, now
from grader.model.report import Question, Report, ReviewReason
from grader.model.settings import MAX_ITEM_CHARACTERS
from grader.render.text import number
from grader.results.answer_matching import place
from grader.results.gradebook import Gradebook
from grader.results.items import as_computed, diagnosed, items_for, title_of
from grader.results.rows import Row
from grader.results.rulings import rule_on_question
from grader.web.marking.decisions import Refused, can_accept, typed_number
from grader.web.marking.queues import in_order

KEYS = "qwertyipdglQWERTYIPDGL"
KEYS_OF_MISTAKES = "zxv"
STARTS = ("from-zero", "from-full")
"""The actions that change what a written question's items are added to."""
MAX_ITEMS = 200
"""Of one question."""


@dataclass(frozen=True)
class Offer:
    """An item on a student's page."""

    item: Item
    key: str
    ticked: bool


@dataclass(frozen=True)
class Use:
    """An item on the page of the rubric."""

    item: Item
    holders: list[Row]
    computed: Item | None = None
    """A diagnosed mistake as the checks have it."""
    doubts: Sequence[tuple[ReviewReason, int]] = ()
    """The reasons for review among its holders, and for how many each holds."""


class Rescored(NamedTuple):
    student: str
    old: float | None
    new: float | None


def offers(
    book: Gradebook,
    computed: Report,
    question: Question,
    applied: Collection[str],
    waived: Collection[str],
) -> list[Offer]:
    """List an answer's diagnosed mistakes, then the question's items. An item keeps its key."""
    items = book.ledger.items
    mistakes, own = diagnosed(question, items), items_for(question, computed.questions, items)
    found = [
        Offer(each, KEYS_OF_MISTAKES[at : at + 1], each.id not in waived)
        for at, each in enumerate(mistakes)
    ]
    found += (
        Offer(each, KEYS[at : at + 1], each.id in applied)
        for at, each in enumerate(own)
        if each.id in applied or not each.retired
    )
    listed = {each.item.id for each in found}
    return found + [Offer(items[n], "", True) for n in applied if n in items and n not in listed]


def uses(book: Gradebook, computed: Report, question: Question) -> list[Use]:
    """List all the items of a question, and then each mistake that was diagnosed in the class."""
    holders: dict[str, list[Row]] = {}
    for row in in_order(book.rows(), None):  # An order that owes nothing to names.
        answer = row.answer(question.id)
        for name in answer.items if answer else ():
            holders.setdefault(name, []).append(row)
    items = book.ledger.items
    own = {each.id for each in items_for(question, computed.questions, items)}
    found = [
        Use(each, holders.get(each.id, []))
        for each in items.values()
        if not each.is_diagnosed and (each.id in own or each.id in holders)
    ]
    listed = {each.item.id for each in found}
    for name in sorted(holders.keys() - listed, key=lambda name: (-len(holders[name]), name)):
        if use := _use_of_mistake(book, name, question.id, holders[name]):
            found.append(use)
    return found


def added(
    book: Gradebook, computed: Report, question: Question, text: str, points: str, by: str
) -> Item:
    """Store a new item, unless the question has just that one already."""
    text, worth = _words(text), _points(points, question)
    own = items_for(question, computed.questions, book.ledger.items)
    offered = [each for each in own if not each.retired]
    if same := [each for each in offered if (each.text, each.points) == (text, worth)]:
        return same[0]
    if len(own) >= MAX_ITEMS:
        raise Refused(f"A question may have {MAX_ITEMS} rubric items. Edit one of them instead.")
    # All of a question's items count from one start. The first that matters has fixed it.
    answers = (row.answer(question.id) for row in book.table.rows.values())
    held = {name for answer in answers if answer for name in answer.items}
    leading = [each.from_zero for each in own if each.id in held]
    leading += (each.from_zero for each in offered if each.points or each.from_zero)
    item = Item(
        id=secrets.token_hex(6),
        question=question.id,
        title=title_of(question),
        text=text,
        points=worth,
        from_zero=question.written and (leading[0] if leading else points.strip().startswith("+")),
        at=now(),
        by=by,
    )
    unused = (each for each in own if each.id not in held and each.from_zero != item.from_zero)
    book.save([item, *(replace(e, from_zero=item.from_zero, by=by) for e in unused)])
    return item


def edited(use: Use, question: Question, text: str, points: str, settles: Collection[str]) -> Item:
    keys = tuple(doubt.key for doubt, _ in use.doubts if doubt.key in settles)
    text = _words(text)
    as_checked = use.computed is not None and text == " ".join(use.computed.text.split())
    worth = _points(points, question)
    return replace(use.item, text=text, points=worth, settles=keys, checks_words=as_checked)


def rescored(book: Gradebook, question_id: str, changed: Sequence[Item]) -> list[Rescored]:
    """List the marks that these versions of items would change. Nothing is stored."""
    items, found = {**book.ledger.items, **{each.id: each for each in changed}}, []
    for row in book.rows():
        answer = row.answer(question_id)
        if answer and answer.items and (computed := book.computed(row.id)):
            question = next(each for each in computed.questions if each.id == question_id)
            placed = place(computed, book.history(row.id))
            new = rule_on_question(computed, question, placed, items).question.score
            found += [Rescored(row.id, answer.score, new)] if new != answer.score else []
    return found


def _use_of_mistake(book: Gradebook, name: str, question: str, rows: list[Row]) -> Use | None:
    computed = book.computed(rows[0].id)
    answer = next((q for q in computed.questions if q.id == question), None) if computed else None
    original = next((e for e in as_computed(answer) if e.id == name), None) if answer else None
    if not (computed and answer and original):
        return None
    item = next(each for each in diagnosed(answer, book.ledger.items) if each.id == name)
    doubts: dict[str, ReviewReason] = {}
    waiting: Counter[str] = Counter()
    for row in rows:
        run, still_open = book.run(row.id), {each.key for each in row.concerns}
        # Where a check was unsure, a person must look at the answer itself.
        if run and all(can_accept(each) for each in run.questions if each.id == question):
            own = {c.key: c for c in (*run.concerns, *row.concerns) if c.question == question}
            doubts = own | doubts
            waiting.update(own.keys() & still_open)
    listed = (
        (each, waiting[key])
        for key, each in doubts.items()
        if waiting[key] or {key, each.reason} & set(item.settles)
    )
    return Use(item, rows, original, sorted(listed, key=lambda each: -each[1]))


def _words(text: str) -> str:
    if not 0 < len(text := " ".join(text.split())) <= MAX_ITEM_CHARACTERS:
        raise Refused(f"A rubric item needs words, up to {MAX_ITEM_CHARACTERS:,} characters.")
    return text


def _points(typed: str, question: Question) -> float:
    points = typed_number(typed)
    # A bare 1 means a point off in some courses, and a point earned in others.
    if not abs(points) <= question.points or (points > 0 and "+" not in typed):
        raise Refused(
            "Give the item's points with a sign: -1 takes a point off, and +1 gives one. "
            f"{question.label} has {number(question.points)}."
        )
    return round(points, 4) + 0.0
