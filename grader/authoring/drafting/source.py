"""Read a solved notebook or folder: its code, its regions, and the data files that it names."""

import ast
import fnmatch
import json
import os
import textwrap
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from grader.authoring.drafting.proposing import with_proposed_regions
from grader.errors import GraderError, Unreadable
from grader.files import Content, hold_files
from grader.model.assignment import DRAW
from grader.notebook.course_markers import OwnMarkers, holds_work, with_standard_markers
from grader.notebook.file import Notebook, linked_images
from grader.notebook.file_set import read_file, write_file
from grader.notebook.places import is_module
from grader.notebook.regions import find_regions
from grader.notebook.statements import imported_modules, tree_of


def read_source(
    source: Path, name: str, markers: OwnMarkers
) -> tuple[dict[str, Content], list[str]]:
    """Give an assignment's files by their paths in a course, and notes on what was changed."""
    folder = source if source.is_dir() else source.parent
    paths = {source.name: source} if source.is_file() else _code_in(folder)
    if not paths or not all(path.endswith((".ipynb", ".py")) for path in paths):
        raise GraderError(f"{source} is not a notebook, or a folder with notebooks or modules.")
    files = {path: _read(paths[path]) for path in paths}
    for module in _modules_used(files, folder):
        paths[module], files[module] = folder / module, _read(folder / module)
    marked = [path for path in files if _has_regions(files[path], paths[path], markers)]
    originals, data = dict(files), dict[str, Path]()
    notes = [f"The regions were proposed. Look at the markers in solutions/{name}."] * (not marked)
    for path, notebook in files.items():
        if not marked and not is_module(path):
            notebook = with_proposed_regions(notebook)
        if not is_module(path):
            notebook = _with_errors_caught(notebook, paths[path], markers, notes)
        files[path] = _with_data_beside(notebook, folder, data)
    worked = marked or [path for path in files if find_regions(files[path])]
    if not worked:
        raise GraderError(
            f"No answer was found in {source}. Put `# TODO (Question 1)` above the first answer "
            "and `# /TODO (Question 1)` below it."
        )
    lone = worked[0] if len(worked) == 1 and not is_module(worked[0]) else None
    own: dict[str, Content] = {
        f"{name}.ipynb" if path == lone else path: (
            paths[path].read_bytes() if each == originals[path] else write_file(path, each)
        )
        for path, each in files.items()
    }
    data |= {DRAW: folder / DRAW} if source.is_dir() and (folder / DRAW).is_file() else {}
    own |= hold_files(dict(_images(files, folder)))
    return {
        **{f"solutions/{name}/{path}": content for path, content in own.items()},
        **{f"data/{name}/{path}": content for path, content in hold_files(data).items()},
    }, notes


def _read(path: Path) -> Notebook:
    try:
        return read_file(path.name, path.read_bytes())
    except Unreadable as error:
        raise GraderError(f"{path}: {error}") from None


def _has_regions(notebook: Notebook, path: Path, markers: OwnMarkers) -> bool:
    try:
        return bool(find_regions(with_standard_markers(notebook, markers, str(path))))
    except GraderError as error:
        raise GraderError(f"{error}\nFor markers of your own, give --markers OPEN CLOSE.") from None


def _with_errors_caught(
    notebook: Notebook, path: Path, markers: OwnMarkers, notes: list[str]
) -> Notebook:
    """Put `try` around each given cell that was saved with an error, as it is there to show one."""
    cells = list(notebook.cells)
    for at, saved in enumerate(json.loads(path.read_bytes()).get("cells", ())):
        outputs = saved.get("outputs") or ()
        if any(output.get("output_type") == "error" for output in outputs):
            cell = cells[at]
            if holds_work(cell) and not _has_regions(Notebook((cell,)), path, markers):
                body = textwrap.indent(cell.source, "    ")
                caught = f"try:\n{body}\nexcept Exception as error:\n    print(repr(error))"
                cells[at] = replace(cell, source=caught)
                notes.append(f"Cell {at + 1} of {path.name} was saved with an error, now caught.")
    return Notebook(tuple(cells))


def _files_in(folder: Path, depth: int) -> dict[str, Path]:
    found = dict[str, Path]()
    for parent, folders, names in os.walk(folder):
        is_deepest = len(Path(parent).relative_to(folder).parts) >= depth
        folders[:] = [] if is_deepest else [f for f in folders if not f.startswith((".", "__"))]
        paths = (Path(parent, name) for name in names if name[0] != ".")
        found |= {path.relative_to(folder).as_posix(): path for path in paths}
    return dict(sorted(found.items()))


def _code_in(folder: Path) -> dict[str, Path]:
    every = _files_in(folder, 4)
    return {n: path for n, path in every.items() if n.endswith((".ipynb", ".py")) and n != DRAW}


def _code_of(notebook: Notebook) -> list[str]:
    return [cell.source for cell in notebook.cells if cell.kind == "code"]


def _modules_used(files: dict[str, Notebook], folder: Path) -> Iterator[str]:
    """Name the modules and packages in the folder that `files` import, also as `files` grows."""
    while True:
        sources = (source for notebook in files.values() for source in _code_of(notebook))
        tops = {name.partition(".")[0] for source in sources for name in imported_modules(source)}
        paths = (p for top in tops for p in (folder / f"{top}.py", *(folder / top).rglob("*.py")))
        new = {path.relative_to(folder).as_posix() for path in paths if path.is_file()} - {*files}
        if not new:
            return
        yield from sorted(new)


def _with_data_beside(notebook: Notebook, folder: Path, data: dict[str, Path]) -> Notebook:
    """Add the files that the code names to `data`. One from elsewhere is then opened by name."""
    near = {n: p for n, p in _files_in(folder, 2).items() if not n.endswith((".py", ".ipynb"))}
    cells = []
    for cell in notebook.cells:
        for text in _file_patterns(cell.source) if cell.kind == "code" else ():
            if text.startswith(("/", "..")) and os.path.isfile(folder / text):
                data[Path(text).name] = folder / text
                cell = replace(cell, source=cell.source.replace(text, Path(text).name))
            pattern = text.removeprefix("./").strip("/")
            data |= {
                name: path
                for name, path in near.items()
                if fnmatch.fnmatchcase(name, pattern) or fnmatch.fnmatchcase(path.name, pattern)
            }
        cells.append(cell)
    return Notebook(tuple(cells))


def _file_patterns(source: str) -> Iterator[str]:
    """Give the strings that may name a file, with `*` for what an f-string fills in."""
    for node in ast.walk(tree_of(source)):
        parts = node.values if isinstance(node, ast.JoinedStr) else [node]
        texts = [part.value if isinstance(part, ast.Constant) else "*" for part in parts]
        if all(isinstance(each, str) for each in texts):
            text = "".join(map(str, texts))
            is_definite = Path(text).suffix[1:].isalnum() or not {*text} & {*"*?["}
            if 2 < len(text) < 250 and is_definite and text.isprintable():
                yield text


def _images(files: dict[str, Notebook], folder: Path) -> Iterator[tuple[str, Path]]:
    cells = (cell for each in files.values() for cell in each.cells if cell.kind == "markdown")
    for link in (link for cell in cells for link in linked_images(cell.source)):
        if ".." not in link and not link.startswith("/") and os.path.isfile(folder / link):
            yield link, folder / link
