"""Writing files so that a kill or a full disk never leaves half of one."""

import contextlib
import os
import secrets
import shutil
import subprocess
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """Give `path` this content, or leave it as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_tree(folder: str | Path) -> None:
    """Remove a folder, whatever a notebook left in it."""
    with contextlib.suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if os.name == "posix" and os.path.exists(folder):
        # Nested beyond Python's recursion limit, or made without permissions.
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, folder], capture_output=True, check=False)
