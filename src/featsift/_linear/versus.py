"""Every class against the rest, or against a reference, from one summary of a block.

The sums have a column for each class that is wanted and each column of the block, class by class.
"""

from dataclasses import dataclass

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Versus
from .._data.sparse_blocks import SparseBlock
from .._data.summaries import PIVOT, Moments, of_others
from .._kernels.jit import Array
from .._kernels.sums.histograms import Histograms, join
from .._kernels.sums.sparse import against_reference
from .groups import GroupSums
from .shapes import coarseness
from .tables import TableSums, table_sums
from .transform import Transform


def both_sides(by_class: Array, outcome: Versus) -> Array:
    """From sums (..., strata * classes, columns) to (..., strata * 2, wanted * columns)."""
    *leading, _, width = by_class.shape
    classes = np.moveaxis(by_class.reshape(*leading, outcome.design.strata, -1, width), -2, 0)
    inside = classes[outcome.wanted]
    if outcome.reference is None:
        outside = of_others(classes)[outcome.wanted]
    else:
        outside = np.broadcast_to(classes[outcome.reference], inside.shape)
    return np.moveaxis(np.array([outside, inside]), (0, 1), (-3, -2)).reshape(
        *leading, -1, len(inside) * width
    )


def _paired_off(moments: Moments, outcome: Versus) -> Moments:
    """The rest's pivot has to be one of its values: the largest class's, or else the next one's."""
    strata, width = outcome.design.strata, moments.n.shape[1]
    planes = both_sides(moments.planes, outcome)
    if outcome.reference is None and moments.planes[PIVOT].any():
        pivots, sizes = (moments.planes[plane].reshape(strata, -1, width) for plane in (0, 1))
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


def _ranks_against_reference(block: Block, outcome: Versus) -> Moments:
    design, planes = outcome.design, []
    for s in range(design.strata):
        rows = np.arange(design.starts[s], design.starts[s + 1])
        codes, classes = (
            (block if design.strata == 1 else block.take_rows(rows)).codes,
            outcome.values[rows],
        )
        sizes = np.bincount(classes, minlength=outcome.class_count)
        if isinstance(codes, SparseBlock):
            stored = codes.stored.indptr, codes.stored.indices, codes.stored.data
        else:
            places = np.tile(np.arange(len(rows), dtype=np.int32), codes.width)
            stored = np.arange(codes.width + 1) * len(rows), places, codes.values.T.ravel()
        totals = np.empty((codes.width, len(sizes), 3))
        scratch = np.empty((4, len(rows) + 1), np.intp), np.empty(len(sizes) + 1, np.intp)
        against_reference(*stored, classes, sizes, outcome.reference, *scratch, totals)
        (n, u, ties), rest = totals.T[:, outcome.wanted], totals[:, outcome.reference, 0]
        gap, both, zero = u - n * rest / 2, n + rest, np.zeros_like(n)
        squares = np.maximum(both**3 - both - ties, 0) / 12
        planes.append(np.array([[zero, zero], [rest + zero, n], [-gap, gap], [squares, zero]]))
    return Moments(np.concatenate(planes, axis=1).reshape(4, 2 * design.strata, -1))


@dataclass(eq=False, kw_only=True)
class VersusSums(GroupSums):
    outcome: Versus

    def _numbers(self, columns: Array) -> Histograms:
        outcome, (contrasts, columns) = self.outcome, np.divmod(columns, self.block.width)
        block = self.block if self.ranked else self.block.in_units(self.block.moments(outcome))
        read = type(block).rank_histograms if self.ranked else type(block).histograms
        if outcome.reference is None:
            distinct, index = np.unique(columns, return_inverse=True)
            return read(block, distinct, outcome.design).take(index)
        parts = []
        for contrast in np.unique(contrasts):
            rows = np.flatnonzero(
                (outcome.values == outcome.wanted[contrast]) | (outcome.values == outcome.reference)
            )
            some = block.take(columns[contrasts == contrast]).take_rows(rows)
            read = type(some).rank_histograms if self.ranked else type(some).histograms
            parts.append(read(some, np.arange(some.width), outcome.design.on_rows(rows)))
        return join(parts, outcome.design.strata)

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
        return _paired_off(Moments(self.block.sums(self.outcome).planes[:4]), self.outcome)


def versus_sums(block: Block, outcome: Versus, transform: Transform) -> VersusSums | TableSums:
    if transform.column == "levels":
        places = np.arange(outcome.contrasts * block.width).reshape(-1, block.width)
        pieces = [
            (places[:, t.columns].ravel(), both_sides(t.counts, outcome))
            for t in block.tables(outcome)
        ]
        return table_sums(block, outcome, transform, [*pieces])
    if transform.column == "values":
        moments = _paired_off(block.moments(outcome), outcome)
    elif outcome.reference is None:
        moments = _paired_off(block.rank_sums(outcome), outcome)
    else:
        moments = _ranks_against_reference(block, outcome)
    return VersusSums.of(moments, block, outcome, transform)
