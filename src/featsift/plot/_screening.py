"""Figures of a screening."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import betaincinv, ndtri, ndtri_exp

from .._screening.result import Screening
from ._drawing import (
    ACCENT,
    MAIN,
    MUTED,
    PLAIN,
    axes,
    bars,
    capped,
    minus_log10_p,
    pixels,
    point_size,
    scatter,
    short,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def ranking(
    result: Screening, k: int = 20, *, fdr: float = 0.05, ax: "Axes | None" = None
) -> "Axes":
    """The `k` best features in the ranking, with their strength, or -log10 p if statistics differ.

    Those that miss the false discovery rate are grey.
    """
    best = result.top(k).index
    tests, values, label = set(result.test[best]), result.strength[best], "strength"
    if len(tests) > 1 and not np.isnan(result.log10_pvalue[best]).any():
        values, label = -result.log10_pvalue[best], "-log10 p"
    elif len(tests) == 1:
        label = f"strength ({result.test[best[0]]})"
    order = np.argsort(-values, kind="stable")
    best, values = best[order], values[order]
    colours = np.where(result.pvalue_fdr[best] > fdr, MUTED, MAIN)
    ax = bars(ax, result.feature[best], capped(values), label, colours)
    if len(tests) == 1 and (limits := result._strength_ranges[tests.pop()]):
        ax.set_xlim(*limits)
    return ax


def volcano(
    result: Screening, *, fdr: float = 0.05, names: int = 5, ax: "Axes | None" = None
) -> "Axes":
    """Effect against -log10 p, with the discoveries in colour and the best few named."""
    heights, effects = minus_log10_p(result), not np.isnan(result.effect).all()
    x = capped(result.effect if effects else result.statistic)
    ax = axes(ax, f"{'effect' if effects else 'statistic'}: {short(result.outcome)}", "-log10 p")
    shown, found = ~np.isnan(x + heights), result.pvalue_fdr <= fdr
    for points, colour, text in (
        (shown & ~found, MUTED, "others"),
        (shown & found, MAIN, f"FDR {fdr:g}"),
    ):
        scatter(ax, x[points], heights[points], color=colour, label=f"{text} ({points.sum():,})")
    best = result.ranking[shown[result.ranking]][:names]
    middle, (low, high) = np.mean(ax.get_xlim()), ax.get_ylim()
    ax.set_ylim(low, low + (high - low) / max(1 - 0.058 * len(best), 0.4))
    for place, j in enumerate(best):  # stacked above the points
        line = {
            "arrowstyle": "-",
            "color": MUTED,
            "linewidth": 0.6,
            "relpos": (float(x[j] > middle), 0.5),
        }
        where: dict[str, Any] = {
            "xytext": (0.5, 1 - 0.055 * place),
            "textcoords": "axes fraction",
            "ha": "center",
            "va": "top",
        }
        ax.annotate(
            short(result.feature[j]),
            (x[j], heights[j]),
            fontsize="small",
            arrowprops=line,
            **where,
            **PLAIN,
        )
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, markerscale=3)
    return ax


def qq(result: Screening, *, ax: "Axes | None" = None) -> "Axes":
    """The p-values against those that noise would give, and the genomic inflation factor.

    Noise follows the line, and each of its independent p-values lies within the band 95% of the
    time. The inflation factor is the chi-squared of the median p-value over that of 1/2.
    """
    observed = minus_log10_p(result)
    observed = np.sort(observed[observed == observed])[::-1]
    count = len(observed)
    expected = -np.log10((np.arange(count) + 0.5) / count)
    inflation = (ndtri_exp(-np.median(observed) * np.log(10) - np.log(2)) / ndtri(0.25)) ** 2
    ax = axes(ax, "expected -log10 p", "observed -log10 p", width=5.5, height=5)
    ranks = np.unique(np.geomspace(1, count, 200).round().astype(np.intp))
    band = (-np.log10(betaincinv(ranks, count + 1 - ranks, tail)) for tail in (0.025, 0.975))
    ax.fill_between(expected[ranks - 1], *band, color=MUTED, alpha=0.4, linewidth=0)
    ax.plot([0, expected[0]], [0, expected[0]], color=ACCENT, linewidth=1, zorder=3)
    scatter(ax, expected, observed, point_size(count), color=MAIN)
    text = f"inflation factor \N{GREEK SMALL LETTER LAMDA} = {inflation:.3f}\n{count:,} tests"
    ax.text(0.03, 0.97, text, transform=ax.transAxes, va="top")
    return ax


def null(result: Screening, *, fwer: float = 0.05, ax: "Axes | None" = None) -> "Axes":
    """The greatest statistic under each relabelling, the observed ones, and the threshold.

    The threshold is that of the first step of maxT. Later steps may admit a few more features.
    """
    maxima = result.null_max[~np.isnan(result.null_max)]
    if not len(maxima):
        raise ValueError(
            "This screening has no permutation null. Screen with a number of permutations."
        )
    both = capped(np.concatenate([maxima, result.compared]))
    maxima, observed = both[: len(maxima)], both[len(maxima) :]
    ax = axes(ax, "statistic, on the scale that maxT compares", "relabellings")
    ax.hist(maxima, 40, color=MUTED, label="greatest under each relabelling")
    limit = np.quantile(maxima, 1 - fwer, method="higher")
    passing = (result.pvalue_fwer <= fwer).sum()
    ax.axvline(limit, color=ACCENT, label=f"family-wise error {fwer:g}: {passing:,} pass")
    observed = np.sort(observed[observed == observed])[::-1]
    observed = observed[: max((observed >= maxima.min()).sum(), 10)]
    _, first_on_spot = np.unique(pixels(observed), return_index=True)
    observed = observed[first_on_spot]
    ax.vlines(
        observed,
        0,
        0.08,
        MAIN,
        linewidth=1,
        transform=ax.get_xaxis_transform(),
        label="observed, the greatest",
    )
    ax.set_ylim(0, 1.35 * ax.get_ylim()[1])  # room for the legend
    ax.legend(loc="upper right", frameon=False)
    return ax
