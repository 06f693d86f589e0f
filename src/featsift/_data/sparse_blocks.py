"""A block of mostly zeros, whose summaries cost in proportion to its other values."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csc_array

from .._kernels.jit import Array
from .._kernels.ranks.entries import Entries, entry_sums, number_entries
from .._kernels.sums import sparse
from .._kernels.sums.histograms import Histograms
from .._kernels.sums.moments import PLANES
from .._lazy import lazy
from .blocks import TABLE_CELLS, Block, Tables
from .design import Design, stratified
from .header import Header, Names
from .labels import EXACT_INTEGERS
from .outcome import Outcome
from .subjects import Averages
from .summaries import CROSS, PIVOT, SQUARES, TOTAL, Y_SQUARES, Y_TOTAL, Moments, N
from .tabulation import not_whole

_FEW_LEVELS = 16  # a wider span of values is ranked first, so that tables have no empty levels


def take_sparse_rows(stored: Any, rows: Array) -> Any:
    """Sorted CSC of some distinct rows, in any order."""
    runs = np.append(0, (rows[1:] < rows[:-1]).cumsum())
    if runs[-1] * stored.shape[1] > stored.nnz or stored.dtype.itemsize > 8:
        return stored.tocsr()[rows].tocsc()
    moves = np.full((stored.shape[0], 2), runs[-1] + 1, stored.indices.dtype)
    moves[rows, 0], moves[rows, 1] = np.arange(len(rows)), runs
    old = stored.indptr, stored.indices, stored.data.view(f"i{stored.dtype.itemsize}")
    starts, places, data = new = np.zeros_like(old[0]), np.empty_like(old[1]), np.empty_like(old[2])
    sparse.move_rows(old, moves, np.empty(runs[-1] + 2, np.intp), new)
    kept = data[: starts[-1]].view(stored.dtype), places[: starts[-1]], starts
    return csc_array(kept, (len(rows), stored.shape[1]))


class SparseBlock(Block):
    """`stored` is sorted CSC with no duplicate, zero or missing entry. Unless only its ranks are
    wanted, it is no fuller than the reader allows.

    `scores` and `exceeds` give sparse matrices too.
    """

    def __init__(self, stored: Any, header: Header) -> None:
        self.stored = stored
        self._stored_counts = np.empty(0), np.empty(0)  # the latest groups, and their counts
        self._describe(header)

    @lazy
    def values(self) -> Array:
        return np.asarray(self.stored.toarray())

    @lazy
    def _data(self) -> Array:
        return np.require(self.stored.data, np.float64, ["C", "W"])

    @lazy
    def _owners(self) -> Array:
        """The column of each stored value."""
        return np.repeat(np.arange(self.width), np.diff(self.stored.indptr))

    def _with(self, data: Array) -> "SparseBlock":
        stored = self.stored
        return SparseBlock(
            csc_array((data, stored.indices, stored.indptr), stored.shape), self.header
        )

    def _take(self, columns: Names) -> "SparseBlock":
        return SparseBlock(self.stored[:, columns], self.header.take(columns))

    def take_rows(self, rows: Array) -> Block:
        return SparseBlock(take_sparse_rows(self.stored, rows), self.header)

    def column(self, j: Any) -> Array:
        span = slice(*self.stored.indptr[j : j + 2])
        column = np.zeros(self.stored.shape[0], self.stored.dtype)
        column[self.stored.indices[span]] = self.stored.data[span]
        return column

    def as_levels(self) -> Block:
        return self.codes if not_whole(self._data).any() else self

    def _starts(self, design: Design | None) -> tuple[Array, Array]:
        """Where the entries of each column and stratum start, and the strata's sizes."""
        if design is None or design.strata == 1:
            return self.stored.indptr, np.array([self.stored.shape[0]])
        starts = np.empty(self.width * design.strata + 1, self.stored.indptr.dtype)
        sparse.split_strata(self.stored.indptr, self.stored.indices, design.starts, starts)
        return starts, design.sizes

    def _rank_within(self, design: Design) -> "SparseBlock":
        return self._rank(False, design)

    def _rank(self, dense: bool, design: Design | None = None) -> "SparseBlock":
        entries = self.entries(design)
        return self._with(entries.ranks[int(dense)].take(entries.points))

    def _number_entries(self, design: Design | None) -> Entries:
        (starts, sizes), data = self._starts(design), self.stored.data
        if self._beyond_kernels:
            distinct, codes = np.unique(data, return_inverse=True)
            data = codes - (distinct < 0).sum() + (data > 0)
        dtype = np.float32 if np.can_cast(data.dtype, np.float32) else np.float64
        values = np.require(data, dtype, ["C", "W"])
        zeros = np.tile(sizes, self.width) - np.diff(starts)
        return number_entries(starts, self.stored.indices, values, zeros, len(sizes))

    def scores(self, columns: Array, dtype: DTypeLike | None = None) -> Any:
        return self._with(self._data).stored[:, columns]

    def exceeds(self, columns: Array, limits: Array) -> list[Any]:
        """Shifted, where need be, so that zeros score 0."""
        block = self._take(columns)
        limits = limits[:, block._owners]
        scores: Array = (block._data > limits) - (limits < 0).astype(np.float64)
        return [block._with(term).stored for term in scores]

    def _moments_by(self, groups: Array, sizes: Array) -> Array:
        totals = np.zeros((self.width, len(sizes), PLANES))
        sparse.class_moments(
            self.stored.indptr, self.stored.indices, self._data, groups, sizes, totals
        )
        planes = np.ascontiguousarray(totals.T)
        self._stored_counts, planes[N] = (groups, planes[N].copy()), sizes[:, None]
        return planes

    def sums(self, outcome: Outcome) -> Moments:
        return Moments(self._moments_by(outcome.groups, np.diff(outcome.bounds)))

    def rank_sums(self, outcome: Outcome) -> Moments:
        """The same pass gives the `plain_sums`."""
        entries = self.entries(outcome.design)
        sizes = np.diff(outcome.bounds)
        strata = outcome.design.strata
        found = entry_sums(entries, outcome.groups, len(sizes), strata)
        ranks, values = np.zeros((2, SQUARES + 1, len(sizes), self.width))
        ranks[N] = values[N] = sizes[:, None]
        values[TOTAL:], ranks[TOTAL] = found[1:3], found[3]
        histograms = entries.histograms
        squares = histograms.counts * entries.ranks[0, : len(histograms.counts)] ** 2
        ranks[SQUARES, :: outcome.class_count] = (
            np.add.reduceat(squares, histograms.starts[:-1]).reshape(-1, strata).T
        )
        self._stored_counts = outcome.groups, found[0]
        if not self._beyond_kernels:
            self._plain_sums[outcome] = Moments(values)
        return Moments(ranks)

    def plain_sums(self, outcome: Outcome) -> Moments:
        if outcome not in self._plain_sums and stratified(outcome.design) in self._entries:
            self.rank_sums(outcome)
        return super().plain_sums(outcome)

    @lazy
    def _beyond_kernels(self) -> bool:
        return self.stored.dtype.kind in "iu" and np.abs(self._data).max(initial=0) > EXACT_INTEGERS

    def nonzeros(self, outcome: Outcome) -> Array:
        if self._stored_counts[0] is not outcome.groups:
            self.sums(outcome)
        return self._stored_counts[1]

    def averages(self, starts: Array) -> Averages:
        sizes = np.diff(starts, append=self.stored.shape[0])
        runs = np.repeat(np.arange(len(sizes)), sizes)
        return Averages.of(Moments(self._moments_by(runs, sizes)))

    def combine_rows(self, weights: csc_array) -> Array:
        out, stored = np.zeros((self.width, weights.shape[0])), self.stored
        by_row = weights.indptr, weights.indices, weights.data
        sparse.combine_rows(stored.indptr, stored.indices, self._data, *by_row, out)
        return out.T

    def by_column(self, columns: Array) -> Array:
        return np.asarray(self.stored[:, columns].T.astype(np.float64).toarray())

    def histograms(self, columns: Array, design: Design | None = None) -> Histograms:
        if (entries := self._entries.get(stratified(design))) is not None:
            return entries.histograms.take(columns)
        return self._take(columns).entries(design).histograms

    def rank_histograms(self, columns: Array, design: Design) -> Histograms:
        if (entries := self._entries.get(stratified(design))) is None:
            return self.histograms(columns, design).ranked()
        found = entries.histograms.take(columns)
        return found._replace(values=entries.ranks[0, : len(found.values)])  # a shift is harmless

    def may_tie(self, columns: Array) -> Array:
        return np.ones(len(columns), bool)

    def _sizes(self) -> Array:
        sizes = np.zeros(self.width)
        np.maximum.at(sizes, self._owners, np.abs(self._data))
        return sizes

    def divided(self, unit: Array) -> Block:
        return self._with(self._data / unit[self._owners])

    def _paired(self, y: Array, design: Design) -> Array:
        planes = np.empty((Y_SQUARES + 1, design.strata, self.width))
        planes[:PLANES] = self._moments_by(design.codes, design.sizes)
        planes[Y_TOTAL] = design.totals(y)[:, None]
        planes[Y_SQUARES] = design.totals(y * y)[:, None]
        cells = design.codes[self.stored.indices] * self.width + self._owners
        products = (self._data - planes[PIVOT].ravel()[cells]) * y[self.stored.indices]
        planes[CROSS] = np.bincount(cells, products, planes[0].size).reshape(-1, self.width)
        return planes

    def rank_products(self, outcome: Outcome) -> Moments:
        return Moments(self.ranks_within(outcome.design)._paired(outcome.ranks, outcome.design))

    def outcome_moments(self, outcome: Outcome, levels: Array, ranked: bool) -> Array:
        """The zeros' moments are what the other levels leave."""
        design, rows, zero = outcome.design, self.stored.indices, int(-levels[0])
        y = outcome.ranks if ranked else outcome.values / outcome.unit
        middles = y[outcome.order[design.starts[:-1] + design.sizes // 2]]
        from_middle = y - design.expand(middles)
        owners = design.codes[rows] * self.width + self._owners
        cells = (design.codes[rows] * len(levels) + self._data.astype(np.intp) + zero) * self.width
        cells += self._owners
        planes = np.zeros((PLANES, design.strata, len(levels), self.width))
        planes[PIVOT] = middles[:, None, None]
        planes[PIVOT].ravel()[cells] = y[rows]
        gaps = y[rows] - planes[PIVOT].ravel()[cells]
        for power in range(PLANES - 1):
            planes[N + power].ravel()[:] = np.bincount(cells, gaps**power, planes[0].size)
            stored = np.bincount(owners, from_middle[rows] ** power, design.strata * self.width)
            whole = design.totals(from_middle**power)[:, None]
            planes[N + power, :, zero] = whole - stored.reshape(-1, self.width)
        varies = planes[SQUARES, :, zero] > 1e-14 * design.totals(from_middle**2)[:, None]
        planes[TOTAL:, :, zero] *= varies
        return planes.reshape(PLANES, -1, self.width)

    def tables(self, outcome: Outcome) -> Iterator[Tables]:
        if (broken := not_whole(self._data)).any():
            raise self._continuous(self._owners[broken.argmax()], self._data[broken.argmax()])
        sizes, coded = np.diff(outcome.bounds), self._with(self._data)
        if self._data.max(initial=0) - self._data.min(initial=0) >= _FEW_LEVELS:
            coded = self._rank(dense=True)
        levels = np.arange(coded._data.min(initial=0), coded._data.max(initial=0) + 1)
        size = max(TABLE_CELLS // (len(levels) * len(sizes)), 1)
        for start in range(0, self.width, size):
            columns = np.arange(start, min(start + size, self.width))
            piece = coded._take(columns) if size < self.width else coded
            cells = (piece._data - levels[0]).astype(np.intp) * len(sizes)
            cells = (cells + outcome.groups[piece.stored.indices]) * piece.width + piece._owners
            counts: Array = np.bincount(cells, minlength=len(levels) * len(sizes) * piece.width)
            counts = counts.astype(np.int32).reshape(len(levels), len(sizes), -1)
            counts[int(-levels[0])] = sizes[:, None] - counts.sum(axis=0)
            yield Tables(columns, counts, levels, piece)
