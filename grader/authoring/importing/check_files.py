"""Writing the files of checks."""

import itertools
import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from grader.authoring.importing.draft import ManualQuestion
from grader.authoring.importing.translation import VIEW, Translation
from grader.notebook.global_names import needed_names

_HELPERS = "assert_output give_points imported_test print printed_inside run_inside shown"
_HEADINGS = {
    False: "Imported checks that students get.",
    True: "Imported checks that are hidden from students, wholly or in part.",
}


def check_files(
    translations: Sequence[Translation], manual: Sequence[ManualQuestion]
) -> dict[str, bytes]:
    """Write the public and the hidden checks, and the helpers that they import."""
    taken: set[str] = set()
    functions: dict[bool, list[str]] = {False: [], True: []}
    for parts in _checks(translations):
        name = _unique(parts[0].test.name, taken)
        functions[any(part.hidden for part in parts)].append(check_function(name, parts))
    for question in manual:
        title = json.dumps(question.title, ensure_ascii=False)
        options = ", whole=True" * question.whole + _file_option(question.file)
        call = f'written("{question.question}", {title}, points={question.points:g}{options})'
        functions[False].append(f"{_unique(question.question, taken)} = {call}")
    files = {
        f"test_{'hidden' if hidden else 'public'}.py": check_module(texts, _HEADINGS[hidden])
        for hidden, texts in functions.items()
        if texts
    }
    return files | helper_files()


def helper_files() -> dict[str, bytes]:
    return {"helpers.py": Path(__file__).with_name("helpers.py").read_bytes()}


def check_function(name: str, parts: Sequence[Translation]) -> str:
    """Write one check, which passes if all these tests do."""
    test, points = parts[0].test, sum(part.test.points for part in parts)
    place = ("" if test.region is None else f", region={test.region}") + _file_option(test.file)
    title = re.sub(r'["\\\s]+', " ", test.title).strip()
    options = [f"after_cell={max(test.after, 1)}"] if test.keeps_place else []
    options += [f"message={json.dumps(test.message, ensure_ascii=False)}"] if test.message else []
    lines = [
        f'@check("{test.question}", points={round(points, 10):.10g}{place})',
        f"@imported_test({', '.join(options)})",
        f"def {name}({VIEW}):",
        f'    """{title}"""',
    ]
    return "\n".join([*lines, "\n\n".join(map(_commented, parts))])


def check_module(functions: Sequence[str], heading: str) -> bytes:
    """Write a file of checks, with the imports that they need."""
    text = "\n\n\n".join(functions)
    used = needed_names(text)
    helpers = [name for name in _HELPERS.split() if name in used]
    helpers = ["print_nothing as print" if name == "print" else name for name in helpers]
    imports = [
        f"from grader import {', '.join(sorted(used & {'check', 'written'}))}",
        f"from .helpers import {', '.join(helpers)}" * bool(helpers),
    ]
    return "\n\n".join([f'"""{heading}"""', *filter(None, imports), f"\n{text}\n"]).encode()


def _checks(translations: Sequence[Translation]) -> Iterator[list[Translation]]:
    """Give each check's tests. Those of an all-or-nothing question make one check."""
    for _, group in itertools.groupby(translations, lambda each: each.test.question):
        parts = list(group)
        if len(parts) == 1 or not parts[0].test.all_or_nothing:
            yield from ([part] for part in parts)
            continue
        if any(part.hidden for part in parts):
            public = (part for part in parts if not part.hidden)
            yield from ([replace(part, test=replace(part.test, points=0))] for part in public)
        first = parts[0].test
        whole = replace(
            first, name=first.question, title=re.sub(r" \(test \d+\)$", "", first.title), message=""
        )
        yield [replace(parts[0], test=whole), *parts[1:]]


def _file_option(file: str) -> str:
    return f", file={json.dumps(file, ensure_ascii=False)}" if file else ""


def _commented(part: Translation) -> str:
    if not part.inside_because:
        return part.body
    comment = f"This runs in the student's process: {part.inside_because}."
    return f"{textwrap.indent(textwrap.fill(comment, 94), '    # ')}\n{part.body}"


def _unique(name: str, taken: set[str]) -> str:
    base = "test_" + re.sub(r"[\W_]+", "_", name.lower(), flags=re.ASCII).strip("_").removeprefix(
        "test_"
    )
    names = (f"{base}_{count}" if count > 1 else base for count in itertools.count(1))
    taken.add(found := next(each for each in names if each not in taken))
    return found
