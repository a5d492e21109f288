"""Large data stays on the disk, and marks are what they would be if it were in memory."""

import os
import tracemalloc

import numpy as np
import pytest
import tiny_course as tiny
from hypothesis import given, settings
from hypothesis import strategies as st
from room import assignment_of, marks, region

from grader import files
from grader.authoring.public import make_public_checks
from grader.authoring.release import release, stale_files
from grader.files import FileOnDisk, hold_files, identities, write_files
from grader.grading import prepare as preparing
from grader.grading.pipeline import grade_submission
from grader.grading.prepare import prepare
from grader.model.assignment import load_assignment
from grader.model.submission import submission_of
from grader.runtime.variables import Variables

pytestmark = pytest.mark.slow


@pytest.fixture
def course(tmp_path, monkeypatch):
    """A course in which every data file counts as large."""
    monkeypatch.setattr(files, "MAX_HELD_BYTES", 0)
    return tiny.make_course(tmp_path / "course")


def marks_of(engine, regions=None):
    return marks(grade_submission(engine, submission_of("synthetic", tiny.notebook(regions))))


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.binary(max_size=30), max_size=6))
def test_files_come_out_as_they_went_in(tmp_path_factory, contents):
    folder, by_name = tmp_path_factory.mktemp("files"), dict(zip("abcdef", contents, strict=False))
    write_files(folder / "in", by_name)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "MAX_HELD_BYTES", 40)
        held = hold_files({name: folder / "in" / name for name in by_name})
    assert sum(len(each) for each in held.values() if isinstance(each, bytes)) <= 40
    write_files(folder / "out", held)
    assert {name: (folder / "out" / name).read_bytes() for name in held} == by_name
    assert {name: bytes(each) for name, each in held.items()} == by_name


def test_a_file_that_changed_since_it_was_found_is_not_passed_on(course):
    assignment = load_assignment(course, "tiny")
    np.save(course / "data/tiny/values.npy", np.ones(400))
    with pytest.raises(OSError, match="changed"):
        bytes(assignment.data["values.npy"])
    with pytest.raises(OSError, match="changed"):
        write_files(course / "copy", assignment.data)


def test_an_edit_during_grading_reaches_no_notebook(course, room):
    with room.engine(load_assignment(course, "tiny")) as engine:
        assert isinstance(engine.hidden.stored.files["values.npy"], FileOnDisk)
        np.save(course / "data/tiny/values.npy", np.ones(400))
        assert marks_of(engine) == [2, 2, 1]


def test_other_data_of_the_same_size_and_time_is_noticed(course, room):
    path = course / "data/tiny/values.npy"
    before, status = prepare(load_assignment(course, "tiny"), room.sandbox, room.cache), path.stat()
    np.save(path, np.arange(400.0))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with room.engine(load_assignment(course, "tiny")) as engine:
        assert engine.assignment.digest != before.digest
        assert marks_of(engine) == [2, 2, 1]


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 100)])
def test_the_caches_copies_are_made_again(course, room, harm):
    assignment = load_assignment(course, "tiny")
    before = prepare(assignment, room.sandbox, room.cache).reference_runs
    for run in before:
        harm(run.files["values.npy"].path)
    with room.engine(assignment) as engine:
        after = engine.assignment.reference_runs
        assert [identities(run.files) for run in after] == [identities(run.files) for run in before]
        assert marks_of(engine) == [2, 2, 1]


def test_a_released_folder_needs_nothing_of_this_machine(course, room):
    assignment, out = load_assignment(course, "tiny"), course / "assignments/tiny"
    with room.engine(assignment) as engine:
        public = make_public_checks(engine)
        release(assignment, public, out)
        assert stale_files(assignment, public) == []
    content = (course / "data/tiny/values.npy").read_bytes()
    assert (out / "values.npy").read_bytes() == content
    assert public.prepared.reference_runs[0].files == {"values.npy": content}


def test_preparing_never_holds_a_large_file_or_its_array(tmp_path, room):
    course = tiny.make_course(tmp_path)
    np.save(course / "data/tiny/table.npy", np.ones(4_000_000))
    cells = ["import numpy as np\ntable = np.load('table.npy')", region(1, "a = table.sum()")]
    check = '@check("q1", points=1)\ndef test_a(student):\n    assert student["a"] == 4e6'
    tracemalloc.start()
    try:
        data = load_assignment(course, "tiny").data
        prepare(assignment_of(cells, check, data), room.sandbox, room.cache)
        assert tracemalloc.get_traced_memory()[1] < 16_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ['"table"', '"tab" + "le"'])
def test_a_large_value_is_there_for_the_check_that_reads_it(room, monkeypatch, name):
    monkeypatch.setattr(preparing, "UNASKED_VALUE_BYTES", 1000)
    cells = ["import numpy as np\ntable = np.arange(5000.0)", region(1, "a = table.sum()")]
    check = f"""
        @check("q1", points=1)
        def test_a(student, solution):
            expect(student["a"]).close_to(solution[{name}].sum())
    """
    mark = room.marker(assignment_of(cells, check))
    assert (marks(mark()), marks(mark({1: "a = 17"}))) == ([1], [0])


def test_a_change_to_an_unrecorded_value_is_still_traced(room, monkeypatch):
    monkeypatch.setattr(preparing, "UNASKED_VALUE_BYTES", 1000)
    cells = ["import numpy as np\ntable = np.arange(5000.0)", region(1, "table.fill(1)")]
    check = '@check("q2", points=1)\ndef test_a(student):\n    assert student["a"] == 5000'
    check += '\n@check("q1", points=1)\ndef test_b(student):\n    pass'
    assignment = assignment_of([*cells, region(2, "a = table.sum()")], check)
    assert prepare(assignment, room.sandbox, room.cache).dependencies.needs[1] == {0}


def test_a_large_array_is_sent_when_it_changes_and_is_not_copied_otherwise():
    namespace = {}
    variables = Variables(namespace, ("table",))

    def sent_after(code):
        exec(code, {"np": np}, namespace)
        return [name for name, _ in variables.changes(len(variables.snapshots), code)]

    assert sent_after("table = np.zeros(500_000)") == ["table"]
    tracemalloc.start()
    try:
        assert sent_after("pass") == []
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()
    changes = "table[-1] = 1", "table = table.reshape(2, -1)", "kept = table; del table"
    for code in (*changes, "table = kept", "table = 0", "table = kept"):
        assert sent_after(code) == ["table"]
