"""Split a cell into top-level statements, whether or not all of it is valid Python."""

import ast
import contextlib
import functools
import gc
import re
import textwrap
import threading
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

_FILENAME = "<notebook>"
_MAGIC = re.compile(r"(\s*)((?:[\w, ]+=\s*)?(?:!(?!=)|%[A-Za-z%]).*|\?*[\w.]+\?+|\?+[\w.]+)\s*")
_CONTINUES = re.compile(r"[\s)\]}]|(else|elif|except|finally)\b")
_LONGEST_SEARCH = 30

_PARSING = threading.Lock()
warnings.filterwarnings("ignore", module=_FILENAME)


@dataclass(frozen=True)
class Statement:
    start: int
    """The first line, counted from 0."""
    end: int
    """One past the last line."""
    fingerprint: str
    """Equal for statements that differ only in layout and comments."""


def parse(source: str) -> ast.Module | None:
    """The syntax tree of IPython code, line for line, with each magic as a string. Or None."""
    for text in (source, "\n".join(map(_unmagic, source.split("\n")))):
        try:
            with _undisturbed():
                return ast.parse(text, _FILENAME)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
    return None


def tree_of(source: str) -> ast.Module:
    """The same, but code that cannot be parsed holds nothing."""
    return parse(source) or ast.Module([], [])


@contextlib.contextmanager
def _undisturbed() -> Iterator[None]:
    """Keep other threads out of a parse, libraries' too. They get in when garbage is collected.

    CPython 3.11 keeps the parser's depth per interpreter, and fails if two parses overlap.
    """
    with _PARSING:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_collecting:
                gc.enable()


@functools.lru_cache(maxsize=512)
def statements(source: str) -> tuple[Statement, ...]:
    """The cell's statements. One that does not parse stands alone, and spoils no other."""
    lines = source.split("\n")
    magic = re.match(r"\s*%%(\w+)", source)
    if (magic and magic[1] != "time") or re.match(r"\n*[ \t]+[^\s#]", source):
        # A cell magic owns its body, and IPython dedents an indented cell as a whole.
        return (Statement(0, len(lines), _without_layout(source)),)
    if tree := parse(source):
        found = _of_tree(tree, 0)
        return tuple(found[1:] if magic else found)
    code = [n for n, line in enumerate(lines) if line.strip()[:1] not in ("", "#")]
    starts = [*code[:1], *(n for n in code[1:] if not _CONTINUES.match(lines[n])), len(lines)]
    found, at = [], 0
    while at < len(starts) - 1:
        for stop in range(at + 1, min(at + _LONGEST_SEARCH, len(starts))):
            if tree := parse("\n".join(lines[starts[at] : starts[stop]])):
                found += _of_tree(tree, starts[at])
                break
        else:
            stop, end = at + 1, starts[at + 1]
            while lines[end - 1].startswith("#") or not lines[end - 1].strip():
                end -= 1
            found.append(Statement(starts[at], end, _squeezed("".join(lines[starts[at] : end]))))
        at = stop
    return tuple(found)


def imported_modules(source: str) -> set[str]:
    modules = set()
    for node in ast.walk(tree_of(source)):
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            modules.add(node.module)
    return modules


def common_libraries(sources: Iterable[str]) -> tuple[str, ...]:
    """List those slow, everyday libraries that some code names. A wrong guess costs only speed.

    They are so common that to know that a reference uses one gives no answer away.
    """
    named = words("\n".join(sources))
    return tuple(name for name in ("pandas", "seaborn", "sklearn", "torch") if name in named)


def module_names(files: Iterable[str]) -> set[str]:
    """Name the modules and packages among the files of a folder, as `import` knows them."""
    found = (re.fullmatch(r"(\w+)(?:/__init__)?\.py", file) for file in files)
    return {each[1] for each in found if each}


def words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]\w*", text))


def _without_layout(cell: str) -> str:
    """Give the fingerprint of a cell that has a cell magic, or is indented as a whole."""
    first, _, rest = cell.strip().partition("\n")
    magic, body = (first, rest) if first.startswith("%%") else ("", cell)
    if tree := parse(textwrap.dedent(body)):
        return _squeezed(magic) + "".join(each.fingerprint for each in _of_tree(tree, 0))
    return _squeezed(cell)


def _dump(statement: ast.stmt) -> str:
    """Spell out a statement's tree, less the white space that editors change in docstrings."""
    for node in ast.walk(statement):
        match node:
            case ast.Expr(ast.Constant(str(text))):
                node.value = ast.Constant(_squeezed(text))
    return ast.dump(statement)


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _unmagic(line: str) -> str:
    magic = _MAGIC.fullmatch(line) if len(line) < 2000 else None
    return f"{magic[1]}{magic[2].strip()!r}" if magic else line


def _of_tree(tree: ast.Module, offset: int) -> list[Statement]:
    found: list[Statement] = []
    for node in tree.body:
        first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
        start, end = offset + first - 1, offset + (node.end_lineno or first)
        try:
            fingerprint = _dump(node)
        except (RecursionError, ValueError):
            fingerprint = f"line {start}"
        if found and start < found[-1].end:  # Joined by a semicolon.
            joined = found.pop()
            start, fingerprint = joined.start, joined.fingerprint + fingerprint
        found.append(Statement(start, end, fingerprint))
    return found


def reads_a_clock(source: str) -> bool:
    clocks = r"%time|\b(?:\w+_)?time\(\)|perf_counter|monotonic\(|timeit|\bnow\(\)|\btoday\b"
    return bool(re.search(clocks, source))
