"""An everyday assignment with pandas, seaborn and scikit-learn, and a synthetic class for it."""

import random
from pathlib import Path

from benchmarks.courses import notebook_of, write_assignment
from grader.model.assignment import Assignment
from grader.notebook.file import Cell, Notebook
from grader.notebook.regions import fill

REFERENCE = notebook_of(
    "## Which customers leave?\n\nThe table has a row for each of 2,500 synthetic customers.",
    """\
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler""",
    'customers = pd.read_csv("customers.csv")\ncustomers.head()',
    "customers.describe()",
    """\
sns.pairplot(customers, vars=["age", "income", "months", "monthly_bill", "gigabytes"], hue="left")
plt.show()""",
    """\
categorical = ["contract", "region"]
X, y = customers.drop(columns="left"), customers["left"]
numeric = [name for name in X.columns if name not in categorical]
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
encoded = pd.get_dummies(X_train, columns=categorical, dtype=float)""",
    """\
boosting = GradientBoostingClassifier(n_estimators=200, random_state=0)
baseline = cross_val_score(boosting, encoded, y_train, cv=5)
print(f"Gradient boosting: {baseline.mean():.3f} +/- {baseline.std():.3f}")""",
    "## Question 1\n\nBuild a pipeline that scales the numeric columns, one-hot encodes the others "
    "and fits a logistic regression. Search `C` from 0.001 to 100 with five folds of `X_train`. "
    "Keep the best mean score as `best_score`, and the accuracy on the test set as `test_score`.",
    """\
# TODO (Question 1)
columns = ColumnTransformer(
    [("numbers", StandardScaler(), numeric), ("categories", OneHotEncoder(), categorical)]
)
pipeline = Pipeline([("columns", columns), ("logistic", LogisticRegression(max_iter=1000))])
search = GridSearchCV(pipeline, {"logistic__C": [0.001, 0.01, 0.1, 1, 10, 100]}, cv=5)
search.fit(X_train, y_train)
best_score, test_score = search.best_score_, search.score(X_test, y_test)
# /TODO (Question 1)""",
    "## Question 2\n\nCross-validate a forest of 200 trees on `encoded` at each of `depths`, with "
    "five folds and a seed, such as `random_state=0`. Keep the mean accuracies as `scores`.",
    """\
depths = [2, 4, 8, 16]
# TODO (Question 2)
scores = []
for depth in depths:
    forest = RandomForestClassifier(n_estimators=200, max_depth=depth, random_state=0)
    scores.append(cross_val_score(forest, encoded, y_train, cv=5).mean())
# /TODO (Question 2)""",
    "## Question 3\n\nPlot the scores against the depths, and label the axes.",
    """\
# TODO (Question 3)
plt.plot(depths, scores, marker="o")
plt.xlabel("Depth")
plt.ylabel("Accuracy")
plt.show()
# /TODO (Question 3)""",
)
DONE = "0.6 < min(scores) < max(scores) and best_score > 0.6"

_CHECKS = """\
from grader import check, expect


@check("q1", points=2)
def test_best_score(student, solution):
    # Another grid over the same range moves the score a little.
    expect(student["best_score"]).close_to(solution["best_score"], atol=0.01)


@check("q1", points=2)
def test_on_the_test_set(student, solution):
    expect(student["test_score"]).close_to(solution["test_score"], atol=0.02)
    expect(student.fits).never_fitted_on(solution["X_test"])


@check("q2", points=4)
def test_forest_scores(student, solution):
    # So does another seed.
    expect(student["scores"]).close_to(solution["scores"], atol=0.025)


@check("q3", points=2)
def test_plot(student, solution, own):
    expect(student.plots).shows_values(solution["depths"], own["scores"], "the scores")


@check("q3", points=1)
def test_labels(student):
    expect(student.plots).has_axis_labels()
"""
_DRAW = """\
import numpy as np
import pandas as pd


def draw(rng, released, out, rows=2500):
    table = pd.DataFrame({
        "age": rng.integers(18, 80, rows),
        "income": rng.lognormal(10.6, 0.45, rows).round(-1),
        "months": rng.integers(1, 73, rows),
        "monthly_bill": rng.normal(65, 20, rows).round(2),
        "gigabytes": rng.gamma(2, 8, rows).round(1),
        "minutes": rng.gamma(3, 90, rows).round(),
        "complaints": rng.poisson(1.2, rows),
        "late_payments": rng.poisson(0.6, rows),
        "contract": rng.choice(["monthly", "one year", "two years"], rows, p=[0.5, 0.3, 0.2]),
        "region": rng.choice(["north", "east", "south", "west"], rows),
    })
    risk = (
        0.04 * (table.monthly_bill - 65) - 0.035 * (table.months - 36) + 0.6 * table.complaints
        + 1.6 * (table.contract == "monthly") + 1.5 * (table.age < 30) * (table.gigabytes > 15)
    ) - 2.4
    table["left"] = (rng.random(rows) < 1 / (1 + np.exp(-risk))).astype(int)
    table.to_csv(out / "customers.csv", index=False)
"""

_SEARCHES = (
    """\
{columns} = ColumnTransformer(
    [("num", StandardScaler(), numeric), ("cat", OneHotEncoder(), categorical)]
)
{pipe} = Pipeline([("prep", {columns}), ("{step}", LogisticRegression(max_iter=1000))])
{search} = GridSearchCV({pipe}, {{"{step}__C": {grid}}}, cv=5).fit(X_train, y_train)
best_score = {search}.best_score_
test_score = {search}.score(X_test, y_test)
print({search}.best_params_, best_score)""",
    """\
from sklearn.compose import make_column_transformer
{columns} = make_column_transformer(
    (StandardScaler(), numeric), (OneHotEncoder(handle_unknown="ignore"), categorical)
)
{pipe} = make_pipeline({columns}, LogisticRegression())
{search} = GridSearchCV({pipe}, dict(logisticregression__C={grid}), scoring="accuracy")
{search}.fit(X_train, y_train)
best_score, test_score = {search}.best_score_, ({search}.predict(X_test) == y_test).mean()""",
    """\
from sklearn.metrics import accuracy_score
{pipe} = Pipeline([
    ("{columns}", ColumnTransformer([
        ("scale", StandardScaler(), numeric), ("onehot", OneHotEncoder(), categorical)
    ])),
    ("{step}", LogisticRegression(max_iter=500)),
])
param_grid = {{"{step}__C": {grid}}}
{search} = GridSearchCV(estimator={pipe}, param_grid=param_grid, cv=5)
{search}.fit(X_train, y_train)
best_score = {search}.cv_results_["mean_test_score"].max()
test_score = accuracy_score(y_test, {search}.best_estimator_.predict(X_test))
{search}""",
)
_LOOP = """\
scores = []
for {d} in depths:
    {forest} = RandomForestClassifier(n_estimators=200, max_depth={d}, random_state={seed})
    folds = cross_val_score({forest}, encoded, y_train, cv=5)
    scores.append(folds.mean())
    print({d}, round(folds.mean(), 3))"""
_HELPER = """\
def evaluate({d}):
    {forest} = RandomForestClassifier(n_estimators=200, max_depth={d}, random_state={seed})
    return np.mean(cross_val_score({forest}, encoded, y_train, cv=5, scoring="accuracy"))

scores = [evaluate({d}) for {d} in depths]"""
_BY_HAND = """\
from sklearn.model_selection import StratifiedKFold
scores = np.zeros(len(depths))
for i, {d} in enumerate(depths):
    for fit_rows, held_out in StratifiedKFold(5).split(encoded, y_train):
        {forest} = RandomForestClassifier(n_estimators=200, max_depth={d}, random_state={seed})
        {forest}.fit(encoded.iloc[fit_rows], y_train.iloc[fit_rows])
        scores[i] += {forest}.score(encoded.iloc[held_out], y_train.iloc[held_out]) / 5"""
_CROSS_VALIDATE = """\
from sklearn.model_selection import cross_validate
{forest} = RandomForestClassifier(n_estimators=200, random_state={seed})
scores = [
    cross_validate({forest}.set_params(max_depth={d}), encoded, y_train)["test_score"].mean()
    for {d} in depths
]"""
_ARRAYS = """\
scores = np.array([
    cross_val_score(
        RandomForestClassifier(200, max_depth={d}, random_state={seed}),
        encoded.values,
        y_train.values,
    )
    for {d} in depths
]).mean(axis=1)"""
_GRID = """\
{forest} = RandomForestClassifier(n_estimators=200, random_state={seed})
by_depth = GridSearchCV({forest}, {{"max_depth": depths}}, cv=5)
scores = by_depth.fit(encoded, y_train).cv_results_["mean_test_score"]"""
_CURVE = """\
from sklearn.model_selection import validation_curve
{forest} = RandomForestClassifier(n_estimators=200, random_state={seed})
_, folds = validation_curve({forest}, encoded, y_train, param_name="max_depth", param_range=depths)
scores = folds.mean(axis=1)"""
_FORESTS = (_LOOP, _HELPER, _BY_HAND, _LOOP, _GRID, _LOOP, _CROSS_VALIDATE, _ARRAYS, _LOOP, _CURVE)
_PLOTS = (
    'plt.plot(depths, scores, "o-")\nplt.xlabel("max_depth")\nplt.ylabel("Accuracy")\nplt.show()',
    "fig, ax = plt.subplots(figsize=(6, 4))\nax.plot(depths, scores, marker='s')\n"
    "ax.axhline(baseline.mean(), color='grey', linestyle='--', label='baseline')\n"
    "ax.set(xlabel='Depth', ylabel='Accuracy', title='Random forest')\nax.legend()\n"
    "fig.tight_layout()",
    'ax = sns.lineplot(x=depths, y=scores, marker="o")\n'
    'ax.set_xlabel("Tree depth")\nax.set_ylabel("Mean accuracy");',
    'pd.Series(scores, index=depths).plot(marker="x", xlabel="depth", ylabel="score", grid=True)\n'
    'plt.savefig("scores.png")',
)
_NAMES = {
    "columns": ("preprocess", "ct", "transformer"),
    "pipe": ("pipe", "pipeline", "model", "logreg"),
    "step": ("clf", "lr", "model", "logistic"),
    "search": ("search", "grid", "gs", "tuned"),
    "grid": ("[0.001, 0.01, 0.1, 1, 10, 100]", "np.logspace(-3, 2, 6)"),
    "forest": ("rf", "forest", "clf"),
    "d": ("d", "depth", "max_depth"),
}
# A region, counted from 0, and what is added to it.
_SLIPS = (
    (1, "scores = [1 - score for score in scores]"),
    (0, "test_score = 100 * test_score"),
    (2, 'plt.titel("Scores")'),
    (1, "scores = scores[::-1]"),
    (0, "print(best_scor)"),
)


def write(course: Path) -> Assignment:
    return write_assignment(course, "everyday", REFERENCE, _CHECKS, _DRAW)


def students(numbers: range, own_settings: bool = False) -> list[Notebook]:
    """With `own_settings`, every fourth student has a seed and a grid that nobody else has."""
    return [_student(n, own_settings and n % 4 == 1) for n in numbers]


def _student(number: int, own_settings: bool) -> Notebook:
    """One in four makes a slip, one in five adds a note, and one in ten takes 42 for a seed."""
    chance = random.Random(number)
    names = {key: chance.choice(usual) for key, usual in _NAMES.items()}
    names["forest"] += str(number)
    names["seed"] = "42" if number % 10 == (number // 10 + 8) % 10 else "0"
    if own_settings:
        names["seed"] = str(1000 + number)
        names["grid"] = f"np.logspace(-3, 2, 6) * {1 + (number + 1) / 100_000}"
    regions = [
        chance.choice(_SEARCHES).format(**names),
        _FORESTS[number % 10].format(**names),
        chance.choice(_PLOTS),
    ]
    if number % 4 == 3:
        region, slip = _SLIPS[number // 4 % len(_SLIPS)]
        regions[region] += f"\n{slip}"
    cells = list(fill(REFERENCE, dict(enumerate(regions))).cells)
    if number % 5 == 4:
        note = Cell("markdown", f"Notes of synthetic student {number}.")
        cells.insert(chance.randrange(len(cells) + 1), note)
    return Notebook(tuple(cells))
