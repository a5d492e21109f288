"""Hits against real fits, for every estimator that scikit-learn lists.

`GRADER_SEEDS=20` tries each with that many tables and seeds.
"""

import os
import zlib

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import base, utils
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from watching_fits import has_failed

SEEDS = int(os.environ.get("GRADER_SEEDS", 1))
PARTS = 4
QUICK = {
    "n_estimators": 3,
    "n_init": 1,
    "n_components": 1,
    "n_best": 1,
    "n_clusters": 2,
    "perplexity": 4,
    "thresholds": 3,
    "max_subpopulation": 20,
    "max_trials": 5,
    "n_quantiles": 9,
    "n_features_to_select": 3,
    "n_iter": 2,
    "Cs": 2,
    "cv": 2,
}
FORMS = (
    np.asarray,
    np.asfortranarray,
    lambda table: table[::-1],
    lambda table: np.hstack([table, table])[:, 1:5],
    lambda table: table.astype(np.float32),
    lambda table: pd.DataFrame(table, columns=[*"abcd"]),
    lambda table: pd.DataFrame(dict(zip("abcd", table.T, strict=True))).iloc[::-1],
    sparse.csr_matrix,
    sparse.csc_array,
    np.ndarray.tolist,
)
NOT_CACHED = {
    "FrozenEstimator": "It holds a fitted model.",
    "LabelBinarizer": "It takes labels only.",
    "LabelEncoder": "It takes labels only.",
    "MultiLabelBinarizer": "It takes labels only.",
}


def estimator_of(cls, seed):
    name = cls.__name__
    inner = Ridge() if "Regress" in name or name == "IterativeImputer" else LogisticRegression()
    needed = {
        "estimator": inner,
        "estimators": [("a", inner), ("b", base.clone(inner))],
        "steps": [("a", StandardScaler()), ("b", DecisionTreeClassifier())],
        "transformers": [("a", StandardScaler(), [0, 2])],
        "transformer_list": [("a", StandardScaler())],
        "param_grid": {"C": [0.1, 1]},
        "param_distributions": {"C": [0.1, 1, 10]},
        "dictionary": np.eye(4),
    }
    names = cls._get_param_names()
    takes_any = name.startswith(("AdaBoost", "Bagging", "RANSAC"))
    settings = {"random_state": seed, **QUICK, **({} if takes_any else needed)}
    settings["max_iter"] = {"TSNE": 250, "OrthogonalMatchingPursuitCV": 3}.get(name, 8)
    return cls(**{key: value for key, value in settings.items() if key in names})


def data_for(name, rng, form):
    table, labels = rng.random((24, 4)) + 0.1, rng.permutation(24) % 2 + 1
    if name.startswith(("MultiTask", "MultiOutput")) or name.endswith("Chain"):
        labels = np.column_stack([labels, labels[::-1]]) - 1
    if name in ("DictVectorizer", "FeatureHasher"):
        return [{"a": float(row[0]), "b": float(row[1])} for row in table], labels
    if name.endswith("Vectorizer"):
        return [f"word{label} other{rng.integers(5)}" for label in labels], labels
    special = {
        "IsotonicRegression": table[:, 0],
        "KernelCenterer": table @ table.T,
        "PatchExtractor": rng.random((24, 10, 10)),
    }
    return special[name] if name in special else form(table), labels


def action_of(cls, seed, form, random_state):
    def action():
        rng = np.random.default_rng(seed)
        model, seen = estimator_of(cls, random_state), []
        for _ in range(2):  # The second fit is of a model that has been fitted.
            table, labels = data_for(cls.__name__, rng, form)
            is_direct = hasattr(model, "fit_transform") and seed % 2
            seen += [table, (model.fit_transform if is_direct else model.fit)(table, labels)]
            for method in ("predict", "predict_proba", "decision_function"):
                if hasattr(model, method):
                    seen.append(getattr(model, method)(table))
            if base.is_classifier(model) or base.is_regressor(model):
                seen.append(model.score(table, labels))
        return model, seen

    return action


@pytest.mark.slow
@pytest.mark.parametrize("part", range(PARTS))
def test_hits_are_identical_to_real_fits(lab, part):
    tried, missed = 0, []
    for name, cls in utils.all_estimators()[part::PARTS]:
        for round_ in range(0 if name in NOT_CACHED else SEEDS):
            seed = zlib.crc32(name.encode()) + round_
            rng = np.random.default_rng(seed)
            random_state = [None, 7][rng.integers(2)]
            for form in (FORMS[rng.integers(len(FORMS))], np.asarray):
                real = lab.real(action := action_of(cls, seed, form, random_state))
                if not has_failed(real):
                    break
            assert not has_failed(real), (name, real[0])
            donor = lab.run(action, [], trusted=bool(rng.integers(2)))
            described = [group for group in donor.groups if group.calls]
            served = lab.run(action, lab.made(described) if described else donor.groups)
            assert donor.seen == real, (name, seed)
            assert served.seen == real, (name, seed)
            tried += 1
            missed += [name] if served.real_fits else []
    # The rest keep a view of their input, or draw on entropy, or name their caller in a warning.
    assert len(missed) <= tried // 8, missed
