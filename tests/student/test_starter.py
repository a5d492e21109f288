"""What `release` adds to a starter helps the student, and changes no mark."""

import base64
import json

import nbformat
import pytest
import tiny_course as tiny
from nbclient import NotebookClient
from released import files_in, public_checks_of, release_tiny
from room import assignment_of, marks, region

from grader.authoring.release import stale_files
from grader.grading.pipeline import grade_submission
from grader.intake.wanted import content
from grader.model.assignment import load_assignment
from grader.model.submission import submission_of
from grader.notebook.alignment import align
from grader.notebook.file import Cell, Notebook, read_notebook, write_notebook
from grader.notebook.regions import fill, find_regions, without_feedback
from grader.render.pages import render_feedback
from grader.student.public_checks import FILE, pack_public_checks
from grader.student.starter import starter_with_feedback

pytestmark = pytest.mark.slow

RIGHT = ["first = grader + 1", "print(first * 2)", "third = 7"]
CELLS = ["grader = 3", region(1, RIGHT[0]), region(1, RIGHT[1]), region(2, RIGHT[2])]
CHECKS = """
    @check("q1a", points=1)
    def test_first(student):
        expect(student["first"]).equals(4)

    @check("q1b", points=2)
    def test_second(student, own):
        assert student.printed == f"{own['first'] * 2}\\n"

    @check("q2", points=4)
    def test_third(student):
        expect(student["third"]).equals(7)
"""
ASSIGNMENT = assignment_of(CELLS, CHECKS)


@pytest.fixture(scope="module")
def public_checks(room):
    return public_checks_of(room, ASSIGNMENT)


@pytest.fixture(scope="module")
def starter(public_checks):
    return starter_with_feedback(public_checks.prepared)


def without_markers(notebook):
    sources = ([x for x in c.source.split("\n") if "TODO" not in x] for c in notebook.cells)
    return Notebook(tuple(Cell("code", "\n".join(lines)) for lines in sources))


def in_one_cell(notebook):
    return Notebook((Cell("code", "\n".join(cell.source for cell in notebook.cells)),))


def test_markers_carry_the_ids_and_a_call_follows_each_answer(starter):
    regions = find_regions(starter)
    assert [each.number for each in regions] == ["1a", "1b", "2"]
    assert [starter.cells[each.cell].source for each in regions] == [
        f'notebook_grader.feedback("{question}")' for question in ("q1a", "q1b", "q2")
    ]
    assert without_feedback(starter) == without_feedback(ASSIGNMENT.starter)


@pytest.mark.parametrize("reshape", [lambda same: same, without_markers, in_one_cell])
@pytest.mark.parametrize(
    "answers", [RIGHT, ["", "", ""], ["first = 5", *RIGHT[1:]], ["first = 1 / 0", RIGHT[1], ""]]
)
def test_old_and_new_starters_get_the_same_marks(room, starter, answers, reshape):
    with room.engine(ASSIGNMENT) as engine:
        old, new = (
            grade_submission(
                engine, submission_of("a", reshape(fill(each, dict(enumerate(answers)))))
            )
            for each in (ASSIGNMENT.starter, starter)
        )
    assert (marks(new), new.status, new.own_code) == (marks(old), old.status, old.own_code)
    assert [q.answer for q in new.questions] == [q.answer for q in old.questions]
    assert len(new.problems) == len(old.problems)
    assert (new.score == 7) == (answers == RIGHT)


def test_unlettered_markers_line_up_with_a_lettered_starter(starter):
    spans = align(ASSIGNMENT.reference, starter).spans
    assert [(span.marked, span.text) for span in spans] == [(True, code) for code in RIGHT]


def test_run_all_checks_each_answer_beside_a_variable_named_grader(
    public_checks, starter, tmp_path
):
    (tmp_path / FILE).parent.mkdir()
    (tmp_path / FILE).write_bytes(pack_public_checks(public_checks))
    notebook = nbformat.reads(write_notebook(fill(starter, dict(enumerate(RIGHT[:2])))).decode(), 4)
    NotebookClient(notebook, timeout=300).execute(cwd=tmp_path)
    cards = [c.outputs[0].data["text/plain"] for c in notebook.cells[1:] if "feedback" in c.source]
    assert [card.splitlines()[-1] for card in cards] == [
        f"Score: {score}" for score in ("1 of 1", "2 of 2", "0 of 4")
    ]


def test_a_folder_with_an_earlier_starter_is_not_stale_and_can_be_replaced(room, tmp_path):
    course = tiny.make_course(tmp_path)
    out = release_tiny(room, course, course / "assignments/tiny")
    assignment = load_assignment(course, "tiny")
    public_checks, new = public_checks_of(room, assignment), files_in(out)
    (out / "tiny.ipynb").write_bytes(tiny.starter(written=True))
    assert stale_files(assignment, public_checks) == ["assignments/tiny/tiny.ipynb"]
    (out / "tiny.ipynb").write_bytes(tiny.starter())
    assert stale_files(assignment, public_checks) == []
    assert files_in(release_tiny(room, course, out)) == new


def test_images_reach_the_starter_and_the_page_but_an_answers_do_not(room, tmp_path):
    course = tiny.make_course(tmp_path / "course", written=True)
    path = course / "solutions/tiny/tiny.ipynb"
    pixels = {n: base64.b64encode(n.encode()).decode() for n in ("pasted", "secret", "data", "own")}
    document = json.loads(path.read_bytes())
    cell = document["cells"][-1]
    task = '![](attachment:a%20b.png) ![](./data.png) <img src="figures/own.png">\n\n'
    cell["source"] = task + "".join(cell["source"]).replace("To compare", "![](attachment:s.png)")
    cell["attachments"] = {
        "a b.png": {"image/png": pixels["pasted"]},
        "s.png": {"image/png": pixels["secret"]},
    }
    path.write_text(json.dumps(document))
    (course / "data/tiny/data.png").write_text("data")
    (path.parent / "figures").mkdir()
    (path.parent / "figures/own.png").write_text("own")
    files = files_in(release_tiny(room, course, tmp_path / "out"))
    assert files["figures/own.png"] == b"own"
    assert pixels["secret"].encode() not in files["tiny.ipynb"]
    nbformat.validate(json.loads(files["tiny.ipynb"]))
    with room.engine(load_assignment(course, "tiny")) as engine:
        report = grade_submission(engine, submission_of("a", read_notebook(files["tiny.ipynb"])))
    page = render_feedback(report)
    assert [n for n, data in pixels.items() if f"base64,{data}" in page] == [
        "pasted",
        "data",
        "own",
    ]
    assert report.questions[-1].answer == ""


def test_intake_knows_an_untouched_starter_of_either_kind(starter):
    assert content(ASSIGNMENT.starter) == content(starter) != content(fill(starter, {0: RIGHT[0]}))
