"""Figures of searches, of tuning and of nested cross-validation."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._kernels.jit import Array
from ._drawing import (
    ACCENT,
    MAIN,
    MUTED,
    PIXELS,
    PLAIN,
    axes,
    bars,
    short,
    stride,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._evaluation.baselines import RandomSubsets
    from .._evaluation.redundancy import Redundancy
    from .._evaluation.report import Report


def _mean_and_range(ax: "Axes", x: Array, scores: Array) -> None:
    """`scores` is (points, folds)."""
    if scores.shape[1] > 1:
        low, high = np.nanmin(scores, axis=1), np.nanmax(scores, axis=1)
        ax.fill_between(x, low, high, color=MAIN, alpha=0.15, linewidth=0, label="range over folds")
    ax.plot(x, np.nanmean(scores, axis=1), "o-", color=MAIN, markersize=4, label="mean")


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
    ax, moves = axes(ax, "step", label, height=5), []
    scores = np.array(
        [step.fold_scores if len(step.fold_scores) else [step.score] for step in steps]
    )
    _mean_and_range(ax, np.arange(len(steps)), scores)
    for before, step in zip([(), *(step.features for step in steps)], steps, strict=False):
        changed = {*before} ^ {*step.features}
        sign = "+" if len(step.features) > len(before) else "\N{MINUS SIGN}"
        moves.append(
            f"{sign} {short(names[changed.pop()])}"
            if len(changed) == 1
            else f"{len(step.features)} features"
        )
    every = stride(len(steps), 20)
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(0, len(steps), every), moves[::every], fontsize="small", **slant, **PLAIN)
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
    ax = axes(ax, "features kept", "score used for tuning")
    _mean_and_range(ax, sizes, tuning.fold_scores)
    if tuning.final_scores is not None:
        ax.plot(sizes, tuning.final_scores, "--", color=ACCENT, linewidth=1, label="on all rows")
    if chosen == chosen:  # a setting such as k=None is no number of features
        ax.axvline(chosen, color=ACCENT, linewidth=1, label=f"chosen: {chosen:,}")
    if len(sizes) and sizes[-1] > 20 * sizes[0]:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:,g}")
        ax.set_xticks(sizes[:: stride(len(sizes), 10)])
    ax.legend(frameon=False)
    return ax


def frequency(report: "Report", k: int = 20, *, ax: "Axes | None" = None) -> "Axes":
    """How often the outer folds selected each of the `k` most often selected features."""
    top = report.top(k)
    ax = bars(
        ax, top.feature, top.frequency, f"share of {len(report.scores)} folds that selected it"
    )
    ax.set_xlim(0, 1)
    return ax


def random_subsets(baseline: "RandomSubsets", *, ax: "Axes | None" = None) -> "Axes":
    """The scores from `versus_random_subsets`, and the selection's."""
    ax = axes(ax, "mean score over the outer folds", "random subsets")
    ax.hist(baseline.scores, 20, color=MUTED)
    ax.axvline(
        baseline.observed, color=ACCENT, label=f"the selection: above {baseline.percentile:.0f}%"
    )
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    return ax


def correlation(overlap: "Redundancy", *, ax: "Axes | None" = None) -> "Axes":
    """The rank correlations from `redundancy` as a heat map, with each cluster together."""
    ax, order = axes(ax, "", "", height=6), overlap.order
    step = stride(len(order), PIXELS)
    shown, edge = order[::step], len(order) - 0.5
    limits: dict[str, Any] = {
        "vmin": -1,
        "vmax": 1,
        "extent": (-0.5, edge, edge, -0.5),
        "interpolation": "nearest",
    }
    image = ax.imshow(overlap.correlation[np.ix_(shown, shown)], "RdBu_r", **limits)
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label="Spearman's rho")
    places = np.arange(len(order))[:: stride(len(order), 32)]
    names = [short(name) for name in overlap.feature[order[places]]]
    ax.set_yticks(places, names, fontsize="x-small", **PLAIN)
    ax.set_xticks(places, names, fontsize="x-small", rotation=90, **PLAIN)
    return ax
