"""Read a class of loose files, or of a folder or git clone for each student."""

from grader.errors import Unreadable, some
from grader.intake import file_names, modules
from grader.intake.entries import TOOL_FOLDERS, Entry, Items, inside
from grader.intake.found import Found, could_be_graded
from grader.log import log, suppress_and_log
from grader.model.submission import Student
from grader.notebook.file import MAX_BYTES


def read_loose_files(items: Items, place: str, notices: list[str]) -> list[Found]:
    """A hand-in for each folder, and one for each stem among the files."""
    owned: Items = {}
    sources: dict[str, str] = {}
    loose: set[str] = set()
    passed = []
    for name, entries in items.items():
        is_folder = len(entries[0].parts) > 1 or entries[0].kind == "folder"
        if name in TOOL_FOLDERS or (_is_hidden(name) and not could_be_graded(entries)):
            log.info("%s%s is hidden or a tool's, and nobody's work.", place, name)
            continue
        if (
            not is_folder
            and file_names.suffix(name) in file_names.NOT_WORK
            and not entries[0].is_notebook
        ):
            passed.append(name)
            continue
        is_bare_link = entries[0].kind == "refused" and not could_be_graded(entries)
        owner = name if is_folder or is_bare_link else file_names.stem(name)
        owned.setdefault(owner, []).extend(inside(entries) if is_folder else entries)
        if owner not in sources or could_be_graded(entries):
            sources[owner] = place + name
        if not is_folder and entries[0].is_notebook:
            loose.add(owner)
    if passed:
        notices.append(f"Passed over in {place or 'the call'}, as not work: {some(passed)}.")
    _share_modules(owned, loose, items, notices)
    return [Found(Student(owner), files, sources[owner]) for owner, files in owned.items()]


def _is_hidden(name: str) -> bool:
    return name.startswith(".")


def _share_modules(owned: Items, loose: set[str], items: Items, notices: list[str]) -> None:
    """Give a module that lies among loose notebooks to those that import it."""
    libraries = {
        owner: [*items.get(f"{owner}.py", ()), *items.get(owner, ())]
        for owner, files in owned.items()
        if any(map(modules.is_module, files)) and not could_be_graded(files)
    }
    shared: dict[str, Entry] = {}
    for owner in sorted(loose) if libraries else ():
        notebook = next(entry for entry in owned[owner] if entry.is_notebook)
        with suppress_and_log(f"No loose module goes with {owner}", Unreadable):
            code = notebook.read(MAX_BYTES)
            used = modules.imported(code, lambda name: libraries.get(name, ()))
            owned[owner] += used
            shared |= {entry.parts[0]: entry for entry in used}
    for name in shared:
        owned.pop(name.removesuffix(".py"), None)
    if shared:
        notices.append(
            f"Taken as modules of the notebooks that import them: {some(sorted(shared))}."
        )
