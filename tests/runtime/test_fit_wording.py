"""What a notebook prints and is warned of is the same with the fit cache as without it."""

import contextlib
import traceback
import warnings
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import model_selection as selection
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import IterativeImputer
from sklearn.linear_model import Ridge
from sklearn.manifold import Isomap
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from watching_fits import has_failed

X = np.random.default_rng(0).normal(size=(30, 3))
Y = np.arange(30) % 2


def a_fit_that_fails(**options):
    return selection.GridSearchCV(SVC(), {"C": [1, 2, -1]}, cv=2, **options).fit(X, Y).best_score_


def a_score_that_fails():
    return selection.cross_val_score(KNeighborsClassifier(20), X, Y, cv=2)


def a_printed_traceback():
    with pytest.raises(ValueError, match="'C' parameter") as caught:
        a_fit_that_fails(error_score="raise")
    return traceback.format_exception(caught.value)


def odd_stop_words():
    vectorizer = CountVectorizer(stop_words=["don't"]).fit(["don't run", "red fox"])
    return vectorizer.transform(["red hen"])


def an_imputer_fitted_twice():
    imputer = IterativeImputer(sample_posterior=True, random_state=0, max_iter=1)
    return [imputer.fit_transform(np.where(X > 1, np.nan, X)) for _ in range(2)]


def made_in_both_ways(lab, action):
    return lab.run(action, [], trusted=True).groups, lab.made(lab.run(action, []).groups)


@pytest.mark.parametrize(
    "action",
    [
        a_fit_that_fails,
        a_score_that_fails,
        a_printed_traceback,
        odd_stop_words,
        an_imputer_fitted_twice,
    ],
)
def test_it_is_the_same_on_a_miss_and_on_a_hit(lab, action):
    real = lab.real(action)
    assert not has_failed(real)
    for stored in ([], *made_in_both_ways(lab, action)):
        assert lab.run(action, stored).seen == real


def names_of_columns():
    return str(StandardScaler().set_output(transform="pandas").fit_transform(X).columns.dtype)


def other_strings():
    return pd.option_context("future.infer_string", not pd.get_option("future.infer_string"))


@contextlib.contextmanager
def no_filters():
    with warnings.catch_warnings():
        warnings.resetwarnings()
        yield


@pytest.mark.parametrize(
    ("action", "option"),
    [
        (a_fit_that_fails, lambda: np.printoptions(precision=2)),
        (a_fit_that_fails, lambda: mock.patch("warnings.warn", lambda *args, **kwargs: None)),
        pytest.param(
            lambda: selection.cross_val_score(SVC(), X, Y, cv=2),
            no_filters,
            marks=pytest.mark.skipif(
                sklearn.__version__.startswith("1.6."), reason="its searches do not read them"
            ),
        ),
        (names_of_columns, other_strings),
    ],
)
def test_the_options_of_other_libraries_are_the_notebooks_own(lab, action, option):
    def with_option():
        with option():
            return action()

    assert lab.real(action) != lab.real(with_option)
    for maker, reader in ((action, with_option), (with_option, action)):
        for stored in made_in_both_ways(lab, maker):
            assert lab.run(reader, stored).seen == lab.real(reader)


def test_a_model_that_draws_without_a_seed_of_its_own_does_not_lend_its_results(lab):
    def scores():
        pipeline = make_pipeline(Isomap(eigen_solver="arpack", n_neighbors=9), Ridge())
        return selection.cross_val_predict(pipeline, X, Y, cv=2)

    def later():
        np.random.seed(1)
        return scores()

    for stored in made_in_both_ways(lab, scores):
        assert lab.run(later, stored).seen == lab.real(later)
