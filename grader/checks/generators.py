"""Lend Python's and NumPy's global generators to checks that draw from them, one try at a time.

Students are marked on several threads. Left alone, one's check would take numbers from the middle
of another's sequence, and a mark would depend on who was marked beside it.
"""

import ast
import contextlib
import random
import threading
from collections.abc import Iterator, Mapping
from importlib.util import decode_source

import numpy as np

from grader.notebook.statements import tree_of

_IN_USE = threading.RLock()
_OF_ITS_OWN = {"default_rng", "Generator", "RandomState"}
"""What `numpy.random` offers that leaves the global generator alone."""


def are_named_in(files: Mapping[str, bytes]) -> bool:
    """Tell whether some files of checks reach for a global generator."""
    trees = (tree_of(decode_source(each)) for name, each in files.items() if name.endswith(".py"))
    return any(_reaches_for_one(node) for tree in trees for node in ast.walk(tree))


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Keep the generators to this thread, and leave them as they were found."""
    with _IN_USE:
        pythons, numpys = random.getstate(), np.random.get_state()
        random.seed(seed)
        np.random.seed(seed % 2**32)
        try:
            yield
        finally:
            random.setstate(pythons)
            np.random.set_state(numpys)


def _reaches_for_one(node: ast.AST) -> bool:
    match node:
        case ast.Attribute(ast.Attribute(attr="random"), name):
            return name not in _OF_ITS_OWN
        case ast.ImportFrom("random" | "numpy.random", names):
            return not {each.name for each in names} <= _OF_ITS_OWN
        case ast.alias("random" | "numpy.random"):
            return True
    return False
