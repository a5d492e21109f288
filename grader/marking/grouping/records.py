"""Reduce what an answer printed, drew and fitted to plain values."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from grader.checks.sklearn.fits import Fits
from grader.protocol.plots import Pens, Plot

_NUMBER = re.compile(r"[-−]?\d[\d.,]*(?:e[-+]?\d+)?(?: ?%)?")
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}|\((?:[^()]*, )?line \d+\)|(?:on|at) line \d+|(?:/[\w.-]+)+/")


def plain_words(text: str) -> str:
    """Give text without regard to case and spacing."""
    return " ".join(text.casefold().split())


def without_places(message: str) -> str:
    """Take out of an error's message what differs from run to run: addresses, lines, folders."""
    return _ADDRESS.sub("", message)


def of_printed(text: str, in_any_wording: bool) -> str:
    """Give a lone number for the sentence that states it. Among several, words tell them apart."""
    numbers = _NUMBER.findall(text)
    if in_any_wording and len(numbers) == 1:
        return str(numbers[0]).rstrip(".,")
    return " ".join(without_places(text).split())


def of_plots(plots: Sequence[Plot], with_wording: bool) -> list[Any]:
    """Give the data, axes and labels of plots. Of colours, it counts only which are the same."""
    found = []
    for plot in plots:
        labels = [plot.title, plot.xlabel, plot.ylabel, " ".join(plot.legend)]
        found.append(
            [
                [plain_words(each) if with_wording else str(bool(each)) for each in labels],
                [plot.xscale, plot.yscale, *plot.xticks, *plot.yticks],
                [plot.xlim, plot.ylim],
                _joined([each.xy for each in plot.marks]),
                _joined([each.xy for each in plot.paths]),
                _joined([each.starts for each in plot.paths]),
                _colour_groups([each.pens for each in plot.marks]),
                _colour_groups([each.pens for each in plot.paths]),
                [[each.values, each.x, each.y] for each in plot.images],
            ]
        )
    return found


def of_fits(fits: Fits) -> list[str]:
    """List which settings were fitted on, and applied to, which rows, in any order."""
    found = set()
    for log in fits.logs:
        uses = [f"{use.kind} {sorted(use.params.items())}" for use in log.uses]
        tables = np.unique(log.events[:, 1:3]).tolist()
        rows = {at: int(log.fingerprints(at).sum()) for at in tables if at >= 0}
        for use, fitted, applied, _ in log.events.tolist():
            found.add(f"{uses[use]} {rows[fitted]} {rows.get(applied)}")
    return sorted(found)


def _joined(parts: list[np.ndarray]) -> np.ndarray | None:
    return np.concatenate(parts) if parts else None


def _colour_groups(pens: list[Pens]) -> np.ndarray | None:
    """Give, for each thing that was drawn, the first that has its colours."""
    if not pens:
        return None
    colours = np.concatenate([np.hstack([each.face, each.edge]) for each in pens])
    _, first, which = np.unique(colours.view(np.uint64), return_index=True, return_inverse=True)
    return np.asarray(first[which.ravel()])
