"""Turn a slab of X, however it is held, into blocks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.sparse import csc_array, issparse

from .._kernels.jit import Array
from .blocks import Block, Names
from .byte_blocks import USUAL_MISSING, ByteBlock
from .labels import EXACT_INTEGERS
from .sources import COPIED_CELLS, Columns, Compressed, Source, as_columns, by_width, index, pick
from .sparse_blocks import SparseBlock
from .subjects import Subjects, average_runs

# Booleans are categories, but statistics for numbers read them as 0 and 1.
ColumnKind = Literal["numeric", "categorical", "boolean"]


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
    kind: ColumnKind
    missing: float | None
    rows: Array | None  # those that have an outcome; None for all
    cells: int
    dense: bool = False  # whether sparse columns have to be made dense
    merged: Subjects | None = None
    levels: bool = False  # whether even numbers are read as levels, which have no mean

    def blocks(self, slab: Any, names: Names) -> Iterator[tuple[Columns, Block]]:
        """Each block, and the places of its columns in the slab."""
        read = self._sparse if issparse(slab) else self._dense
        for places, block in read(slab, names):
            block = block if self.merged is None else self._averaged(block, self.merged)
            yield places, block.as_levels() if self.kind == "categorical" else block

    def _averaged(self, block: Block, subjects: Subjects) -> Block:
        means, counts, varies = average_runs(block.values, subjects.starts)
        if (self.levels or self.kind == "categorical") and varies.any():
            raise block.refuse(
                int(varies.any(axis=0).argmax()),
                "is read as categories, and varies among a subject's rows, so it has no mean. Drop "
                "it, or code it as numbers and use a statistic for numbers.",
            )
        whole = Block(means, block.names)
        if not varies.any() or (evened := subjects.evened(block.values, counts)) is None:
            return whole
        block = Block(evened, block.names)
        block.whole = whole
        return block

    def _dense(self, slab: Array, names: Names) -> Iterator[tuple[Columns, Block]]:
        copied = self.rows is not None or self.missing is not None or type(slab) is not np.ndarray
        cells = min(self.cells, COPIED_CELLS) if copied else self.cells
        for places in Source(slab).slabs(range(slab.shape[1]), cells):
            values = slab[:, index(places)]
            values = values if self.rows is None else values[self.rows]
            yield places, self._block(values, pick(names, places))

    def _block(self, values: Array, names: Names) -> Block:
        absent, values = np.ma.getmask(values), np.asarray(values)
        if values.dtype == np.int8 and absent is np.ma.nomask:
            code = int(self.missing) if self.missing in range(-128, 128) else None  # type: ignore[arg-type]
            return ByteBlock(values, names, code)
        if values.dtype == np.int8 and self.missing is None:
            ByteBlock(np.where(absent, 0, values), names, None).refuse_undeclared_code()
        if self.missing is not None:
            absent = absent | (values == self.missing)
        if absent.any():
            values = _as_floats(values, np.asarray(absent))
            values[absent] = np.nan
        return Block(values, names)

    def _sparse(self, slab: Any, names: Names) -> Iterator[tuple[Columns, Block]]:
        """Columns that are over half full, or have missing values, are read as dense ones."""
        source = Compressed(slab)
        whole = [range(slab.shape[1])]
        for places in whole if slab.nnz < COPIED_CELLS // 2 else source.slabs(whole[0], self.cells):
            stored = self._tidy(csc_array(source.load(places)))
            (rows, width), data = stored.shape, stored.data
            full = (2 * np.diff(stored.indptr) > rows) | (self.missing == 0 or self.dense)
            code = USUAL_MISSING if self.missing is None and data.dtype == np.int8 else self.missing
            absent = np.flatnonzero(
                data != data if code is None else (data != data) | (data == code)
            )
            full[stored.indptr.searchsorted(absent, "right") - 1] = True
            if not full.all():
                some = as_columns(np.flatnonzero(~full))
                own = stored if len(some) == width else stored[:, index(some)]
                yield pick(places, some), SparseBlock(own, pick(names, pick(places, some)))
            for some in by_width(np.flatnonzero(full), rows, min(self.cells, COPIED_CELLS)):
                values = stored[:, some].toarray(order="C")
                yield pick(places, some), self._block(values, pick(names, pick(places, some)))

    def _tidy(self, stored: Any) -> Any:
        """The arrays may be the user's, so they are copied before any change."""
        writable = all(a.flags.writeable for a in (stored.indices, stored.indptr))
        if not (writable and stored.has_canonical_format and stored.data.all()):
            stored = stored.copy()
            stored.sum_duplicates()
            stored.eliminate_zeros()
        return stored if self.rows is None else stored[self.rows]
