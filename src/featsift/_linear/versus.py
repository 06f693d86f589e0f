"""Every class against the rest, or against a reference, from one summary of a block.

The sums have a column for each class that is wanted and each column of the block, class by class.
"""

from dataclasses import dataclass

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Versus
from .._data.summaries import PIVOT, Moments, N, of_others
from .._kernels.jit import Array
from .._kernels.ranks.reference import ByClass, pair_histograms, ranks_against, sort_by_class
from .._kernels.sums.histograms import Histograms
from .groups import GroupSums
from .shapes import coarseness
from .tables import TableSums, table_sums
from .transform import Transform


def both_sides(by_class: Array, outcome: Versus) -> Array:
    """From sums (..., strata * classes, columns) to (..., strata * 2, wanted * columns)."""
    *leading, _, width = by_class.shape
    classes = by_class.reshape(*leading, outcome.design.strata, -1, width)
    sides = np.empty((*classes.shape[:-2], 2, outcome.contrasts, width), by_class.dtype)
    sides[..., 1, :, :] = classes[..., outcome.selected, :]
    if outcome.reference is None:
        sides[..., 0, :, :] = of_others(classes)[..., outcome.selected, :]
    else:
        sides[..., 0, :, :] = classes[..., outcome.reference, None, :]
    return sides.reshape(*leading, -1, outcome.contrasts * width)


def paired_off(moments: Moments, outcome: Versus) -> Moments:
    """The rest's pivot has to be one of its values: the largest class's, or else the next one's."""
    strata, width = outcome.design.strata, moments.n.shape[1]
    planes = both_sides(moments.planes, outcome)
    if outcome.reference is None and moments.planes[PIVOT].any():
        pivots, sizes = (moments.planes[plane].reshape(strata, -1, width) for plane in (PIVOT, N))
        order = np.argsort(-sizes, axis=1, kind="stable")
        largest = (order[:, :1] == outcome.wanted[:, None]).reshape(strata, -1)
        for place, rests in enumerate((~largest, largest)):
            pivot = np.take_along_axis(pivots, order[:, place, None], axis=1)
            shifted = moments.about(np.broadcast_to(pivot, sizes.shape).reshape(-1, width)).planes
            merged = both_sides(shifted, outcome)[:, ::2]
            merged[PIVOT] = np.tile(pivot[:, 0], outcome.contrasts)
            np.copyto(planes[:, ::2], merged, where=rests)
    return Moments(
        planes, np.tile(moments.unit, outcome.contrasts) if np.ndim(moments.unit) else 1.0
    )


def _by_class(block: Block, outcome: Versus) -> ByClass:
    entries = block.entries(outcome.design)
    sizes = block.plain_sums(outcome).n.T.reshape(-1, outcome.class_count)
    return sort_by_class(entries, outcome.values, np.ascontiguousarray(sizes))


@dataclass(eq=False, kw_only=True)
class VersusSums(GroupSums):
    outcome: Versus
    by_class: ByClass | None = None  # of ranks against a reference

    def _numbers(self, columns: Array) -> Histograms:
        outcome, (contrasts, columns) = self.outcome, np.divmod(columns, self.block.width)
        design, block = outcome.design, self.block
        distinct, index = np.unique(columns, return_inverse=True)
        if not self.ranked:
            block = block.in_units(block.moments(outcome))
        if outcome.reference is None:
            read = block.rank_histograms if self.ranked else block.histograms
            return read(distinct, design).take(index)
        if (by_class := self.by_class) is None:
            block, columns = block.take(distinct), index
            by_class = _by_class(block, outcome)
        segments = (columns[:, None] * design.strata + np.arange(design.strata)).ravel()
        classes = np.repeat(outcome.wanted[contrasts], design.strata)
        found = pair_histograms(
            block.entries(design), by_class, segments, classes, outcome.reference
        )
        return (found.ranked() if self.ranked else found).take(np.arange(len(columns)))

    def _values(self, columns: Array) -> tuple[Array, Array]:
        block = self.block.in_units(self.block.moments(self.outcome))
        if self.outcome.reference is None:
            return block.holding(columns % block.width)
        contrasts, columns = np.divmod(columns, block.width)
        classes, values = self.outcome.values[:, None], block.take(columns).panel
        compared = (classes == self.outcome.wanted[contrasts]) | (classes == self.outcome.reference)
        return np.where(compared, values, np.float32(np.nan)), np.arange(len(columns))

    def _may_tie(self, columns: Array) -> Array:
        return self.block.may_tie(columns % self.block.width)

    def _coarseness(self, columns: Array, sd: Array) -> Array:
        return coarseness(self.block, columns % self.block.width, sd)

    def _value_moments(self) -> Moments:
        return paired_off(self.block.plain_sums(self.outcome), self.outcome)


def versus_sums(block: Block, outcome: Versus, transform: Transform) -> VersusSums | TableSums:
    if transform.column == "levels":
        places = np.arange(outcome.contrasts * block.width).reshape(-1, block.width)
        pieces = [
            (places[:, t.columns].ravel(), both_sides(t.counts, outcome))
            for t in block.tables(outcome)
        ]
        return table_sums(block, outcome, transform, [*pieces])
    if transform.column == "values":
        moments = paired_off(block.moments(outcome), outcome)
    elif outcome.reference is None:
        moments = paired_off(block.rank_sums(outcome).about(np.zeros(1)), outcome)
    else:
        by_class, strata = _by_class(block, outcome), outcome.design.strata
        planes = ranks_against(
            block.entries(outcome.design), by_class, outcome.wanted, outcome.reference, strata
        )
        moments = Moments(planes.reshape(len(planes), 2 * strata, -1))
        return VersusSums.of(moments, block, outcome, transform, by_class=by_class)
    return VersusSums.of(moments, block, outcome, transform)
