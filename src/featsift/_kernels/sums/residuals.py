"""Write out columns' residuals, column by column, and sum their powers."""

from typing import Any

import numpy as np

from ..jit import Array, kernel, round_up, step
from ..simd.algebra import dot
from ..simd.vectors import (
    add_lanes,
    convert,
    halves,
    lane_numbers,
    load,
    load_within,
    multiply_add,
    splat,
    store,
    where,
)
from .carriers import Columns

_LANES = 16
_STREAMS = 8  # columns read side by side, which are few enough for the processor to follow
_CACHED = 2**11  # values of the basis that stay in the first-level cache


def padded_lines(matrix: Array) -> Array:
    """The columns of a matrix as rows of whole vectors. An odd number of those spreads the rows
    over the cache's sets.
    """
    lines = blank_lines(matrix.shape[1], len(matrix), np.float64)
    lines[:, : len(matrix)], lines[:, len(matrix) :] = matrix.T, 0
    return lines


def blank_lines(count: int, rows: int, dtype: type) -> Array:
    return np.empty((count, round_up(rows, _LANES) | _LANES), dtype)


def write_residuals(
    columns: Columns, lines: Array, fits: Array, blank: float, out: Array, present: Array
) -> None:
    """Row j of `fits` holds a scale, an origin, and coefficients of the `padded_lines`. Row j of
    `out` receives scale * (column j - origin - its fit), with `blank` where it is not `present`.
    """
    fits, marks = np.ascontiguousarray(fits), present.view(np.int8)
    _write(columns, lines, fits, blank, _tile(lines), out, marks)


def _tile(lines: Array) -> int:
    return round_up(_CACHED // max(len(lines), 1) + 1, _LANES)


@kernel
def _write(
    columns: Columns, lines: Array, fits: Array, blank: float, tile: int, out: Array, present: Array
) -> None:
    pitch = out.shape[1]
    for left in range(0, columns.width, _STREAMS):
        for first in range(0, columns.rows, tile):
            for j in range(left, min(left + _STREAMS, columns.width)):
                scale, origin, coefficients = fits[j, 0], fits[j, 1], fits[j, 2:]
                for i in range(first, min(first + tile, columns.rows), _LANES):
                    x = convert(load_within(columns.flat, j * columns.step + i, _LANES), np.float64)
                    fit = splat(0.0, _LANES)
                    for k in range(len(lines)):
                        fit = multiply_add(load(lines, k * pitch + i, _LANES), coefficients[k], fit)
                    seen = (x == x) & (x != columns.code)
                    store(out, j * pitch + i, where(seen, (x - origin - fit) * scale, blank))
                    store(present, j * pitch + i, seen)


def shifted_sums(columns: Columns, lines: Array, weights: Array, fits: Array) -> Array:
    """With x a column's residual and d a shift of the rows: the sums of a x d^2, a x^2 d and
    b x^2 d^2 over its rows, shaped (3, columns).

    `weights` are the `padded_lines` a and b. Row j of `fits` holds an origin, and the coefficients
    of the `lines` in column j and then in its shift.
    """
    out = np.zeros((3, columns.width))
    _shifted_sums(columns, lines, weights, np.ascontiguousarray(fits), _tile(lines), out)
    return out


@kernel
def _shifted_sums(
    columns: Columns, lines: Array, weights: Array, fits: Array, tile: int, out: Array
) -> None:
    pitch, zero = lines.shape[1], splat(0.0, _LANES)
    for left in range(0, columns.width, _STREAMS):
        for first in range(0, columns.rows, tile):
            for j in range(left, min(left + _STREAMS, columns.width)):
                origin, coefficients, shifts = fits[j, 0], fits[j, 1:], fits[j, 1 + len(lines) :]
                a = b = c = _folded(zero)
                for i in range(first, min(first + tile, columns.rows), _LANES):
                    fit = d = zero
                    for k in range(len(lines)):
                        line = load(lines, k * pitch + i, _LANES)
                        fit = multiply_add(line, coefficients[k], fit)
                        d = multiply_add(line, shifts[k], d)
                    x = convert(load_within(columns.flat, j * columns.step + i, _LANES), np.float64)
                    seen = (
                        (x == x) & (x != columns.code) & (lane_numbers(_LANES) < columns.rows - i)
                    )
                    x = where(seen, x - origin - fit, zero)
                    product = x * d
                    weighted = product * load(weights, i, _LANES)
                    a, b = a + _folded(weighted * d), b + _folded(weighted * x)
                    c += _folded(product * product * load(weights, pitch + i, _LANES))
                for k, total in enumerate((a, b, c)):
                    out[k, j] += add_lanes(total)


@step
def _folded(vector: Any) -> Any:
    """A quarter of the lanes, with the same sum, so that totals stay in registers."""
    low, high = halves(vector)
    first, second = halves(low + high)
    return first + second


def pair_products(a: Array, b: Array, k: Array, j: Array) -> Array:
    """Of column k[p] of one float64 matrix and column j[p] of another, both column-major."""
    out = np.empty(len(k))
    _pair_products(Columns.of(a), Columns.of(b), k, j, out)
    return out


@kernel
def _pair_products(a: Columns, b: Columns, k: Array, j: Array, out: Array) -> None:
    for p in range(len(out)):
        out[p] = dot(a.flat[k[p] * a.step :], b.flat[j[p] * b.step :], a.rows)


def power_sums(values: Array, power: int, weights: Array) -> Array:
    """Each column's sum of its values to a power, from 1 to 4, times weights (rows, columns or 1).

    Column-major arrays are read in place.
    """
    out = np.empty(values.shape[1])
    _power_sums(Columns.of(values), power, Columns.of(weights), out)
    return out


@kernel
def _power_sums(values: Columns, power: int, weights: Columns, out: Array) -> None:
    whole = values.rows // _LANES * _LANES
    for j in range(values.width):
        a, b = values.flat[j * values.step :], weights.flat[j % weights.width * weights.step :]
        total = splat(0.0, _LANES)
        for i in range(0, whole, _LANES):
            x, term = convert(load(a, i, _LANES), np.float64), load(b, i, _LANES)
            if power > 2:
                term *= x * x
            total = multiply_add(term, x if power % 2 else x * x, total)
        out[j] = add_lanes(total)
        for i in range(whole, values.rows):
            last = b[i]
            for _ in range(power):
                last *= a[i]
            out[j] += last
