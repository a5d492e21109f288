"""Apply the settings of an otter assignment: its seed, its files and its total."""

import os
import re
from pathlib import Path
from typing import Any

from grader.authoring.importing.draft import Draft
from grader.authoring.importing.otter_tests import read_config
from grader.authoring.importing.source import add_data, files_in, is_points
from grader.protocol.library_data import LIBRARY_DATA

_USED = {
    "config_file",
    "files",
    "student_files",
    "autograder_files",
    "seed",
    "tests",
    "generate",
    "generate.seed",
    "generate.seed_variable",
    "generate.points",
    "generate.points_possible",
}
_SEED_LINE = re.compile(r"^(?P<code>.*?)[ \t]*# SEED[ \t]*$", re.MULTILINE)


def table(config: dict[str, Any], key: str) -> dict[str, Any]:
    return found if isinstance(found := config.get(key), dict) else {}


def with_config_file(draft: Draft, path: Path, config: dict[str, Any]) -> dict[str, Any]:
    """Add the settings of the file that the notebook names. Its own come first."""
    if not (name := config.get("config_file")):
        return config
    # otter looks for it from the folder in which it is run, which may be any above the notebook.
    for folder in path.resolve().parents:
        if (file := folder / str(name)).is_file():
            return read_config(file.read_text("utf-8", "replace"), str(file)) | config
    draft.faults.append(f"{path}: {name} is missing, so its files, seed and total are not known.")
    return config


def apply_settings(draft: Draft, path: Path, config: dict[str, Any]) -> None:
    generate = table(config, "generate")
    _hide_seed(draft, table(config, "seed"), generate)
    _add_files(draft, path, config)
    _scale_points(draft, generate.get("points_possible", generate.get("points")))
    if generate.get("score_threshold", generate.get("threshold")) is not None:
        draft.faults.append(f"{path}: otter's threshold gives all or nothing. Here points add up.")
    keys = {*map(str, config), *(f"generate.{key}" for key in generate)}
    if unused := sorted(keys - _USED):
        draft.remark(f"{path}: these settings are not used: {', '.join(unused)}.")


def _hide_seed(draft: Draft, own: dict[str, Any], generate: dict[str, Any]) -> None:
    """Have grading alone set the secret seed, and give the notebook the students' one."""
    variable = own.get("variable") or generate.get("seed_variable")
    seed = own.get("autograder_value") if own.get("variable") else generate.get("seed")
    if isinstance(seed, int):
        everything = f"__import__('numpy').random.seed({seed}); __import__('random').seed({seed})"
        draft.before_each_cell = f"{variable} = {seed}" if variable else everything
    for cell in draft.notebooks[0].cells:
        cell.source = _SEED_LINE.sub("" if draft.before_each_cell else r"\g<code>", cell.source)
        if own.get("variable"):
            setting = re.compile(rf"(?m)^([ \t]*{re.escape(str(variable))})[ \t]*=(?!=).*$")
            cell.source = setting.sub(rf"\1 = {own.get('student_value')}", cell.source)


def _scale_points(draft: Draft, possible: Any) -> None:
    tests = draft.notebooks[0].tests
    if is_points(possible) and (total := sum(test.points for test in tests)):
        for test in tests:
            test.points *= possible / total


def _add_files(draft: Draft, notebook: Path, config: dict[str, Any]) -> None:
    def listed(key: str) -> list[str]:
        names = config.get(key) or []
        return list(map(str, names if isinstance(names, list) else [names]))

    folder = notebook.parent
    for name in listed("autograder_files"):
        draft.remark(f"{folder / name} is left out: it is secret, and students get all the data.")
    supplied = [LIBRARY_DATA] if (folder / LIBRARY_DATA).is_dir() else []
    for name in dict.fromkeys([*listed("files"), *listed("student_files"), *supplied]):
        path = Path(os.path.abspath(folder / name))
        if not path.exists():
            draft.remark(f"{path} is missing. If students need it, add it to the data.")
        elif name in listed("student_files"):
            draft.remark(f"{path} is now data, so grading uses yours and not a student's.")
        # As in otter, a file keeps its path, and a folder only its own name.
        keeps_path = path.is_file() and not (Path(name).is_absolute() or ".." in Path(name).parts)
        for file in files_in(path):
            if not file.samefile(notebook):
                base = folder if keeps_path else path.parent
                add_data(draft, Path(os.path.relpath(file, base)).as_posix(), file)
