"""A run that nobody sees leaves out rich forms, and yet has printed what a shown run has."""

import pytest
from running import new_sandbox, run_cells

pytestmark = pytest.mark.slow

START = """
    import pandas as pd
    from IPython.display import HTML, Markdown
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    table = pd.DataFrame({"a": [1.5, 2, 3, 4], "b": list("wxyz")})
    pipeline = make_pipeline(StandardScaler(), Ridge(alpha=3))
"""
LEFT_OUT = [
    "table",
    "display(table.describe())",
]
SEARCH = "GridSearchCV(pipeline, {'ridge__alpha': [1, 2]}, cv=2).fit(table[['a']], table.a)"
KEPT = [
    "table.style.set_uuid('x').format('{}').hide()",
    "Markdown('The answer is **17**')",
    "class Own(Ridge):\n    def _repr_html_(self):\n        print(17)\n        return 'x'\nOwn()",
]


def test_only_what_repeats_the_text_is_left_out(sandbox):
    shown, unseen = (run_cells(sandbox, START, *LEFT_OUT, *KEPT, shown=s) for s in (True, False))
    steps = range(1, len(shown.steps))
    assert all(shown.printed(at) and shown.printed(at) == unseen.printed(at) for at in steps)
    assert all(shown.outputs[at][-1].rich for at in steps)
    rich = [bool(unseen.outputs[at][-1].rich) for at in steps]
    assert rich == [False] * len(LEFT_OUT) + [True] * len(KEPT)


def test_a_models_diagram_is_never_made(sandbox):
    shown = run_cells(sandbox, START, SEARCH, shown=True)
    assert shown.printed(1).startswith("GridSearchCV(cv=2") and not shown.outputs[1][-1].rich


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with new_sandbox(tmp_path_factory, modules=["pandas", "sklearn"]) as opened:
        yield opened


@pytest.mark.parametrize(
    ("layout", "then"), [(None, ""), ("constrained", ""), (None, "figure.tight_layout()")]
)
def test_a_figure_that_is_not_drawn_is_left_as_one_that_is(sandbox, layout, then):
    figure = f"""
        import matplotlib.pyplot as plt
        figure, axes = plt.subplots(figsize=(3, 1), layout={layout!r})
        dots = axes.scatter([0, 1], [0, 1], c=[3, 4])
        axes.axis("equal")
        {then}
        plt.show()
    """
    asked = "print(axes.get_xlim(), axes.get_position(), dots.get_facecolors())"
    shown, unseen = (run_cells(sandbox, figure, asked, shown=s) for s in (True, False))
    assert shown.printed(1) and shown.printed(1) == unseen.printed(1)
    (seen,), (other,) = shown.steps[0].plots, unseen.steps[0].plots
    assert (seen.xlim, seen.inches) == (other.xlim, other.inches)
