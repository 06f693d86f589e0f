"""X and y as levels, a byte to each stored value, for selection by mutual information."""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from .._data.binning import binned
from .._data.blocks import Block
from .._data.header import ColumnKind
from .._data.matrix import Matrix
from .._data.outcome import Outcome
from .._data.reader import Reader
from .._data.slabs import Slab, slabs_of
from .._data.sources import Columns, by_load, index
from .._data.sparse_blocks import SparseBlock
from .._kernels.jit import Array
from .._kernels.scores.shared_information import (
    ByteColumns,
    Target,
    mutual_information,
    number_levels,
)
from .._kernels.simd.layout import to_panel
from .._threads import Threads

MAX_BINS = 255  # a byte's other value stands for missing
_MAX_CATEGORIES = 253  # those that stay whole; the rest become one more
TIE_DECIMALS = 12  # information that agrees this far is tied, whatever the rounding
_BLOCK_CELLS = 2**18  # so that a block's copies stay in cache while it is binned
_TASK_CELLS = 2**20  # about a millisecond of counting, which repays a thread


class Information(NamedTuple):
    nats: Array
    df: Array  # the degrees of freedom of each column's G test


class DiscreteData:
    """The rows that have an outcome. Numbers fall into at most `bins` bins of equal frequency."""

    def __init__(self, matrix: Matrix, outcome: Outcome, bins: int, threads: Threads) -> None:
        self.rows, self._threads = len(outcome.values), threads
        kind: ColumnKind = "numeric" if outcome.labels is None else "categorical"
        self.y = _as_bytes(Block(outcome.values[:, None], range(1), kind=kind), bins).codes
        reader = Reader(rows=outcome.kept, cells=_BLOCK_CELLS, keep_sparse=True)

        def read(slab: Slab) -> list[tuple[Columns, ByteColumns]]:
            return [(block.positions, _as_bytes(block, bins)) for block in slab.blocks(reader)]

        by_slab = threads.map(read, slabs_of(matrix, _BLOCK_CELLS))
        self._columns = _join([piece for pieces in by_slab for piece in pieces], matrix.shape[1])
        counts = np.arange(self.rows + 1.0)
        self._xlogx = xlogy(counts, counts)

    def column(self, j: int) -> Array:
        """Each row's level."""
        data = self._columns
        span = slice(data.starts[j], data.stops[j])
        if span.stop - span.start == self.rows:
            return data.codes[span]
        codes = np.full(self.rows, data.zero_codes[j], np.uint8)
        codes[data.rows[span]] = data.codes[span]
        return codes

    def information(
        self, columns: Array, target: Array, given: Array | tuple[int, ...] = ()
    ) -> Information:
        """Each column's mutual information with the levels `target`, given some other columns.

        Rows that lack the column or the target add nothing, so that a column that is seldom
        observed cannot look strong. In `given`, a missing value is one more level.
        """
        data, stratified = self._columns, self._stratified(target, given)
        cells, (half_g, df) = len(stratified.counts), np.empty((2, len(columns)))

        def measure(run: Columns) -> None:
            span = index(run)
            table = np.empty((data.levels[columns[span]].max() + 1) * cells, np.intp)
            mutual_information(
                data, columns[span], stratified, self._xlogx, table, half_g[span], df[span]
            )

        loads = data.stops[columns] - data.starts[columns] + data.levels[columns] * cells
        list(self._threads.map(measure, by_load(range(len(columns)), loads, _TASK_CELLS)))
        return Information(half_g / self.rows, df)

    def _stratified(self, target: Array, given: Array | tuple[int, ...]) -> Target:
        """Each combination of the levels of the columns `given` is a stratum."""
        classes, strata = int(target.max()), np.zeros(self.rows, np.intp)
        for place, j in enumerate(given):
            strata = strata * (self._columns.levels[j] + 1) + self.column(j)
            strata = np.unique(strata, return_inverse=True)[1] if place else strata
        cells = np.where(target > 0, strata * classes + target, 0)
        counts = np.bincount(cells, minlength=(strata.max() + 1) * classes + 1)
        return Target(cells, counts, classes)


def _as_bytes(block: Block, bins: int) -> ByteColumns:
    block = block.codes if block.kind == "categorical" else binned(block, bins)
    if isinstance(block, SparseBlock):
        rows, listed = block.stored.shape[0], block.stored.indices.astype(np.int32)
        values, bounds = block.stored.data.astype(np.float32), block.stored.indptr.astype(np.intp)
        implied = 0.0
    else:
        rows, listed = len(block.values), np.empty(0, np.int32)
        values = np.require(to_panel(block.values.T), np.float32, ["C", "W"]).ravel()
        bounds, implied = np.arange(block.width + 1) * rows, np.nan
    least, most = np.nan_to_num([f.reduce(values, initial=implied) for f in (np.fmin, np.fmax)])
    if block.kind == "categorical" and most - least > _MAX_CATEGORIES:
        for j in np.flatnonzero(np.diff(bounds) > _MAX_CATEGORIES):
            _pool_rare(values[bounds[j] : bounds[j + 1]], block.column(j))
    coded = ByteColumns(
        codes=np.empty(len(values), np.uint8),
        rows=listed,
        starts=bounds[:-1],
        stops=bounds[1:],
        zero_codes=np.empty(block.width, np.intp),
        levels=np.empty(block.width, np.intp),
    )
    number_levels(values, rows, int(least), np.empty(int(most - least) + 1, np.intp), coded)
    return coded


def _pool_rare(stored: Array, column: Array) -> None:
    """Merge a column's rarest categories in its stored values, so that a byte holds the rest."""
    levels, counts = np.unique(column[column == column], return_counts=True)
    rare = levels[np.argsort(-counts, kind="stable")[_MAX_CATEGORIES:]]
    if len(rare):  # zeros may not be stored, so they cannot be the ones that change
        stored[np.isin(stored, rare)] = 0 if 0 in rare else rare[0]


def _join(pieces: list[tuple[Columns, ByteColumns]], width: int) -> ByteColumns:
    """Pieces, each with its positions in X, as one. A column that is in none has no level."""
    (starts, stops, zero_codes, levels), offset = np.zeros((4, width), np.intp), 0
    for positions, piece in pieces:
        at = index(positions)
        starts[at], stops[at] = piece.starts + offset, piece.stops + offset
        zero_codes[at], levels[at] = piece.zero_codes, piece.levels
        offset += len(piece.codes)
    codes = np.concatenate([piece.codes for _, piece in pieces])
    rows = np.concatenate([piece.rows for _, piece in pieces])
    return ByteColumns(codes, rows, starts, stops, zero_codes, levels)
