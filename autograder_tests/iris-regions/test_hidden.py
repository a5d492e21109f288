
import numpy as np
import pytest

from grader import Mistake, Wrong, check, expect

from .test_public import on_other_data, other_problem


@check("q2b", points=2)
@pytest.mark.parametrize("name", ["cost_1", "cost_0"])
def test_cost(student, solution, own, rng, name):
    """The cost, on other scores"""
    right = solution[name]

    def cost_of(probability):
        return -np.log(probability if name == "cost_1" else 1 - probability)

    mistakes = [
        Mistake(lambda z: -right(z), "The minus sign is missing.", 1 / 2, "sign"),
        Mistake(lambda z: right(-z), "This is the cost for the other class.", 1 / 2),
        Mistake(cost_of, "The argument is used as a probability, but is a score.", 1 / 2),
        *(
            Mistake(
                lambda z, b=b: right(z) / np.log(b), "The logarithm is not the natural one.", 1 / 2
            )
            for b in (2, 10)
        ),
    ]
    expect(student[name]).agrees_with(
        right,
        [rng.uniform(-8, 8, size) for size in (4, 30)],
        atol=1e-5,
        also=[lambda z: cost_of(own["sigmoid"](z))],
        mistakes=mistakes,
    )


@check("q3", points=1)
def test_classes(student, rng):
    """The points, by class"""
    model, X, y, test_rows = other_problem(rng)
    plots = student["plot_decision_regions"].plots(model, X, y, test_rows)
    with on_other_data():
        expect(plots).shows_classes(X, y)


@check("q3", points=1)
def test_highlight(student, rng):
    """The test points stand out"""
    model, X, y, test_rows = other_problem(rng)
    plots = student["plot_decision_regions"].plots(model, X, y, test_rows)
    with on_other_data():
        expect(plots).shows_points(X[test_rows], "the test points")


@check("q4a", points=1)
def test_logistic_errors(student, own):
    """Test errors of logistic regression"""
    require_count(student, own, student["logistic"], student["logistic_errors"], "logistic_errors")


@check("q4b", points=1)
def test_svm_errors(student, own):
    """Test errors of the SVM"""
    require_count(student, own, student["svm"], student["svm_errors"], "svm_errors")


def require_count(student, own, model, answer, name):
    """For the student's own model, on features of the kind that it was fitted on."""
    raw = expect(model).is_fitted_on(own["X_train"])
    train, test = (own[part if raw else f"{part}_std"] for part in ("X_train", "X_test"))

    def errors(X, y):
        return int(np.sum(model.predict(X) != own[y]))

    count, size = errors(test, "y_test"), len(test)
    mistakes = [
        Mistake(count / size, "That is the error rate, not a count of points.", 1 / 2, "rates"),
        Mistake(size - count, "That counts the right predictions, not the errors.", 1 / 2, "hits"),
        Mistake(1 - count / size, "That is the accuracy, not a count.", 1 / 4, ("hits", "rates")),
        Mistake(
            lambda: errors(train, "y_train"),
            "That is the count on the training part.",
            slip="training part",
        ),
        Mistake(
            lambda: errors(own["X_test_std" if raw else "X_test"], "y_test"),
            "The model is fitted on features of one scale, and tested on another.",
            slip="two scales",
            help="Use the standardised parts for both.",
        ),
    ]
    expect(answer).close_to(count, mistakes=mistakes)
    if expect(answer).is_close(count):
        expect(student.fits).applied_to(test)
        require_computed(student, name)


def require_computed(student, *names):
    """Iris has no hidden draw to expose a typed-in count, so look at how it is assigned."""
    for name in names:
        if student.is_typed_in(name):
            raise Wrong(
                f"`{name}` is set to a number that is typed in.",
                help="Compute the count from the model's predictions.",
                review=f"`{name}` is right, but is typed in beside a prediction.",
            )
