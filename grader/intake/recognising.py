"""Which of a student's files stands for each of the assignment's, where it has several."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from grader.errors import Unreadable, some
from grader.intake import file_names
from grader.intake.choice import MAX_UNPACKED_BYTES
from grader.intake.entries import Entry
from grader.intake.spelling import slug
from grader.intake.wanted import RESEMBLES, Content, Wanted, content
from grader.notebook.file import MAX_BYTES
from grader.notebook.file_set import read_file
from grader.notebook.places import is_module

MAX_EXAMINED = 200
_PACKED = (".rar", ".7z", ".tar", ".gz", ".tgz")


@dataclass(frozen=True)
class Recognised:
    """A student's file, and the assignment's file that it stands for."""

    index: int
    entry: Entry
    file: str
    named: int
    """How many parts at the end of its path are those of `file`."""
    resembles: frozenset[str] = frozenset()
    """The files whose starters it resembles."""
    own_lines: int = 0
    digest: bytes | None = None
    """None when it cannot be read."""
    fault: str = ""

    @property
    def root(self) -> tuple[str, ...]:
        """Give the folder that stands for the released one."""
        return self.entry.parts[: -max(self.named, 1)]


def choose_files(files: Sequence[Entry], wanted: Wanted) -> tuple[dict[str, int], tuple[str, ...]]:
    """Give the index of each file that is there, and any doubts. Raises `Unreadable` for none."""
    found, chosen, doubts = recognise(files, wanted), dict[str, Recognised](), list[str]()
    for file in wanted.files:
        ranked = sorted((each for each in found if each.file == file), key=_promise, reverse=True)
        doubts += (each.fault for each in ranked if each.fault)
        if readable := [each for each in ranked if not each.fault]:
            best = chosen[file] = readable[0]
            if rivals := [each.entry.path for each in readable if _is_rival(each, best)]:
                doubts.append(
                    f"More than one file could be `{file}`. {best.entry.path} was graded, "
                    f"and not {some(rivals, 5)}."
                )
    if not chosen:
        handed = some((entry.path for entry in files if entry.kind != "folder"), 5)
        refusals = [f"{entry.path} {entry.refusal}." for entry in files if entry.kind == "refused"]
        raise Unreadable(
            " ".join(doubts or refusals[:1])
            or f"No file of the assignment was handed in{f', only {handed}' if handed else ''}."
            f" Hand in {some(wanted.files)} in one zip."
        )
    for file in (file for file in wanted.files if file not in chosen):
        if places := list(_where_it_may_be(file, files, found, wanted)):
            doubts.append(f"`{file}` was not found, but may be in {some(places, 5)}.")
    return {file: each.index for file, each in chosen.items()}, tuple(doubts)


def recognise(files: Sequence[Entry], wanted: Wanted) -> list[Recognised]:
    """Find the files that stand for one of the assignment's, by content or else by name."""
    marks, found, budget = _telling_marks(wanted), [], MAX_UNPACKED_BYTES

    def is_named(entry: Entry) -> bool:
        return any(file_names.is_copy_of(entry.name, file) for file in wanted.files)

    code = [at for at, entry in enumerate(files) if _kind(entry) and not _is_given(entry, wanted)]
    for index in sorted(code, key=lambda at: not is_named(files[at]))[:MAX_EXAMINED]:
        entry = files[index]
        budget -= entry.size if entry.size <= MAX_BYTES else 0
        if budget >= 0 and (each := _examined(index, entry, wanted, marks)):
            found.append(each)
    return found


def _examined(
    index: int, entry: Entry, wanted: Wanted, marks: dict[str, Content]
) -> Recognised | None:
    named = {file: _named(entry, file) for file in wanted.files if file.endswith(_kind(entry))}
    if not named:
        return None
    try:
        said = content(read_file(_kind(entry), entry.read(MAX_BYTES)))
    except Unreadable as error:
        file = max(named, key=named.__getitem__)
        fault = str(error) if entry.path in str(error) else f"{entry.path}: {error}"
        return Recognised(index, entry, file, named[file], fault=fault) if named[file] else None
    shares = {file: _resemblance(file, marks[file], said) for file in named}
    resembles = frozenset(file for file, share in shares.items() if share >= RESEMBLES)
    file = max(named, key=lambda file: (file in resembles, named[file], shares[file]))
    if not (named[file] or resembles):
        return None
    own_lines = len(said.lines - wanted.files[file].lines) + len(
        wanted.files[file].lines - said.lines
    )
    return Recognised(index, entry, file, named[file], resembles, own_lines, said.digest)


def _kind(entry: Entry) -> str:
    if entry.kind == "folder":
        return ""
    return (
        ".ipynb"
        if file_names.is_notebook(entry.name)
        else ".py" * (file_names.suffix(entry.name) == ".py")
    )


def _named(entry: Entry, file: str) -> int:
    if not file_names.is_copy_of(entry.name, file):
        return 0
    folders, own = PurePosixPath(file).parts[:-1], entry.parts[:-1]
    return 1 + max(n for n in range(len(folders) + 1) if not n or own[-n:] == folders[-n:])


def _is_given(entry: Entry, wanted: Wanted) -> bool:
    """Tell whether this is one of the course's other files, which may well look like a starter."""
    fits = max((_named(entry, file) for file in wanted.given), default=0)
    return fits > max(_named(entry, file) for file in wanted.files)


def _telling_marks(wanted: Wanted) -> dict[str, Content]:
    """Give what each starter has and no other does, or all of it if that is nothing."""
    marks = {}
    for file, starter in wanted.files.items():
        others = [each for name, each in wanted.files.items() if name != file]
        lines = starter.lines.difference(*(each.lines for each in others))
        variables = starter.variables.difference(*(each.words for each in others))
        marks[file] = replace(starter, lines=lines or starter.lines, variables=variables)
    return marks


def _resemblance(file: str, marks: Content, said: Content) -> float:
    if not is_module(file):
        return Wanted(file, marks).resemblance(said)
    # A module that only uses the same names, as a test does, is no copy.
    wanted, defined = _definitions(marks), _definitions(said)
    return max(
        len(marks.lines & said.lines) / max(len(marks.lines), 1),
        len(wanted & defined) / max(len(wanted), 1),
    )


def _definitions(said: Content) -> set[str]:
    return {
        found[1] for line in said.lines if (found := re.match(r"(?:def|class) ([^\W_]\w*)", line))
    }


def _promise(each: Recognised) -> tuple[object, ...]:
    """Rank work above an untouched starter. Of modules, Python would take the one with the name."""
    resembles = each.file in each.resembles
    if is_module(each.file):
        exact = each.entry.name == PurePosixPath(each.file).name
        return each.own_lines > 0, each.named, exact, resembles, -len(each.root), each.own_lines
    return each.own_lines > 0, resembles, each.own_lines * (1.5 if each.named else 1)


def _is_rival(other: Recognised, best: Recognised) -> bool:
    if other.digest == best.digest:
        return False
    if best.file not in best.resembles:
        return True
    unused = is_module(best.file) and best.named and not other.named
    return other.own_lines > 0 and best.file in other.resembles and not unused


def _where_it_may_be(
    file: str, files: Sequence[Entry], found: Sequence[Recognised], wanted: Wanted
) -> Iterator[str]:
    """Name what was handed in, was not understood, and could hold a file that is missing."""
    known = {each.index: each for each in found}
    for index, entry in enumerate(files):
        if index in known:
            if known[index].file != file and file in known[index].resembles:
                yield entry.path
        elif entry.kind == "refused" or file_names.suffix(entry.name) in _PACKED:
            yield entry.path
        elif entry.kind == "file" and not _is_given(entry, wanted):
            same_kind = _kind(entry) and file.endswith(_kind(entry)) and "checks" not in entry.parts
            if same_kind or slug(file_names.stem(file)) in slug(entry.name):
                yield entry.path
