"""Filter a plot's ink by panel, by legend text or by line style."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from grader.checks.plots import ink
from grader.protocol.plots import LegendKey, Pens, Plot


class Selection(NamedTuple):
    keep: Callable[[Sequence[Plot]], list[Plot]]
    reason: Callable[[str], str]
    """What to say of a thing that is drawn only in what was left out."""
    help: str
    code: str


def panel(title: str) -> Selection:
    """Leave out the other panels of a figure that has one with this title."""

    def has_it(titles: Sequence[str]) -> bool:
        return "".join(title.casefold().split()) in {"".join(t.casefold().split()) for t in titles}

    return Selection(
        lambda plots: [p for p in plots if has_it(p.panel_titles) or not has_it(p.figure_titles)],
        lambda what: f'The plot has {what} in another panel than "{title}".',
        "Draw through that panel's own axes. `plt` draws on whichever is current.",
        "other-panel",
    )


def not_labelled(pattern: str) -> Selection:
    """Leave out the ink that the legend explains only by a text that matches `pattern`."""

    def without(plot: Plot) -> Plot:
        wrong = [key for key in plot.keys if re.fullmatch(pattern, key.text, re.IGNORECASE)]
        others = [key for key in plot.keys if key not in wrong]

        def kept(pens: Pens, is_marker: bool) -> np.ndarray:
            return np.asarray(_keyed(pens, others, is_marker) | ~_keyed(pens, wrong, is_marker))

        return replace(
            plot,
            marks=tuple(ink.some_marks(each, kept(each.pens, True)) for each in plot.marks),
            paths=tuple(ink.some_paths(each, kept(each.pens, False)) for each in plot.paths),
        )

    return Selection(
        lambda plots: list(map(without, plots)),
        lambda what: f"The legend gives {what} the name of something else.",
        "Compare each label with what is drawn in its colour.",
        "legend-misnames",
    )


def _keyed(pens: Pens, keys: Sequence[LegendKey], is_marker: bool) -> np.ndarray:
    found = np.zeros(len(pens.order), bool)
    for key in keys:
        if key.is_marker == is_marker:
            found |= (ink.main_colours(pens) == key.colour).all(axis=1) & (pens.form == key.form)
    return found


def by_shared_look(plot: Plot) -> Iterator[tuple[Plot, Plot]]:
    """Give, for each look that several lines share, the plot with only them and without them."""
    paths = ink.joined_paths(plot.paths)
    looks = ink.looks(paths.pens)
    for look in np.flatnonzero(np.bincount(looks[paths.pens.face[:, 3] == 0]) > 1)[:12]:
        only, rest = (ink.some_paths(paths, kept) for kept in (looks == look, looks != look))
        yield replace(plot, paths=(only,), marks=(), images=()), replace(plot, paths=(rest,))
