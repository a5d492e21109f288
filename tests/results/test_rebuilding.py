"""Kills, full disks and lost files lose no mark that was confirmed."""

import errno
import io
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
import sqlalchemy as sa
from msgspec.structs import replace
from reviewer import Reviewer, text_of
from rich.console import Console
from synthetic_reports import add, grades, report, standing, store, unscored

from grader.errors import GraderError
from grader.model.submission import Student
from grader.results.folder import Results

TESTS = Path(__file__).parents[1]
DATABASE = "results.sqlite"


def marked_class(folder):
    reports = [report("ada", q1=4, written="Bias."), report("bo", q1=4), unscored("cy")]
    store(folder, *reports)
    person = Reviewer(folder)
    person.decide("ada", "essay", "mark", score="0")
    person.decide("ada", "essay", "mark", score="", new_text="Vague", new_points="-0.5")
    person.edit("q1", "swapped", points="-1")
    person.decide("cy", None, "accept", score_q1="3", score_q2="1", comment="From the PDF.")
    store(folder)
    return person, reports


@pytest.mark.parametrize("server_runs", [False, True])
@pytest.mark.parametrize(
    "lost",
    [
        [DATABASE],
        [DATABASE, "marks.json"],
        [DATABASE, "marks.jsonl"],
        ["marks.json", "marks.jsonl", "grades.csv", "reports/*", "feedback/*"],
    ],
)
def test_what_is_lost_is_made_again_with_its_history(tmp_path, lost, server_runs):
    person, _ = marked_class(tmp_path)
    before, table = list(Results(tmp_path).reports()), grades(tmp_path)
    for file in [file for pattern in lost for file in tmp_path.glob(pattern)]:
        file.unlink()
    person = person if server_runs else Reviewer(tmp_path)
    assert "3 graded" in text_of(person.get())
    assert (list(Results(tmp_path).reports()), grades(tmp_path)) == (before, table)
    person.edit("essay", "Vague", points="-1")
    assert standing(tmp_path) == ("graded", 10)
    person.decide("ada", "essay", "withdraw")
    assert standing(tmp_path) == ("graded", 9)
    assert len((tmp_path / "marks.jsonl").read_bytes().splitlines()) == 7


def test_with_only_the_reports_left_the_marks_are_taken_from_those(tmp_path):
    _, reports = marked_class(tmp_path)
    before = grades(tmp_path)
    for name in (DATABASE, "marks.json", "marks.jsonl"):
        (tmp_path / name).unlink()
    console = Console(file=io.StringIO(), width=300)
    with Results(tmp_path).writing("demo") as writer:
        for each in reports:
            add(writer, each)
        writer.print_summary(console)
    assert grades(tmp_path) == before
    assert "taken from the reports of: ada, bo, cy" in console.file.getvalue()
    assert "Vague" in (tmp_path / "feedback/ada.html").read_text("utf-8")
    assert "From the PDF." in (tmp_path / "feedback/cy.html").read_text("utf-8")


@pytest.mark.parametrize("older", [[DATABASE], ["marks.json", "marks.jsonl"]])
@pytest.mark.parametrize("server_runs", [False, True])
def test_an_older_copy_that_is_put_back_undoes_nothing(tmp_path, older, server_runs):
    person, _ = marked_class(tmp_path)
    copies = {name: (tmp_path / name).read_bytes() for name in older}
    person.decide("ada", "essay", "mark", score="2", toggle=["Vague"])
    store(tmp_path, report("bo", q1=0, work_digest="second"), report("di"))
    person.get()
    before = grades(tmp_path)
    for name, content in copies.items():
        (tmp_path / name).write_bytes(content)
    (person if server_runs else Reviewer(tmp_path)).decide("di", "q1", "accept")
    for _ in range(2):
        store(tmp_path)
        assert grades(tmp_path) == before
        (tmp_path / DATABASE).unlink()


def test_marks_under_an_earlier_name_are_rebuilt_too(tmp_path):
    def ada(own):
        return replace(report(written="Bias."), student=Student(own, own, {"canvas": "7"}))

    store(tmp_path, ada("quill"))
    Reviewer(tmp_path).decide("quill", "essay", "mark", score="2")
    store(tmp_path, ada("wren"))
    assert json.loads((tmp_path / "marks.json").read_bytes())["marks"][0]["student"] == "wren"
    for name in (DATABASE, "marks.json"):
        (tmp_path / name).unlink()
    book = Results(tmp_path).book
    assert (len(book.history("wren")), book.final("wren").score, book.recovered) == (1, 12, set())


def test_a_line_of_the_copy_that_was_cut_short_is_written_again(tmp_path):
    person, _ = marked_class(tmp_path)
    copy = tmp_path / "marks.jsonl"
    whole = copy.read_bytes()
    for cut in (1, 2, 200, len(whole.splitlines()[-1]) + 1):
        copy.write_bytes(whole[:-cut])
        Reviewer(tmp_path)
        assert copy.read_bytes() == whole
    copy.write_bytes(whole[:-200])
    person.decide("bo", "q1", "accept")
    assert copy.read_bytes().startswith(whole) and copy.read_bytes() != whole


def test_a_damaged_database_is_refused_with_the_repair(tmp_path):
    marked_class(tmp_path)
    before = grades(tmp_path)
    (tmp_path / DATABASE).write_bytes(b"not a database" * 100)
    with pytest.raises(GraderError, match=r"results\.sqlite is damaged.*Move it away"):
        store(tmp_path)
    (tmp_path / DATABASE).write_bytes(b"")
    store(tmp_path)
    assert grades(tmp_path) == before


def test_a_full_disk_refuses_the_save_and_the_next_one_works(tmp_path):
    def no_more_pages(connection, _):
        if isinstance(connection, sqlite3.Connection):
            connection.execute("PRAGMA max_page_count = 1")

    store(tmp_path, report(written="Bias."))
    send = Reviewer(tmp_path).open("ada", "essay")
    sa.event.listen(sa.Engine, "connect", no_more_pages)
    try:
        assert "disk is full" in send("mark", score="1", comment="Long. " * 1500).text
    finally:
        sa.event.remove(sa.Engine, "connect", no_more_pages)
    assert standing(tmp_path) == ("needs_review", 10)
    assert send("mark", score="2").status_code == 303
    assert standing(tmp_path) == ("graded", 12)


def test_a_save_whose_files_cannot_be_written_stands_and_says_so(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    store(tmp_path, report(written="Bias."))
    person = Reviewer(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        page = person.followed(person.decide("ada", "essay", "mark", score="1"))
    assert "No space left" in text_of(page, "[role=alert]")
    assert next(Results(tmp_path).reports()).score == 11
    assert standing(tmp_path) == ("graded", 11) and (tmp_path / "marks.jsonl").exists()


def test_a_folder_that_cannot_be_written_can_be_read(tmp_path, monkeypatch):
    old = shutil.copytree(TESTS / "fixtures/marks-format-2", tmp_path / "old")
    marked_class(tmp_path / "new")
    before = sorted(tmp_path.rglob("*"))
    monkeypatch.setattr(os, "access", lambda *_: False)
    for folder in (old, tmp_path / "new"):
        assert [each.score for each in Results(folder).reports()] == [10.5, 9, 4]
    assert sorted(tmp_path.rglob("*")) == before


# Each child ends itself at once, as a kill would end it, at its n-th step on the disk.
KILLED = """
import itertools, os, shutil, sys
from pathlib import Path
import sqlalchemy as sa
from reviewer import Reviewer

home, every = Path(sys.argv[1]), int(sys.argv[3])
Reviewer(shutil.copytree(home / "start", home / "warm")).get()
for n in range(0, 300, every):
    folder = shutil.copytree(home / "start", home / f"killed-{n:03}")
    if (child := os.fork()) == 0:
        steps = itertools.count()
        def counted(real):
            return lambda *given: os._exit(9) if next(steps) == n else real(*given)
        def arm():
            os.fsync, os.replace = map(counted, (os.fsync, os.replace))
            step = counted(lambda: None)
            sa.event.listen(sa.Engine, "commit", lambda *_: step())
            is_write = lambda sql: sql.lstrip().startswith(("INSERT", "UPDATE", "CREATE"))
            sa.event.listen(sa.Engine, "after_cursor_execute", lambda *a: is_write(a[2]) and step())
        exec(sys.argv[2])
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 9)
    if status == 0:
        break
"""
SAVING = """
person = Reviewer(folder)
arm()
person.decide("bo", "essay", "mark", toggle=["Vague"])
(folder / ".applied").touch()
person.edit("essay", "Vague", points="-2", text="Off topic")
(folder / ".edited").touch()
"""
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def killed_at_each_step(home, work, every=1):
    """Give the copies of `home/start` in which `work` was killed, and the one where it ended."""
    command = [sys.executable, "-c", KILLED, home, work, str(every)]
    subprocess.run(command, cwd=TESTS / "support", check=True, timeout=300)
    *killed, finished = sorted(home.glob("killed-*"))
    assert len(killed) > 15
    return killed, finished


@pytest.mark.slow
@needs_fork
def test_a_kill_at_any_step_of_a_save_loses_nothing_that_was_confirmed(tmp_path):
    store(tmp_path / "start", *(report(own, written=own, cells=()) for own in ("ada", "bo")))
    Reviewer(tmp_path / "start").decide("ada", "essay", "mark", new_text="Vague", new_points="-1")
    killed, finished = killed_at_each_step(tmp_path, SAVING)
    # Nothing has opened the folder since the edit was confirmed.
    assert (finished / ".edited").exists()
    assert [row["essay"] for row in grades(finished).values()] == ["0", "0"]
    assert "Off topic" in (finished / "feedback/bo.html").read_text("utf-8")

    seen = set()
    for folder in killed:
        pages = [Results(folder).feedback_path(own).read_text("utf-8") for own in ("ada", "bo")]
        state = standing(folder, "ada"), standing(folder, "bo")
        assert state[1][0] == "graded" or not (folder / ".applied").exists()
        assert ["Off topic" in page for page in pages] == [state[0][1] == 10] * 2
        (folder / DATABASE).unlink()
        assert (standing(folder, "ada"), standing(folder, "bo")) == state
        seen.add(state)
    unsaved = ("graded", 11), ("needs_review", 10)
    assert seen == {unsaved, *((("graded", score), ("graded", score)) for score in (10, 11))}


@pytest.mark.slow
@needs_fork
@pytest.mark.parametrize(("fixture", "every"), [("results-format-1", 2), ("marks-format-2", 3)])
def test_a_kill_during_the_migration_loses_nothing(tmp_path, fixture, every):
    shutil.copytree(TESTS / "fixtures" / fixture, tmp_path / "start")
    killed, finished = killed_at_each_step(tmp_path, "arm(); Reviewer(folder)", every)
    expected = list(Results(finished).reports())
    for folder in killed:
        assert list(Results(folder).reports()) == expected
        for name in ("grades.csv", "marks.json", "marks.jsonl"):
            assert (folder / name).read_bytes() == (finished / name).read_bytes()
