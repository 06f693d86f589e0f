"""Figures of searches, of tuning and of nested cross-validation."""

import itertools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._kernels.jit import Array
from ._drawing import (
    ACCENT,
    LINE,
    MAIN,
    MOST_NAMES,
    MUTED,
    PIXELS,
    PLAIN,
    POINTS_PER_INCH,
    axes,
    bars,
    inches,
    legend_above,
    short,
    spaced_ticks,
    stride,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._evaluation.baselines import RandomSubsets
    from .._evaluation.redundancy import Redundancy
    from .._evaluation.report import Report

_SMALLEST_FONT = 5  # points


def _mean_and_range(ax: "Axes", x: Array, scores: Array) -> None:
    """`scores` is (points, folds)."""
    if scores.shape[1] > 1:
        low, high = np.nanmin(scores, axis=1), np.nanmax(scores, axis=1)
        ax.fill_between(x, low, high, color=MAIN, alpha=0.15, linewidth=0, label="range over folds")
    ax.plot(x, np.nanmean(scores, axis=1), "o-", color=MAIN, markersize=4, label="mean")


def _metric(selector: Any) -> str:
    """The name of the score by which a search or a `FilterSelectorCV` chooses."""
    from .._search.scoring import metric_name, read_scoring  # they load scikit-learn

    scoring = read_scoring(selector.scoring, selector.estimator, np.zeros(1))
    return metric_name(scoring.name, selector.estimator)


def _fitted_search(source: Any) -> Any:
    """It, or the first among its steps; else None."""
    if hasattr(source, "path_"):
        return source
    found = (_fitted_search(step) for _, step in getattr(source, "steps", ()))
    return next((search for search in found if search is not None), None)


def _move(before: tuple[int, ...], after: tuple[int, ...], names: Any) -> str:
    changes = [f"+ {short(names[j])}" for j in after if j not in before]
    changes += [f"\N{MINUS SIGN} {short(names[j])}" for j in before if j not in after]
    return " ".join(changes) if 0 < len(changes) <= 2 else f"{len(after)} features"


def path(selector: Any, *, ax: "Axes | None" = None) -> "Axes":
    """A fitted search's score at each step, with the spread of its folds and the moves it made.

    A new figure grows to name up to 100 moves. Where there is no room, the steps are numbered.
    """
    if (search := _fitted_search(selector)) is None:
        raise ValueError("Pass a fitted search, or a pipeline that has one.")
    steps = search.path_
    names = getattr(search, "feature_names_in_", range(search.n_features_in_))
    label = f"{search.criterion.upper()} (less is better)"
    if search.criterion == "cv":
        label = f"{_metric(search)} in the search (optimistic)"
    width = 1.5 + LINE * len(steps) if 35 < len(steps) <= MOST_NAMES else 7
    ax = axes(ax, "step", label, width, 5.5)
    scores = np.array(
        [step.fold_scores if len(step.fold_scores) else [step.score] for step in steps]
    )
    _mean_and_range(ax, np.arange(len(steps)), scores)
    ax.set_xlim(-0.5, len(steps) - 0.5)
    subsets = [(), *(step.features for step in steps)]
    moves = [_move(before, after, names) for before, after in itertools.pairwise(subsets)]
    points = POINTS_PER_INCH * inches(ax)[0] / len(steps)  # between neighbours
    if points >= _SMALLEST_FONT:
        style: dict[str, Any] = {"ha": "right", "va": "center", "rotation_mode": "anchor", **PLAIN}
        style |= {"rotation": 45 if points > 16 else 90, "fontsize": min(points, 8.3)}
        ax.set_xticks(range(len(steps)), moves, **style)
    if scores.shape[1] > 1:
        legend_above(ax)
    return ax


class _Tuning(NamedTuple):
    sizes: Array
    fold_scores: Array  # (sizes, folds)
    final_scores: Array | None  # on all rows
    chosen: float
    metric: str


def _tuned_sizes(report: Any) -> _Tuning:
    """The best score at each size in a report's grid."""
    from .._selectors.filter import count_of  # it loads scikit-learn

    ends, tuned = ("__k", "__n_features_to_select"), getattr(report, "final_params", ())
    keys = [key for key in tuned if key.startswith("selector") and key.endswith(ends)]
    if not keys:
        raise ValueError(
            "Pass a fitted FilterSelectorCV, or a report whose grid tunes selector__k."
        )

    def size(settings: dict[str, Any]) -> float:
        k = settings.get(keys[-1])
        return np.nan if k in (None, "auto") else count_of(k, len(report.feature))

    tried = np.array([size(settings) for settings in report.candidates], float)
    sizes = np.unique(tried[tried == tried])
    scores = np.array([np.fmax.reduce(report.inner_scores[:, tried == k], axis=1) for k in sizes])
    final = np.array([np.fmax.reduce(report.final_scores[tried == k]) for k in sizes])
    return _Tuning(sizes, scores, final, size(report.final_params), report.scoring)


def performance(source: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Score against the number of features kept.

    `source` is a fitted `FilterSelectorCV`, or a `nested_cv` report whose grid tunes a `k` or
    `n_features_to_select`. A report gives each fold's best inner score at that number.
    """
    if hasattr(source, "ks_"):
        tuning = _Tuning(source.ks_, source.fold_scores_, None, source.k_, _metric(source))
    else:
        tuning = _tuned_sizes(source)
    sizes, chosen = tuning.sizes, tuning.chosen
    ax = axes(ax, "features kept", f"{tuning.metric} in tuning")
    _mean_and_range(ax, sizes, tuning.fold_scores)
    if tuning.final_scores is not None:
        ax.plot(sizes, tuning.final_scores, "--", color=ACCENT, linewidth=1, label="on all rows")
    if chosen == chosen:  # a setting such as k=None is no number of features
        ax.axvline(chosen, color=ACCENT, linewidth=1, label=f"chosen: {chosen:,}")
    if len(sizes) and sizes[-1] > 20 * sizes[0]:
        ax.set_xscale("log")
    priority = np.where(sizes == chosen, 2, np.isin(sizes, [*sizes[:1], *sizes[-1:]]))
    spaced_ticks(ax, sizes, [f"{size:,.0f}" for size in sizes], priority)
    legend_above(ax)
    return ax


def frequency(report: "Report", k: int = 20, *, ax: "Axes | None" = None) -> "Axes":
    """How often the outer folds selected each of the `k` most often selected features."""
    top = report.top(k)
    ax = bars(
        ax, top.feature, top.frequency, f"share of {len(report.scores)} folds that selected it"
    )
    ax.set_xlim(0, 1)
    if (selected := np.count_nonzero(report.frequency)) > len(top):
        ax.set_ylabel(f"{len(top):,} of the {selected:,} that were ever selected")
    return ax


def random_subsets(baseline: "RandomSubsets", *, ax: "Axes | None" = None) -> "Axes":
    """The scores from `versus_random_subsets`, and the selection's."""
    ax = axes(ax, f"mean {baseline.scoring} over the outer folds", "random subsets")
    ax.hist(baseline.scores, 20, color=MUTED)
    ax.axvline(
        baseline.observed,
        color=ACCENT,
        label=f"the selection beats {baseline.percentile:.0f}% of them",
    )
    ax.locator_params("y", integer=True)
    legend_above(ax)
    return ax


def correlation(overlap: "Redundancy", *, ax: "Axes | None" = None) -> "Axes":
    """The rank correlations from `redundancy` as a heat map, with each cluster together."""
    order = overlap.order
    side = max(2 + LINE * 0.8 * len(order), 6) if len(order) <= MOST_NAMES else 7
    skipped = f"{len(overlap.skipped):,} categorical or constant columns are not drawn"
    ax = axes(ax, skipped if len(overlap.skipped) else "", "", side + 1, side)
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
    most_names = POINTS_PER_INCH * inches(ax).min() / 8  # a line of x-small text takes 8 points
    places = np.arange(len(order))[:: stride(len(order), most_names)]
    names = [short(name) for name in overlap.feature[order[places]]]
    ax.set_yticks(places, names, fontsize="x-small", **PLAIN)
    ax.set_xticks(places, names, fontsize="x-small", rotation=90, **PLAIN)
    return ax
