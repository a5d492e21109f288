"""Compare a student's value with the right one, by what both mean."""

from grader.checks.compare.comparison import EXACT, Tolerance
from grader.checks.compare.contents import is_repackaged
from grader.checks.compare.expressions import has_redeclared_symbols
from grader.checks.compare.values import compare, difference

__all__ = ["EXACT", "Tolerance", "compare", "difference", "has_redeclared_symbols", "is_repackaged"]
