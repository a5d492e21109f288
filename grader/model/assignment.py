"""A course's folders, and one assignment read from them."""

import difflib
import os
import re
import tomllib
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import msgspec

from grader.errors import GraderError
from grader.files import Content, hold_files
from grader.model.rubric import checks_folder_of
from grader.model.settings import Settings
from grader.model.solution_folder import is_part, read_solution_folder
from grader.notebook.file import Notebook, read_notebook, write_notebook
from grader.notebook.file_set import has_named_files
from grader.notebook.regions import starter_of
from grader.notebook.statements import common_libraries

DRAW = "draw.py"
MAX_DATA_BYTES = 1_000_000_000

_T = TypeVar("_T")
_Wanted = Callable[[str, Collection[str]], bool]


@dataclass(frozen=True)
class Assignment:
    course: Path
    name: str
    settings: Settings
    reference: Notebook
    """The cells of all the files that hold regions."""
    check_files: dict[str, bytes]
    data: dict[str, Content]
    """What students get and do not work in: the data, and the `given` files."""
    draw: bytes | None
    """The code that makes the hidden data. Without it, the released data alone is used."""
    solution_cells: frozenset[int] = frozenset()
    """The reference's cells, counted from 1, that its metadata marks as secret."""
    given: dict[str, bytes] = field(default_factory=dict)
    """The files of `solutions/NAME` that hold no region, as they are saved there."""
    handed_in: dict[str, bytes] = field(default_factory=dict)
    """The reference's own copies of the files that students hand in."""

    @property
    def starter(self) -> Notebook:
        return starter_of(self.reference)

    @property
    def libraries(self) -> tuple[str, ...]:
        """List the common libraries that any of its code names."""
        files = {**self.data, **self.given, **self.handed_in, **self.check_files}
        modules = [bytes(each) for name, each in files.items() if name.endswith(".py")]
        cells = [cell.source for cell in self.reference.cells if cell.kind == "code"]
        named = {*common_libraries([*cells, *(each.decode(errors="replace") for each in modules)])}
        if self.settings.limits.seconds:  # It may be too short for a student to import this.
            named.add("sklearn")
        return tuple(sorted(named))

    @property
    def reference_file(self) -> str:
        """Name the one notebook, or else the folder of the files."""
        return f"solutions/{self.name}" if has_named_files(self.reference) else self.path_of("")

    def path_of(self, file: str) -> str:
        """Say where in the course a cell's file is."""
        return f"solutions/{self.name}/{file or f'{self.name}.ipynb'}"

    def origin_of(self, name: str) -> str:
        """Say where in the course a file of `data` is."""
        return self.path_of(name) if name in self.given else f"data/{self.name}/{name}"

    @property
    def checks_folder(self) -> str:
        return checks_folder_of(self.name)


def find_course(given: Path | None = None) -> Path:
    here = (given or Path.cwd()).resolve()
    for folder in [here] if given else [here, *here.parents]:
        if (folder / "solutions").is_dir() and (folder / "autograder_tests").is_dir():
            return folder
    what = f"{given} is not a course" if given else f"No course was found in or above {here}"
    raise GraderError(
        f"{what}: a course has the folders `solutions` and `autograder_tests`. "
        "Name one with --course DIR, or make one with `grader init DIR`."
    )


def assignment_names(course: Path) -> list[str]:
    folders = (course / "solutions").iterdir()
    return sorted(path.name for path in folders if path.is_dir() and path.name[0] not in "._")


def load_assignment(course: Path, name: str, data: Path | None = None) -> Assignment:
    """Raises `GraderError`, with the file and the repair, for whatever is wrong with it."""
    names = assignment_names(course)
    matching = [each for each in names if each.casefold() == Path(name).stem.casefold()]
    if name not in names and len(matching) != 1:
        raise GraderError(
            f"{course} has no assignment {name!r}. It has: {', '.join(names) or 'none'}."
        )
    name = name if name in names else matching[0]
    settings = read_toml(course, f"solutions/{name}/assignment.toml", Settings)
    if not all(text.strip() and "\n" not in text for text in settings.markers or ()):
        raise GraderError(
            f"solutions/{name}/assignment.toml: each of `markers` must be one line of text, "
            'as in markers = ["# BEGIN TASK", "# END TASK"].'
        )
    home = course / "solutions" / name
    handed_in = _files(home, lambda path, _: path in settings.hand_in)
    parts = _files(home, lambda path, every: is_part(path, every) and path not in handed_in)
    if not parts:
        raise GraderError(
            f"solutions/{name}/{name}.ipynb is missing. `grader new NAME` makes an example of it."
        )
    solution = read_solution_folder(parts, name, settings)
    files = _data_files(course / "data" / name)
    draw = bytes(files.pop(DRAW)) if DRAW in files else None
    _require_one_owner(name, settings, parts, files)
    if data:
        files = _instructors_own(data, files, name)
    for path, content in solution.given.items():
        # Saved outputs may show what the answers come to.
        files[path] = write_notebook(read_notebook(content)) if path.endswith(".ipynb") else content
    checks = _files(course / checks_folder_of(name))
    return Assignment(
        course,
        name,
        settings,
        solution.reference,
        checks,
        files,
        draw,
        solution.solution_cells,
        solution.given,
        handed_in,
    )


def _require_one_owner(
    name: str, settings: Settings, parts: Collection[str], data: Collection[str]
) -> None:
    """Refuse a name that stands for two files, since one would take the other's place."""
    for path in sorted({*parts} & {*data}):
        raise GraderError(
            f"solutions/{name}/{path} and data/{name}/{path} would be one file in a student's "
            "folder. Remove the one among the data."
        )
    for path in settings.hand_in:
        if path in data or not re.fullmatch(r"\w[\w .-]*(/\w[\w .-]*)*(?<!\.py)(?<!\.ipynb)", path):
            raise GraderError(
                f"solutions/{name}/assignment.toml: `hand_in` cannot hold {path!r}. Name a file "
                'that is not code and not among the data, as in hand_in = ["predictions.csv"].'
            )


def read_toml(course: Path, where: str, kind: type[_T]) -> _T:
    try:
        return msgspec.convert(
            tomllib.loads(_read(course, where).decode("utf-8-sig")), kind, str_keys=True
        )
    except UnicodeDecodeError:
        raise GraderError(f"{where} is not UTF-8 text. Save it again as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise GraderError(f"{where} is not valid TOML: {error}. Correct that line.") from None
    except msgspec.ValidationError as error:
        raise GraderError(f"{where}: {_in_plain_words(str(error), kind)}") from None


def _in_plain_words(error: str, kind: type) -> str:
    error = error.replace(" - at `$.", ", in `")
    if unknown := re.match(r"Object contains unknown field `(.*?)`(.*)", error):
        schemas = msgspec.json.schema(kind).get("$defs", {}).values()
        keys = {key for schema in schemas for key in schema.get("properties", ())} - {unknown[1]}
        close = difflib.get_close_matches(unknown[1].lower(), keys, 1)
        repair = f"Did you mean `{close[0]}`?" if close else "Remove it, or move it to its table."
        return f"unknown key `{unknown[1]}`{unknown[2]}. {repair}"
    if missing := re.match(r"Object missing required field `(.*?)`(.*)", error):
        return f"the key `{missing[1]}` is missing{missing[2]}. Add it."
    return f"{error}."


def _read(course: Path, where: str) -> bytes:
    try:
        return (course / where).read_bytes()
    except FileNotFoundError:
        raise GraderError(
            f"{where} is missing. `grader new NAME` makes an example of it."
        ) from None
    except OSError as error:
        raise GraderError(f"{where} cannot be read: {error.strerror}.") from None


def _files(folder: Path, wanted: _Wanted = lambda name, every: True) -> dict[str, bytes]:
    return {name: bytes(content) for name, content in _data_files(folder, wanted).items()}


def _data_files(folder: Path, wanted: _Wanted = lambda name, every: True) -> dict[str, Content]:
    """Take in the files below a folder. `wanted` is given each one's path, and all the paths."""
    paths = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__"))]
        paths += [Path(parent, name) for name in names if name[0] != "." and name[-1] != "~"]
    every = {path.relative_to(folder).as_posix(): path for path in sorted(paths)}
    chosen = {name: path for name, path in every.items() if wanted(name, every)}
    try:
        if sum(path.stat().st_size for path in chosen.values()) > MAX_DATA_BYTES:
            raise GraderError(f"{folder} holds over {MAX_DATA_BYTES // 10**6:,} MB. Use less data.")
        return hold_files(chosen)
    except OSError as error:
        raise GraderError(f"{error.filename} cannot be read: {error.strerror}.") from None


def _instructors_own(folder: Path, released: dict[str, Content], name: str) -> dict[str, Content]:
    """Replace released files with their namesakes. Nothing else in the folder is taken."""
    if not folder.is_dir():
        raise GraderError(f"--data {folder} is not a folder.")
    try:
        own = hold_files({file: folder / file for file in released if (folder / file).is_file()})
    except OSError as error:
        raise GraderError(f"{error.filename} cannot be read: {error.strerror}.") from None
    data = [file for file in released if not file.lower().startswith("readme")]
    if data and own.keys().isdisjoint(data):
        raise GraderError(
            f"--data {folder} lacks {', '.join(data)}, so it would replace nothing. Give your "
            f"files the names that they have in data/{name}."
        )
    # Once all the data is replaced, the course's README describes none of it.
    return own if own.keys() >= set(data) else released | own
