"""Read the work that is graded out of one student's files."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path, PurePosixPath

from grader.errors import Unreadable, some
from grader.intake import modules
from grader.intake.choice import choose_files
from grader.intake.entries import Entry, inside, on_disk, unpack
from grader.intake.file_names import is_copy_of
from grader.intake.wanted import Wanted
from grader.log import log
from grader.model.submission import Concern, Work
from grader.notebook.file import MAX_BYTES


def choose_work(
    files: Sequence[Entry], wanted: Wanted, source: str = "The work"
) -> tuple[Callable[[], Work], tuple[Concern, ...]]:
    """Give a reader for the work among these files, and any doubt about the choice."""
    unpacked = unpack(files)
    try:
        code, doubts = choose_files(unpacked, wanted)
    except Unreadable as error:
        return partial(_refuse, str(error)), ()
    others, more = _choose_handed_in(unpacked, wanted)
    chosen = code | others
    unused = (e.path for e in unpacked if e not in chosen.values() and not modules.is_module(e))
    if passed_over := some(unused, 50):
        graded = some(entry.path for entry in chosen.values())
        log.info("%s: took %s, and passed over %s.", source, graded, passed_over)
    # Only places are kept, so that no student's zip stays in memory while the class waits.
    places = {name: unpacked.index(entry) for name, entry in chosen.items()}
    return partial(_read, files, places, wanted), (*doubts, *more)


def read_one(path: Path, wanted: Wanted) -> Work:
    """Read the work in a notebook, folder or zip. Raises `Unreadable`."""
    entries = on_disk(path.resolve(strict=True))
    return choose_work(inside(entries) or entries, wanted)[0]()


def _choose_handed_in(
    files: Sequence[Entry], wanted: Wanted
) -> tuple[dict[str, Entry], list[Concern]]:
    """Find the files that the task asks for besides the code, by their names."""
    chosen, doubts = {}, []
    for name in wanted.hand_in:
        named = [entry for entry in files if is_copy_of(entry.name, name)]
        named.sort(key=lambda entry: (not entry.path.endswith(name), len(entry.parts)))
        # Two files that the task asks for may differ in their folders alone.
        others = tuple(other for other in wanted.hand_in if not name.endswith(other))
        usable = [
            entry
            for entry in named
            if entry.kind == "file" and entry.size <= MAX_BYTES and not entry.path.endswith(others)
        ]
        if usable:
            chosen[name] = usable[0]
        if rivals := some((entry.path for entry in usable[1:]), 5):
            reason = f"{usable[0].path} was read, and not {rivals}."
            doubts.append(Concern("several-candidates", reason))
        elif named and not usable:
            reason = f"{named[0].path} could not be read as `{name}`."
            doubts.append(Concern("damaged-file", reason))
    return chosen, doubts


def _read(files: Sequence[Entry], places: Mapping[str, int], wanted: Wanted) -> Work:
    unpacked = unpack(files)
    if max(places.values()) >= len(unpacked):
        raise Unreadable("The files changed while the class was being graded.")
    helpers = {name: unpacked[at].read(MAX_BYTES) for name, at in places.items()}
    own = {name: helpers[name] for name in wanted.files if name in places}
    for name, code in own.items():
        helpers |= _helpers(name, unpacked[places[name]], code, unpacked)
    helpers = {path: content for path, content in helpers.items() if path not in own}
    if wanted.is_set:
        return Work(", ".join(own), b"", helpers, own)
    (name,) = own
    return Work(unpacked[places[name]].name, own[name], helpers)


def _helpers(name: str, entry: Entry, code: bytes, files: Sequence[Entry]) -> dict[str, bytes]:
    """Give the modules that go with a file, by where they are once that is in its own place."""
    folders, home = PurePosixPath(name).parts[:-1], entry.parts[:-1]
    while folders and home[-1:] == folders[-1:]:
        folders, home = folders[:-1], home[:-1]
    found = modules.helpers(entry.at(*home, entry.name), code, files)
    return {"/".join([*folders, path]): content for path, content in found.items()}


def _refuse(cause: str) -> Work:
    raise Unreadable(cause)
