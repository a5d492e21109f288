"""From one student's files to the work that is graded."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path, PurePosixPath

from grader.errors import Unreadable, some
from grader.intake import file_names, modules
from grader.intake.choice import choose_notebook, unpack
from grader.intake.entries import Entry, inside, on_disk
from grader.intake.recognising import choose_files
from grader.intake.wanted import Wanted
from grader.model.submission import Concern, Work
from grader.notebook.file import MAX_BYTES


def choose_work(
    files: Sequence[Entry], wanted: Wanted
) -> tuple[Callable[[], Work], tuple[Concern, ...]]:
    """Give a reader for the work among these files, and any doubt about the choice."""
    try:
        unpacked = unpack(files)
        if wanted.files:
            chosen, doubts = choose_files(unpacked, wanted)
        else:
            notebook, doubts = choose_notebook(unpacked, wanted)
            chosen = {"": notebook}
        others, more = _choose_handed_in(unpacked, wanted)
    except Unreadable as error:
        return partial(_refuse, str(error)), ()
    return partial(_read, files, chosen, others), tuple(
        Concern("several-files", each) for each in (*doubts, *more)
    )


def read_one(path: Path, wanted: Wanted) -> Work:
    """Read the work in a notebook, folder or zip. Raises `Unreadable`."""
    entries = on_disk(path.resolve(strict=True))
    return choose_work(inside(entries) or entries, wanted)[0]()


def _choose_handed_in(files: Sequence[Entry], wanted: Wanted) -> tuple[dict[str, int], list[str]]:
    """Find the files that the task asks for, by their names."""
    chosen, doubts = {}, []
    for name in wanted.hand_in:
        named = [at for at, entry in enumerate(files) if file_names.is_copy_of(entry.name, name)]
        named.sort(key=lambda at: (not files[at].path.endswith(name), len(files[at].parts)))
        usable = [at for at in named if files[at].kind == "file" and files[at].size <= MAX_BYTES]
        # Two files that the task asks for may differ in their folders alone.
        usable = [
            at
            for at in usable
            if not any(
                files[at].path.endswith(other)
                for other in wanted.hand_in
                if not name.endswith(other)
            )
        ]
        if usable:
            chosen[name] = usable[0]
        if len(usable) > 1:
            others = some((files[at].path for at in usable[1:]), 5)
            doubts.append(f"{files[usable[0]].path} was read, and not {others}.")
        elif named and not usable:
            doubts.append(f"{files[named[0]].path} could not be read as `{name}`.")
    return chosen, doubts


def _read(files: Sequence[Entry], chosen: Mapping[str, int], others: Mapping[str, int]) -> Work:
    # Unpacked again, so that no student's zip stays in memory while the class waits.
    unpacked = unpack(files)
    if max([*chosen.values(), *others.values()]) >= len(unpacked):
        raise Unreadable("The files changed while the class was being graded.")
    own = {name: unpacked[at].read(MAX_BYTES) for name, at in chosen.items()}
    helpers = {name: unpacked[at].read(MAX_BYTES) for name, at in others.items()}
    for name, at in chosen.items():
        helpers |= _helpers(name, unpacked[at], own[name], unpacked)
    if "" in own:
        return Work(unpacked[chosen[""]].name, own[""], helpers)
    helpers = {path: content for path, content in helpers.items() if path not in own}
    return Work(", ".join(own), b"", helpers, own)


def _helpers(name: str, entry: Entry, code: bytes, files: Sequence[Entry]) -> dict[str, bytes]:
    """Give the modules that go with a file, by where they are once that is in its own place."""
    folders, home = PurePosixPath(name).parts[:-1], entry.parts[:-1]
    while folders and home[-1:] == folders[-1:]:
        folders, home = folders[:-1], home[:-1]
    found = modules.helpers(entry.at(*home, entry.name), code, files)
    return {"/".join([*folders, path]): content for path, content in found.items()}


def _refuse(cause: str) -> Work:
    raise Unreadable(cause)
