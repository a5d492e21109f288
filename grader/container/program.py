"""Whether a container is needed, and which program can run one."""

import shutil
import subprocess
from collections.abc import Callable

from grader.sandbox.policy import confinement_on_offer

PROGRAMS = ("podman", "docker")
_ANSWER_SECONDS = 60


def can_confine() -> bool:
    """Tell whether this machine confines notebooks with more than file permissions."""
    confinement = confinement_on_offer()
    return confinement is not None and (confinement.user is None or confinement.own_root)


def find_program(tell: Callable[[str], None]) -> str | None:
    """Give the path of the first of Podman and Docker that is installed and running."""
    for path in filter(None, map(shutil.which, PROGRAMS)):
        try:
            subprocess.run([path, "info"], capture_output=True, check=True, timeout=_ANSWER_SECONDS)
        except (subprocess.CalledProcessError, subprocess.TimeoutExpired):
            tell(f"`{path} info` fails. Start that program to grade in a container.")
        else:
            return path
    return None
