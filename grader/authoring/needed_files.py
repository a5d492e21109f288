"""Find which of the files beside the checks the public checks need. No other is released."""

import ast
from collections.abc import Collection, Mapping
from pathlib import PurePath, PurePosixPath

from grader.checks.objects.lending import CHECKS_PACKAGE
from grader.model.rubric import Check
from grader.notebook.statements import tree_of


def needed_files(
    files: Mapping[str, bytes], checks: Collection[Check], opened: Collection[str]
) -> dict[str, bytes]:
    """Keep the files that were `opened` or imported while the public `checks` ran.

    What a public check's own file names is kept too: a library may open that in native code, or
    the check may read it only for a wrong answer. Names in a shared helper do not count, as they
    may be there for a hidden check.
    """
    needed = {_within_checks(path) for path in opened}
    for file in {check.id.partition("::")[0] for check in checks} & files.keys():
        named = _named_in(files[file])
        needed |= {name for name in files if named & {name, PurePosixPath(name).name}}
    return {name: content for name, content in files.items() if name in needed}


def _within_checks(path: str) -> str:
    """Give a path relative to the temporary folder from which pytest collects the checks."""
    parts = PurePath(path).parts
    folders = [at for at, part in enumerate(parts) if part.startswith(CHECKS_PACKAGE)]
    return "/".join(parts[folders[-1] + 1 :]) if folders else ""


def _named_in(source: bytes) -> set[str]:
    """Give the strings in a module, and the file name of each module that it imports."""
    named = set()
    for node in ast.walk(tree_of(source.decode("utf-8-sig", errors="replace"))):
        match node:
            case ast.Constant(str(text)):
                named.add(text)
            case ast.ImportFrom(str(module), _, level) if level:
                named.add(f"{module.rpartition('.')[2]}.py")
            case ast.ImportFrom(None, aliases):
                named |= {f"{alias.name}.py" for alias in aliases}
    return named
