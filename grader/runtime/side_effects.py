"""Note what a step of the reference changes besides its variables: random state, and files."""

import os
import random
from pathlib import Path

import numpy as np

from grader.protocol.arguments import state_of
from grader.protocol.messages import RANDOM_STATE
from grader.runtime import libraries

MAX_FILES = 2000
"""Of a larger folder, the rest is not looked at."""


def surroundings(folder: str) -> dict[str, object]:
    """Sum up the random generators and each file, by name."""
    generators = [random.getstate(), np.random.get_state(), libraries.for_loaded("random_state")]
    found: dict[str, object] = {RANDOM_STATE: state_of(generators)}
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names if not name.endswith(".pyc")):
            if len(found) > MAX_FILES:
                return found
            status = path.lstat()
            found[path.name] = status.st_mtime_ns, status.st_size
    return found


def changed(before: dict[str, object], after: dict[str, object]) -> tuple[str, ...]:
    return tuple(sorted(name for name in after if after[name] != before.get(name)))
