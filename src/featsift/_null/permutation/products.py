"""Sums of a form's terms as products with what each draw hands to the rows."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike

from ..._kernels.jit import Array, aligned_empty, round_up
from ..._kernels.permute.products import (
    CHUNK,
    CHUNK_WORDS,
    PAIRS,
    TILE,
    Narrowed,
    in_words,
    multiply,
)
from ..._kernels.permute.subset_sums import STRIP
from ..._kernels.sums.carriers import Columns
from ..._kernels.sums.sparse import GROUP, sum_relabelled
from .backend import SUM_BYTES, MarginExceeded, SumBackend, Tile, in_strips
from .draws import Batch
from .observed import Observed

# Of the draws that meet the columns at a time: in a dense product, and in a sparse one.
_HANDED_CELLS, _HANDED_BYTES = 2**16, 2**21
_HEADROOM = 1.15  # how much more rounding may take from any draw than from the first batch's worst
_NOISE = 1e-12  # what it takes from draws that whole words hold exactly


def _narrowed(vectors: Array, words: np.dtype) -> Narrowed:
    """The rows of a matrix. What floats lose is bounded with the rounding of their sums."""
    if words.kind == "i":
        return in_words(Columns.of(vectors.T), PAIRS)
    unit = np.ldexp(1.0, np.frexp(np.einsum("vi,vi->v", vectors, vectors))[1] // 2)
    return Narrowed(
        np.divide(vectors, unit[:, None], np.empty(vectors.shape, words)), unit, 0 * unit
    )


class DenseProducts(SumBackend):
    """For weights. Products are taken in `words`: pairs of int16 in an int32, or floats."""

    def __init__(self, observed: Observed, first: Batch, words: DTypeLike) -> None:
        self.observed, self._words, self.rest = observed, np.dtype(words), observed.expected
        self.lanes = np.dtype(np.float64 if words is np.float64 else np.float32)
        narrowed = (_narrowed(term.T, self._words) for term in observed.by_column)
        columns, self.unit, loss = map(np.array, zip(*narrowed, strict=True))
        self._strips, self.terms = in_strips(columns.transpose(0, 2, 1)), len(columns)
        self._chunk = CHUNK_WORDS if self._words.kind == "i" else CHUNK
        rows, loss_of_draws = first.draws.rows, self._handed(first).loss.max()
        self._allowed = _HEADROOM * loss_of_draws + _NOISE * (words is np.int32)
        roundings = min(CHUNK, rows) * (words is np.float32) + rows / CHUNK + 6
        rounding = roundings * 2.0**-24 if self.lanes == np.float32 else 0
        self.errors = loss + (observed.largest_sum + loss) * (self._allowed + rounding)

    def _handed(self, batch: Batch) -> Narrowed:
        weights = self.observed.form.weights
        assert weights is not None

        def vectors(batch: Batch) -> Array:
            return batch.weights(weights).reshape(-1, batch.draws.rows)

        if self._words == np.float64:  # they are kept already
            count = batch.size * len(self.rest)
            return Narrowed(vectors(batch), np.ones(count), np.zeros(count))
        return batch.kept((weights, self._words), lambda b: _narrowed(vectors(b), self._words))

    def tiles(self, batch: Batch) -> Iterator[Tile]:
        (count, terms, words, _), cuts = self._strips.shape, len(self.rest)
        handed, units, losses = self._handed(batch)
        if losses.max() > self._allowed:
            raise MarginExceeded
        handed = handed.reshape(batch.size, cuts, words)
        units = np.ascontiguousarray(units.reshape(batch.size, cuts).T, self.lanes)
        series, step = cuts * terms, round_up(max(_HANDED_CELLS // words // terms, 48), TILE)
        size = max(SUM_BYTES // 4 // (series * step * STRIP * self.lanes.itemsize), 1)
        space = aligned_empty(size * series * step * STRIP, self.lanes)
        for start in range(0, batch.size, step):
            span = slice(start, start + step)
            draws, flat = len(handed[span]), handed[span].ravel()
            for first in range(0, count, size):
                strips = self._strips[first : first + size]
                sums = space[: len(strips) * series * draws * STRIP].reshape(
                    len(strips), cuts, terms, draws, STRIP
                )
                for cut in range(cuts):
                    multiply(strips, flat, units[cut, span], self._chunk, cut, sums)
                yield batch.start + start, first, sums.reshape(len(strips), series, draws, STRIP)


def _side_by_side(handed: Array) -> Array:
    """From (draws, rows) to (groups of draws, rows, GROUP)."""
    draws, rows = handed.shape
    padded = np.zeros((round_up(draws, GROUP), rows), handed.dtype)
    padded[:draws] = handed
    return np.ascontiguousarray(padded.reshape(-1, GROUP, rows).transpose(0, 2, 1))


class SparseProducts(SumBackend):
    """For sparse terms and any outcome, in float64."""

    def __init__(self, observed: Observed) -> None:
        self.observed, self.lanes, self.terms = observed, np.dtype(float), len(observed.form.terms)
        self.unit = np.ones_like(observed.largest_sum)
        self.errors = np.zeros_like(observed.largest_sum)
        self.rest = -observed.expected

    def _handed(self, batch: Batch) -> Array:
        """Weights; marks of the first of two classes; or classes."""
        if (weights := self.observed.form.weights) is not None:
            return _side_by_side(batch.weights(weights)[:, 0])
        classes = batch.classes()
        return _side_by_side(1 - classes if len(self.rest) == 1 else classes)

    def tiles(self, batch: Batch) -> Iterator[Tile]:
        form, cuts = self.observed.form, len(self.rest)
        rows, width = form.terms[0].shape
        handed = batch.kept(("sparse", form.weights, batch.draws.outcome), self._handed)
        step = GROUP * min(max(_HANDED_BYTES // (rows * GROUP * handed.itemsize), 1), 8)
        size = max(SUM_BYTES // (cuts * self.terms * step * STRIP * 8), 1)
        space = aligned_empty(size * cuts * self.terms * step * STRIP, float)
        work = np.empty((cuts + 1, GROUP))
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
