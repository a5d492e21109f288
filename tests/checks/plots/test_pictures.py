"""Each plot check on pictures drawn in many ways, with the verdict and words of its reason."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import patches
from matplotlib.figure import Figure

from grader import Wrong, expect
from grader.checks.verdict import Unsure
from grader.protocol import wire
from grader.protocol.plots import Plot
from grader.runtime.libraries.matplotlib import artists, grids
from grader.runtime.libraries.matplotlib.panels import describe_axes

RIGHT, UNSURE = 1, "unsure"
rng = np.random.default_rng(0)
X = rng.random((60, 2))
x = np.linspace(0, 1, 40)
u, v = np.meshgrid(*[np.linspace(-0.1, 1.1, 90)] * 2)
G = np.c_[u.ravel(), v.ravel()]
days = pd.date_range("2024-03-01", periods=5)
towns, sales = ["Ayr", "Bath", "Cork"], np.array([5.0, 9.0, 7.0])
M = np.arange(12.0).reshape(3, 4) ** 2


def wave(x):
    return 2 + np.sin(5 * x)


def ring(xy):
    return np.hypot(*(xy - [0.45, 0.55]).T) - 0.3


def thirds(xy):
    return np.digitize(xy[:, 0] + 0.3 * xy[:, 1], [0.45, 0.85])


y, F, Z = thirds(X), ring(G).reshape(u.shape), thirds(G).reshape(u.shape)
counts, edges = np.histogram(X[:, 0], 6)


def drawn(code, **names):
    """Run the code on new axes `ax`, and give the figure's plots as a check gets them."""
    figure = Figure()
    scope = {**globals(), **names, "patches": patches, "figure": figure, "ax": figure.subplots()}
    exec(code, scope)
    used = [axes for axes in figure.axes if axes._children]
    for artist in (artist for axes in used for artist in axes._children):
        artist._grader_step = 0
    return [wire.decode(wire.encode(describe_axes(a, n)), Plot) for n, a in enumerate(used)]


def judged(check, code, **names):
    try:
        check(expect(drawn(code, **names)))
    except Wrong as wrong:
        assert wrong.verdict.code
        return wrong.verdict.credit, wrong.verdict.reason
    except Unsure as unsure:
        return UNSURE, unsure.verdict.review
    return RIGHT, ""


CHECKS = {
    "curve": lambda plots: plots.shows_curve(wave, over=x),
    "panel": lambda plots: plots.in_panel("Wave").not_labelled("cos.*").shows_curve(wave, over=x),
    "level": lambda plots: plots.shows_isolevels(ring, over=X, levels=[0]),
    "any level": lambda plots: plots.shows_isolevels(ring, over=X),
    "regions": lambda plots: plots.shows_regions(thirds, over=X, filled=True),
    "points": lambda plots: plots.shows_points(X[:10]),
    "classes": lambda plots: plots.shows_classes(X, y),
    "values": lambda plots: plots.shows_values(towns, sales),
    "dates": lambda plots: plots.shows_values(days, x[:5] ** 2),
    "histogram": lambda plots: plots.shows_histogram(X[:, 0], bins=6),
    "matrix": lambda plots: plots.shows_matrix(M, x=[1, 10, 100, 1000], y=towns),
    "graph": lambda plots: plots.shows_matrix(M, x=[3, 2, 1, 0], y=[0, 1, 2], ascending=True),
    "slope": lambda plots: plots.shows_isolevels(lambda xy: xy @ [1, 1] - 1, over=X, levels=[0]),
    "colormap": lambda plots: plots.uses_colormap("hot"),
}
TOWNS = "ax.set_yticks(range(3), towns)"
RINGS = "ax.contour(u, v, F, np.arange(-2, 4) / 10"
LINES = "for k in np.arange({}) / 5: ax.plot(x, 1 + k - x, 'k')"
BESIDE = "ax.set_title('Wave'); other = figure.add_subplot(122)"
ROWS = [
    ("curve", "for k in range(39): ax.plot(x[k : k + 2], wave(x[k : k + 2]))", RIGHT, ""),
    ("curve", "ax.fill_between(x, wave(x))", RIGHT, ""),
    ("curve", "ax.bar(x, wave(x), 0.02)", RIGHT, ""),
    ("curve", "ax.step(x, wave(x), where='mid'); ax.set_yscale('log')", RIGHT, ""),
    ("curve", "ax.plot(x, x); ax.twinx().stem(x, wave(x))", RIGHT, ""),
    ("curve", "ax.set_facecolor('k'); ax.plot(x, wave(x), 'w')", RIGHT, ""),
    ("curve", "ax.fill_between(x, wave(x) - 0.03, wave(x) + 0.03)", RIGHT, ""),
    ("curve", "ax.plot(x, wave(x), 'w')", 0, "cannot be seen"),
    ("curve", "ax.plot(x, wave(x)); ax.set_ylim(5, 6)", 0, "limits"),
    ("curve", "ax.plot(x, wave(x)); ax.axvspan(-1, 2, zorder=3)", 0, "covered"),
    ("curve", "ax.plot(x, wave(x), alpha=0.01)", UNSURE, "faint"),
    ("curve", "ax.plot(x, wave(x), x, 1e4 * x)", UNSURE, "small"),
    ("curve", "ax.plot(X[:, 0], wave(X[:, 0]))", 0.5, "out of order"),
    ("curve", "ax.plot(x[:12], wave(x[:12]))", 0, "less than half"),
    ("curve", "ax.plot(x, np.minimum(wave(x), 2.5))", 0, "No line"),
    ("curve", "ax.scatter(G[:, 0], 3 * G[:, 1])", 0, "No line"),
    ("curve", "ax.remove(); figure.add_subplot(projection='3d').plot(x, x)", UNSURE, "three"),
    ("panel", f"{BESIDE}; ax.twinx().plot(x, wave(x))", RIGHT, ""),
    ("panel", "ax.plot(x, wave(x), label='sine'); ax.legend()", RIGHT, ""),
    ("panel", f"{BESIDE}; other.plot(x, wave(x))", 0, "another panel"),
    ("panel", "ax.plot(x, wave(x), x, x); ax.legend(['cosine', 'sine'])", 0, "legend"),
    ("panel", "ax.plot(x, wave(x)); figure.legend(['cosine'])", 0, "legend"),
    ("level", "ax.plot(*G[abs(ring(G)) < 0.005].T, '.')", RIGHT, ""),
    ("level", "ax.add_patch(patches.Circle((0.45, 0.55), 0.3))", RIGHT, ""),
    ("level", "ax.contourf(u, v, F, [-0.01, 0.01])", RIGHT, ""),
    ("level", "ax.pcolormesh(u, v, F > 0)", RIGHT, ""),
    ("level", "ax.scatter(*G.T, c=ring(G) > 0, s=1)", RIGHT, ""),
    ("level", "ax.pcolormesh(u, v, F)", UNSURE, "shading"),
    ("level", "ax.contour(u, v, F, [0.05])", 0, "No line"),
    ("level", "ax.contour(u, v, F.T, [0])", 0, "swapped"),
    ("level", "ax.contour(F, [0])", 0, "coordinates"),
    ("level", "ax.scatter(*G.T)", 0, "does not show"),
    ("level", f"{RINGS})", 0, "cannot be picked out"),
    ("level", f"{RINGS}, colors='k')", 0, "cannot be picked out"),
    ("level", f"ax.clabel({RINGS}))", UNSURE, "labels or shading"),
    ("level", "ax.contourf(u, v, F, np.arange(-4, 7) / 10)", UNSURE, "labels or shading"),
    ("level", f"{RINGS}, linewidths=[1, 1, 3, 1, 1, 1])", RIGHT, ""),
    ("level", f"{RINGS}, colors=list('bbkrrr'))", RIGHT, ""),
    ("level", f"{RINGS}); ax.contour(u, v, F, [0], colors='r')", RIGHT, ""),
    ("level", "ax.contourf(u, v, F, 20); ax.contour(u, v, F, [0], colors='w')", RIGHT, ""),
    ("level", "ax.contour(u, v, F, [-0.1, 0, 0.1], colors='k')", RIGHT, ""),
    ("level", "ax.contour(u, v, F > 0)", RIGHT, ""),
    ("level", "ax.contourf(u, v, F > 0)", RIGHT, ""),
    ("slope", LINES.format("-1, 2"), RIGHT, ""),
    ("slope", LINES.format("-3, 4"), 0, "cannot be picked out"),
    ("slope", "for k in range(-3, 4): ax.plot(x, 1 + k / 5 - x)", RIGHT, ""),
    ("any level", "ax.contourf(u, v, F)", RIGHT, ""),
    ("any level", "ax.contourf(u, v, F, 40)", RIGHT, ""),
    ("any level", "ax.contourf(u, v, u * v, 40)", 0, "No line"),
    ("any level", "ax.contourf(u, v, F, 40, colors='grey')", UNSURE, "faint"),
    ("any level", "ax.contourf(u, v, F, 40); ax.fill([-1, 4, -1], [-1, -1, 4])", 0, "covered"),
    ("any level", "ax.contourf(u, v, F, 30); ax.pcolormesh(u, v, u * v, zorder=3)", 0, "covered"),
    ("any level", "ax.contourf(u, v, F); ax.pcolormesh(u, v, u * v, alpha=0.3)", RIGHT, ""),
    ("any level", "ax.contour(u, v, u * v, 40)", 0, "No line"),
    ("regions", "ax.hexbin(*G.T, C=Z.ravel(), gridsize=40, reduce_C_function=np.max)", RIGHT, ""),
    ("regions", "ax.scatter(*G.T, c=Z.ravel(), s=1)", RIGHT, ""),
    ("regions", "ax.pcolormesh(u.T, v.T, Z.T)", RIGHT, ""),
    ("regions", "ax.contour(u, v, Z)", 0.5, "not filled"),
    ("regions", "ax.pcolormesh(u, v, Z > 0)", 0, "do not match"),
    ("regions", "ax.pcolormesh(u[:40], v[:40], Z[:40]); ax.set_ylim(0, 1)", 0, "only part"),
    ("regions", "ax.contourf(u, v, Z, colors='none', hatches=['/', '.'])", UNSURE, "hatching"),
    ("points", "for p in X[:10]: ax.add_patch(patches.Circle(p, 0.02, fill=False))", RIGHT, ""),
    ("points", "ax.scatter(*X[:10].T, s=90, c='y'); ax.scatter(*X.T)", RIGHT, ""),
    ("points", "ax.scatter(*X[:10].T, c='y'); ax.scatter(*X.T)", 0, "covered"),
    ("points", "ax.scatter(*X.T, s=[21] * 10 + [20] * 50)", 0, "apart"),
    ("points", "ax.scatter(*X[:10].T + 0.01)", UNSURE, "near"),
    ("classes", "for p, k in zip(X, y): ax.text(*p, k)", RIGHT, ""),
    ("classes", "ax.legend(*ax.scatter(*X.T, c=y).legend_elements())", RIGHT, ""),
    ("classes", "ax.legend(ax.scatter(*X.T, c=y).legend_elements()[0], '210')", 0.5, "legend"),
    ("classes", "ax.pcolormesh(u, v, Z); ax.scatter(*X.T, c=y)", 0, "cannot be seen"),
    ("classes", "ax.scatter(*X.T, c=[(1, 0, k / 100) for k in y])", 0, "told apart"),
    ("values", "ax.hlines(towns, 0, sales)", RIGHT, ""),
    ("values", "ax.errorbar(towns, sales, 1, fmt='o')", RIGHT, ""),
    ("values", "ax.bar(towns, sales, log=True)", RIGHT, ""),
    ("values", "ax.bar(towns, sales); ax.set_ylim(0, 6)", 0, "limits"),
    ("values", "ax.stackplot(towns, [1, 3, 2], sales)", RIGHT, ""),
    ("values", "ax.pie(sales, labels=towns)", UNSURE, "pie"),
    ("values", "ax.bar(list('ABC'), sales)", UNSURE, "labels"),
    ("dates", "ax.plot(days, x[:5] ** 2)", RIGHT, ""),
    ("dates", "pd.Series(x[:5] ** 2, days).plot(ax=ax)", RIGHT, ""),
    ("dates", "ax.plot(days[::-1], x[:5] ** 2)", 0.5, "other places"),
    ("histogram", "ax.fill_between(edges, [0, *counts], step='pre')", RIGHT, ""),
    ("histogram", "ax.plot((edges[1:] + edges[:-1]) / 2, counts)", RIGHT, ""),
    ("histogram", "ax.hist([X[:20, 0], X[20:, 0]], 6, stacked=True)", RIGHT, ""),
    ("histogram", "ax.hist(X, edges)", RIGHT, ""),
    ("histogram", "ax.bar(edges[:-1], counts, np.diff(edges))", UNSURE, "half a bin"),
    ("histogram", "ax.hist(X[:, 0], 6, cumulative=True)", 0, "not a histogram"),
    ("matrix", f"ax.imshow(M); {TOWNS}; ax.set_xlabel('log10 C')", RIGHT, ""),
    (
        "matrix",
        "ax.pcolormesh([0.3, 3, 30, 300, 3e3], np.arange(4) - 0.5, M); ax.semilogx(); " + TOWNS,
        RIGHT,
        "",
    ),
    ("matrix", f"ax.imshow(M[::-1]); {TOWNS}", 0.5, "upside down"),
    ("matrix", f"ax.imshow(M, extent=(5, 9, 2.5, -0.5)); {TOWNS}", 0.5, "horizontal axis"),
    ("matrix", f"ax.imshow(M, vmax=-1, vmin=-2); {TOWNS}", 0, "one colour"),
    ("graph", "ax.imshow(M[:, ::-1], origin='lower')", RIGHT, ""),
    ("graph", "ax.imshow(M[::-1, ::-1]); ax.set_yticks(range(3), '210')", RIGHT, ""),
    ("graph", "ax.imshow(M[:, ::-1])", 0.5, "vertical axis runs the other way"),
    ("graph", "ax.imshow(M, origin='lower', extent=(3.5, -0.5, -0.5, 2.5))", 0.5, "horizontal"),
    (
        "graph",
        "ax.imshow(M[::-1, ::-1], origin='lower'); ax.set_yticks(range(3), '210')",
        0.5,
        "vertical",
    ),
    ("colormap", "ax.imshow(ax.scatter([], [], c=[], cmap='hot').cmap(M / M.max()))", RIGHT, ""),
    ("colormap", "ax.imshow(M, cmap='hot_r')", 0, "does not use"),
]


@pytest.mark.parametrize(("check", "code", "verdict", "words"), ROWS)
def test_a_picture_gets_its_verdict_and_reason(check, code, verdict, words):
    found, reason = judged(CHECKS[check], code)
    assert found == verdict, reason
    assert words in reason


@pytest.mark.parametrize(("style", "verdict"), [("b--", RIGHT), ("r-", RIGHT), ("b-", 0)])
def test_two_curves_need_two_looks(style, verdict):
    def check(plots):
        curves = [lambda plots, f=f: plots.shows_curve(f, over=x) for f in (wave, np.exp)]
        plots.tells_apart(*curves, what="the curves")

    assert judged(check, f"ax.plot(x, wave(x), 'b-', x, np.exp(x), '{style}')")[0] == verdict


@pytest.mark.parametrize("seed", range(6))
def test_a_verdict_does_not_depend_on_units_or_on_the_way_the_axes_run(seed):
    rng = np.random.default_rng(seed)
    scale = 10.0 ** rng.integers(-6, 7, 2)
    shift = scale * rng.uniform(-50, 50, 2)
    code = (
        "ax.contour(u * s[0] + t[0], v * s[1] + t[1], F, [level]); ax.scatter(*(X * s + t).T, c=y)"
    )
    code += rng.choice(["", "; ax.invert_xaxis()", "; ax.invert_yaxis()"])

    def check(plots):
        over = X * scale + shift
        plots.shows_classes(over, y)
        plots.shows_isolevels(lambda xy: ring((xy - shift) / scale), over=over, levels=[0])

    verdicts = [judged(check, code, s=scale, t=shift, level=level)[0] for level in (0, 0.06)]
    assert verdicts == [RIGHT, 0]


@pytest.mark.parametrize(
    ("module", "limit", "check", "code"),
    [
        (artists, "MAX_VERTICES", "classes", "ax.scatter(*X.T, c=y)"),
        (artists, "MAX_ARTISTS", "points", "for p in X[:10]: ax.plot(*p, 'ko')"),
        (grids, "MAX_CELLS", "matrix", f"ax.imshow(M); {TOWNS}"),
    ],
)
def test_a_right_picture_beyond_a_limit_is_unsure(monkeypatch, module, limit, check, code):
    assert judged(CHECKS[check], code)[0] == RIGHT
    monkeypatch.setattr(module, limit, 5)
    verdict, reason = judged(CHECKS[check], code)
    assert verdict == UNSURE
    assert "more than" in reason


def test_an_artist_that_cannot_be_read_makes_only_a_failure_unsure():
    broken = "ax.plot(x, x)[0].draw = lambda renderer: 1 / 0"
    assert judged(CHECKS["curve"], f"{broken}; ax.plot(x, wave(x))")[0] == RIGHT
    verdict, reason = judged(CHECKS["curve"], broken)
    assert verdict == UNSURE
    assert "ZeroDivisionError" in reason


def test_a_check_can_read_a_plot_itself():
    (plot,) = drawn(
        "ax.plot([1, 2], [3, 4.5], '--', label='a'); ax.scatter([1], [2]); ax.bar([1], [-3], 0.5)\n"
        "ax.contour(u, v, F, [0]); ax.imshow(M); ax.legend()"
    )
    assert [(a.xy.tolist(), a.style, a.label) for a in plot.lines] == [
        ([[1, 3], [2, 4.5]], "--", "a")
    ]
    assert [points.xy.tolist() for points in plot.points] == [[[1, 2]]]
    assert plot.bars == ((0.75, 0, 0.5, -3),)
    assert [(contour.level, contour.filled) for contour in plot.contours] == [(0, False)]
    assert plot.images[0].values.tolist() == M.tolist()
    assert plot.images[0].centres[2, 3].tolist() == [3, 2]
    assert plot.legend == ("a",)


FAR = X * [6, 2] + [1, 2.5]
"""Data away from the limits that empty axes have."""
BOUNDARIES = {
    "upright": lambda xy: xy[:, 0] - 3,
    "level": lambda xy: xy[:, 1] - 3.5,
    "slanted": lambda xy: xy[:, 1] - 3.5 - 0.4 * (xy[:, 0] - 4),
}


@pytest.mark.parametrize("as_regions", [False, True])
@pytest.mark.parametrize(
    ("boundary", "code", "verdict"),
    [
        ("upright", "ax.axvline(3)", RIGHT),
        ("upright", "ax.axvline(3); ax.text(3, 0.5, 'boundary')", RIGHT),
        ("upright", "ax.scatter(*FAR.T); ax.axvline(3)", RIGHT),
        ("upright", "ax.axvspan(0, 3, color='r'); ax.axvspan(3, 8, color='b')", RIGHT),
        ("level", "ax.axhline(3.5)", RIGHT),
        ("slanted", "ax.axline((4, 3.5), slope=0.4)", RIGHT),
        ("slanted", "ax.axline((0, 1.9), (1, 2.3))", RIGHT),
        ("upright", "ax.axvline(4)", 0),
        ("upright", "ax.axhline(3)", 0),
        ("upright", "ax.axvline(3, color='w')", 0),
        ("upright", "ax.axvline(3); ax.set_xlim(5, 6)", 0),
        ("upright", "ax.plot([3, 3], [0, 1])", 0),
        ("upright", "ax.scatter(*FAR.T); ax.axvline(3); ax.set_ylim(0, 1)", 0),
        ("slanted", "ax.axline((4, 3.5), slope=-0.4)", 0),
    ],
)
def test_a_line_from_edge_to_edge_of_empty_axes_has_no_ends(boundary, code, verdict, as_regions):
    def check(plots):
        if as_regions:
            plots.shows_regions(lambda xy: BOUNDARIES[boundary](xy) > 0, over=FAR)
        else:
            plots.shows_isolevels(BOUNDARIES[boundary], over=FAR, levels=[0])

    found, reason = judged(check, code)
    assert found == verdict, reason


def smoothed(points):
    from scipy.stats import gaussian_kde

    return gaussian_kde(points[:400].T)(G.T).reshape(u.shape)


@pytest.mark.slow
@pytest.mark.parametrize("count", [40, 3000])
@pytest.mark.parametrize(
    "code",
    [
        "ax.hexbin(*P.T, gridsize=30)",
        "ax.hexbin(*P.T, gridsize=8, cmap='Blues', bins='log')",
        "ax.hexbin(*P.T, gridsize=12, mincnt=1, cmap='jet')",
        "ax.hist2d(*P.T)",
        "ax.hist2d(*P.T, bins=40, cmin=1)",
        "ax.pcolormesh(u, v, smoothed(P))",
        "ax.contourf(u, v, smoothed(P))",
        "ax.contour(u, v, smoothed(P))",
    ],
)
def test_the_density_of_the_right_points_is_for_a_person(code, count):
    rng = np.random.default_rng(count)
    right, other = (
        rng.normal(np.array(centres)[rng.integers(2, size=count)], 0.1)
        for centres in ([[0.3, 0.2], [0.7, 0.6]], [[0.2, 0.7], [0.8, 0.3]])
    )
    verdict, reason = judged(lambda plots: plots.shows_points(right), code, P=right)
    assert verdict == UNSURE
    assert "how densely" in reason
    verdict = judged(lambda plots: plots.shows_points(right), code, P=other)
    assert verdict == (0, "The plot does not show the points.")


@pytest.mark.parametrize("code", ["ax.contourf(u, v, F)", "ax.pcolormesh(u, v, Z)", "ax.imshow(M)"])
def test_other_shading_is_not_taken_for_the_points(code):
    assert judged(CHECKS["points"], code) == (0, "The plot does not show the points.")
