"""Write the documented files of a results folder, and find those that are out of date."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from grader.cache.store import code_digest
from grader.model.facts import Audit, ByPeople, Exclusion, GroupDecision, Rename, student_of
from grader.model.report import Report
from grader.results.rows import Row
from grader.results.summary import render_index
from grader.store import json_files, text_copy
from grader.store.database import State
from grader.store.file_names import folded
from grader.store.ledger import Ledger


class Exports:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._note = folder / ".exported"
        """Names the last fact and the release that every file was once written for."""

    def write_student(self, name: str, final: Report | None) -> None:
        """Write a report and its page, or with None remove them."""
        from grader.render.pages import render_feedback  # Slow to import, and not always needed.

        report, page = self._files_of(name)
        if final is None:
            page.unlink(missing_ok=True)
            report.unlink(missing_ok=True)
        else:
            json_files.save(report, json_files.encoded(final))
            json_files.save(page, render_feedback(final).encode())

    def write_grades(self, content: bytes) -> None:
        json_files.save(self._folder / "grades.csv", content)

    def write_class(self, files: Mapping[str, bytes], state: State) -> None:
        for name, content in files.items():
            json_files.save(self._folder / name, content)
        json_files.save(self._note, _note_of(state))
        self._note.touch()

    def forget(self) -> None:
        """Take no file to be current."""
        self._note.unlink(missing_ok=True)

    def written_up_to(self, token: str) -> int:
        """Give the last fact of this database that every file has."""
        noted, count, *_ = [*json_files.content_of(self._note).split(), b"", b""]
        return int(count) if noted == token.encode() and count.isdigit() else 0

    def has_class_files(self, state: State, has_marks: bool) -> bool:
        names = ["grades.csv", "index.html", *[text_copy.DOCUMENT] * has_marks]
        is_noted = json_files.content_of(self._note) == _note_of(state)
        return is_noted and not self._is_altered([self._folder / name for name in names])

    def altered(self, names: Mapping[str, str]) -> set[str]:
        """List the students whose files are lost, were changed, or are of another release."""
        if not json_files.content_of(self._note).endswith(code_digest().encode()):
            return set(names)
        return {own for own, name in names.items() if self._is_altered(self._files_of(name))}

    def deleted(self, names: Mapping[str, str], unwritten: Collection[str]) -> list[str]:
        """List the students who were dropped by deleting their report and page.

        If all are gone, it is the files that were lost.
        """
        gone = [
            own for own, name in names.items() if not any(map(Path.exists, self._files_of(name)))
        ]
        return [own for own in gone if own not in unwritten] if len(gone) < len(names) else []

    def strays(self, names: Iterable[str]) -> list[str]:
        """List the files under reports/ that have none of these names."""
        known = set(map(folded, names))
        files = json_files.report_files(self._folder)
        return [f"reports/{file.name}" for file in files if folded(file.stem) not in known]

    def remove_drafts(self) -> None:
        """Remove what a kill left half written."""
        for place in (self._folder, self._folder / "reports", self._folder / "feedback"):
            for draft in place.glob(f".{'[0-9a-f]' * 16}.part"):
                draft.unlink()

    def _files_of(self, name: str) -> tuple[Path, Path]:
        return self._folder / f"reports/{name}.json", self._folder / f"feedback/{name}.html"

    def _is_altered(self, files: Sequence[Path]) -> bool:
        noted = json_files.stamp(self._note)
        return not all(noted and own and own[1] <= noted[1] for own in map(json_files.stamp, files))


def current_marks(ledger: Ledger, rows: Mapping[str, Row]) -> list[ByPeople]:
    """Give what marks.json holds: students' present ids, and what items now come to."""
    marks = []
    for own, record in ledger.records.items():
        latest = {mark.question: mark for mark in record.decisions}
        for mark in record.decisions:
            follows = own in rows and mark.follows_items and mark is latest[mark.question]
            answer = rows[own].answer(mark.question) if follows else None
            if answer and answer.marker == mark.author and set(mark.items) <= set(answer.items):
                mark = replace(mark, score=answer.score)
            marks.append(replace(mark, student=own))
    return [*sorted(marks, key=lambda each: each.save), *ledger.versions, *_of_groups(ledger)]


def _of_groups(ledger: Ledger) -> list[ByPeople]:
    facts: list[ByPeople] = []
    for fact in (each for save in ledger.saves.values() for each in save):
        if isinstance(fact, Rename):
            facts = [
                replace(each, student=fact.new) if student_of(each) == fact.old else each
                for each in facts
            ]
        elif isinstance(fact, GroupDecision | Exclusion | Audit):
            facts.append(fact)
    return facts


def class_files(
    assignment: str,
    rows: Sequence[Row],
    marks: Sequence[ByPeople],
    strays: Sequence[str],
    opened: Collection[str],
) -> dict[str, bytes]:
    """Make the files that take long for a large class."""
    files = {"index.html": render_index(assignment, rows, strays, opened=opened).encode()}
    if marks:
        files[text_copy.DOCUMENT] = json_files.encoded(text_copy.marks_of(assignment, marks))
    return files


def _note_of(state: State) -> bytes:
    return f"{state.token} {state.last_fact} {code_digest()}".encode()
