"""Regress each column of a block on an orthonormal basis, on the column's own rows.

Values are read as they are stored, a tile of columns at a time, so int8 is never widened.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.design import Design
from .._data.summaries import PIVOT, Moments, N
from .._kernels.jit import Array
from .._kernels.sums.carriers import (
    PRODUCTS,
    WEIGHTED_SQUARES,
    Columns,
    carrier_sums,
    list_gaps,
    padded_rows,
)
from .._kernels.sums.partial_fits import RESULTS, partial_fits

_TILE_BYTES = 2**22  # what stays in the last cache from the sums to the search for gaps
_FEWEST = 16  # columns in a tile, among which each piece of the basis is shared


class Fit(NamedTuple):
    """In the `unit` of the moments."""

    moments: Moments  # of whole columns, about their origins
    squares: Array  # weighted, and before the fit: about the origins, or about the strata's means
    results: Array  # the rows that `partial_fits` names
    coefficients: Array  # (nuisance vectors, columns), in a fit to those alone
    shifts: Array  # the same for the first tested vector, on each column's rows


def tiles(block: Block, itemsize: int = 1) -> Iterator[tuple[slice, Array, float]]:
    """Runs of columns, their values, and the code for a missing one. Each value is to take at
    least `itemsize` bytes.
    """
    values, code = block.coded()
    width = max(_TILE_BYTES // (len(values) * max(values.itemsize, itemsize)), _FEWEST)
    for first in range(0, block.width, width):
        yield slice(first, first + width), values[:, first : first + width], code


class Regression:
    """The basis (rows, vectors) is held times the weights' roots, and is centred within any strata.
    Its first `nuisance` vectors are the design's, and the others are tested.
    """

    def __init__(self, design: Design, weights: Array, basis: Array, nuisance: int) -> None:
        self._design, self._weights, self._roots = design, weights, np.sqrt(weights)
        self._nuisance, self._size = nuisance, basis.shape[1]
        self._basis = padded_rows(basis)
        self._table = self._basis
        if (weights != 1).any():
            self._table = padded_rows(self._basis * self._roots[:, None])

    def fit(self, block: Block) -> Fit:
        found = block.in_range(self._planes)
        planes, results = found.planes, PRODUCTS + RESULTS
        return Fit(
            Moments(planes[:WEIGHTED_SQUARES], found.unit),
            planes[WEIGHTED_SQUARES, 0],
            planes[PRODUCTS:results, 0],
            *np.split(planes[results:, 0], 2),
        )

    def _planes(self, block: Block) -> Array:
        design, results = self._design, PRODUCTS + RESULTS
        planes = np.zeros((results + 2 * self._nuisance, block.width))
        for places, values, code in tiles(block, 1 if design.strata == 1 else 8):
            columns = Columns.of(values, code)
            sums = self._sums(columns) if design.strata == 1 else self._within(columns, values)
            products = sums[:, PRODUCTS : PRODUCTS + self._size].copy()
            planes[:PRODUCTS, places] = sums[:, :PRODUCTS].T
            planes[PRODUCTS:results, places], shifts = partial_fits(
                products,
                sums[:, WEIGHTED_SQUARES].copy(),
                list_gaps(columns, sums[:, N]),
                self._basis,
                self._nuisance,
                design.codes if design.strata > 1 else np.empty(0, np.intp),
                self._roots,
                design.totals(self._weights),
            )
            planes[results:, places] = np.hstack([products[:, : self._nuisance], shifts]).T
        return planes[:, None]

    def _sums(self, columns: Columns, centred: bool = False) -> Array:
        return carrier_sums(columns, self._table, self._weights, centred)

    def _within(self, columns: Columns, values: Array) -> Array:
        """The moments are those of the values as they are."""
        centred = self._design.centre(decoded(values, columns.code), self._weights)
        sums = self._sums(Columns.of(centred), centred=True)
        plain = carrier_sums(columns, np.empty((columns.rows, 0)), self._weights)
        sums[:, PIVOT:WEIGHTED_SQUARES] = plain[:, :WEIGHTED_SQUARES]
        return sums


def decoded(values: Array, code: float) -> Array:
    return values if code != code else np.where(values == code, np.nan, values)
