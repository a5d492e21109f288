"""An imported assignment keeps its source's points and secrets, or the import says why not."""

import contextlib
import types
import zlib

import pytest
from other_tools import answer, code, graded, question, raw, saved, text, write
from room import outcome

from grader.authoring.importing import importer
from grader.authoring.importing.layout import Allowances
from grader.authoring.public import make_public_checks
from grader.errors import GraderError
from grader.model.assignment import load_assignment
from grader.student.public_checks import pack_public_checks


@pytest.fixture
def bring_in(room, tmp_path, monkeypatch):
    """Import cells in the shared sandbox, without `verify`, which test_import.py covers."""
    started = types.SimpleNamespace(tested=lambda: room.sandbox)
    monkeypatch.setattr(importer, "start_sandbox", lambda *a: contextlib.nullcontext(started))
    monkeypatch.setattr(importer, "open_cache", lambda: contextlib.nullcontext(room.cache))
    monkeypatch.setattr(importer.Trial, "verify", lambda *a: (Allowances(), []))

    def run(*cells):
        source = write(tmp_path / "source/lab/lab.ipynb", *cells)
        quiet = lambda *a: contextlib.nullcontext(lambda: None)  # noqa: E731
        imported = importer.import_assignment(source, tmp_path / "course", None, 1, quiet)
        return imported, load_assignment(tmp_path / "course", "lab")

    return run


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ([answer("size = 'a'.gone()"), graded("assert size")], "cell 1 raises AttributeError"),
        ([code("base = {}[1]"), answer("size = base"), graded("size")], "cell 1 raises KeyError"),
        (
            [code("row = []\nrow.gone(1)"), answer("size = row[0]"), graded("size")],
            "cell 2 raises IndexError.*\nBefore that, cell 1 raises AttributeError",
        ),
    ],
)
def test_a_solution_that_fails_is_not_rewritten(bring_in, tmp_path, cells, words):
    with pytest.raises(GraderError, match=words) as raised:
        bring_in(*cells)
    assert str(raised.value).endswith("Points: 1 in the source, 0 here.")
    assert not (tmp_path / "course").exists()


def test_points_that_are_lost_are_a_fault(bring_in):
    stale = graded("assert size == 3", points=7, name="stale")
    imported, _ = bring_in(answer("size = 2"), graded("assert size == 2"), stale)
    assert (imported.draft.points, imported.points) == (8, 1)
    assert "stale is left out, with its 7 points" in imported.faults[0]


def test_a_person_is_asked_where_only_the_old_way_passes(bring_in, room):
    tests = (graded("", f"word = {w!r}\nassert shout(word) == {w.upper()!r}") for w in ("ab", "cd"))
    _, assignment = bring_in(answer("def shout(text):\n    return text.upper()"), *tests)
    mark = room.marker(assignment)
    assert outcome(mark()) == ([2], "graded")
    assert outcome(mark({1: "def shout(text):\n    return text"})) == ([0], "graded")
    report = mark({1: "def shout(text):\n    return word.upper()"})
    assert report.status == "needs_review"
    assert [each.question for each in report.concerns] == ["q1"]


def test_neither_the_secret_seed_nor_a_value_of_the_solution_is_released(bring_in, room):
    seed = "seed: {variable: chance, autograder_value: 97531, student_value: 4}"
    tests = saved("len(word) > 3", "True"), saved("word.endswith('1')", "True")
    cells = raw(f"# ASSIGNMENT CONFIG\n{seed}"), code("chance = 97531")
    imported, assignment = bring_in(
        *cells, *question("q1", "word = f'zebra{chance}' # SOLUTION", *tests)
    )
    assert [each.hidden for each in imported.tests] == [False, True]
    with room.engine(assignment) as engine:
        released = zlib.decompress(pack_public_checks(make_public_checks(engine)))
    assert b"97531" not in released
    assert b"zebra" not in released
    assert outcome(room.marker(assignment)()) == ([1], "graded")


def test_autotests_follow_the_templates_in_the_courses_root(bring_in, room, tmp_path):
    (tmp_path / "autotests.yml").write_text(
        "python3:\n  setup: from math import floor\n  templates:\n"
        "    default: [{test: '{{snippet}}', fail: other}]\n"
        "    float: [{test: 'floor({{snippet}})', fail: rough}]\n"
    )
    cells = (
        answer("size, name = 7.25, 'oak'"),
        graded("### AUTOTEST size"),
        graded("# AUTOTEST name"),
    )
    mark = room.marker(bring_in(*cells)[1])
    assert outcome(mark({1: "size, name = 7.9, 'oak'"})) == ([2], "graded")
    assert outcome(mark({1: "size, name = 8.0, 'oak'"})) == ([1], "graded")


@pytest.mark.parametrize("tests", [[graded("assert size == 2", points=0)], []])
def test_practice_without_points_gives_feedback(bring_in, room, tests):
    imported, assignment = bring_in(text("Set it."), answer("size = 2"), *tests)
    mark = room.marker(assignment)
    assert (imported.points, imported.faults, outcome(mark())) == (0, [], ([0], "graded"))
    assert [check.outcome for check in mark({1: "size = 1 / 0"}).questions[0].checks] == ["failed"]
