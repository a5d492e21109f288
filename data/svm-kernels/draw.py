"""Three synthetic sets of labelled points. Run this file to write the released ones again."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat, savemat
from sklearn.svm import SVC

GRID = [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30]


def two_groups(rng, size):
    """A wide, slanting gap, and one point of class 1 that lies almost among class 0."""
    labels = np.arange(size) % 5 < 2
    along = rng.uniform(-1, 1, size)
    away = np.where(labels, 1, -1) * (0.22 + abs(rng.normal(0, 0.25, size)))
    along[0], away[0] = -1.25, -0.25
    return np.c_[along + 0.5 * away, away - rng.uniform(0.3, 0.4) * along], labels


def wave_and_island(rng, size):
    """A clean boundary that no smooth, wide kernel can follow."""
    x, y = rng.random((2, 3 * size))
    wave = y - 0.6 - 0.17 * np.sin(rng.uniform(11, 13) * x + rng.uniform(0, 6))
    island = 0.13 - np.hypot(x - rng.uniform(0.3, 0.7), (y - 0.17) / 1.2)
    height = np.maximum(wave, island)
    clear = abs(height) > 0.03
    return np.c_[x, y][clear][:size], height[clear][:size] > 0


def noisy_slope(rng, size):
    """A gently bent boundary, blurred by noise."""
    x, y = rng.random((2, size))
    bend = rng.uniform(0.05, 0.2) * np.sin(rng.uniform(4, 12) * x)
    return np.c_[x, y], y - 0.25 - 0.5 * x - bend + rng.normal(0, 0.07, size) > 0


def drawn_like(given, shape, rng):
    """As many points as `given` has, over the same area: students may type in a plot's range."""
    parts = [part for part in ("", "val") if f"X{part}" in given]
    every = np.vstack([given[f"X{part}"] for part in parts])
    points, labels = shape(rng, len(every))
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0)
    points = every.min(axis=0) + points * np.ptp(every, axis=0)
    drawn = {}
    for part, rows in zip(parts, np.split(np.arange(len(every)), [len(given["X"])]), strict=False):
        drawn |= {f"X{part}": points[rows], f"y{part}": labels[rows, None].astype(np.uint8)}
    return drawn


def best_pairs(data):
    X, y, Xval, yval = data["X"], data["y"].ravel(), data["Xval"], data["yval"].ravel()
    scores = {
        (C, sigma): SVC(C=C, gamma=0.5 / sigma**2).fit(X, y).score(Xval, yval)
        for C in GRID
        for sigma in GRID
    }
    return {pair for pair, score in scores.items() if score == max(scores.values())}


def draw(rng, released, out):
    first, second, third = (loadmat(released / f"ex6data{n}.mat") for n in (1, 2, 3))
    savemat(out / "ex6data1.mat", drawn_like(first, two_groups, rng))
    savemat(out / "ex6data2.mat", drawn_like(second, wave_and_island, rng))
    # No winner of the released data may win here, or it could be typed in.
    known = best_pairs(third)
    for _ in range(30):
        drawn = drawn_like(third, noisy_slope, rng)
        if not known & best_pairs(drawn):
            return savemat(out / "ex6data3.mat", drawn)
    raise ValueError("every draw shares a best pair with ex6data3.mat. Use data with fewer ties.")


if __name__ == "__main__":
    rng = np.random.default_rng(3)
    square = (-0.6, -0.7), (0.3, 0.6)
    areas = [
        (two_groups, {"X": np.linspace((0, 1.5), (4, 4.5), 51)}),
        (wave_and_island, {"X": np.linspace((0, 0.4), (1, 1), 863)}),
        (noisy_slope, {"X": np.linspace(*square, 211), "Xval": np.linspace(*square, 200)}),
    ]
    for number, (shape, area) in enumerate(areas, 1):
        savemat(Path(__file__).with_name(f"ex6data{number}.mat"), drawn_like(area, shape, rng))
