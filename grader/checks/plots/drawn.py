"""Pick out the plots that belong to one answer."""

from collections.abc import Sequence

from msgspec.structs import replace

from grader.protocol.plots import PARTS, Plot
from grader.protocol.recording import Recording


def plots_drawn(recording: Recording, since: int, at: int, own: Sequence[int]) -> tuple[Plot, ...]:
    """Give the axes that the steps `own` drew on from `since` to `at`, with only what they drew."""
    latest = {plot.number: plot for done in recording.steps[since : at + 1] for plot in done.plots}
    # Labels and colormaps are often set by the lines that follow, in the same cell.
    for step in range(at + 1, len(recording.steps)):
        if step == 0 or recording.plan.steps[step - 1].ends_cell:
            break
        latest |= {p.number: p for p in recording.steps[step].plots if p.number in latest}
    plots = (_drawn_in(plot, own) for plot in latest.values())
    return tuple(plot for plot in plots if any(getattr(plot, part) for part in PARTS))


def _drawn_in(plot: Plot, steps: Sequence[int]) -> Plot:
    kept = {part: tuple(x for x in getattr(plot, part) if x.step in steps) for part in PARTS}
    return replace(plot, whole=plot, **kept)
