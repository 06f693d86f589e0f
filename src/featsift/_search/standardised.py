"""X as if its columns were centred and of unit length, without a copy that is."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_array, issparse

from .._data.dtypes import KERNEL_DTYPES
from .._data.matrix import read_matrix
from .._data.outcome import Outcome
from .._data.reader import Reader
from .._data.slabs import slabs_of
from .._data.sources import COPIED_CELLS, index
from .._kernels.jit import Array
from .._kernels.sums.centred import column_products, weighted_sum


class _DenseOperator:
    """Products with some columns less their `means`. NaN counts as the mean."""

    def __init__(self, values: Array) -> None:
        self._values = values if values.dtype in KERNEL_DTYPES else values.astype(np.float64)
        self.matrix = read_matrix(self._values)

    def products(self, columns: Array, means: Array, vector: Array) -> Array:
        out = np.zeros(len(columns))
        column_products(self._values, columns, means, vector, out)
        return out

    def combine(self, columns: Array, means: Array, weights: Array) -> Array:
        out = np.zeros(self.matrix.rows)
        weighted_sum(self._values, columns, means, weights, out)
        return out

    def power_sums(self, scale: "_Scale", weights: Array) -> Array:
        """Weighted sums of the powers 0, 1 and 2 of the scaled columns, without their NaN."""
        sums, rows = np.empty((3, len(scale.means))), np.flatnonzero(weights)
        step = max(COPIED_CELLS // (4 * len(rows)), 1)
        for start in range(0, len(scale.means), step):
            at = slice(start, start + step)
            scaled = (self._values[rows, at] - scale.means[at]) / scale.lengths[at]
            present = scaled == scaled
            scaled[~present] = 0
            sums[:, at] = [weights[rows] @ power for power in (present, scaled, scaled**2)]
        return sums


class _SparseOperator:
    """The same from two sparse matrices: the values with zero for NaN, and ones where NaN was."""

    def __init__(self, values: Any) -> None:
        values = csc_array(values, dtype=np.float64, copy=True)
        values.sum_duplicates()
        self.matrix, absent = read_matrix(values), np.isnan(values.data)
        entries = values.indices, values.indptr
        self._filled = csc_array((np.where(absent, 0, values.data), *entries), values.shape)
        self._gaps = csc_array((absent, *entries), values.shape, np.float64, copy=True)
        self._gaps.eliminate_zeros()

    def products(self, columns: Array, means: Array, vector: Array) -> Array:
        filled, gaps = self._filled, self._gaps
        if len(columns) < filled.shape[1]:
            filled, gaps = filled[:, columns], gaps[:, columns]
        return np.asarray(filled.T @ vector + means * (gaps.T @ vector - vector.sum()))

    def combine(self, columns: Array, means: Array, weights: Array) -> Array:
        filled, gaps = self._filled[:, columns], self._gaps[:, columns]
        return np.asarray(filled @ weights + gaps @ (means * weights) - means @ weights)

    def power_sums(self, scale: "_Scale", weights: Array) -> Array:
        filled, width = self._filled, len(scale.means)
        columns = np.repeat(np.arange(width), np.diff(filled.indptr))
        stored = (filled.data != 0) & (weights[filled.indices] > 0)
        columns, weighed = columns[stored], weights[filled.indices[stored]]
        scaled = (filled.data[stored] - scale.means[columns]) / scale.lengths[columns]
        sums = np.array([np.bincount(columns, weighed * scaled**k, width) for k in range(3)])
        gaps = self._gaps.T
        has_zeros = (
            np.bincount(columns, minlength=width) + gaps @ (weights > 0) < (weights > 0).sum()
        )
        zeros = np.where(has_zeros, weights.sum() - gaps @ weights - sums[0], 0)
        return np.asarray(sums + [zeros * (-scale.means / scale.lengths) ** k for k in range(3)])


Operator = _DenseOperator | _SparseOperator


def as_operator(values: Any) -> Operator:
    """Of a NumPy or sparse matrix. One operator serves every fold."""
    return _SparseOperator(values) if issparse(values) else _DenseOperator(values)


class _Scale(NamedTuple):
    means: Array
    lengths: Array  # of the columns once centred; exactly zero for a constant


def _scale(operator: Operator, rows: Array) -> _Scale:
    scale, one_group = _Scale(*np.empty((2, operator.matrix.shape[1]))), Outcome(0.0 * rows, None)
    reader = Reader(rows=None if np.array_equal(rows, np.arange(operator.matrix.rows)) else rows)
    for slab in slabs_of(operator.matrix, COPIED_CELLS):
        for block in slab.blocks(reader):
            moments, at = block.moments(one_group), index(block.positions)
            scale.means[at] = moments.means.ravel() * moments.unit
            scale.lengths[at] = np.sqrt(moments.within.ravel()) * moments.unit
    return scale


def _reweighted(operator: Operator, scale: _Scale, weights: Array) -> _Scale:
    """The unweighted scale serves as origin and unit, so that squares stay in range."""
    total, sums, squares = operator.power_sums(scale, weights)
    lengths = scale.lengths * np.sqrt(squares - sums**2 / total)
    return _Scale(scale.means + scale.lengths * sums / total, lengths)


class Standardised:
    """Centred and scaled by the training `rows`. A missing value counts as their mean.

    Columns that are constant there, or not `allowed`, are zero. `counts` has how often each row
    counts: its weight, times its copies among `rows`.
    """

    @np.errstate(all="ignore")
    def __init__(
        self, operator: Operator, rows: Array, allowed: Array, weights: Array | None = None
    ) -> None:
        self._operator, self.rows = operator, rows
        self.counts = np.bincount(rows, minlength=operator.matrix.rows).astype(np.float64)
        scale = _scale(operator, rows)
        if weights is not None:
            self.counts *= weights
            scale = _reweighted(operator, scale, self.counts)
        self.usable = allowed & (scale.lengths > 0)
        self._means = np.where(self.usable, scale.means, 0)
        self.scales = np.where(self.usable, 1 / scale.lengths, 0)

    def products(self, vector: Array, columns: Array | None = None) -> Array:
        """Over the training rows. If `columns` lists every column, it must do so in order."""
        columns = np.arange(len(self.scales)) if columns is None else columns
        sums = self._operator.products(columns, self._means[columns], vector * self.counts)
        return np.asarray(sums * self.scales[columns])

    def combine(self, columns: Array, weights: Array) -> Array:
        """The weighted sum of some columns, in all rows."""
        return self._operator.combine(columns, self._means[columns], weights * self.scales[columns])
