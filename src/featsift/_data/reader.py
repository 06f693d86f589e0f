"""Turn a slab of X, however it is held, into blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csc_array, issparse

from .._kernels.jit import Array
from .._kernels.simd.layout import is_panel, some_rows
from .bed import Genotypes
from .blocks import Block
from .byte_blocks import USUAL_MISSING, ByteBlock
from .header import Header
from .labels import EXACT_INTEGERS
from .sources import (
    COPIED_CELLS,
    Columns,
    Compressed,
    Source,
    as_columns,
    by_width,
    holds_bytes,
    in_equal_runs,
    index,
)
from .sparse_blocks import SparseBlock, take_sparse_rows
from .subject_blocks import averaged
from .subjects import Subjects


def _as_floats(values: Array, absent: Array) -> Array:
    """A copy that can hold NaN. A column of integers that float64 would round is counted from its
    least value, which changes no test; if that is not enough, the widest float holds it.
    """
    floats = values.astype(np.promote_types(values.dtype, np.float32))
    if values.dtype.kind not in "iu" or values.itemsize < 8:
        return floats
    large = np.flatnonzero(((abs(floats) >= EXACT_INTEGERS) & ~absent).any(axis=0))
    if len(large):
        integers = np.ma.array(values[:, large], mask=absent[:, large])
        offsets = (integers - integers.min(axis=0)).filled(0).view(np.uint64)
        floats = floats if offsets.max() < EXACT_INTEGERS else floats.astype(np.longdouble)
        floats[:, large] = offsets
    return floats


@dataclass(frozen=True)
class Reader:
    missing: float | None = None
    rows: Array | None = None  # those that have an outcome; None for all
    cells: int = COPIED_CELLS
    streams: bool = False  # whether int8 is never widened, so that its blocks may be large
    dense: bool = False  # whether sparse columns have to be made dense
    keep_sparse: bool = False  # even if full or with NaN; such a block is only fit to be binned
    subjects: Subjects | None = None
    levels: bool = False  # whether even numbers are read as levels, which have no mean
    fullest: float = 0.5  # the share of non-zeros up to which a sparse column stays so
    widest: int = 2**17  # columns in a block; many strata or outcomes make its summaries large

    def blocks(self, slab: Any, header: Header) -> Iterator[Block]:
        if isinstance(slab, Genotypes):
            yield from replace(self, missing=USUAL_MISSING).blocks(slab.calls(), header)
            return
        read = self._sparse if issparse(slab) else self._dense
        for block in read(slab, header):
            block = block if self.subjects is None else averaged(block, self.subjects, self.levels)
            yield block.as_levels() if header.kind == "categorical" else block

    def _narrowed(self, places: Columns) -> Iterator[Columns]:
        return in_equal_runs(places, -(-len(places) // self.widest))

    def _dense(self, slab: Array, header: Header) -> Iterator[Block]:
        copied = self.rows is not None or self.missing is not None or type(slab) is not np.ndarray
        if holds_bytes(slab):
            copied = not self.streams and (copied or not is_panel(slab))
        cells = min(self.cells, COPIED_CELLS) if copied else self.cells
        for run in Source(slab).slabs(range(slab.shape[1]), cells):
            for places in self._narrowed(run):
                values = slab[:, index(places)]
                values = values if self.rows is None else some_rows(values, self.rows)
                yield self._block(values, header.take(places))

    def _block(self, values: Array, header: Header) -> Block:
        absent, values = np.ma.getmask(values), np.asarray(values)
        if values.dtype == np.int8 and absent is np.ma.nomask:
            code = int(self.missing) if self.missing in range(-128, 128) else None  # type: ignore[arg-type]
            return ByteBlock(values, header, code)
        if values.dtype == np.int8 and self.missing is None:
            zeroed = values * ~absent  # `where` would mispredict
            ByteBlock(zeroed, header, None).refuse_undeclared_code()
            if (code := int(zeroed.min()) - 1) >= -128:
                return ByteBlock(zeroed + absent * np.int8(code), header, code)
        if self.missing is not None:
            absent = absent | (values == self.missing)
        if absent.any():
            values = _as_floats(values, np.asarray(absent))
            values[absent] = np.nan
        return Block(values, *header)

    def _sparse(self, slab: Any, header: Header) -> Iterator[Block]:
        """Columns that are fuller than `fullest`, or have missing values, are read as
        dense ones.
        """
        source = Compressed(slab)
        whole = [range(slab.shape[1])]
        for places in whole if slab.nnz < COPIED_CELLS // 2 else source.slabs(whole[0], self.cells):
            stored = self._tidy(csc_array(source.load(places)))
            if self.keep_sparse:
                yield SparseBlock(stored, header.take(places))
                continue
            (rows, width), data = stored.shape, stored.data
            all_dense = self.missing == 0 or self.dense
            full = (np.diff(stored.indptr) > self.fullest * rows) | all_dense
            code = USUAL_MISSING if self.missing is None and data.dtype == np.int8 else self.missing
            gaps = data != data if code is None else (data != data) | (data == code)
            absent = np.flatnonzero(gaps)
            full[stored.indptr.searchsorted(absent, "right") - 1] = True
            part = header.take(places)
            for run in self._narrowed(np.flatnonzero(~full)):
                columns = as_columns(np.asarray(run))
                values = stored if len(columns) == width else Compressed(stored).load(columns)
                yield SparseBlock(values, part.take(columns))
            for run in by_width(np.flatnonzero(full), rows, min(self.cells, COPIED_CELLS)):
                for columns in self._narrowed(run):
                    yield self._block(stored[:, columns].toarray(order="C"), part.take(columns))

    def _tidy(self, stored: Any) -> Any:
        """The arrays may be the user's, so they are copied before any change."""
        writable = all(a.flags.writeable for a in (stored.indices, stored.indptr))
        if not (writable and stored.has_canonical_format and stored.data.all()):
            stored = stored.copy()
            stored.sum_duplicates()
            stored.eliminate_zeros()
        return stored if self.rows is None else take_sparse_rows(stored, self.rows)
