"""The benchmark's synthetic classes are what docs/speed.md says that they are."""

import importlib
import re
from pathlib import Path

import pytest

from grader.model.assignment import load_assignment

ROOT = Path(__file__).parents[2]


@pytest.fixture
def benchmark_module(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return lambda name: importlib.import_module(f"benchmarks.{name}")


def code_of(notebooks):
    return ["\n".join(c.source for c in each.cells if c.kind == "code") for each in notebooks]


def test_no_two_notebooks_are_alike_and_a_tenth_shuffle(benchmark_module):
    students = benchmark_module("svm_kfold").students
    reference = load_assignment(ROOT, "svm-kfold").reference
    assert len(set(students(reference, range(200)))) == 200
    code = code_of(students(reference, range(20_000, 20_060), shuffling=True))
    assert sum("shuffle=True)" in source for source in code) == 3
    assert sum("shuffle=True, random_state=" in source for source in code) == 3
    assert len(set(re.findall(r"(?:seed\(|random_state=)(\d{4,})", "".join(code)))) == 6
    assert sum("GridSearchCV(" in source for source in code) == 6


def test_each_of_the_four_classes_searches_in_its_own_way(benchmark_module):
    module, reference = benchmark_module("svm_kfold"), load_assignment(ROOT, "svm-kfold").reference
    signs = "set_params(", ".score(", "cross_val_score("
    for searches, own in zip(module.WAYS.values(), (None, *signs), strict=True):
        code = code_of(module.students(reference, range(60), searches))
        assert len(set(code)) == 60
        assert all((sign in source) == (sign == own) for source in code for sign in signs)


def test_a_quarter_of_the_everyday_class_have_settings_that_nobody_else_has(benchmark_module):
    students = benchmark_module("everyday").students
    usual = code_of(students(range(60)))
    assert len(set(usual)) == 60
    assert sum("random_state=42" in source for source in usual) == 6
    mixed = "\n".join(code_of(students(range(20_000, 20_060), own_settings=True)))
    assert len(set(re.findall(r"random_state=\d{4,}", mixed))) == 15
    assert len(set(re.findall(r"logspace\(-3, 2, 6\) \* [\d.]+", mixed))) == 15


def test_a_peers_time_counts_only_if_each_notebook_without_a_slip_passes(benchmark_module):
    require_passes = benchmark_module("peers").require_passes
    require_passes("peer", [True, True, True, False, True], has_slips=True)
    for passes, has_slips in ([True, False, True, True], True), ([True, True, True, False], False):
        with pytest.raises(SystemExit, match="void"):
            require_passes("peer", passes, has_slips)
