"""Small tables and models, for the tests of the fit cache."""

import numpy as np
import pandas as pd
from sklearn import svm
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

X = np.random.default_rng(0).normal(size=(30, 3))
Y = np.arange(30) % 2
COSTS = np.logspace(-1, 2, 3)
FRAME = pd.DataFrame(
    {
        "size": np.where(np.arange(30) == 4, np.nan, X[:, 0]),
        "count": np.arange(30) % 7,
        "town": [*"abc"] * 10,
        "kind": pd.Categorical([*"xxy"] * 10),
        "note": pd.Series(["red fox", "blue fox", None] * 10, dtype=object),
        "rank": pd.array([1, None, 3] * 10, "Int64"),
        "day": pd.date_range("2020-01-01", periods=30),
    }
).set_axis([f"row {n}" for n in range(30)])
LABELS = pd.Series(np.where(Y, "yes", "no"), FRAME.index, name="answer")


def sweep(make=svm.SVC, features=X, labels=Y, **given):
    models = []
    for cost in COSTS:
        model = make(C=cost).fit(features, labels, **given)
        models.append((model, model.predict(features)))
    return models


def everyday(numbers=("size", "count"), **settings):
    scaling = make_pipeline(SimpleImputer(), StandardScaler())
    columns = [("numbers", scaling, [*numbers]), ("text", OneHotEncoder(), ["town", "kind"])]
    steps = [("columns", ColumnTransformer(columns)), ("model", LogisticRegression(**settings))]
    return Pipeline(steps)


def forest(**settings):
    return RandomForestClassifier(**{"n_estimators": 2} | settings)
