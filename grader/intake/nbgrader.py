"""Read nbgrader's tree: submitted/STUDENT/ASSIGNMENT/, with the time in timestamp.txt."""

from datetime import UTC

from grader.errors import GraderError, Unreadable, some
from grader.intake.entries import MB, TOOL_FOLDERS, Entry, Items, by_top, inside
from grader.intake.found import Found
from grader.intake.spelling import slug
from grader.intake.times import parse_time
from grader.intake.wanted import RESEMBLES, Wanted, content
from grader.log import suppress_and_log
from grader.model.submission import Student
from grader.notebook.file import MAX_BYTES, read_notebook

TIMESTAMP = "timestamp.txt"


def is_nbgrader(items: Items, place: str) -> bool:
    entries = [entry for own in items.values() for entry in own]
    depths = [len(entry.parts) for entry in entries if entry.is_notebook]
    stamped = {entry.parts[0] for entry in entries if entry.parts[2:] == (TIMESTAMP,)}
    by_name = f"/{place}".endswith("/submitted/") and not any(e.name == ".git" for e in entries)
    nested = 2 * depths.count(3) > len(depths) and 2 not in depths
    return 2 * len(stamped) > len(items) or (by_name and nested)


def read_nbgrader(items: Items, place: str, wanted: Wanted) -> list[Found]:
    """Remove the students' folders from `items`, and return their work on this assignment."""
    students = {
        name: by_top(inside(items.pop(name)))
        for name in list(items)
        if name not in TOOL_FOLDERS
        and (items[name][0].parts[1:] or items[name][0].kind == "folder")
    }
    folder = _assignment_folder(list(students.values()), place, wanted)
    found = []
    for name, own in students.items():
        entries = own.get(folder, [])
        refused = [entry for entry in entries if entry.kind == "refused"]
        files = inside(entries) or refused
        spelled = _timestamp(files)
        time = parse_time(spelled)
        found.append(
            Found(
                Student(name, ids={"nbgrader": name}),
                files,
                f"{place}{name}/{folder}",
                time and time.replace(tzinfo=time.tzinfo or UTC),
                "" if time else spelled,
            )
        )
    return found


def _timestamp(files: list[Entry]) -> str:
    for entry in files:
        if entry.parts == (TIMESTAMP,):
            with suppress_and_log("A time of submission was not read", Unreadable):
                return entry.read(MB).decode("utf-8-sig", "replace").strip()[:100]
    return ""


def _assignment_folder(students: list[Items], place: str, wanted: Wanted) -> str:
    """The folder that has this assignment's name or, failing that, its notebooks."""
    notebooks: dict[str, list[Entry]] = {}
    for own in students:
        for folder, entries in own.items():
            if len(entries[0].parts) > 1:
                held = notebooks.setdefault(folder, [])
                held += [entry for entry in entries if entry.is_notebook]
    fitting = [folder for folder in notebooks if slug(folder) == slug(wanted.name)] or [
        folder
        for folder, held in notebooks.items()
        if len(notebooks) == 1 or any(_resembles(entry, wanted) for entry in held[:10])
    ]
    if len(fitting) != 1:
        raise GraderError(
            f"{place} is an nbgrader tree, but which of its assignments is {wanted.name} is not "
            f"clear: {some(sorted(notebooks))}. Give the right folders that name."
        )
    return fitting[0]


def _resembles(entry: Entry, wanted: Wanted) -> bool:
    with suppress_and_log(f"{entry.path} was not compared", Unreadable):
        said = content(read_notebook(entry.read(MAX_BYTES)))
        return any(wanted.resemblance(file, said) >= RESEMBLES for file in wanted.files)
    return False
