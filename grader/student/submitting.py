"""Hand in the work in a released folder. `grader submit` and `grader.submit()` share this."""

import hashlib
import io
import os
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path

import platformdirs

from grader.errors import GraderError
from grader.files import write_atomically
from grader.log import suppress_and_log
from grader.model.submission import Work
from grader.student.site_client import LinkRefused, Reply, SiteClient

LINK_VARIABLE = "GRADER_LINK"
MAX_BYTES = 50_000_000
WAIT_SECONDS = 600.0


def as_one_file(assignment: str, work: Work) -> tuple[str, bytes]:
    """Give a lone notebook as it is, and anything more as a zip. Equal files give equal bytes."""
    if not (work.files or work.helpers):
        return work.filename, work.notebook
    files: Mapping[str, bytes] = work.helpers | (work.files or {work.filename: work.notebook})
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, content in sorted(files.items()):
            archive.writestr(zipfile.ZipInfo(path), content, zipfile.ZIP_DEFLATED)
    return f"{assignment}.zip", packed.getvalue()


def hand_in(
    folder: Path, assignment: str, work: Work, ask: Callable[[], str] | None, anew: bool = False
) -> tuple[SiteClient, Reply]:
    """Send the work. The link is GRADER_LINK, or the one kept for this folder, or is asked for."""
    name, content = as_one_file(assignment, work)
    if len(content) > MAX_BYTES:
        raise GraderError(
            f"{name} is over {MAX_BYTES // 10**6} MB. Clear the notebook's outputs, and save it."
        )
    given, kept = "" if anew else os.environ.get(LINK_VARIABLE, ""), _link_file(folder)
    link = given or (kept.read_text("utf-8") if kept.exists() and not anew else ask and ask())
    if not link:
        raise GraderError(f"Set {LINK_VARIABLE} to your personal link from the course.")
    try:
        client = SiteClient(link)
        reply = client.hand_in(assignment, name, content)
    except LinkRefused as error:
        if not given:
            kept.unlink(missing_ok=True)
        where = f"Correct {LINK_VARIABLE}" if given else "Try again, and give your link"
        raise GraderError(f"Nothing was handed in. {error} {where}.") from None
    if reply.digest != hashlib.sha256(content).hexdigest():
        raise GraderError("The site got other bytes than were sent. Hand in again.")
    with suppress_and_log("The link is not remembered", OSError):
        if not given:
            kept.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(kept, link.encode())
    return client, reply


def receipt_lines(client: SiteClient, reply: Reply) -> list[str]:
    return [
        f"Handed in {reply.file_name} as attempt {reply.attempt} of {reply.student}.",
        f"Received {reply.time}. {' '.join(reply.notes)}",
        f"SHA-256 {reply.digest}",
        f"Receipt: {client.page_of(reply)}",
    ]


def _link_file(folder: Path) -> Path:
    """Keep it far from the work, which gets shared and pushed."""
    name = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:16]
    return platformdirs.user_config_path("notebook-grader") / "links" / name
