"""The record of fits, for a search that deals new folds to every pair of parameters."""

import itertools

import numpy as np
import pytest
from sklearn.model_selection import KFold
from sklearn.svm import SVC

from grader.checks.sklearn.fits import Fits
from grader.checks.sklearn.folds import count_errors, rebuild_search
from grader.protocol import wire
from grader.protocol.messages import Done
from grader.protocol.rows import fingerprints
from grader.runtime.libraries.sklearn import fitlog, steplog
from grader.runtime.libraries.sklearn.calls import Call

TABLE = np.random.default_rng(0).random((500, 2))
LABELS = np.arange(500) % 2
GRID = {"gamma": np.logspace(-1, 3, 20), "C": np.logspace(-1, 3, 20)}


def search():
    """Noted without fitting: each model gets every held-out label wrong."""
    recorder, rows = fitlog.FitRecorder(), fingerprints(TABLE)
    folds = KFold(10, shuffle=True, random_state=np.random.RandomState(0))
    for gamma, cost in itertools.product(*GRID.values()):
        model = SVC(C=cost, gamma=gamma)
        for train, test in folds.split(TABLE):
            recorder.note(Call(None, "fit", SVC, model, (), {}), rows[train].tobytes(), model)
            predicting = Call(None, "predict", SVC, model, (), {})
            recorder.note(predicting, rows[test].tobytes(), 1 - LABELS[test])
    sent = wire.encode(Done(fits=recorder.take()))
    assert wire.fits(sent)
    fits = Fits(wire.decode(sent, Done).fits)
    return rebuild_search(fits, TABLE, LABELS, GRID, 10, count_errors)


def test_four_thousand_different_folds_are_all_recorded():
    assert np.array_equal(search().held_out, np.full((20, 20, 10), 50))


@pytest.mark.parametrize(("limit", "room"), [("_STEP_BYTES", 20_000_000), ("_STEP_EVENTS", 7_990)])
def test_a_record_that_was_cut_short_blames_nobody(monkeypatch, limit, room):
    monkeypatch.setattr(steplog, limit, room)
    assert search() is None
