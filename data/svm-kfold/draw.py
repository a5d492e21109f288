"""Data like the released set: two classes, each an even mixture of Gaussians."""

import numpy as np

CENTRES = {
    1: [(0.4, 0.8), (0.4, 0.3), (0.6, 0.4)],
    -1: [(0.8, 0.2), (0.8, 0.5), (0.2, 0.2), (0.4, 0.6)],
}
SPREAD = 0.1


def draw(rng, released, out):
    for prefix in ("", "test_"):
        labels = rng.permutation(np.load(released / f"{prefix}labels.npy"))
        centres = np.array([rng.choice(CENTRES[int(label)]) for label in labels])
        np.save(out / f"{prefix}features.npy", rng.normal(centres, SPREAD))
        np.save(out / f"{prefix}labels.npy", labels)
