"""Logistic coefficients of columns in which most rows share one value, from the other rows alone.

The rows that share the value feel the column only through the covariates' coefficients, which it
hardly moves. So their likelihood is taken to be quadratic in those, as at the null fit, and its
slope and curvature are the whole model's less those of the carriers and gaps. Newton's method then
visits only these. If the shared rows move so far that the quadratic may fail, the column is left
for a full fit.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel, round_up, routine
from ..simd.algebra import LANES, add_multiple, dot, factor, solve_lower, solve_upper
from ..simd.special import exp_negative
from ..simd.vectors import absolute, load, store, where
from ..sums.carriers import SPARE, Columns, list_carriers, typical_value

_CLOSE = 1e-4  # a squared step, in standard errors, at which a fit stops
_LONGEST, _SETTLED = 2.0, 0.1  # changes of a carrier's log odds: in any step, and in the last
# Bounds on the change of a shared row's log odds: alone, and times those rows' share of the
# column's information. Half of the latter bounds the relative error of the coefficient.
_MOVED, _MOVED_SHARE = 0.5, 0.04
# The carriers' leverage in the covariates up to which Firth's penalty may leave that leverage out.
_LEVERAGE = 0.15
_PREDICTOR, _EVENTS, _PRESENT, _LOGITS, _RESIDUALS, _WEIGHTS, _SCALED = range(-7, 0)


class NullRows(NamedTuple):
    """A logistic model at its maximum, with terms that are orthonormal under its weights."""

    table: Array  # (rows, terms + 2): the terms, the linear predictor and the events
    reach: Array  # each term's greatest size

    @classmethod
    def of(cls, terms: Array, predictor: Array, events: Array) -> "NullRows":
        table = np.ascontiguousarray(np.column_stack([terms, predictor, events]))
        return cls(table, np.abs(terms).max(axis=0))


def fit_carriers(model: NullRows, columns: Columns) -> Array:
    """Rows: the coefficients, by Firth's method if a column separates the classes, and their
    standard errors. Both are NaN where a full fit is needed.
    """
    size, out = len(model.reach) + 1, np.full((2, columns.width), np.nan)
    lines = np.empty((size - _PREDICTOR, round_up(columns.rows // 2 + 1, LANES) | LANES))
    places = np.empty(columns.rows + SPARE, np.int32)
    _fit(model, columns, places, lines, np.zeros((2, size, size)), np.zeros((4, size)), out)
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


@routine
def _evaluate(lines: Array, count: int, coefficients: Array, hessian: Array, slope: Array) -> None:
    """The listed rows' score and information. The column is the last term."""
    logits, scaled, size = lines[_LOGITS], lines[_SCALED], len(slope)
    for i in range(0, count, LANES):
        store(logits, i, load(lines[_PREDICTOR], i, LANES))
    for k in range(size):
        add_multiple(logits, coefficients[k], lines[k], count)
    for i in range(0, count, 8):
        logit, present = load(logits, i, 8), load(lines[_PRESENT], i, 8)
        odds = exp_negative(0 - absolute(logit))
        likelier = 1 / (1 + odds)
        chance = where(logit > 0, likelier, odds * likelier)
        store(lines[_RESIDUALS], i, present * (load(lines[_EVENTS], i, 8) - chance))
        store(lines[_WEIGHTS], i, present * odds * likelier * likelier)
    for k in range(size):
        for i in range(0, count, LANES):
            store(scaled, i, load(lines[k], i, LANES) * load(lines[_WEIGHTS], i, LANES))
        slope[k] = dot(lines[_RESIDUALS], lines[k], count)
        for m in range(k + 1):
            hessian[k, m] = dot(scaled, lines[m], count)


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
def _maximise(
    reach: Array, lines: Array, count: int, firth: bool, matrices: Array, vectors: Array
) -> tuple[float, float]:
    """The lines of the listed rows are filled in, and the column lies between -1 and 1."""
    shared, hessian, last = matrices[0], matrices[1], len(reach)
    coefficients, start, step, direction = vectors[0], vectors[1], vectors[2], vectors[3]
    for k in range(last + 1):
        coefficients[k] = 0.0
    _evaluate(lines, count, coefficients, shared, start)  # gaps count here, as in the null fit
    for k in range(last):
        for m in range(k + 1):
            shared[k, m] = shared[m, k] = (k == m) - shared[k, m]
    for i in range(count):
        lines[_PRESENT, i] = 1.0 if lines[last, i] else 0.0
    coefficients[last] = max(min(start[last] / shared[last, last], _LONGEST), -_LONGEST)
    for _ in range(30):
        _evaluate(lines, count, coefficients, hessian, step)
        leverage = 0.0
        for k in range(last):
            leverage += hessian[k, k]
            step[k] -= start[k] + dot(shared[k], coefficients, last)
            add_multiple(hessian[k], 1.0, shared[k], k + 1)
        factor(hessian, 0, last + 1, direction)
        solve_lower(hessian, last + 1, step)
        for k in range(last + 1):
            direction[k] = k == last
        solve_upper(hessian, last + 1, direction)
        if firth:
            slope, curvature = _firth(lines, count, direction)
            step[last] = (step[last] + slope) / (1 + curvature)
        gain = dot(step, step, last + 1)
        solve_upper(hessian, last + 1, step)
        add_multiple(coefficients, min(_LONGEST / abs(step[last]), 1.0), step, last + 1)
        if gain < _CLOSE and abs(step[last]) < _SETTLED:
            moved = share = 0.0
            for k in range(last):
                moved += abs(coefficients[k]) * reach[k]
                share += direction[k] * dot(shared[k], direction, last)
            near = moved < _MOVED and moved * share < _MOVED_SHARE
            if near and direction[last] > 0 and not (firth and leverage > _LEVERAGE):
                return coefficients[last], direction[last]
            break
    return math.nan, math.nan


@kernel
def _fit(
    model: NullRows,
    columns: Columns,
    places: Array,
    lines: Array,
    matrices: Array,
    vectors: Array,
    out: Array,
) -> None:
    flat, rows, last = columns.flat, columns.rows, len(model.reach)
    for j in range(columns.width):
        start, origin = j * columns.step, typical_value(columns, j, lines[0])
        count = list_carriers(flat, start, rows, origin, columns.step, places)
        if 2 * count >= rows:  # the first rows may mislead
            origin = _majority(columns, j)
            count = list_carriers(flat, start, rows, origin, columns.step, places)
        if 2 * count >= rows:
            continue
        largest, agree, disagree = 0.0, False, False
        for i in range(count):
            row, value = model.table[places[i]], np.float64(flat[start + places[i]])
            x = value - origin if value == value and value != columns.code else 0.0
            for k in range(last):
                lines[k, i] = row[k]
            lines[last, i], lines[_PRESENT, i], largest = x, 1.0, max(largest, abs(x))
            lines[_PREDICTOR, i], lines[_EVENTS, i] = row[last], row[last + 1]
            agree |= x * (row[last + 1] - 0.5) > 0
            disagree |= x * (row[last + 1] - 0.5) < 0
        for i in range(count):
            lines[last, i] /= largest
        padded = -(-count // LANES) * LANES
        for k in range(len(lines)):
            for i in range(count, padded):
                lines[k, i] = 0.0
        found = _maximise(model.reach, lines, padded, agree != disagree, matrices, vectors)
        out[0, j], out[1, j] = found[0] / largest, found[1] / largest
