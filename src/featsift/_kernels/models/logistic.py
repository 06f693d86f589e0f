"""Logistic regression for a batch of moves, by a quasi-Newton method from the base's solution.

The loss is the weighted sum of log losses plus `job.parameter` / 2 times the squared coefficients;
the intercept is free. Two classes have one logit, and more have one each, as in scikit-learn.

All moves share the Cholesky factor of the base's Hessian: added columns border it, and dropped ones
are rotated out of it. BFGS updates correct it from there, so a step costs two passes over the
columns. A fit gets a new Hessian only when slow steps have cost as much as one.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel, routine
from ..simd.algebra import LANES, add_multiple, delete_rows, dot, factor, solve_lower, solve_upper
from ..simd.special import exp_negative
from ..simd.vectors import absolute, load, store, where
from .job import (
    TEST,
    TRAIN,
    Fold,
    Job,
    allocate_fold,
    combine,
    cross_products,
    list_active,
    load_fold,
    max_size,
    padded,
    rows_of,
)
from .metrics import class_score, softmax

_CONVERGED = 1e-15  # Newton's decrement per row; the step that follows gains more digits
_MAX_STEPS = 300  # a fit that takes more is left to a refit
_SEPARATING = 8.0  # a standardised coefficient from which the base is no start for a drop
_MEMORY = 12  # the latest steps that correct the Hessian


class _Base(NamedTuple):
    coefficients: Array
    hessian: Array
    lower: Array


class _History(NamedTuple):
    steps: Array  # (_MEMORY, parameters)
    changes: Array  # by how much each step lowered the gradient
    curvatures: Array  # the product of the two
    loadings: Array


class _Scratch(NamedTuple):
    """Parameters are (active columns, logits), flat. The intercept is the first active column."""

    base: _Base
    history: _History
    lower: Array  # the Hessian, and then its Cholesky factor
    block: Array  # its part for one pair of logits
    turns: Array
    coefficients: Array
    gradient: Array
    last_gradient: Array
    step: Array
    penalties: Array  # of every column
    probabilities: Array  # (logits, pitch)
    targets: Array  # the indicators of the classes
    weights: Array  # of the rows, times those of their classes
    terms: Array  # each row's part in the gradient or the Hessian


def fit_logistic(job: Job, stop: Array) -> Array:
    """Return `Fold.outputs` as the last move's metric left it."""
    fold, logits = allocate_fold(job), job.classes if job.classes > 2 else 1
    columns, (count, pitch) = max_size(job) + 1, fold.train.shape
    size, base = columns * logits, (job.base + 1) * logits
    scratch = _Scratch(
        base=_Base(np.empty(base), *np.empty((2, base, base))),
        history=_History(*np.empty((2, _MEMORY, size)), *np.empty((2, _MEMORY))),
        lower=np.empty((size, size)),
        block=np.empty((columns, columns)),
        turns=np.empty((2, size)),
        coefficients=np.empty(size),
        gradient=np.empty(size),
        last_gradient=np.empty(size),
        step=np.empty(size),
        penalties=np.zeros(count),
        probabilities=np.zeros((logits, pitch)),
        targets=np.zeros((logits, pitch)),
        weights=np.zeros(pitch),
        terms=np.zeros(pitch),
    )
    _fit(job, fold, scratch, stop)
    return fold.outputs


@routine
def _update_gradient(fold: Fold, active: Array, rows: int, scratch: _Scratch) -> None:
    """The probabilities, and the gradient of the penalised log likelihood."""
    probabilities, residuals = scratch.probabilities, scratch.terms
    logits = len(probabilities)
    combine(fold.train, active, scratch.coefficients, rows, probabilities)
    if logits > 1:
        softmax(probabilities, rows)
    else:
        for at in range(0, rows, LANES):
            logit = load(probabilities, at, LANES)
            odds = exp_negative(0.0 - absolute(logit))
            store(probabilities, at, where(logit > 0.0, 1.0, odds) / (1.0 + odds))
    for k in range(logits):
        for at in range(0, rows, LANES):
            error = load(scratch.targets[k], at, LANES) - load(probabilities[k], at, LANES)
            store(residuals, at, error * load(scratch.weights, at, LANES))
        for i in range(len(active)):
            penalty = scratch.penalties[active[i]] * scratch.coefficients[i * logits + k]
            scratch.gradient[i * logits + k] = dot(fold.train[active[i]], residuals, rows) - penalty


@routine
def _hessian(
    fold: Fold, active: Array, first: int, rows: int, scratch: _Scratch, out: Array
) -> None:
    """The lower triangle's rows for the active columns from `first` on."""
    probabilities, logits = scratch.probabilities, len(scratch.probabilities)
    for k in range(logits):
        for m in range(k + 1):
            for at in range(0, rows, LANES):
                other = 1.0 * (k == m) - load(probabilities[m], at, LANES)
                variance = load(probabilities[k], at, LANES) * other
                store(scratch.terms, at, variance * load(scratch.weights, at, LANES))
            cross_products(fold, active, first, scratch.terms, rows, scratch.block)
            for i in range(first, len(active)):
                scratch.block[i, i] += scratch.penalties[active[i]] * (k == m)
                for j in range(i + 1):
                    out[i * logits + k, j * logits + m] = scratch.block[i, j]
                    out[i * logits + m, j * logits + k] = scratch.block[i, j]


@routine
def _find_step(scratch: _Scratch, size: int, known: int) -> None:
    """The two loops of L-BFGS around a solve by the factor. `known` steps have been remembered."""
    step, past, oldest = scratch.step, scratch.history, max(known - _MEMORY, 0)
    for i in range(size):
        step[i] = scratch.last_gradient[i] = scratch.gradient[i]
    for number in range(known - 1, oldest - 1, -1):
        at = number % _MEMORY
        past.loadings[at] = dot(past.steps[at], step, size) / past.curvatures[at]
        add_multiple(step, -past.loadings[at], past.changes[at], size)
    solve_lower(scratch.lower, size, step)
    solve_upper(scratch.lower, size, step)
    for number in range(oldest, known):
        at = number % _MEMORY
        excess = dot(past.changes[at], step, size) / past.curvatures[at]
        add_multiple(step, past.loadings[at] - excess, past.steps[at], size)


@routine
def _maximise(fold: Fold, active: Array, factored: int, rows: int, scratch: _Scratch) -> bool:
    """`scratch.lower` holds a factor for the first `factored` active columns."""
    step, coefficients, past = scratch.step, scratch.coefficients, scratch.history
    logits, total_weight = len(scratch.probabilities), dot(scratch.weights, fold.train[-1], rows)
    size, known, age = len(active) * logits, 0, 0
    patience = size // 4  # a Hessian costs about so many steps
    slope, decrement, previous = 0.0, math.inf, math.inf
    for iteration in range(_MAX_STEPS):
        _update_gradient(fold, active, rows, scratch)
        slope_here = dot(scratch.gradient, step, size) if iteration else 0.0
        if slope_here < -slope / 2:  # far past the maximum
            add_multiple(step, -0.5, step, size)
            add_multiple(coefficients, -1.0, step, size)
            slope, previous, age = slope / 2, 0.0, age + 1
            continue
        if age > patience and decrement > previous / 100:
            factored, known, age, patience = 0, 0, 0, patience // 2
        if factored < len(active):
            _hessian(fold, active, factored, rows, scratch, scratch.lower)
            factor(scratch.lower, factored * logits, size, scratch.turns[0])
            factored = len(active)
        elif slope > slope_here:
            at, known = known % _MEMORY, known + 1
            past.curvatures[at] = slope - slope_here
            for i in range(size):
                past.steps[at, i] = step[i]
                past.changes[at, i] = scratch.last_gradient[i] - scratch.gradient[i]
        _find_step(scratch, size, known)
        previous, decrement, age = decrement, dot(scratch.gradient, step, size), age + 1
        longest, allowed = 0.0, 4.0
        for i in range(size):
            longest, allowed = max(longest, abs(step[i])), max(allowed, abs(coefficients[i]))
        damping = min(allowed / longest, 1.0)
        for i in range(size):
            step[i] *= damping
            coefficients[i] += step[i]
        slope = decrement * damping
        if not abs(decrement) > _CONVERGED * total_weight:
            return decrement == decrement
    return False


@routine
def _start_from_base(scratch: _Scratch, start: int, stop: int) -> None:
    """The base's factor less parameters start..stop, and the maximum of its quadratic model."""
    base, gap = scratch.base, stop - start
    size = len(base.coefficients) - gap
    delete_rows(base.lower, size + gap, start, stop, scratch.lower, scratch.turns)
    for i in range(size):
        source = i + gap * (i >= start)
        scratch.coefficients[i], scratch.gradient[i] = base.coefficients[source], 0.0
        for j in range(start, stop):
            entry = base.hessian[max(source, j), min(source, j)]
            scratch.gradient[i] += entry * base.coefficients[j]
    if gap:
        _find_step(scratch, size, np.intp(0))
        add_multiple(scratch.coefficients, 1.0, scratch.step, size)


@routine
def _fit_base(job: Job, f: int, fold: Fold, scratch: _Scratch) -> float:
    """Return its largest coefficient, or infinity if it did not converge."""
    logits, base, zero = len(scratch.probabilities), scratch.base, np.intp(0)
    starts, rows = job.class_starts[f, TRAIN], padded(len(rows_of(job, f, TRAIN)))
    scratch.targets[:] = 0.0
    scratch.weights[:] = 0.0
    for k in range(job.classes):
        for i in range(starts[k] - starts[0], starts[k + 1] - starts[0]):
            scratch.weights[i] = fold.weights[i] * job.class_weights[f, k]
            scratch.targets[k if logits > 1 else 0, i] = k > 0 or logits > 1
    for c in range(len(job.columns)):
        scratch.penalties[c] = min(job.parameter / fold.scales[c] / fold.scales[c], 1e200)
    active = fold.active[: 1 + list_active(job.base, job.base, job.base, fold.active[1:])]
    scratch.coefficients[:] = 0.0
    if not _maximise(fold, active, zero, rows, scratch):
        return math.inf
    _hessian(fold, active, zero, rows, scratch, base.hessian)
    largest = 0.0
    for i in range(len(base.coefficients)):
        base.coefficients[i] = scratch.coefficients[i]
        largest = max(largest, abs(scratch.coefficients[i]))
        for j in range(i + 1):
            base.lower[i, j] = base.hessian[i, j]
    factor(base.lower, zero, len(base.lower), scratch.turns[0])
    return largest


@kernel
def _fit(job: Job, fold: Fold, scratch: _Scratch, stop: Array) -> None:
    base, logits = job.base, len(scratch.probabilities)
    fold.active[0] = len(job.columns)
    for f in range(len(job.class_starts)):
        load_fold(job, f, fold)
        rows, tested = padded(len(rows_of(job, f, TRAIN))), len(rows_of(job, f, TEST))
        largest = _fit_base(job, f, fold, scratch)
        for move in range(len(job.moves)):
            if stop[0]:
                return
            size = list_active(base, job.moves[move, 0], job.moves[move, 1], fold.active[1:])
            start, end = min(job.moves[move, 0], base), min(job.moves[move, 1], base)
            active, factored = fold.active[: size + 1], 0
            scratch.coefficients[:] = 0.0
            if largest < (_SEPARATING if size < base else math.inf):
                _start_from_base(scratch, (start + 1) * logits, (end + 1) * logits)
                factored = min(size, base) + 1
            job.needs_refit[move, f] = not _maximise(fold, active, factored, rows, scratch)
            fold.outputs[0, :] = 0.0
            outputs = fold.outputs[job.classes - logits :]
            combine(fold.test, active, scratch.coefficients, tested, outputs)
            job.scores[move, f] = class_score(job, f, fold, np.bool_(True))
