"""Turn a folder's plain files into facts.

That migrates a folder of release 0.1.0, and rebuilds a database that was lost or is an old copy.
Nothing is changed until all the facts are stored, in one transaction.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from grader.intake.canvas import NAMES
from grader.model.attempt import Attempt
from grader.model.facts import ByPeople, Decision, Enrolment, Fact, Item, Run, SlipCount
from grader.model.report import NOT_YET_MARKED, Question, Report, ReviewReason
from grader.model.submission import Origin
from grader.results import answer_matching
from grader.results.contents import contents_digest
from grader.results.final import ON_TIME, as_handed_in, final_report
from grader.results.items import as_computed, title_of
from grader.results.rulings import concerns_on
from grader.store import file_names, json_files, submitted_files, text_copy
from grader.store.ledger import Ledger, groups_in

RECOVERED = "recovered from the report"
# Release 0.1.0 kept these only as words.
_PULLED = re.compile(r"(https?://\S+), submission (\d+), attempt (\d+)(?:, was due (.+))?")
_EXCUSED = "Excused in Canvas."


class FolderImport:
    """What a folder's files hold beyond the facts in `ledger`."""

    def __init__(self, folder: Path, ledger: Ledger, is_old_copy: bool) -> None:
        """With `is_old_copy`, every report is newer than what the ledger has of its student."""
        self._folder, self._ledger = folder, ledger
        self.assignments: set[str] = set()
        self.recovered: set[str] = set()
        self._format_1 = False
        self._saved = self._read_marks()
        self._reports: dict[str, Report] = {}
        """By file name. They are read again one at a time: a class may not fit in memory."""
        known = set(map(file_names.folded, ledger.file_names.values()))
        for file in json_files.report_files(folder):
            if file_names.folded(file.stem) in known and not is_old_copy:
                continue
            report = json_files.read_report(file)
            if report and file_names.belongs(file.stem, report.student.id):
                self._reports[file.stem] = self._completed(replace(report, cells=()))
                self.assignments.add(report.assignment)

    def __bool__(self) -> bool:
        return bool(self._saved or self._reports)

    def keep_original(self) -> None:
        if self._format_1:
            original = (self._folder / text_copy.DOCUMENT).read_bytes()
            json_files.save(self._folder / "marks-format-1.json", original)

    def facts(self) -> Iterator[Fact]:
        saved = self._with_evidence(_grouped(self._saved) if self._format_1 else self._saved)
        yield from saved
        marks = Ledger()
        for fact in [*(each for save in self._ledger.saves.values() for each in save), *saved]:
            marks.take(fact)
        shown = (each.computed.save for each in self._reports.values() if each.computed)
        save = max([marks.last_save, *shown]) + 1
        for name, known in self._reports.items():
            whole = json_files.read_report(self._folder / f"reports/{name}.json") or known
            run, attempt, count = parts_of(replace(known, cells=whole.cells))
            yield from (Enrolment(run.student, file_name=name), attempt, Run(1, run))
            yield from filter(None, [count])
            for mark in _lost_decisions(known, marks):
                self.recovered.add(mark.student)
                yield replace(mark, save=save)

    def _read_marks(self) -> list[ByPeople]:
        """Give the saves that the ledger lacks: from marks.jsonl, and then from marks.json."""
        found: list[ByPeople] = []
        for line in text_copy.read_lines(self._folder):
            self.assignments.add(line.assignment)
            found += (each for each in line.facts() if each.save > self._ledger.last_save)
        last = max([self._ledger.last_save, *(each.save for each in found)])
        if document := text_copy.read_document(self._folder, is_needed=not last):
            self.assignments.add(document.assignment)
            self._format_1 = document.format == 1 and not last
            if self._format_1 or document.format > 1:
                found += (each for each in document.facts() if each.save > last)
        return sorted(found, key=lambda each: each.save)

    def _completed(self, report: Report) -> Report:
        """Fill in the fields that release 0.1.0 did not have."""
        if report.origin == Origin():
            excused = any(each.reason == _EXCUSED for each in (report.computed or report).concerns)
            report = replace(report, origin=replace(_origin_in(report.source), excused=excused))
        unknown = report.contents_digest is None
        if unknown and (files := submitted_files.read(self._folder, report.files_digest)):
            report = replace(report, contents_digest=contents_digest(files))
        return report

    def _with_evidence(self, saved: Sequence[ByPeople]) -> list[ByPeople]:
        """Add to old decisions and edits what the reports show that their authors had seen."""
        reports = {each.student.id: _computed(each) for each in self._reports.values()}
        questions = (each for report in reports.values() for each in report.questions)
        words = {item.id: item.text for each in questions for item in as_computed(each)}
        completed: list[ByPeople] = []
        for fact in saved:
            if isinstance(fact, Item) and words.get(fact.id) == fact.text:
                fact = replace(fact, checks_words=True)
            if isinstance(fact, Decision) and not fact.questions and fact.student in reports:
                fact = _with_what_was_seen(fact, reports[fact.student], self._format_1)
            completed.append(fact)
        return completed


def parts_of(final: Report) -> tuple[Report, Attempt, SlipCount | None]:
    """Split a final report into its run, its attempt, and its count of slip days."""
    computed, late, own = final.computed or final, final.late, final.student.id
    count, days = None, late.slip_days if late else None
    if late and days:
        before = replace(late, fraction=days.fraction_without, slip_days=None)
        late, count = before, SlipCount(own, before, late.fraction, days)
    derived = (_EXCUSED, days.doubt if days else None)
    concerns = [_coded(each) for each in computed.concerns if each.reason not in derived]
    if computed.score is None:  # Only the first, if any, says why it was not run.
        first = int(computed.status != "missing")
        concerns[first:] = (replace(each, of_handing_in=True) for each in concerns[first:])
    elif computed.status == "needs_review" and not computed.concerns:
        concerns = [ReviewReason("A person should look at this.")]
    attempt = Attempt(
        student=own,
        handed_in=computed.status != "missing",
        source=final.source,
        origin=final.origin,
        concerns=tuple(each for each in concerns if each.of_handing_in),
        submitted_at=final.submitted_at,
        # A report has no due time of work that was on time. It stays on time.
        due_at=late.due if late else final.submitted_at,
        late_as_reported=late,
        files=final.files,
        files_digest=final.files_digest,
        contents_digest=final.contents_digest,
    )
    run = replace(
        as_handed_in(final, Attempt(student=own), ON_TIME),
        status=computed.status,
        score=None if computed.score is None else round(computed.score + computed.penalty, 2),
        penalty=0.0,
        questions=tuple(
            replace(each, score=each.ruling.computed, ruling=None) if each.ruling else each
            for each in final.questions
        ),
        concerns=tuple(each for each in concerns if not each.of_handing_in),
        computed=None,
        reviewed=False,
        comment="",
    )
    return run, attempt, count


def _computed(final: Report) -> Report:
    run, attempt, _ = parts_of(final)
    return as_handed_in(run, attempt, ON_TIME)


def _coded(concern: ReviewReason) -> ReviewReason:
    return replace(concern, code="not-yet-marked") if concern.reason == NOT_YET_MARKED else concern


def _origin_in(source: str) -> Origin:
    if pulled := _PULLED.fullmatch(source):
        missed = datetime.fromisoformat(pulled[4]) if pulled[4] else None
        return Origin(pulled[1], int(pulled[2]), int(pulled[3]), missed_due=missed)
    for pattern in NAMES:
        if in_zip := pattern.fullmatch(source.rpartition("/")[2]):
            late = bool(in_zip.groupdict().get("late"))
            return Origin(attachment=int(in_zip["attachment"] or 0), flagged_late=late)
    return Origin()


def _grouped(saved: Sequence[ByPeople]) -> list[ByPeople]:
    """Format 1 has the marks of a whole submission's page just before that page's decision."""
    marks = [each for each in saved if isinstance(each, Decision)]
    for at in reversed(range(len(marks) - 1)):
        mark, then = marks[at], marks[at + 1]
        is_of_whole = then.with_whole or (then.question is None and then.action == "accept")
        if mark.question and is_of_whole and (then.student, then.at) == (mark.student, mark.at):
            marks[at] = replace(mark, with_whole=True, save=then.save)
    return list(marks)


def _with_what_was_seen(mark: Decision, computed: Report, is_format_1: bool) -> Decision:
    question = next((each for each in computed.questions if each.id == mark.question), None)
    is_same = answer_matching.is_same_work(mark.work, computed)
    if is_format_1 and question:
        seen = answer_matching.evidence(computed, question, mark.by)
        mark = replace(mark, title=title_of(question))
        mark = replace(mark, answer=seen.answer, twins=seen.twins) if is_same else mark
    if is_same and answer_matching.place(computed, [mark]).histories:
        mark = replace(mark, files=computed.contents_digest, questions=len(computed.questions))
    return mark


def _lost_decisions(stored: Report, marks: Ledger) -> list[Decision]:
    """Give the decisions that a report shows and that no file of marks has."""
    if stored.computed is None:
        return []
    history = marks.history(stored.student.id)
    rulings = (each.ruling for each in stored.questions if each.ruling)
    groups = marks.group_decisions(stored.student.id, groups_in(stored))
    known = bool(history or groups) or any(
        i.id in marks.items for each in rulings for i in each.items
    )
    if known and 0 < stored.computed.save <= marks.last_save:
        return []
    # A report of format 1 names no save. There, only a question without any decision has lost one.
    decided = set() if stored.computed.save else {mark.question for mark in history}
    run, attempt, _ = parts_of(stored)
    without = final_report(run, attempt, ON_TIME, history, marks.items, groups)
    lost = [
        _recovered(stored, shown)
        for shown, other in zip(stored.questions, without.questions, strict=True)
        if shown.id not in decided and (shown.score, shown.ruling) != (other.score, other.ruling)
    ]
    differs = (stored.reviewed, stored.comment) != (without.reviewed, without.comment)
    return [*lost, _recovered(stored, None)] if None not in decided and differs else lost


def _recovered(stored: Report, shown: Question | None) -> Decision:
    computed, name = _computed(stored), shown.id if shown else None
    question = next((each for each in computed.questions if each.id == name), None)
    remaining = {each.reason for each in concerns_on(stored, name)}
    settled = [each for each in concerns_on(computed, name) if each.reason not in remaining]
    mark = answer_matching.evidence(computed, question, RECOVERED, settled)
    if shown is None or question is None:
        action = "accept" if stored.reviewed else mark.action
        return replace(mark, action=action, comment=stored.comment)
    if (ruling := shown.ruling) is None:
        return mark
    by, is_by_hand = ruling.by or RECOVERED, computed.score is None
    mark = replace(mark, comment=ruling.words, by=by, with_whole=is_by_hand)
    if shown.score == question.score and not (question.waiting or ruling.stale):
        return replace(mark, action="accept")
    # A mark that was still in doubt must stay so, and one for earlier or unknown work does.
    work = "earlier" if ruling.stale else answer_matching.UNKNOWN_WORK if remaining else mark.work
    return replace(mark, action="mark", score=shown.score, work=work)
