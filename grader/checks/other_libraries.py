"""Find the packages in a notebook that could draw or fit without the grader seeing it."""

import ast
import functools
import sys
from collections.abc import Iterable

from grader.notebook.global_names import used_names
from grader.notebook.plan import Plan
from grader.notebook.statements import tree_of

_UNDERSTOOD = sys.stdlib_module_names | {
    *("numpy", "scipy", "pandas", "sklearn", "joblib", "matplotlib", "mpl_toolkits", "seaborn"),
    *("pylab", "IPython", "ipywidgets", "tqdm", "google", "grader", "otter"),
}


def imported_packages(plan: Plan) -> dict[str, str]:
    """Give each name that the notebook's imports bind, with its package."""
    return {name: package for step in plan.steps for name, package in _imports(step.source).items()}


@functools.lru_cache(maxsize=1024)
def _imports(source: str) -> dict[str, str]:
    found = {}
    for node in ast.walk(tree_of(source)):
        for each in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            module = node.module or "" if isinstance(node, ast.ImportFrom) else each.name
            found[each.asname or each.name.partition(".")[0]] = module.partition(".")[0]
    return found


def other_libraries(plan: Plan, steps: Iterable[int] | None = None) -> set[str]:
    """Name such packages: all that are imported, or those that some steps use."""
    packages = imported_packages(plan)
    if steps is not None:
        used = {name for at in steps for name in used_names(plan.steps[at].source)}
        packages = {name: packages[name] for name in packages.keys() & {*used, "*"}}
    own = {file.partition("/")[0].removesuffix(".py") for file in plan.files}
    return set(packages.values()) - _UNDERSTOOD - own - {""}
