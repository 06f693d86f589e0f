"""Logistic coefficients of columns, starting from the null fit and visiting as few rows as will do.

If most rows share one value, they feel the column only through the covariates' coefficients, which
it hardly moves. So their likelihood is taken to be quadratic in those, and its slope and curvature
are the whole null model's less those of the *listed* rows: the carriers and gaps. Newton's method
then visits only these. If the shared rows move so far that the quadratic may fail, all are listed.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel, round_up, routine, step
from ..simd.algebra import LANES, add_multiple, dot, factor, solve_lower, solve_upper
from ..simd.special import exp_double
from ..simd.vectors import absolute, add_lanes, load, multiply_add, splat, store, where
from ..sums.carriers import SPARE, Columns, list_carriers, typical_value

_CLOSE = 0.02  # a squared step, in standard errors, that may be the last
# Changes of log odds over a column's range: in any step, and in the last.
_LONGEST, _SETTLED = 2.0, 0.04
_MOST_STEPS = 12
_TILE = 256  # rows whose terms stay in the first-level cache
# Bounds on the change of an unlisted row's log odds, and on the relative error that the quadratic
# may leave in the column's information. Half of that bounds those of the coefficient and its error.
_MOVED, _ERROR = 1.0, 0.08
# The carriers' leverage in the covariates up to which Firth's penalty may leave that leverage out.
_LEVERAGE = 0.15
_PREDICTOR, _EVENTS, _LISTED, _PRESENT, _RESIDUALS, _WEIGHTS, _SCALED = range(-7, 0)


class NullRows(NamedTuple):
    """A logistic model at its maximum, with terms that are orthonormal under its weights."""

    table: Array  # (rows, terms + 2): the terms, the linear predictor and the events
    max_sizes: Array  # of each term

    @classmethod
    def of(cls, terms: Array, predictor: Array, events: Array) -> "NullRows":
        table = np.ascontiguousarray(np.column_stack([terms, predictor, events]))
        return cls(table, np.abs(terms).max(axis=0))


def fit_carriers(model: NullRows, columns: Columns, all_rows: bool) -> Array:
    """Rows: the coefficients, by Firth's method if a column separates the classes, and their
    standard errors. Both are NaN where that takes a more careful fit or, unless `all_rows` may be
    listed, more rows.
    """
    size, out = len(model.max_sizes) + 1, np.full((2, columns.width), np.nan)
    lines = np.zeros((size - _PREDICTOR, round_up(columns.rows, LANES) | LANES))
    places = np.empty(columns.rows + SPARE, np.int32)
    matrices, vectors = np.zeros((2, size, size + 3)), np.zeros((4, size))
    _fit(model, columns, all_rows, places, lines, matrices, vectors, out)
    return out


@routine
def _majority(columns: Columns, j: int) -> float:
    """The value that most of a column's rows hold, if there is one (Boyer and Moore's vote)."""
    leader, lead = 0.0, 0
    for value in columns.flat[j * columns.step :][: columns.rows]:
        if value == value and value != columns.code:
            leader = leader if lead else value
            lead += 1 if value == leader else -1
    return leader


@step
def _add_products(line: Array, others: Array, first: int, stop: int, out: Array) -> None:
    """Add a line's products with four others, over some rows."""
    a = b = c = d = splat(0.0, 8)
    for i in range(first, stop, 8):
        x = load(line, i, 8)
        a, b = multiply_add(x, load(others[0], i, 8), a), multiply_add(x, load(others[1], i, 8), b)
        c, d = multiply_add(x, load(others[2], i, 8), c), multiply_add(x, load(others[3], i, 8), d)
    for k, total in enumerate((a, b, c, d)):
        out[k] += add_lanes(total)


@routine
def _evaluate(
    lines: Array, count: int, used: Array, coefficients: Array, hessian: Array, slope: Array
) -> None:
    """The score and information of the rows that are `used`. The column is the last term."""
    scaled, size = lines[_SCALED], len(slope)
    for k in range(size):
        slope[k] = 0.0
        for m in range(hessian.shape[1]):
            hessian[k, m] = 0.0
    for first in range(0, count, _TILE):
        stop = min(first + _TILE, count)
        for i in range(first, stop, LANES):
            logit, present = load(lines[_PREDICTOR], i, LANES), load(used, i, LANES)
            for k in range(size):
                logit = multiply_add(load(lines[k], i, LANES), coefficients[k], logit)
            odds = exp_double(0 - absolute(logit))
            likelier = 1 / (1 + odds)
            p = where(logit > 0, likelier, odds * likelier)
            store(lines[_RESIDUALS], i, present * (load(lines[_EVENTS], i, LANES) - p))
            store(lines[_WEIGHTS], i, present * odds * likelier * likelier)
        for k in range(size):
            for i in range(first, stop, LANES):
                store(scaled, i, load(lines[k], i, LANES) * load(lines[_WEIGHTS], i, LANES))
            slope[k] += dot(lines[_RESIDUALS, first:], lines[k, first:], stop - first)
            for m in range(0, k + 1, 4):
                _add_products(scaled, lines[m:], first, stop, hessian[k, m:])


@routine
def _firth(lines: Array, count: int, direction: Array) -> tuple[float, float]:
    """The penalty's slope and curvature along a direction that has unit information."""
    along, slope, curvature = lines[_SCALED], 0.0, 0.0
    for i in range(count):
        along[i] = 0.0
    for k in range(len(direction)):
        add_multiple(along, direction[k], lines[k], count)
    for i in range(count):
        leverage = lines[_WEIGHTS, i] * along[i] ** 2
        slope += leverage * along[i] * (0.5 - lines[_EVENTS, i] + lines[_RESIDUALS, i])
        curvature += leverage * leverage
    return slope, curvature


@routine
def _stays_quadratic(
    max_sizes: Array, shared: Array, coefficients: Array, direction: Array
) -> bool:
    """The unlisted rows have the information `shared`. If their log odds move by d, and the column
    leaves x of them, the error is at most the sum of w |d| x^2, and that at most |d| |x| max |x|.
    """
    moved = largest = shifts = squares = unlisted = 0.0
    for k in range(len(max_sizes)):
        moved += abs(coefficients[k]) * max_sizes[k]
        largest += abs(direction[k]) * max_sizes[k]
        shifts += coefficients[k] * dot(shared[k], coefficients, len(max_sizes))
        squares += direction[k] * dot(shared[k], direction, len(max_sizes))
        unlisted += shared[k, k]
    return unlisted < 1e-9 or (moved < _MOVED and shifts * squares * largest**2 < _ERROR**2)


@routine
def _maximise(
    max_sizes: Array, lines: Array, count: int, firth: bool, matrices: Array, vectors: Array
) -> tuple[float, float]:
    """The coefficient of a column whose range is one, and its standard error; or NaN."""
    shared, hessian, last = matrices[0], matrices[1], len(max_sizes)
    coefficients, start, change, direction = vectors[0], vectors[1], vectors[2], vectors[3]
    for k in range(last + 1):
        coefficients[k] = 0.0
    _evaluate(lines, count, lines[_LISTED], coefficients, shared, start)  # gaps too, as in the null
    one_step = start[last] / (shared[last, last] - dot(shared[last], shared[last], last))
    coefficients[last] = max(min(one_step, _LONGEST), -_LONGEST)
    for k in range(last):
        coefficients[k] = -coefficients[last] * shared[last, k]
        for m in range(k + 1):
            shared[k, m] = shared[m, k] = (k == m) - shared[k, m]
    for _ in range(_MOST_STEPS):
        _evaluate(lines, count, lines[_PRESENT], coefficients, hessian, change)
        leverage = 0.0
        for k in range(last):
            leverage += hessian[k, k]
            change[k] -= start[k] + dot(shared[k], coefficients, last)
            add_multiple(hessian[k], 1.0, shared[k], k + 1)
        factor(hessian, 0, last + 1, direction)
        solve_lower(hessian, last + 1, change)
        for k in range(last + 1):
            direction[k] = k == last
        solve_upper(hessian, last + 1, direction)
        if firth:
            slope, curvature = _firth(lines, count, direction)
            change[last] = (change[last] + slope) / (1 + curvature)
        gain = dot(change, change, last + 1)
        solve_upper(hessian, last + 1, change)
        add_multiple(coefficients, min(_LONGEST / abs(change[last]), 1.0), change, last + 1)
        if gain < _CLOSE and abs(change[last]) < _SETTLED:
            near = _stays_quadratic(max_sizes, shared, coefficients, direction)
            if near and direction[last] > 0 and not (firth and leverage > _LEVERAGE):
                return coefficients[last], direction[last]
            break
    return math.nan, math.nan


@routine
def _copy_rows(
    table: Array, columns: Columns, start: int, origin: float, places: Array, lines: Array
) -> tuple[float, bool]:
    """Fill in the lines. Return the column's range, and whether its carriers separate classes."""
    last, count = table.shape[1] - 2, len(places)
    low, high, agree, disagree = 0.0, 0.0, False, False
    for i in range(count):
        row, value = table[places[i]], np.float64(columns.flat[start + places[i]])
        seen = value == value and value != columns.code
        x = value - origin if seen else 0.0
        for k in range(last):
            lines[k, i] = row[k]
        lines[last, i], lines[_LISTED, i], lines[_PRESENT, i] = x, 1.0, seen
        lines[_PREDICTOR, i], lines[_EVENTS, i] = row[last], row[last + 1]
        low, high, lean = min(low, x), max(high, x), x * (row[last + 1] - 0.5)
        agree, disagree = agree | (lean > 0), disagree | (lean < 0)
    for i in range(count):
        lines[last, i] /= high - low
    for k in range(len(lines)):
        for i in range(count, -(-count // LANES) * LANES):
            lines[k, i] = 0.0
    return high - low, agree != disagree


@kernel
def _fit(
    model: NullRows,
    columns: Columns,
    all_rows: bool,
    places: Array,
    lines: Array,
    matrices: Array,
    vectors: Array,
    out: Array,
) -> None:
    flat, rows = columns.flat, columns.rows
    for j in range(columns.width):
        start, origin = j * columns.step, typical_value(columns, j, lines[_SCALED])
        count = list_carriers(flat, start, rows, origin, columns.step, places)
        if 2 * count >= rows:  # the first rows may mislead
            origin = _majority(columns, j)
            count = list_carriers(flat, start, rows, origin, columns.step, places)
        for everyone in range(int(2 * count >= rows), 1 + all_rows):
            if everyone:
                count = rows
                for i in range(rows):
                    places[i] = i
            size, firth = _copy_rows(model.table, columns, start, origin, places[:count], lines)
            if firth and everyone:
                break
            padded = -(-count // LANES) * LANES
            found = _maximise(model.max_sizes, lines, padded, firth, matrices, vectors)
            out[0, j], out[1, j] = found[0] / size, found[1] / size
            if found[1] > 0:
                break
