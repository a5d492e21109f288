"""A synthetic class for the course's svm-kfold, with different methods, names, plots and slips."""

import random

from grader.notebook.file import Cell, Notebook
from grader.notebook.regions import fill

Searches = tuple[str, ...]

_LOOPS = """\
for {i}, {g} in enumerate(gamma_range):
    for {j}, {c} in enumerate(cost_range):
        wrong = []
        for {train}, {test} in kf.split(features):
            {model} = SVC(C={c}, kernel="rbf", gamma={g})
            {model}.fit(features[{train}], labels[{train}])
            wrong.append(np.sum({model}.predict(features[{test}]) != labels[{test}]))
        cv_error[{i}, {j}] = np.mean(wrong)"""
_HELPER = """\
def count_errors({g}, {c}, {train}, {test}):
    {model} = SVC(gamma={g}, C={c}).fit(features[{train}], labels[{train}])
    return ({model}.predict(features[{test}]) != labels[{test}]).sum()

cv_error = np.array([
    [np.mean([count_errors({g}, {c}, *s) for s in kf.split(features)]) for {c} in cost_range]
    for {g} in gamma_range
])"""
_FOLDS_FIRST = """\
for {train}, {test} in kf.split(features):
    X, y = features[{train}, :], labels[{train}]
    for {i} in range(num_gammas):
        for {j} in range(num_costs):
            {model} = SVC(C=cost_range[{j}], gamma=gamma_range[{i}]).fit(X, y)
            cv_error[{i}][{j}] += sum({model}.predict(features[{test}, :]) != labels[{test}])
cv_error /= K"""
_SCORE = """\
for {i}, {g} in enumerate(gamma_range):
    for {j}, {c} in enumerate(cost_range):
        {model} = SVC(C={c}, gamma={g})
        for {train}, {test} in kf.split(features):
            {model}.fit(features[{train}], labels[{train}])
            accuracy = {model}.score(features[{test}], labels[{test}])
            cv_error[{i}, {j}] += (1 - accuracy) * len({test}) / K"""
_REFITTED = """\
{model} = SVC(kernel="rbf")
for {i}, {g} in enumerate(gamma_range):
    for {j}, {c} in enumerate(cost_range):
        {model}.set_params(C={c}, gamma={g})
        for {train}, {test} in kf.split(features):
            {model}.fit(features[{train}], labels[{train}])
            cv_error[{i}, {j}] += np.sum({model}.predict(features[{test}]) != labels[{test}])
cv_error /= K"""
_CROSS_VAL_SCORE = """\
from sklearn.model_selection import cross_val_score
for {i}, {g} in enumerate(gamma_range):
    for {j}, {c} in enumerate(cost_range):
        scores = cross_val_score(SVC(C={c}, gamma={g}), features, labels, cv=kf)
        cv_error[{i}, {j}] = (1 - scores.mean()) * len(labels) / K"""
_GRID_SEARCH = """\
from sklearn.model_selection import GridSearchCV
{model} = GridSearchCV(SVC(), dict(gamma=gamma_range, C=cost_range), cv=kf)
scores = {model}.fit(features, labels).cv_results_["mean_test_score"]
cv_error = (1 - scores.reshape(num_costs, num_gammas).T) * len(labels) / K"""

# fmt: off
SEARCHES = (
    _LOOPS, _HELPER, _CROSS_VAL_SCORE, _FOLDS_FIRST, _LOOPS,
    _SCORE, _LOOPS, _GRID_SEARCH, _HELPER, _FOLDS_FIRST,
)
"""Every ten students in a row hold this mix. Each way makes the same fits."""
# fmt: on
NEW_MODELS = (_LOOPS, _HELPER, _FOLDS_FIRST)
WAYS = {
    "a new model for each fit": NEW_MODELS,
    "one model refitted": (_REFITTED,),
    "`score`": (_SCORE,),
    "`cross_val_score`": (_CROSS_VAL_SCORE,),
}
"""Classes whose students all search in one way."""
_NAMES = {
    "i": ("i", "a", "gi", "r"),
    "j": ("j", "b", "ci", "k"),
    "g": ("g", "gam", "this_gamma"),
    "c": ("c", "C", "this_cost"),
    "train": ("train", "train_index", "tr", "fit_rows"),
    "test": ("test", "test_index", "val", "held_out"),
    "model": ("model", "clf", "machine", "classifier"),
}
_OTHER_REGIONS = (
    (
        "row, col = np.unravel_index(np.argmin(cv_error), cv_error.shape)\n"
        "gamma, cost = gamma_range[row], cost_range[col]",
        "best = cv_error.argmin()\n"
        "gamma, cost = gamma_range[best // num_costs], cost_range[best % num_costs]",
        "rows, cols = np.where(cv_error == cv_error.min())\n"
        "gamma, cost = gamma_range[rows[0]], cost_range[cols[0]]",
    ),
    (
        'ax.imshow(cv_error, cmap="hot", origin="lower", extent=(-1, 3, -1, 3))',
        'fig.colorbar(ax.matshow(cv_error, cmap="hot", extent=(-1, 3, 3, -1)))',
        'plt.pcolormesh(np.log10(cost_range), np.log10(gamma_range), cv_error, cmap="hot")',
    ),
    (
        "ax.contour(grid_x, grid_y, values, [-1, 0, 1])\nax.scatter(*support_vectors.T, s=9)",
        "ax.contourf(grid_x, grid_y, values, 20)\n"
        'ax.plot(support_vectors[:, 0], support_vectors[:, 1], "k+")',
    ),
    (
        "test_error = np.sum(svm.predict(test_features) != test_labels)\nprint(test_error)",
        "test_error = int((svm.predict(test_features) != test_labels).sum())\n"
        'print(f"{test_error} test points are misclassified")',
    ),
)
# A region, counted from 0, and what is added to it.
_SLIPS = (
    (0, "cv_error = cv_error.T"),
    (4, "print(test_eror)"),
    (0, "cv_error = cv_error * K"),
    (1, "gamma, cost = cost, gamma"),
    (2, 'ax.set_titel("Errors")'),
)
_FOLDS = "kf = KFold(n_splits=K)"
DONE = "0 < cv_error.min() < cv_error.max()"


def _student(reference: Notebook, number: int, searches: Searches, shuffles: bool) -> Notebook:
    """One in four makes a slip. One who `shuffles` has folds that nobody else has."""
    choose = random.Random(number).choice
    names = {key: choose(usual) for key, usual in _NAMES.items()}
    for key in ("model", "i"):  # Every search has one of these, so no two notebooks are alike.
        names[key] += str(number)
    search = searches[number % len(searches)].format(**names)
    regions = [search, *map(choose, _OTHER_REGIONS)]
    if number % 4 == 3:
        region, slip = _SLIPS[number // 4 % len(_SLIPS)]
        regions[region] += f"\n{slip}"
    cells = fill(reference, dict(enumerate(regions))).cells
    if shuffles:
        if number // 10 % 2 == 0:
            folds = f"kf = KFold(n_splits=K, shuffle=True, random_state={1000 + number})"
        else:
            # Each call of `split` deals new folds. Grading starts every notebook from one seed,
            # so two such students would otherwise get the same ones.
            folds = f"np.random.seed({1000 + number})\nkf = KFold(n_splits=K, shuffle=True)"
        cells = tuple(Cell(cell.kind, cell.source.replace(_FOLDS, folds)) for cell in cells)
    return Notebook(cells)


def students(
    reference: Notebook, numbers: range, searches: Searches = SEARCHES, shuffling: bool = False
) -> list[Notebook]:
    """With `shuffling`, one student in each ten shuffles: the 1st, the 12th, the 23rd and so on."""
    return [_student(reference, n, searches, shuffling and n % 10 == n // 10 % 10) for n in numbers]
