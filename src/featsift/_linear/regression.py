"""Regress each column of a block on an orthonormal basis, on the column's own rows.

Values are read as they are stored, a tile of columns at a time, so int8 is never widened.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.design import Design
from .._data.summaries import Moments, N
from .._kernels.jit import Array
from .._kernels.simd.layout import is_panel
from .._kernels.sums.carriers import (
    PRODUCTS,
    WEIGHTED_SQUARES,
    Columns,
    Gaps,
    carrier_sums,
    centre_within,
    gaps_of,
    list_gaps,
    padded_rows,
)
from .._kernels.sums.moments import class_moments
from .._kernels.sums.partial_fits import RESULTS, partial_fits
from .._kernels.sums.weighted import weighted_sums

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
        self._design, self._weights, self._sqrt_weights = design, weights, np.sqrt(weights)
        self._nuisance, self._size = nuisance, basis.shape[1]
        self._basis = padded_rows(basis)
        self._table = self._basis
        if (weights != 1).any():
            self._table = padded_rows(self._basis * self._sqrt_weights[:, None])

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
        for places, sums, gaps in self._sums(block):
            products = sums[:, PRODUCTS : PRODUCTS + self._size].copy()
            planes[:PRODUCTS, places] = sums[:, :PRODUCTS].T
            planes[PRODUCTS:results, places], shifts = partial_fits(
                products,
                sums[:, WEIGHTED_SQUARES].copy(),
                gaps,
                self._basis,
                self._nuisance,
                design.codes if design.strata > 1 else np.empty(0, np.intp),
                self._sqrt_weights,
                design.totals(self._weights),
            )
            planes[results:, places] = np.hstack([products[:, : self._nuisance], shifts]).T
        return planes[:, None]

    def _sums(self, block: Block) -> Iterator[tuple[slice, Array, Gaps]]:
        """Runs of columns, their `carrier_sums`, and their gaps."""
        whole, stratified = block.coded()[0], self._design.strata > 1
        wide_floats = whole.dtype.kind == "f" and whole.shape[1] >= _FEWEST
        if wide_floats and is_panel(whole) and not stratified:
            yield slice(None), *self._by_rows(whole)
            return
        for places, values, code in tiles(block, 8 if stratified else 1):
            columns = Columns.of(values, code)
            if stratified:
                centred = Columns.of(centre_within(columns, self._design.starts, self._weights))
                sums = carrier_sums(centred, self._table, self._weights, centred=True)
                plain = carrier_sums(columns, np.empty((columns.rows, 0)), self._weights)
                sums[:, :WEIGHTED_SQUARES] = plain[:, :WEIGHTED_SQUARES]
            else:
                sums = carrier_sums(columns, self._table, self._weights)
            yield places, sums, list_gaps(columns, sums[:, N])

    def _by_rows(self, panel: Array) -> tuple[Array, Gaps]:
        """Row-major floats are mostly carriers, and turning them would cost as much as the sums."""
        rows = len(panel)
        moments = Moments(class_moments(panel, np.arange(rows), np.array([0, rows])))
        origins, n = moments.means[0], moments.n[0]
        sums = np.vstack(
            [
                moments.about(origins).planes[:, 0],
                weighted_sums(panel, origins, self._weights[None], squared=True),
                weighted_sums(panel, origins, self._table[:, : self._size].T),
            ]
        )
        absent = panel != panel if (n < rows).any() else np.empty((rows, 0), bool)
        return sums.T, gaps_of(absent, n)
