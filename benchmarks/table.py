"""The benchmark's output, in Markdown."""

from benchmarks.measure import Cost

Target = tuple[str, str, bool]
"""What was asked for, what was measured, and whether that meets it."""


def heading(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def costs_heading() -> None:
    peers = "nbgrader: wall, CPU", "otter: wall, CPU"
    heading("Run", "The cache holds", "Wall s", "CPU s", "Peak MB", *peers)


def cost_row(title: str, cache: str, cost: Cost, theirs: tuple[Cost, ...] = ()) -> float:
    """Gives the ratio to the first peer by the wall clock, if there is one."""
    ratios = [f"{peer.wall / cost.wall:.1f}×, {peer.cpu / cost.cpu:.1f}×" for peer in theirs]
    figures = f"{cost.wall:.1f}", f"{cost.cpu:.1f}", f"{cost.megabytes:.0f}"
    row(title, cache, *figures, *[*ratios, "", ""][:2])
    return theirs[0].wall / cost.wall if theirs else 0
