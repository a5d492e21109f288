"""Running `grader grade` in the container, on this machine's files."""

import csv
import io
import os
import posixpath
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path, PurePath

from grader.container.image import ensure_image
from grader.errors import GraderError
from grader.files import write_files
from grader.intake.file_names import is_notebook
from grader.model.assignment import DRAW, Assignment

_COURSE, _HOST = "/private/course", "/private/host"
_CACHE = "type=volume,source=notebook-grader-cache,target=/root/.cache"
_GRADERS_OWN_STATUSES = (0, 1, 2, 130)


def grade_in_container(
    program: str,
    assignment: Assignment,
    submissions: Sequence[Path],
    out: Path,
    roster: Path | None,
    options: Sequence[str],
    tell: Callable[[str], None],
) -> int:
    """Grade without a network, and give the exit status. Only `out` can be written."""
    for path in filter(None, [*submissions, roster]):
        if not os.path.lexists(path):
            raise GraderError(f"{path} does not exist. Correct the name.")
    tell(f"Grading in a container, with {program}.")
    image = ensure_image(program, assignment, tell)
    places = [_place_of(path, alone=len(submissions) == 1) for path in submissions]
    out, roster = out.resolve(), roster and roster.resolve()
    out.mkdir(parents=True, exist_ok=True)
    # A notebook's modules lie beside it, and a link is left for the grader to refuse.
    folders = {p if p.is_dir() and not p.is_symlink() else p.parent for p in places}
    read = sorted({*folders, *filter(None, [roster])} - {out})
    arguments = ["grade", f"--course={_COURSE}", f"--out={_from_here(out)}", *options]
    arguments += [f"--roster={_from_here(roster)}"] if roster else []
    arguments += ["--", assignment.name, *map(_from_here, places)]
    with tempfile.TemporaryDirectory(prefix="grader-course-") as course:
        _copy_assignment(assignment, Path(course))
        settings = [
            _mount(Path(course).resolve(), _COURSE, "readonly"),
            *(_mount(path, _inside(path), "readonly") for path in read),
            _mount(out, _inside(out)),
            f"--mount={_CACHE}",
            "--network=none",
            # Under SELinux, the other way is to change the labels of the user's files.
            "--security-opt=label=disable",
            f"--env=COLUMNS={shutil.get_terminal_size().columns}",
            *(["--tty"] if sys.stdout.isatty() and sys.stderr.isatty() else []),
        ]
        return _run(program, [*settings, image, _inside(Path.cwd()), _inside(out), *arguments])


def _place_of(given: Path, alone: bool) -> Path:
    """Follow a link only where intake does: one that `handed-in/*` brought in is a student's."""
    if given.is_symlink() and (not alone or is_notebook(given.name)):
        return given.parent.resolve() / given.name
    return given.resolve()


def _copy_assignment(assignment: Assignment, course: Path) -> None:
    """Write it as it was loaded, with `--data` applied. The course's links would lead nowhere."""
    solutions = f"solutions/{assignment.name}"
    shutil.copytree(assignment.course / solutions, course / solutions)
    draw = {} if assignment.draw is None else {DRAW: assignment.draw}
    data = {path: each for path, each in assignment.data.items() if path not in assignment.given}
    write_files(course / "data" / assignment.name, data | draw)
    (course / assignment.checks_folder).mkdir(parents=True)
    write_files(course / assignment.checks_folder, assignment.check_files)


def _inside(path: PurePath) -> str:
    """Mirror this machine's folders, so that a relative path means the same on both sides."""
    drive = "".join(filter(str.isalnum, path.drive))
    return posixpath.normpath(posixpath.join(_HOST, drive, *path.parts[1:]))


def _from_here(path: Path) -> str:
    return posixpath.relpath(_inside(path), _inside(Path.cwd()))


def _mount(source: Path, target: str, *flags: str) -> str:
    """Both programs read this option as a row of CSV, so a comma in a name stays in it."""
    row = io.StringIO()
    csv.writer(row).writerow(["type=bind", f"source={source}", f"target={target}", *flags])
    return f"--mount={row.getvalue()}".removesuffix("\r\n")


def _run(program: str, arguments: Sequence[str]) -> int:
    name = f"notebook-grader-{secrets.token_hex(6)}"
    command = [program, "run", "--rm", f"--name={name}", *arguments]
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True) as run:
            try:
                status = run.wait()
            except KeyboardInterrupt:
                # The grader inside then stores what it has, and hands the results over.
                subprocess.run([program, "stop", "--time=60", name], capture_output=True)
                run.wait()
                raise
    finally:
        signal.signal(signal.SIGTERM, previous)
    if status not in _GRADERS_OWN_STATUSES:
        raise GraderError(
            f"The container ended with status {status}: see the lines above. Check that "
            f"{Path(program).name} has enough memory, and may read these folders."
        )
    return status
