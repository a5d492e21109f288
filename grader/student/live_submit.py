"""`grader.submit()`: hand in from a notebook, and make sure that the file is what is on screen."""

import getpass
import importlib
import json
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import DisplayHandle

from grader.errors import GraderError
from grader.model.submission import Work
from grader.notebook.file_set import has_named_files
from grader.notebook.regions import is_feedback_line
from grader.student import submitting
from grader.student.own_work import find_notebook, read_folder, read_work, work_beside
from grader.student.public_checks import PublicChecks, find_folder, read_public_checks

SAVE_SECONDS = 3.0
_ASK = "Paste your personal link from the course. It is kept outside the notebook: "
# JupyterLab and Notebook 7 have this button on each notebook. The pause lets the output arrive.
_PRESS_SAVE = """setTimeout(() => element.closest(".jp-NotebookPanel")
    ?.querySelector('[data-command="docmanager:save"]')?.click(), 100); // """


def submit_from_notebook() -> None:
    """It raises nothing, as `feedback` does not."""
    shell: Any = get_ipython()
    try:
        if shell is None:
            raise GraderError("`grader.submit` is for a notebook. Here, use `grader submit`.")
        folder = find_folder(Path(), Path(shell.starting_dir))
        public_checks = read_public_checks(folder)
        work = _work_on_screen(folder, public_checks, shell)
        ask = (lambda: getpass.getpass(_ASK)) if _can_ask(shell) else None
        client, reply = submitting.hand_in(folder, public_checks.prepared.name, work, ask)
    except GraderError as error:
        print(error, file=sys.stderr)
        return
    print(*submitting.receipt_lines(client, reply), sep="\n", flush=True)
    shown = DisplayHandle()
    shown.display({"text/plain": reply.progress}, raw=True)
    reply = client.wait(
        reply,
        submitting.WAIT_SECONDS,
        lambda latest: shown.update({"text/plain": latest.progress}, raw=True),
    )
    feedback = {"text/html": reply.html, "text/plain": reply.text}
    shown.update(feedback if reply.text else {"text/plain": reply.progress}, raw=True)


def _can_ask(shell: Any) -> bool:
    request = getattr(shell, "parent_header", None)
    return not request or bool(request.get("content", {}).get("allow_stdin"))


def _work_on_screen(folder: Path, public_checks: PublicChecks, shell: Any) -> Work:
    prepared = public_checks.prepared
    if "google.colab" in sys.modules:
        return _work_in_colab(folder, public_checks)
    saved = _saved_by_the_page(folder)
    if has_named_files(prepared.starter):
        work, doubts = read_folder(folder, public_checks)
        for doubt in doubts:
            print(doubt.reason, file=sys.stderr)
        files, where = list(work.files.values()), folder
    else:
        where = saved or find_notebook(folder, public_checks)
        work = read_work(where, where.name, prepared.hand_in)
        files = [work.notebook]
    if saved is None:
        if _has_unsaved_cells(files, shell.history_manager.input_hist_raw):
            raise GraderError(
                "Nothing was handed in: this notebook is unsaved. Cells that you have run are not "
                f"in {work.filename}. Save it (Ctrl+S), and run this cell again."
            )
        at = f" at {datetime.fromtimestamp(where.stat().st_mtime):%H:%M:%S}" * where.is_file()
        print(f"Sending {work.filename} as last saved{at}. What you typed since is not in it.")
    return work


def _saved_by_the_page(folder: Path) -> Path | None:
    """Have the page save itself, and find its file by a word that only this run has shown."""
    word, shown, started = secrets.token_hex(8), DisplayHandle(), time.time()
    shown.display({"application/javascript": _PRESS_SAVE + word, "text/plain": ""}, raw=True)
    try:
        while time.time() < started + SAVE_SECONDS:
            time.sleep(0.05)
            for file in {*folder.glob("*.ipynb"), *Path.cwd().glob("*.ipynb")}:
                with suppress(OSError, ValueError):  # It may be half written.
                    is_new = file.stat().st_mtime > started - SAVE_SECONDS
                    if is_new and word.encode() in (text := file.read_bytes()) and json.loads(text):
                        return file
        return None
    finally:
        shown.update({"text/plain": ""}, raw=True)


def _has_unsaved_cells(files: list[bytes], ran: list[str]) -> bool:
    """Tell whether code has run, since the last run that a file knows of, that no file has."""
    saved = {(count, source) for file in files for count, source in _code_cells(file)}
    known = (n for n, source in enumerate(ran) if (n, source.strip()) in saved)
    sources = {source for _, source in saved}
    return any(
        source.strip() not in sources
        and not all(is_feedback_line(line) for line in source.split("\n") if line.strip())
        for source in ran[max(known, default=0) + 1 : -1]
    )


def _code_cells(file: bytes) -> Iterator[tuple[int | None, str]]:
    with suppress(ValueError, KeyError, TypeError):  # A module, or a file that the site will name.
        for cell in json.loads(file)["cells"]:
            if cell["cell_type"] == "code":
                yield cell.get("execution_count"), "".join(cell["source"]).strip()


def _work_in_colab(folder: Path, public_checks: PublicChecks) -> Work:
    """Colab's notebook is no file of the folder. Its page gives it as it is on screen."""
    prepared = public_checks.prepared
    if has_named_files(prepared.starter):
        raise GraderError(
            "Nothing was handed in: Colab does not save into this folder, and this assignment has "
            "several files. Download them, and hand them in on the course's site."
        )
    messages = importlib.import_module("google.colab._message")
    reply = messages.blocking_request("get_ipynb", timeout_sec=60)
    if not reply:
        raise GraderError("Nothing was handed in: Colab did not give the notebook. Try again.")
    name = f"{prepared.name}.ipynb"
    return work_beside(folder, name, json.dumps(reply["ipynb"]).encode(), prepared.hand_in)
