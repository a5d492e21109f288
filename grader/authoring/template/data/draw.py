"""The hidden data: the rows of each CSV file, drawn again with replacement."""


def draw(rng, released, out):
    picks = {}
    for path in sorted(released.glob("*.csv")):
        header, *rows = path.read_bytes().strip().splitlines()
        # Files of equal length get the same rows, so that features and labels stay together.
        chosen = picks.setdefault(len(rows), rng.integers(len(rows), size=len(rows)))
        (out / path.name).write_bytes(b"\n".join([header, *(rows[at] for at in chosen), b""]))
