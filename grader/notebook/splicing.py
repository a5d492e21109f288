"""Replace one region inside a function or class, and leave the other regions there alone."""

import re
import textwrap
from collections.abc import Collection

from grader.notebook.regions import marker

_HEAD = re.compile(r"([ \t]*)(def|async def|class) +(\w+)")


def spliced(own: str, reference: str, replaced: Collection[int]) -> str | None:
    """Put some of the regions of a reference's statement into the student's version of it.

    `replaced` counts the statement's regions from 0. Gives None where the student has deleted the
    markers and one function holds both a region that is replaced and one that stays.
    """
    regions, own_regions = _between_markers(reference), _between_markers(own)
    if len(own_regions) == len(regions):
        pairs = {own_regions[at]: regions[at] for at in replaced}
        return _exchanged(own, reference, pairs)
    functions, own_functions = _definitions(reference), _definitions(own)
    pairs = {}
    for at in replaced:
        holders = [path for path, lines in functions.items() if regions[at].start in lines]
        path = max(holders, key=len, default=())
        if path not in own_functions:
            return None
        inside = {n for n, region in enumerate(regions) if region.start in functions[path]}
        if not inside <= set(replaced):
            return None
        pairs[own_functions[path]] = functions[path]
    return _exchanged(own, reference, pairs)


def _between_markers(source: str) -> list[range]:
    """Give the lines of each region, from its opening marker on. The last may have no end."""
    lines = source.split("\n")
    markers = [(at, found) for at, found in enumerate(map(marker, lines)) if found]
    ends = [*(at for at, _ in markers[1:]), len(lines)]
    return [range(at, end) for (at, found), end in zip(markers, ends, strict=False) if found.opens]


def _definitions(source: str) -> dict[tuple[str, ...], range]:
    """Give the lines of each function and class, by its name and the names of those around it.

    This goes by indentation alone, as a student's class may not parse.
    """
    lines, found = source.split("\n"), {}
    heads = [(at, head) for at, line in enumerate(lines) if (head := _HEAD.match(line))]
    around: list[re.Match[str]] = []
    for at, head in heads:
        around = [*(each for each in around if len(each[1]) < len(head[1])), head]
        later = (line for line, other in heads if line > at and len(other[1]) <= len(head[1]))
        end = next(later, len(lines))
        while lines[end - 1].lstrip().startswith("@"):  # That belongs to the next one.
            end -= 1
        # Within a function, code may go on after an inner one.
        if not any(each[2] != "class" for each in around[:-1]):
            found[tuple(each[3] for each in around)] = range(at, end)
    return found


def _exchanged(own: str, reference: str, pairs: dict[range, range]) -> str:
    """Give `own` with each range of its lines replaced by a range of the reference's."""
    lines, right = own.split("\n"), reference.split("\n")
    for old, new in sorted(pairs.items(), key=lambda pair: -pair[0].start):
        indent = _indent(lines[old.start : old.stop])
        body = textwrap.dedent("\n".join(right[new.start : new.stop]))
        lines[old.start : old.stop] = [textwrap.indent(body, indent)]
    return "\n".join(lines)


def _indent(lines: list[str]) -> str:
    """Give the indentation of the first line of code, or else of the first line."""
    code = (line for line in lines if line.strip()[:1] not in ("", "#"))
    first = next(code, lines[0])
    return first.removesuffix(first.lstrip())
