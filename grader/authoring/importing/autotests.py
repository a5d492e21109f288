"""Write nbgrader's AUTOTEST lines out as assertions, by the course's templates."""

import ast
import itertools
import re
from pathlib import Path

import msgspec
import yaml
from jinja2 import TemplateError
from jinja2.sandbox import SandboxedEnvironment

from grader.authoring.importing.draft import Draft, DraftNotebook
from grader.authoring.importing.running import run_statements
from grader.errors import GraderError
from grader.notebook.global_names import assigned_names
from grader.notebook.statements import words
from grader.sandbox.sandbox import Sandbox

_LINE = re.compile(r"(?P<indent>\s*)#+ *(?P<hashed>HASHED )? *AUTOTEST (?P<expressions>.*)")
_REPLY = "The values for an autotest:"
# nbgrader takes each value as the text that Jupyter shows, without its quotes.
_TEXT_OF = (
    "(lambda code: __import__('IPython.lib.pretty').lib.pretty.pretty(eval(code, globals()))"
    """.strip('"').strip("'"))"""
)

_Values = set[tuple[str, tuple[str, ...]]]
"""An expression's type and the texts of its tests, for each time that its line ran."""


class _Test(msgspec.Struct, frozen=True):
    test: str
    fail: str = ""


class _Templates(msgspec.Struct, frozen=True):
    """One kernel's part of autotests.yml. The defaults are for a course without that file."""

    setup: str = ""
    dispatch: str = "type({{snippet}})"
    normalize: str = "str({{snippet}})"
    check: str = 'assert {{snippet}} == """{{value}}"""'
    templates: dict[str, tuple[_Test, ...]] = {}

    def tests(self, kind: str) -> tuple[_Test, ...]:
        compared = {"float": "round({{snippet}}, 2)", "set": "sorted(map(str, {{snippet}}))"}
        own = _Test("type({{snippet}})"), _Test(compared.get(kind, "{{snippet}}"))
        return self.templates.get(kind) or self.templates.get("default") or own

    def snippets(self, kind: str, expression: str) -> list[str]:
        tested = (_filled(each.test, snippet=expression) for each in self.tests(kind))
        return [_filled(self.normalize, snippet=each) for each in tested]


def expand_autotests(notebook: DraftNotebook, draft: Draft, sandbox: Sandbox) -> None:
    """Replace each AUTOTEST line. A hashed one becomes a hidden test."""
    if not any(_LINE.match(line) for test in notebook.tests for line in test.code.split("\n")):
        return
    cells = {number: cell for number, cell in enumerate(notebook.cells) if cell.test is not None}
    templates, keys = _read_templates(draft.autotests), itertools.count()
    values = _solutions_values(notebook, draft, templates, sandbox)
    for test in notebook.tests:
        cell, whole, shown = cells[test.after], list[str](), list[str]()
        public, place = cell.source.split("\n"), f"{notebook.where}, cell {cell.origin}"
        for line in test.code.split("\n"):
            lines, is_public = [line], public[:1] == [line]
            public = public[is_public:]
            if found := _LINE.match(line):
                lines = [
                    found["indent"] + assertion
                    for text in _expressions(found)
                    for assertion in _assertions(
                        text, values.get(next(keys), set()), templates, place
                    )
                ]
                if assigned_names(templates.setup) & words("\n".join(lines)):
                    lines[:0] = [found["indent"] + each for each in templates.setup.splitlines()]
                test.hidden |= bool(found["hashed"])
                is_public &= not found["hashed"]
            whole += lines
            shown += lines if is_public else []
        cell.source, cell.test = "\n".join(shown), "\n".join(whole)
        test.code = cell.test


def _read_templates(path: Path | None) -> _Templates:
    if path is None:
        return _Templates()
    try:
        kernels = yaml.safe_load(path.read_bytes())
        return msgspec.convert(kernels.get("python3") or kernels["python"], _Templates)
    except (yaml.YAMLError, msgspec.ValidationError, AttributeError, KeyError) as error:
        raise GraderError(f"{path} has no templates for `python3`: {error}. Correct it.") from None


def _filled(template: str, **values: str) -> str:
    try:
        return SandboxedEnvironment().from_string(template).render(values)
    except TemplateError as error:
        raise GraderError(f"autotests.yml: `{template}` is faulty: {error}. Correct it.") from None


def _expressions(line: re.Match[str]) -> list[str]:
    return [text.strip() for text in line["expressions"].split(";") if text.strip()]


def _solutions_values(
    notebook: DraftNotebook, draft: Draft, templates: _Templates, sandbox: Sandbox
) -> dict[int, _Values]:
    """Run the solution, and give the values of each expression, counted from 0."""
    keys = itertools.count()

    def asking(line: str) -> str:
        if not (found := _LINE.match(line)):
            return line
        questions = [_question(next(keys), each, templates) for each in _expressions(found)]
        lines = [*templates.setup.splitlines(), *questions]
        return "\n".join(found["indent"] + each for each in lines)

    sources = [
        "\n".join(map(asking, cell.test.split("\n")))
        if cell.test
        else cell.source * (cell.kind == "code")
        for cell in notebook.cells
    ]
    recording = run_statements(sources, draft, sandbox)
    printed = "".join(map(recording.printed, range(len(recording.steps))))
    values: dict[int, _Values] = {}
    for reply in re.findall(rf"{_REPLY} (\(.*\))\n", printed):
        key, kind, texts = ast.literal_eval(reply)
        values.setdefault(key, set()).add((kind, tuple(texts)))
    return values


def _question(key: int, expression: str, templates: _Templates) -> str:
    """Write a line that prints an expression's type, and the values of the tests for that type."""
    kinds = {"default", "float", "set", *templates.templates}
    snippets = {kind: templates.snippets(kind, expression) for kind in sorted(kinds)}
    texts = f"[{_TEXT_OF}(code) for code in tests.get(kind, tests['default'])]"
    kind = f"{_TEXT_OF}({_filled(templates.dispatch, snippet=expression)!r})"
    return f"print({_REPLY!r}, (lambda kind, tests: ({key}, kind, {texts}))({kind}, {snippets!r}))"


def _assertions(expression: str, values: _Values, templates: _Templates, place: str) -> list[str]:
    if len(values) != 1:
        raise GraderError(
            f"{place}: the solution gives no single value for `AUTOTEST {expression}`. "
            "Mend the solution or that line, or write it as an `assert`."
        )
    [(kind, texts)] = values
    messages = (_filled(each.fail, snippet=expression) for each in templates.tests(kind))
    return [
        _filled(templates.check, snippet=snippet, value=text, message=message.replace('"', '\\"'))
        for snippet, text, message in zip(
            templates.snippets(kind, expression), texts, messages, strict=True
        )
    ]
