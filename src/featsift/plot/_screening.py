"""Figures of a screening."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri, ndtri_exp

from .._kernels.jit import Array
from .._screening.result import Screening, comparable_scores
from ._drawing import (
    ACCENT,
    MAIN,
    MUTED,
    PLAIN,
    axes,
    bars,
    capped,
    legend_above,
    minus_log10_p,
    name_points,
    pixels,
    point_size,
    scatter,
    short,
    side_by_side,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_EFFECTS = {
    "auc": "2 AUC - 1",
    "signed_rank": "rank-biserial correlation",
    "pearson": "Pearson's r",
    "spearman": "Spearman's rho",
    "kendall": "Kendall's tau",
    "cox": "log hazard ratio",
    **dict.fromkeys(("t", "pooled_t"), "difference of means"),
    **dict.fromkeys(("chi2", "fisher", "odds_ratio", "logistic"), "log odds ratio"),
}


def ranking(
    result: Screening, k: int = 20, *, fdr: float = 0.05, ax: "Axes | None" = None
) -> "Axes":
    """The `k` best features in the ranking, with their strength, or -log10 p if statistics differ.

    Those that miss the false discovery rate are grey.
    """
    best, (scores, label) = result.top(k).index, comparable_scores(result)
    best = best[np.argsort(-scores[best], kind="stable")]
    missed = result.pvalue_fdr[best] > fdr
    ax = bars(ax, result.feature[best], capped(scores[best]), label, np.where(missed, MUTED, MAIN))
    if missed.any():
        ax.fill([], [], color=MUTED, label=f"not significant at FDR {fdr:g}")
        legend_above(ax)
    limits = result._strength_ranges[result.test[best[0]]] if len(best) else None
    if limits and limits[0] <= scores[best].min() <= scores[best].max() <= limits[1]:
        ax.set_xlim(*limits)
    return ax


class _Panel(NamedTuple):
    label: str
    columns: Array  # a mask
    x: Array  # of every column


def _panels(result: Screening, shown: Array) -> list[_Panel]:
    """One for each scale: a test's effect, or its statistic where it has no effect."""

    def panel(label: str, columns: Array, x: Array) -> _Panel:
        return _Panel(label, columns, capped(np.where(columns, x, np.nan)))

    effects, statistics, signed = [], [], ~np.isnan(result.effect)
    for test in np.unique(result.test[shown]).tolist():
        tested = shown & (result.test == test)
        name = _EFFECTS.get(test, f"effect ({test})")
        effects.append(panel(name, tested & signed, result.effect))
        statistics.append(panel(f"statistic ({test})", tested & ~signed, result.statistic))
    return [each for each in effects + statistics if each.columns.any()]


def volcano(
    result: Screening, *, fdr: float = 0.05, names: int = 5, ax: "Axes | None" = None
) -> "Axes":
    """Effect against -log10 p, with the discoveries in colour and the best few named.

    Columns whose effects are on different scales get a panel each, within the room of `ax`. Those
    without a signed effect, such as categories of many levels, are placed by their statistic. The
    first panel is returned.
    """
    heights, found = minus_log10_p(result), result.pvalue_fdr <= fdr
    shown = ~np.isnan(heights + result.statistic)
    panels, best = _panels(result, shown), result.ranking[shown[result.ranking]][:names]
    ax = axes(ax, "", "-log10 p", width=4.5 + 2.5 * len(panels), height=4.6)
    sides = side_by_side(ax, len(panels))
    groups = {f"FDR {fdr:g}": (shown & found, MAIN), "others": (shown & ~found, MUTED)}
    for side, (label, columns, x) in zip(sides, panels, strict=True):
        side.set_xlabel(label, **PLAIN)
        side.update_datalim([(0, 0)])
        for text, (members, colour) in reversed(groups.items()):
            points, text = members & columns, f"{text} ({members.sum():,})"
            scatter(
                side, x[points], heights[points], point_size(shown.sum()), color=colour, label=text
            )
    for side, (_, columns, x) in zip(sides, panels, strict=True):
        named = best[columns[best]]
        name_points(side, x[named], heights[named], result.feature[named])
    absent = f"; {np.count_nonzero(~shown):,} without a p-value are not drawn" * (not shown.all())
    legend_above(ax, title=short(result.outcome, 60) + absent, markerscale=1.5)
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
    """The greatest statistic under each permutation, the observed ones, and the threshold.

    The threshold is that of the first step of maxT. Later steps may admit a few more features.
    """
    maxima = result.null_max[~np.isnan(result.null_max)]
    if not len(maxima):
        raise ValueError(
            "This screening has no permutation null. Screen with a number of permutations."
        )
    both = capped(np.concatenate([maxima, result.compared]))
    maxima, observed = both[: len(maxima)], both[len(maxima) :]
    ax = axes(ax, "statistic, on the scale that maxT compares", "permutations")
    ax.hist(maxima, 25, histtype="stepfilled", color=MUTED, label="greatest of each permutation")
    ax.locator_params("y", integer=True)
    limit = np.quantile(maxima, 1 - fwer, method="higher")
    passing = (result.pvalue_fwer <= fwer).sum()
    ax.axvline(limit, color=ACCENT, label=f"family-wise error {fwer:g}: {passing:,} pass")
    observed = np.sort(observed[observed == observed])[::-1]
    observed = observed[: max((observed >= maxima.min()).sum(), 10)]
    _, first_on_spot = np.unique(pixels(observed), return_index=True)
    observed = observed[first_on_spot]
    along_axis = ax.get_xaxis_transform()
    ax.vlines(observed, 0, 0.08, MAIN, linewidth=1, transform=along_axis, label="observed")
    legend_above(ax)
    return ax
