"""Seed the random generators, so that every grading draws the same numbers."""

import os
import random
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

# Two sources, as libraries draw from Python's at times that a notebook does not choose.
_ENTROPY, _FOR_NUMPY = random.Random(0), random.Random(1)


def seed_everything() -> None:
    """Seed the global generators, and every generator that is later made without a seed."""
    np.random.bit_generator.randbits = _FOR_NUMPY.getrandbits  # type: ignore[attr-defined]
    real_seed = random.Random.seed

    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        real_seed(self, _ENTROPY.getrandbits(128) if a is None else a, version)

    random.Random.seed = seed  # type: ignore[method-assign]
    random.seed = types.MethodType(seed, random._inst)
    random.seed(0)
    np.random.seed(0)

    def part_from_parent() -> None:
        """Workers draw numbers that differ from each other's, as they would unseeded."""
        for source in (_ENTROPY, _FOR_NUMPY):
            real_seed(source, source.getrandbits(128))
        random.seed()

    def part_from_child() -> None:
        for source in (_ENTROPY, _FOR_NUMPY):
            source.random()

    if sys.platform != "win32":
        os.register_at_fork(after_in_child=part_from_parent, after_in_parent=part_from_child)


def keep() -> Callable[[], None]:
    """Give the function that undoes what forking, from now on, does to the generators."""
    states = [(source, source.getstate()) for source in (_ENTROPY, _FOR_NUMPY, random._inst)]

    def restore() -> None:
        for source, state in states:
            source.setstate(state)

    return restore
