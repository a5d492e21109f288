import contextlib

import numpy as np

from grader import Mistake, Wrong, check, expect

K = 10
THIRD_PANEL = "Isolevels and support vectors"


@check("q1a", points=6)
def test_error_matrix(student, solution):
    """Cross-validation error matrix"""
    matrix, right = student["cv_error"], solution["cv_error"]
    if expect(matrix).is_close(right, atol=0.15):
        return
    fold_size, mistakes = len(solution["labels"]) / K, []
    # No tolerance tells shuffled folds from a fold left out, so look at the folds themselves.
    table = np.asarray(matrix)
    if table.shape == right.shape and table.dtype.kind in "iuf" and np.ptp(table) > 0:
        grid = {"gamma": solution["gamma_range"], "C": solution["cost_range"]}
        search = expect(student.fits).cross_validates(
            solution["features"], solution["labels"], grid=grid, k=K
        )
        if search and could_be_reshuffled(search.held_out.mean(axis=-1), right):
            right, mistakes = search.held_out.mean(axis=-1), fold_mistakes(search)
        elif could_be_reshuffled(table, right):
            raise Wrong(
                "`cv_error` is near a right one, but no cross-validation that gives it was seen.",
                review="The matrix is near a right one, by a method that could not be followed.",
            )
    expect(matrix).close_to(
        right, atol=0.15, mistakes=[*unit_mistakes(right, fold_size), *mistakes]
    )


@check("q1b", points=3)
def test_best_pair(student, solution, own):
    """The pair with the smallest error"""
    matrix, right = own["cv_error"], solution["cv_error"]
    tables = matrix, upright(matrix, right), right
    ranges = own["gamma_range"], own["cost_range"]
    try:
        expect((student["gamma"], student["cost"])).minimises(*tables, over=ranges)
    except Wrong:
        # The pair may have names of the student's own, and reach the tuned model all the same.
        with contextlib.suppress(Wrong):
            tuned = expect(student.at("q1c").get("svm")).is_model("SVC")
            expect((tuned.gamma, tuned.C)).minimises(*tables, over=ranges)
            return
        raise


@check("q1c", points=2)
def test_heat_map(student, solution, own):
    """Heat map of the errors"""
    matrix, right = own["cv_error"], solution["cv_error"]
    matrices, x, y = [matrix, upright(matrix, right), right], own["cost_range"], own["gamma_range"]
    gamma_across = any("gamma" in plot.xlabel.lower() for plot in student.plots)
    if gamma_across:
        matrices, x, y = [np.transpose(each) for each in matrices], y, x
    panel = expect(student.plots).in_panel("Cross-validation error")
    panel.shows_matrix(*matrices, x=x, y=y, ascending=True)
    # A matrix that is itself transposed has been charged for in 1a.
    if gamma_across and upright(matrix, right) is matrix:
        raise Wrong("Gamma runs across the heat map. The question asks for cost.", credit=1 / 2)


@check("q1c", points=1)
def test_colormap(student):
    """The hot colormap"""
    expect(student.plots).uses_colormap("hot")


@check("q2", points=2)
def test_isolevels(student, solution, own):
    """Isolevels of the decision function"""
    expect(student.plots).in_panel(THIRD_PANEL).shows_isolevels(
        own["svm"].decision_function, "the model's isolevels", over=solution["features"]
    )


@check("q3", points=4)
def test_test_error(student, solution, own):
    """Errors on the test set"""
    features, labels = solution["test_features"], solution["test_labels"]
    # A cell of the student's own may have reused the name `svm` since the model was tuned.
    models = [own.at("q2").get("svm"), own.get("svm")]
    models = [m for m in models if expect(m).is_fitted_on(solution["features"])] or [own["svm"]]
    counts = [int(np.sum(model.predict(features) != labels)) for model in models]
    try:
        expect(models[0]).fitted_on(solution["features"])
        expect(student.printed).states(
            *counts, mistakes=count_mistakes(counts[0], models[0], solution)
        )
    except Wrong as wrong:
        if not wrong.verdict.credit:
            expect(student.fits).never_fitted_on(features)
        if not student.printed.strip() and student.get("test_error") in counts:
            raise Wrong("`test_error` is right, but is not printed.", credit=3 / 4) from None
        raise


def could_be_reshuffled(matrix, right):
    """Other folds move the matrix by about 0.3 in the median, and by up to 4 in a cell.

    Stratified ones move it far more in the few cells where the model only guesses the larger class.
    """
    moved = np.abs(matrix - right)
    return np.median(moved) < 1 and np.mean(moved < 4) > 0.8


def upright(matrix, right):
    """The student's matrix as errors with a row for each gamma, if it is clearly another form."""
    forms = [form for form in (matrix.T, -matrix, -matrix.T) if form.shape == right.shape]
    alike = [form for form in forms if np.corrcoef(form.ravel(), right.ravel())[0, 1] > 0.9]
    return alike[0] if alike else matrix


def unit_mistakes(right, fold_size):
    rates = "`cv_error` holds error rates. The question counts misclassified labels."
    whole, running = "`cv_error` has lost its decimals.", np.cumsum(right).reshape(right.shape)
    so_far = np.arange(1, right.size + 1).reshape(right.shape)
    carried = "The errors of one pair are carried over into the next."
    reset = "Start counting afresh for each pair."
    units = [
        Mistake(right * K, "`cv_error` holds the sum over the folds, not the mean.", 2 / 3),
        Mistake(right / fold_size, rates, 2 / 3, slip="rates"),
        Mistake(100 * right / fold_size, rates, 2 / 3, slip="rates"),
        Mistake(np.floor(right), whole, 2 / 3, help="Divide with `/`."),
        Mistake(np.round(right), whole, 2 / 3, help="Do not round."),
        Mistake(running, carried, 1 / 3, help=reset),
        Mistake(running / so_far, carried, 1 / 3, help=reset),
        Mistake(fold_size - right, "`cv_error` counts right labels, not errors.", 1 / 2, "hits"),
        Mistake(1 - right / fold_size, "`cv_error` holds accuracies.", 1 / 3, ("hits", "rates")),
    ]
    swapped = "Rows and columns are swapped: rows should follow `gamma_range`."
    both = [Mistake(m.value.T, f"{m.text} {swapped}", m.credit - 1 / 3, m.slip) for m in units]
    return [Mistake(right.T, f"`cv_error` has the right numbers. {swapped}", 2 / 3), *units, *both]


def fold_mistakes(search):
    folds, last = search.held_out, "`cv_error` holds the errors of the last fold only."
    left_out = "A fold is left out of the mean."
    mistakes = [Mistake(folds[..., -1] / n, last, 1 / 3, help="Add the folds up.") for n in (1, K)]
    for rest in (folds[..., 1:], folds[..., :-1]):
        mistakes += [Mistake(rest.sum(axis=-1) / n, left_out, 1 / 2) for n in (K, K - 1)]
    if search.on_training_rows is not None:
        text = "`cv_error` holds the errors on the training folds, not on the held-out ones."
        mistakes.append(Mistake(search.on_training_rows, text, 1 / 3))
    return mistakes


def count_mistakes(count, model, solution):
    size = len(solution["test_labels"])
    return [
        Mistake(count / size, "That is the error rate, not a count of points.", 1 / 2, "rates"),
        Mistake(size - count, "That counts the right predictions, not the errors.", 1 / 2, "hits"),
        Mistake(
            1 - count / size,
            "That is the accuracy, not a count of errors.",
            1 / 4,
            ("hits", "rates"),
        ),
        Mistake(
            lambda: np.sum(model.predict(solution["features"]) != solution["labels"]),
            "That is the number of errors on the training set.",
            help="Predict `test_features`, and compare with `test_labels`.",
        ),
    ]
