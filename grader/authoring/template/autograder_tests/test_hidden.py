"""A file with "hidden" in its name is never released."""

from grader import Mistake, check, expect


@check("q3", points=3)
def test_rmse(student, solution, rng):
    """`rmse`, on inputs of its own"""
    right = solution["rmse"]
    inputs = [(rng.normal(size=n), rng.normal(size=n)) for n in (3, 10, 50)]
    squared = Mistake(lambda a, b: right(a, b) ** 2, "The square root is missing.", credit=1 / 2)
    expect(student["rmse"]).agrees_with(right, inputs, mistakes=[squared])


@check("q4", points=2)
def test_prediction(student, own):
    """The predicted weight"""
    expect(student.printed).states(own["slope"] * 7.5 + own["intercept"])
