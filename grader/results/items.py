"""Rubric items: words and points that many answers share, and the mark that they come to."""

import hashlib
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from grader.model.report import CheckResult, Question, Report

BLOCKED = "A fault elsewhere in the notebook stood in the way."
SETTINGS = "assignment.toml"
_DIAGNOSED = "diagnosed-"


class Item(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One version of an item. The latest with its id is the one in force."""

    id: str
    question: str
    """Empty once the question has been withdrawn."""
    title: str = ""
    """The question's, by which the item follows it to another id."""
    name: str = ""
    """Its key in assignment.toml, if it is from there."""
    text: str
    points: float
    """Below 0 where it takes points off."""
    from_zero: bool = False
    """An answer that has it starts from 0, and not from full marks."""
    retired: bool = False
    """It is no longer offered, and those who have it keep it. A diagnosis is as computed again."""
    settles: tuple[str, ...] = ()
    """Of a diagnosed mistake: the reasons for review that no longer hold for those who made it."""
    at: datetime | None = None
    by: str = ""
    save: int = 0

    @property
    def is_diagnosed(self) -> bool:
        return self.id.startswith(_DIAGNOSED)


Items = Mapping[str, Item]


def short_digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def title_of(question: Question) -> str:
    return question.title or next((check.title for check in question.checks), "")


def mistake_of(check: CheckResult) -> str:
    """Say what a check found wrong, in the same words for all. Empty if it found nothing."""
    if check.outcome == "blocked":
        return BLOCKED  # Its reason names the student's own cell.
    return (check.reason or check.title) if check.outcome in ("partial", "failed") else ""


def as_computed(question: Question) -> list[Item]:
    """Give an item for each mistake that the checks diagnosed in an answer."""
    found: dict[str, Item] = {}
    for check in () if question.written else question.checks:
        if text := mistake_of(check):
            points = round(check.score - check.points, 2)
            name = _DIAGNOSED + short_digest(question.id, check.title, text, points)
            while name in found:  # Two checks may have one title, and fail alike.
                name += "+"
            found[name] = Item(
                id=name, question=question.id, title=title_of(question), text=text, points=points
            )
    return list(found.values())


def diagnosed(question: Question, items: Items) -> list[Item]:
    """Give the diagnosed mistakes of an answer, each as a person last edited it."""
    pairs = ((each, items.get(each.id)) for each in as_computed(question))
    return [edited if edited and not edited.retired else each for each, edited in pairs]


def start_of(question: Question) -> float:
    """Give a computed answer's mark without its mistakes, and with all that waits for a person."""
    if question.written or question.score is None:
        return question.points
    # Full marks, but for rounding: with its mistakes as computed, it gives the computed mark.
    return question.score + question.waiting - sum(each.points for each in as_computed(question))


def sum_of(question: Question, applied: Sequence[Item]) -> float:
    """Give what these items make of a computed answer. It may lie outside the question's range."""
    from_zero = question.written and any(each.from_zero for each in applied)
    return round((0.0 if from_zero else start_of(question)) + sum(e.points for e in applied), 4)


def items_for(question: Question, questions: Sequence[Question], items: Items) -> list[Item]:
    """Give the items that people wrote for one of these questions, oldest first."""
    titled: dict[str, list[str]] = {}
    for each in questions:
        titled.setdefault(title_of(each), []).append(each.id)

    def home(item: Item) -> str:
        holders = titled.get(item.title, []) if item.title else []
        return holders[0] if len(holders) == 1 else item.question

    return [each for each in items.values() if not each.is_diagnosed and home(each) == question.id]


def left_behind(before: Report, now: Report, items: Items) -> list[Item]:
    """Give new versions, tied to no id, of the items whose question a regrade has taken away.

    Only the two reports together tell that from a question whose title was reworded.
    """
    if before.score is None or now.score is None:
        return []
    old, new = ({title_of(each): each for each in report.questions} for report in (before, now))
    same_work = before.work_digest == now.work_digest

    def is_reworded(question: Question, heir: Question) -> bool:
        other_answer = same_work and heir.answer.split() != question.answer.split()
        return title_of(heir) not in old and not other_answer

    return [
        replace(item, question="")
        for title in old.keys() - new.keys()
        for item in items_for(old[title], before.questions, items)
        if item.question
        and not any(e.id == item.question and is_reworded(old[title], e) for e in now.questions)
    ]


def changes_to_written(written: Sequence[Item], versions: Sequence[Item]) -> list[Item]:
    """Give the items of assignment.toml that are new, changed or gone since it was last read.

    So an edit on the marking site stands until that item's own line changes.
    """
    before = {each.id: each for each in versions if each.by == SETTINGS}
    latest = {each.id: each for each in versions}
    changed, unknown = [], list(written)
    # As marks do, an item stays with its question's title rather than with its id.
    for sameness in (("title", "question"), ("title",), ("question",)):
        key = attrgetter("name", *sameness)
        known = {key(each): each.id for each in before.values()}
        for item in [each for each in unknown if key(each) in known]:
            if (old := before.pop(known[key(item)], None)) is None:
                continue
            unknown.remove(item)
            if old.retired or _as_written(old) != _as_written(item):
                changed.append(replace(item, id=old.id))
            elif (old.question, old.title) != (item.question, item.title):
                # Only its place has changed, so any edit on the site is put back on top.
                place = {"question": item.question, "title": item.title}
                changed += [replace(item, id=old.id), replace(latest[old.id], **place)]
    changed += (replace(each, id=short_digest(each.id, len(versions))) for each in unknown)
    changed += (replace(latest[n], retired=True, by="") for n, e in before.items() if not e.retired)
    now = datetime.now(UTC).replace(microsecond=0)
    return [each if each.by else replace(each, at=now, by=SETTINGS) for each in changed]


def _as_written(item: Item) -> object:
    return item.text, item.points, item.from_zero
