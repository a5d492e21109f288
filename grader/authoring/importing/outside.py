"""Telling whether a test means the same outside the student's process.

Trying it on the reference cannot show that: a test that patches or captures something in the
wrong process may pass, and then test nothing.
"""

import ast
from collections.abc import Iterator

from grader.notebook.global_names import assigned_names

# fmt: off
_PLAIN_MODULES = {
    "bisect", "cmath", "collections", "copy", "decimal", "fractions", "functools", "hashlib",
    "heapq", "itertools", "json", "math", "nose", "numbers", "numpy", "operator", "pandas",
    "pytest", "re", "scipy", "sklearn", "statistics", "string", "textwrap", "types", "typing",
    "unittest",
}
_PROCESS_NAMES = {
    "NameError", "_", "__builtins__", "__import__", "dir", "eval", "exec", "get_ipython",
    "globals", "id", "input", "locals", "open", "vars",
}
_PROCESS_ATTRIBUTES = {
    "assertLogs", "assertWarns", "assert_warns", "base", "datasets", "flags", "fromfile",
    "genfromtxt", "io", "main", "may_share_memory", "mock", "plot", "random", "rvs", "sample",
    "set_option", "set_printoptions", "seterr", "errstate", "shares_memory", "to_csv",
    "train_test_split", "warns",
}
# fmt: on
_STATEMENTS = {ast.Delete: "del", ast.Global: "global", ast.While: "while", ast.ClassDef: "class"}


def reason_to_run_inside(code: str, shared: set[str]) -> str:
    """Say what ties code to the notebook's process, if anything.

    `shared` are the global names that the notebook's functions use.
    """
    if changed := sorted(assigned_names(code) & shared):
        return f"it sets `{changed[0]}`, which the notebook's functions use"
    ties = (tie for node in ast.walk(ast.parse(code)) for tie in _ties(node))
    return next((f"it uses `{tie}`" for tie in ties), "")


def _ties(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Import(aliases):
            yield from (alias.name for alias in aliases if not _is_plain(alias.name))
        case ast.ImportFrom(module, aliases):
            names = (f"{module}.{alias.name}" for alias in aliases)
            yield from (name for name in names if not _is_plain(name))
        case ast.Name(name, ast.Load()) if name in _PROCESS_NAMES:
            yield name
        case ast.Attribute(_, name, use) if _is_tied(name) or isinstance(use, ast.Store):
            yield f".{name}"
        case _ if type(node) in _STATEMENTS:
            yield _STATEMENTS[type(node)]


def _is_plain(path: str) -> bool:
    module, *parts = path.split(".")
    return module in _PLAIN_MODULES and not any(part == "*" or _is_tied(part) for part in parts)


def _is_tied(attribute: str) -> bool:
    is_internal = attribute.startswith("__") and attribute not in ("__name__", "__doc__")
    uses_files = attribute.startswith(("read_", "load", "save"))
    return is_internal or uses_files or attribute in _PROCESS_ATTRIBUTES
