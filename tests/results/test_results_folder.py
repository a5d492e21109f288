import errno
import io
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from reviewer import Reviewer
from rich.console import Console
from synthetic_reports import add, grades, report, store, unscored

from grader.errors import GraderError
from grader.model.report import Lateness, ShownCell
from grader.model.submission import Student
from grader.results.folder import Results
from grader.results.table import Table
from grader.store import file_names


def lines(folder):
    return (folder / "grades.csv").read_text("utf-8").splitlines()


def files(folder):
    return {file: file.read_bytes() for file in folder.rglob("[!.]*") if file.is_file()}


def test_grades_csv_has_no_zero_for_those_without_a_score(tmp_path):
    absent = [unscored(status, status) for status in ("unreadable", "missing", "error")]
    store(tmp_path, report("bo", q1=4.5), report("ada", q1=0), *absent)
    assert lines(tmp_path) == [
        "student,status,score,max_score,q1,q2",
        "ada,graded,4,10,0,4",
        "bo,graded,8.5,10,4.5,4",
        "error,error,,10,,",
        "missing,missing,,10,,",
        "unreadable,unreadable,,10,,",
    ]


def test_raw_score_and_penalty_come_last_when_someone_is_late(tmp_path):
    late = Lateness(datetime(2030, 1, 1, tzinfo=UTC), 3600, 0.25)
    store(tmp_path, report("ada", late=late), report("bo"), unscored("cy"))
    assert lines(tmp_path) == [
        "student,status,score,max_score,q1,q2,raw_score,penalty",
        "ada,graded,7.5,10,6,4,10,2.5",
        "bo,graded,10,10,6,4,10,0",
        "cy,unreadable,,10,,,,",
    ]


def test_results_are_there_as_each_student_finishes_and_after_ctrl_c(tmp_path):
    with pytest.raises(KeyboardInterrupt), Results(tmp_path).writing("demo") as writer:
        for student in ("ada", "bo"):
            add(writer, report(student))
            assert student in grades(tmp_path)
            assert Results(tmp_path).feedback_path(student).is_file()
        raise KeyboardInterrupt
    assert "feedback/bo.html" in (tmp_path / "index.html").read_text("utf-8")


@pytest.mark.slow
def test_a_large_class_from_many_threads_rewrites_the_table_seldom(tmp_path, monkeypatch):
    written = []
    real = Table.grades_csv
    monkeypatch.setattr(
        Table, "grades_csv", lambda table: written.append(len(table.rows)) or real(table)
    )
    with Results(tmp_path).writing("demo") as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(partial(add, writer), (report(f"s{n}", cells=()) for n in range(400))))
    assert len(grades(tmp_path)) == 400
    assert sum(written) < 400 * 75


def test_earlier_students_stay_and_missing_never_replaces_work(tmp_path):
    store(tmp_path, report("ada"), report("bo"), unscored("cy"), unscored("di", "missing"))
    finals = store(tmp_path, unscored("ada", "missing"), unscored("cy", "missing"), report("di"))
    assert [each.status for each in finals] == ["graded", "unreadable", "graded"]
    assert [row["score"] for row in grades(tmp_path).values()] == ["10", "10", "", "10"]


def test_a_missing_row_goes_when_the_work_comes_under_its_files_name(tmp_path):
    def listed(own, number, base):
        return replace(base, student=Student(own, "Ada Quill", {"id": number}))

    absent = unscored(status="missing")
    store(tmp_path, listed("0042", "0042", absent), listed("0043", "0043", absent))
    store(tmp_path, listed("quill_ada", "0042", report()))
    assert lines(tmp_path)[1:] == ["0043,missing,,10,,", "quill_ada,graded,10,10,6,4"]
    assert not list(tmp_path.rglob("0042.*"))


def test_a_groups_work_stays_with_the_members_of_the_latest_run_alone(tmp_path):
    team, bo, cy, di = (report(own, source="in.zip/team") for own in ("team", "bo", "cy", "di"))
    store(tmp_path, team, report("ada", source="in.zip/ada"))
    store(tmp_path, bo, cy, di)
    assert list(grades(tmp_path)) == ["ada", "bo", "cy", "di"]

    with pytest.raises(KeyboardInterrupt), Results(tmp_path).writing("demo") as writer:
        add(writer, bo)
        raise KeyboardInterrupt
    assert list(grades(tmp_path)) == ["ada", "bo", "cy", "di"]

    Reviewer(tmp_path).decide("di", "q1", "mark", score="1")
    console = Console(file=io.StringIO())
    with Results(tmp_path).writing("demo") as writer:
        add(writer, unscored("cy", "missing"))
        add(writer, bo)
        writer.print_summary(console)
    assert [row["score"] for row in grades(tmp_path).values()] == ["10", "10", "", "5"]
    assert re.search("Removed, .*: cy\nKept for a person's marks, .*: di", console.file.getvalue())


def test_an_unchanged_report_is_not_rewritten_but_a_lost_or_outdated_page_is(tmp_path):
    store(tmp_path, report("ada", q1=1))
    outdated = (tmp_path / "feedback/ada.html").read_bytes()
    store(tmp_path, report("ada"), report("bo"), report("cy"))
    whole = files(tmp_path)
    kept = [tmp_path / "feedback/cy.html", tmp_path / "reports/cy.json"]
    inodes = [file.stat().st_ino for file in kept]
    (tmp_path / "feedback/ada.html").write_bytes(outdated)
    (tmp_path / "feedback/bo.html").unlink()
    with Results(tmp_path).writing("demo") as writer:
        for student in ("ada", "bo", "cy"):
            add(writer, report(student))
    assert files(tmp_path) == whole
    assert [file.stat().st_ino for file in kept] == inodes


@pytest.mark.parametrize("damage", [b"", b'{"format": 1, "assi'])
def test_a_damaged_report_is_written_again(tmp_path, damage):
    store(tmp_path, report("ada"))
    whole = files(tmp_path)
    (tmp_path / "reports/ada.json").write_bytes(damage)
    os.utime(tmp_path / "reports/ada.json", (time.time() + 1,) * 2)  # The disk's clock is coarse.
    assert list(Results(tmp_path).reports()) == [report("ada")]
    assert files(tmp_path) == whole


def test_a_student_is_dropped_by_deleting_their_files_and_their_marks_return_with_them(tmp_path):
    store(tmp_path, report("ada", q1=0), report("bo"))
    Reviewer(tmp_path).decide("ada", "q1", "mark", score="3")
    store(tmp_path)
    for name in ("reports/ada.json", "feedback/ada.html"):
        (tmp_path / name).unlink()
    store(tmp_path, report("bo"))
    assert list(grades(tmp_path)) == ["bo"]
    assert store(tmp_path, report("ada", q1=0))[0].score == 7


def test_a_copy_of_a_report_is_not_a_second_grade(tmp_path):
    store(tmp_path, report("ada", q1=0))
    shutil.copy(tmp_path / "reports/ada.json", tmp_path / "reports/ada copy.json")
    store(tmp_path, report("ada"))
    assert lines(tmp_path)[1:] == ["ada,graded,10,10,6,4"]
    with pytest.raises(GraderError, match="ada copy"):
        list(Results(tmp_path).reports())


def test_another_assignment_or_a_newer_format_is_refused_untouched(tmp_path):
    store(tmp_path, report())
    before = files(tmp_path)
    with (
        pytest.raises(GraderError, match="of demo, not of other"),
        Results(tmp_path).writing("other"),
    ):
        pass
    assert files(tmp_path) == before
    (tmp_path / "reports/bo.json").write_text('{"format": 2}')
    with pytest.raises(GraderError, match="format 2"):
        store(tmp_path, report())


def test_someone_elses_files_are_not_overwritten(tmp_path):
    (tmp_path / "grades.csv").write_text("the whole term")
    with pytest.raises(GraderError, match="not a results folder"):
        store(tmp_path, report())
    with pytest.raises(GraderError, match="not a results folder"):
        list(Results(tmp_path).reports())
    with pytest.raises(GraderError, match="Cannot write"):
        store(tmp_path / "grades.csv", report())
    assert lines(tmp_path) == ["the whole term"]


def test_a_second_run_is_refused_and_a_killed_one_leaves_no_lock(tmp_path):
    script = (
        "import sys; from synthetic_reports import *\n"
        "with Results(sys.argv[1]).writing('demo') as w:\n"
        "    add(w, report('ada', cells=())); print('ready', flush=True); sys.stdin.read()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, tmp_path],
        cwd=Path(__file__).parents[1] / "support",
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as first:
        assert first.stdout.readline().strip() == b"ready"
        with pytest.raises(GraderError, match="Another `grader grade`"):
            store(tmp_path, report("bo"))
        first.kill()
    store(tmp_path, report("bo"))
    assert list(grades(tmp_path)) == ["ada", "bo"]


def test_a_full_disk_loses_nothing(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    store(tmp_path, report())
    before = files(tmp_path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(GraderError, match="No space left"):
        store(tmp_path, report(q1=0))
    del before[tmp_path / "results.sqlite"]
    assert files(tmp_path).items() >= before.items() and not list(tmp_path.rglob("*.part"))
    monkeypatch.undo()
    store(tmp_path)
    assert grades(tmp_path)["ada"]["score"] == "4"


def test_any_id_gets_files_of_its_own_inside_the_folder(tmp_path):
    ordinary = ["Ada", "José Núñez", "李雷", "007", "a.b@school.example", "name (1)", "50% #1"]
    odd = ["ada", "ADA", "Jose\u0301 Núñez", "../up", "a/b", "a\\b", "", ".", "CON", "nul.x"]
    odd += ["x" * 300, "x" * 301, "a\nb", "\x1b[2J", file_names.tagged("a/b"), "bad\udc80byte"]
    folder = tmp_path / "results"
    store(folder, *(report(student, name=f"No. {n}.") for n, student in enumerate(ordinary + odd)))
    store(folder, report("ADA", name="No. 8."))
    pages = [Results(folder).feedback_path(student) for student in ordinary + odd]
    assert [page.stem for page in pages[: len(ordinary)]] == ordinary
    assert len({file_names.folded(page.name) for page in pages}) == len(pages)
    assert set(pages) == set(tmp_path.rglob("*.html")) - {folder / "index.html"}
    assert all(f"No. {n}." in page.read_text("utf-8") for n, page in enumerate(pages))
    assert len(list(Results(folder).reports())) == len(grades(folder)) == len(pages)


@settings(derandomize=True, max_examples=200)
@given(st.text())
def test_a_tagged_name_is_safe_and_never_an_ordinary_id(student):
    name = file_names.tagged(student)
    assert not set(name) & set('/\\<>:"|?*.\0\n') and len(name.encode()) < 200
    assert not file_names.is_ordinary(name) and not file_names.is_ordinary(name.upper())


def test_ids_are_no_formulas_and_broken_text_costs_no_report(tmp_path):
    cells = (ShownCell("code", "'\ud800'"),)
    store(tmp_path, report("=1+1", cells=cells), report('a,"b'), report("@x"))
    assert list(grades(tmp_path)) == ["'=1+1", "'@x", 'a,"b']
