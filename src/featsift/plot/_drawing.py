"""What the figures share: axes, points by the million, and labels that do not collide."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._extras import import_extra
from .._kernels.jit import Array
from .._screening.result import Screening

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAIN, ACCENT, MUTED = "#2b6cb0", "#c05621", "#a0aec0"
PIXELS = 600  # points that fall on one spot of a grid this fine are drawn once
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # a name is no formula
LETTER, LINE = 0.075, 0.16  # inches that small text takes across and down
_LONGEST = 34  # characters of a name
MOST_NAMES = 100  # a new figure grows until it has room to name this many
_MOST_SHAPES = 2000  # points; more are rasterised, which keeps vector files small
POINTS_PER_INCH = 72


def axes(ax: "Axes | None", x: str, y: str, width: float = 7, height: float = 4.2) -> "Axes":
    if ax is None:
        pyplot = import_extra("matplotlib.pyplot", "plot")
        ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    ax.set_xlabel(x, **PLAIN)
    ax.set_ylabel(y, **PLAIN)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def inches(ax: "Axes") -> Array:
    """The width and height of the axes."""
    return np.array(ax.bbox.size) / ax.figure.dpi


def legend_above(ax: "Axes", **options: Any) -> None:
    """There it covers no data."""
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
    legend = ax.legend(
        **place, ncols=4, frameon=False, fontsize="small", alignment="left", **options
    )
    legend.get_title().set(**PLAIN)


def side_by_side(ax: "Axes", count: int) -> list["Axes"]:
    """Divide its room into `count` panels that share the y axis. It is the first itself."""
    if count == 1:
        return [ax]
    divider = import_extra("mpl_toolkits.axes_grid1", "plot").make_axes_locatable(ax)
    others = [divider.append_axes("right", "100%", 0.25, sharey=ax) for _ in range(count - 1)]
    for other in others:
        axes(other, "", "").tick_params(labelleft=False)
    for panel in (ax, *others):
        panel.get_tightbbox()  # it applies their layout now, so that names can be fitted to them
    return [ax, *others]


def short(name: Any, longest: int = _LONGEST) -> str:
    """Long names often differ only at one end, so both ends stay."""
    text, half = " ".join(str(name).split()), longest // 2
    return (
        text if len(text) <= longest else f"{text[:half]}\N{HORIZONTAL ELLIPSIS}{text[1 - half :]}"
    )


def stride(count: int, most: float) -> int:
    """Of `count` things, taking every so many leaves at most `most`."""
    return max(-(-count // max(int(most), 1)), 1)


def pixels(values: Array) -> Array:
    return np.asarray(np.rint((values - values.min()) / (np.ptp(values) or 1) * PIXELS), np.intp)


def capped(values: Array) -> Array:
    """Infinities are drawn a little beyond the rest."""
    limit = 1.1 * np.abs(values[np.isfinite(values)]).max(initial=0) or 1
    return np.asarray(np.clip(values, -limit, limit))


def minus_log10_p(result: Screening) -> Array:
    if np.isnan(result.log10_pvalue).all():
        raise ValueError("This screening has no p-values. Screen with permutations to get them.")
    return capped(-result.log10_pvalue)


def bars(ax: "Axes | None", names: Array, values: Array, label: str, colours: Any = MAIN) -> "Axes":
    ax = axes(ax, label, "", height=1.4 + 0.22 * min(len(names), MOST_NAMES))
    ax.barh(np.arange(len(names)), values, color=colours)
    step = stride(len(names), inches(ax)[1] / LINE * 1.3)
    ax.set_yticks(
        np.arange(len(names))[::step], map(short, names[::step]), fontsize="small", **PLAIN
    )
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    return ax


def scatter(ax: "Axes", x: Array, y: Array, size: float = 4, **style: Any) -> None:
    if len(x):
        drawn = np.full((PIXELS + 1) ** 2, -1)  # the last point on each spot
        drawn[pixels(x) * (PIXELS + 1) + pixels(y)] = np.arange(len(x))
        x, y = x[drawn[drawn >= 0]], y[drawn[drawn >= 0]]
    many = len(x) > _MOST_SHAPES
    ax.plot(x, y, ".", markersize=size, markeredgewidth=0, rasterized=many, **style)


def point_size(count: int) -> float:
    return 4 if count > 500 else 8


def _positions(ax: "Axes", x: Array, y: Array) -> Array:
    """Of points in data coordinates, in inches from the corner of the axes."""
    ax.autoscale_view()
    return np.asarray((ax.transData.transform(np.c_[x, y]) - ax.bbox.p0) / ax.figure.dpi)


def spaced_ticks(ax: "Axes", ticks: Array, labels: Sequence[str], priority: Array) -> None:
    """Label the x axis at those `ticks` for which there is room, highest `priority` first."""
    centres = _positions(ax, ticks, np.ones(len(ticks)))[:, 0]
    halves = LETTER * (np.array([len(label) for label in labels]) + 0.6) / 2
    kept: list[int] = []
    for j in np.argsort(-priority, kind="stable").tolist():
        if (abs(centres[kept] - centres[j]) >= halves[kept] + halves[j]).all():
            kept.append(j)
    kept.sort()
    ax.set_xticks(ticks[kept], [labels[j] for j in kept], fontsize="small", **PLAIN)
    ax.set_xticks([], minor=True)


def name_points(ax: "Axes", x: Array, y: Array, names: Array) -> None:
    """Each name goes above its point, far enough up to clear the others and their points."""
    texts, (width, height) = [short(name) for name in names], inches(ax)
    halves = LETTER * np.array([len(text) for text in texts]) / 2
    low, high = ax.get_ylim()
    for spare in np.linspace(0, 0.7, 15):  # the share of the height that is left free for names
        ax.set_ylim(low, low + (high - low) / (1 - spare))
        points = _positions(ax, x, y)
        across = np.minimum(np.maximum(points[:, 0], halves + LETTER), width - halves)
        up = points[:, 1] + LINE
        for j in (order := np.argsort(up, kind="stable")):
            placed = order[: np.flatnonzero(order == j)[0]]
            names_near = placed[abs(across[placed] - across[j]) < halves[placed] + halves[j]]
            points_near = abs(points[:, 0] - across[j]) < halves[j] + LETTER
            for obstacle in np.sort(np.r_[up[names_near], points[points_near, 1]]):
                if abs(obstacle - up[j]) < 0.99 * LINE:
                    up[j] = obstacle + LINE
        if up.max(initial=0) + LINE / 2 <= height:
            break
    line = {"arrowstyle": "-", "color": MUTED, "linewidth": 0.6, "shrinkA": 0}
    for j, text in enumerate(texts):
        offset = tuple(POINTS_PER_INCH * ((across[j], up[j]) - points[j]))
        style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": "small", **PLAIN}
        ax.annotate(
            text, (x[j], y[j]), offset, textcoords="offset points", arrowprops=line, **style
        )
