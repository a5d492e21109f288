"""Give a course's own mistakes codes that survive rewording, from where its checks raise them."""

import ast
import functools
import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, FrameType

from grader.notebook.statements import tree_of

_Position = tuple[int, int]


@dataclass(frozen=True)
class Site:
    """A place in running code: a call, a `raise` or an `assert`."""

    code: CodeType
    instruction: int

    @property
    def position(self) -> _Position:
        positions = itertools.islice(self.code.co_positions(), self.instruction // 2, None)
        line, _, column, _ = next(positions)
        return line or 0, column or 0


def code_of_mistake(site: Site, nth: int) -> str:
    """Name a `Mistake` by the value that it lists. `nth` counts those that one line makes."""
    return _digest(_describe(site)[0], nth)


def code_of_failure(frames: Iterable[tuple[Site, FrameType]]) -> str:
    """Name a `Wrong` or a failed `assert` by its condition, and by the names that loops are at."""
    parts: list[object] = []
    for site, frame in frames:
        condition, loop_names = _describe(site)
        values = (frame.f_locals.get(name) for name in loop_names)
        parts += [condition, *(value for value in values if type(value) is str)]
    return _digest(*parts)


def vocabulary(files: Mapping[str, bytes]) -> frozenset[str]:
    """Give the words and numbers of all the text that some files of checks spell out."""
    trees = (tree_of(decode_source(each)) for name, each in files.items() if name.endswith(".py"))
    constants = (n.value for tree in trees for n in ast.walk(tree) if isinstance(n, ast.Constant))
    return frozenset(word for text in constants if type(text) is str for word in words_in(text))


def words_in(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]


@functools.lru_cache(maxsize=4096)
def _describe(site: Site) -> tuple[object, tuple[str, ...]]:
    """Give what tells a site from the others in its function, and the loop variables around it."""
    sites, position = _sites_in(site.code.co_filename), site.position
    holders = [at for at, each in enumerate(sites) if each.start <= position <= each.end]
    if not holders:
        return site.code.co_name, ()
    at = holders[-1]
    equal_before = sum(each.key == sites[at].key for each in sites[:at])
    return (sites[at].key, equal_before), sites[at].loop_names


@dataclass(frozen=True)
class _Source:
    start: _Position
    end: _Position
    key: tuple[str, str]
    """The function, and the value or condition. It holds neither words nor credit."""
    loop_names: tuple[str, ...]


@functools.lru_cache(maxsize=64)
def _sites_in(file: str) -> list[_Source]:
    def visit(node: ast.AST, function: str, test: str, loops: tuple[str, ...]) -> Iterator[_Source]:
        match node:
            case ast.FunctionDef(name):
                function, test, loops = name, "", ()
            case ast.If(condition) | ast.While(condition):
                test = _without_prose(condition)
            case ast.For(target):
                loops += tuple(n.id for n in ast.walk(target) if isinstance(n, ast.Name))
        if isinstance(node, ast.stmt | ast.expr) and (key := _key_of(node, test)) is not None:
            end = node.end_lineno or 0, node.end_col_offset or 0
            yield _Source((node.lineno, node.col_offset), end, (function, key), loops)
        for child in ast.iter_child_nodes(node):
            yield from visit(child, function, test, loops)

    return list(visit(tree_of(decode_source(Path(file).read_bytes())), "", "", ()))


def _key_of(node: ast.AST, test: str) -> str | None:
    match node:
        case ast.Assert(condition):
            return _without_prose(condition)
        case ast.Raise():
            return test
        case ast.Call(ast.Name("Mistake") | ast.Attribute(_, "Mistake"), arguments, keywords):
            values = [*arguments[:1], *(each.value for each in keywords if each.arg == "value")]
            return " ".join(map(_without_prose, values))
        case ast.Expr(call):
            return _without_prose(call)
    return None


def _without_prose(node: ast.AST) -> str:
    """Spell out an expression, less every text in it that is not a name."""
    parts = (
        each.id
        if isinstance(each, ast.Name)
        else getattr(each, "attr", type(each).__name__)
        if not isinstance(each, ast.Constant)
        else repr(each.value) * (type(each.value) is not str or each.value.isidentifier())
        for each in ast.walk(node)
    )
    return " ".join(parts)
