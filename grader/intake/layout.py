"""Tell whether each path on the command line holds a class or one student's work."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from grader.errors import GraderError, Unreadable, some
from grader.intake import downloads, file_names, gradescope, modules, nbgrader
from grader.intake.choice import examine
from grader.intake.entries import TOOL_FOLDERS, Entry, Items, by_top, in_zip, inside, on_disk
from grader.intake.found import Found, could_be_graded, is_returned
from grader.intake.loose_files import read_loose_files
from grader.intake.spelling import slug
from grader.intake.wanted import Wanted
from grader.log import suppress_and_log
from grader.model.submission import Student
from grader.notebook.file import MAX_BYTES

FEW = 5
"""The most notebooks that a folder named among others may hold and be taken for a student's."""


def find(
    paths: Sequence[Path],
    wanted: Wanted,
    ignore: Sequence[Path],
    notices: list[str],
    users: Collection[str],
) -> list[list[Found]]:
    """The hand-ins of each place. Single submissions with one parent folder make one place.

    `users` holds the roster's Canvas ids, which settle a name that can be read in two ways.
    """
    ignored = {os.path.realpath(path) for path in ignore}
    places: list[list[Found]] = []
    singles: dict[Path, list[Entry]] = {}
    shown: dict[Path, str] = {}
    distinct = _distinct(paths)
    alone = len(paths) == 1
    listed = {path: on_disk(path, ignored) for path in distinct}
    classes = _classes(listed, wanted, alone=alone)
    for path, given in distinct.items():
        if path in classes:
            places.append(_read_place(classes[path], f"{_shown(given)}/", wanted, notices, users))
            continue
        if alone and (path.is_dir() or file_names.suffix(path.name) == ".zip"):
            notices.append(f"{_shown(given)} was read as the work of one student.")
        singles.setdefault(path.parent, []).extend(listed[path])
        shown[path.parent] = "" if given.parent == Path() else f"{_shown(given.parent)}/"
    for parent, entries in singles.items():
        items = by_top(entries)
        found = downloads.read_downloads(items, shown[parent], users)
        rest = [entry for each in items.values() for entry in each]
        if len(items) > 1 and _is_one_set(rest, wanted):
            notices.append(f"{some(items)} were read as the work of one student.")
            places.append([*found, Found(Student(parent.name), rest, shown[parent] or ".")])
            continue
        own = read_loose_files(items, shown[parent], notices)
        places.append(found + [_with_neighbours(each, parent, items) for each in own])
    return places


def _shown(path: Path) -> str:
    return path.as_posix().encode(errors="replace").decode()


def _distinct(paths: Sequence[Path]) -> dict[Path, Path]:
    """Each path once, absolute, with the way in which it was given."""
    distinct: dict[Path, Path] = {}
    for given in paths:
        if not os.path.lexists(given):
            raise GraderError(f"{given} does not exist. Name a notebook, a folder or a zip.")
        # A link that `handed-in/*` brought in is a student's. One named alone is the teacher's.
        follow = len(paths) == 1 and not file_names.is_notebook(given.name)
        real = follow or not given.is_symlink()
        distinct.setdefault(given.resolve() if real else given.parent.resolve() / given.name, given)
    return distinct


def _held(path: Path, entries: list[Entry], *, alone: bool) -> list[Entry] | None:
    """What a folder or a zip holds. None for anything that can only be one submission."""
    if not entries or downloads.is_download_name(path.name):
        return None
    if entries[0].kind == "refused" and len(entries[0].parts) == 1:
        if alone and path.is_dir():
            raise GraderError(f"{path} {entries[0].refusal}.")
        return None
    if path.is_dir():
        held = inside(entries)
        only = [entry for entry in held if could_be_graded([entry])]
        if len(only) == 1 and only[0].kind == "file" and len(only[0].parts) == 1:
            download = _held(path / only[0].name, only, alone=False) or []
            if _is_download(by_top(download)):
                return download
        return held
    if not entries[0].is_zip:
        return None
    try:
        return in_zip(path, str(path))
    except Unreadable as error:
        if alone:
            raise GraderError(f"{error} Download it again.") from error
        return None


def _is_download(items: Items) -> bool:
    return gradescope.is_gradescope(items) or any(map(downloads.is_download_name, items))


def _classes(
    listed: dict[Path, list[Entry]], wanted: Wanted, *, alone: bool
) -> dict[Path, list[Entry]]:
    """What each path holds, for the paths that hold a class and not one student's work."""
    classes = {}
    unsure = []
    lean: Counter[Path] = Counter()
    for path, entries in listed.items():
        if (held := _held(path, entries, alone=alone)) is None:
            continue
        gradable = [entry for entry in held if could_be_graded([entry])]
        is_download = _is_download(by_top(held)) or _is_download(by_top(inside(held)))
        is_one = not is_download and _is_one_students(path, held, gradable, wanted, alone=alone)
        lean[path.parent] += 1 if is_one or (len(gradable) == 1 and not is_download) else -1
        if is_one:
            continue
        if is_download or alone or len(gradable) > FEW:
            classes[path] = held
        else:
            unsure.append(path)
    # In `handed-in/*` a folder with two notebooks is a student's, because its neighbours are.
    for path in unsure:
        if lean[path.parent] < 2 and (path.is_dir() or lean[path.parent] < 1):
            classes[path] = _held(path, listed[path], alone=alone) or []
    return classes


def _is_one_students(
    path: Path, held: list[Entry], gradable: list[Entry], wanted: Wanted, *, alone: bool
) -> bool:
    """Whether a path is clearly one student's folder, clone or zip."""
    if wanted.is_set:
        return _is_one_set(held, wanted, alone=alone, packed=path.is_file()) or not (
            alone or gradable
        )
    asked_for = (
        file_names.is_copy_of(entry.name, name) for entry in held for name in wanted.hand_in
    )
    if path.is_file() and len(gradable) == 1 and any(asked_for):
        return True
    is_clone = any(entry.parts == (".git",) for entry in held)
    own = [entry for entry in gradable if _is_in_place(entry, wanted)]
    others = [e for e in gradable if e.parts[0] != "assignments" and not _is_in_place(e, wanted)]
    if alone:
        is_only = len(own) == 1 and all(map(is_returned, others))
        return is_only and (len(held) > 1 or path.is_file())
    return not gradable or (bool(own) and (is_clone or len(others) <= 1))


def _is_one_set(
    held: list[Entry], wanted: Wanted, *, alone: bool = True, packed: bool = False
) -> bool:
    """Whether these are one student's copies of an assignment's several files."""
    if not wanted.is_set:
        return False
    found = [each for each in examine(held, wanted)[0] if each.is_recognised]
    in_place = [e for e in found if all(f == "assignments" or wanted.is_named(f) for f in e.root)]
    zips = {e.parts for e in held if e.is_zip and e.name not in wanted.given}
    if own := {each.file for each in in_place if each.named and each.is_worked}:
        # One student may keep an old copy. A class may have one stray file among it.
        again = (
            e for e in found if e.file in own and e.is_worked and not (e.named and e in in_place)
        )
        copies = zips | {each.root or each.entry.parts for each in again}
        return len(copies) < (2 if alone else FEW)
    # A class has a file several times over, or has zips in which it may.
    if zips or not found:
        return False
    together = len({each.root for each in found}) == 1
    repeated = len({each.file for each in found}) < len(found)
    if repeated and not (together and any(each.named for each in found)):
        return False
    is_set = len(found) > 1 or bool(found[0].named)
    return not alone or (together and is_set and (packed or bool(in_place)))


def _is_in_place(entry: Entry, wanted: Wanted) -> bool:
    """Whether it is where a released folder or a course repository keeps the notebook."""
    *folders, name = entry.parts
    return wanted.is_named(file_names.stem(name)) and all(
        folder == "assignments" or wanted.is_named(folder) for folder in folders
    )


def _read_place(
    held: list[Entry], place: str, wanted: Wanted, notices: list[str], users: Collection[str]
) -> list[Found]:
    items = by_top(held)
    while wrapper := _wrapper(items, place, wanted):
        if beside := [name for name in items if name != wrapper and name not in TOOL_FOLDERS]:
            notices.append(f"Passed over, beside {place}{wrapper}: {some(beside)}.")
        items, place = by_top(inside(items[wrapper])), f"{place}{wrapper}/"
    if gradescope.is_gradescope(items):
        found = gradescope.read_gradescope(items, place)
    elif not _is_download(items) and nbgrader.is_nbgrader(items, place):
        found = nbgrader.read_nbgrader(items, place, wanted)
    else:
        found = downloads.read_downloads(items, place, users)
    return found + read_loose_files(items, place, notices)


def _wrapper(items: Items, place: str, wanted: Wanted) -> str | None:
    """The folder that holds the whole class, as zipping or unpacking a download makes one."""
    if "submitted" in items and items.keys() & {"nbgrader_config.py", "source", "release"}:
        return "submitted"
    holders = [name for name, entries in items.items() if could_be_graded(entries)]
    if len(holders) != 1 or _is_download(items):
        return None
    name = holders[0]
    within = by_top(inside(items[name]))
    if _is_download(within) or nbgrader.is_nbgrader(within, f"{name}/"):
        return name
    if items.keys() - TOOL_FOLDERS != {name} or ".git" in within:
        return None
    if _is_one_set(inside(items[name]), wanted):
        return None
    if _wrapper(within, place, wanted):
        return name
    students = [
        file_names.stem(each) for each, entries in within.items() if could_be_graded(entries)
    ]
    if len(students) < 2:
        return None
    # A student's own folder has the assignment in it by name, or a second notebook at most.
    if slug(name) in (slug(Path(place).stem), "submissions", "submitted"):
        return name
    if any(map(wanted.is_named, students)):
        return None
    return name if len(set(map(file_names.original, students))) > 2 or ".zip/" in place else None


def _with_neighbours(found: Found, parent: Path, given: Collection[str]) -> Found:
    """A notebook that was named by itself, with the modules beside it that it imports."""
    notebook = found.files[0] if found.files else None
    if notebook and notebook.name in given and notebook.is_notebook:
        with suppress_and_log(f"No module goes with {notebook.name}", Unreadable):
            code = notebook.read(MAX_BYTES)
            used = modules.imported(code, partial(_neighbour, parent, given))
            return replace(found, files=[*found.files, *used])
    return found


def _neighbour(parent: Path, given: Collection[str], name: str) -> list[Entry]:
    paths = (parent / each for each in (f"{name}.py", name) if each not in given)
    entries = [entry for path in paths if os.path.lexists(path) for entry in on_disk(path)]
    # A folder or a script that goes with a notebook is another student's.
    is_anothers = could_be_graded(entries) or os.path.lexists(parent / f"{name}.ipynb")
    return [] if is_anothers else entries
