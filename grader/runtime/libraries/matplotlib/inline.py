"""Show figures below their cell, as Jupyter does, for as long as anyone will see them."""

import base64
import contextlib
import io
from typing import Any

import matplotlib
import matplotlib.pyplot as plt
from IPython.core import pylabtools
from IPython.core.interactiveshell import InteractiveShell
from matplotlib.layout_engine import PlaceHolderLayoutEngine
from matplotlib_inline import backend_inline

MAX_RENDERED = 40
MAX_CALL_PICTURES = 3

_USUAL_PICTURE = {"fmt": "png", "base64": True, "bbox_inches": "tight"}
_QUICK_PNG = {"pil_kwargs": {"compress_level": 1}}


class InlinePictures:
    def __init__(self, shell: InteractiveShell) -> None:
        self.renders_left = MAX_RENDERED
        self._shown_by_call: list[Any] | None = None
        self._render: Any = pylabtools.print_figure
        # Every format that `%config InlineBackend` can choose goes through this function.
        vars(pylabtools)["print_figure"] = self._render_while_wanted
        plt.switch_backend("module://matplotlib_inline.backend_inline")
        matplotlib.interactive(True)
        backend_inline.configure_inline_support(shell, "inline")
        # Figures are shown when a cell ends, which may be several steps later.
        callbacks = shell.events.callbacks["post_execute"]
        callbacks[:] = [c for c in callbacks if c is not backend_inline.flush_figures]
        vars(matplotlib)["use"] = plt.switch_backend = lambda *args, **kwargs: None

    def end_cell(self) -> None:
        backend_inline.flush_figures()

    def begin_call(self) -> None:
        self.renders_left, self._shown_by_call = 0, []

    def end_call(self, wanted: bool) -> tuple[str, ...]:
        """Close the figures that a call has shown or left open. Draw them, if they are `wanted`."""
        figures = [*(self._shown_by_call or ()), *map(plt.figure, plt.get_fignums())]
        found = []
        for figure in figures[:MAX_CALL_PICTURES] if wanted else ():
            with contextlib.suppress(Exception):  # They illustrate a mark, and do not decide it.
                figure.savefig(file := io.BytesIO(), format="png", dpi=80)
                found.append(base64.b64encode(file.getvalue()).decode())
        plt.close("all")
        self._shown_by_call = None
        return tuple(found)

    def _render_while_wanted(self, figure: Any, *args: Any, **kwargs: Any) -> Any:
        if self._shown_by_call is not None:
            self._shown_by_call = [*self._shown_by_call, figure][:MAX_CALL_PICTURES]
        self.renders_left -= 1
        if self.renders_left < 0:
            if _is_laid_out_when_drawn(figure):
                self._render(figure, *args, **kwargs)  # Only a whole drawing places its axes.
            else:
                _settle(figure)
            return None
        if kwargs != _USUAL_PICTURE or not figure.axes or _is_laid_out_when_drawn(figure):
            return self._render(figure, *args, **kwargs)
        # Left to find the same box, matplotlib would draw the figure twice.
        box = figure.get_tightbbox().padded(matplotlib.rcParams["savefig.pad_inches"])
        return self._render(figure, *args, **kwargs | {"bbox_inches": box}, **_QUICK_PNG)


def _is_laid_out_when_drawn(figure: Any) -> bool:
    """Tell a layout engine from the idle placeholder that a call of `tight_layout` leaves."""
    return not isinstance(figure.get_layout_engine(), PlaceHolderLayoutEngine | None)


def _settle(figure: Any) -> None:
    """Leave the limits and colours as a drawing would, for checks and later cells to read."""
    for axes in figure.axes:
        axes.apply_aspect()
        for collection in axes.collections:
            collection.update_scalarmappable()
