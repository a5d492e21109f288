"""Write the folder that students get."""

import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from grader.authoring import packaging
from grader.authoring.leaks import refuse_leaks
from grader.authoring.starter import starter_files
from grader.errors import GraderError, Unreadable
from grader.files import write_atomically
from grader.log import suppress_and_log
from grader.marking.prepared import PreparedAssignment
from grader.model.assignment import Assignment
from grader.model.rubric import is_hidden
from grader.notebook.file import Notebook
from grader.notebook.file_set import by_path, read_file
from grader.notebook.regions import find_regions, starter_of
from grader.student.public_checks import FILE, PublicChecks, pack_public_checks, read_public_checks
from grader.student.starter import starter_with_feedback

CHECKS = "checks"
_README = "README.md"


def release(assignment: Assignment, public_checks: PublicChecks, out: Path) -> None:
    """Write the folder, or raise `GraderError` if a secret would go out or work would be lost."""
    files, earlier = _files(assignment, public_checks), _earlier(out)
    _require_room(assignment, files, out, earlier)
    for name in _files_of(earlier).keys() - files.keys() if earlier else ():
        (out / name).unlink(missing_ok=True)
    for name in by_path(earlier.starter, earlier.name).keys() - files.keys() if earlier else ():
        if _is_starter(name, _content(out / name) or b"", earlier):
            (out / name).unlink()
    # A check that has since been hidden must not stay behind.
    for path in (out / CHECKS).rglob("*") if (out / FILE).exists() else ():
        if path.is_file() and path.relative_to(out).as_posix() not in files:
            path.unlink()
    for name, content in files.items():
        write_atomically(out / name, content)


def stale_files(assignment: Assignment, public_checks: PublicChecks) -> list[str]:
    """List the files of `assignments/NAME` that no longer match the course, if it was released.

    Pins and the reference's values are not compared: they differ from machine to machine.
    """
    prepared, folder = public_checks.prepared, f"assignments/{assignment.name}"
    out = assignment.course / folder
    starters = by_path(prepared.starter, prepared.name)
    if not any((out / name).exists() for name in starters):
        return []
    wanted = _files_of(prepared)
    # A starter without feedback cells is graded the same, so it need not be replaced.
    if not all(_has_text_of(n, _content(out / n) or b"", each) for n, each in starters.items()):
        wanted = starter_files(assignment, prepared) | wanted
    stale = [
        name
        for name, content in wanted.items()
        # With `--data`, the course's own files are as good.
        if _content(out / name)
        not in (content, _content(assignment.course / "data" / prepared.name / name) or content)
    ]
    earlier = _earlier(out)
    # One that cannot be read here is from another release, and has that release's wheel beside it.
    if not (out / FILE).exists() or (earlier and _rubric_of(earlier) != _rubric_of(prepared)):
        stale.append(FILE)
    return [f"{folder}/{name}" for name in stale]


def _rubric_of(prepared: PreparedAssignment) -> object:
    return prepared.checks, prepared.limits, prepared.check_files.keys()


def refuse_leaks_in(assignment: Assignment, public_checks: PublicChecks) -> None:
    """Look through what goes out. A file beside the checks that stays behind may hold anything."""
    hidden = {name: text for name, text in assignment.check_files.items() if is_hidden(name)}
    looked_at = replace(assignment, check_files=hidden | public_checks.prepared.check_files)
    refuse_leaks(looked_at, zlib.decompress(pack_public_checks(public_checks)))


def public_core(assignment: Assignment, public_checks: PublicChecks) -> dict[str, bytes]:
    """Give what it takes to install the tool and run the public checks, free of secrets."""
    refuse_leaks_in(assignment, public_checks)
    code = packaging.code_of(assignment, public_checks.prepared.check_files)
    return {
        FILE: pack_public_checks(public_checks),
        **packaging.installer(assignment, code, CHECKS),
    }


def _files(assignment: Assignment, public_checks: PublicChecks) -> dict[str, bytes]:
    prepared = public_checks.prepared
    about = [bytes(text) for name, text in assignment.data.items() if _is_readme(name)]
    public = [check for check in prepared.checks if not check.written]
    readme = packaging.form(
        "README.md",
        prepared=prepared,
        files=list(by_path(prepared.starter, prepared.name)),
        public=round(sum(check.points for check in public), 2),
        question=(public or prepared.checks)[0].question,
        second_dataset=public_checks.second_dataset,
        wheel=packaging.wheel_name(),
    )
    made = {
        **public_core(assignment, public_checks),
        _README: b"\n".join([readme, *about]),
        f"{CHECKS}/colab.txt": packaging.form("colab.txt", needs=packaging.needs_in_colab()),
        ".gitignore": packaging.form("gitignore"),
        ".gitattributes": packaging.form("gitattributes"),
        ".github/workflows/check.yml": packaging.form("check.yml"),
        ".gitlab-ci.yml": packaging.form("gitlab-ci.yml"),
    }
    taken = {name.casefold() for name in made}
    starters = by_path(prepared.starter, prepared.name)
    for name in (*assignment.data, *starters):
        if not _is_readme(name) and (
            name.casefold() in taken
            or (name in assignment.data and name.casefold() in map(str.casefold, starters))
            or name.split("/")[0] == CHECKS
        ):
            where = assignment.path_of(name) if name in starters else assignment.origin_of(name)
            raise GraderError(
                f"{where} has a name that the released folder needs for itself. Rename it."
            )
    return made | starter_files(assignment, prepared) | _files_of(prepared)


def checking_files(public_checks: PublicChecks) -> dict[str, bytes]:
    """Give the files of a released folder that `feedback` and the notebooks need."""
    return {FILE: pack_public_checks(public_checks), **_files_of(public_checks.prepared)}


def _files_of(prepared: PreparedAssignment) -> dict[str, bytes]:
    """Give the data and the public checks, by their paths in the folder."""
    return {
        **{
            name: bytes(text)
            for name, text in prepared.reference_runs[0].files.items()
            if not _is_readme(name)
        },
        **{f"{CHECKS}/{name}": text for name, text in prepared.check_files.items()},
    }


def _is_readme(name: str) -> bool:
    return name.casefold() == _README.casefold()


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _earlier(out: Path) -> PreparedAssignment | None:
    with suppress_and_log("No earlier release was read", OSError, GraderError):
        return read_public_checks(out).prepared
    return None


def _require_room(
    assignment: Assignment,
    files: Mapping[str, bytes],
    out: Path,
    earlier: PreparedAssignment | None,
) -> None:
    place, course, elsewhere = out.resolve(), assignment.course, "Release to another folder"
    private = [course / name for name in ("solutions", "autograder_tests", "data")]
    if course.is_relative_to(place) or any(map(place.is_relative_to, private)):
        raise GraderError(f"{out} holds the course's own files. {elsewhere}.")
    if earlier and earlier.name != assignment.name:
        raise GraderError(f"{out} is the released folder of {earlier.name}. {elsewhere}.")
    starters = by_path(assignment.reference, assignment.name)
    for name, content in files.items():
        if (there := _content(out / name)) in (None, content):
            continue
        if name in starters and not _is_starter(name, there or b"", earlier):
            raise GraderError(f"{out / name} has been worked in. {elsewhere}, or move it away.")
        if name not in starters and not (out / FILE).exists():
            raise GraderError(f"{out / name} would be overwritten. {elsewhere}, or move it away.")


def _is_starter(name: str, content: bytes, earlier: PreparedAssignment | None) -> bool:
    if earlier:
        versions = (
            by_path(each, earlier.name)
            for each in (earlier.starter, starter_with_feedback(earlier))
        )
        if starters := [files[name] for files in versions if name in files]:
            return any(_has_text_of(name, content, starter) for starter in starters)
        if content == earlier.reference_runs[0].files.get(name):  # It has gained its first region.
            return True
    try:
        notebook = read_file(name, content)
        return bool(find_regions(notebook)) and starter_of(notebook) == notebook
    except (Unreadable, GraderError):
        return False


def _has_text_of(name: str, content: bytes, notebook: Notebook) -> bool:
    try:
        cells = read_file(name, content).cells
    except Unreadable:
        return False
    return [(c.kind, c.source) for c in cells] == [(c.kind, c.source) for c in notebook.cells]
