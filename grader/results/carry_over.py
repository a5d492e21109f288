"""Carry hand-in times and mistakes' ids over from one run of grading to the next."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import NamedTuple

from msgspec.structs import replace

from grader.model.attempt import Attempt
from grader.model.facts import Item
from grader.model.report import CheckResult, Question, Report
from grader.model.submission import Student
from grader.results.items import id_by_code, id_by_words, mistakes_by_check
from grader.store.ledger import Ledger


def known_student(new: Student, earlier: Student, with_roster: bool) -> Student:
    """Keep the name and ids that a roster once gave, in a run that has none."""
    says_less = new.ids.items() < earlier.ids.items() or (new.ids == earlier.ids and not new.name)
    return earlier if says_less and not with_roster else new


def known_attempt(new: Attempt, earlier: Attempt, same_work: bool) -> Attempt:
    """Number an attempt, and keep what was known of its time where this run says nothing."""
    if not (new.handed_in and earlier.handed_in):
        return new
    new = replace(new, number=earlier.number + (new.files_digest != earlier.files_digest))
    is_untimed = new.submitted_at is None and not new.unread_time
    lacks_roster = earlier.with_roster and not (new.with_roster or new.origin.address)
    if lacks_roster or (is_untimed and same_work):
        new = replace(
            new,
            with_roster=new.with_roster or earlier.with_roster,
            due_at=new.due_at or earlier.due_at,
            unread_due=new.unread_due or ("" if new.due_at else earlier.unread_due),
        )
    if same_work and (is_untimed or lacks_roster):
        codes = {each.code for each in new.concerns}
        forgotten = (c for c in earlier.concerns if c.question is None and c.code not in codes)
        return replace(
            new,
            submitted_at=earlier.submitted_at or new.submitted_at,
            unread_time=new.unread_time or earlier.unread_time,
            marked_late=new.marked_late or earlier.marked_late,
            replaces_timed_work=earlier.replaces_timed_work,
            concerns=(*new.concerns, *forgotten) if lacks_roster else new.concerns,
        )
    had_time = earlier.submitted_at is not None or earlier.replaces_timed_work
    return replace(new, replaces_timed_work=is_untimed and had_time)


class _Found(NamedTuple):
    """A diagnosed mistake in a report."""

    question: Question
    position: int
    item: Item

    @property
    def check(self) -> CheckResult:
        return self.question.checks[self.position]

    @property
    def where(self) -> tuple[str, int]:
        return self.question.id, self.position


_Key = Callable[[_Found], object]
_PLACES: tuple[_Key, ...] = (
    lambda each: (each.question.answer, each.check.title),
    lambda each: each.check.title,
    lambda each: each.check.id or each.where,
    lambda each: each.question.answer or each.where,
)


class MistakeIds:
    """Keeps waivers and edits with their mistakes when checks are reworded, moved or repriced.

    The same work makes the same mistakes, so two runs of it show which old id a new one replaces.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._save = ledger, -1
        self._in_use: set[str] = set()
        self._heirs: dict[str, set[str]] = defaultdict(set)
        """By the id that a mistake's code gives it, the ids that it has in the class."""
        for record in ledger.present().values() if self._used() else ():
            if record.scored_run:
                self._note(record.scored_run.report)

    def for_same_work(self, run: Report, earlier: Report) -> Report:
        if not (used := self._used()):
            return run
        old, new, changed = list(_mistakes(earlier)), list(_mistakes(run)), {}
        same: list[_Key] = [
            lambda each: each.check.code or each.item.text,
            lambda each: each.item.text,
        ]
        if not any(each.check.code for each in old):  # Release 0.1.0 stored no codes.
            same = [same[1], lambda each: each.item.points]
        for before, now in _pairs(old, new, same):
            kept = before.item.id if used & {before.item.id, now.item.id} else ""
            former = before.check.former_mistake
            changed[now.where] = replace(now.check, mistake=kept, former_mistake=former)
        for before, now in _pairs(old, new, [lambda each: None]):
            edited = before.item.id in self._ledger.items
            former = before.item.id if edited else before.check.former_mistake
            changed[now.where] = replace(now.check, former_mistake=former)
        run = _with_checks(run, changed)
        self._note(run)
        return run

    def for_new_work(self, run: Report) -> Report:
        """Give each mistake the id that it has in the rest of the class."""
        changed = {}
        for each in _mistakes(run) if self._used() else ():
            ids = self._heirs.get(id_by_code(each.question, each.check))
            ids = ids or {id_by_words(each.question, each.check)}
            if len(ids) == 1 and ids <= self._used() and each.item.id not in self._used():
                changed[each.where] = replace(each.check, mistake=min(ids))
        return _with_checks(run, changed)

    def _used(self) -> set[str]:
        """Give the ids of the mistakes that anyone has edited or waived."""
        if self._save != self._ledger.last_save:
            marks = (mark for record in self._ledger.records.values() for mark in record.decisions)
            self._in_use = {name for mark in marks for name in mark.waived}
            self._in_use |= {each.id for each in self._ledger.versions if each.is_diagnosed}
            self._save = self._ledger.last_save
        return self._in_use

    def _note(self, run: Report) -> None:
        for each in _mistakes(run):
            self._heirs[id_by_code(each.question, each.check)].add(each.item.id)


def _mistakes(report: Report) -> Iterator[_Found]:
    for question in report.questions:
        yield from (_Found(question, *each) for each in mistakes_by_check(question).items())


def _pairs(
    old: list[_Found], new: list[_Found], likenesses: Iterable[_Key]
) -> Iterator[tuple[_Found, _Found]]:
    """Take out of both lists each pair that alone is alike in one place, the surest first."""
    for likeness, place in product(likenesses, _PLACES):
        keys = [[(likeness(each), place(each)) for each in side] for side in (old, new)]
        counts = Counter(keys[1])
        holders = dict(zip(keys[1], new, strict=True))
        for key, before in list(zip(keys[0], old, strict=True)):
            if keys[0].count(key) == counts[key] == 1:
                old.remove(before)
                new.remove(holders[key])
                yield before, holders[key]


def _with_checks(run: Report, changed: dict[tuple[str, int], CheckResult]) -> Report:
    questions = (
        replace(q, checks=tuple(changed.get((q.id, at), own) for at, own in enumerate(q.checks)))
        for q in run.questions
    )
    return replace(run, questions=tuple(questions)) if changed else run
