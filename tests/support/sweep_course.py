"""A course with one small search, `sweep`, for tests of the fit cache through the real commands."""

import numpy as np

from grader.notebook.file import Cell, Notebook, write_notebook
from grader.notebook.regions import fill

GIVEN = """\
import numpy as np
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.svm import SVC

X, y = np.load("X.npy"), np.load("y.npy")
costs = np.logspace(-1, 2, 9)
kf = KFold(3)"""

SEARCH = """\
errors = np.zeros(len(costs))
for train, test in kf.split(X):
    for at, cost in enumerate(costs):
        errors[at] += np.sum(SVC(C=cost).fit(X[train], y[train]).predict(X[test]) != y[test])"""

REFIT = "model = SVC(C=costs[errors.argmin()]).fit(X, y)\nvalues = model.decision_function(X)"

CHECKS = '''
from grader import check, expect


@check("q1", points=2)
def test_errors(student, solution):
    """Errors"""
    expect(student["errors"]).close_to(solution["errors"])


@check("q2", points=1)
def test_values(student, solution):
    """The best model"""
    expect(student["values"]).close_to(solution["values"])
'''

DRAW = """
import numpy as np


def draw(rng, released, out):
    X = rng.normal(size=(600, 2))
    np.save(out / "X.npy", X)
    np.save(out / "y.npy", np.sign(X[:, 0] * X[:, 1] + rng.normal(0, 0.3, 600)))
"""

REFERENCE = Notebook(
    (
        Cell("code", GIVEN),
        Cell("code", f"# TODO (Question 1)\n{SEARCH}\n# /TODO (Question 1)"),
        Cell("code", f"# TODO (Question 2)\n{REFIT}\n# /TODO (Question 2)"),
    )
)

SEARCHES = {
    "loops": SEARCH,
    "seeded": SEARCH.replace("C=cost", "C=float(cost), random_state=42"),
    "scores": "errors = [1 - cross_val_score(SVC(C=c), X, y, cv=kf).mean() for c in costs]\n"
    "errors = np.round(600 * np.array(errors))",
    "grid": 'found = GridSearchCV(SVC(), {"C": costs}, cv=kf, refit=False).fit(X, y).cv_results_\n'
    'errors = np.round(600 * (1 - found["mean_test_score"]))',
    "subclass": "class Mine(SVC):\n    pass\n" + SEARCH.replace("SVC(", "Mine("),
    "shuffled": "kf = KFold(3, shuffle=True)\n" + SEARCH,
    "crash": SEARCH.replace("C=cost", "C=-cost"),
}


def make_course(folder, search=SEARCH):
    files = {
        "solutions/sweep/sweep.ipynb": write_notebook(notebook(search)).decode(),
        "solutions/sweep/assignment.toml": 'title = "Sweep"\nseed = 564738291\n',
        "autograder_tests/sweep/test_public.py": CHECKS,
        "data/sweep/draw.py": DRAW,
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    names = {}
    exec(DRAW, names)
    names["draw"](np.random.default_rng(1), None, folder / "data/sweep")
    return folder


def notebook(search=SEARCH, after=()):
    return Notebook((*fill(REFERENCE, {0: search}).cells, *(Cell("code", code) for code in after)))


def write_class(folder):
    """Each prints a random number, which shows what its fits drew from NumPy's generator."""
    folder.mkdir()
    for name, search in SEARCHES.items():
        shown = notebook(search, ["print(errors, values.tobytes().hex(), np.random.random())"])
        (folder / f"{name}.ipynb").write_bytes(write_notebook(shown))
    return folder
