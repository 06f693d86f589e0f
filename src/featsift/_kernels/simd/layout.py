"""Bring a piece of a matrix into the one layout that kernels read.

Numba compiles a function anew for every dtype, memory order and write flag. Kernels therefore
take a *panel*, a matrix whose rows are contiguous, as one flat read-only array and a row step.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..jit import Array, kernel, round_up
from .vectors import convert, load_within, prefetch, store, transpose_tile, where

_TILE = 16


def is_panel(matrix: Array) -> bool:
    """Whether each row is contiguous and the rows run forwards."""
    row_step, column_step = matrix.strides
    return matrix.flags.aligned and (
        matrix.flags.c_contiguous
        or (column_step == matrix.itemsize and row_step > 0 and row_step % column_step == 0)
    )


def flatten(panel: Array) -> tuple[Array, int]:
    """The memory from a panel's first value to its last, and the distance between rows."""
    rows, width = panel.shape
    if panel.flags.c_contiguous or panel.size < 2048:  # a small copy is quicker than a view
        flat = panel.ravel()
        flat.flags.writeable = False
        return flat, width
    row_step = panel.strides[0] // panel.itemsize
    length = (rows - 1) * row_step + width
    return as_strided(panel, (length,), (panel.itemsize,), writeable=False), row_step


def strided(matrix: Array, columns: Array) -> tuple[Array, int, Array]:
    """For a matrix in either order: its memory, the distance between rows, and where
    columns start.
    """
    if is_panel(matrix) or not is_panel(matrix.T):
        return *flatten(to_panel(matrix)), columns
    flat, step = flatten(matrix.T)
    return flat, 1, columns * step


def to_panel(matrix: Array) -> Array:
    """The matrix itself if it is a panel, else a row-major copy."""
    if is_panel(matrix):
        return matrix
    if min(matrix.shape) < _TILE or not is_panel(matrix.T):
        return np.array(matrix, order="C")
    rows, width = matrix.shape
    raw = np.dtype(f"i{matrix.itemsize}")
    # A row step of an odd number of cache lines spreads a column over all cache sets.
    lines = -(-width * raw.itemsize // 64) | 1
    panel = np.empty((rows, lines * 64 // raw.itemsize), raw)
    _transpose(*flatten(matrix.T.view(raw)), width, panel)
    return panel.view(matrix.dtype)[:, :width]


@kernel
def _transpose(source: Array, source_step: int, width: int, panel: Array) -> None:
    """Tiles at the far edges step back to overlap their neighbours, so all are whole."""
    rows, step = panel.shape
    packed = source_step < rows + _TILE  # then the next tiles are one stream of memory
    for left in range(0, width, _TILE):
        j = min(left, width - _TILE)
        for top in range(0, rows, _TILE):
            i = min(top, rows - _TILE)
            for ahead in range(_TILE):
                place = (top + ahead) * _TILE if packed else ahead * source_step + top
                prefetch(source, (j + _TILE) * source_step + place)
            transpose_tile(
                source, j * source_step + i, source_step, panel, i * step + j, step, _TILE
            )


def decode(panel: Array, code: int) -> Array:
    """An int8 panel as float32, with NaN for the code."""
    rows, width = panel.shape
    decoded = np.empty((rows, round_up(width, _TILE) | _TILE), np.float32)
    _decode(*flatten(panel), width, np.float32(code), decoded)
    return decoded[:, :width]


@kernel
def _decode(flat: Array, step: int, width: int, code: float, decoded: Array) -> None:
    for i in range(len(decoded)):
        for j in range(0, width, _TILE):
            value = convert(load_within(flat, i * step + j, _TILE), np.float32)
            store(decoded[i], j, where(value == code, np.nan, value))


def look_up_words(packed: Array, words: Array) -> Array:
    """``words[packed]`` for contiguous bytes, without widening those to indices first."""
    out = np.empty(packed.shape, words.dtype)
    _look_up(packed.ravel(), words, out.ravel())
    return out


@kernel
def _look_up(packed: Array, words: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = words[packed[i]]


def some_rows(matrix: Array, rows: Array) -> Array:
    """``matrix[rows]``. Of column-major bytes NumPy would take ten times as long."""
    if type(matrix) is not np.ndarray or matrix.itemsize > 1 or not is_panel(matrix.T):
        return matrix[rows]
    out = np.empty((matrix.shape[1], len(rows)), np.int8)
    _pick_bytes(*flatten(matrix.T.view(np.int8)), rows, out)
    return out.T.view(matrix.dtype)


@kernel
def _pick_bytes(flat: Array, step: int, rows: Array, out: Array) -> None:
    for j in range(len(out)):
        column, picked = flat[j * step :], out[j]
        for i in range(len(rows)):
            picked[i] = column[np.uint64(rows[i])]


def some_columns(panel: Array, columns: Array) -> Array:
    """A few columns of a panel, as the rows of a float64 matrix."""
    out = np.empty((len(columns), len(panel)))
    _pick(*flatten(panel), columns, out)
    return out


@kernel
def _pick(flat: Array, step: int, columns: Array, out: Array) -> None:
    for left in range(0, len(columns), _TILE):
        for i in range(out.shape[1]):
            for j in range(left, min(left + _TILE, len(columns))):
                prefetch(flat, (i + 3) * step + columns[np.uint64(j)])
                out[np.uint64(j), i] = flat[np.uint64(i * step + columns[np.uint64(j)])]
