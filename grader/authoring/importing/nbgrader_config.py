"""Read the settings of a course's nbgrader_config.py, without running it."""

import ast
import fnmatch
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jupyter_core.paths import jupyter_config_path

from grader.errors import GraderError

_DEFAULTS: dict[str, Any] = {
    "ignore": [".ipynb_checkpoints", "*.pyc", "__pycache__", "feedback"],
    "include": ["*"],
    "max_file_size": 100_000,
    "begin_solution_delimeter": "BEGIN SOLUTION",
    "end_solution_delimeter": "END SOLUTION",
    "begin_test_delimeter": "BEGIN HIDDEN TESTS",
    "end_test_delimeter": "END HIDDEN TESTS",
    "begin_mark_scheme_delimeter": "BEGIN MARK SCHEME",
    "end_mark_scheme_delimeter": "END MARK SCHEME",
}
_LISTS = ("ignore", "include")
_FILES = ("nbgrader_config.py", "nbgrader_config.json")


@dataclass(frozen=True)
class Config:
    root: Path
    """The course's folder."""
    settings: dict[str, Any]

    def delimiters(self, block: str) -> tuple[str, str]:
        """Give the texts that open and close a `solution`, a `test` or a `mark_scheme`."""
        return self.settings[f"begin_{block}_delimeter"], self.settings[f"end_{block}_delimeter"]

    def withholds(self, path: Path, folder: Path) -> bool:
        """Tell whether nbgrader keeps this file of an assignment's folder from students."""

        def matches(name: str, key: str) -> bool:
            return any(fnmatch.fnmatch(name, pattern) for pattern in self.settings[key])

        kilobytes = self.settings["max_file_size"]
        return (
            any(matches(part, "ignore") for part in path.relative_to(folder).parts)
            or not matches(path.name, "include")
            or bool(kilobytes and path.stat().st_size > 1000 * kilobytes)
        )


def read_nbgrader_config(folder: Path) -> Config:
    """Read Jupyter's folders of settings, and then the nearest such file above an assignment."""
    folder = folder.resolve()
    roots = (each for each in folder.parents if any((each / name).is_file() for name in _FILES))
    root, settings = next(roots, folder.parent.parent), dict(_DEFAULTS)
    for place in [*map(Path, reversed(jupyter_config_path())), root]:
        for file in filter(Path.is_file, (place / name for name in _FILES)):
            try:
                for key, value, adds in _settings_in(file):
                    value = [value] if isinstance(value, str) and key in _LISTS else value
                    settings[key] = [*settings[key], *value] if adds else value
            except (SyntaxError, ValueError, TypeError, AttributeError):
                raise GraderError(
                    f"{file} cannot be read without running it, so it is not known what students "
                    "may get. Write `ignore`, `include` and the delimiters as plain values."
                ) from None
    return Config(root, settings)


def _settings_in(file: Path) -> Iterator[tuple[str, Any, bool]]:
    """Give each setting that we use, with its value and whether that adds to the earlier one."""
    if file.suffix == ".json":
        for section in json.loads(file.read_bytes()).values():
            pairs = section.items() if isinstance(section, dict) else ()
            yield from ((key, value, False) for key, value in pairs if key in _DEFAULTS)
        return
    for node in ast.walk(ast.parse(file.read_bytes())):
        match node:
            case ast.Assign([ast.Attribute(_, key)], value) if key in _DEFAULTS:
                yield key, ast.literal_eval(value), False
            case ast.AugAssign(ast.Attribute(_, key), _, value) | ast.Expr(
                ast.Call(ast.Attribute(ast.Attribute(_, key), _), [*_, value])
            ) if key in _LISTS:
                yield key, ast.literal_eval(value), True
