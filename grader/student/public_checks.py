"""Read and write `handout.bin`, from which `grader check` and `grader.feedback` work."""

import sys
import zlib
from pathlib import Path

from msgspec import Struct

from grader.errors import GraderError
from grader.marking.prepared import PreparedAssignment
from grader.protocol import wire

FILE = "checks/handout.bin"


class PublicChecks(Struct, frozen=True):
    prepared: PreparedAssignment
    """Without hidden data or the reference's code. A question's hidden checks are one nameless
    check that is marked `written`, so that it counts and is never run."""
    second_dataset: bool
    """Official grading also runs the notebook on hidden data."""


def pack_public_checks(public_checks: PublicChecks) -> bytes:
    return zlib.compress(wire.encode(public_checks))


def read_public_checks(folder: Path) -> PublicChecks:
    try:
        return wire.decode(zlib.decompress((folder / FILE).read_bytes()), PublicChecks, sys.maxsize)
    except (wire.WireError, zlib.error):
        raise GraderError(
            f"{folder / FILE} is damaged, or is for another version of notebook-grader. Run "
            "`python -m pip install --force-reinstall -r requirements.txt` in the assignment's "
            "folder. If that does not help, get the file again from your instructor."
        ) from None


def find_folder(*starts: Path) -> Path:
    """The released folder in or above the first of these that has one."""
    for start in starts:
        for folder in (start.resolve(), *start.resolve().parents):
            if (folder / FILE).is_file():
                return folder
    raise GraderError(
        f"No assignment was found in or above {starts[0].resolve()}. Go to the folder that you "
        f"were given: it has the notebook, the data and {FILE}."
    )
