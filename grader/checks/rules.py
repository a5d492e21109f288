"""The methods of `expect` for rules about code: loops, calls, recursion, inputs and exact form."""

import ast
import copy
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from grader.checks import coerce
from grader.checks.code import Code, Piece
from grader.checks.compare import EXACT, difference
from grader.checks.display import shown
from grader.checks.naming import sentence
from grader.checks.verdict import CheckFault, Undecidable, Unsure, Wrong
from grader.protocol.tensors import as_array, is_tensor

_LOOPS = (
    ast.For, ast.AsyncFor, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp
)  # fmt: skip
_MAY_LOOP = frozenset({
    "map", "filter", "reduce", "starmap", "apply", "apply_", "applymap", "apply_along_axis",
    "vectorize", "frompyfunc",
})  # fmt: skip
_DYNAMIC = frozenset({
    "eval", "exec", "getattr", "globals", "__import__", "importlib.import_module",
    "operator.attrgetter", "operator.methodcaller",
})  # fmt: skip
_KINDS = {int: "iu", float: "f", bool: "b", complex: "c", str: "U"}


class RuleExpectation:
    """Judges how an answer is written, and the exact form of what it gives."""

    value: Any
    name: str

    def has_no_loops(self) -> None:
        """Require code without `for`, `while` or comprehensions, in its helpers too."""
        code = self._code()
        own = list(filter(code.is_own, code.pieces()))
        loops = [each for each in own if isinstance(each.node, _LOOPS)]
        for loop in (each for each in loops if each.is_certain):
            raise Wrong(
                sentence(f"{self.name} uses a loop, which the question rules out."),
                seen=loop.where,
                help="Work on whole arrays. A comprehension is a loop too.",
                code="has-a-loop",
            )
        loops += [each for each in _calls(own) if _last(code.meaning_of(each)) in _MAY_LOOP]
        for piece in (*loops, *_recursive(code)):
            raise Unsure(f"This may be a loop in another form: {piece.where}")
        _require_readable(code)

    def never_calls(self, *names: str) -> None:
        """Rule out functions such as "np.linalg.norm", methods such as "sort", or packages."""
        code = self._code()
        own = list(filter(code.is_own, code.pieces()))
        uses = [(name, *use) for name in names for use in _uses(code, own, name)]
        # The student's own `norm` is not the one that is ruled out.
        uses = [use for use in uses if not code.defines(code.meaning_of(use[1]))]
        for name, piece, _ in (use for use in uses if use[2]):
            reason = sentence(f"{self.name} uses `{name}`, which the question rules out.")
            raise Wrong(reason, seen=piece.where, code=f"calls-{name}")
        for name, piece, _ in uses:
            raise Unsure(f"This may be a use of `{name}`: {piece.where}")
        _require_readable(code)

    def calls(self, name: str) -> None:
        """Require that the code, or a helper of it, uses this function or method."""
        code = self._code()
        uses = list(_uses(code, code.pieces(), name))
        if any(is_certain for _, is_certain in uses):
            return
        for piece, _ in uses:
            raise Unsure(f"This may or may not be a use of `{name}`: {piece.where}")
        _require_readable(code)
        reason = sentence(f"{self.name} does not use `{name}`, which the question asks for.")
        raise Wrong(reason, code=f"never-calls-{name}")

    def is_recursive(self) -> None:
        """Require that the function, or a helper of it, calls itself, directly or not."""
        code = self._code()
        if not _recursive(code):
            _require_readable(code)
            reason = sentence(f"{self.name} is not recursive, as the question asks.")
            raise Wrong(reason, help="Have it call itself on a smaller case.", code="no-recursion")

    def leaves_unchanged(self, inputs: Iterable[Any]) -> None:
        """Require that a function leaves each tuple of arguments as it was."""
        for each in inputs:
            arguments = each if isinstance(each, tuple) else (each,)
            passed = copy.deepcopy(arguments)
            self.value(*passed)
            for number, (after, before) in enumerate(zip(passed, arguments, strict=True), 1):
                if _has_changed(after, before):
                    raise Wrong(
                        sentence(f"{self.name} changes an argument that it should leave alone."),
                        seen=f"argument {number} is then {shown(after)}",
                        help="Work on a copy. `+=` and `x[...] = ` change an array in place.",
                        code="changes-input",
                    )

    def has_shape(self, shape: Iterable[int]) -> None:
        """Require exactly this shape, so that a column does not pass for a flat array."""
        if (found := self._array().shape) != tuple(shape):
            reason = sentence(f"{self.name} does not have the shape that the question asks for.")
            raise Wrong(reason, seen=f"shape {found}", code="other-shape")

    def has_dtype(self, dtype: Any) -> None:
        """Require entries of a kind, such as `int`, or of an exact type, such as "float32"."""
        if (found := self._array().dtype).kind == "O":
            raise Unsure(sentence(f"{self.name} has entries whose type could not be read."))
        exact = str(dtype).removeprefix("torch.") if not isinstance(dtype, type) else dtype
        if not (found.kind in _KINDS[dtype] if dtype in _KINDS else found == np.dtype(exact)):
            reason = sentence(f"{self.name} has entries of another type than the question asks.")
            raise Wrong(reason, seen=found.name, code="other-dtype")

    def _array(self) -> np.ndarray:
        if coerce.as_numbers(self.value) is None and not hasattr(self.value, "shape"):
            raise coerce.wrong_kind(self.name, self.value, np.zeros(1))
        if hasattr(self.value, "toarray"):
            return np.broadcast_to(np.zeros((), self.value.dtype), self.value.shape)
        return np.asarray(as_array(self.value) if is_tensor(self.value) else self.value)

    def _code(self) -> Code:
        if not isinstance(code := self.value, Code):
            raise CheckFault('Rules about code take `student.code()` or `student.code("name")`.')
        if not any(step.source for step in code.plan.steps):  # `feedback()` sees only values.
            raise Undecidable
        if not code.roots:
            raise Unsure(f"The code of {self.name} could not be found.")
        return code


def _has_changed(after: Any, before: Any) -> bool:
    is_data = hasattr(before, "shape") or isinstance(before, list | tuple | dict | set)
    reshaped = getattr(after, "shape", None) != getattr(before, "shape", None)
    return is_data and (reshaped or difference(after, before, "", EXACT) is not None)


def _last(meaning: str) -> str:
    return meaning.rpartition(".")[2]


def _calls(pieces: list[Piece]) -> list[Piece]:
    """Give what each call calls."""
    return [Piece(each.node.func, each.step) for each in pieces if isinstance(each.node, ast.Call)]


def _uses(code: Code, pieces: list[Piece], name: str) -> Iterator[tuple[Piece, bool]]:
    """Give each place that may use a name, and whether it certainly does."""
    wanted = code.spelt_out(name)
    called = {each.node for each in _calls(pieces)}
    for piece in pieces:
        if not isinstance(getattr(piece.node, "ctx", None), ast.Load):
            continue
        meaning = code.meaning_of(piece)
        if meaning == wanted or meaning.startswith(f"{wanted}."):
            yield piece, piece.is_certain
        elif _last(meaning) == _last(wanted):
            yield piece, piece.is_certain and "." not in wanted and piece.node in called


def _recursive(code: Code) -> list[Piece]:
    """List the student's functions, nested ones too, from which the code can come back to them."""

    def comes_back(piece: Piece) -> bool:
        names = {code.meaning_of(each) for each in _calls(list(piece.parts()))}
        again = code.reached_from(code.helpers_of(piece))
        return getattr(piece.node, "name", None) in names or piece.node in [p.node for p in again]

    functions = (each for each in code.pieces() if _is_function(each.node))
    return [each for each in functions if any(map(code.is_own, each.parts())) and comes_back(each)]


def _is_function(node: ast.AST) -> bool:
    is_lambda = isinstance(node, ast.Assign) and isinstance(node.value, ast.Lambda)
    return is_lambda or isinstance(node, ast.FunctionDef)


def _require_readable(code: Code) -> None:
    """Ask a person where the code may run something that cannot be read off it."""
    for piece in filter(code.is_own, code.pieces()):
        meaning = code.meaning_of(piece)
        is_magic = isinstance(piece.node, ast.Expr) and piece.line.startswith("%")
        if meaning in _DYNAMIC or code.is_unread(meaning) or is_magic:
            raise Unsure(f"What this line runs could not be read: {piece.where}")
