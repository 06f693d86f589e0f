"""Read a store of row chunks once, and copy it to a temporary file that is arranged by columns.

Every slab of such a store would otherwise cost a pass over all of it, and so would every further
look at a slab. Only a piece for each thread is in memory at any time.
"""

import itertools
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._kernels.jit import Array
from .._threads import Threads
from .capacity import check_disk, check_memory, memory_limit
from .sources import SLAB_BYTES, Columns, Stored, by_load, in_memory, index, is_dask, sparse_source

_SHORT_RUN = 2**16  # bytes. HDF5 and the page cache read at least this much for a part of a row
_LEAST_SLABS = 8  # so that threads share a small store
_LEAST_CELLS = 2**18  # in a slab, to repay a thread


def has_row_chunks(X: Any) -> bool:
    """Whether slabs of a dense store or a Dask array would read its chunks again and again."""
    rows, width = X.shape
    most = SLAB_BYTES // (rows * X.dtype.itemsize)
    if is_dask(X):
        return _runs_here(X) and max(X.chunks[1]) > min(most, width - 1)
    if chunks := getattr(X, "chunks", None):
        return bool(chunks[1] > min(most, width - 1))
    if isinstance(X, np.memmap):  # the page cache keeps one that fits
        by_rows = X.strides[0] > X.strides[1] and X.nbytes > memory_limit() / 2
    else:
        by_rows = hasattr(X, "chunks")  # HDF5 that has none is row-major
    return bool(by_rows and most < width and most * X.dtype.itemsize < _SHORT_RUN)


def _runs_here(X: Any) -> bool:
    """A cluster reads each chunk once by itself, and other processes cannot write to the file."""
    from dask import local, threaded
    from dask.base import get_scheduler

    return get_scheduler(collections=[X]) in (threaded.get, local.get_sync)


class _Scratch:
    """A file without a name, which goes with this at the latest. A small one stays in memory."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile()  # noqa: SIM115
        self._lock, self.size = threading.Lock(), 0
        self.close = weakref.finalize(self, self._file.close)

    def expect(self, size: float) -> None:
        """Raise unless so many more bytes fit."""
        if self.size + size > SLAB_BYTES:
            check_disk(
                size,
                "X is stored by rows, and a temporary copy by columns",
                "store X as CSC or in chunks that are tall and narrow.",
            )
            with self._lock:
                self._file.rollover()

    def reserve(self, size: int) -> int:
        """The offset of so many new bytes."""
        self.expect(size)
        with self._lock:
            self.size += size
            return self.size - size

    def write(self, offset: int, values: Array) -> None:
        raw = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        with self._lock:
            self._file.seek(offset)
            self._file.write(raw.data)

    def read(self, offset: int, out: Array) -> Array:
        with self._lock:
            self._file.seek(offset)
            self._file.readinto(out.reshape(-1).view(np.uint8).data)
        return out


class _Spill(Stored):
    """The copy is made when slabs are first asked for."""

    _scratch: _Scratch | None = None
    _edges: Array  # where slabs start, and the width

    def stage(self, threads: Threads) -> None:
        if self._scratch is None:
            scratch = _Scratch()
            try:
                self._copy(scratch, threads)
            except BaseException:
                scratch.close()
                raise
            self._scratch = scratch

    def close(self) -> None:
        if self._scratch is not None:
            self._scratch.close()

    def dtype_of(self, columns: Columns) -> Any:
        return self.values.dtype

    def _borders(self, most: int) -> Array:
        self.stage(Threads(1))
        return self._edges[:-1]

    def _read(self, span: slice) -> Any:
        if self._scratch is None and span.stop - span.start == self.values.shape[1]:
            return in_memory(self.values)
        self.stage(Threads(1))
        assert self._scratch is not None
        return self._fetch(self._scratch, span.start, span.stop)

    def _copy(self, scratch: _Scratch, threads: Threads) -> None:
        raise NotImplementedError

    def _fetch(self, scratch: _Scratch, first: int, stop: int) -> Any:
        raise NotImplementedError


def _put_chunks(X: Any, put: Callable[[Any, int, int], None]) -> None:
    """Call ``put(chunk, top, left)`` for a Dask array's chunks. One graph computes each once."""
    import dask

    corners = itertools.product(*(np.cumsum([0, *sizes[:-1]]).tolist() for sizes in X.chunks))
    task, chunks = dask.delayed(put, pure=False), X.to_delayed().ravel()
    dask.compute(*(task(chunk, *corner) for chunk, corner in zip(chunks, corners, strict=True)))


class DenseSpill(_Spill):
    """The file holds one row-major slab after another. None spans two columns of chunks."""

    def _copy(self, scratch: _Scratch, threads: Threads) -> None:
        X, (rows, width) = self.values, self.values.shape
        masked = isinstance(getattr(X, "_meta", None), np.ma.MaskedArray)
        self._dtype = np.dtype(np.float64) if masked else X.dtype
        size = self._dtype.itemsize
        scratch.reserve(rows * width * size)
        chunk = X.chunksize if is_dask(X) else getattr(X, "chunks", None) or (1, width)
        height, across = min(chunk[0], rows), min(chunk[1], width)
        check_memory(2 * height * across * size, "A chunk of X", "Store X in smaller chunks.")
        lefts = np.cumsum([0, *X.chunks[1]]) if is_dask(X) else np.r_[0:width:across, width]
        shared = max(width // _LEAST_SLABS, _LEAST_CELLS // rows)
        step = max(min(SLAB_BYTES // 2 // (rows * size), shared), 1)
        spans = list(itertools.pairwise(lefts.tolist()))
        self._edges = np.concatenate([*(np.arange(a, b, step) for a, b in spans), [width]])

        def put(piece: Any, top: int, left: int) -> None:
            piece = in_memory(piece.toarray() if sparse.issparse(piece) else piece)
            piece = piece.astype(self._dtype, casting="same_kind", copy=False)
            for a, b in self._slabs_over(left, left + piece.shape[1]):
                scratch.write((a * rows + top * (b - a)) * size, piece[:, a - left : b - left])

        if is_dask(X):
            return _put_chunks(X, put)
        height *= max(SLAB_BYTES // 2 // (height * across * size), 1)

        def move(place: tuple[int, tuple[int, int]]) -> None:
            top, (left, right) = place
            put(X[top : top + height, left:right], top, left)

        list(threads.map(move, itertools.product(range(0, rows, height), spans)))

    def _slabs_over(self, first: int, stop: int) -> Iterator[tuple[int, int]]:
        low, high = self._edges.searchsorted(first, "right") - 1, self._edges.searchsorted(stop)
        return itertools.pairwise(self._edges[low : high + 1].tolist())

    def _fetch(self, scratch: _Scratch, first: int, stop: int) -> Array:
        rows, dtype = self.values.shape[0], self._dtype
        slabs = []
        for a, b in self._slabs_over(first, stop):
            slab = scratch.read(a * rows * dtype.itemsize, np.empty((rows, b - a), dtype))
            slabs.append(slab[:, max(first - a, 0) : stop - a])
        return slabs[0] if len(slabs) == 1 else np.hstack(slabs)


class _Piece(NamedTuple):
    """Some rows and columns in compressed columns, with the offsets of its three arrays."""

    top: int
    left: int
    right: int
    starts: int
    rows: int
    data: int


class SparseSpill(_Spill):
    """The file holds each piece as compressed columns, so a slab is a run out of every piece."""

    def _copy(self, scratch: _Scratch, threads: Threads) -> None:
        X, (rows, width) = self.values, self.values.shape
        self._row_type = np.dtype(np.int32 if rows < 2**31 else np.int64)
        self._pieces: list[_Piece] = []
        entry = self._row_type.itemsize + X.dtype.itemsize
        counts, lock, cells = np.zeros(width, np.intp), threading.Lock(), 0

        def put(piece: Any, top: int, left: int) -> None:
            nonlocal cells
            written, lengths = self._write(scratch, sparse.csr_array(piece), top, left)
            with lock:
                self._pieces.append(written)
                counts[left : written.right] += lengths
                cells += piece.shape[0] * piece.shape[1]
            if is_dask(X) and cells:  # its size is unknown, but hardly under half of this guess
                scratch.expect(scratch.size * (rows * width / cells - 1) / 2)

        if is_dask(X):
            _put_chunks(X, put)
        else:
            lengths = np.diff(X.group["indptr"][:])
            bands = list(by_load(range(rows), lengths, SLAB_BYTES // 2 // entry))
            scratch.expect(int(lengths.sum()) * entry + len(bands) * (width + 1) * 8)
            list(threads.map(lambda band: put(X[index(band)], band[0], 0), bands))
        self._pieces.sort()
        shared = max(counts.sum() // _LEAST_SLABS, _LEAST_CELLS)
        slabs = by_load(range(width), counts + 1, min(SLAB_BYTES // 4 // entry, shared))
        self._edges = np.array([*(slab[0] for slab in slabs), width])
        self._starts = np.append(0, counts.cumsum())

    def _write(self, scratch: _Scratch, piece: Any, top: int, left: int) -> tuple[_Piece, Array]:
        """Where it went, and how many entries each of its columns has."""
        piece.check_format()  # kernels trust the indices
        width, dtype, row_type = piece.shape[1], self.values.dtype, self._row_type
        sizes = (width + 1) * 8, piece.nnz * row_type.itemsize, piece.nnz * dtype.itemsize
        at = scratch.reserve(sum(sizes))
        place = _Piece(top, left, left + width, at, at + sizes[0], at + sizes[0] + sizes[1])
        source, starts = sparse_source(piece), np.zeros(width + 1, np.int64)
        for columns in source.slabs(range(width), 0) if piece.nnz else ():
            part, before = source.load(columns), int(starts[columns[0]])
            starts[columns[0] : columns[-1] + 2] = np.add(part.indptr, before, dtype=np.int64)
            rows = np.add(part.indices, top, dtype=row_type)
            scratch.write(place.rows + before * row_type.itemsize, rows)
            data = part.data.astype(dtype, casting="same_kind", copy=False)
            scratch.write(place.data + before * dtype.itemsize, data)
        scratch.write(at, starts)
        return place, np.diff(starts)

    def _fetch(self, scratch: _Scratch, first: int, stop: int) -> Any:
        """The pieces' runs are read side by side, and then those of a column brought together."""
        pieces = [piece for piece in self._pieces if piece.left < stop and first < piece.right]
        height, total = self.values.shape[0], self._starts[stop] - self._starts[first]
        rows, data = np.empty(total, self._row_type), np.empty(total, self.values.dtype)
        lengths, filled = np.zeros((len(pieces), stop - first), np.intp), 0
        for piece, length in zip(pieces, lengths, strict=True):
            a, b = max(first, piece.left), min(stop, piece.right)
            starts = scratch.read(
                piece.starts + (a - piece.left) * 8, np.empty(b - a + 1, np.int64)
            )
            length[a - first : b - first] = starts[1:] - starts[:-1]
            before, count = int(starts[0]), int(starts[-1] - starts[0])
            scratch.read(piece.rows + before * rows.itemsize, rows[filled : filled + count])
            scratch.read(piece.data + before * data.itemsize, data[filled : filled + count])
            filled += count
        ends = np.append(0, lengths.cumsum()).astype(rows.dtype if total < 2**31 else np.int64)
        runs = sparse.csc_array((data, rows, ends), (height, lengths.size))
        runs = runs[:, np.arange(lengths.size).reshape(lengths.shape).T.ravel()]
        starts = runs.indptr[:: len(pieces)].copy()
        return sparse.csc_array((runs.data, runs.indices, starts), (height, stop - first))
