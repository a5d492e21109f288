"""Students get this file, and `grader check` runs it."""

from grader import Mistake, check, expect


@check("q1", points=3)
def test_line(student, solution):
    """Slope and intercept"""
    right = solution["slope"], solution["intercept"]
    swapped = Mistake(right[::-1], "`slope` and `intercept` are swapped.", credit=1 / 2)
    expect((student["slope"], student["intercept"])).close_to(right, rtol=1e-3, mistakes=[swapped])


@check("q2", points=2)
def test_plot(student, solution, own):
    """The line is drawn"""
    slope, intercept, widths = own["slope"], own["intercept"], solution["fruit"]["width"]
    expect(student.plots).shows_curve(lambda x: slope * x + intercept, "your line", over=widths)
