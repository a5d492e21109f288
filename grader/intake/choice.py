"""Choose which of a student's files stands for each of the assignment's, by content and name."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import PurePosixPath

from grader.errors import Unreadable, some
from grader.intake.entries import MAX_UNPACKED_BYTES, Entry, Refused
from grader.intake.file_names import NOT_WORK, is_copy_of, stem, suffix
from grader.intake.spelling import slug, words_pattern
from grader.intake.wanted import RESEMBLES, Wanted, content
from grader.model.submission import Concern
from grader.notebook.file import MAX_BYTES
from grader.notebook.file_set import read_file
from grader.notebook.places import is_module
from grader.notebook.returned import ReturnedFeedback

MAX_EXAMINED = 200
_ARCHIVES = (".rar", ".7z", ".tar", ".gz", ".tgz")
_KINDS = {".pdf": "a PDF", ".html": "an HTML page", ".htm": "an HTML page", ".py": "a script"}
_KINDS |= dict.fromkeys(_ARCHIVES, "an archive, but not a zip")


@dataclass(frozen=True)
class Candidate:
    """A student's file, and the assignment's file that it fits best."""

    entry: Entry
    file: str
    named: int
    """How many parts at the end of its path are those of `file`."""
    resembles: frozenset[str] = frozenset()
    """The files whose starters it resembles."""
    resemblance: float = 0.0
    own_lines: int = 0
    is_worked: bool = True
    """It is neither empty nor the untouched starter."""
    digest: bytes | None = None
    error: Unreadable | None = None

    @property
    def is_recognised(self) -> bool:
        return bool(self.named or self.resembles)

    @property
    def root(self) -> tuple[str, ...]:
        """Give the folder that stands for the released one."""
        return self.entry.parts[: -max(self.named, 1)]

    @property
    def fault(self) -> str:
        named = isinstance(self.error, Refused)
        return str(self.error) if named else f"{self.entry.path}: {self.error}"


class Claim(IntEnum):
    """How strong a file's claim to be the answer is. Only the strongest compete."""

    NONE = 0
    STARTER = 1
    OTHER_WORK = 2
    ANSWER = 3


def choose_files(files: Sequence[Entry], wanted: Wanted) -> tuple[dict[str, Entry], list[Concern]]:
    """Give the student's copy of each file that is there, and any doubts. Raises `Unreadable`."""
    notebooks = [entry for entry in files if entry.is_notebook]
    if len(notebooks) == 1 and not wanted.is_set:  # Most are so, and need not be parsed yet.
        return dict.fromkeys(wanted.files, notebooks[0]), []
    ours = _without_other_assignments(files, wanted)
    found, is_complete = examine(ours, wanted)
    is_clone = any(entry.name == ".git" for entry in files)
    chosen, doubts = dict[str, Candidate](), list[Concern]()
    for file in wanted.files:
        ranked = _ranked(file, found, wanted, is_clone=is_clone)
        if ranked and ranked[0].error:
            doubts.append(Concern("damaged-file", ranked[0].fault))
        elif ranked:
            chosen[file] = ranked[0]
            doubts += _doubt_of_rivals(ranked[0], ranked[1:], wanted)
    if not chosen:
        returned = [each.fault for each in found if isinstance(each.error, ReturnedFeedback)]
        causes = [doubt.reason for doubt in doubts] or returned[:1]
        raise Unreadable(" ".join(causes) or _what_came_instead(files, wanted))
    for file in wanted.files:
        best = chosen.get(file)
        is_sure = best and best.is_worked and (is_complete or _mentions(best.entry, file))
        if not is_sure and (places := some(_where_it_may_be(file, ours, found, wanted), 5)):
            outcome = f"{best.entry.path} was graded" if best else f"`{file}` was not found"
            doubts.append(Concern("file-elsewhere", f"{outcome}, but the work may be in {places}."))
    return {file: each.entry for file, each in chosen.items()}, doubts


def examine(files: Sequence[Entry], wanted: Wanted) -> tuple[list[Candidate], bool]:
    """Read the files that could be the assignment's, and tell whether all fitted the limits."""
    code = [e for e in files if _files_of_its_kind(e, wanted) and not _is_given(e, wanted)]
    code.sort(key=lambda entry: not any(_mentions(entry, file) for file in wanted.files))
    found, budget = [], MAX_UNPACKED_BYTES
    for entry in code[:MAX_EXAMINED]:
        budget -= entry.size if entry.size <= MAX_BYTES else 0
        if budget >= 0:
            found.append(_candidate(entry, wanted))
    return found, len(found) == len(code)


def _candidate(entry: Entry, wanted: Wanted) -> Candidate:
    named = {file: _named(entry, file) for file in _files_of_its_kind(entry, wanted)}
    file = max(named, key=lambda file: (named[file], _mentions(entry, file)))
    try:
        said = content(read_file(file, entry.read(MAX_BYTES)))
    except Unreadable as error:
        # Its traceback would keep the file's bytes in memory.
        return Candidate(entry, file, named[file], error=error.with_traceback(None))
    shares = {file: wanted.resemblance(file, said) for file in named}
    resembles = frozenset(file for file, share in shares.items() if share >= RESEMBLES)
    file = max(resembles or [file], key=lambda file: (named[file], shares[file]))
    starter = wanted.files[file].lines
    return Candidate(
        entry,
        file,
        named[file],
        resembles,
        shares[file],
        digest=said.digest,
        own_lines=len(said.lines - starter),
        is_worked=bool(said.lines) and said.lines != starter,
    )


def _ranked(
    file: str, found: Sequence[Candidate], wanted: Wanted, *, is_clone: bool
) -> list[Candidate]:
    """List the candidates with the strongest claim to be this file, the likeliest first."""
    homes = {each.entry.parts[:-1] for each in found if file in each.resembles}

    def claim(each: Candidate) -> Claim:
        if not each.is_worked:
            return Claim.STARTER if each.resembles else Claim.NONE
        # A damaged notebook beside the starter may be the answer, and there is no telling.
        is_beside = each.error and each.entry.parts[:-1] in homes
        if each.is_recognised or is_beside or _mentions(each.entry, file):
            return Claim.ANSWER
        # A clone holds other work too. Elsewhere a notebook was handed in for a reason.
        return Claim.NONE if is_clone and not _is_at_home(each.entry, wanted) else Claim.OTHER_WORK

    own = [each for each in found if each.file == file and _may_stand_for_its_file(each, wanted)]
    strongest = max(map(claim, own), default=Claim.NONE)
    return sorted((each for each in own if claim(each) == strongest), key=_promise, reverse=True)


def _may_stand_for_its_file(each: Candidate, wanted: Wanted) -> bool:
    """Any notebook may be an assignment's only one. Of several files, it must show which it is."""
    if isinstance(each.error, ReturnedFeedback):
        return False
    is_only = each.entry.is_notebook and len(_files_of_its_kind(each.entry, wanted)) == 1
    return each.is_recognised or is_only


def _promise(each: Candidate) -> tuple[float, ...]:
    """Of notebooks, rank the fuller first. Of modules, Python would take the one with the name."""
    is_sound, resembles = each.error is None, each.file in each.resembles
    if is_module(each.file):
        exact = each.entry.name == PurePosixPath(each.file).name
        return is_sound, each.named, exact, resembles, -len(each.root), each.own_lines
    weight = each.own_lines if resembles else 1 + each.resemblance
    return is_sound, each.is_worked, resembles, weight * (1 + _mentions(each.entry, each.file) / 2)


def _doubt_of_rivals(best: Candidate, rest: Sequence[Candidate], wanted: Wanted) -> list[Concern]:
    rivals = [each for each in rest if each.is_worked and each.digest != best.digest]
    if is_module(best.file) and best.named and best.resembles:
        rivals = [each for each in rivals if each.named]  # No import reaches `loss_old.py`.
    what = f"file could be `{best.file}`" if wanted.is_set else "notebook could be the answer"
    others = some((each.entry.path for each in rivals), 5)
    reason = f"More than one {what}. {best.entry.path} was graded, and not {others}."
    return [Concern("several-candidates", reason)] if rivals else []


def _files_of_its_kind(entry: Entry, wanted: Wanted) -> list[str]:
    if entry.is_notebook:
        return [file for file in wanted.files if not is_module(file)]
    is_python = entry.kind != "folder" and suffix(entry.name) == ".py"
    return [file for file in wanted.files if is_python and is_module(file)]


def _named(entry: Entry, file: str) -> int:
    if not is_copy_of(f"{stem(entry.name)}.ipynb" if entry.is_notebook else entry.name, file):
        return 0
    folders, own = PurePosixPath(file).parts[:-1], entry.parts[:-1]
    return 1 + max(n for n in range(len(folders) + 1) if not n or own[-n:] == folders[-n:])


def _mentions(entry: Entry, file: str) -> bool:
    """Tell whether its name has this file's in it. `hw1` is not in `hw10`."""
    words = words_pattern(PurePosixPath(file).stem)
    return bool(re.search(rf"(?<![^\W_]){words}(?![^\W_])", entry.name, re.IGNORECASE))


def _is_given(entry: Entry, wanted: Wanted) -> bool:
    """Tell whether this is one of the course's other files, which may well look like a starter."""
    fits = max((_named(entry, file) for file in wanted.given), default=0)
    return fits > 0 and fits > max(_named(entry, file) for file in wanted.files)


def _is_at_home(entry: Entry, wanted: Wanted) -> bool:
    """Tell whether its folder has the assignment's name."""
    return len(entry.parts) > 1 and slug(entry.parts[-2]) == slug(wanted.name)


def _without_other_assignments(files: Sequence[Entry], wanted: Wanted) -> list[Entry]:
    """Beside NAME/NAME.ipynb, the folder of OTHER/OTHER.ipynb is another assignment's."""
    notebooks = [entry for entry in files if entry.is_notebook]
    courses = {entry.parts[:-2] for entry in notebooks if _is_at_home(entry, wanted)}
    others = {
        entry.parts[:-1]
        for entry in notebooks
        if entry.parts[:-2] in courses
        and entry.parts[-2:-1] == (stem(entry.name),)
        and not _is_at_home(entry, wanted)
        and all(_named(entry, file) < 2 for file in wanted.files)
    }
    return [entry for entry in files if entry.parts[:-1] not in others]


def _where_it_may_be(
    file: str, files: Sequence[Entry], found: Sequence[Candidate], wanted: Wanted
) -> Iterator[str]:
    """Name what was handed in, was not understood, and could hold the work on this file."""
    known = {each.entry: each for each in found if _may_stand_for_its_file(each, wanted)}
    for entry in files:
        if entry in known:
            if known[entry].file != file and file in known[entry].resembles:
                yield entry.path
        elif entry.kind == "refused" or suffix(entry.name) in _ARCHIVES:
            yield entry.path
        elif entry.kind == "file" and not _is_given(entry, wanted):
            same_kind = file in _files_of_its_kind(entry, wanted) and "checks" not in entry.parts
            same_name = slug(stem(file)) in slug(entry.name) and suffix(entry.name) not in NOT_WORK
            if same_kind or same_name:
                yield entry.path


def _what_came_instead(files: Sequence[Entry], wanted: Wanted) -> str:
    if refused := [entry for entry in files if entry.kind == "refused"]:
        return f"{refused[0].path} {refused[0].refusal}."
    kinds = {entry.path: _KINDS.get(suffix(entry.name)) for entry in files if entry.kind == "file"}
    came = some((f"{path} ({kind})" if kind else path for path, kind in kinds.items()), 5)
    only = f", only {came}" if came else ""
    if wanted.is_set:
        asked_for = some(wanted.files)
        return f"No file of the assignment was handed in{only}. Hand in {asked_for} in one zip."
    return f"No notebook was handed in{only}. Hand in the .ipynb file itself."
