
import numpy as np
from scipy.spatial import KDTree

from grader import Mistake, Wrong, check, expect


@check("q1", points=2)
def test_kernel_on_one_set(student, solution, rng):
    """`my_kernel`, on a set of points and itself"""
    inputs = [(points, points) for points in rng.normal(size=(2, 5, 2))]
    right = solution["my_kernel"]
    expect(student["my_kernel"]).agrees_with(right, inputs, mistakes=kernel_mistakes(right))


@check("q2", points=3)
def test_svm(student, solution, own):
    """An SVM with your kernel"""
    X, y = solution["X"], solution["y"]
    svm = expect(student["svm"]).is_model("SVC", C=1)
    if isinstance(svm.kernel, str):
        raise Wrong(
            "`svm` does not have your function as its kernel.",
            seen=f"kernel={svm.kernel!r}",
            help="Pass the function itself, without quotes and without calling it.",
        )
    expect(svm.kernel, "the kernel of `svm`").agrees_with(
        solution["my_kernel"], [(X[::15], X[5::15])], also=[own["my_kernel"]]
    )
    expect(svm, "`svm`").fitted_on(X)
    # A faulty kernel can make a poor model of the right labels, and has cost points already.
    if expect(svm.kernel(X[::15], X[5::15])).is_close(solution["my_kernel"](X[::15], X[5::15])):
        expect(svm, "`svm`").has_learnt(X, y, at_least=0.75)


@check("q2", points=1)
def test_linear_svm(student, solution):
    """A linear SVM to compare with"""
    expect(student["linear_svm"]).is_like(solution["linear_svm"])


@check("q3", points=2)
def test_errors(student, solution, own):
    """Training errors of both models"""
    X, y = solution["X"], solution["y"]
    counts = [np.count_nonzero(predictions(own, name, X) != y) for name in ("svm", "linear_svm")]
    counts, found = np.array(counts), expect((student["errors"], student["linear_errors"]))
    if not found.is_close(counts):
        found.avoids(
            Mistake(counts / len(y), "These are error rates, not counts of points.", 1 / 2),
            Mistake(len(y) - counts, "These count the right predictions, not the errors.", 1 / 2),
            Mistake(1 - counts / len(y), "These are accuracies, not counts of errors.", 1 / 4),
            Mistake(counts[::-1], "`errors` and `linear_errors` are swapped.", 1 / 2),
        )
        right = np.isclose(found.value, counts)
        names = " and ".join(np.array(["`errors`", "`linear_errors`"])[~right])
        raise Wrong(
            f"The count in {names} is not right.",
            help="Compare each model's own predictions for `X` with `y`.",
            credit=right.mean(),
        )
    expect(own.fits + student.fits).applied_to(X, "the training points")
    require_computed(student, "errors", "linear_errors")


@check("q4a", points=2)
def test_mesh(student, solution):
    """The mesh"""
    sides = [np.unique(student[name]) for name in ("xx", "yy")]
    if np.ndim(student["xx"]) != 2 or np.shape(student["xx"]) != np.shape(student["yy"]):
        raise Wrong("`xx` and `yy` should be matrices of one shape.", help="Use `np.meshgrid`.")
    if not all(len(side) > 1 and np.allclose(np.diff(side), 0.02, rtol=0.02) for side in sides):
        raise Wrong(
            "The points of the mesh are not `step` apart.",
            help="`np.arange` takes a step, and `np.linspace` a number of points.",
            credit=1 / 2,
        )
    X = solution["X"]
    if not all(s[0] <= x.min() and x.max() <= s[-1] for s, x in zip(sides, X.T, strict=True)):
        raise Wrong(
            "The mesh does not cover the data.",
            help="`xx` holds sepal lengths, from `low[0]` to `high[0]`, and `yy` sepal widths.",
        )


@check("q4b", points=2)
def test_regions(student, solution, own):
    """The regions"""
    xx, yy, Z = own["xx"], own["yy"], own["Z"]

    def nearest_on_the_mesh(points):
        return np.ravel(Z)[KDTree(np.c_[np.ravel(xx), np.ravel(yy)]).query(points)[1]]

    expect(student.plots).shows_regions(nearest_on_the_mesh, over=solution["X"], filled=True)


@check("q4b", points=2)
def test_points(student, solution):
    """The points, on top"""
    expect(student.plots).shows_classes(solution["X"], solution["y"])


def predictions(own, name, points):
    """A precomputed kernel has cost points in Question 2. Its model takes a Gram matrix."""
    model = own[name]
    if model.parts[-1].attributes.get("kernel") == "precomputed":
        points = own["my_kernel"](points, own["X"])
    return model.predict(points)


def kernel_mistakes(right):
    hint = "Work out one entry by hand, from the formula."
    return [
        Mistake(lambda A, B: A @ B.T, "`M` is left out: this is the linear kernel.", 1 / 4),
        Mistake(
            lambda A, B: right(A[:, ::-1], B[:, ::-1]),
            "The weight of 2 is on the second feature, not on the first.",
            1 / 2,
        ),
        Mistake(lambda A, B: right(A * [2, 1], B), "`M` is applied twice.", 1 / 2, help=hint),
    ]


def require_computed(student, *names):
    """Iris has no hidden draw to expose a typed-in count, so look at how it is assigned."""
    for name in names:
        if student.is_typed_in(name):
            raise Wrong(
                f"`{name}` is set to a number that is typed in.",
                help="Compute the count from the model's predictions.",
                review=f"`{name}` is right, but is typed in beside a prediction.",
            )
