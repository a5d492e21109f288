"""An assignment's facts in memory, sorted by student. It derives no mark."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from grader.model.attempt import Attempt
from grader.model.deadline import Deadline
from grader.model.facts import (
    Audit,
    ByPeople,
    Decision,
    Enrolment,
    Exclusion,
    Extension,
    Fact,
    GroupDecision,
    Item,
    LatePolicy,
    Opened,
    Rename,
    Run,
    SlipCount,
)
from grader.model.report import Report
from grader.model.submission import Student
from grader.store import file_names
from grader.store.group_ledger import GroupLedger


def groups_in(report: Report) -> list[str]:
    """List the groups whose decisions bear on a report."""
    return [key for each in report.questions for key in (each.group, each.former_group) if key]


@dataclass
class Record:
    """The facts of one student. Of attempts, runs and counts, the latest."""

    student: Student
    attempt: Attempt
    run: Run | None = None
    """None while the student has no row."""
    scored_run: Run | None = None
    decisions: list[Decision] = field(default_factory=list)
    extensions: list[Extension] = field(default_factory=list)
    slip_count: SlipCount | None = None
    left_out: set[str] = field(default_factory=set)
    """The groups of answers that a marker has taken them out of."""
    audits: dict[str, Audit] = field(default_factory=dict)
    """By question."""

    @property
    def groups(self) -> list[str]:
        return groups_in(self.run.report) if self.run else []

    @property
    def has_work(self) -> bool:
        return self.run is not None and self.attempt.handed_in


class Ledger:
    def __init__(self) -> None:
        self.deadline: Deadline | None = None
        self.records: dict[str, Record] = {}
        self.file_names: dict[str, str] = {}
        """By every id that has had a row."""
        self.saves: dict[int, list[ByPeople]] = {}
        self.last_save = 0
        self.versions: list[Item] = []
        self.items: dict[str, Item] = {}
        """The latest version of each, in the order in which they were first written."""
        self.comments: dict[str | None, dict[str, str]] = {}
        """By question, each comment once, the most recently used last, with its first student."""
        self.groups = GroupLedger()
        self._taken_names: set[str] = set()

    def present(self) -> dict[str, Record]:
        """Give the records of those who have a row."""
        return {own: record for own, record in self.records.items() if record.run}

    def history(self, student_id: str) -> Sequence[Decision]:
        record = self.records.get(student_id)
        return record.decisions if record else ()

    def group_decisions(self, student_id: str, groups: Iterable[str]) -> dict[str, GroupDecision]:
        """Give the decisions on these groups that hold for a student."""
        left_out = self.records[student_id].left_out if student_id in self.records else ()
        found = (self.groups.in_force(each) for each in groups if each not in left_out)
        return {each.group: each for each in found if each}

    def take(self, fact: Fact) -> None:
        """Apply the next fact."""
        if isinstance(fact, ByPeople) and fact.save:
            self.saves.setdefault(fact.save, []).append(fact)
            self.last_save = max(self.last_save, fact.save)
        match fact:
            case Enrolment():
                self._enrol(fact)
            case Rename():
                self._rename(fact)
            case Attempt():
                self._record(fact.student).attempt = fact
            case Run():
                record = self._record(fact.report.student.id)
                record.run = fact
                self._note_groups(fact.report.student.id)
                if fact.report.score is not None:
                    record.scored_run = fact
            case LatePolicy():
                self.deadline = fact.deadline
            case Extension():
                self._record(fact.student).extensions.append(fact)
            case SlipCount():
                self._record(fact.student).slip_count = fact
            case Decision():
                self._record(fact.student).decisions.append(fact)
                if fact.comment:
                    used = self.comments.setdefault(fact.question, {})
                    used[fact.comment] = used.pop(fact.comment, fact.student)
            case Item():
                self.versions.append(fact)
                self.items[fact.id] = fact
            case GroupDecision():
                self.groups.take(fact)
            case Exclusion():
                left_out = self._record(fact.student).left_out
                (left_out.add if fact.is_out else left_out.discard)(fact.group)
                self.groups.last_saves[fact.group] = fact.save
            case Audit(agreed=None):
                self._record(fact.student).audits.pop(fact.question, None)
            case Audit():
                self._record(fact.student).audits[fact.question] = fact
            case Opened():
                self.groups.opened.add(fact.doubt)

    def _note_groups(self, own: str) -> None:
        for group in self.records[own].groups:
            self.groups.holders[group].add(own)

    def _record(self, own: str) -> Record:
        if own not in self.records:
            self.records[own] = Record(Student(own), Attempt(student=own, handed_in=False))
        return self.records[own]

    def _enrol(self, fact: Enrolment) -> None:
        record = self._record(fact.student.id)
        record.student = fact.student
        if fact.removed:
            record.run = None
        self._name_files(fact.student.id, fact.file_name)

    def _rename(self, fact: Rename) -> None:
        old, new = self._record(fact.old), self.records.get(fact.new)
        kept = new if new and (new.has_work or (new.run and not old.has_work)) else old
        if new:
            kept.decisions = sorted([*old.decisions, *new.decisions], key=lambda each: each.save)
            kept.left_out, kept.audits = old.left_out | new.left_out, old.audits | new.audits
        kept.student = replace(kept.student, id=fact.new)
        kept.attempt = replace(kept.attempt, student=fact.new)
        del self.records[fact.old]
        self.records[fact.new] = kept
        self._name_files(fact.new)
        self._note_groups(fact.new)

    def _name_files(self, own: str, name: str = "") -> None:
        # On a disk that ignores case, the plain name may be another student's.
        is_free = file_names.is_ordinary(own) and file_names.folded(own) not in self._taken_names
        name = name or self.file_names.get(own) or (own if is_free else file_names.tagged(own))
        self.file_names[own] = name
        self._taken_names.add(file_names.folded(name))
