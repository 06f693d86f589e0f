"""Cut numbers into bins of about equal size, never between equal values."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from .._kernels.jit import Array
from .._kernels.scores.bins import FEW_VALUES, FEWEST_BINS, bin_codes, bin_values
from .._kernels.simd.layout import flatten, to_panel
from .blocks import Block
from .sparse_blocks import SparseBlock
from .tabulation import not_whole

_MOST_EDGES = 16  # each takes a pass over the values; with more, ranks are the quicker way


def check_bins(bins: Any) -> None:
    if bins != "auto" and not (isinstance(bins, Integral) and 2 <= int(bins) < 2**24):
        raise ValueError(f"bins must be 'auto' or a whole number of at least 2, not {bins!r}.")


def codes_by_column(block: Block) -> tuple[Array, int]:
    """A dense block's codes, one column after another, and the distance between columns."""
    return flatten(to_panel(block.codes.values.T))


def binned(block: Block, bins: int | str) -> Block:
    """The block in terms of levels. A column with no more values than bins keeps them apart."""
    count = 0 if isinstance(bins, str) else int(bins)
    if isinstance(block, SparseBlock):
        if _already_levels(np.append(block.stored.data, False), count):
            return block
        gaps = block.stored.data != block.stored.data  # they take the last code, and then lose it
        whole = block._with(np.where(gaps, np.inf, block.stored.data)) if gaps.any() else block
        stored = whole._rank(dense=True).stored
        stored.data[gaps] = np.nan
        starts = stored.indptr.astype(np.intp)
        data = _bin(stored.data, starts[:-1], starts[1:], stored.shape[0], count, len(stored.data))
        levels = csc_array((data, stored.indices, stored.indptr), stored.shape, copy=True)
        levels.eliminate_zeros()
        return SparseBlock(levels, block.header)
    if _already_levels(block.values[:8], count) and _already_levels(block.values, count):
        return block
    if count <= _MOST_EDGES and not block._beyond_kernels:
        return _by_edges(block, count)
    (flat, step), rows = codes_by_column(block), len(block.values)
    starts = np.arange(block.width) * step
    out = _bin(flat, starts, starts + rows, rows, count, block.width * step)
    return Block(out.reshape(block.width, step)[:, :rows].T, *block.header)


def _by_edges(block: Block, count: int) -> Block:
    dtype = np.promote_types(block.values.dtype, np.float32)
    columns = np.require(to_panel(block.values.T), dtype, ["C", "W"])
    edges, out = np.empty(max(count, FEW_VALUES) + 1, dtype), np.empty(columns.shape, np.float32)
    bin_values(columns, np.sort(columns), count, edges, out)
    return Block(out.T, *block.header)


def _already_levels(values: Array, count: int) -> bool:
    """Whether binning would change nothing, as far as that can be told without a sort."""
    low, high = float(np.fmin.reduce(values, None)), float(np.fmax.reduce(values, None))
    narrow = high - low < (count or FEWEST_BINS) and abs(low) < 2**23
    return narrow and (values.dtype.kind != "f" or not not_whole(values).any())


def _bin(flat: Array, starts: Array, stops: Array, rows: int, count: int, size: int) -> Array:
    out = np.empty(size, np.float32)
    bin_codes(flat, starts, stops, rows, count, np.zeros(2 * rows + 1, np.intp), out)
    return out
