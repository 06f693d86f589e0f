"""Where X's values come from. A source is read in *slabs*: columns that suit its storage."""

import itertools
import math
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from .._kernels.jit import Array, round_up
from .._kernels.simd.layout import is_panel
from .._kernels.sums.sparse import count_columns, cut_columns
from .._threads import Threads
from .capacity import check_memory
from .dtypes import KERNEL_DTYPES

Columns = range | Array
COPIED_CELLS = 2**21  # the most cells in a block that has to be copied
_STRIP = 32  # columns; runs are cut at multiples of this, so that they fill whole vectors
_THREAD_CELLS = 2**18  # fewer do not repay a thread
SLAB_BYTES = 2**27  # what a thread may hold of a matrix on disk
_STORED_VALUES = 2**18  # in a slab of a sparse matrix, unless it is very tall


def index(columns: Columns) -> Array | slice:
    return slice(columns.start, columns.stop) if isinstance(columns, range) else columns


def as_columns(places: Array) -> Columns:
    """Ascending positions, as a range if they have no gap."""
    first, last = int(places[0]), int(places[-1])
    return range(first, last + 1) if last - first + 1 == len(places) else places


def by_width(columns: Columns, rows: int, cells: int) -> Iterator[Columns]:
    """Runs of about `cells` values. Their borders depend on the data alone.

    The first and the last are half as wide, so that threads do not keep in step and queue for the
    interpreter together.
    """
    width, total = min(cells // rows, 2**17 if cells > 2**24 else 2**16), len(columns)
    if width < 4:  # very tall blocks get less than a strip
        borders = [*range(0, total, 8)]
    elif total <= width + 2 * _STRIP:  # a run that was cut already is not cut again
        borders = [0] if total else []
    else:
        runs, strips = -(-total // max(width, _STRIP)), -(-total // _STRIP)
        runs = round_up(runs, 4) if runs > 4 else runs  # so that threads get equal shares
        borders = [0]
        for run in range(1, 2 * runs, 2):
            size = strips * run // (2 * runs) - borders[-1] // _STRIP
            if size > 0:
                size -= size % 8 == 0  # a power of two would crowd cache sets
                borders.append(borders[-1] + size * _STRIP)
    return (columns[a:b] for a, b in itertools.pairwise([*borders, total]))


def evenly(columns: Columns, rows: int) -> Iterator[Columns]:
    """Runs for work that goes a column at a time, so that threads share even a few tall ones."""
    runs = round_up(-(-len(columns) // max(COPIED_CELLS // rows, 8)), 4)
    runs = max(min(runs, len(columns), len(columns) * rows // _THREAD_CELLS), 1)
    return in_equal_runs(columns, runs)


def in_equal_runs(columns: Columns, runs: int) -> Iterator[Columns]:
    return (columns[len(columns) * k // runs : len(columns) * (k + 1) // runs] for k in range(runs))


def by_load(columns: Columns, loads: Array, most: float) -> Iterator[Columns]:
    """Runs whose loads add up to about `most`."""
    borders = np.flatnonzero(np.diff((loads.cumsum() - loads) // most)) + 1
    return (columns[a:b] for a, b in itertools.pairwise([0, *borders.tolist(), len(columns)]))


def is_dask(values: Any) -> bool:
    return hasattr(values, "__dask_graph__")


def _check_loading(size: int) -> None:
    check_memory(
        size,
        "Loading X",
        "Keep fewer columns first, with `FilterSelector`, which reads it in slabs.",
    )


def in_memory(values: Any) -> Any:
    """All of a matrix as an estimator takes it: sparse, or a plain array with NaN for a mask."""
    if hasattr(values, "to_memory"):  # AnnData's sparse matrices on disk
        _check_loading(values.group["data"].shape[0] * (values.dtype.itemsize + 4))
        values = values.to_memory()
    elif hasattr(type(values), "chunks") and not sparse.issparse(getattr(values, "_meta", None)):
        _check_loading(math.prod(values.shape) * values.dtype.itemsize)
    if is_dask(values):
        values = values.compute()
    if np.ma.is_masked(values):
        return values.astype(np.float64).filled(np.nan)
    return values if sparse.issparse(values) else np.asarray(values)


def holds_bytes(values: Any) -> bool:
    """Whether it is a plain int8 array, a copy of which is small."""
    return type(values) is np.ndarray and values.dtype == np.int8


class Source:
    """A NumPy array, masked or not."""

    in_memory = True
    dense = True
    coded = False  # whether it has dealt with the code for missing values itself
    lazy = False  # whether `load` gives a Dask array

    def __init__(self, values: Any) -> None:
        self.values = values

    def stage(self, threads: Threads) -> None:
        """Do on threads whatever must precede the first slab."""

    def close(self) -> None:
        """Give up what `stage` made. No slab can be loaded afterwards."""

    def dtype_of(self, columns: Columns) -> Any:
        return self.load(columns[:1]).dtype

    def slabs(self, columns: Columns, cells: int) -> Iterator[Columns]:
        values = self.values
        by_columns = values.flags.f_contiguous and values.dtype.kind == "f"
        readable = isinstance(columns, range) and values.dtype in KERNEL_DTYPES
        in_place = readable and (is_panel(values) or (by_columns and cells <= 8 * COPIED_CELLS))
        whole = in_place or holds_bytes(values)
        return by_width(columns, len(values), cells if whole else min(cells, COPIED_CELLS))

    def load(self, columns: Columns) -> Any:
        return self.values[:, index(columns)]


class Compressed(Source):
    """A SciPy matrix of any format, converted once to compressed columns."""

    dense = False

    def __init__(self, values: Any) -> None:
        self.values = values.tocsc()

    def slabs(self, columns: Columns, cells: int) -> Iterator[Columns]:
        return _by_stored(columns, self.values.indptr, self.values.shape[0])

    def load(self, columns: Columns) -> Any:
        if not isinstance(columns, range):
            return self.values[:, columns]
        whole, starts = self.values, self.values.indptr[columns.start : columns.stop + 1]
        span, shape = slice(starts[0], starts[-1]), (whole.shape[0], len(columns))
        return sparse.csc_array((whole.data[span], whole.indices[span], starts - starts[0]), shape)


class CompressedRows(Source):
    """CSR with its rows in order. Threads cut out their own columns, so X is never converted."""

    dense = False

    def __init__(self, values: Any, counts: Array) -> None:
        self.values, self.starts = values, np.append(0, counts.cumsum())

    def slabs(self, columns: Columns, cells: int) -> Iterator[Columns]:
        return _by_stored(columns, self.starts, self.values.shape[0])

    def load(self, columns: Columns) -> Any:
        whole, first, stop = self.values, int(columns[0]), int(columns[-1]) + 1
        starts = (self.starts[first : stop + 1] - self.starts[first]).astype(whole.indices.dtype)
        rows, data = np.empty(starts[-1], starts.dtype), np.empty(starts[-1], whole.dtype)
        share, raw = self.starts[first] / max(self.starts[-1], 1), f"i{data.itemsize}"
        stored = whole.indptr, whole.indices, whole.data.view(raw)
        cut_columns(*stored, first, share, starts[:-1].copy(), rows, data.view(raw))
        slab = sparse.csc_array((data, rows, starts), (whole.shape[0], stop - first))
        return slab if isinstance(columns, range) else slab[:, columns - first]


def _by_stored(columns: Columns, starts: Array, rows: int) -> Iterator[Columns]:
    loads = np.diff(starts)[index(columns)] + 16
    runs = -(-int(loads.sum()) // max(_STORED_VALUES, 32 * rows))
    runs = round_up(runs, 2) if runs > 1 else 1  # so that threads get equal shares
    return by_load(columns, loads, loads.sum() / runs)


def sparse_source(values: Any) -> Source:
    if values.format == "csr" and values.nnz > _STORED_VALUES and values.dtype.itemsize <= 8:
        counts = np.zeros(values.shape[1], np.intp)
        if count_columns(values.indptr, values.indices, counts):
            return CompressedRows(values, counts)
    return Compressed(values)


class BedFile(Source):
    """`Genotypes`. Its slabs are read by the thread that takes them or, if the user has chosen a
    Dask scheduler, by a task.
    """

    in_memory, coded = False, True

    def __init__(self, values: Any) -> None:
        self.values = values
        self.lazy = "dask" in sys.modules and sys.modules["dask"].base.get_scheduler() is not None

    def slabs(self, columns: Columns, cells: int) -> Iterator[Columns]:
        return by_width(columns, self.values.shape[0], cells)


class Stored(Source):
    """Zarr, HDF5, a large memory map, or anything else that can be sliced.

    Slabs hold whole chunks where those fit, so that each chunk is read once.
    """

    in_memory = False

    def _borders(self, most: int) -> Array:
        chunk = (getattr(self.values, "chunks", None) or (1, most))[1]
        step = min(chunk * max(most // 4 // chunk, 1), most)
        starts = np.arange(0, self.values.shape[1], max(chunk, step))
        return np.asarray((starts[:, None] + np.arange(0, max(chunk, step), step)).ravel())

    def slabs(self, columns: Columns, cells: int) -> Iterator[Columns]:
        most = max(SLAB_BYTES // (self.values.shape[0] * self.values.dtype.itemsize), 1)
        places = np.searchsorted(columns, [*self._borders(most), self.values.shape[1]]).tolist()
        return (columns[a:b] for a, b in itertools.pairwise(places) if b > a)

    def load(self, columns: Columns) -> Any:
        first = int(columns[0])
        slab = self._read(slice(first, int(columns[-1]) + 1))
        return slab if isinstance(columns, range) else slab[:, columns - first]

    def _read(self, span: slice) -> Any:
        _check_loading(self.values.shape[0] * (span.stop - span.start) * self.values.dtype.itemsize)
        return np.ascontiguousarray(self.values[:, span])


class StoredCompressed(Stored):
    """AnnData's compressed columns on disk."""

    def _borders(self, most: int) -> Array:
        counts = np.diff(self.values.group["indptr"][:])
        return np.array([run[0] for run in by_load(range(len(counts)), counts + 1, 2**22)])

    def _read(self, span: slice) -> Any:
        return self.values[:, span]


class Chunked(Stored):
    """A Dask array. Its slabs stay lazy, and become tasks."""

    lazy = True

    def _borders(self, most: int) -> Array:
        borders = [0]
        for start, stop in itertools.pairwise([0, *np.cumsum(self.values.chunks[1]).tolist()]):
            if start - borders[-1] >= _STRIP or stop - borders[-1] > most:
                borders.append(start)
            borders += range(start + most, stop, most)
        return np.array(borders)

    def _read(self, span: slice) -> Any:
        return self.values[:, span]
