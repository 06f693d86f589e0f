"""P-values along a genome."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from .._data.labels import read_labels
from .._kernels.jit import Array
from .._screening.result import Screening
from ._drawing import (
    ACCENT,
    MAIN,
    MUTED,
    axes,
    legend_above,
    minus_log10_p,
    name_points,
    point_size,
    scatter,
    spaced_ticks,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GAPS = 0.1  # between all chromosomes together, as a share of their lengths
_PEAK = 0.01  # a named variant hides its neighbours within this share of the genome


def manhattan(
    result: Screening,
    chromosome: Any = None,
    position: Any = None,
    *,
    threshold: float | None = 5e-8,
    names: int = 5,
    ax: "Axes | None" = None,
) -> "Axes":
    """-log10 p along the genome, with the highest peaks named.

    Parameters
    ----------
    result : Screening
    chromosome, position : array_like of shape (columns,), optional
        Where each column of X lies, such as a ``bed_reader.open_bed`` object's `chromosome` and
        `bp_position`. They need not be sorted. Without positions, columns are evenly spaced.
    threshold : float, optional
        The p-value at which a line is drawn. Only peaks that reach it are named.
    names : int
        The most peaks to name.
    """
    if threshold is not None and not 0 < threshold <= 1:
        raise ValueError(f"threshold must be a p-value, such as 5e-8, not {threshold!r}.")
    heights = minus_log10_p(result)
    codes, labels = _read_chromosomes(chromosome, len(result))
    position = _read_positions(position, codes)
    shown = np.flatnonzero(~np.isnan(heights + position) & (codes >= 0))
    if not len(shown):
        raise ValueError("No column has a p-value, a chromosome and a position.")
    present, codes = np.unique(codes[shown], return_inverse=True)
    heights, position = heights[shown], position[shown]

    first, last = np.full(len(present), np.inf), np.full(len(present), -np.inf)
    np.minimum.at(first, codes, position)
    np.maximum.at(last, codes, position)
    lengths, several = last - first, len(present) > 1
    spans = lengths + (_GAPS * lengths.mean() or 1)
    starts = spans.cumsum() - spans if several else first
    x = position + (starts - first)[codes]

    along = "position" + (f" on chromosome {labels[present[0]]}" if labels else "")
    along = "chromosome" if several else along
    if unplaced := np.count_nonzero(~np.isnan(result.log10_pvalue)) - len(x):
        along += f" ({unplaced:,} columns without a place are not drawn)"
    ax = axes(ax, along, "-log10 p", width=11)
    for parity, colour in enumerate((MAIN, MUTED)):
        alternate = codes % 2 == parity
        scatter(ax, x[alternate], heights[alternate], point_size(len(x)), color=colour)
    ax.margins(x=0.01)
    line = 0 if threshold is None else -np.log10(threshold)
    passing = np.flatnonzero(heights >= line)
    if threshold is not None:
        text = f"p = {threshold:g}: {len(passing):,} of {len(x):,} pass"
        ax.axhline(line, color=ACCENT, linewidth=1, label=text)
        legend_above(ax)
    ax.set_ylim(0, 1.05 * max(heights.max(), line, 1))
    if several:
        spaced_ticks(ax, starts + lengths / 2, [labels[k] for k in present], lengths)
    else:
        ax.xaxis.set_major_formatter("{x:,.10g}")

    peaks: list[int] = []
    while len(passing) and len(peaks) < names:
        peaks.append(peak := passing[heights[passing].argmax()])
        passing = passing[abs(x[passing] - x[peak]) > _PEAK * spans.sum()]
    name_points(ax, x[peaks], heights[peaks], result.feature[shown[peaks]])
    return ax


def _check_length(given: Any, name: str, columns: int) -> None:
    if np.shape(given) != (columns,):
        raise ValueError(
            f"{name} needs a value for each of the {columns:,} columns that were screened, but has "
            f"the shape {np.shape(given)}."
        )


def _read_chromosomes(given: Any, columns: int) -> tuple[Array, list[str]]:
    """Codes that count along the genome, with -1 for none, and the label of each code."""
    if given is None:
        return np.zeros(columns, np.intp), []
    _check_length(given, "chromosome", columns)
    found = read_labels(given, "chromosome", columns)
    texts = [re.sub(r"(?i)^chr_?(?=.)|\.0$", "", str(level)) for level in found.levels.tolist()]
    labels = sorted(set(texts), key=_genome_order)
    codes = {label: code for code, label in enumerate(labels)}
    return np.array([*map(codes.get, texts), -1])[found.codes], labels


def _genome_order(label: str) -> tuple[bool, list[Any]]:
    """2 comes before 10, numbers before letters, and the mitochondrion last."""
    parts = re.split(r"(\d+)", label)
    return label.upper() in ("M", "MT"), [int(p) if i % 2 else p for i, p in enumerate(parts)]


def _read_positions(given: Any, codes: Array) -> Array:
    if given is None:  # each column's place once they are sorted by chromosome
        return codes.argsort(kind="stable").argsort().astype(np.float64)
    _check_length(given, "position", len(codes))
    return np.asarray(given, np.float64)
