"""Read an answer's code, with the helpers that it uses and what its names stand for."""

import ast
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from grader.notebook.places import is_module, place
from grader.notebook.plan import Plan, Step
from grader.notebook.statements import tree_of

_USUAL_ALIASES = {"np": "numpy", "pd": "pandas", "plt": "matplotlib.pyplot"}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@dataclass(frozen=True)
class Piece:
    """A node of the syntax tree, and the step that holds it."""

    node: ast.AST
    step: Step
    is_certain: bool = True
    """False in a class of which the answer may use only some methods."""

    @property
    def line(self) -> str:
        return self.step.source.split("\n")[getattr(self.node, "lineno", 1) - 1].strip()

    @property
    def where(self) -> str:
        number = self.step.offset + getattr(self.node, "lineno", 1)
        return f"{place(self.step.file, self.step.cell, number)}: {self.line[:100]}"

    def parts(self) -> Iterator["Piece"]:
        return (Piece(node, self.step, self.is_certain) for node in ast.walk(self.node))


@dataclass(frozen=True)
class Code:
    """What `student.code()` gives: the answer in some steps, or else one function or class."""

    plan: Plan
    steps: tuple[int, ...]
    at: int
    name: str = ""

    @functools.cached_property
    def roots(self) -> list[Piece]:
        """Give the statements that the rules are about. None, if the name is not defined."""
        if not self.name:
            return [each for at in self.steps for each in _statements(self.plan.steps[at])]
        owner, _, method = self.name.partition(".")
        found = self._bindings(owner, self.plan.steps[self.at].file)
        return [each for one in found for each in _methods(one, method)] if method else found

    def pieces(self) -> list[Piece]:
        """Give every node of the answer and of the helpers that it reaches."""
        return [part for each in self.reached_from(self.roots) for part in each.parts()]

    def is_own(self, piece: Piece) -> bool:
        """Tell whether the student wrote this line, and was not given it."""
        return piece.line in self._own_lines

    def reached_from(self, start: list[Piece]) -> list[Piece]:
        found, waiting = dict[Piece, None](), list(start)
        while waiting:
            if (piece := waiting.pop(0)) not in found:
                found[piece] = None
                waiting += self.helpers_of(piece)
        return list(found)

    def helpers_of(self, piece: Piece) -> list[Piece]:
        """Give the functions, classes and aliases that a statement names."""
        nodes, found = list(ast.walk(piece.node)), list[Piece]()
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        local = _local_names(piece.node)
        for node in nodes:
            match node:
                case ast.Attribute(ast.Name("self"), method):
                    found += [m for each in _statements(piece.step) for m in _methods(each, method)]
                case ast.Name(name, ast.Load()) if name not in local:
                    bound = self._bindings(name, piece.step.file)
                    found += [each for each in bound if node in called or _is_code(each.node)]
            if isinstance(node, ast.Name | ast.Attribute):
                found += self._in_a_module(self.meaning_of(Piece(node, piece.step)))
        return [
            Piece(each.node, each.step, piece.is_certain and type(each.node) is not ast.ClassDef)
            for each in found
        ]

    def meaning_of(self, piece: Piece) -> str:
        """Spell a name out through imports and aliases, as `numpy.linalg.norm`.

        An attribute of something unknown begins with a dot, as `.norm`.
        """
        return _meaning(piece.node, self._aliases[piece.step.file])

    def spelt_out(self, name: str) -> str:
        """Do the same for a name as a check writes it."""
        first, dot, rest = name.partition(".")
        return _USUAL_ALIASES.get(first, first) + dot + rest

    def defines(self, name: str) -> bool:
        """Tell whether the work has a function, variable or argument of its own by this name."""
        return name in self._own_names

    def is_unread(self, meaning: str) -> bool:
        """Tell whether a name comes from a module that was handed in beside the assignment's."""
        stems = {PurePosixPath(file).stem for file in self.plan.beside if is_module(file)}
        read = {PurePosixPath(file).stem for file in self.plan.files}
        return "." in meaning and meaning.partition(".")[0] in stems - read

    @functools.cached_property
    def _own_lines(self) -> set[str]:
        return {line.strip() for code in self.plan.own_code for line in code.split("\n")}

    @functools.cached_property
    def _own_names(self) -> set[str]:
        return set().union(*(_bound_in(_tree(step.source)) for step in self.plan.steps))

    @functools.cached_property
    def _aliases(self) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = {file: {} for file in self.plan.files}
        for at, step in enumerate(self.plan.steps):
            known = found[step.file]
            new = dict(_aliases_in(_tree(step.source), known))
            found[step.file] = known | new if at <= self.at else new | known
        return found

    def _bindings(self, name: str, file: str) -> list[Piece]:
        """Find the statement that last set a name or, failing that, the next one that does."""
        found = [
            (at, each)
            for at in self.plan.steps_of(file)
            for each in _statements(self.plan.steps[at])
            if name in _defined_by(each.node)
        ]
        before = [each for at, each in found if at <= self.at]
        return before[-1:] or [each for _, each in found[:1]]

    def _in_a_module(self, meaning: str) -> list[Piece]:
        *path, name = meaning.split(".")
        files = (f for f in self.plan.files if is_module(f) and {*f[:-3].split("/")} & {*path})
        return [each for file in files for each in self._bindings(name, file)]


_tree = functools.lru_cache(maxsize=512)(tree_of)


def _statements(step: Step) -> list[Piece]:
    return [Piece(node, step) for node in _tree(step.source).body]


def _methods(piece: Piece, name: str) -> list[Piece]:
    body = piece.node.body if isinstance(piece.node, ast.ClassDef) else []
    return [Piece(node, piece.step) for node in body if name in _defined_by(node)]


def _defined_by(node: ast.AST) -> set[str]:
    if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
        return {node.name}
    if isinstance(node, ast.Assign):
        return {target.id for target in node.targets if isinstance(target, ast.Name)}
    inside = node.body if isinstance(node, ast.If | ast.Try | ast.With) else []
    return set().union(*map(_defined_by, inside))


def _is_code(node: ast.AST) -> bool:
    """Tell a function or its alias from data, which may well have been made with a loop."""
    if isinstance(node, ast.Assign):
        return isinstance(node.value, ast.Lambda | ast.Name | ast.Attribute)
    return isinstance(node, (*_FUNCTIONS, ast.ClassDef))


def _bound_in(tree: ast.AST) -> set[str]:
    found = set[str]()
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name) | ast.FunctionDef(name):
                found.add(name)
    return found


def _local_names(node: ast.AST) -> set[str]:
    if not isinstance(node, _FUNCTIONS):
        return set()
    return set().union(*map(_bound_in, [node.args, *node.body]))


def _aliases_in(tree: ast.AST, known: dict[str, str]) -> Iterator[tuple[str, str]]:
    imported = dict[str, str]()
    for node in ast.walk(tree):
        for each in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            if isinstance(node, ast.ImportFrom):
                imported[each.asname or each.name] = f"{node.module or ''}.{each.name}"
            else:
                first = each.name.partition(".")[0]
                imported[each.asname or first] = each.name if each.asname else first
    for node in ast.walk(tree):
        match node:
            case ast.Assign([ast.Name(name)], ast.Name() | ast.Attribute() as value):
                meaning = _meaning(value, known | imported)
                if "." in meaning[1:] and meaning[0] != ".":
                    imported[name] = meaning
    yield from imported.items()


def _meaning(node: ast.AST, aliases: dict[str, str]) -> str:
    match node:
        case ast.Name(name):
            return aliases.get(name, name)
        case ast.Attribute(owner, attribute):
            base = _meaning(owner, aliases)
            is_known = base[:1] not in ("", ".") and ("." in base or base in aliases.values())
            return f"{base if is_known else ''}.{attribute}"
    return ""
