"""A course's slip days: how they are spent, and that a stale count never goes out."""

import csv
import io
import random
import shutil
import zipfile
from datetime import UTC, datetime, timedelta

import pytest
from reviewer import Reviewer
from synthetic_reports import grades, report, unscored
from synthetic_term import DAILY, SyntheticTerm, late, lateness_of, missing

from grader.errors import GraderError
from grader.lms.upload import prepare
from grader.model.deadline import Deadline
from grader.model.submission import Student, Submission
from grader.results.folder import Results
from grader.results.slip_days import HandIn, spend
from grader.results.term_files import write_term


def gradebook(term, *names, course=None):
    """Gives the rows of term.csv, and what was said about changed marks."""
    paths = [term.results / name for name in names] or [term.results]
    _, changes = write_term(paths, term.results, course)
    with (term.results / "term.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}, " ".join(changes)


def page(term, name, student):
    return " ".join(Results(term.results / name).feedback_path(student).read_text().split())


@pytest.fixture
def term(tmp_path):
    """Of her 3 days, Ada has spent 1 on hw1 and 2 on hw2."""
    term = SyntheticTerm(tmp_path, 3, hw1=DAILY, hw2=DAILY, hw3=DAILY)
    term.grade("hw1", late("ada", days=1), late("bo"))
    term.grade("hw2", late("ada", days=2), late("bo"))
    gradebook(term)
    assert term.final("hw2")["ada"].score == 10
    return term


@pytest.mark.slow
def test_three_assignments_give_the_totals_worked_out_beforehand(tmp_path):
    term = SyntheticTerm(
        tmp_path,
        3,
        sorting=f"{DAILY}\ngrace_minutes = 15",
        kernels="percent_per_hour = 2\nmax_percent = 50\nextensions = { dee = 2 }",
        boosting="percent_per_day = 20\nzero_after_days = 2",
    )
    term.grade(  # Out of order, as are their names.
        "boosting",
        late("ada", days=2),  # Her last day leaves 1 day at 20%: 8.
        late("bo", days=3),  # None left, and past the last day: 0.
        late("cy", days=4),  # 3 days bring it back to 1 day at 20%: 8.
        late("dee", made=report(concerns=unscored().concerns)),  # Waits for a person.
    )
    term.grade(
        "sorting",
        late("ada", days=1, minutes=10),  # 1 day, and the grace: 10.
        late("bo", days=5, made=report(q1=4)),  # 3 days leave 20% off 8: 6.4.
        missing("cy"),
        late("dee", minutes=10),  # The grace alone: 10.
    )
    term.grade(
        "kernels",
        late("ada", hours=3),  # A whole day: 10.
        late("bo", hours=5),  # None left, so 10% off: 9.
        late("cy", days=10),  # At the cap with or without them, so none is spent: 5.
        late("dee", days=2, hours=1),  # 1 day after her extension: 10.
    )
    gradebook(term)
    assert (term.results / "term.csv").read_text(encoding="utf-8-sig").splitlines() == [
        "student,name,sorting,kernels,boosting,total,max_total,"
        "slip_days_spent,slip_days_left,missing,waiting,excused",
        "ada,,10,10,8,28,30,3,0,,,",
        "bo,,6.4,9,0,15.4,30,3,0,,,",
        "cy,,,5,8,13,30,3,0,sorting,,",
        "dee,,10,10,,20,30,1,2,,boosting,",
    ]
    assert grades(term.results / "boosting")["cy"]["score"] == "8"
    assert "1 slip day was spent on it, which leaves 1 of 3." in page(term, "kernels", "ada")
    assert "3 slip days was spent on earlier work" in page(term, "kernels", "bo")
    assert "would not have lowered the penalty" in page(term, "kernels", "cy")
    upload = prepare(term.results / "boosting", "nbgrader").content.decode()
    scores = {row["student_id"]: float(row["score"]) for row in csv.DictReader(io.StringIO(upload))}
    assert scores == {"ada": 8, "bo": 0, "cy": 8}
    with zipfile.ZipFile(io.BytesIO(prepare(term.results / "boosting", "feedback").content)) as z:
        assert b"3 slip days were spent on it" in z.read("cy.ipynb")


def test_a_regrade_keeps_the_days_and_a_new_mark_keeps_the_penalty(term):
    essay = report(written="Because.")
    term.grade("hw2", late("ada", days=3, made=essay), late("bo", made=essay))
    Reviewer(term.results / "hw2").decide("ada", "essay", "mark", score="2")
    final = term.final("hw2")["ada"]
    assert (final.status, final.score, final.late.slip_days.spent) == ("graded", 10.8, 2)
    term.allow(4)
    assert "ada (10% to 0%)" in gradebook(term)[1]
    assert term.final("hw2")["ada"].score == 12


def test_grading_an_earlier_assignment_again_corrects_the_later_ones(term):
    term.grade("hw1", late("ada", days=3))
    assert term.final("hw2")["ada"].score == 8
    assert grades(term.results / "hw2")["ada"]["score"] == "8"
    assert "spent on earlier work" in page(term, "hw2", "ada")
    assert "hw2 for ada (0% to 20%). If those marks have gone out" in term.told[-1]


def test_a_new_folder_joins_the_term_that_lies_beside_it(term):
    term.grade("hw3", late("ada", days=1), late("bo", days=1))
    assert [(e.status, e.score) for e in term.final("hw3").values()] == [
        ("graded", 9),
        ("graded", 10),
    ]
    term.grade("hw1", late("ada"))
    assert grades(term.results / "hw3")["ada"]["score"] == "10"


def test_a_trial_beside_the_real_folder_does_not_take_its_place(term):
    term.grade("hw2", late("ada", days=1), out=term.results / "trial")
    assert grades(term.results / "trial")["ada"]["status"] == "needs_review"
    assert term.final("hw2")["ada"].late.slip_days.spent == 2


def test_an_extension_gives_slip_days_back_without_a_regrade_of_that_student(term):
    term.set_policy("hw2", f"{DAILY}\nextensions = {{ ada = 1 }}")
    term.grade("hw2", late("bo"))
    assert term.final("hw2")["ada"].late.slip_days.left == 1


def test_late_work_in_a_new_folder_elsewhere_waits_until_it_joins_the_term(term):
    elsewhere = term.results / "spring/hw3"
    term.grade("hw3", late("ada", days=1), late("bo", days=1), late("cy"), out=elsewhere)
    assert "grader gradebook" in term.told[-1]
    statuses = [row["status"] for row in grades(elsewhere).values()]
    assert statuses == ["needs_review", "needs_review", "graded"]
    with pytest.raises(GraderError, match=r"comes before it: hw1, hw2.*grader gradebook"):
        prepare(elsewhere, "nbgrader", unreviewed=True)
    with pytest.raises(GraderError, match="comes before it: hw1, hw2"):
        gradebook(term, "spring/hw3")
    rows, said = gradebook(term, "hw2", "spring/hw3")  # hw2 brings hw1 along.
    assert said.endswith("hw3 for bo (10% to 0%).")
    assert [rows[each]["hw3"] for each in ("ada", "bo", "cy")] == ["9", "10", "10"]
    assert rows["ada"]["slip_days_left"] == "0"


@pytest.mark.parametrize(
    ("change", "score"),
    [
        (lambda term: term.grade_and_be_killed("hw1", late("ada", days=3)), 8),
        (lambda term: term.grade_and_be_killed("hw2", late("ada", days=1)), 10),
        (lambda term: term.allow(2), 9),
        (lambda term: term.allow(0), 8),
        (lambda term: term.set_policy("hw2", f"{DAILY}\nmax_slip_days = 1"), 9),
        (lambda term: (term.results / "hw1").rename(term.results / "first"), 10),
        (lambda term: (term.results / "hw2/term.json").unlink(), 10),
        (lambda term: setattr(term, "course", term.course.rename(f"{term.course}-2")), 10),
    ],
)
def test_a_stale_count_stops_an_export_until_the_gradebook_is_run(term, change, score):
    change(term)
    with pytest.raises(GraderError, match="grader gradebook"):
        prepare(term.results / "hw2", "nbgrader")
    gradebook(term, course=term.course)
    assert term.final("hw2")["ada"].score == score


def test_an_allowance_that_comes_after_grading_is_noticed(tmp_path):
    term = SyntheticTerm(tmp_path, 0, hw1=DAILY)
    term.grade("hw1", late("ada", days=1))
    assert (term.final("hw1")["ada"].score, term.told) == (9, [])
    term.allow(1)
    with pytest.raises(GraderError, match="grader gradebook"):
        term.final("hw1")


@pytest.mark.parametrize("known_by", ["the working directory", "the folder's place"])
def test_results_that_name_no_course_wait_for_the_count_too(tmp_path, monkeypatch, known_by):
    term = SyntheticTerm(tmp_path, 1, hw1=DAILY)
    monkeypatch.chdir(term.course if known_by == "the working directory" else tmp_path)
    if known_by == "the folder's place":
        term.results = term.course / "results"
    term.grade_and_be_killed("hw1", late("ada", days=1))  # With no term.json, as release 0.1.0.
    with pytest.raises(GraderError, match=r"never been counted.*grader gradebook"):
        prepare(term.results / "hw1", "nbgrader")
    gradebook(term, course=term.course)
    assert term.final("hw1")["ada"].score == 10


def test_an_assignment_that_begins_to_take_slip_days_is_noticed(tmp_path):
    term = SyntheticTerm(tmp_path, 1, hw1=f"{DAILY}\nmax_slip_days = 0")
    term.grade("hw1", late("ada", days=1))
    assert term.final("hw1")["ada"].score == 9
    term.set_policy("hw1", DAILY)
    with pytest.raises(GraderError, match="grader gradebook"):
        term.final("hw1")


def test_a_policy_that_changed_since_grading_needs_a_regrade(term):
    term.set_policy("hw1", "percent_per_day = 50")
    with pytest.raises(GraderError, match="hw1 was graded under another late policy"):
        gradebook(term)


def test_a_copy_does_not_take_a_folders_place_until_it_is_named(term, tmp_path):
    copy = shutil.copytree(term.results / "hw1", term.results / "trial")
    term.grade("hw1", late("ada", days=3), out=copy)
    assert term.final("hw2")["ada"].score == 10
    with pytest.raises(GraderError, match="both hold results of hw1"):
        gradebook(term)
    assert gradebook(term, "trial")[0]["ada"]["hw2"] == "8"


def test_a_term_can_be_moved_with_its_course(term, tmp_path_factory):
    moved = shutil.copytree(term.course.parent, tmp_path_factory.mktemp("moved") / "all")
    shutil.rmtree(term.course.parent)
    assert [each.score for each in Results(moved / "results/hw2").reports()] == [10, 10]


def test_grading_with_a_bare_copy_of_the_course_leaves_the_count_to_the_real_one(term, tmp_path):
    inside = SyntheticTerm(tmp_path / "container", 0, hw1=DAILY)
    inside.grade("hw1", late("ada", days=1), out=term.results / "hw1")
    assert term.final("hw2")["ada"].score == 10


def test_each_member_of_a_group_spends_their_own_days(term):
    team = [late(Student(each, group="Red"), days=2) for each in ("ada", "bo")]
    term.grade("hw3", *team)
    gradebook(term)
    assert {own: each.score for own, each in term.final("hw3").items()} == {"ada": 8, "bo": 10}
    assert "This count is for bo" in page(term, "hw3", "bo")


def test_nothing_is_spent_without_a_penalty_or_a_time(tmp_path):
    term = SyntheticTerm(
        tmp_path, 1, free="", fixed=f"{DAILY}\nmax_slip_days = 0", a=DAILY, b=DAILY
    )
    untimed = late("ada")
    untimed.span = None
    for name in ("free", "fixed", "b"):
        term.grade(name, late("ada", days=1))
    term.grade("a", untimed)
    row = gradebook(term)[0]["ada"]
    assert [row[name] for name in term.dues] == ["10", "9", "10", "10"]
    assert "a: 1 submission came without a time" in (term.results / "term.html").read_text()


def test_unreadable_work_spends_days_so_that_marking_it_changes_no_other_mark(term):
    term.grade("hw1", late("ada", days=3, made=unscored()))
    assert term.final("hw2")["ada"].score == 8


def test_one_student_under_two_ids_has_one_allowance_or_goes_to_a_person(tmp_path):
    term = SyntheticTerm(tmp_path, 1, hw1=DAILY, hw2=DAILY)
    for name, number in (("hw1", "7"), ("hw2", "8")):
        ada = Student(f"Ada_1{number}", "Ada", {"moodle": f"1{number}", "email": "ada@x.invalid"})
        bo = Student(f"Bo_2{number}", "Bo", {"moodle": f"2{number}"})
        term.grade(name, late(ada, days=1), late(bo, days=1))
    gradebook(term)
    ada, bo = term.final("hw2").values()
    assert (ada.status, ada.score, bo.status) == ("graded", 9, "needs_review")
    Reviewer(term.results / "hw2").decide("Bo_28", None, "accept")
    assert gradebook(term)[0]["Bo_28"]["hw2"] == "10"


@pytest.mark.parametrize("seed", range(60))
def test_slip_days_are_the_shortest_extensions_that_help_most_in_order_of_due_date(seed):
    draw, allowance = random.Random(seed), seed % 6 + 1
    deadlines, work = {}, {}
    for name in draw.sample("abcde", 5):
        rate = draw.choice([{"percent_per_day": 15}, {"percent_per_hour": 1}, {}])
        due = datetime(2031, 2, 1, tzinfo=UTC) + timedelta(minutes=draw.randrange(30_000))
        deadlines[name] = Deadline(
            due,
            grace_minutes=draw.choice([0, 30]),
            max_percent=draw.choice([30, 100]),
            zero_after_days=draw.choice([None, 0, 2]),
            max_slip_days=draw.choice([None, None, 0, 2]),
            **rate,
        )
        own = due + timedelta(days=draw.choice([0, 0, 9]))
        work[name] = (
            own,
            own + timedelta(days=draw.randint(-1, 5), minutes=draw.choice([0, 20, 90])),
        )

    def late_by(name, extension):
        own, at = work[name]
        moved = own + timedelta(days=extension)
        submission = Submission(Student("ada"), object, submitted_at=at, due_at=moved)
        return lateness_of(deadlines[name], submission)[0]

    classes = {name: [HandIn(Student("ada"), late_by(name, 0))] for name in work}
    spending, left = spend(allowance, deadlines, classes), allowance
    for name in sorted(filter(lambda name: late_by(name, 0), work), key=work.get):
        cap = deadlines[name].max_slip_days
        options = range(min(left, 99 if cap is None else cap) + 1)
        costs = [getattr(late_by(name, days), "fraction", 0) for days in options]
        got = spending[name, "ada"]
        assert got.fraction == min(costs)
        assert getattr(got.days, "spent", 0) == costs.index(min(costs))
        left -= costs.index(min(costs))
