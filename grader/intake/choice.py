"""Which of a student's files is the notebook to grade."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from grader.errors import Unreadable, some
from grader.intake import file_names, spelling
from grader.intake.entries import MB, Entry, in_zip
from grader.intake.spelling import slug
from grader.intake.wanted import RESEMBLES, Wanted, content
from grader.notebook.file import MAX_BYTES, read_notebook

MAX_UNPACKED_BYTES = 500 * MB
MAX_ZIP_NESTING = 2
MAX_ZIPS = 20
MAX_CANDIDATES = 50

_EMPTY = hashlib.sha256().digest()


@dataclass(frozen=True)
class Candidate:
    index: int
    entry: Entry
    digest: bytes | None
    """None when it cannot be read."""
    resemblance: float
    named: bool
    own_lines: int


def choose_notebook(files: Sequence[Entry], wanted: Wanted) -> tuple[int, tuple[str, ...]]:
    """Give the index of the likeliest notebook, and any doubt about it. Raises `Unreadable`."""
    notebooks = [index for index, entry in enumerate(files) if _is_candidate(entry)]
    if len(notebooks) < 2:
        return (notebooks[0] if notebooks else _disguised(files)), ()
    best, concerns = _likeliest(files, notebooks, wanted)
    return best.index, concerns


def unpack(files: Sequence[Entry]) -> list[Entry]:
    """The files, with each zip replaced by what it holds or by the reason why it was refused."""
    budget, zips = MAX_UNPACKED_BYTES, 0
    unpacked = list(files)
    for nesting in range(MAX_ZIP_NESTING + 1):
        packed, unpacked = unpacked, []
        for entry in packed:
            if entry.kind != "file" or file_names.suffix(entry.name) != ".zip":
                unpacked.append(entry)
                continue
            try:
                if nesting == MAX_ZIP_NESTING or zips == MAX_ZIPS or entry.size > budget:
                    raise Unreadable(
                        f"{entry.path} is over the limit for zips: {MAX_ZIPS} of them, "
                        f"{MAX_ZIP_NESTING} deep, {MAX_UNPACKED_BYTES // MB} MB in all."
                    )
                budget, zips = budget - entry.size, zips + 1
                members = in_zip(entry.read(MAX_UNPACKED_BYTES), entry.path)
                unpacked += [member.at(*entry.parts, *member.parts) for member in members]
            except Unreadable as error:
                refusal = str(error).removeprefix(f"{entry.path} ").removesuffix(".")
                unpacked.append(Entry(entry.parts, "refused", refusal=refusal))
    return unpacked


def _is_candidate(entry: Entry) -> bool:
    return entry.kind != "folder" and file_names.is_notebook(entry.name)


def _disguised(files: Sequence[Entry]) -> int:
    """The index of a notebook that has lost its extension. Else say what came instead."""
    plain = [
        i for i, entry in enumerate(files) if file_names.suffix(entry.name) in ("", ".json", ".txt")
    ]
    for index in plain[:5]:
        with suppress(Unreadable):
            if files[index].kind == "file":
                read_notebook(files[index].read(MAX_BYTES))
                return index
    if refused := [entry for entry in files if entry.kind == "refused"]:
        raise Unreadable(f"{refused[0].path} {refused[0].refusal}.")
    found = [_described(entry) for entry in files if entry.kind == "file"]
    instead = f", only {some(found, 5)}" if found else ""
    raise Unreadable(f"No notebook was handed in{instead}. Hand in the .ipynb file itself.")


def _described(entry: Entry) -> str:
    kinds = {".pdf": "a PDF", ".html": "an HTML page", ".htm": "an HTML page", ".py": "a script"}
    kinds |= dict.fromkeys((".rar", ".7z", ".tar", ".gz", ".tgz"), "an archive, but not a zip")
    kind = kinds.get(file_names.suffix(entry.name))
    return f"{entry.path} ({kind})" if kind else entry.path


def _likeliest(
    files: Sequence[Entry], notebooks: Sequence[int], wanted: Wanted
) -> tuple[Candidate, tuple[str, ...]]:
    candidates = _examine(files, notebooks, wanted)
    is_clone = any(entry.name == ".git" for entry in files)
    rivals = sorted(_rivals(candidates, wanted, is_clone=is_clone), key=_promise, reverse=True)
    best = rivals[0]
    passed = [
        each.entry.path for each in rivals[1:] if each.digest is None or each.digest != best.digest
    ]
    if not best.named:
        examined = {each.index for each in candidates}
        passed += [files[index].path for index in notebooks if index not in examined]
    if not passed:
        return best, ()
    return best, (
        f"More than one notebook could be the answer. {best.entry.path} was graded, "
        f"and not {some(passed, 5)}.",
    )


def _rivals(candidates: list[Candidate], wanted: Wanted, *, is_clone: bool) -> list[Candidate]:
    """The notebooks that could be the answer. At least one."""
    # Beside NAME/NAME.ipynb, OTHER/OTHER.ipynb is another assignment of the course.
    courses = {each.entry.parts[:-2] for each in candidates if _is_at_home(each.entry, wanted)}
    ours = [
        each
        for each in candidates
        if _is_at_home(each.entry, wanted)
        or each.entry.parts[:-2] not in courses
        or each.entry.parts[-2:-1] != (file_names.stem(each.entry.name),)
    ]
    starters = [each for each in ours if each.digest == wanted.starter.digest]
    worked = [each for each in ours if each.digest not in (wanted.starter.digest, _EMPTY)]
    homes = {each.entry.parts[:-1] for each in ours if each.resemblance >= RESEMBLES}
    alike = [
        each
        for each in worked
        if each.named
        or each.resemblance >= RESEMBLES
        # A damaged notebook may be the answer, and there is no telling.
        or (each.digest is None and each.entry.parts[:-1] in homes)
    ]
    # A clone holds other work too. Elsewhere a notebook was handed in for a reason.
    unlike = [each for each in worked if not is_clone or _is_at_home(each.entry, wanted)]
    return alike or unlike or starters or worked or ours


def _promise(candidate: Candidate) -> tuple[bool, bool, float]:
    resembles = candidate.resemblance >= RESEMBLES
    weight = candidate.own_lines if resembles else 1 + candidate.resemblance
    return candidate.digest is not None, resembles, weight * (1.5 if candidate.named else 1)


def _is_at_home(entry: Entry, wanted: Wanted) -> bool:
    """Whether its folder has the assignment's name."""
    return len(entry.parts) > 1 and slug(entry.parts[-2]) == slug(wanted.name)


def _mentions(entry: Entry, wanted: Wanted) -> bool:
    """Whether its name has the assignment's. `hw1` is not in `hw10`."""
    words = spelling.words_pattern(wanted.name)
    return bool(re.search(rf"(?<![^\W_]){words}(?![^\W_])", entry.name, re.IGNORECASE))


def _examine(files: Sequence[Entry], notebooks: Sequence[int], wanted: Wanted) -> list[Candidate]:
    candidates: list[Candidate] = []
    budget = MAX_UNPACKED_BYTES
    for index in sorted(notebooks, key=lambda each: not _mentions(files[each], wanted)):
        entry = files[index]
        budget -= entry.size if entry.size <= MAX_BYTES else 0
        if budget < 0 or len(candidates) == MAX_CANDIDATES:
            break
        named = _mentions(entry, wanted)
        try:
            said = content(read_notebook(entry.read(MAX_BYTES)))
        except Unreadable:
            candidates.append(Candidate(index, entry, None, 0.0, named, 0))
            continue
        resemblance = wanted.resemblance(said)
        own_lines = len(said.lines - wanted.starter.lines)
        candidates.append(Candidate(index, entry, said.digest, resemblance, named, own_lines))
    return candidates
