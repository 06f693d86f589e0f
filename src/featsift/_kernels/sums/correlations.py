"""Find the large correlations among all pairs of a column and an outcome.

A product in narrow words, with the bound on its error, rules out nearly all pairs. The others are
multiplied again in float32.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..jit import Array, aligned_empty, kernel, round_up, step
from ..permute.products import CHUNK_WORDS, TILE, multiply
from ..permute.subset_sums import STRIP
from ..simd.vectors import (
    absolute,
    add_lanes,
    bits,
    convert,
    greater,
    lane_numbers,
    load,
    load_within,
    lowest_bit,
    multiply_add,
    splat,
    store,
    where,
)
from .carriers import Columns, Gaps

_LANES = 16
_TOGETHER = 4  # vectors of the basis whose products stay in registers
_RUN = 32 * TILE  # columns whose sums with a strip of outcomes stay in the first-level cache
# Float32 serves a column whose squares lie in this range, if the fit leaves this share of them.
_LEAST_SQUARES, _MOST_SQUARES, _UNEXPLAINED = 1e-20, 1e30, 1e-3
LEAST_LEFT = 0.2  # of one side's squares, after the other's gaps. With less, r^2 says too little
# Planes of `factors`: of both sides; of columns; and of outcomes. SHORTFALL is the root mean square
# of what the rows' variances lack of 1.
UNIT, LOSS = 0, 1
ROOT_KURTOSIS, LIMIT = 2, 3
LEAST_VARIANCE, SHORTFALL = 2, 3


def in_lines(matrix: Array, count: int | None = None) -> Array:
    """The columns of a matrix as float32 rows of whole vectors, padded with zeros."""
    rows, width = matrix.shape
    shape = count or width, round_up(rows, _LANES)
    lines = aligned_empty(math.prod(shape), np.float32).reshape(shape)
    lines[:width, :rows], lines[:, rows:], lines[width:] = matrix.T, 0, 0
    return lines


def rough_residuals(columns: Columns, basis: Array, centred: bool) -> tuple[Array, Array]:
    """Columns less their fit to an orthonormal basis, `in_lines` and of unit length; and their
    kurtosis. That is NaN for a column that has gaps, or that float32 cannot serve.

    Unless the columns are `centred`, the basis must span the intercept.
    """
    lines = in_lines(basis, round_up(basis.shape[1], _TOGETHER))
    out = aligned_empty(columns.width * lines.shape[1], np.float32).reshape(columns.width, -1)
    kurtosis = np.full(columns.width, np.nan)
    _residualise(columns, centred, lines, np.empty(len(lines), np.float32), out, kurtosis)
    return out, kurtosis


@step
def _shift(columns: Columns, j: int, origin: float, out: Array) -> float:
    """Write a column less an origin, and return the squares of that."""
    start, squares = j * columns.step, splat(np.float32(0), _LANES)
    for i in range(0, columns.rows, _LANES):
        values = load_within(columns.flat, start + i, _LANES)
        if columns.flat.itemsize == 8:  # a large offset cancels before it can cost digits
            x = convert(convert(values, np.float64) - origin, np.float32)
        else:
            x = convert(values, np.float32)
            x = where(x == columns.code, np.nan, x - origin)
        if i + _LANES > columns.rows:
            x = where(lane_numbers(_LANES) < columns.rows - i, x, 0.0)
        store(out, i, x)
        squares = multiply_add(x, x, squares)
    return add_lanes(squares)


@kernel
def _residualise(
    columns: Columns, centred: bool, lines: Array, coefficients: Array, out: Array, kurtosis: Array
) -> None:
    pitch, zero = out.shape[1], splat(np.float32(0), _LANES)
    for j in range(columns.width):
        residuals = out[j]
        origin = 0.0 if centred else np.float64(columns.flat[j * columns.step])
        before = _shift(columns, j, origin, residuals)
        if not _LEAST_SQUARES < before < _MOST_SQUARES:
            continue
        for k in range(0, len(lines), _TOGETHER):
            a = b = c = d = zero
            for i in range(k * pitch, (k + 1) * pitch, _LANES):
                x = load(residuals, i - k * pitch, _LANES)
                a = multiply_add(x, load(lines, i, _LANES), a)
                b = multiply_add(x, load(lines, i + pitch, _LANES), b)
                c = multiply_add(x, load(lines, i + 2 * pitch, _LANES), c)
                d = multiply_add(x, load(lines, i + 3 * pitch, _LANES), d)
            for m, total in enumerate((a, b, c, d)):
                coefficients[k + m] = -add_lanes(total)
        for k in range(0, len(lines), _TOGETHER):
            factors = coefficients[k], coefficients[k + 1], coefficients[k + 2], coefficients[k + 3]
            for i in range(0, pitch, _LANES):
                x = load(residuals, i, _LANES)
                for m in range(_TOGETHER):
                    x = multiply_add(load(lines, (k + m) * pitch + i, _LANES), factors[m], x)
                store(residuals, i, x)
        left = _product(residuals, residuals, False)
        if left > _UNEXPLAINED * before:
            scale, fourths = np.float32(1 / math.sqrt(left)), zero
            for i in range(0, pitch, _LANES):
                x = load(residuals, i, _LANES) * scale
                store(residuals, i, x)
                fourths = multiply_add(x * x, x * x, fourths)
            kurtosis[j] = columns.rows * add_lanes(fourths)


@step
def _product(x: Array, y: Array, squared: bool) -> float:
    """Of two lines, or of one's squares with the other."""
    even = odd = splat(np.float32(0), _LANES)
    for i in range(0, len(x), _LANES):
        values = load(x, i, _LANES)
        values = values * values if squared else values
        even, odd = odd, multiply_add(values, load(y, i, _LANES), even)
    return add_lanes(even + odd)


class Narrow(NamedTuple):
    """Columns' or outcomes' residuals, of unit length, and those in narrow words."""

    lines: Array  # `in_lines`
    words: Array  # of columns, flattened; of outcomes, shaped (strips, 1, words, STRIP)
    # Planes with a value for each. Those of outcomes are shaped (strips, planes, STRIP).
    factors: Array


class Allowances(NamedTuple):
    """What a pair's r^2 is divided by."""

    variances: Array  # `in_lines`, of the outcomes whose rows vary unequally
    uneven: Array  # each outcome's place among those, or -1
    most_variance: float
    # (strips, gaps, STRIP): the least of an outcome's squares that so many gaps leave, or zero.
    least_left: Array


def large_shares(
    x: Narrow, gaps: Gaps, y: Narrow, allowances: Allowances, sign: int
) -> tuple[Array, Array, Array]:
    """The outcomes, the columns and the shares of the pairs that reach their column's LIMIT.

    A share is r^2 over the pair's variance, and over what the column's gaps leave of the outcome.
    A non-zero `sign` says which r count.
    """
    size, first, parts = 2 * _RUN * len(y.lines), 0, []
    places, shares = np.empty(size, np.uint32), np.empty(size, np.float32)
    sums = aligned_empty(_RUN * STRIP, np.float32).reshape(1, 1, 1, _RUN, STRIP)
    pending = np.empty(_RUN, np.int64)  # a column, and a bit for each outcome that is open
    while first < len(x.lines):
        first, found = _find(x, gaps, y, allowances, sign, first, sums, pending, places, shares)
        parts.append((places[:found].astype(np.intp), shares[:found].copy()))
    found_places, found_shares = map(np.concatenate, zip(*parts, strict=True))
    return *np.divmod(found_places, len(x.lines)), found_shares


@step
def _open_lanes(sums: Any, x: Narrow, j: int, factors: Array, left: Any) -> int:
    """As bits, a strip's outcomes that may reach a column's limit. By Cauchy and Schwarz, a pair's
    variance is at least 1 - SHORTFALL * ROOT_KURTOSIS.
    """
    lost, root, limit = x.factors[LOSS, j], x.factors[ROOT_KURTOSIS, j], x.factors[LIMIT, j]
    slack = multiply_add(load(factors, LOSS * STRIP, STRIP), np.float32(1) + lost, lost)
    size = multiply_add(absolute(sums), load(factors, UNIT * STRIP, STRIP), slack)
    variance = multiply_add(load(factors, SHORTFALL * STRIP, STRIP), -root, 1.0)
    variance = greater(variance, load(factors, LEAST_VARIANCE * STRIP, STRIP))
    return bits(size * size >= variance * left * limit)


@step
def _share(x: Array, gaps: Array, y: Array, sign: int) -> float:
    """The gaps take their own squares from the outcome, and a new fit takes at most as much."""
    r, left = _product(x, y, False), 1.0
    for row in gaps:
        left -= 2 * y[np.uint64(row)] ** 2
    return r * (sign * abs(r) if sign else r) / left if left > LEAST_LEFT else math.inf


@kernel
def _find(
    x: Narrow,
    gaps: Gaps,
    y: Narrow,
    allowances: Allowances,
    sign: int,
    start: int,
    sums: Array,
    pending: Array,
    places: Array,
    shares: Array,
) -> tuple[int, int]:
    """Go on from a column while there is room. Return the next one, and the pairs listed."""
    width, count, found = len(x.lines), len(y.lines), 0
    for first in range(start, width, _RUN):
        if found + _RUN * count > len(shares):
            return first, found
        stop, handed = min(first + _RUN, width), x.words[first * y.words.shape[2] :]
        units, run = x.factors[UNIT][first:stop], sums[:, :, :, : stop - first]
        for strip in range(len(y.words)):
            multiply(y.words[strip : strip + 1], handed, units, CHUNK_WORDS, 0, run)
            factors, within = y.factors[strip], (1 << min(count - strip * STRIP, STRIP)) - 1
            lefts = allowances.least_left[strip]
            listed = 0
            for j in range(first, stop):  # without a branch, which would often be mispredicted
                begin, end = gaps.starts[np.uint64(j)], gaps.starts[np.uint64(j + 1)]
                left = load(lefts, (end - begin) * STRIP, STRIP)
                products = load(sums, (j - first) * STRIP, STRIP)
                lanes = _open_lanes(products, x, np.uint64(j), factors, left) & within
                pending[np.uint64(listed)], listed = j << STRIP | lanes, listed + (lanes != 0)
            for entry in pending[:listed]:
                j, lanes = entry >> STRIP, entry & within
                begin, end = gaps.starts[j], gaps.starts[j + 1]
                while lanes:
                    lane, lanes, limit = lowest_bit(lanes), lanes & lanes - 1, x.factors[LIMIT, j]
                    k = strip * STRIP + lane
                    share = _share(x.lines[j], gaps.rows[begin:end], y.lines[k], sign)
                    if allowances.uneven[k] >= 0 and share >= limit * factors[LEAST_VARIANCE, lane]:
                        variances = allowances.variances[allowances.uneven[k]]
                        share /= min(
                            _product(x.lines[j], variances, True), allowances.most_variance
                        )
                    if share >= limit:
                        places[found], shares[found], found = k * width + j, share, found + 1
    return width, found
