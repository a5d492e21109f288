"""A figure that is laid out once has the pixels of one that matplotlib draws by itself."""

import contextlib
import io

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from grader.runtime.libraries.matplotlib.layout import laid_out_once

FIGURES = {
    "colour bar": "fig.colorbar(a.matshow(np.eye(9))); a.set_title('$x^2$\\nand more')",
    "shared, with an aspect": "b.sharex(a); b.plot([1e6, 1e6 + 3], [0, 9]); a.set_box_aspect(3)",
    "limits follow the aspect": "a.plot([0, 1], [0, 30]); a.axis('equal'); a.set_title('t')",
    "twins": "a.semilogy([1, 500]); a.twinx().plot([1e-7, 2e-7]); a.twiny(); a.set_title('t')",
    "second axis": "a.plot([1, 2]); a.secondary_xaxis('top', functions=(np.exp, np.log))",
    "dates": "a.plot(np.arange(5).astype('M8[M]'), range(5)); fig.autofmt_xdate()",
    "words": "a.barh(['x', 'long'], 1, label='y'); a.legend(); b.text(0, 0, 'a ' * 40, wrap=True)",
    "minor ticks": "a.loglog([1, 4], [2, 3]); b.minorticks_on(); b.annotate('a', (0, 0), (1, 1))",
    "polar": "fig.add_subplot(projection='polar').plot([1, 2]); a.table([['a', 'b']])",
}


def pixels(code, drawing):
    fig = Figure((5, 2.5), dpi=60)
    FigureCanvasAgg(fig)
    a, b = fig.subplots(1, 2)
    exec(code, {"np": np, "fig": fig, "a": a, "b": b})
    with drawing:
        fig.savefig(file := io.BytesIO(), format="rgba", bbox_inches=fig.get_tightbbox())
    return file.getvalue()


@pytest.mark.parametrize("name", FIGURES)
def test_the_pixels_are_the_same(name):
    assert pixels(FIGURES[name], laid_out_once()) == pixels(FIGURES[name], contextlib.nullcontext())


def test_ticks_are_labelled_once_and_matplotlib_is_then_as_before():
    fig, labelled = Figure(), []
    axes = fig.subplots()
    axes.set_xticks([0.5])
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: labelled.append(x) or "x"))
    with laid_out_once():
        fig.savefig(io.BytesIO(), bbox_inches="tight")
    assert labelled == [0.5]
    fig.savefig(io.BytesIO())
    assert len(labelled) > 2
