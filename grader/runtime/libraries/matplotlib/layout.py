"""Cache the layout work that matplotlib repeats while it draws. No pixel changes."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from matplotlib.axis import Axis
from matplotlib.text import Text


@contextlib.contextmanager
def laid_out_once() -> Iterator[None]:
    """Place each tick and measure each text once, not a dozen times. Only drawing may go on."""
    with (
        _remembering(Axis, "_update_ticks", _what_ticks_follow),
        _remembering(Text, "_get_layout", _what_a_size_follows),
    ):
        yield


def _what_ticks_follow(axis: Any) -> object:
    if axis.axes.name != "rectilinear":
        return None
    # Axes that share their ticks have as many as there is room for on one of them.
    leader = getattr(axis.major.locator, "axis", None)
    if not isinstance(leader, Axis):
        return None
    views = (*axis.get_view_interval(), *leader.get_view_interval())
    return views, leader.get_tick_space(), axis.major.locator, axis.major.formatter


def _what_a_size_follows(text: Any) -> object:
    if type(text) is not Text or text.get_wrap() or text.get_transform_rotates_text():
        return None
    alignment = text.get_horizontalalignment(), text.get_verticalalignment()
    look = hash(text.get_fontproperties()), text.get_rotation(), text.figure.dpi
    return text.get_text(), alignment, look


@contextlib.contextmanager
def _remembering(owner: type, name: str, inputs_of: Callable[[Any], object]) -> Iterator[None]:
    """Have a method give its last result again while its inputs, unless None, are the same."""
    method, last = getattr(owner, name), dict[Any, tuple[object, Any]]()

    def remembered(self: Any, *args: Any, **kwargs: Any) -> Any:
        inputs = inputs_of(self)
        if inputs is None or self not in last or last[self][0] != inputs:
            last[self] = inputs, method(self, *args, **kwargs)
        return last[self][1]

    setattr(owner, name, remembered)
    try:
        yield
    finally:
        setattr(owner, name, method)
