"""Compare SymPy expressions by their values, however each is written."""

import random
from typing import Any

import numpy as np

from grader.checks.compare.comparison import Comparison, Tolerance, in_doubt
from grader.checks.display import shown
from grader.checks.verdict import Wrong
from grader.protocol.expressions import is_expression, sympy_module

_POINTS = 8


def of_expressions(value: Any, right: Any, how: Comparison) -> Wrong | None:
    """Compare two values of which one has symbols. Symbols with the same name are the same."""
    sp = sympy_module()
    fault = how.not_right(shown(value))
    undecided = "It could not be decided whether the expression is the same as the right one."
    if not all(is_expression(x) or isinstance(x, int | float | complex) for x in (value, right)):
        is_text = isinstance(value, str)  # Which is never parsed: SymPy would run it as Python.
        return in_doubt(fault, undecided) if is_text or is_expression(value) else fault
    value, right = (sp.sympify(each, strict=True) for each in (value, right))
    symbols = {str(symbol): symbol for symbol in right.free_symbols}
    value = value.xreplace({each: symbols.get(str(each), each) for each in value.free_symbols})
    if value == right:
        return None
    if isinstance(value, sp.Eq) and isinstance(right, sp.Eq):
        one, other = value.lhs - value.rhs, right.lhs - right.rhs
        same = any(not of_expressions(sign * one, other, how) for sign in (1, -1))
        return None if same else in_doubt(fault, undecided)
    if not (isinstance(value, sp.Expr) and isinstance(right, sp.Expr)):
        return in_doubt(fault, undecided)

    tolerance = Tolerance(max(how.tolerance.rtol, 1e-12), how.tolerance.atol)
    positive, signed = (_agreement(value, right, signs, tolerance) for signs in ([1], [1, -1]))
    if positive and all(positive + signed):
        return None
    if not positive:
        return None if sp.simplify(value - right) == 0 else in_doubt(fault, undecided)
    if all(positive):
        return in_doubt(fault, "The expression is right only where its symbols are positive.")
    if symbols and value.free_symbols - right.free_symbols:
        return in_doubt(fault, "The expression has other symbols than the right one.")
    return fault


def has_redeclared_symbols(value: Any, right: Any) -> bool:
    """Tell whether two expressions have symbols of one name that SymPy takes for different ones."""
    if not (is_expression(value) and is_expression(right)):
        return False
    symbols = value.free_symbols | right.free_symbols
    return len(set(map(str, symbols))) < len(symbols)


def _agreement(value: Any, right: Any, signs: list[int], tolerance: Tolerance) -> list[bool]:
    """Tell for each of some points where both have a value, whether it is the same."""
    sp, draw = sympy_module(), random.Random(0)
    symbols = sorted(value.free_symbols | right.free_symbols, key=str)
    agrees = []
    for number in range(_POINTS):
        point = {}
        for symbol in symbols:
            # Small and large by turns, so that each part of a function in pieces is met.
            size = sp.Rational(draw.randint(11, 97), (101, 29, 7)[number % 3])
            sign = 1 if symbol.is_nonnegative else -1 if symbol.is_nonpositive else 0
            point[symbol] = (sign or draw.choice(signs)) * (
                sp.ceiling(size) if symbol.is_integer else size
            )
        try:
            found, wanted = (complex(each.doit().subs(point).evalf(30)) for each in (value, right))
        except (TypeError, ValueError, ArithmeticError):  # Such as a function with no formula.
            continue
        if np.isfinite(wanted):
            agrees.append(tolerance.same(np.array(found), np.array(wanted)))
    return agrees
