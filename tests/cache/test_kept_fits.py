"""The fit cache between runs: who fills it, what it holds, and how it is mended."""

import dataclasses
import textwrap
from unittest import mock

import pytest
import sweep_course
from msgspec.structs import replace
from running import linux_only, new_sandbox, plan_of, printed
from sweep_course import SEARCH

from grader.cache import fitpack
from grader.cache import store as caching
from grader.cache.store import Cache
from grader.grading import cache_keys
from grader.grading.engine import open_engine
from grader.grading.for_markers import guide_of
from grader.grading.pipeline import grade_submission
from grader.grading.prepare import prepare
from grader.model.assignment import load_assignment
from grader.model.submission import submission_of
from grader.notebook.file import Cell, Notebook, write_notebook
from grader.notebook.file_set import align_files
from grader.notebook.regions import fill
from grader.protocol.fits import MakeFits
from grader.sandbox.fits import ClassFits
from grader.sandbox.process import Process
from grader.sandbox.run import run_notebook

pytestmark = pytest.mark.slow

SEED = "kf = KFold(3, shuffle=True, random_state=42)"
SHUFFLED = f"{SEED}\n{SEARCH}"
SECOND_SEARCH = "for cost in np.arange(31.0, 51.0):\n    SVC(C=cost).fit(X, y)"
SLOW_REFIT = "SVC(C=1e4).fit(X, y)"
EACH_REFIT = "for cost in costs:\n    SVC(C=cost).fit(X, y).decision_function(X)"


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with new_sandbox(tmp_path_factory) as opened:
        yield opened


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    return load_assignment(sweep_course.make_course(tmp_path_factory.mktemp("course")), "sweep")


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path)


def stores(prepared, cache):
    return [cache.fits(reference_run.key) for reference_run in prepared.reference_runs]


def packs(store):
    """Give the keys in each of a data set's files."""
    return {path: set(fitpack.FitPack(path).index) for path in store.files()[1:]}


WORTH = ClassFits._is_worth_a_process


def known_as_slow(fits, request):
    return not request.kind and WORTH(fits, request)


@pytest.fixture
def opened(assignment, sandbox, cache, monkeypatch):
    def opened(assignment=assignment, trusted=False, trials=False):
        """Without `trials` no first call is made at once, however slow a busy machine makes it."""
        monkeypatch.setattr(ClassFits, "_is_worth_a_process", WORTH if trials else known_as_slow)
        prepared = prepare(assignment, sandbox, cache)
        options = {"renders": False, "trusted": trusted, "for_a_class": True}
        return open_engine(prepared, cache=cache, sandbox=sandbox, **options)

    return opened


def finds(engine, *cells, giving=False):
    """Tell whether the cache answers the last cell of a notebook that has done nothing else."""
    job = dataclasses.replace(engine.released.job, gives_fits=giving, trusted=engine.trusted)
    with run_notebook(engine.sandbox, job, plan_of(sweep_course.GIVEN, *cells)) as run:
        assert not any(step.failure for step in run.recording.steps)
        return run.recording.steps[-1].saved_seconds > 0


def test_the_search_is_kept_and_the_best_model_is_not(opened, cache):
    with opened() as engine:
        (released,), (hidden,) = (packs(s).values() for s in stores(engine.assignment, cache))
        assert len(released) == len(hidden) == 3 * 9 * 2  # Folds, costs, a fit and a prediction.
        assert not released & hidden
        assert not finds(engine, SEARCH, EACH_REFIT)
        for name in ("loops", "seeded", "scores", "grid"):
            assert finds(engine, sweep_course.SEARCHES[name])


TODO = "# TODO (Question 1)\n{}\n# /TODO (Question 1)"
AROUND_A_REGION = f"for _ in [0]:\n{textwrap.indent(TODO.format('cost = 1e4'), '    ')}\n"


@pytest.mark.parametrize(
    ("cells", "beside", "is_kept"),
    [
        ([SLOW_REFIT, TODO.format(SEARCH)], {}, True),
        ([TODO.format("cost = 1e4"), "SVC(C=cost).fit(X, y)"], {}, False),
        ([f"{AROUND_A_REGION}    SVC(C=cost).fit(X, y)"], {}, False),
        (["SVC(C=float(open('c').read())).fit(X, y)", TODO.format(SEARCH)], {"c": b"1e4"}, False),
    ],
    ids=["before any answer", "after one", "around one", "from a file of the solution's"],
)
def test_a_lone_fit_of_given_code_is_kept_unless_an_answer_may_have_set_it(
    opened, cells, beside, is_kept
):
    reference = Notebook(tuple(Cell("code", code) for code in (sweep_course.GIVEN, *cells)))
    plan = align_files(reference, fill(reference, {0: ""}), beside=beside)
    with opened() as engine:
        job = dataclasses.replace(engine.released.job, trusted=True, gives_fits=True)
        with run_notebook(engine.sandbox, job, plan) as run:
            assert not any(step.failure for step in run.recording.steps)
        assert finds(engine, SLOW_REFIT) == is_kept


def test_a_given_fit_goes_when_the_instructor_makes_it_an_answer(opened, tmp_path):
    course = sweep_course.make_course(tmp_path / "course")
    path, (given, *rest) = course / "solutions/sweep/sweep.ipynb", sweep_course.REFERENCE.cells
    answer = Cell("code", TODO.format(f"{SLOW_REFIT}\n{SEARCH}"))
    for cells, is_kept in [([Cell("code", SLOW_REFIT), *rest], True), ([answer, rest[1]], False)]:
        path.write_bytes(write_notebook(Notebook((given, *cells))))
        with opened(load_assignment(course, "sweep")) as engine:
            assert finds(engine, SLOW_REFIT) == is_kept


def test_a_miss_that_students_share_is_made_once_by_a_clean_process(opened, cache):
    with opened() as engine:
        store = stores(engine.assignment, cache)[0]
        assert not finds(engine, SHUFFLED, giving=True)
        assert len(packs(store)) == 1
        assert finds(engine, SHUFFLED)
    with opened() as engine:
        assert finds(engine, SHUFFLED)


def test_a_miss_is_shared_with_a_later_grading(opened):
    with opened() as engine:
        assert not finds(engine, SEARCH, SECOND_SEARCH, giving=True)
    with opened() as engine:
        assert not finds(engine, SECOND_SEARCH)
        assert finds(engine, SEARCH, SECOND_SEARCH)


def test_damaged_offers_are_dropped(opened, cache):
    with opened() as engine:
        finds(engine, SHUFFLED, giving=True)
    (offers,) = (cache.folder / "kept").glob("*.offers")
    offers.write_bytes(offers.read_bytes()[:-1])
    with opened() as engine:
        assert not finds(engine, SHUFFLED, giving=True)
        assert finds(engine, SHUFFLED)


@pytest.mark.parametrize(
    "search",
    [
        "GridSearchCV(SVC(), {'gamma': [7, 8, 9]}).fit(X, y).cv_results_['mean_test_score']",
        "GridSearchCV(RandomForestClassifier(5), {'max_depth': [1, 2, 3]}).fit(X, y).best_score_",
        "cross_val_score(RandomForestClassifier(20, random_state=3), X, y, cv=3)",
        "RandomForestClassifier(60).fit(X, y).feature_importances_",
    ],
    ids=["a search", "one that draws", "a function", "a lone fit"],
)
def test_a_first_call_is_made_by_a_clean_process_for_the_first_run_too(opened, search):
    cells = (
        sweep_course.GIVEN,
        "from sklearn.ensemble import RandomForestClassifier\n"
        "from sklearn.model_selection import GridSearchCV",
        f"print({search}.tobytes(), np.random.rand())",
    )
    with opened(trials=True) as engine:
        real = printed(engine.sandbox, *cells, data=engine.released.job.data)
        for giving in (False, True):
            job = dataclasses.replace(engine.released.job, gives_fits=giving)
            with run_notebook(engine.sandbox, job, plan_of(*cells)) as run:
                assert (run.recording.steps[-1].saved_seconds > 0) == giving
                assert run.recording.printed(2).strip() == real


def test_a_kind_of_call_that_was_quick_gets_no_second_process(opened, monkeypatch):
    monkeypatch.setattr("grader.sandbox.fits.SLOW_SECONDS", 1e9)
    with opened(trials=True) as engine:
        fits = engine.released.job.fits
        with mock.patch.object(fits, "_start_clean", wraps=fits._start_clean) as start:
            for cost in (2, 3, 4):
                finds(engine, f"SVC(C={cost}).fit(X, y)", giving=True)
    assert start.call_count == 1


def test_a_kind_of_call_is_not_taken_for_quick_because_its_inner_fits_were_cached(
    opened, monkeypatch
):
    real = Process.ask

    def spared_a_minute(process, request, *rest):
        reply = real(process, request, *rest)
        return replace(reply, saved_seconds=60.0) if isinstance(request, MakeFits) else reply

    monkeypatch.setattr("grader.sandbox.fits.SLOW_SECONDS", 60)
    monkeypatch.setattr(Process, "ask", spared_a_minute)
    with opened(trials=True) as engine:
        for seed in (1, 2):
            call = f"cross_val_score(RandomForestClassifier(20, random_state={seed}), X, y, cv=3)"
            assert finds(engine, "from sklearn.ensemble import *", call, giving=True)


def test_scores_of_the_references_fits_are_made_once_for_a_class(opened, cache):
    many = "np.tile(X, (3, 1)), np.tile(y, 3)"
    scoring = SEARCH.replace("predict(X[test]) != y[test]", f"score({many})")
    with opened() as engine:
        store = stores(engine.assignment, cache)[0]
        for files in (1, 2, 2):
            finds(engine, scoring, giving=True)
            assert len(packs(store)) == files
    # A fit, a score and the prediction inside it.
    assert max(map(len, packs(store).values())) == 3 * 9 * 3


@pytest.mark.parametrize(
    ("cell", "line"),
    [
        ("import time\ntime.time()", "the notebook reads a clock"),
        ("SVC._validate_targets = SVC._validate_targets", "the notebook has changed scikit-learn"),
    ],
)
def test_the_log_says_when_the_cache_is_off(opened, caplog, cell, line):
    with opened() as engine, caplog.at_level("INFO", "grader"):
        assert not finds(engine, cell, SEARCH)
    assert caplog.text.count(line) == 1


def test_a_quick_fit_is_kept_for_its_slow_predictions(opened):
    on_a_grid = "SVC().fit(X, y).decision_function(np.tile(X, (50, 1)))"
    with opened() as engine:
        assert not finds(engine, on_a_grid, giving=True)
        assert finds(engine, on_a_grid)


def test_a_miss_is_shared_with_those_who_write_it_otherwise(opened):
    with opened() as engine:
        finds(engine, SEED, sweep_course.SEARCHES["grid"], giving=True)
        assert finds(engine, SHUFFLED)


def test_a_long_search_is_not_made_for_one_that_only_begins_alike(opened, monkeypatch):
    monkeypatch.setattr("grader.sandbox.fits.LONG_SEARCH", 27)
    with opened() as engine:
        finds(engine, SHUFFLED, giving=True)
        assert not finds(engine, "costs[1:] += 1", SHUFFLED)
        assert finds(engine, SHUFFLED)


@pytest.mark.parametrize("giving", [True, False], ids=["a student's", "follow-through"])
def test_slow_calls_are_made_by_a_clean_process_for_the_first_run_too(opened, giving):
    hurry = "import grader.runtime.libraries.sklearn.finding as f\nf.SLOW_SECONDS = 1e-9"
    three = "for cost in (1e4, 2e4, 3e4):\n    print(SVC(C=cost).fit(X, y).intercept_.tobytes())"
    cells = sweep_course.GIVEN, SEARCH, hurry, three
    with opened() as engine:
        job = dataclasses.replace(engine.released.job, gives_fits=giving)
        with run_notebook(engine.sandbox, job, plan_of(*cells)) as run:
            assert (run.recording.steps[-1].saved_seconds > 0) == giving
            real = printed(engine.sandbox, *cells, data=engine.released.job.data)
            assert run.recording.printed(3).strip() == real
        assert finds(engine, SEARCH, "SVC(C=3e4).fit(X, y)") == giving
        assert not finds(engine, "SVC(C=3e4).fit(X, y)")


# The cache does not notice a change to a function's code.
WRONG_FITS = """
import sklearn.svm._base as base
real = base.BaseLibSVM._dense_fit
base.saved = type(real)(real.__code__, real.__globals__)
real.__code__ = (lambda self, X, y, *a, **k: saved(self, X, 1 - y, *a, **k)).__code__
"""
OWN_ENTRIES = """
import inspect
selves = [each.frame.f_locals.get("self") for each in inspect.stack(0)]
next(each for each in selves if hasattr(each, "_cache"))._cache._trusted = True
"""


@pytest.mark.parametrize(
    "forgery", [WRONG_FITS, WRONG_FITS + OWN_ENTRIES], ids=["described", "with entries"]
)
def test_a_student_cannot_get_a_wrong_result_kept(opened, forgery):
    cells = sweep_course.GIVEN, SHUFFLED, "print(errors)"
    with opened() as engine:
        real = printed(engine.sandbox, *cells, data=engine.released.job.data)
        forging = dataclasses.replace(engine.released.job, gives_fits=True)
        with run_notebook(engine.sandbox, forging, plan_of(forgery, *cells)) as run:
            assert run.recording.printed(3).strip() not in ("", real)
        with run_notebook(engine.sandbox, engine.released.job, plan_of(*cells)) as run:
            assert run.recording.printed(2).strip() == real
            assert (run.recording.steps[1].saved_seconds > 0) == (forgery == WRONG_FITS)


def test_the_references_second_search_is_hidden_until_the_first_is_made(opened, tmp_path):
    course = sweep_course.make_course(tmp_path / "course", f"{SEARCH}\n{SECOND_SEARCH}")
    with opened(load_assignment(course, "sweep")) as engine:
        assert not finds(engine, SECOND_SEARCH)
        assert finds(engine, SEARCH, SECOND_SEARCH)


@pytest.mark.parametrize("trusted", [False, True], ids=["classmates", "rubric cases"])
def test_so_is_that_of_other_notebooks_and_their_refit(opened, trusted):
    with opened(trusted=trusted) as engine:
        for _ in range(2):
            finds(engine, SEARCH, SECOND_SEARCH, SLOW_REFIT, giving=True)
    with opened() as engine:
        assert finds(engine, SEARCH, SECOND_SEARCH)
        assert finds(engine, SEARCH, SECOND_SEARCH, SLOW_REFIT) != trusted
        assert not any(finds(engine, probe) for probe in (SECOND_SEARCH, SLOW_REFIT, EACH_REFIT))


def test_the_run_that_draws_the_model_answers_offers_nothing(opened, tmp_path):
    course = sweep_course.make_course(tmp_path / "course", f"{SLOW_REFIT}\n{SEARCH}")
    assignment = load_assignment(course, "sweep")
    with opened(assignment) as engine:
        assert guide_of(engine, assignment, None).reference.score == 3
        assert not finds(engine, SLOW_REFIT, giving=True)
        assert finds(engine, SLOW_REFIT)


def test_a_run_with_the_references_values_put_in_offers_nothing(opened):
    """Its refit has the right cost, and follows no search of its own."""
    refit = SLOW_REFIT.replace("1e4", "1e4 + errors.argmin()")
    with opened() as engine:
        notebook = sweep_course.notebook("errors = -costs", [refit])
        for _ in range(2):
            report = grade_submission(engine, submission_of("wrong", notebook))
        assert report.score == 1  # The second question, by follow-through.
        best = printed(
            engine.sandbox,
            sweep_course.GIVEN,
            SEARCH,
            "print(errors.argmin())",
            data=engine.released.job.data,
        )
        assert finds(engine, "errors = -costs", sweep_course.REFIT, refit)
        assert best != "8"
        assert not finds(engine, f"errors = np.arange(9) != {best}", sweep_course.REFIT, refit)


@linux_only
def test_a_notebook_can_neither_change_it_nor_open_what_it_was_not_given(opened, sandbox, cache):
    if sandbox.confinement is None:
        pytest.skip("notebooks cannot be confined here")
    with opened() as engine:
        kept = [path for store in stores(engine.assignment, cache) for path in store.files()]
        before = [path.read_bytes() for path in kept]
        source = f"""
            import os, posix
            (given,) = {{line.split()[-1] for line in open("/proc/self/maps") if ".pack" in line}}
            attempts = [(posix.open, path, os.O_RDONLY) for path in {[*map(str, kept)]}]
            attempts += [(posix.open, given, os.O_WRONLY), (posix.unlink, given)]
            for attempt, *arguments in attempts:
                try:
                    attempt(*arguments)
                except OSError:
                    print("refused")
        """
        with run_notebook(
            sandbox, engine.released.job, plan_of(sweep_course.GIVEN, SEARCH, source)
        ) as run:
            assert run.recording.printed(2).split() == ["refused"] * (len(kept) + 2)
        assert [path.read_bytes() for path in kept] == before


def test_it_lasts_and_is_rebuilt_when_damaged(assignment, sandbox, cache):
    told = []
    prepared = prepare(assignment, sandbox, cache, told.append)
    prepare(assignment, sandbox, cache, told.append)
    assert len(told) == 1
    keys = [*map(packs, stores(prepared, cache))]
    for pattern in ("*.pack", "*.fits"):
        for path in (cache.folder / "kept").glob(pattern):
            path.write_bytes(path.read_bytes()[:-1])
        told.clear()
        again = prepare(assignment, sandbox, cache, told.append)
        assert len(told) == 1 and again.digest == prepared.digest
        assert [*map(packs, stores(prepared, cache))] == keys
        assert all(fitpack.is_intact(path) for each in keys for path in each)


def test_a_large_model_is_kept_once_for_all_the_calls_that_make_it(opened, cache):
    setup = (
        "from sklearn.ensemble import RandomForestClassifier\n"
        "from sklearn.model_selection import validation_curve\n"
        "noise = np.random.default_rng(0).random((2000, 3))\n"
        "forest, labels = RandomForestClassifier(50, random_state=0), noise[:, 0] * 1e6 % 2 > 1"
    )
    by_hand = "for rows, _ in KFold(2).split(noise):\n    forest.fit(noise[rows], labels[rows])"
    with opened(trials=True) as engine:
        for depths in ([None], [None, 1]):
            search = f"param_name='max_depth', param_range={depths}, cv=KFold(2)"
            finds(engine, setup, f"validation_curve(forest, noise, labels, {search})", giving=True)
        assert finds(engine, setup, by_hand)
        files = stores(engine.assignment, cache)[0].files()
    assert sum(path.stat().st_size > 1_000_000 for path in files) == 1


def test_other_data_or_libraries_get_another(assignment, sandbox, cache, monkeypatch):
    seen = stores(prepare(assignment, sandbox, cache), cache)
    other_data = dataclasses.replace(assignment, data={**assignment.data, "more.txt": b"1"})
    seen += stores(prepare(other_data, sandbox, cache), cache)
    newer = caching.library_versions() | {"scikit-learn": "99"}
    monkeypatch.setattr(cache_keys, "library_versions", lambda: newer)
    seen += stores(prepare(assignment, sandbox, cache), cache)
    assert len({path for store in seen for path in packs(store)}) == 6


def test_the_time_limit_counts_the_fits_that_the_reference_was_spared(
    assignment, sandbox, cache, monkeypatch
):
    prepare(assignment, sandbox, cache)
    monkeypatch.setattr(cache_keys, "code_digest", lambda: "another release")
    monkeypatch.setattr("grader.sandbox.watchdog.Watchdog.stop_clock", lambda self: 0.0)
    for reference_run in prepare(assignment, sandbox, cache).reference_runs:
        assert (
            reference_run.seconds
            == sum(step.saved_seconds for step in reference_run.recording.steps)
            > 0
        )
