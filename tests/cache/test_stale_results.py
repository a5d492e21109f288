"""Whatever decides a mark is in the cache's key, wherever it is kept."""

import sys

import pytest
from room import assignment_of, region

from grader.errors import GraderError
from grader.grading.prepare import prepare
from grader.sandbox import selftest

CHECK = '@check("q1", points=1)\ndef test_a(student):\n    assert student["a"] >= 1'


def digests(room, assignment, change):
    before = [prepare(assignment, room.sandbox, room.cache) for _ in range(2)]
    assert before[0].digest == before[1].digest
    change()
    after = prepare(assignment, room.sandbox, room.cache)
    assert after.digest != before[0].digest
    return after


def test_any_package_that_is_upgraded(room, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (old := tmp_path / "units-1.0.dist-info").mkdir()
    digests(
        room,
        assignment_of([region(1, "a = 1")], CHECK),
        lambda: old.rename(tmp_path / "units-1.1.dist-info"),
    )


def test_a_file_that_the_draw_reads(room, tmp_path):
    (pool := tmp_path / "pool.txt").write_text("2")
    draw = f"def draw(rng, released, out): (out / 'a').write_text(open({str(pool)!r}).read())"
    assignment = assignment_of([region(1, "a = int(open('a').read())")], CHECK, {"a": b"1"}, draw)
    after = digests(room, assignment, lambda: pool.write_text("33"))
    assert after.reference_runs[1].files == {"a": b"33"}


def test_a_module_that_checks_import_from_elsewhere(room, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (module := tmp_path / "department_rules.py").write_text("LIMIT = 1")
    assignment = assignment_of([region(1, "a = 1")], f"import department_rules\n{CHECK}")
    digests(room, assignment, lambda: module.write_text("LIMIT = 22"))
    del sys.modules["department_rules"]


@pytest.mark.parametrize(
    ("sabotage", "words"),
    [
        (
            "import grader.runtime.libraries.sklearn.fitlog as log; log.setting_of = None",
            "scikit-learn",
        ),
        ("import matplotlib.lines as lines; lines.Line2D.get_transform = None", "cannot"),
        ("import numpy, secrets; numpy.random.bit_generator.randbits = secrets.randbits", "random"),
    ],
)
def test_a_library_that_no_longer_takes_our_hooks_stops_the_grading(
    room, monkeypatch, sabotage, words
):
    selftest.try_recording(room.sandbox)
    monkeypatch.setattr(selftest, "_RANDOM", sabotage + selftest._RANDOM)
    with pytest.raises(GraderError, match=words):
        selftest.try_recording(room.sandbox)
