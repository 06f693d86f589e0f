"""ReliefF and RReliefF (Robnik-Sikonja and Kononenko 2003)."""

from dataclasses import dataclass, field, replace
from numbers import Integral

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array, aligned_empty, round_up
from .._kernels.scores.relief import LANES, add_distances, weigh_pairs
from .base import Each, Measures, Statistic

_MOST_ROWS = 5000  # their distances then take 200 MB


def _scaled(block: Block) -> Array:
    """Numbers by their range, and categories as codes; padded with zeros."""
    width = round_up(block.width, LANES) | LANES
    values = aligned_empty(len(block.values) * width, float).reshape(-1, width)
    columns, values[:, block.width :] = values[:, : block.width], 0
    columns[:] = block.codes.values if block.kind == "categorical" else block.panel
    if block.kind != "categorical":
        low, high = np.fmin.reduce(columns, axis=0) / 2, np.fmax.reduce(columns, axis=0) / 2
        if (infinite := np.isinf(high - low)).any():
            raise block.refuse(
                int(infinite.argmax()),
                "holds an infinity, so it has no range. Replace it with NaN.",
            )
        columns *= 0.5
        columns -= low
        columns /= np.where(high > low, high - low, 1)
    return values


def _distances(block: Block) -> Array:
    values = _scaled(block)
    for j in np.flatnonzero(np.isnan(values.sum(axis=0))):
        column = values[:, j]
        seen = column[column == column] if (column == column).any() else np.zeros(1)
        usual = (
            np.bincount(seen.astype(np.intp)).argmax()
            if block.kind == "categorical"
            else seen.mean()
        )
        column[column != column] = usual
    distances = np.zeros((len(values), len(values)))
    add_distances(values, distances)
    return distances


def _nearest(distances: Array, count: int) -> Array:
    """For each row, the places of its least distances. Ties go to the earlier place."""
    last = np.partition(distances, count - 1, axis=1)[:, count - 1, None]
    nearer, tied = distances < last, distances == last
    tied &= tied.cumsum(axis=1, dtype=np.int32) <= count - nearer.sum(axis=1)[:, None]
    return (nearer | tied).nonzero()[1].reshape(-1, count)


@dataclass(frozen=True)
class Relief(Statistic):
    """How much more a column differs between near rows of unlike outcome than of like outcome.

    It sees interactions that no single column shows. Distances are Manhattan, over numbers scaled
    by their range and categories as same or not. There a missing value counts as the mean or the
    commonest level; a column's own score skips such pairs. Its cost is rows^2 x columns, and it
    takes at most 5,000 rows.

    Parameters
    ----------
    neighbours : int
        From each class, or as many as it has.

    Examples
    --------
    >>> import numpy as np, featsift
    >>> X = np.random.default_rng(0).normal(size=(200, 6))
    >>> sorted(featsift.screen(X, X[:, 1] * X[:, 4] > 0, "relief").top(2).feature.tolist())
    [1, 4]
    """

    neighbours: int = 10
    _pairs: tuple[Array, Array] | None = field(
        default=None, repr=False, compare=False, kw_only=True
    )
    name = "relief"
    columns = ("numeric", "categorical")
    outcomes = ("two classes", "many classes", "numeric")
    signed = False
    joint = global_null = True
    block_cells = 2**19

    def prepare(self, outcome: Outcome) -> None:
        if not isinstance(self.neighbours, Integral) or self.neighbours < 1:
            raise ValueError(f"neighbours must be a positive integer, not {self.neighbours!r}.")
        if len(outcome.values) > _MOST_ROWS:
            raise ValueError(
                f"'relief' compares all pairs of rows, and takes at most {_MOST_ROWS:,}, not "
                f"{len(outcome.values):,}. Screen a random sample of the rows."
            )

    def first_pass(self, each: Each, outcome: Outcome) -> Statistic:
        y, rows = outcome.values, np.arange(len(outcome.values))
        distances = np.tril(sum(each(_distances)), -1).round(9)  # rounding must not break ties
        distances += distances.T
        distances[rows, rows] = np.inf
        pairs, weights, shares = [], [], np.diff(outcome.bounds) / len(y)
        for k, members in enumerate(np.split(outcome.order, outcome.bounds[1:-1])):
            members = np.sort(members)
            near = members[_nearest(distances[:, members], min(self.neighbours, len(members)))]
            origins = np.broadcast_to(rows[:, None], near.shape)
            portions = (near != origins) / np.maximum((near != origins).sum(axis=1), 1)[:, None]
            if outcome.labels is None:
                unlike = np.abs(y[origins] / 2 - y[near] / 2) / np.ptp(y / 2)
                alike = 1 - unlike
            else:
                alike = y[origins] == k
                unlike = ~alike * shares[k] / (1 - shares[y[origins]])
            pairs.append(np.c_[origins.ravel(), near.ravel()])
            weights.append(np.c_[(unlike * portions).ravel(), (alike * portions).ravel()])
        return replace(self, _pairs=(np.vstack(pairs), np.vstack(weights)))

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        assert self._pairs is not None
        values = _scaled(block)
        totals = np.empty((4, values.shape[1]))
        weigh_pairs(values, *self._pairs, totals)
        values, totals = values[:, : block.width], totals[:, : block.width]
        varies = np.fmax.reduce(values, axis=0) > 0
        score = np.where(varies, totals[0] / totals[1] - totals[2] / totals[3], np.nan)
        return Measures(score, (values == values).sum(axis=0), score)
