"""Doing without nose, which old tests import and today's Python cannot install."""

import ast
import re

from grader.authoring.importing.draft import Draft
from grader.notebook.statements import imported_modules

_STAND_IN = '''"""Stands in for nose.tools: unittest's assertions, under nose's names."""

import functools
import re
import sys
import unittest

# So that `nose.tools` is this very module.
__path__ = []
tools = sys.modules["nose.tools"] = sys.modules[__name__]

_case = unittest.TestCase()
for _name in dir(_case):
    if re.fullmatch("assert[A-Za-z]+", _name):
        globals()[re.sub("[A-Z]", r"_\\g<0>", _name).lower()] = getattr(_case, _name)

ok_ = _case.assertTrue
eq_ = assert_equals = _case.assertEqual
assert_not_equals = _case.assertNotEqual
assert_almost_equals = _case.assertAlmostEqual


def raises(*kinds):
    def decorate(test):
        return functools.wraps(test)(functools.partial(_case.assertRaises, kinds, test))

    return decorate
'''
_SHORT_NAMES = {"ok_": "assert_true", "eq_": "assert_equal"}


def add_nose_stand_in(draft: Draft) -> None:
    """Give the notebooks a small `nose` among their data, if they import it."""
    cells = [cell for notebook in draft.notebooks for cell in notebook.cells if cell.kind == "code"]
    modules = {name for cell in cells for name in imported_modules(cell.test or cell.source)}
    if modules & {"nose", "nose.tools"} and not any(f.startswith("nose") for f in draft.data):
        draft.data["nose.py"] = _STAND_IN.encode()
        draft.remark("nose.py is added to the data. It stands in for nose.tools.")


def without_nose(code: str) -> str:
    """Take nose's assertions from unittest, where the code imports them by name."""
    lines = code.split("\n")
    for node in reversed(ast.parse(code).body):
        if isinstance(node, ast.ImportFrom) and node.module == "nose.tools":
            lines[node.lineno - 1 : node.end_lineno] = [
                "from unittest import TestCase",
                *(f"{a.asname or a.name} = TestCase().{_method(a.name)}" for a in node.names),
            ]
    return "\n".join(lines)


def _method(name: str) -> str:
    name = re.sub("equals$", "equal", _SHORT_NAMES.get(name, name))
    return re.sub("_(.)", lambda found: found[1].upper(), name)
