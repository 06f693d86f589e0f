"""Figures of featsift's results. Each draws on `ax`, or on a new figure, and returns the axes.

They need matplotlib, which the ``plot`` extra installs.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ._extras import import_extra
from ._kernels.jit import Array
from ._screening.result import Screening

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ._evaluation.baselines import RandomSubsets
    from ._evaluation.redundancy import Redundancy
    from ._evaluation.report import Report

__all__ = [
    "correlation",
    "frequency",
    "null",
    "path",
    "performance",
    "qq",
    "random_subsets",
    "ranking",
    "volcano",
]

_MAIN, _ACCENT, _MUTED = "#2b6cb0", "#c05621", "#a0aec0"
_LONGEST = 34  # characters of a name
_MOST_NAMES = 40
_PIXELS = 600  # points that fall on one spot of a grid this fine are drawn once
_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # a name is no formula


def _axes(ax: "Axes | None", x: str, y: str, height: float = 4.2) -> "Axes":
    if ax is None:
        pyplot = import_extra("matplotlib.pyplot", "plot")
        ax = pyplot.subplots(figsize=(7, height), layout="constrained")[1]
    ax.set_xlabel(x, **_PLAIN)
    ax.set_ylabel(y, **_PLAIN)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _short(name: Any) -> str:
    """Long names often differ only at one end, so both ends stay."""
    text, half = " ".join(str(name).split()), _LONGEST // 2
    return (
        text if len(text) <= _LONGEST else f"{text[:half]}\N{HORIZONTAL ELLIPSIS}{text[1 - half :]}"
    )


def _stride(count: int, most: int) -> int:
    """Of `count` things, taking every so many leaves at most `most`."""
    return max(-(-count // most), 1)


def _pixels(values: Array) -> Array:
    return np.asarray(np.rint((values - values.min()) / (np.ptp(values) or 1) * _PIXELS), np.intp)


def _bars(
    ax: "Axes | None", names: Array, values: Array, label: str, colours: Any = _MAIN
) -> "Axes":
    ax = _axes(ax, label, "", 1.2 + 0.22 * min(len(names), _MOST_NAMES))
    ax.barh(np.arange(len(names)), values, color=colours)
    step = _stride(len(names), _MOST_NAMES)
    ax.set_yticks(
        np.arange(len(names))[::step], map(_short, names[::step]), fontsize="small", **_PLAIN
    )
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    return ax


def _scatter(ax: "Axes", x: Array, y: Array, **style: Any) -> None:
    if len(x):
        drawn = np.full((_PIXELS + 1) ** 2, -1)  # the last point on each spot
        drawn[_pixels(x) * (_PIXELS + 1) + _pixels(y)] = np.arange(len(x))
        x, y = x[drawn[drawn >= 0]], y[drawn[drawn >= 0]]
    ax.plot(x, y, ".", markersize=4, markeredgewidth=0, rasterized=len(x) > 2000, **style)


def _capped(values: Array) -> Array:
    """Infinities are drawn a little beyond the rest."""
    limit = 1.1 * np.abs(values[np.isfinite(values)]).max(initial=0) or 1
    return np.asarray(np.clip(values, -limit, limit))


def _minus_log10_p(result: Screening) -> Array:
    if np.isnan(result.log10_pvalue).all():
        raise ValueError("This screening has no p-values. Screen with permutations to get them.")
    return _capped(-result.log10_pvalue)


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
    colours = np.where(result.pvalue_fdr[best] > fdr, _MUTED, _MAIN)
    ax = _bars(ax, result.feature[best], _capped(values), label, colours)
    if len(tests) == 1 and (limits := result._strength_ranges[tests.pop()]):
        ax.set_xlim(*limits)
    return ax


def volcano(
    result: Screening, *, fdr: float = 0.05, names: int = 5, ax: "Axes | None" = None
) -> "Axes":
    """Effect against -log10 p, with the discoveries in colour and the best few named."""
    heights, effects = _minus_log10_p(result), not np.isnan(result.effect).all()
    x = _capped(result.effect if effects else result.statistic)
    ax = _axes(ax, f"{'effect' if effects else 'statistic'}: {_short(result.outcome)}", "-log10 p")
    shown, found = ~np.isnan(x + heights), result.pvalue_fdr <= fdr
    for points, colour, text in (
        (shown & ~found, _MUTED, "others"),
        (shown & found, _MAIN, f"FDR {fdr:g}"),
    ):
        _scatter(ax, x[points], heights[points], color=colour, label=f"{text} ({points.sum():,})")
    best = result.ranking[shown[result.ranking]][:names]
    middle, (low, high) = np.mean(ax.get_xlim()), ax.get_ylim()
    ax.set_ylim(low, low + (high - low) / max(1 - 0.058 * len(best), 0.4))
    for place, j in enumerate(best):  # stacked above the points
        line = {
            "arrowstyle": "-",
            "color": _MUTED,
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
            _short(result.feature[j]),
            (x[j], heights[j]),
            fontsize="small",
            arrowprops=line,
            **where,
            **_PLAIN,
        )
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, markerscale=3)
    return ax


def qq(result: Screening, *, ax: "Axes | None" = None) -> "Axes":
    """The p-values against those that noise would give. Noise follows the line."""
    observed = _minus_log10_p(result)
    observed = np.sort(observed[observed == observed])
    expected = -np.log10((np.arange(len(observed), 0, -1) - 0.5) / len(observed))
    ax = _axes(ax, "expected -log10 p", "observed -log10 p")
    ax.plot([0, expected[-1]], [0, expected[-1]], color=_ACCENT, linewidth=1, zorder=3)
    _scatter(ax, expected, observed, color=_MAIN)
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
    both = _capped(np.concatenate([maxima, result.compared]))
    maxima, observed = both[: len(maxima)], both[len(maxima) :]
    ax = _axes(ax, "statistic, on the scale that maxT compares", "relabellings")
    ax.hist(maxima, 40, color=_MUTED, label="greatest under each relabelling")
    limit = np.quantile(maxima, 1 - fwer, method="higher")
    passing = (result.pvalue_fwer <= fwer).sum()
    ax.axvline(limit, color=_ACCENT, label=f"family-wise error {fwer:g}: {passing:,} pass")
    observed = np.sort(observed[observed == observed])[::-1]
    observed = observed[: max((observed >= maxima.min()).sum(), 10)]
    _, first_on_spot = np.unique(_pixels(observed), return_index=True)
    observed = observed[first_on_spot]
    ax.vlines(
        observed,
        0,
        0.08,
        _MAIN,
        linewidth=1,
        transform=ax.get_xaxis_transform(),
        label="observed, the greatest",
    )
    ax.set_ylim(0, 1.35 * ax.get_ylim()[1])  # room for the legend
    ax.legend(loc="upper right", frameon=False)
    return ax


def _mean_and_range(ax: "Axes", x: Array, scores: Array) -> None:
    """`scores` is (points, folds)."""
    if scores.shape[1] > 1:
        low, high = np.nanmin(scores, axis=1), np.nanmax(scores, axis=1)
        ax.fill_between(
            x, low, high, color=_MAIN, alpha=0.15, linewidth=0, label="range over folds"
        )
    ax.plot(x, np.nanmean(scores, axis=1), "o-", color=_MAIN, markersize=4, label="mean")


def path(selector: Any, *, ax: "Axes | None" = None) -> "Axes":
    """A fitted search's score at each step, with the spread of its folds and the moves it made."""
    while not hasattr(selector, "criterion"):
        if not hasattr(selector, "steps"):
            raise ValueError("Pass a fitted search, or a pipeline that has one.")
        inner = [
            step for _, step in selector.steps if hasattr(step, "steps") or hasattr(step, "path_")
        ]
        selector = inner[0] if inner else None
    steps = selector.path_
    names = getattr(selector, "feature_names_in_", range(selector.n_features_in_))
    label = (
        "score within the search (optimistic)"
        if selector.criterion == "cv"
        else selector.criterion.upper()
    )
    ax, moves = _axes(ax, "step", label, 5), []
    scores = np.array(
        [step.fold_scores if len(step.fold_scores) else [step.score] for step in steps]
    )
    _mean_and_range(ax, np.arange(len(steps)), scores)
    for before, step in zip([(), *(step.features for step in steps)], steps, strict=False):
        changed = {*before} ^ {*step.features}
        sign = "+" if len(step.features) > len(before) else "\N{MINUS SIGN}"
        moves.append(
            f"{sign} {_short(names[changed.pop()])}"
            if len(changed) == 1
            else f"{len(step.features)} features"
        )
    every = _stride(len(steps), _MOST_NAMES // 2)
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(0, len(steps), every), moves[::every], fontsize="small", **slant, **_PLAIN)
    if scores.shape[1] > 1:
        ax.legend(frameon=False)
    return ax


class _Tuning(NamedTuple):
    sizes: Array
    fold_scores: Array  # (sizes, folds)
    final_scores: Array | None  # on all rows
    chosen: float


def _tuned_sizes(report: Any) -> _Tuning:
    """The best score at each size in a report's grid."""
    ends, tuned = ("__k", "__n_features_to_select"), getattr(report, "final_params", ())
    keys = [key for key in tuned if key.startswith("selector") and key.endswith(ends)]
    if not keys:
        raise ValueError(
            "Pass a fitted FilterSelectorCV, or a report whose grid tunes selector__k."
        )

    def size(settings: dict[str, Any]) -> float:
        k = settings.get(keys[-1])
        if k == "all":
            return len(report.feature)
        return int(k) if isinstance(k, int | np.integer) else np.nan

    tried = np.array([size(settings) for settings in report.candidates], float)
    sizes = np.unique(tried[tried == tried])
    scores = np.array([np.fmax.reduce(report.inner_scores[:, tried == k], axis=1) for k in sizes])
    final = np.array([np.fmax.reduce(report.final_scores[tried == k]) for k in sizes])
    return _Tuning(sizes, scores, final, size(report.final_params))


def performance(source: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Score against the number of features kept.

    `source` is a fitted `FilterSelectorCV`, or a `nested_cv` report whose grid tunes a `k` or
    `n_features_to_select`. A report gives each fold's best inner score at that number.
    """
    if hasattr(source, "ks_"):
        tuning = _Tuning(source.ks_, source.fold_scores_, None, source.k_)
    else:
        tuning = _tuned_sizes(source)
    sizes, chosen = tuning.sizes, tuning.chosen
    ax = _axes(ax, "features kept", "score used for tuning")
    _mean_and_range(ax, sizes, tuning.fold_scores)
    if tuning.final_scores is not None:
        ax.plot(sizes, tuning.final_scores, "--", color=_ACCENT, linewidth=1, label="on all rows")
    if chosen == chosen:  # a setting such as k=None is no number of features
        ax.axvline(chosen, color=_ACCENT, linewidth=1, label=f"chosen: {chosen:,}")
    if len(sizes) and sizes[-1] > 20 * sizes[0]:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:,g}")
        ax.set_xticks(sizes[:: _stride(len(sizes), 10)])
    ax.legend(frameon=False)
    return ax


def frequency(report: "Report", k: int = 20, *, ax: "Axes | None" = None) -> "Axes":
    """How often the outer folds selected each of the `k` most often selected features."""
    top = report.top(k)
    ax = _bars(
        ax, top.feature, top.frequency, f"share of {len(report.scores)} folds that selected it"
    )
    ax.set_xlim(0, 1)
    return ax


def random_subsets(baseline: "RandomSubsets", *, ax: "Axes | None" = None) -> "Axes":
    """The scores from `versus_random_subsets`, and the selection's."""
    ax = _axes(ax, "mean score over the outer folds", "random subsets")
    ax.hist(baseline.scores, 20, color=_MUTED)
    ax.axvline(
        baseline.observed, color=_ACCENT, label=f"the selection: above {baseline.percentile:.0f}%"
    )
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    return ax


def correlation(overlap: "Redundancy", *, ax: "Axes | None" = None) -> "Axes":
    """The rank correlations from `redundancy` as a heat map, with each cluster together."""
    ax, order = _axes(ax, "", "", 6), overlap.order
    step = _stride(len(order), _PIXELS)
    shown, edge = order[::step], len(order) - 0.5
    limits: dict[str, Any] = {
        "vmin": -1,
        "vmax": 1,
        "extent": (-0.5, edge, edge, -0.5),
        "interpolation": "nearest",
    }
    image = ax.imshow(overlap.correlation[np.ix_(shown, shown)], "RdBu_r", **limits)
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label="Spearman's rho")
    places = np.arange(len(order))[:: _stride(len(order), 32)]
    names = [_short(name) for name in overlap.feature[order[places]]]
    ax.set_yticks(places, names, fontsize="x-small", **_PLAIN)
    ax.set_xticks(places, names, fontsize="x-small", rotation=90, **_PLAIN)
    return ax
