"""Sums of a form's terms as products with what each draw hands to the rows."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike

from ..._kernels.jit import Array, aligned_empty, round_up
from ..._kernels.permute.products import CHUNK, TILE, multiply
from ..._kernels.permute.subset_sums import STRIP
from ..._kernels.sums.sparse import GROUP, sum_relabelled
from .backend import SUM_BYTES, SumBackend, Tile, in_strips
from .draws import Batch
from .observed import Observed

_HANDED_CELLS = 2**16
_HANDED_BYTES = 2**21


def _side_by_side(handed: Array, count: int, dtype: DTypeLike) -> Array:
    """From (draws, sets, rows) to (sets, groups of `count` draws, rows, count)."""
    draws, sets, rows = handed.shape
    padded = np.zeros((round_up(draws, count), sets, rows), dtype)
    padded[:draws] = handed
    return np.ascontiguousarray(padded.reshape(-1, count, sets, rows).transpose(2, 0, 3, 1))


class DenseProducts(SumBackend):
    """For weights."""

    widest_margin = 5e-3

    def __init__(self, observed: Observed, lanes: type[np.floating]) -> None:
        terms = observed.form.terms
        self.observed, self.lanes, self.terms = observed, np.dtype(lanes), len(terms)
        self.unit, self.rest = np.ldexp(1.0, np.frexp(observed.largest_sum)[1]), observed.expected
        rows = len(terms[0])
        roundings = min(CHUNK, rows) + rows / CHUNK + 4 if lanes is np.float32 else 0
        self.errors = roundings * float(np.finfo(lanes).eps) / 2 * observed.largest_sum
        scaled = np.empty((len(terms), *terms[0].shape), lanes)
        for term, unit, out in zip(terms, self.unit, scaled, strict=True):
            np.multiply(term, 1 / unit, out=out)
        strips = in_strips(scaled)
        self._strips: Array = aligned_empty(strips.size, lanes).reshape(strips.shape)
        self._strips[:] = strips

    def tiles(self, batch: Batch) -> Iterator[Tile]:
        weights, (count, terms, rows, _) = self.observed.form.weights, self._strips.shape
        assert weights is not None
        handed = batch.kept(
            (weights, self.lanes), lambda: _side_by_side(batch.weights(weights), TILE, self.lanes)
        )
        series, step = len(handed) * terms, round_up(max(_HANDED_CELLS // rows // terms, 48), TILE)
        size = max(SUM_BYTES // 2 // (series * step * STRIP * self.lanes.itemsize), 1)
        space = aligned_empty(size * series * step * STRIP, self.lanes)
        for start in range(0, batch.size, step):
            draws = min(step, batch.size - start)
            for first in range(0, count, size):
                strips = self._strips[first : first + size]
                sums = space[: len(strips) * series * draws * STRIP].reshape(
                    len(strips), -1, terms, draws, STRIP
                )
                for cut, groups in enumerate(handed):
                    multiply(strips, groups[start // TILE : -(-(start + draws) // TILE)], cut, sums)
                yield batch.start + start, first, sums.reshape(len(strips), series, draws, STRIP)


class SparseProducts(SumBackend):
    """For sparse terms and any outcome, in float64."""

    def __init__(self, observed: Observed) -> None:
        self.observed, self.lanes, self.terms = observed, np.dtype(float), len(observed.form.terms)
        self.unit, self.errors = (
            np.ones_like(observed.largest_sum),
            np.zeros_like(observed.largest_sum),
        )
        self.rest = -observed.expected

    def _handed(self, batch: Batch) -> Array:
        """Weights; marks of the first of two classes; or classes."""
        if (weights := self.observed.form.weights) is not None:
            return _side_by_side(batch.weights(weights), GROUP, np.float64)[0]
        classes = batch.classes()[:, None]
        return _side_by_side(1 - classes if len(self.rest) == 1 else classes, GROUP, classes.dtype)[
            0
        ]

    def tiles(self, batch: Batch) -> Iterator[Tile]:
        form, cuts = self.observed.form, len(self.rest)
        rows, width = form.terms[0].shape
        handed = batch.kept(("sparse", form.weights), lambda: self._handed(batch))
        step = GROUP * min(max(_HANDED_BYTES // (rows * GROUP * handed.itemsize), 1), 8)
        size = max(SUM_BYTES // (cuts * self.terms * step * STRIP * 8), 1)
        space, work = (
            aligned_empty(size * cuts * self.terms * step * STRIP, float),
            np.empty((cuts + 1, GROUP)),
        )
        space[:] = 0
        for start in range(0, batch.size, step):
            draws = min(step, batch.size - start)
            groups = handed[start // GROUP : -(-(start + draws) // GROUP)]
            for left in range(0, width, size * STRIP):
                right = min(left + size * STRIP, width)
                shape = (-(-(right - left) // STRIP), cuts, self.terms, draws, STRIP)
                sums = space[: math.prod(shape)].reshape(shape)
                for t, term in enumerate(form.terms):
                    stored = term.indptr[left : right + 1], term.indices, term.data
                    sum_relabelled(*stored, groups, t, work, sums)
                yield batch.start + start, left // STRIP, sums.reshape(shape[0], -1, *shape[3:])
