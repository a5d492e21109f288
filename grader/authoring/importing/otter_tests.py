"""Reading otter's test cells, and sharing a question's points among them as otter does."""

import ast
import re
from collections.abc import Sequence
from typing import Any

import yaml

from grader.authoring.importing.draft import OldTest
from grader.authoring.importing.source import SourceCell, is_points
from grader.errors import GraderError
from grader.notebook.statements import parse

_CONFIG = re.compile(
    r"""[^\n]*#\s*BEGIN\s*TEST\s*CONFIG[^\n]*\n(.*?)^["']+;?\s*#\s*END\s*TEST\s*CONFIG[^\n]*\n?""",
    re.IGNORECASE | re.DOTALL | re.MULTILINE,
)
_HIDDEN = re.compile(r"\s*#[^\n]*\bhidden\b[^\n]*\n?", re.IGNORECASE)


def read_config(text: str, place: str) -> dict[str, Any]:
    """Read the YAML of an assignment, a question or a test."""
    try:
        config = yaml.safe_load(text) or {}
    except yaml.YAMLError as error:
        problem = " ".join(str(error).split())
        raise GraderError(f"{place} is not valid YAML: {problem}. Correct that line.") from None
    if not isinstance(config, dict):
        raise GraderError(f"{place} holds no settings. Write one `key: value` to a line.")
    return config


def read_tests(
    cells: Sequence[SourceCell], question: dict[str, Any], doctests: bool, after: int, where: str
) -> list[OldTest]:
    """Read one question's tests. They run after the reference's cell `after`."""
    if not cells:
        return []
    tests, stated = [], []
    for position, cell in enumerate(cells, 1):
        code, config = cell.source.lstrip("\n"), {}
        if header := _HIDDEN.match(code):
            code = code[header.end() :]
        if found := _CONFIG.match(code):
            config = read_config(found[1], f"{where}, cell {cell.number}")
            code = code[found.end() :]
        stated.append(config.get("points"))
        tests.append(
            OldTest(
                f"{question['name']} test {position}",
                str(config.get("name") or ""),
                code if doctests else _with_its_call(code),
                points=0,
                hidden=bool(config.get("hidden", header)),
                after=after,
                output=cell.output if doctests else None,
                message=str(config.get("failure_message") or ""),
                all_or_nothing=bool(question.get("all_or_nothing")),
            )
        )
    place = f"{where}, question {question['name']}"
    for test, points in zip(tests, _shares(question.get("points"), stated, place), strict=True):
        test.points = points
    return tests


def _with_its_call(code: str) -> str:
    """Call a test function as otter does: each parameter names a variable, and `env` all."""
    match parse(code):
        case ast.Module([ast.FunctionDef() as function, *_]):
            names = ["globals()" if arg.arg == "env" else arg.arg for arg in function.args.args]
            definition = "\n".join(code.split("\n")[: function.end_lineno])
            return f"{definition}\n\n{function.name}({', '.join(names)})"
    return code


def _shares(total: Any, stated: list[Any], place: str) -> list[float]:
    """Give each test its stated points, and the others equal parts of what remains."""
    if isinstance(total, dict):
        each = total.get("each", 1)
        total = each * len(stated) if is_points(each) else total
    if isinstance(total, list):
        if len(total) != len(stated):
            raise GraderError(
                f"{place} lists {len(total)} points for {len(stated)} tests. Give one for each."
            )
        total, stated = None, total
    if wrong := [each for each in (total, *stated) if each is not None and not is_points(each)]:
        raise GraderError(f"{place} has {wrong[0]!r} as points. Give a number from 0 up.")
    given = sum(filter(None, stated))
    total = (given or 1) if total is None else total
    if given > total + 1e-9:
        raise GraderError(
            f"{place} is worth {total} points, but its tests add up to {given}. Make them agree."
        )
    share = max(total - given, 0) / max(stated.count(None), 1)
    return [share if points is None else points for points in stated]
