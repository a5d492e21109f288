"""Encode and decode SymPy expressions, as trees of class names and numbers.

SymPy runs text as Python wherever it expects an expression, so no text from a notebook is ever an
argument: a node names a class from a fixed list, and only symbols have a name of their own.
"""

import functools
import importlib
import math
import re
import sys
from typing import Any

_MAX_NODES = 20_000
_MAX_BITS = 1_000_000
"""Of any number that working an expression out might give. Nothing can interrupt `9**9**9`."""

_CONSTANTS = """pi E I oo zoo nan true false EulerGamma GoldenRatio Catalan NegativeInfinity
    EmptySet Reals Integers Naturals Naturals0 Rationals Complexes"""
_UNEVALUATED = """Add Mul Pow Equality Unequality StrictLessThan LessThan StrictGreaterThan
    GreaterThan And Or Not Xor Implies Equivalent FiniteSet Union Intersection Complement"""
_PLAIN = "Tuple Derivative Integral Sum Product Interval Lambda Indexed IndexedBase Idx"
_FAST_GROWING = ("sympy.functions.combinatorial", "sympy.functions.special.gamma")
_MATRICES = "MutableDenseMatrix ImmutableDenseMatrix MutableSparseMatrix ImmutableSparseMatrix"

# `lambdify` writes names into Python source. So a symbol's has no brackets, quotes or dots, and a
# function's is a letter, such as `f`, `y_1` or `theta`, which no library gives to anything harmful.
_SYMBOL = re.compile(r"(?!.*__)[\w\\{}^]{1,60}")
_FUNCTION = re.compile(r"([^\W\d_]|alpha|theta|phi|psi|rho|sigma|tau|omega|mu)(\d|_[^\W_])?")


def is_expression(value: object) -> bool:
    """Tell whether a value is one of SymPy's, a matrix included, without importing it."""
    sp = sys.modules.get("sympy")
    return any(issubclass(type(value), getattr(sp, name, ())) for name in ("Basic", "MatrixBase"))


def sympy_module() -> Any:
    return importlib.import_module("sympy")


def parts_of(value: Any) -> Any:
    """Take an expression apart, or give None for one that would not be made again as it is."""
    try:
        tree = _tree(value)
        copy = make(tree)
        return tree if type(copy) is type(value) and copy == value else None
    except Exception:  # SymPy refuses in many ways. The expression then stays in the notebook.
        return None


def make(tree: Any) -> Any:
    """Build an expression without evaluating it. The tree is not trusted."""
    nodes = 0

    def build(node: Any) -> tuple[Any, float]:
        nonlocal nodes
        if (nodes := nodes + 1) > _MAX_NODES:
            raise MemoryError
        head, details, children = node
        built = [build(child) for child in children]
        expression = _node(head, details, [argument for argument, _ in built])
        if (bits := _bits(expression, [bits for _, bits in built])) > _MAX_BITS:
            raise MemoryError
        return expression, bits

    return build(tree)[0]


@functools.cache
def _constants() -> dict[str, Any]:
    sp = sympy_module()
    return {name: getattr(sp if name in vars(sp) else sp.S, name) for name in _CONSTANTS.split()}


@functools.cache
def _classes() -> dict[str, Any]:
    sp = sympy_module()
    functions = {
        name: kind
        for name, kind in vars(sp.functions).items()
        if isinstance(kind, type) and issubclass(kind, sp.Basic)
    }
    listed = {name: getattr(sp, name) for name in f"{_UNEVALUATED} {_PLAIN}".split()}
    return {**functions, **listed}


def _tree(value: Any) -> tuple[str, tuple[Any, ...], tuple[Any, ...]]:
    """Give a node: its head, plain details, and the nodes of its arguments."""
    sp, kind = sympy_module(), type(value)
    if isinstance(value, sp.MatrixBase):
        return kind.__name__, tuple(map(int, value.shape)), tuple(map(_tree, value))
    if isinstance(value, sp.Rational):
        return "Rational", (int(value.p), int(value.q)), ()
    if kind is sp.Float:
        return "Float", (*map(int, value._mpf_), value._prec), ()
    if kind in (sp.Symbol, sp.Dummy):
        facts = tuple(sorted(value._assumptions_orig.items()))
        return kind.__name__, (value.name, facts, getattr(value, "dummy_index", 0)), ()
    if name := next((name for name, each in _constants().items() if each is value), None):
        return "constant", (name,), ()
    children = tuple(map(_tree, value.args))
    if isinstance(value, sp.core.function.AppliedUndef):
        return "function", (kind.__name__,), children
    return "Tuple" if isinstance(value, sp.Tuple) else kind.__name__, (), children


def _node(head: str, details: Any, arguments: list[Any]) -> Any:
    sp = sympy_module()
    match head, details:
        case "Rational", (int(above), int(below)):
            return sp.Rational(above, below)
        case "Float", (int(sign), int(digits), int(power), int(size), int(precision)):
            if max(abs(power), abs(size), abs(precision), digits.bit_length()) < 10_000:
                return sp.Float((sign, digits, power, digits.bit_length()), precision=precision)
        case "Symbol" | "Dummy", (str(name), facts, int(number)) if _SYMBOL.fullmatch(name):
            facts = {fact: bool(holds) for fact, holds in facts if fact in _facts()}
            if head == "Dummy":
                return sp.Dummy(name, dummy_index=number, **facts)
            return sp.Symbol(name, **facts)
        case "constant", (str(name),):
            return _constants()[name]
        case "function", (str(name),) if _FUNCTION.fullmatch(name):
            return sp.Function(name)(*arguments)
        case _, (int(rows), int(columns)) if head in _MATRICES.split():
            if rows * columns == len(arguments) and 0 <= min(rows, columns) <= max(details) < 1e4:
                return getattr(sp, head)(rows, columns, arguments)
        case _, () if head in _PLAIN.split():
            return _classes()[head](*arguments)
        case _, ():
            return _classes()[head](*arguments, evaluate=False)
    raise ValueError("not an expression")


def _facts() -> frozenset[str]:
    return frozenset(importlib.import_module("sympy.core.assumptions")._assume_defined)


def _bits(expression: Any, of_arguments: list[float]) -> float:
    """Estimate the length of the longest number that could come of an expression."""
    sp, kind = sympy_module(), type(expression)
    if isinstance(expression, sp.Rational):
        return math.log2(max(abs(expression.p), expression.q))
    if isinstance(expression, sp.Symbol):
        return 4  # A check puts small numbers in its place.
    if kind is sp.Pow:
        return max(of_arguments[0], 1) * math.exp2(min(of_arguments[1], 64))
    largest = max(of_arguments, default=0.0)
    # A factorial grows faster than a power, and exp(n * log(2)) is a power.
    is_factorial = str(kind.__module__).startswith(_FAST_GROWING)
    if is_factorial or (kind is sp.exp and expression.args[0].has(sp.log, sp.exp)):
        return max(largest, 1) * math.exp2(min(largest, 64))
    return sum(of_arguments) if kind is sp.Mul else largest + math.log2(len(of_arguments) or 1)
