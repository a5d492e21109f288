"""The hidden data: the rows of each table and array, drawn again with replacement."""

import numpy as np


def draw(rng, released, out):
    picks = {}

    def rows_for(count):
        # Files of equal length get the same rows, so that features and labels stay together.
        return picks.setdefault(count, np.sort(rng.integers(count, size=count)))

    for path in sorted(released.rglob("*.*")):
        target = out / path.relative_to(released)
        target.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix in (".csv", ".tsv"):
            header, *rows = path.read_bytes().strip().splitlines()
            target.write_bytes(b"\n".join([header, *(rows[at] for at in rows_for(len(rows))), b""]))
        elif path.suffix == ".npy" and (array := np.load(path)).ndim:
            np.save(target, array[rows_for(len(array))])
