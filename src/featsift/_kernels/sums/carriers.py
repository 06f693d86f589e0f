"""Sums over a column's *carriers*: the rows that differ from its typical value, its *origin*.

Values are measured from the origin, so the other rows add nothing, and a rare variant costs little
more than the scan for its carriers. Continuous columns are all carriers. Sums are in float64
whatever the values' type, and are taken in an order that depends on the values alone.
"""

from typing import Any, NamedTuple

import numpy as np

from ..jit import Array, aligned_empty, kernel, round_up, routine, step
from ..simd.layout import flatten, to_panel
from ..simd.vectors import (
    add_lanes,
    bits,
    convert,
    gather,
    lane_numbers,
    load,
    load_within,
    lowest_bit,
    multiply_add,
    prefetch,
    splat,
    store,
    where,
)
from .moments import PLANES, add_powers

WEIGHTED_SQUARES, PRODUCTS = PLANES, PLANES + 1  # they follow the planes of `class_moments`
SPARE = 40  # places that `list_carriers` may write beyond those it finds
_WORD, _LANES = 32, 4
_SAMPLE = 16
_CACHED = 2**15  # values of the table that stay in the second-level cache
_MOST_ROWS = 2048  # carriers whose places and values stay in the first
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_SET_BITS, _BIT_COUNTS = np.argsort(1 - _BITS, stable=True).astype(np.int32), _BITS.sum(1, np.uint8)


class Columns(NamedTuple):
    """Column j is ``flat[j * step:][:rows]``. NaN is missing, and so is the `code`."""

    flat: Array
    step: int
    rows: int
    width: int
    code: float

    @classmethod
    def of(cls, matrix: Array, code: float = np.nan) -> "Columns":
        rows, width = matrix.shape
        return cls(*flatten(to_panel(matrix.T)), rows, width, float(code))


class Gaps(NamedTuple):
    """Column j lacks the ascending rows ``rows[starts[j]:starts[j + 1]]``."""

    starts: Array
    rows: Array


def padded_rows(matrix: Array) -> Array:
    """A copy whose rows are whole vectors."""
    pitch = round_up(matrix.shape[1], _LANES)
    table = aligned_empty(len(matrix) * pitch, np.float64).reshape(len(matrix), pitch)
    table[:, : matrix.shape[1]], table[:, matrix.shape[1] :] = matrix, 0
    return table


def carrier_sums(columns: Columns, table: Array, weights: Array, centred: bool = False) -> Array:
    """Shaped (columns, PRODUCTS + the table's width). The table (rows, vectors) is `padded_rows`.

    Values that are `centred` already have the origin zero.
    """
    out = np.zeros((columns.width, PRODUCTS + table.shape[1]))
    tile = min(round_up(_CACHED // max(table.shape[1], 1) + 1, _WORD), _MOST_ROWS)
    places, values = np.zeros(tile + SPARE, np.int32), np.empty(tile + SPARE)
    _sum(columns, table.ravel(), weights, centred, tile, places, values, out)
    return out


def list_gaps(columns: Columns, n: Array) -> Gaps:
    """Of columns that are known to have n values each."""
    starts = np.zeros(len(n) + 1, np.intp)
    starts[1:] = (columns.rows - n).cumsum()
    gaps = Gaps(starts, np.empty(starts[-1], np.intp))
    if starts[-1]:
        _list_gaps(columns, gaps)
    return gaps


def gaps_of(absent: Array, n: Array) -> Gaps:
    """The same from marks (rows, columns), which are read only if a column lacks any row."""
    marks = absent if (n < len(absent)).any() else np.empty((len(absent), 0), bool)
    return list_gaps(Columns.of(marks.view(np.int8), code=1), n)


@step
def _within(word: int, left: int) -> int:
    return word & ((1 << min(left, _WORD)) - 1)


@routine
def typical_value(columns: Columns, j: int, sample: Array) -> float:
    """The median of the first few values, which is the commonest if it holds a majority."""
    found = 0
    store(sample, 0, splat(np.inf, _SAMPLE))
    for i in range(j * columns.step, j * columns.step + columns.rows):
        value = np.float64(columns.flat[np.uint64(i)])
        if value == value and value != columns.code:
            sample[found], found = value, found + 1
            if found == _SAMPLE - 1:
                break
    values, below, median = load(sample, 0, _SAMPLE), splat(0.0, _SAMPLE), -np.inf
    for i in range(found):
        below += where(values > sample[i], splat(1.0, _SAMPLE), 0.0)
    store(sample, 0, where(below > found // 2, -np.inf, values))
    for i in range(found):
        median = max(median, sample[i])
    return median if found else 0.0


@routine
def list_carriers(flat: Array, start: int, size: int, origin: float, ahead: int, out: Array) -> int:
    """List the places among `size` values that are not the origin, gaps too, and count them.

    A table turns each byte of a comparison's bits into places, so nothing branches. The values that
    lie `ahead` by so much are fetched meanwhile.
    """
    count = 0
    for i in range(0, size, _WORD):
        prefetch(flat, start + ahead + i)
        word = _within(bits(load_within(flat, start + i, _WORD) != origin), size - i)
        for part in range(0, _WORD, 8):
            byte = (word >> part) & 255
            store(out, count, load(_SET_BITS, 8 * byte, 8) + (i + part))
            count += _BIT_COUNTS[byte]
    return count


@step
def _add_row(table: Array, at: int, x: float, sums: Any, width: int) -> Any:
    a, b, c = sums
    a = multiply_add(load(table, at, _LANES), x, a)
    b = multiply_add(load(table, at + _LANES, _LANES), x, b) if width > _LANES else b
    c = multiply_add(load(table, at + 2 * _LANES, _LANES), x, c) if width > 2 * _LANES else c
    return a, b, c


@step
def _add_rows(
    table: Array, places: Array, values: Array, count: int, out: Array, width: int
) -> None:
    """Add multiples of some of a table's rows. The width is a constant, of up to three vectors."""
    zero = splat(0.0, _LANES)
    even = odd = zero, zero, zero
    for e in range(0, count, 2):
        even = _add_row(table, places[np.uint64(e)], values[np.uint64(e)], even, width)
        odd = _add_row(table, places[np.uint64(e + 1)], values[np.uint64(e + 1)], odd, width)
    for k in range(width // _LANES):
        store(out, k * _LANES, load(out, k * _LANES, _LANES) + even[k] + odd[k])


@kernel
def _sum(
    columns: Columns,
    table: Array,
    weights: Array,
    centred: bool,
    tile: int,
    places: Array,
    values: Array,
    out: Array,
) -> None:
    flat, pitch, zero = columns.flat, out.shape[1] - PRODUCTS, splat(0.0, _LANES)
    for first in range(0, columns.rows, tile):
        size, tile_weights = min(tile, columns.rows - first), weights[first:]
        for j in range(columns.width):
            sums, start = out[j], j * columns.step + first
            if not (first or centred):
                sums[0] = typical_value(columns, j, values)
            origin, column = sums[0], flat[start:]
            count = list_carriers(flat, start, size, origin, columns.step, places)
            store(places, count, convert(zero, np.int32))
            powers, squares, carriers = (zero, zero, zero, zero), zero, zero
            for e in range(0, count, _LANES):
                at = load(places, e, _LANES)
                if count == size:
                    x = convert(load_within(column, e, _LANES), np.float64)
                    weight = load_within(tile_weights, e, _LANES)
                else:
                    x, weight = convert(gather(column, at), np.float64), gather(tile_weights, at)
                used = (x == x) & (x != columns.code) & (lane_numbers(_LANES) < count - e)
                x = where(used, x - origin, zero)
                powers, squares = add_powers(x, powers), multiply_add(x * x, weight, squares)
                carriers += where(used, 1.0, zero)
                store(values, e, x)
                store(places, e, at * pitch)
            sums[1] += size - count + add_lanes(carriers)
            for power, total in enumerate(powers):
                sums[2 + power] += add_lanes(total)
            sums[WEIGHTED_SQUARES] += add_lanes(squares)
            for k in range(0, pitch, 12):
                rows, products = table[first * pitch + k :], sums[PRODUCTS + k :]
                if pitch - k >= 12:
                    _add_rows(rows, places, values, count, products, 12)
                elif pitch - k == 8:
                    _add_rows(rows, places, values, count, products, 8)
                else:
                    _add_rows(rows, places, values, count, products, 4)


@kernel
def _list_gaps(columns: Columns, gaps: Gaps) -> None:
    for j in range(columns.width):
        at = gaps.starts[j]
        for i in range(0, columns.rows if gaps.starts[j + 1] > at else 0, _WORD):
            x = load_within(columns.flat, j * columns.step + i, _WORD)
            word = _within(bits((x != x) | (x == columns.code)), columns.rows - i)
            while word and at < gaps.starts[j + 1]:
                gaps.rows[at], at, word = i + lowest_bit(word), at + 1, word & (word - 1)


def centre_within(columns: Columns, starts: Array, weights: Array) -> Array:
    """The values (rows, columns) less their weighted means in runs of rows, with NaN for gaps."""
    out = np.empty((columns.width, columns.rows))
    _centre(columns, starts, weights, out)
    return out.T


@kernel
def _centre(columns: Columns, starts: Array, weights: Array, out: Array) -> None:
    for j in range(columns.width):
        column, centred = columns.flat[j * columns.step :], out[j]
        for i in range(columns.rows):
            centred[i] = column[i] if column[i] != columns.code else np.nan
        for s in range(len(starts) - 1):
            values, row_weights = centred[starts[s] : starts[s + 1]], weights[starts[s] :]
            pivot = total = weight = 0.0
            for value in values:  # a large offset cancels before it can cost digits
                if value == value:
                    pivot = value
                    break
            for i in range(len(values)):
                seen = values[i] == values[i]
                total += (values[i] - pivot) * row_weights[i] if seen else 0.0
                weight += row_weights[i] if seen else 0.0
            for i in range(len(values)):
                values[i] = values[i] - pivot - total / weight


def count_bytes(columns: Columns) -> Array:
    """How often int8 columns hold each value from -128 on, shaped (columns, 256)."""
    counts = np.zeros((columns.width, 256))
    _count_bytes(columns, np.empty(columns.rows + SPARE, np.int32), np.empty(_SAMPLE), counts)
    return counts


@kernel
def _count_bytes(columns: Columns, places: Array, sample: Array, counts: Array) -> None:
    for j in range(columns.width):
        origin, start = typical_value(columns, j, sample), j * columns.step
        count = list_carriers(columns.flat, start, columns.rows, origin, columns.step, places)
        counts[j, int(origin) + 128] = columns.rows - count
        for place in places[:count]:
            counts[j, np.uint64(columns.flat[np.uint64(start + place)] + 128)] += 1
