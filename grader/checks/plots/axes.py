"""Find where an axis puts a number, a date or a label."""

import contextlib
import datetime
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from grader.checks import coerce
from grader.protocol.plots import Plot


class Axis(NamedTuple):
    name: str
    label: str
    scale: str
    ticks: dict[str, float]

    @property
    def has_words(self) -> bool:
        """Tell whether a tick is labelled with something other than a number."""
        return any(number_in(text) is None for text in self.ticks)

    def numbers_at(self, places: np.ndarray) -> np.ndarray:
        """Read places by the numbers at the ticks, where those run evenly."""
        if len(set(self.ticks.values())) < 2 or self.has_words or self.scale != "linear":
            return places
        at, says = np.array([(place, number_in(text)) for text, place in self.ticks.items()]).T
        if not np.isfinite([at, says]).all() or np.allclose(at, says, atol=0.02 * np.ptp(at)):
            return places
        line = np.polyfit(at, says, 1)
        return np.polyval(line, places) if np.allclose(np.polyval(line, at), says) else places

    def names(self, labels: Sequence[Any]) -> bool:
        """Tell whether each label has a tick."""
        return set(map(_plain, labels)) <= set(map(_plain, self.ticks))


def axes_of(plot: Plot) -> tuple[Axis, Axis]:
    return (
        Axis("horizontal", plot.xlabel, plot.xscale, plot.xticks),
        Axis("vertical", plot.ylabel, plot.yscale, plot.yticks),
    )


def places_of(labels: Sequence[Any], axis: Axis, strict: bool = False) -> Iterator[np.ndarray]:
    """Give each way to read where the labels lie: at ticks that name them, or at their values.

    With `strict`, an axis whose label names a logarithm must show one.
    """
    named = {_plain(text): place for text, place in axis.ticks.items()}
    ticked = {at: named[_plain(label)] for at, label in enumerate(labels) if _plain(label) in named}
    if len(ticked) == len(labels) and not (strict and _claims_logarithm(labels, axis)):
        yield np.array(list(ticked.values()))
        return
    # A long axis names only some of its categories.
    if (
        1 < len(ticked) < len(labels)
        and axis.has_words
        and len({place - at for at, place in ticked.items()}) == 1
    ):
        yield np.arange(len(labels)) + ticked[min(ticked)] - min(ticked)
    if (dates := _dates(labels)) is not None:
        # Matplotlib counts days, and pandas the periods of the table.
        yield dates.astype("M8[s]").astype(float) / 86_400
        yield from (dates.astype(f"M8[{unit}]").astype(float) for unit in "YMhms")
        yield dates.astype("M8[M]").astype(float) // 3
        yield (dates.astype("M8[D]").astype(float) + 3) // 7 + 1
    elif (numbers := coerce.as_numbers(list(labels))) is not None:
        for values in _readings(numbers.ravel(), axis, strict and _claims_logarithm(labels, axis)):
            yield from _by_ticks(values, axis)


def _claims_logarithm(labels: Sequence[Any], axis: Axis) -> bool:
    """Tell whether the axis is labelled as a logarithm, and does not show powers."""
    named = re.match(r"\W*(log|ln)(?![a-z])", axis.label.casefold())
    powers = axis.scale == "log" or any("^" in text for text in axis.ticks)
    numbers = coerce.as_numbers(list(labels))
    return bool(named and not powers and numbers is not None and (numbers > 0).all())


def _readings(numbers: np.ndarray, axis: Axis, logarithms_only: bool) -> Iterator[np.ndarray]:
    if not logarithms_only:
        yield numbers
    if axis.scale != "log" and (numbers > 0).all():
        yield np.log10(numbers)
        if "10" not in axis.label:
            yield from (np.log(numbers), np.log2(numbers))


def _by_ticks(values: np.ndarray, axis: Axis) -> Iterator[np.ndarray]:
    """Place values by the numbers at the ticks, which need not be the ticks' own places."""
    read = [(number_in(text), place) for text, place in axis.ticks.items()]
    ticks = np.array([tick for tick in read if tick[0] is not None], float).reshape(-1, 2)
    says, places = ticks[np.isfinite(ticks).all(axis=1)].T
    if len(np.unique(says)) < 2 or np.allclose(says, places, atol=0.02 * np.ptp(places)):
        yield values
        return
    # Labels are often rounded.
    if 1 < len(values) <= len(says):
        nearest = abs(values[:, None] - says).argmin(axis=1)
        close = abs(says[nearest] - values) <= 0.06 * abs(values) + 0.005 * np.ptp(values)
        if close.all() and len(set(nearest.tolist())) == len(values):
            yield places[nearest]
    for scale in (lambda numbers: numbers, np.log):
        with np.errstate(all="ignore"):
            marks, wanted = scale(says), scale(values)
        if np.isfinite(np.r_[marks, wanted]).all():
            line = np.polyfit(marks, places, 1)
            if abs(np.polyval(line, marks) - places).max() <= 0.04 * np.ptp(places):
                yield (fitted := np.polyval(line, wanted))
                if abs(fitted - fitted.round()).max() < 0.3:
                    yield fitted.round()


def number_in(text: str) -> float | None:
    """Read a tick's label as a number, also where it is a power in a formula."""
    plain = re.sub(r"\\mathdefault|[${} ,%]", "", text).replace("\N{MINUS SIGN}", "-")
    with contextlib.suppress(ValueError, OverflowError, ZeroDivisionError, TypeError):
        base, power, exponent = plain.partition("^")
        return float(float(base) ** float(exponent)) if power else float(plain)
    return None


def _plain(label: Any) -> str:
    text = " ".join(str(label).split()).casefold().removesuffix(" 00:00:00")
    return text if (number := number_in(text)) is None else f"{number:.6g}"


def _dates(labels: Sequence[Any]) -> np.ndarray | None:
    moments = [each.to_timestamp() if hasattr(each, "to_timestamp") else each for each in labels]
    if not all(isinstance(each, datetime.date | np.datetime64) for each in moments):
        return None
    return np.array(moments, "M8[us]")
