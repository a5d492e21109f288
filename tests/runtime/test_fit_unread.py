"""A hit's attributes are loaded when something looks, and no way of looking sees the difference."""

import copy
import inspect
import io
import pickle
import traceback
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import joblib
import pytest
from sample_fits import X, Y, forest
from sklearn import base, svm
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted
from watching_fits import has_failed

from grader.protocol.fits import Reason
from grader.runtime.libraries.sklearn import entries

MODELS = {"an SVM": svm.SVC, "a forest": lambda: forest(random_state=0)}


def saved_and_loaded(model):
    joblib.dump(model, file := io.BytesIO())
    return joblib.load(io.BytesIO(file.getvalue()))


def a_misspelt_name(model):
    with pytest.raises(AttributeError) as caught:
        _ = model.clases_
    return traceback.format_exception(caught.value)


def in_threads(model):
    with ThreadPoolExecutor(2) as pool:
        return [*pool.map(lambda name: getattr(model, name), ["classes_"] * 4)]


LOOKS = {
    "an attribute": lambda model: (model.classes_, model.classes_),
    "vars": lambda model: [*vars(model).items()],
    "dir": dir,
    "its class": lambda model: (type(model) in (svm.SVC, type(forest())), repr(model)),
    "a pickle": lambda model: pickle.loads(pickle.dumps(model)),
    "its state": lambda model: [*base.BaseEstimator.__getstate__(model).items()],
    "a copy": copy.copy,
    "a deep copy": copy.deepcopy,
    "a clone": base.clone,
    "members": lambda model: inspect.getmembers(model, lambda value: type(value) is int),
    "whether it is fitted": check_is_fitted,
    "a wrapper": lambda model: FrozenEstimator(model).predict(X),
    "after a change": lambda model: (setattr(model, "classes_", Y[:2] + 5), model.predict(X)),
    "after a deletion": lambda model: (delattr(model, "classes_"), hasattr(model, "classes_")),
    "after a look and a change": lambda model: (model.classes_.fill(3), model.predict(X)),
    "after a change to a part": lambda model: (
        getattr(model, "estimator", model).set_params(random_state=3),
        model.predict(X),
    ),
    "after a real fit": lambda model: model.fit(X[5:], Y[5:]).predict(X),
    **{look.__name__: look for look in (saved_and_loaded, a_misspelt_name, in_threads)},
}


@pytest.fixture(scope="module")
def stored(lab):
    return lab.stored(lambda: [make().fit(X, Y).predict(X) for make in MODELS.values()])


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_a_model_that_only_predicts_is_never_loaded(lab, stored, make):
    def action():
        return make().fit(X, Y).set_params().fit(X, Y).predict(X)

    with mock.patch.object(entries.Hit, "unread_attributes", None):
        served = lab.run(action, stored)
    assert served.seen == lab.real(action) and not served.real


@pytest.mark.parametrize("look", LOOKS.values(), ids=LOOKS)
def test_every_look_sees_what_a_real_fit_leaves(lab, stored, look):
    def action():
        models = [make().fit(X, Y) for make in MODELS.values()]
        return [*map(look, models)], models

    served = lab.run(action, stored)
    assert served.seen == lab.real(action) and not has_failed(served.seen)
    assert served.saved_seconds > 0


def test_no_loading_is_left_for_a_clock_to_see(lab, stored):
    def action():
        model = svm.SVC().fit(X, Y)
        lab.cache.stop(Reason.CLOCK)
        with mock.patch.object(entries, "read", None):
            return model.predict(X)

    served = lab.run(action, stored)
    assert served.seen == lab.real(action) and served.real == ["SVC.predict"]


def test_a_dictionary_that_was_taken_before_the_fit_gets_the_values(lab, stored):
    def action():
        state = vars(model := svm.SVC())
        model.fit(X, Y)
        return [*state.items()]

    served = lab.run(action, stored)
    assert served.seen == lab.real(action) and not served.real
