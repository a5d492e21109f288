"""Hand-ins, feedback and marks on one running site. Each test has students of its own."""

import hashlib
import io
import shutil
import threading
import zipfile
from datetime import UTC, datetime, timedelta

import pytest
from served_course import running_site, soup, text_of, wait_for
from tiny_course import HIDDEN, answer, grades, make_course, report

from grader.grading.batch import open_batch
from grader.model.assignment import load_assignment
from grader.service.backup import back_up, restore
from grader.service.home import Home
from grader.service.recording import Recorder
from grader.service.rosters import enrol_roster

pytestmark = pytest.mark.slow

STAFF = "/staff/assignments/tiny"
DUE = (datetime.now(UTC) - timedelta(hours=30)).replace(second=0, microsecond=0)
SETTINGS = f"""
[limits]
seconds = 3
[deadline]
due = {DUE.isoformat()}
percent_per_day = 10
max_slip_days = 1
"""
NAMES = ["ada", "bo", "cy", "di", "ed", "flo", "gus", "hal", "ivy", "jo", "kit", "lu", "max"]
ROSTER = "id,name,group\n" + "".join(
    f"{own},{own.title()} Synthetic,{'Red' * (own in ('cy', 'di'))}\n" for own in NAMES
)
WRONG_SPREAD = {2: "def spread(numbers):\n    return np.max(numbers)"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    course = make_course(tmp_path_factory.mktemp("course"), settings=SETTINGS)
    (course / "course.toml").write_text("slip_days = 3\n")
    with running_site(course, ROSTER, is_open=False) as running:
        running.ines = running.visitor("Ines")
        yield running


@pytest.fixture(autouse=True)
def as_at_the_start(site):
    site.ines.post(f"{STAFF}/opening", how="now")
    site.ines.post(f"{STAFF}/budget", size="")
    site.ines.post(f"{STAFF}/publishing", withdraw="1")


def test_an_assignment_opens_with_its_release_or_at_its_time(site):
    ada, handout = site.visitor("ada"), site.course / "assignments/tiny/checks/handout.bin"

    def is_open():
        paths = ("/assignments/tiny", "/assignments/tiny/starter.zip")
        found = {ada.get(path).status_code != 404 for path in paths}
        found.add(ada.api("assignments/tiny/hand-ins", b"").status_code != 404)
        (agreed,) = found | {"Tiny" in text_of(ada.get("/"))}
        return agreed

    site.ines.post(f"{STAFF}/opening", how="released")
    assert not is_open()
    handout.parent.mkdir(parents=True)
    handout.touch()
    assert is_open()
    site.ines.post(f"{STAFF}/opening", how="at", at="2199-01-01T08:00")
    assert not is_open()


def test_the_starter_holds_no_secret(site):
    wait_for(lambda: site.desk.version and site.desk.version.starter.exists())
    sent = site.visitor("ada").get("/assignments/tiny/starter.zip")
    with zipfile.ZipFile(io.BytesIO(sent.content)) as archive:
        assert {"tiny/tiny.ipynb", "tiny/values.npy"} <= set(archive.namelist())
        assert not [name for name in archive.namelist() if "hidden" in name or "draw" in name]
        assert b"values.mean()" not in archive.read("tiny/tiny.ipynb")


def test_every_attempt_is_kept_and_the_last_has_the_mark_that_grade_gives(site, tmp_path):
    ada, first, last = site.visitor("ada"), answer(), answer({1: "centred = values"})
    receipts = [ada.hand_in(first), ada.hand_in(last), ada.hand_in(last)]
    assert [each["attempt"] for each in receipts] == [1, 2, 2]
    assert receipts[1]["digest"] == hashlib.sha256(last).hexdigest()
    assert "Score: 3 of 3" in ada.feedback(receipts[0])["text"]
    assert ada.get(f"/receipts/{receipts[0]['receipt']}/file").content == first
    site.settle()
    (tmp_path / "ada.ipynb").write_bytes(last)
    assignment, paths = load_assignment(site.course, "tiny"), [tmp_path / "ada.ipynb"]
    with open_batch(assignment, paths, tmp_path / "out", confine="always") as batch:
        list(batch.reports)
    ours, theirs = report(site.results, "ada"), report(tmp_path / "out", "ada")
    assert (ours["questions"], ours["rubric_digest"]) == (
        theirs["questions"],
        theirs["rubric_digest"],
    )
    assert datetime.fromisoformat(ours["submitted_at"]) == datetime.fromisoformat(receipts[1]["at"])
    assert grades(site.results)["lu"]["status"] == "missing"
    assert "Ada" not in text_of(site.ines.get(f"{STAFF}/students?absent=1"))
    assert "Lu Synthetic" in text_of(site.ines.get(f"{STAFF}/students?absent=1"))


def test_hidden_checks_and_marks_show_only_once_published(site):
    bo = site.visitor("bo")
    receipt = bo.feedback(bo.hand_in(answer(WRONG_SPREAD)))
    site.settle()
    own = f"/receipts/{receipt['receipt']}"
    paths = ("/", "/assignments/tiny", "/assignments/tiny/mark", own, f"{own}/feedback")

    def all_that_shows():
        return str(bo.feedback(receipt)) + "".join(bo.get(path).text for path in paths)

    assert "Score: 3 of 3" in receipt["text"]
    assert "spread of any numbers" not in all_that_shows() and "2.7" not in text_of(bo.get("/"))
    assert bo.post("/assignments/tiny/regrade-requests", question="q2", text="?").status_code == 404
    site.ines.post(f"{STAFF}/publishing")
    assert "spread of any numbers" in all_that_shows()
    # 30 hours late: one slip day, and a tenth off.
    assert "2.7 of 5" in text_of(bo.get("/"))
    assert "2 of 3 slip days left" in text_of(bo.get("/"))

    again = bo.hand_in(answer())
    site.settle()
    assert "a person will look" in " ".join(again["notes"])
    assert bo.get("/assignments/tiny/mark").status_code == 404
    assert grades(site.results)["bo"]["status"] == "needs_review"
    site.ines.post(f"{STAFF}/publishing")
    assert "4.5 of 5, provisional" in text_of(bo.get("/"))


def test_a_group_shares_attempts_and_an_extension_holds_its_marks_back(site):
    cy, di = site.visitor("cy"), site.visitor("di")
    first = cy.hand_in(answer(WRONG_SPREAD))
    assert di.hand_in(answer())["attempt"] == 2
    assert di.feedback(first)["notes"] == ["A later attempt counts in its place."]
    site.settle()
    assert [grades(site.results)[own]["score"] for own in ("cy", "di")] == ["4.5", "4.5"]

    extension = f"{STAFF}/students/{site.person('cy').key}/extension"
    site.ines.post(extension, until="2199-01-01T08:00", group="on")
    site.ines.post(f"{STAFF}/publishing")
    site.settle()
    assert [grades(site.results)[own]["score"] for own in ("cy", "di")] == ["5", "5"]
    assert "2199, 08:00 UTC, with your extension" in text_of(di.get("/assignments/tiny"))
    assert di.get("/assignments/tiny/mark").status_code == 404
    site.ines.post(extension, end="1", group="on")
    site.settle()
    assert "4.5 of 5" in text_of(di.get("/"))
    assert "Ines tiny: No extension: Cy Synthetic, Di" in text_of(site.ines.get("/staff/history"))


def test_a_slow_run_does_not_replace_later_work_from_a_new_group(site, tmp_path, monkeypatch):
    run, has_run, may_end = Recorder.run, threading.Event(), threading.Event()

    def first_is_held_up(self, submission):
        made = run(self, submission)
        if submission.read and not has_run.is_set():
            has_run.set()
            may_end.wait(120)
        return made

    site.settle()
    monkeypatch.setattr(Recorder, "run", first_is_held_up)
    site.visitor("max").hand_in(answer(WRONG_SPREAD))
    assert has_run.wait(120)
    (tmp_path / "roster.csv").write_text("id,group\nmax,Blue\n")
    enrol_roster(site.service.store, tmp_path / "roster.csv", "Ines")
    site.visitor("max").hand_in(answer())
    wait_for(lambda: site.desk.book.ledger.records["max"].has_work)
    may_end.set()
    site.settle()
    assert grades(site.results)["max"]["raw_score"] == "5"


def test_an_excuse_outlasts_a_hand_in(site):
    site.ines.post(f"{STAFF}/students/{site.person('ed').key}/excuse")
    site.settle()
    assert grades(site.results)["ed"]["status"] == "excused"
    site.visitor("ed").hand_in(answer())
    site.settle()
    assert grades(site.results)["ed"]["status"] == "excused"
    site.ines.post(f"{STAFF}/students/{site.person('ed').key}/excuse", end="1")
    site.settle()
    assert grades(site.results)["ed"]["status"] == "graded"


def test_a_spent_budget_stops_feedback_and_no_hand_in(site):
    flo = site.visitor("flo")
    site.ines.post(f"{STAFF}/budget", size="1", minutes="60")
    assert flo.feedback(flo.hand_in(answer(WRONG_SPREAD)))["text"]
    second = flo.feedback(flo.hand_in(answer()))
    assert not second["text"] and "no feedback left until" in second["progress"]
    flo.post(f"/receipts/{second['receipt']}/feedback")
    site.settle()
    assert not flo.feedback(second)["text"]
    assert grades(site.results)["flo"]["raw_score"] == "5"
    site.ines.post(f"{STAFF}/budget", size="")
    flo.post(f"/receipts/{second['receipt']}/feedback")
    assert "Score: 3 of 3" in flo.feedback(second)["text"]


def test_a_notebook_reaches_neither_the_store_nor_the_solution(site):
    hal, folder = site.visitor("hal"), site.service.home.folder
    paths = [folder / "site.sqlite", site.desk.version.folder / "solutions/tiny/tiny.ipynb"]
    assert all(path.exists() for path in paths)
    cells = [f"open({str(path)!r}, 'rb').read()" for path in paths]
    assert hal.feedback(hal.hand_in(answer(after=cells)))["text"].count("PermissionError") == 2


def test_what_cannot_be_work_replaces_nothing_and_several_files_come_as_one(site):
    ivy, path = site.visitor("ivy"), "/assignments/tiny/hand-ins"
    with_module = answer({1: "import mine\ncentred = mine.centre(values)"})
    module = b"def centre(values):\n    return values - values.mean()\n"
    sent = ivy.post(path, [("work", ("tiny.ipynb", with_module)), ("work", ("mine.py", module))])
    assert "Attempt 1 is handed in" in text_of(sent)
    assert "Nothing was handed in" in text_of(ivy.post(path, [("work", ("tiny.pdf", b"%PDF"))]))
    site.settle()
    assert grades(site.results)["ivy"]["raw_score"] == "5"


def test_a_replaced_link_ends_its_sessions_and_a_classmates_link_asks_first(site):
    jo, kit = site.visitor("jo"), site.visitor("kit")
    assert "someone else's link" in text_of(jo.get(kit.link))
    assert text_of(jo.get("/"), "#me") == "Jo Synthetic"
    new = soup(site.ines.post(f"/staff/people/{site.person('jo').key}/link")).select_one("#link")
    assert (jo.get("/").status_code, jo.get(jo.link).status_code) == (401, 404)
    assert jo.api("receipts/0").status_code == 401
    assert text_of(jo.get(new["value"]), "#me") == "Jo Synthetic"


def test_an_edit_shows_whose_marks_would_change_and_a_broken_one_stays_out(site):
    kit, checks = site.visitor("kit"), site.course / "autograder_tests/tiny/test_hidden.py"
    kit.hand_in(answer(WRONG_SPREAD))
    site.settle()

    def shown(selector):
        return text_of(site.ines.get(STAFF), selector)

    checks.write_text(HIDDEN + "\ndef broken(:\n")
    assert "The version before stays in service" in wait_for(lambda: shown("#fault"))
    assert "Score: 3 of 3" in kit.feedback(kit.hand_in(answer(WRONG_SPREAD, after=["1"])))["text"]

    lenient = HIDDEN[: HIDDEN.index("    expect(")] + '    assert "spread" in student\n'
    checks.write_text(lenient)
    wait_for(lambda: (trial := site.service.benches["tiny"].edits.trial) and trial.is_held)
    assert "Kit Synthetic 2.7 4.5 Question 2" in shown("#edit")
    assert "Ivy" not in shown("#edit") and not shown("#fault")
    site.settle()
    assert grades(site.results)["kit"]["score"] == "2.7"
    version = soup(site.ines.get(STAFF)).select_one("[name=version]")["value"]
    assert site.ines.post(f"{STAFF}/version", version="other").status_code == 409
    site.ines.post(f"{STAFF}/version", version=version)
    site.settle()
    assert grades(site.results)["kit"]["score"] == "4.5"

    settings = site.course / "solutions/tiny/assignment.toml"
    settings.write_text(settings.read_text().replace('"Tiny"', '"Tiny, renamed"'))
    wait_for(lambda: "Tiny, renamed" in text_of(kit.get("/")))


def test_a_backup_made_while_it_runs_brings_all_back(site, tmp_path):
    lu = site.visitor("lu")
    site.settle()
    receipt = lu.hand_in(answer())
    back_up(site.service.home, tmp_path / "backup.zip")
    site.settle()
    course = tmp_path / "course"
    shutil.copytree(site.course, course, ignore=shutil.ignore_patterns("results"))
    # The version in service comes back too, whatever has become of the course.
    (course / "solutions/tiny/assignment.toml").write_text("broken = =")
    restore(tmp_path / "backup.zip", Home.of(course))
    assert grades(course / "results/tiny").keys() == grades(site.results).keys()
    with running_site(course) as restored:
        assert restored.person("lu").link == lu.secret
        assert restored.visitor("lu").feedback(receipt)["digest"] == receipt["digest"]
        wait_for(lambda: restored.settle() or grades(restored.results) == grades(site.results))


def test_feedback_stops_an_answer_where_official_grading_would(site):
    """It comes last, so that no test waits for the official run."""
    gus = site.visitor("gus")
    slow = {3: "import time\ntime.sleep(5)\nprint(np.sum(centred > 0))"}
    assert "3 seconds" in gus.feedback(gus.hand_in(answer(slow)))["text"]
