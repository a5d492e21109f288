"""Cross-validation of a table that holds equal rows, as a resampled or categorical one does."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import KFold
from sklearn.svm import SVC

from grader.checks.sklearn.fits import Fits
from grader.checks.sklearn.folds import count_errors, rebuild_search
from grader.checks.verdict import Unsure, Wrong
from grader.protocol.rows import fingerprints
from grader.runtime.libraries.sklearn import fitlog
from grader.runtime.libraries.sklearn.calls import Call

ROWS = 120
seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)
cases = given(st.sampled_from([8, 40, ROWS, 10**6]), st.integers(2, 6), st.integers(0, 999))


def rebuilt(kinds, k, seed, split=lambda train, test: (train, test), noisy=False):
    """Noted without fitting: the model gets every label wrong."""
    values = np.random.default_rng(seed).integers(kinds, size=ROWS)
    table, labels = values[:, None], (np.arange(ROWS) if noisy else values) % 2
    recorder, rows, model = fitlog.FitRecorder(), fingerprints(table), SVC(C=1.0)
    for parts in KFold(k, shuffle=True, random_state=seed).split(table):
        train, test = split(*parts)
        recorder.note(Call(None, "fit", SVC, model, (), {}), rows[train].tobytes(), model)
        predicting = Call(None, "predict", SVC, model, (), {})
        recorder.note(predicting, rows[test].tobytes(), 1 - labels[test])
    return rebuild_search(Fits(recorder.take()), table, labels, {"C": [1.0]}, k, count_errors)


@seeded
@cases
def test_sound_folds_pass_however_many_rows_are_equal(kinds, k, seed):
    assert np.array_equal(rebuilt(kinds, k, seed).held_out, [[ROWS / k] * k])


@seeded
@cases
def test_scores_on_the_training_rows_are_still_named(kinds, k, seed):
    with pytest.raises(Wrong, match="training folds"):
        rebuilt(kinds, k, seed, lambda train, test: (train, train))


def test_losses_are_not_invented_where_equal_rows_have_different_labels():
    search = rebuilt(8, 3, 0, noisy=True)
    with pytest.raises(Unsure, match="different labels"):
        _ = search.held_out
