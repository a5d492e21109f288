"""Where the names that a test uses come from: the student's work, an import, or another test."""

import ast
import builtins
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from grader.authoring.importing.draft import DraftCell, DraftNotebook, OldTest
from grader.notebook.course_markers import standard_pairs
from grader.notebook.global_names import assigned_names, needed_names, used_names
from grader.notebook.regions import find_regions, regions_of
from grader.notebook.statements import parse, statements, tree_of


@dataclass(frozen=True)
class _Statement:
    text: str
    role: Literal["answer", "given", "import", "test helper", "hidden"]


@dataclass(frozen=True)
class Needs:
    """What must be there before a test can run apart from the notebook."""

    imports: tuple[str, ...]
    setup: tuple[str, ...]
    """Statements of earlier tests, which a student's notebook lacks or may have changed."""
    names: tuple[str, ...]
    """To be taken from the student's notebook."""
    variables: tuple[str, ...]
    """Those of `names` that hold values which later code could change."""
    is_secret: bool
    """Some of `setup` is hidden from students."""


def needs_of(code: str, after: int, notebook: DraftNotebook) -> Needs:
    """Trace each name in the code back to the last statement that sets it, up to cell `after`."""
    wanted, names, variables = _free_names(code), set[str](), set[str]()
    imports, setup, is_secret = list[str](), list[str](), False
    for statement in reversed(list(_statements(notebook, after))):
        if not (found := wanted & assigned_names(statement.text)):
            continue
        wanted -= found
        if statement.role == "import":
            imports += _imports_of(found, statement.text)
        elif statement.role in ("hidden", "test helper"):
            setup.append(statement.text)
            wanted |= _free_names(statement.text)
            is_secret |= statement.role == "hidden"
        else:
            names |= found
            variables |= set() if _is(statement.text, _DEFINITIONS) else found
    names |= wanted - vars(builtins).keys()
    return Needs(
        tuple(sorted(set(imports))),
        tuple(reversed(setup)),
        tuple(sorted(names)),
        tuple(sorted(variables)),
        is_secret,
    )


def place_test(test: OldTest, notebook: DraftNotebook) -> bool:
    """Give a test the answer that it is about. False if the notebook has no answer in code."""
    regions = find_regions(notebook.reference, notebook.where)
    test.keeps_place = not _lies_between_rival_answers(test, notebook)
    if any(not regions[at].written for at in regions_of(test.question, regions)):
        return True
    by_cell = {region.cell: at for at, region in enumerate(regions) if not region.written}
    if not by_cell:
        return False
    at = by_cell[_cell_tested(test, notebook, sorted(by_cell))]
    question = f"q{regions[at].number}"
    is_manual = any(manual.question == question for manual in notebook.manual)
    if test.question or is_manual:
        test.region = at + 1
    test.question = test.question or (f"{question}_tests" if is_manual else question)
    return True


def _lies_between_rival_answers(test: OldTest, notebook: DraftNotebook) -> bool:
    """Tell whether only the test parts its answer from a later one that sets the same name."""

    def answers_in_a_row(cells: Iterable[DraftCell]) -> list[str]:
        filled = (
            c.source
            for c in cells
            if c.source.strip() and (c.kind != "code" or statements(c.source))
        )
        return list(itertools.takewhile(lambda text: any(standard_pairs(text.split("\n"))), filled))

    above = answers_in_a_row(reversed(notebook.cells[: test.after]))
    below = answers_in_a_row(notebook.cells[test.after :])
    return bool(above) and any(needed_names(test.code) & assigned_names(text) for text in below)


def _cell_tested(test: OldTest, notebook: DraftNotebook, answers: list[int]) -> int:
    """Find the last answer that sets what the test uses, directly or through given code."""
    latest = max((cell for cell in answers if cell <= test.after), default=answers[0])
    wanted = needed_names(test.code)
    is_first = not any(latest <= other.after < test.after for other in notebook.tests)
    if is_first and wanted & used_names(notebook.cells[latest - 1].source):
        return latest
    for number in range(test.after, 0, -1):
        cell = notebook.cells[number - 1]
        if cell.kind == "code" and wanted & assigned_names(cell.source):
            if number in answers:
                return number
            wanted |= needed_names(cell.source)
    return latest


_IMPORTS = (ast.Import, ast.ImportFrom)
_DEFINITIONS = (*_IMPORTS, ast.FunctionDef, ast.ClassDef)


def _statements(notebook: DraftNotebook, after: int) -> Iterator[_Statement]:
    for cell in (cell for cell in notebook.cells[:after] if cell.kind == "code"):
        source = cell.source if cell.test is None else cell.test
        lines, visible = source.split("\n"), {each.fingerprint for each in statements(cell.source)}
        regions = list(standard_pairs(lines))
        for each in statements(source):
            text = "\n".join(lines[each.start : each.end])
            if any(opening < each.end and each.start < closing for opening, closing in regions):
                yield _Statement(text, "answer")
            elif _is(text, _IMPORTS):
                yield _Statement(text, "import")
            elif each.fingerprint not in visible:
                yield _Statement(text, "hidden")
            elif _is(text, ast.FunctionDef) and (cell.test is not None or _checks(text)):
                yield _Statement(text, "test helper")
            else:
                yield _Statement(text, "given")


def _is(text: str, kinds: type | tuple[type, ...]) -> bool:
    tree = parse(text)
    return tree is not None and all(isinstance(node, kinds) for node in tree.body)


def _checks(function: str) -> bool:
    """Tell a given function that tests answers by its name and its assertions."""
    is_named = any(word in function.partition("(")[0] for word in ("test", "check", "assert"))
    return is_named and "assert" in function


def _imports_of(names: set[str], text: str) -> Iterator[str]:
    """Write an import statement for each of these names alone."""
    for node in ast.parse(text).body:
        assert isinstance(node, _IMPORTS)
        for alias in list(node.names):
            if (alias.asname or alias.name).partition(".")[0] in names:
                node.names = [alias]
                yield ast.unparse(node)


def _free_names(code: str) -> set[str]:
    nodes = ast.walk(tree_of(code))
    caught = {node.name for node in nodes if isinstance(node, ast.ExceptHandler)}
    return needed_names(code) - caught
