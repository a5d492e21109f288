"""Calls that no entry may answer, or not as it stands, against the real ones."""

import contextlib
import itertools
import pickle
import threading
import warnings
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import sklearn
from sample_fits import COSTS, X, Y, forest, sweep
from scipy import sparse
from sklearn import model_selection as selection
from sklearn import svm, tree
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from watching_fits import has_failed

from grader.protocol.fits import Reason
from grader.runtime.libraries.sklearn import descriptions, entries, fitcache


def changed(array, value):
    array = array.copy()
    array.flat[-1] = value
    return array


class Own(svm.SVC):
    pass


def with_(**parameters):
    return lambda C: svm.SVC(C=C, **parameters)


def dot(a, b):
    return a @ b.T


OTHER_CALLS = {
    "one bit of the data": lambda: sweep(features=changed(X, np.nextafter(X[-1, -1], 9))),
    "one label": lambda: sweep(labels=changed(Y, 0)),
    "the labels' type": lambda: sweep(labels=Y.astype(float)),
    "the same bytes as another type": lambda: sweep(labels=Y.view("u8")),
    "the same bytes in another shape": lambda: sweep(features=X.reshape(45, 2)),
    "weights": lambda: sweep(sample_weight=np.arange(30.0) + 1),
    "another order in memory": lambda: sweep(features=np.asfortranarray(X)),
    "printing": lambda: sweep(with_(verbose=True)),
    "a subclass": lambda: sweep(Own),
    "a kernel of one's own": lambda: sweep(with_(kernel=dot)),
    "a short float": lambda: sweep(with_(gamma=np.float32(0.3))),
    "a generator": lambda: sweep(with_(random_state=np.random.RandomState(1))),
    "probabilities": lambda: sweep(with_(probability=True)),
    "a data frame": lambda: sweep(features=pd.DataFrame(X, columns=list("abc"))),
    "a sparse table": lambda: sweep(features=sparse.csr_array(X)),
    "lists": lambda: sweep(features=X.tolist()),
    "a warning of the solver": lambda: sweep(with_(max_iter=2)),
    "a column of labels": lambda: sweep(labels=Y[:, None]),
    "too many classes": lambda: sweep(labels=np.arange(30)),
    "a gap in the data": lambda: sweep(features=changed(X, np.nan)),
    "a gap in the labels": lambda: sweep(labels=changed(Y.astype(float), np.nan)),
    "fractions as labels": lambda: sweep(labels=Y / 2),
    "one class": lambda: sweep(labels=0 * Y),
    "too few labels": lambda: sweep(labels=Y[1:]),
    "no labels": lambda: sweep(labels=None),
    "no rows": lambda: sweep(features=X[:0], labels=Y[:0]),
    "a flat table": lambda: sweep(features=X[:, 0].copy()),
    "a bad seed": lambda: sweep(with_(random_state=-1)),
    "an array as a parameter": lambda: sweep(with_(verbose=np.arange(2))),
    "no fit": lambda: svm.SVC().predict(X),
    "other columns": lambda: sweep(Own)[0][0].predict(X[:, :2].copy()),
    "columns that lost their names": lambda: (
        svm.SVC().fit(pd.DataFrame(X, columns=list("abc")), Y).predict(X)
    ),
    **{
        f"another {name}": lambda name=name, value=value: sweep(with_(**{name: value}))
        for name, value in {
            "kernel": "poly",
            "gamma": 2.0,
            "degree": 2,
            "coef0": 1.0,
            "tol": 0.5,
            "shrinking": False,
            "class_weight": {0: 5},
            "break_ties": True,
            "max_iter": 999,
        }.items()
    },
}


@pytest.mark.parametrize("action", OTHER_CALLS.values(), ids=OTHER_CALLS)
def test_no_other_call_is_answered_by_an_entry(lab, swept, action):
    real = lab.run(action, None)
    served = lab.run(action, swept)
    assert (served.seen, served.real) == (real.seen, real.real)
    reference = lab.run(action, [], trusted=True)
    assert reference.seen == lab.run(action, swept + reference.groups).seen == real.seen


def changing_its_input():
    table = X.copy()
    return table, StandardScaler(copy=False).fit_transform(table)


def holding_a_view():
    frame = pd.DataFrame(X)
    model = KNeighborsClassifier(algorithm="brute").fit(table := X.copy()[:, :2], Y)
    table += 1
    return frame, model


def going_on():
    model = forest(warm_start=True, random_state=0).fit(X, Y)
    return (
        model.set_params(n_estimators=3).fit(X, Y),
        forest(n_estimators=3, warm_start=True, random_state=0).fit(X[1:], Y[1:]),
        model.fit(X[1:], Y[1:]),
    )


def left_over():
    search = selection.GridSearchCV(svm.SVC(), {"C": [1]}, cv=2).fit(X, Y)
    fresh = selection.GridSearchCV(svm.SVC(), {"C": [2]}, cv=2, refit=False)
    return search.set_params(param_grid={"C": [2]}, refit=False).fit(X, Y), fresh.fit(X, Y)


def changing_the_results():
    for model, predicted in sweep():
        model.support_vectors_[:] *= -1
        model.foo_ = predicted[:] = 7
        yield model.predict(X), model.fit(X, Y)
    yield sweep()


def in_a_thread():
    thread = threading.Thread(target=sweep)
    thread.start()
    thread.join()
    return sweep()


@pytest.mark.parametrize(
    "action",
    [
        changing_its_input,
        holding_a_view,
        going_on,
        left_over,
        in_a_thread,
        lambda: [*changing_the_results()],
    ],
)
def test_what_an_entry_cannot_hold_still_happens(lab, swept, action):
    real = lab.real(action)
    assert not has_failed(real)
    reference, student = lab.run(action, [], trusted=True), lab.run(action, [])
    for stored in (swept, reference.groups, lab.made(student.groups)):
        assert lab.run(action, stored).seen == reference.seen == real


def test_a_fit_that_draws_is_not_answered_from_another_state(lab):
    def later():
        return np.random.random(), forest().fit(X, Y)

    assert lab.run(later, lab.stored(lambda: forest().fit(X, Y))).seen == lab.real(later)


def test_another_kind_of_global_generator_is_drawn_from_for_real(lab, swept):
    def action():
        usual = np.random.get_bit_generator()
        np.random.set_bit_generator(np.random.PCG64(1))
        try:
            return sweep(), np.random.random()
        finally:
            np.random.set_bit_generator(usual)

    assert lab.run(action, swept).seen == lab.real(action)


def test_an_empty_array_keeps_its_strides(lab, swept):
    def action():
        return [model._probA.strides for model, _ in sweep()]

    served = lab.run(action, swept)
    assert served.seen == lab.real(action) and not served.real


def test_a_verbose_search_prints(lab, capsys):
    def action():
        return selection.GridSearchCV(svm.SVC(), {"C": COSTS}, cv=2, verbose=1).fit(X, Y)

    served = lab.run(action, lab.stored(action))
    assert capsys.readouterr().out.count("totalling 6 fits") == 2
    assert served.real_fits == ["GridSearchCV.fit"]


def test_a_model_that_is_not_flat_may_be_changed_once_the_call_has_ended(lab):
    def action(kept=2):
        pipeline = make_pipeline(StandardScaler(), forest(random_state=0))
        del pipeline.fit(X, Y)[-1].estimators_[kept:]
        return pipeline.predict_proba(X)

    stored = lab.stored(action)
    for groups in (stored, stored[1:]):
        assert lab.run(lambda: action(1), groups).seen == lab.real(lambda: action(1))


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model._intercept_.fill(9),
        lambda model: setattr(model, "_gamma", 90.0),
        lambda model: setattr(model, "kernel", "linear"),
        lambda model: setattr(model, "classes_", np.array([5, 6])),
        lambda model: setattr(model.classes_, "dtype", "f8"),
        lambda model: setattr(model, "_dense_predict", lambda table: np.zeros(len(table))),
    ],
)
def test_a_change_straight_after_a_hit_counts(lab, swept, change):
    def action(change=change):
        change(model := svm.SVC(C=COSTS[-1]).fit(X, Y))
        return model.predict(X)

    assert lab.run(action, swept).seen == lab.real(action) != lab.real(lambda: action(id))


@pytest.mark.parametrize("rule", ["ignore", "error", "always", "default"])
def test_the_notebooks_warning_filters_are_obeyed(lab, rule):
    def action():
        return selection.cross_val_score(svm.SVC(max_iter=2), X, Y, cv=2, error_score="raise")

    for donors_rule in ("ignore", "error"):
        stored = lab.stored(action, rule=donors_rule)
        assert lab.run(action, stored, rule=rule).seen == lab.real(action, rule=rule)


def test_a_warning_of_the_notebooks_own_is_shown_as_often(lab, swept):
    def action():
        for cost in COSTS:
            svm.SVC(C=cost).fit(X, Y)
            warnings.warn("mine", stacklevel=1)

    assert lab.run(action, swept).seen == lab.real(action)


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (svm.SVC, "_validate_targets"),
        (svm._base.BaseLibSVM, "_dense_fit"),
        (svm._base, "compute_class_weight"),
        (svm._libsvm, "fit"),
        (tree.DecisionTreeClassifier, "_fit"),
        (selection.StratifiedKFold, "split"),
    ],
)
def test_a_patched_class_or_module_is_obeyed(lab, owner, name):
    def action():
        return sweep(), selection.cross_val_score(forest(), X, Y, cv=2, error_score="raise")

    stored = lab.stored(action)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, lambda *args, **kwargs: 1 / 0)
        served = lab.run(action, stored)
        assert has_failed(served.seen) and served.seen == lab.real(action)
        assert Reason.PATCHED in served.reasons


def test_a_patched_metric_is_obeyed(lab):
    def action():
        return [model.score(X, Y) for model, _ in sweep()]

    stored = lab.stored(action)
    with mock.patch("sklearn.metrics.accuracy_score", lambda *args, **kwargs: 7):
        assert lab.run(action, stored).seen == lab.real(action)


@pytest.mark.parametrize(
    ("setting", "reasons"),
    [
        (contextlib.nullcontext, set()),
        (lambda: np.errstate(all="ignore"), {Reason.CONFIGURED}),
        (lambda: mock.patch.object(entries, "_decode", None), {Reason.FAILED}),
        (lambda: mock.patch.object(descriptions, "_encode", None), {Reason.FAILED}),
    ],
)
def test_the_grader_is_told_why_calls_go_without_the_cache(lab, swept, setting, reasons):
    with setting():
        served = lab.run(sweep, swept)
    assert served.seen == lab.real(sweep)
    assert served.reasons == reasons and bool(served.real) == bool(reasons)


def test_the_grader_is_told_when_misses_cost_more_than_hits_save(lab, monkeypatch):
    """The cache's clock is made to tick at each reading, or never."""
    for tick, is_slower in ((0, False), (1, True)):
        clock = mock.Mock(perf_counter=itertools.count(0, tick).__next__, thread_time=lambda: 0)
        monkeypatch.setattr(fitcache, "time", clock)
        assert lab.run(sweep, []).is_slower == is_slower


def test_pickling_a_model_does_not_turn_the_cache_off(lab, swept):
    assert not lab.run(lambda: [pickle.dumps(sweep()), sweep()], swept).real


def test_checks_that_a_trusted_run_turned_off_are_still_made_for_others(lab):
    with sklearn.config_context(skip_parameter_validation=True):
        assert not lab.stored(lambda: sweep(with_(cache_size=-1)))
