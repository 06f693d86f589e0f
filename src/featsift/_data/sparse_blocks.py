"""A block of mostly zeros, whose summaries cost in proportion to its other values."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csc_array

from .._kernels.jit import Array, round_up
from .._kernels.ranks.columns import rank_columns
from .._kernels.sums import sparse
from .._kernels.tails.null_shapes import Sample
from .._lazy import lazy
from .blocks import TABLE_CELLS, Block, Names, not_whole
from .outcome import Outcome
from .summaries import Moments, Products, Tables

_FEW_LEVELS = 16
_STACKED_CELLS = 2**16


class SparseBlock(Block):
    """`stored` is CSC with no duplicate, zero or missing entry, and columns at most half full.

    `scores` and `exceeds` give sparse matrices too.
    """

    def __init__(self, stored: Any, names: Names) -> None:
        self.stored, self.names = stored, names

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
            csc_array((data, stored.indices, stored.indptr), stored.shape), self.names
        )

    def _take(self, columns: Array) -> "SparseBlock":
        return SparseBlock(self.stored[:, columns], self._names(columns))

    def take_rows(self, rows: Array) -> Block:
        return SparseBlock(self.stored[rows], self.names)

    def column(self, j: Any) -> Array:
        span = slice(*self.stored.indptr[j : j + 2])
        column = np.zeros(self.stored.shape[0], self.stored.dtype)
        column[self.stored.indices[span]] = self.stored.data[span]
        return column

    def as_levels(self) -> Block:
        return self.codes if not_whole(self._data).any() else self

    def _rank(self, dense: bool) -> "SparseBlock":
        """Columns of like length are stacked in a panel, and ranked there."""
        starts, data = self.stored.indptr, self.stored.data
        lengths, ranks = np.diff(starts), np.empty(len(data))
        narrow = (
            np.can_cast(data.dtype, np.float32) or (self._data.astype(np.float32) == data).all()
        )
        values = np.require(data, np.float32 if narrow else np.float64, ["C", "W"])
        if data.dtype.kind in "iu" and np.abs(values).max(initial=0) > 2**53:
            distinct, codes = np.unique(data, return_inverse=True)
            values = (codes - (distinct < 0).sum() + (data > 0)).astype(np.float64)
        order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
        while len(order):
            longest = int(lengths[order[0]])
            longest = round_up(longest, 1 << max(longest.bit_length() - 5, 0))  # few sizes of sort
            columns, order = np.split(order, [round_up(_STACKED_CELLS // longest + 1, 16)])
            panel = np.full((longest, len(columns)), np.nan, values.dtype)
            sparse.stack(starts, values, columns, panel)
            panel = rank_columns(panel, dense)
            sparse.unstack_ranks(starts, values, columns, panel, self.stored.shape[0], dense, ranks)
        return self._with(ranks)

    def scores(self, columns: Array, dtype: DTypeLike | None = None) -> Any:
        return self._with(self._data).stored[:, columns]

    def exceeds(self, columns: Array, limits: Array) -> Any:
        """Shifted, where need be, so that zeros score 0."""
        some = self._take(columns)
        limits = limits[some._owners]
        return some._with((some._data > limits) - (limits < 0).astype(np.float64)).stored

    def _by_class(self, outcome: Outcome) -> Array:
        sizes = np.diff(outcome.bounds)
        totals = np.zeros((self.width, len(sizes), 4))
        starts, rows = self.stored.indptr, self.stored.indices
        sparse.class_moments(starts, rows, self._data, outcome.classes, sizes, totals)
        vars(self)["_counted"] = outcome, totals[:, :, 1].T.copy()
        totals[:, :, 1] = sizes
        return np.ascontiguousarray(totals.T)

    def sums(self, outcome: Outcome) -> Moments:
        return Moments(*self._by_class(outcome))

    def rank_sums(self, outcome: Outcome) -> Moments:
        return self.ranks.sums(outcome)

    def nonzeros(self, outcome: Outcome) -> Array:
        if vars(self).get("_counted", [None])[0] is not outcome:
            self._by_class(outcome)
        return np.asarray(vars(self)["_counted"][1])

    def sample(self, columns: Array, outcome: Outcome, ranked: bool) -> Sample:
        stored = (self.ranks if ranked else self).scores(columns)
        starts, none = stored.indptr.astype(np.intp), np.empty(0)
        zeros = float(stored.shape[0]) - np.diff(starts)
        return Sample(starts, stored.data, none, zeros, np.arange(len(columns)))

    def _sizes(self) -> Array:
        sizes = np.zeros(self.width)
        np.maximum.at(sizes, self._owners, np.abs(self._data))
        return sizes

    def divided(self, unit: Array) -> Block:
        return self._with(self._data / unit[self._owners])

    def _paired(self, y: Array) -> Array:
        x, ones = self._data, np.ones(self.width)
        parts = [
            np.bincount(self._owners, w, self.width) for w in (x, x * x, x * y[self.stored.indices])
        ]
        return np.array([len(y) * ones, *parts, y.sum() * ones, y @ y * ones])

    def rank_products(self, outcome: Outcome) -> Products:
        return Products.from_sums(self.ranks._paired(outcome.centred_ranks))

    def outcome_moments(self, outcome: Outcome, levels: Array, ranked: bool) -> Array:
        """The zeros' moments are what the other levels leave."""
        y = outcome.values / outcome.unit
        if ranked:
            y[outcome.order] = (
                np.repeat(outcome.ties[1:] + outcome.ties[:-1] - 1, np.diff(outcome.ties)) / 2
            )
        middle, zero = y[outcome.order[len(y) // 2]], int(-levels[0])
        cells = (self._data + zero).astype(np.intp) * self.width + self._owners
        moments = np.zeros((4, len(levels), self.width))
        moments[0] = middle
        moments[0].ravel()[cells] = y[self.stored.indices]
        gaps = y[self.stored.indices] - moments[0].ravel()[cells]
        for power in range(3):
            moments[power + 1].ravel()[:] = np.bincount(cells, gaps**power, moments[0].size)
            stored = np.bincount(
                self._owners, (y[self.stored.indices] - middle) ** power, self.width
            )
            moments[power + 1, zero] = ((y - middle) ** power).sum() - stored
        moments[2:, zero] *= moments[3, zero] > 1e-14 * ((y - middle) ** 2).sum()
        return moments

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
            some = coded._take(columns) if size < self.width else coded
            cells = (some._data - levels[0]).astype(np.intp) * len(sizes)
            cells = (cells + outcome.classes[some.stored.indices]) * some.width + some._owners
            counts: Array = np.bincount(cells, minlength=len(levels) * len(sizes) * some.width)
            counts = counts.astype(np.int32).reshape(len(levels), len(sizes), -1)
            counts[int(-levels[0])] = sizes[:, None] - counts.sum(axis=0)
            yield Tables(columns, counts, levels, some)
