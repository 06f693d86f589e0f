"""X and y as levels, a byte to each stored value, for selection by mutual information."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_array, issparse
from scipy.special import xlogy

from .._data.blocks import pick
from .._data.frames import Part
from .._data.matrix import Matrix
from .._data.outcome import Outcome
from .._data.sources import Columns, by_load, by_width, index
from .._kernels.jit import Array
from .._kernels.scores.shared_information import code_columns, share_information
from .._threads import Threads

MOST_LEVELS = 255
_CELLS = 2**20  # in one task


class _Piece(NamedTuple):
    codes: Array  # columns end to end; 0 is missing
    places: Array  # the row of each code, if they are sparse
    lengths: Array
    zero_codes: Array
    levels: Array


class Discrete:
    """The rows that have an outcome. Numbers fall into at most `bins` bins of equal frequency."""

    def __init__(self, matrix: Matrix, outcome: Outcome, bins: int, threads: Threads) -> None:
        self.rows, self._threads = len(outcome.values), threads
        y = _code(outcome.values[:, None], bins, outcome.labels is not None)
        self.y, self.classes = y.codes, int(y.levels[0])

        def read(task: tuple[Part, Columns]) -> list[tuple[Columns, _Piece]]:
            (kind, _, source), columns = task
            slab = source.load(columns)
            slab = slab.compute() if source.lazy else slab
            slab = slab if outcome.kept is None else slab[outcome.kept]
            whole = range(len(columns))
            runs = [whole] if issparse(slab) else by_width(whole, self.rows, _CELLS)
            return [
                (pick(columns, run), _code(slab[:, index(run)], bins, kind == "categorical"))
                for run in runs
            ]

        tasks = [(p, some) for p in matrix.parts for some in p.source.slabs(p.columns, _CELLS)]
        found = [each for several in threads.map(read, tasks) for each in several]
        order = np.concatenate([columns for columns, _ in found])
        self._codes, self._places, lengths, zero_codes, levels = (
            np.concatenate(field) for field in zip(*(piece for _, piece in found), strict=True)
        )
        width, stops = matrix.shape[1], lengths.cumsum()
        self._spans = np.zeros((width, 2), np.intp)
        self._zero_codes, self.levels = np.zeros(width, np.intp), np.zeros(width, np.intp)
        self._spans[order] = np.column_stack([stops - lengths, stops])
        self._zero_codes[order], self.levels[order] = zero_codes, levels
        counts = np.arange(self.rows + 1.0)
        self._xlogx = xlogy(counts, counts)

    def column(self, j: int) -> Array:
        """Each row's level."""
        span = slice(*self._spans[j])
        if not len(self._places):
            return self._codes[span].astype(np.intp)
        codes = np.full(self.rows, self._zero_codes[j], np.intp)
        codes[self._places[span]] = self._codes[span]
        return codes

    def information(
        self, columns: Array, target: Array, given: Array | tuple[int, ...] = ()
    ) -> tuple[Array, Array]:
        """What each column says of `target` beyond the columns `given`, in nats; and its df.

        Rows that lack the column or the target add nothing, so that a column that is seldom
        observed cannot look strong. In `given`, a missing value is one more level.
        """
        classes, states = int(target.max()), np.zeros(self.rows, np.intp)
        for place, j in enumerate(given):
            states = states * (self.levels[j] + 1) + self.column(j)
            states = np.unique(states, return_inverse=True)[1] if place else states
        cells = np.where(target > 0, states * classes + target, 0)
        totals = np.bincount(cells, minlength=(states.max() + 1) * classes + 1)
        held = self._codes, self._places, self._spans, self._zero_codes, self.levels
        results = np.empty((len(columns), 2))

        def measure(run: Columns) -> None:
            some, out = columns[index(run)], results[index(run)]
            table = np.empty((self.levels[some].max() + 1) * len(totals), np.intp)
            share_information(*held, some, cells, totals, classes, self._xlogx, table, out)

        loads = np.diff(self._spans[columns])[:, 0] + self.levels[columns] * len(totals)
        list(self._threads.map(measure, by_load(range(len(columns)), loads, _CELLS)))
        return results[:, 0] / self.rows, results[:, 1]


def _code(slab: Any, bins: int, categorical: bool) -> _Piece:
    rows, width = slab.shape
    dtype = np.float32 if np.can_cast(slab.dtype, np.float32) else np.float64
    if issparse(slab):
        slab = csc_array(slab, dtype=dtype, copy=True)
        slab.sum_duplicates()
        values, places, starts = slab.data, slab.indices.astype(np.int32), slab.indptr
    else:
        values = np.ma.filled(slab.T.astype(dtype, order="C"), np.nan).ravel()
        places, starts = np.empty(0, np.int32), np.arange(width + 1) * rows
    starts = starts.astype(np.intp)
    if categorical:
        for j in range(width):
            _pool_rare(values[starts[j] : starts[j + 1]])
    if issparse(slab):
        ascending = values[np.lexsort((values, np.repeat(np.arange(width), np.diff(starts))))]
    else:
        ascending = np.sort(values.reshape(width, rows)).ravel()
    codes, (zero_codes, levels) = np.zeros(len(values), np.uint8), np.zeros((2, width), np.intp)
    floors = np.empty((MOST_LEVELS if categorical else bins) + 1)
    code_columns(values, ascending, starts, rows, floors, codes, zero_codes, levels)
    return _Piece(codes, places, np.diff(starts), zero_codes, levels)


def _pool_rare(column: Array) -> None:
    """Merge the rarest categories until a byte holds the rest, and a sparse column's zero."""
    levels, counts = np.unique(column[column == column], return_counts=True)
    rare = levels[np.argsort(-counts, kind="stable")[MOST_LEVELS - 2 :]]
    if len(rare):
        column[np.isin(column, rare)] = rare[0]
