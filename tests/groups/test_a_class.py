"""A small synthetic class through grading, the pages and the course, into next year."""

import re
import shutil

import pytest
from reviewer import Reviewer, text_of
from typer.testing import CliRunner

from benchmarks import groups as synthetic
from grader.authoring.decided import Decided
from grader.cli import app
from grader.lms.upload import prepare
from grader.model.saved_decisions import read_saved
from grader.model.submission import submission_of
from grader.results.folder import Results

SIZE = 24


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("groups")
    assignment = synthetic.write_course(folder / "course")
    notebooks, deserved = synthetic.make_class(assignment, SIZE)
    return assignment, notebooks, deserved, synthetic.grade(assignment, notebooks, folder)


@pytest.fixture
def results(graded, tmp_path):
    return shutil.copytree(graded[3], tmp_path / "results")


def test_a_strict_and_a_lax_check_are_found_and_put_right(graded, results):
    assert "A check may be at fault" in (results / "index.html").read_text()
    assert any(line.startswith("  Question 2") for line in prepare(results, "feedback").notices)
    checked = synthetic.go_through(results, graded[2])
    assert any(each.startswith("Question 2") for each in checked.doubts)
    assert checked.wrong_before > checked.decisions > 1
    assert checked.wrong_after == 0
    assert prepare(results, "feedback").notices == ()


def test_the_page_shows_the_outcome_beside_the_references(results):
    page = Reviewer(results).get("groups", question="q1", show="lost")
    assert "400 cells unlike the reference's" in text_of(page, "form.group")
    assert text_of(page, ".right mark")
    assert "synthetic-" not in Reviewer(results).get("groups", question="q1", names="hidden").text


def test_no_outcome_reaches_a_file_or_a_final_report(results):
    page = Reviewer(results).get("groups", question="q2", show="lost")
    expected = re.findall(r"\d\.\d{6}", text_of(page, ".right"))[0]
    files = [*results.glob("reports/*"), *results.glob("feedback/*")]
    assert not any(expected in each.read_text() for each in files)
    assert not any(q.produced for each in Results(results).reports() for q in each.questions)


def test_saved_decisions_reach_next_years_class_and_verify(graded, results, tmp_path, room):
    assignment, notebooks, deserved, _ = graded
    checked = synthetic.go_through(results, deserved)
    command = ["save-decisions", str(results), "--course", str(assignment.course)]
    assert f"Saved {checked.decisions} decisions" in CliRunner().invoke(app, command).output
    file = assignment.course / "solutions/distinct/decisions.toml"
    assert not re.search(r"synthetic-|np\.|Try \d", file.read_text())

    rows = Results(results).book.rows()
    decided = {each.group: at for at, r in enumerate(rows) for each in r.answers if each.by_group}
    chosen = sorted(set(decided.values()))
    marks = [list(deserved[rows[at].id].values()) for at in chosen]
    next_year = synthetic.grade(assignment, [notebooks[at] for at in chosen], tmp_path / "next")
    assert [[q.score for q in each.questions] for each in Results(next_year).reports()] == marks

    CliRunner().invoke(app, [*command, "--with-answers"])
    assert all(each.example for each in read_saved(assignment).values())
    with room.engine(assignment) as engine:
        verify = Decided(assignment, engine.assignment)
        report = verify.grade(engine, submission_of("case", notebooks[chosen[0]]))
        assert [each.score for each in report.questions] == marks[0]
        reached = [verify.still_reaches(engine, each) for each in verify.examples()]
        assert reached == [True] * len(decided)
