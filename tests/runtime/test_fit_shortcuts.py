"""The shortcuts through scikit-learn's helpers, against the helpers themselves."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from sklearn import base, ensemble, metrics, svm, tree, utils

from grader.runtime.libraries.sklearn import shortcuts

X = np.random.default_rng(0).normal(size=(30, 3))


@st.composite
def columns(draw):
    pool = draw(
        st.sampled_from([[0, 1], [-1, 1], range(40), [0.5, 1], [np.nan, 1], [2**53 + 1, 0]])
    )
    size = draw(st.sampled_from([0, 1, 24, 24, 24]))
    values = np.random.default_rng(draw(st.integers(0, 99))).choice(pool, size)
    with np.errstate(all="ignore"):
        values = values.astype(
            draw(st.sampled_from(["f8", "f8", "i8", "i8", "f2", "u1", "?", "U"]))
        )
    return draw(
        st.sampled_from(
            [
                values,
                values,
                values,
                values[::-1],
                values[:, None],
                [*values],
                pd.Series(values)[::-1],
                pd.Series(values),
            ]
        )
    )


@settings(max_examples=100, derandomize=True, phases=[Phase.generate], deadline=None, database=None)
@given(columns(), columns(), st.sampled_from([{}, {"normalize": False}, {"normalize": 2}]))
@pytest.mark.slow
def test_shortcuts_give_what_the_helpers_give(lab, first, second, options):
    actions = (
        lambda: metrics.accuracy_score(first, second, **options),
        lambda: metrics.zero_one_loss(first, second),
        lambda: utils._safe_indexing(X, first),
        lambda: utils._safe_indexing(second, first),
        lambda: base.clone(first, safe=False),
        lambda: base.clone(svm.SVC(C=first, gamma=np.float64(2))),
        lambda: base.clone(svm.SVC(shrinking=options.get("normalize"))),
        lambda: svm.SVC().fit(X[:24], first),
        lambda: svm.SVR(max_iter=99).fit(X[:24], first),
        lambda: utils.multiclass.type_of_target(first),
        lambda: tree.DecisionTreeClassifier().fit(X[:24], first, sample_weight=second),
        lambda: ensemble.RandomForestClassifier(2).fit(X[:24], first),
    )
    for action in actions:
        assert lab.run(action, []).seen == lab.real(action)


@pytest.mark.parametrize("seed", [0, 42, 2**32 - 1, 2**32, -1, True, np.int64(3), None, 0.5])
def test_a_seeded_generator_is_numpys_own(lab, seed):
    def action():
        generator = utils.check_random_state(seed)
        return pickle.dumps(generator), generator.normal(size=3)

    assert lab.run(action, []).seen == lab.real(action)


@pytest.mark.parametrize("counts", [np.arange(30) % 3, np.arange(30) - 9, np.zeros(30, int)])
def test_counts_as_weights_are_checked_as_ever(lab, counts):
    def action():
        return tree.DecisionTreeRegressor().fit(X, X[:, 0], sample_weight=counts), counts

    assert lab.run(action, []).seen == lab.real(action)


@pytest.mark.parametrize(
    ("stored", "timing", "taken"), [(None, False, False), ([], True, False), ([], False, True)]
)
def test_none_is_taken_without_the_cache_or_while_timing(lab, stored, timing, taken):
    lab.run(lambda: None, stored, timing=timing)
    assert shortcuts.SWITCH.is_on == taken
