"""From a course and a download to the marker's page."""

import io
import zipfile
from contextlib import nullcontext

import pytest
import tiny_course
from reviewer import Reviewer, text_of
from synthetic_reports import report, standing
from tiny_course import answer, grades, make_course

from grader.authoring.verify import Verification
from grader.errors import GraderError
from grader.grading import attempt_runs, batch
from grader.model.assignment import load_assignment
from grader.model.output import Output
from grader.model.report import Question, ShownCell
from grader.notebook.file import Cell, Notebook, read_notebook, write_notebook
from grader.notebook.regions import fill
from grader.render import pages
from grader.results import gradebook
from grader.store import json_files
from grader.web.marking.material import shown

pytestmark = pytest.mark.slow

RUBRIC = """
[rubric.q4]
vague = { text = "Does not say what is compared", points = -1 }
"""


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    return make_course(tmp_path_factory.mktemp("course"), written=True, settings=RUBRIC)


@pytest.fixture(scope="module")
def engine(course, room):
    with room.engine(load_assignment(course, "tiny")) as opened:
        yield opened


@pytest.fixture
def grade(course, engine, tmp_path, monkeypatch):
    """Grades these files, and any from before, into `out`."""
    monkeypatch.setattr(batch, "_sandbox_for", lambda *_: nullcontext())
    monkeypatch.setattr("grader.grading.engine.open_engine", lambda *_, **__: nullcontext(engine))
    monkeypatch.setenv("GRADER_CACHE", str(engine.cache.folder))

    def run(files, course=course, **options):
        for name, content in files.items():
            (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "in" / name).write_bytes(content)
        assignment, out = load_assignment(course, "tiny"), tmp_path / "out"
        with batch.open_batch(
            assignment, [tmp_path / "in"], out, confine="never", jobs=1, **options
        ) as opened:
            list(opened.reports)
        return out

    return run


def test_the_marker_has_the_wording_the_model_answer_the_items_and_the_files(grade):
    work = answer({4: "So that sums vanish."}, written=True)
    out = grade({"ada.ipynb": work, "bo/tiny.ipynb": work, "bo/notes.txt": b"Hello"})
    person = Reviewer(out)
    page = person.get("mark", "ada", question="q4")
    assert text_of(page, "#wording .cell") == "Question 4: why centre the data?"
    assert text_of(page, "#model .cell") == "To compare shapes."
    assert "np.max(numbers)" in text_of(person.get("mark", "ada", question="q2"), "#model")
    assert person.get("download", "ada").data == work
    both = person.get("download", "bo", names="hidden")
    assert "bo" not in both.headers["Content-Disposition"]
    assert sorted(zipfile.ZipFile(io.BytesIO(both.data)).namelist()) == ["notes.txt", "tiny.ipynb"]

    person.decide("ada", "q4", "mark", toggle=["compared"])
    assert standing(out) == ("graded", 7)
    holders = [
        f.name for f in out.rglob("*") if f.is_file() and b"compare shapes" in f.read_bytes()
    ]
    assert holders == ["model-answers.json"]
    assert person.get("results/model-answers.json").status_code == 404


def test_an_item_that_changes_in_the_settings_rescores_without_running_anything(grade, tmp_path):
    out = grade({"ada.ipynb": answer({4: "Because."}, written=True)})
    Reviewer(out).decide("ada", "q4", "mark", toggle=["compared"])
    grade({}, make_course(tmp_path / "harsher", True, RUBRIC.replace("-1", "-2.5")))
    assert standing(out) == ("graded", 5.5)
    for old, new, cause in (("q4", "q9", "no such question"), ("-1", "-4", "only 3")):
        with pytest.raises(GraderError, match=cause):
            grade({}, make_course(tmp_path / new, True, RUBRIC.replace(old, new)))


def test_verify_refuses_items_that_grading_would(engine, tmp_path):
    course = make_course(tmp_path, True, RUBRIC.replace("q4", "q9"))
    with pytest.raises(GraderError, match="no such question"):
        Verification(load_assignment(course, "tiny"), engine)


def test_a_hand_marked_pdf_waits_again_when_another_replaces_it(grade):
    out = grade({"ada.ipynb": answer(written=True), "bo/work.pdf": b"%PDF-1.4 first"})
    marks = {f"score_q{number}": "1" for number in (1, 2, 3, 4)}
    assert "To compare shapes." in text_of(Reviewer(out).get("mark", "bo"), ".model")
    Reviewer(out).decide("bo", None, "accept", **marks)
    assert standing(grade({}), "bo") == ("graded", 4)
    assert standing(grade({"bo/work.pdf": b"%PDF-1.4 other"}), "bo") == ("needs_review", 4)
    assert Reviewer(out).get("download", "bo").data == b"%PDF-1.4 other"
    assert len(list(out.glob("submissions/*"))) == 2


def test_a_mark_waits_again_when_a_file_beside_the_notebook_is_replaced(grade):
    work = answer({4: "See my sketch."}, written=True)
    out = grade({"bo/tiny.ipynb": work, "bo/sketch.png": b"first"})
    Reviewer(out).decide("bo", "q4", "mark", score="2")
    marked = standing(grade({"bo/tiny.ipynb": work + b"\n"}), "bo")
    assert marked[0] == "graded"
    assert standing(grade({"bo/sketch.png": b"other"}), "bo") == ("needs_review", marked[1])


def test_a_regrade_with_nothing_to_do_parses_renders_and_writes_nothing(grade, monkeypatch):
    out = grade({f"{own}.ipynb": answer({4: own}, written=True) for own in ("ada", "bo")})
    Reviewer(out).decide("ada", "q4", "mark", score="2")
    before = grades(grade({}))
    for module, name in (
        (attempt_runs, "_digest_of"),
        (batch, "_sandbox_for"),
        (gradebook.Database, "add"),
        (pages, "render_feedback"),
        (json_files, "write_atomically"),
    ):
        monkeypatch.setattr(module, name, lambda *_, name=name: pytest.fail(f"{name} was called"))
    assert grades(grade({})) == before


def test_missing_and_unreadable_work_needs_no_second_engine(grade, tmp_path, monkeypatch):
    roster = tmp_path / "roster.csv"
    roster.write_text("id,name\nada,Ada Quill\nbo,Bo Reed\ncy,Cy Marsh\n")
    before = grades(grade({"ada.ipynb": answer(written=True), "bo.ipynb": b"{"}, roster=roster))
    assert [before[own]["status"] for own in ("bo", "cy")] == ["unreadable", "missing"]
    with monkeypatch.context() as patch:
        patch.setattr(batch, "_sandbox_for", lambda *_: pytest.fail("An engine was started"))
        assert grades(grade({}, roster=roster)) == before
    after = grades(grade({f"{own}.ipynb": answer(written=True) for own in before}, roster=roster))
    assert {row["score"] for row in after.values()} == {"5"}


def test_a_regrade_notices_all_else_that_a_report_is_made_from(grade, tmp_path):
    out = grade({"ada.ipynb": answer(written=True)})
    (out / "feedback/ada.html").unlink()
    (tmp_path / "roster.csv").write_text("id,name\nada,Ada Quill\n")
    assert (grade({}) / "feedback/ada.html").exists()
    (out / ".exported").write_bytes(b"\x81damaged")
    grade({}, roster=tmp_path / "roster.csv")
    assert "Ada Quill" in (out / "feedback/ada.html").read_text("utf-8")


@pytest.mark.parametrize("document", ["Answers.PDF", "answers"])
def test_a_blank_answer_is_0_unless_a_document_came_with_it(grade, document):
    blank = answer({4: ""}, written=True)
    out = grade({"ada.ipynb": blank, "bo/tiny.ipynb": blank, f"bo/{document}": b"%PDF-1.4"})
    for _ in range(2):
        assert [standing(out, own) for own in ("ada", "bo")] == [("graded", 5), ("needs_review", 5)]
        grade({})
    assert "Nothing is written" in (out / "feedback/ada.html").read_text("utf-8")


def test_a_marker_reads_what_was_written_elsewhere_and_accepts_the_0_with_one_key(grade):
    cells = read_notebook(answer({4: ""}, written=True)).cells
    stray = Cell("markdown", "So that two samples can be laid over each other.")
    out = grade({"ada.ipynb": write_notebook(Notebook((stray, *cells)))})
    assert standing(out) == ("needs_review", 5)
    page = Reviewer(out).get("mark", "ada", question="q4")
    assert text_of(page, "#elsewhere .markdown") == stray.source
    Reviewer(out).decide("ada", "q4", "accept")
    assert standing(out) == ("graded", 5)


@pytest.mark.parametrize(
    ("own_id", "wording", "figures"),
    [
        ("q2b", "Why?", ["two"]),
        ("q3", "Why?", ["two"]),
        ("q2b", "Compare with Question 1.", ["one", "two"]),
    ],
)
def test_the_figures_shown_are_those_that_a_question_is_about(own_id, wording, figures):
    def drawn(name):
        return ShownCell("code", "plot()", (Output("display", rich={"image/png": name}),))

    cells = (drawn("one"), drawn("two"), ShownCell("markdown", "Because."), drawn("later"))
    questions = tuple(
        Question(name, name, 1, 0, cells=(at,), written=at == 3)
        for at, name in enumerate(["q1", "q2a", own_id, "q4"], 1)
    )
    found = shown(
        report(cells=cells, questions=questions), own_id, [ShownCell("markdown", wording)]
    )
    assert [
        each.rpartition(",")[2].removesuffix('">') for each in map(str, found.figures)
    ] == figures


def with_parts(course, *parts):
    """Ask these parts of Question 4, each given as its title."""
    region = "<!-- TODO (Question 4) -->\nA model answer.\n<!-- /TODO (Question 4) -->"
    cells = [Cell("markdown", text) for title in parts for text in (f"{title}?", region)]
    reference = Notebook((*tiny_course.reference().cells, *cells))
    (course / "solutions/tiny/tiny.ipynb").write_bytes(write_notebook(reference))
    asked = zip("ab", parts, strict=False)
    checks = [f'test_{own} = written("q4{own}", "{title}", points=5)' for own, title in asked]
    (course / "autograder_tests/tiny/test_written.py").write_text(
        "\n".join(["from grader import written", *checks])
    )
    return reference


def test_the_first_written_part_is_withdrawn_from_the_course(room, tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "_sandbox_for", lambda *_: nullcontext(room.sandbox))
    course, work, out = make_course(tmp_path / "course"), tmp_path / "ada.ipynb", tmp_path / "out"

    def graded():
        with batch.open_batch(load_assignment(course, "tiny"), [work], out, confine="never") as run:
            return next(run.reports).questions[-1]

    answers = {3: "It evens the features.", 4: "No idea."}
    work.write_bytes(write_notebook(fill(with_parts(course, "Why scale", "Why shuffle"), answers)))
    graded()
    person = Reviewer(out)
    person.decide("ada", "q4a", "mark", score="5", comment="Just so.")
    person.decide("ada", "q4b", "mark", score="0", comment="Think again.")
    with_parts(course, "Why shuffle")
    left = graded()
    assert (left.id, left.answer, left.ruling.comment) == ("q4a", "No idea.", "Think again.")
    assert standing(out) == ("graded", 5)
