"""Hits against the real calls, whatever a notebook does in its loop."""

import contextlib
import warnings
from unittest import mock

import numpy as np
import pytest
import sklearn
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Lasso, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from watching_fits import has_failed

X = np.random.default_rng(0).normal(size=(24, 3))
Y = np.arange(24) % 2
FOLDS = [np.arange(24) % 3 != fold for fold in range(3)]
MODELS = {
    "an SVM": lambda value: SVC(C=value),
    "a seeded one": lambda value: SVC(gamma=np.float64(value), random_state=1),
    "one that warns": lambda value: SVC(C=value, max_iter=2),
    "ridge": lambda value: Ridge(value),
    "one that goes on": lambda value: Lasso(value / 100, warm_start=True, max_iter=3),
    "priors in a list": lambda value: GaussianNB(priors=[0.5, 0.5], var_smoothing=value),
    "a forest": lambda value: RandomForestClassifier(2, ccp_alpha=value / 99, random_state=0),
    "one that draws": lambda value: KMeans(2, tol=value, n_init=1),
}


def patch(stack, model, table):
    patching = stack.enter_context(pytest.MonkeyPatch.context())
    patching.setattr(type(model), "_validate_params", lambda self: 1 / 0)
    patching.setattr(type(model), "_validate_for_predict", lambda *_: 1 / 0, raising=False)


def change_arrays(stack, model, table):
    for value in vars(model).values():
        if isinstance(value, np.ndarray) and value.dtype == float:
            value *= -1


MEDDLING = {
    "nothing": lambda stack, model, table: None,
    "other data in place": lambda stack, model, table: table.__imul__(2),
    "another setting": lambda stack, model, table: setattr(model, "tol", 0.5),
    "a setting that is refused": lambda stack, model, table: setattr(model, "tol", -1),
    "an attribute of its own": lambda stack, model, table: setattr(model, "note_", 1),
    "a method of its own": lambda stack, model, table: setattr(model, "_validate_params", None),
    "what a fit deletes": lambda stack, model, table: setattr(model, "feature_names_in_", ["a"]),
    "fitted arrays": change_arrays,
    "a look": lambda stack, model, table: vars(model),
    "a deleted attribute": lambda stack, model, table: model.__dict__.pop("n_features_in_", 0),
    "a patched metric": lambda stack, *_: stack.enter_context(
        mock.patch.multiple(sklearn.metrics, accuracy_score=max, r2_score=max)
    ),
    "a patched class": patch,
    "errors of NumPy": lambda stack, *_: stack.enter_context(np.errstate(all="raise")),
    "configuration": lambda stack, *_: stack.enter_context(
        sklearn.config_context(assume_finite=True)
    ),
    "a random number": lambda *_: np.random.normal(),
    "a warning": lambda *_: warnings.warn("mine", stacklevel=1),
}


def search(make, reuses=False, meddling=None):
    """`meddling` names what is done before some of the calls, by their numbers."""
    seen, meddling = [], meddling or {}
    for value in (0.5, 2.0, 8.0):
        model = make(value)
        for train in FOLDS:
            model = model if reuses else make(value)
            for method, arguments in (
                ("fit", (X[train], Y[train])),
                ("predict", (X[~train],)),
                ("score", (X[1:].copy(), Y[1:])),
            ):
                with contextlib.ExitStack() as stack:
                    MEDDLING[meddling.get(len(seen), "nothing")](stack, model, arguments[0])
                    try:
                        seen.append(getattr(model, method)(*arguments))
                    except Exception as error:
                        seen.append(repr(error))
    return seen


@pytest.fixture(scope="module")
def stored(lab):
    return {name: lab.stored(lambda make=make: search(make)) for name, make in MODELS.items()}


@pytest.mark.parametrize("reuses", [False, True])
@pytest.mark.parametrize("name", ["an SVM", "a seeded one", "ridge", "a forest"])
def test_every_call_of_a_loop_hits(lab, stored, name, reuses):
    def action():
        return search(MODELS[name], reuses)

    served = lab.run(action, stored[name])
    assert served.seen == lab.real(action) and not has_failed(served.seen)
    assert served.saved_seconds > 0 and not served.real
    assert served.done == lab.run(action, []).done


@pytest.mark.slow
@settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    phases=[Phase.explicit, Phase.generate],
)
@given(
    st.sampled_from([*MODELS]),
    st.booleans(),
    st.dictionaries(st.integers(1, 26), st.sampled_from([*MEDDLING]), max_size=6),
)
@example("ridge", True, {6: "what a fit deletes"})
def test_a_loop_sees_what_it_would_without_the_cache(lab, stored, name, reuses, meddling):
    def action():
        return search(MODELS[name], reuses, meddling)

    served = lab.run(action, stored[name])
    assert served.seen == lab.real(action)
    assert served.done == lab.run(action, []).done


def test_one_array_given_twice_is_not_taken_for_two_equal_ones(lab):
    def action(same=(True, True, False, True, False)):
        return [Ridge().fit(X, X if each else X.copy()) for each in same]

    served = lab.run(action, lab.stored(lambda: action([True])))
    assert served.seen == lab.real(action)
    assert served.real_fits == ["Ridge.fit"] * 2
