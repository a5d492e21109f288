"""Work out whose marks an edited assignment would change, without storing anything."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from grader.model.deadline import Deadline
from grader.model.facts import SAVED, Item, SlipCount
from grader.model.report import Report
from grader.results.carry_over import MistakeIds
from grader.results.final import final_report
from grader.results.gradebook import Gradebook
from grader.results.groups.rulings import GroupDecisions, with_former_groups
from grader.results.items import changes_to_written, left_behind
from grader.results.rows import Row, row_of
from grader.results.slip_days import HandIn, timing_of
from grader.results.writer import written_extension
from grader.store.ledger import Ledger, Record, groups_in


class Edit(NamedTuple):
    """All that an edited assignment brings to a results folder."""

    runs: Mapping[str, Report]
    """By student. Whoever is not here keeps their run."""
    deadline: Deadline | None
    items: Sequence[Item]
    saved: GroupDecisions


class Moved(NamedTuple):
    before: Row
    after: Row

    @property
    def questions(self) -> list[str]:
        """Give the labels of the questions whose marks differ."""
        old = {each.id: each.score for each in self.before.answers}
        return [each.label for each in self.after.answers if old.get(each.id) != each.score]


def lateness_after(edit: Edit, book: Gradebook) -> list[HandIn]:
    """Give how late each student would be, before slip days."""
    with book.locked():
        records = (_edited(e, edit, book.ledger, None) for e in book.ledger.present().values())
        return [HandIn(each.student, timing_of(each, edit.deadline).late) for each in records]


def moved_by(edit: Edit, book: Gradebook, slip_counts: Mapping[str, SlipCount]) -> list[Moved]:
    """List the students whose mark or status would change. People's decisions stay in force.

    Whoever is not in `slip_counts` keeps their count of slip days.
    """
    with book.locked():
        ledger, mistakes = book.ledger, MistakeIds(book.ledger)
        items = ledger.items | {e.id: e for e in changes_to_written(edit.items, ledger.versions)}
    moved = []
    for before in book.rows():
        with book.locked():
            record, run = ledger.records.get(before.id), book.run(before.id)
            if not (record and run and record.has_work):
                continue
            if new := edit.runs.get(before.id):
                items |= {each.id: each for each in left_behind(run, new, items)}
                new = with_former_groups(mistakes.for_same_work(new, run), run, ledger)
                run = replace(new, student=record.student)
            keys = [key for key in groups_in(run) if key not in record.left_out]
            decided = ledger.group_decisions(before.id, keys).items()
            groups = {key: edit.saved[key] for key in keys if key in edit.saved}
            groups |= {key: each for key, each in decided if each.by != SAVED}
            count = slip_counts.get(before.id, record.slip_count)
            timing = timing_of(_edited(record, edit, ledger, count), edit.deadline)
            final = final_report(run, record.attempt, timing, record.decisions, items, groups)
        after = row_of(final, before.stem)
        if _marks(after) != _marks(before):
            moved.append(Moved(before, after))
    return moved


def _edited(record: Record, edit: Edit, ledger: Ledger, count: SlipCount | None) -> Record:
    written = written_extension(ledger, edit.deadline, record.student)
    return dataclasses.replace(record, extensions=[*record.extensions, *written], slip_count=count)


def _marks(row: Row) -> object:
    return row.status, row.score, row.max_score, {each.id: each.score for each in row.answers}
