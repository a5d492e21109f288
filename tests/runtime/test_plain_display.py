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
    "GridSearchCV(pipeline, {'ridge__alpha': [1, 2]}, cv=2).fit(table[['a']], table.a)",
]
KEPT = [
    "table.style.set_uuid('x').format('{}').hide()",
    "Markdown('The answer is **17**')",
    "class Own(Ridge):\n    def _repr_html_(self):\n        print(17)\n        return 'x'\nOwn()",
]


def test_only_what_repeats_the_text_is_left_out(tmp_path_factory):
    with new_sandbox(tmp_path_factory, modules=["pandas"]) as sandbox:
        shown, unseen = (
            run_cells(sandbox, START, *LEFT_OUT, *KEPT, shown=s) for s in (True, False)
        )
    steps = range(1, len(shown.steps))
    assert all(shown.printed(at) and shown.printed(at) == unseen.printed(at) for at in steps)
    assert all(shown.outputs[at][-1].rich for at in steps)
    rich = [bool(unseen.outputs[at][-1].rich) for at in steps]
    assert rich == [False] * len(LEFT_OUT) + [True] * len(KEPT)
