"""The ways in which one old test can be written as the body of a check."""

import ast
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from IPython.core.inputtransformer2 import TransformerManager

from grader.authoring.importing.draft import DraftNotebook, OldTest
from grader.authoring.importing.helpers import shown
from grader.authoring.importing.names import Needs, needs_of
from grader.authoring.importing.nose_tools import without_nose
from grader.authoring.importing.outside import reason_to_run_inside
from grader.notebook.global_names import assigned_names, names_in_functions
from grader.notebook.statements import tree_of, words

VIEW = "notebook"
"""What a check calls the student's notebook at the test's place."""

_WRAPPING_MAGIC = re.compile(r"\A\s*%%(?:capture|time|timeit)\b.*\n")
_PREDICATES = (
    "all allclose any array_equal bool callable hasattr isclose isfinite isinstance issubclass"
)


@dataclass(frozen=True)
class Translation:
    test: OldTest
    body: str
    """Indented as a function's body."""
    hidden: bool
    inside_because: str = ""
    """Why it runs in the student's process, if it does."""


def translations_of(test: OldTest, notebook: DraftNotebook) -> Iterator[Translation]:
    """Give the ways to write a test, the best first. There is none if it is not Python."""
    if (code := _as_python(test.code)) is None:
        return
    needs = needs_of(code, test.after, notebook)
    hidden = test.hidden or needs.is_secret
    whole = "\n".join([*needs.imports, *needs.setup, code])
    # A doctest's own variables are never those that the notebook's functions see.
    shared = set() if test.output is not None else _shared_names(notebook, test.after, needs)
    reason = reason_to_run_inside(whole, shared)
    if VIEW in words(whole) and VIEW in {*needs.names, *assigned_names(whole)}:
        reason = f"it uses the name `{VIEW}`"
    if test.output is not None and "print" in words(code):
        reason = reason or "it compares printed text"
    if not reason:
        yield Translation(test, _outside(test, code, needs), hidden)
    reason = reason or "even the solution cannot pass it from outside"
    code = "\n\n".join([*needs.setup, code])
    imports = "".join(f"{line}\n" for line in needs.imports if _is_only_in_tests(line, notebook))
    for variables in dict.fromkeys([needs.variables, ()]):
        yield Translation(test, _inside(test, imports + code, variables), hidden, reason)
    if earlier := _earlier_tests(test, notebook):
        setup = "".join(
            f"    run_inside({VIEW}, {_literal(text)}{_arguments(needs.variables * (at == 0))})\n"
            for at, text in enumerate(_as_python(each.code) or "" for each in earlier)
        )
        hidden = hidden or any(each.hidden for each in earlier)
        body = setup + _inside(test, imports + code, ())
        yield Translation(test, body, hidden, "it builds on the tests before it")


def _as_python(code: str) -> str | None:
    """Spell magics as calls, and drop the docstring, which has become the title."""
    code = textwrap.dedent(_WRAPPING_MAGIC.sub("", code))
    for text in (code, TransformerManager().transform_cell(code)):
        try:
            compile(text, "<notebook>", "exec")
        except (SyntaxError, ValueError):
            continue
        tree = ast.parse(text)
        if len(tree.body) > 1 and ast.get_docstring(tree) is not None:
            start = tree.body[0].end_lineno or 0
            text = "\n".join(text.split("\n")[start:]) if tree.body[1].lineno > start else text
        return text.strip("\n")
    return None


def _shared_names(notebook: DraftNotebook, after: int, needs: Needs) -> set[str]:
    sources = [cell.source for cell in notebook.cells[:after] if cell.kind == "code"]
    imported = assigned_names("\n".join([*needs.imports, *needs.setup]))
    modules = {
        (alias.asname or alias.name).partition(".")[0]
        for source in sources
        for alias in ast.walk(tree_of(source))
        if isinstance(alias, ast.alias)
    }
    return set().union(*map(names_in_functions, sources)) - imported - modules


def _is_only_in_tests(line: str, notebook: DraftNotebook) -> bool:
    """Tell whether a student's notebook could lack an import, as only test cells make it."""
    given = (cell.source for cell in notebook.cells if cell.kind == "code" and cell.test is None)
    return assigned_names(line).isdisjoint(set().union(*map(assigned_names, given)))


def _earlier_tests(test: OldTest, notebook: DraftNotebook) -> list[OldTest]:
    """List the tests of the same question whose effects the notebook itself does not show."""
    before = notebook.tests[: [id(each) for each in notebook.tests].index(id(test))]
    return [
        each
        for each in before
        if each.question == test.question and (each.hidden or not each.may_give_points)
    ]


def _outside(test: OldTest, code: str, needs: Needs) -> str:
    opening = [*needs.imports, *(f'{name} = {VIEW}["{name}"]' for name in needs.names)]
    if "__name__" in words(code) and re.search(r"(?<!\.)__name__", code):
        opening.append('__name__ = "__main__"')
    start, last = _split_last_value(code)
    if test.output is not None and (last or test.output.strip()):
        code = start + _assertion(last or "None", test.output)
    elif last and _gives_points(test, last):
        code = f"{start}give_points({last}, out_of={test.points:g})"
    # A bare `except` would also catch the grader's own signal that it is unsure.
    code = re.sub(r"(?m)^(\s*)except\s*:", r"\1except Exception:", code)
    parts = filter(None, ["\n".join(opening), *needs.setup, code])
    return _indented(without_nose("\n\n".join(parts)))


def _assertion(expression: str, output: str) -> str:
    """Write a doctest's last line as an `assert`."""
    expected, node = shown(output, is_text=True), ast.parse(f"({expression})", mode="eval").body
    if expected != "True" or not _is_condition(node):
        # A doctest takes True for 1, and False for 0.
        also = {"1": "True", "0": "False"}.get(expected)
        wanted = f'in ("{expected}", "{also}")' if also else f"== {_text(output)}"
        return f"assert shown({expression}) {wanted}"
    match node:
        case ast.Call(ast.Name("bool"), [condition]):
            return f"assert {ast.unparse(condition)}"
    return f"assert {ast.unparse(node)}"


def _is_condition(node: ast.expr) -> bool:
    """Tell whether an expression gives a truth value, and so never a truthy `...` or text."""
    match node:
        case ast.Compare() | ast.UnaryOp(ast.Not()):
            return True
        case ast.BoolOp(_, parts):
            return all(map(_is_condition, parts))
        case ast.Call(ast.Name(name) | ast.Attribute(_, name)):
            return name in _PREDICATES.split()
    return False


def _indented(code: str) -> str:
    """Indent code as it is written, unless that would change a text that spans lines."""
    indented = textwrap.indent(code, "    ")
    plain = textwrap.indent(ast.unparse(ast.parse(code)), "    ")
    trees = (ast.parse(f"if True:\n{text}\n    pass") for text in (indented, plain))
    return indented if len(set(map(ast.dump, trees))) == 1 else plain


def _inside(test: OldTest, code: str, variables: tuple[str, ...]) -> str:
    last = _split_last_value(code)[1]
    if test.may_give_points and re.search(r"\bsys\.stderr\b", code):
        # A test that writes to standard error has failed.
        code = (
            "import contextlib, io\n"
            "with contextlib.redirect_stderr(io.StringIO()) as complaints:\n"
            f"    exec({code!r})\n"
            "assert not complaints.getvalue(), complaints.getvalue()"
        )
    arguments = f"{VIEW}, {_literal(code)}{_arguments(variables)}"
    if test.output is not None:
        expected = _text(test.output)
        return f"    printed = printed_inside({arguments})\n    assert_output(printed, {expected})"
    if last and _gives_points(test, last):
        return (
            f"    earned = run_inside({arguments})\n    give_points(earned, out_of={test.points:g})"
        )
    return f"    run_inside({arguments})"


def _split_last_value(code: str) -> tuple[str, str]:
    """Give the code before a last expression, and that. Without one, the second part is empty."""
    body = ast.parse(code).body
    if not body or not isinstance(last := body[-1], ast.Expr):
        return f"{code}\n", ""
    lines = code.encode().split(b"\n")
    start = b"\n".join([*lines[: last.lineno - 1], lines[last.lineno - 1][: last.col_offset]])
    is_plain = not isinstance(last.value, ast.Tuple)
    value = ast.get_source_segment(code, last.value) if is_plain else ast.unparse(last.value)
    return start.decode(), value or ""


def _gives_points(test: OldTest, last: str) -> bool:
    gives_nothing = re.match(r"""print\(|[\w.]*(assert|ok_|eq_)\w*\(|["']""", last)
    is_silenced = test.code.rstrip().endswith(";")
    return test.may_give_points and test.points > 0 and not (gives_nothing or is_silenced)


def _arguments(names: tuple[str, ...]) -> str:
    return "".join(f', "{name}"' for name in names)


def _text(output: str) -> str:
    text = repr(shown(output, is_text=True))
    return f'"{text[1:-1]}"' if text[0] == "'" and '"' not in text else text


def _literal(code: str) -> str:
    """Write code as a string that reads as code."""
    for quotes in ('"""', "'''"):
        if quotes not in code:
            raw = "r" * ("\\" in code)
            return f"{raw}{quotes}\n{textwrap.indent(code, ' ' * 8)}\n    {quotes}"
    return repr(code)
