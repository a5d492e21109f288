"""A notebook's clock readings do not see the fit cache."""

import re

import pytest
from room import assignment_of, region

from grader.notebook.file_set import align_files
from grader.notebook.regions import fill
from grader.runtime.clocks import reads_a_clock
from grader.sandbox.run import run_notebook

GIVEN = """\
import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import cross_validate
X = np.random.default_rng(0).normal(size=(300, 4)); y = (X[:, 0] > 0) * 1
def sweep():
    return [cross_validate(ExtraTreesClassifier(n, random_state=0), X, y, cv=2) for n in (8, 9, 10)]
"""
ASSIGNMENT = assignment_of(
    [GIVEN, region(1, "found = sweep()")],
    '@check("q1", points=1)\ndef test_all(student):\n    assert len(student["found"]) == 3',
)
STOPWATCH = b"import time\n\ndef read():\n    return time.perf_counter()\n"


@pytest.mark.parametrize(
    "source",
    [
        "t = time.time()",
        "from time import sleep, time as clock",
        "import time as tm\nt = tm.time()",
        "clock = time.perf_counter_ns",
        "t = time.process_time()",
        "t = time.monotonic()",
        "t = dt.datetime.now()",
        "t = np.datetime64('now')",
        "best = %timeit -o f()",
        "t = resource.getrusage(0)",
    ],
)
def test_a_clock_is_noticed(source):
    assert reads_a_clock(source)


@pytest.mark.parametrize(
    "source",
    ["import time", "time.sleep(1)", "# This takes some time.", "df.time.mean()", "%%time\nf()"],
)
def test_other_code_keeps_the_cache(source):
    assert not reads_a_clock(source)


@pytest.fixture(scope="module")
def run(room):
    """Give what an answer printed last, and the time that its hits saved."""
    with room.engine(ASSIGNMENT) as engine:

        def run(answer, helpers=None):
            plan = align_files(
                fill(ASSIGNMENT.reference, {0: answer}), ASSIGNMENT.starter, beside=helpers
            )
            with run_notebook(engine.sandbox, engine.job_on(engine.released), plan) as running:
                recording = running.recording
            assert not any(done.failure for done in recording.steps)
            saved = sum(done.saved_seconds for done in recording.steps)
            return recording.printed(len(plan.steps) - 1), saved

        yield run


def test_what_is_timed_is_real_though_the_reference_times_nothing(run):
    assert run("sweep()")[1] > 0
    assert run("import time\nt = time.time()\nsweep()\nprint(time.time() - t)")[1] == 0
    assert run("import stopwatch\nstopwatch.read()\nsweep()", {"stopwatch.py": STOPWATCH})[1] == 0


def test_the_time_magic_counts_what_hits_once_took(run):
    printed, saved = run("%time found = sweep()")
    number, unit = re.search(r"Wall time: ([\d.e+]+) (m?s)", printed).groups()
    assert float(number) / (1000 if unit == "ms" else 1) >= 0.99 * saved > 0


def test_a_search_reports_the_time_that_its_fits_once_took(run):
    # A scorer of the notebook's own makes the search run, and only the fits inside it are hits.
    printed, saved = run(
        "trees = [ExtraTreesClassifier(n, random_state=0) for n in (8, 9, 10)]\n"
        "found = [cross_validate(t, X, y, cv=2, scoring=lambda *a: 0) for t in trees]\n"
        "print(sum(each['fit_time'].sum() for each in found))"
    )
    assert float(printed) >= 0.99 * saved > 0
