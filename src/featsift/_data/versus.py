"""Two-class summaries for every class of a block at once, against the rest or a reference."""

from collections.abc import Iterator

import numpy as np

from .._kernels.jit import Array
from .._kernels.sums.finish import sum_others
from .._kernels.sums.sparse import against_reference
from .._kernels.tails.null_shapes import Sample, join
from .blocks import Block
from .outcome import Outcome
from .sparse_blocks import SparseBlock
from .summaries import Moments, Tables


def others(by_class: Array, reference: int | None) -> Array:
    """For each class, the sum over the classes it is compared with."""
    if reference is not None:
        return np.broadcast_to(by_class[reference], by_class.shape)
    total = np.empty((len(by_class), by_class[0].size))
    sum_others(np.array(by_class, np.float64, order="C").reshape(total.shape), total)
    return total.reshape(by_class.shape).astype(by_class.dtype, copy=False)


class Versus(Block):
    """Acts as a block of two classes with a column for each class and column of the real one."""

    def __init__(self, block: Block, outcome: Outcome, reference: int | None) -> None:
        self.block, self.outcome, self.reference = block, outcome, reference
        self.names = range((len(outcome.bounds) - 1) * block.width)

    def moments(self, outcome: Outcome) -> Moments:
        return self._paired_off(self.block.moments(self.outcome))

    def _paired_off(self, moments: Moments) -> Moments:
        own = np.array(moments[:4])
        if self.reference is not None:
            rest = np.broadcast_to(own[:, self.reference, None], own.shape)
        else:
            # The rest's pivot must be one of its values: the largest class's, or the next one's.
            order, columns = np.argsort(-moments.n, axis=0, kind="stable"), np.arange(own.shape[2])
            rest, second = (self._pooled(moments, moments.pivot[k, columns]) for k in order[:2])
            rest[:, order[0], columns] = second[:, order[0], columns]
        unit = np.tile(moments.unit, len(own[0])) if np.ndim(moments.unit) else moments.unit
        return Moments(*np.stack([rest, own], axis=1).reshape(4, 2, -1))._replace(unit=unit)

    def _pooled(self, moments: Moments, origin: Array) -> Array:
        pivot, n, total, squares, _ = moments
        gap = pivot - origin
        parts = n, total + n * gap, squares + gap * (2 * total + n * gap)
        return np.array([np.broadcast_to(origin, n.shape), *(others(part, None) for part in parts)])

    def rank_sums(self, outcome: Outcome) -> Moments:
        if self.reference is None:
            return self._paired_off(self.block.rank_sums(self.outcome))
        codes, rows = self.block.codes, len(self.outcome.values)
        sizes = np.diff(self.outcome.bounds)
        if isinstance(codes, SparseBlock):
            stored = codes.stored.indptr, codes.stored.indices, codes.stored.data
        else:
            places = np.tile(np.arange(rows, dtype=np.int32), codes.width)
            stored = np.arange(codes.width + 1) * rows, places, codes.values.T.ravel()
        totals = np.empty((codes.width, len(sizes), 3))
        scratch = np.empty((4, rows + 1), np.intp), np.empty(len(sizes) + 1, np.intp)
        against_reference(*stored, self.outcome.values, sizes, self.reference, *scratch, totals)
        n, u, ties = totals.T
        rest = others(n, self.reference)
        gap, both, zero = u - n * rest / 2, n + rest, np.zeros_like(n)
        squares = np.maximum(both**3 - both - ties, 0) / 12
        return Moments(
            *np.array([[zero, zero], [rest, n], [-gap, gap], [squares, zero]]).reshape(4, 2, -1)
        )

    def sample(self, columns: Array, outcome: Outcome, ranked: bool) -> Sample:
        classes, columns = np.divmod(columns, self.block.width)
        if self.reference is None:
            distinct, index = np.unique(columns, return_inverse=True)
            return self.block.sample(distinct, outcome, ranked)._replace(segments=index)
        parts, labels = [], self.outcome.values
        for k in np.unique(classes):
            rows = np.flatnonzero((labels == k) | (labels == self.reference))
            own = self.block.take(columns[classes == k]).take_rows(rows)
            parts.append(own.sample(np.arange(own.width), outcome, ranked))
        return join(parts)

    def tables(self, outcome: Outcome) -> Iterator[Tables]:
        places = np.arange(self.width).reshape(-1, self.block.width)
        for columns, counts, levels, coded in self.block.tables(self.outcome):
            own = counts.transpose(1, 0, 2)
            pairs = np.array([others(own, self.reference), own]).transpose(2, 0, 1, 3)
            yield Tables(
                places[:, columns].ravel(), pairs.reshape(len(levels), 2, -1), levels, coded
            )
