"""X as if its columns were centred and of unit length, without a copy that is."""

from typing import Any

import numpy as np
from scipy.sparse import csc_array, issparse

from .._data.blocks import KERNEL_DTYPES
from .._data.sources import COPIED_CELLS, by_width, in_memory, index
from .._kernels.jit import Array
from .._kernels.sums.centred import column_products, weighted_sum


class _Dense:
    def __init__(self, values: Array) -> None:
        self.values = values if values.dtype in KERNEL_DTYPES else values.astype(np.float64)
        self.shape = values.shape

    def moments(self, rows: Array) -> Array:
        """The columns' means and their lengths once centred; a constant's length is zero."""
        moments = np.empty((2, self.shape[1]))
        for run in by_width(range(self.shape[1]), len(rows), COPIED_CELLS):
            part = self.values[:, index(run)][rows].astype(np.float64, copy=False)
            low, present = np.fmin.reduce(part), part == part
            span = np.fmax.reduce(part) - low
            part = np.where(present & (span > 0), (part - low) / span, 0)
            middle = part.sum(axis=0) / present.sum(axis=0)
            length = np.sqrt((((part - middle) * present) ** 2).sum(axis=0))
            moments[:, index(run)] = low + middle * span, length * span
        return moments

    def infinite(self) -> Array:
        return np.asarray(np.isinf([f.reduce(self.values) for f in (np.fmin, np.fmax)]).any(axis=0))

    def products(self, columns: Array, means: Array, vector: Array) -> Array:
        out = np.zeros(len(columns))
        column_products(self.values, columns, means, vector, out)
        return out

    def combine(self, columns: Array, means: Array, weights: Array) -> Array:
        out = np.zeros(self.shape[0])
        weighted_sum(self.values, columns, means, weights, out)
        return out


class _Sparse:
    """The values with zero for NaN, and ones where NaN was."""

    def __init__(self, values: Any) -> None:
        self.values, self.shape = csc_array(values, dtype=np.float64, copy=True), values.shape
        self.values.sum_duplicates()
        self.gaps = self.values.copy()
        self.gaps.data = np.isnan(self.gaps.data).astype(np.float64)
        self.gaps.eliminate_zeros()
        self.values.data[np.isnan(self.values.data)] = 0
        self.values.eliminate_zeros()

    def moments(self, rows: Array) -> Array:
        part, width = self.values[rows], self.shape[1]
        present, stored = len(rows) - self.gaps[rows].sum(axis=0), np.diff(part.indptr)
        owners, means = np.repeat(np.arange(width), stored), part.sum(axis=0) / present
        squares = np.bincount(owners, (part.data - means[owners]) ** 2, width)
        uneven = np.bincount(owners, part.data != part.data[part.indptr[owners]], width) > 0
        lengths = np.sqrt(squares + (present - stored) * means**2)
        return np.array([means, np.where(uneven | (stored < present), lengths, 0)])

    def infinite(self) -> Array:
        return np.asarray(np.isinf(abs(self.values).sum(axis=0)))

    def _take(self, columns: Array) -> tuple[Any, Any]:
        if len(columns) == self.shape[1]:
            return self.values, self.gaps
        return self.values[:, columns], self.gaps[:, columns]

    def products(self, columns: Array, means: Array, vector: Array) -> Array:
        values, gaps = self._take(columns)
        return np.asarray(values.T @ vector + means * (gaps.T @ vector - vector.sum()))

    def combine(self, columns: Array, means: Array, weights: Array) -> Array:
        values, gaps = self.values[:, columns], self.gaps[:, columns]
        return np.asarray(values @ weights + gaps @ (means * weights) - means @ weights)


def hold(values: Any) -> _Dense | _Sparse:
    """One holder serves every fold."""
    return _Sparse(values) if issparse(values) else _Dense(in_memory(values))


class Standardised:
    """Centred and scaled by the training `rows`. A missing value counts as their mean.

    Columns that are constant there, or not `allowed`, are zero.
    """

    @np.errstate(all="ignore")
    def __init__(self, held: _Dense | _Sparse, rows: Array, allowed: Array) -> None:
        self._held, self.rows = held, rows
        means, lengths = held.moments(rows)
        self.usable = allowed & (lengths > 0)
        self._means = np.where(self.usable, means, 0)
        self.scales = np.where(self.usable, 1 / lengths, 0)
        self._counts = np.bincount(rows, minlength=held.shape[0])  # a bootstrap repeats rows

    def products(self, vector: Array, columns: Array | None = None) -> Array:
        """Over the training rows. If `columns` lists every column, it must do so in order."""
        columns = np.arange(len(self.scales)) if columns is None else columns
        sums = self._held.products(columns, self._means[columns], vector * self._counts)
        return np.asarray(sums * self.scales[columns])

    def combine(self, columns: Array, weights: Array) -> Array:
        """The weighted sum of some columns, in all rows."""
        return self._held.combine(columns, self._means[columns], weights * self.scales[columns])
