"""Logistic regression for a batch of moves, by Newton's method from the base's solution.

The loss is the summed log loss plus `job.parameter` / 2 times the squared coefficients; the
intercept is free. Two classes have one logit, and more have one each, as in scikit-learn.
The Hessian is kept for as long as it gains two digits a step.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel, routine
from ..simd.algebra import LANES, add_multiple, dot, factor, solve_lower, solve_upper
from ..simd.special import exp_negative
from ..simd.vectors import absolute, load, store, where
from .job import (
    TEST,
    TRAIN,
    Fold,
    Job,
    allocate_fold,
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


class _Scratch(NamedTuple):
    hessian: Array
    coefficients: Array  # (columns + 1) x logits, flat, the intercepts last
    gradient: Array
    step: Array
    unexplained: Array
    warm_start: Array  # (all columns + 1, logits): the base's solution
    penalties: Array
    probabilities: Array  # (logits, pitch)
    targets: Array  # the indicators of the classes
    weights: Array  # of the rows in one block of the Hessian
    weighted: Array  # a column times those


def fit_logistic(job: Job) -> None:
    fold, logits = allocate_fold(job), job.classes if job.classes > 2 else 1
    size, (count, pitch) = (max_size(job) + 1) * logits, fold.train.shape
    scratch = _Scratch(
        hessian=np.empty((size, size)),
        coefficients=np.empty(size),
        gradient=np.empty(size),
        step=np.empty(size),
        unexplained=np.empty(size),
        warm_start=np.empty((count, logits)),
        penalties=np.zeros(count),
        probabilities=np.zeros((logits, pitch)),
        targets=np.zeros((logits, pitch)),
        weights=np.zeros(pitch),
        weighted=np.zeros(pitch),
    )
    _fit(job, fold, scratch)


@routine
def _predict(columns: Array, active: Array, coefficients: Array, rows: int, logits: Array) -> None:
    count, pitch = logits.shape
    for k in range(count):
        for at in range(0, rows, LANES):
            total = load(columns, active[0] * pitch + at, LANES) * coefficients[k]
            for i in range(1, len(active)):
                total += load(columns, active[i] * pitch + at, LANES) * coefficients[i * count + k]
            store(logits, k * pitch + at, total)


@routine
def _update_gradient(train: Array, active: Array, rows: int, scratch: _Scratch) -> None:
    """The probabilities, and the gradient of the penalised log likelihood."""
    probabilities, residuals = scratch.probabilities, scratch.weighted
    logits = len(probabilities)
    _predict(train, active, scratch.coefficients, rows, probabilities)
    if logits > 1:
        softmax(probabilities, rows)
    else:
        for at in range(0, rows, LANES):
            logit = load(probabilities, at, LANES)
            odds = exp_negative(0.0 - absolute(logit))
            store(probabilities, at, where(logit > 0.0, 1.0, odds) / (1.0 + odds))
    for k in range(logits):
        for at in range(0, rows, LANES):
            target = load(scratch.targets[k], at, LANES)
            store(residuals, at, target - load(probabilities[k], at, LANES))
        for i in range(len(active)):
            penalty = scratch.penalties[active[i]] * scratch.coefficients[i * logits + k]
            scratch.gradient[i * logits + k] = dot(train[active[i]], residuals, rows) - penalty


@routine
def _factor_hessian(train: Array, active: Array, rows: int, scratch: _Scratch) -> None:
    probabilities, hessian = scratch.probabilities, scratch.hessian
    logits = len(probabilities)
    for k in range(logits):
        for m in range(k + 1):
            for at in range(0, rows, LANES):
                other = 1.0 * (k == m) - load(probabilities[m], at, LANES)
                store(scratch.weights, at, load(probabilities[k], at, LANES) * other)
            for i in range(len(active)):
                for at in range(0, rows, LANES):
                    value = load(train[active[i]], at, LANES)
                    store(scratch.weighted, at, load(scratch.weights, at, LANES) * value)
                for j in range(i + 1):
                    entry = dot(scratch.weighted, train[active[j]], rows)
                    entry += scratch.penalties[active[i]] * (i == j and k == m)
                    hessian[i * logits + k, j * logits + m] = entry
                    hessian[i * logits + m, j * logits + k] = entry
    factor(hessian, 0, len(active) * logits, scratch.unexplained)


@routine
def _newton(train: Array, active: Array, rows: int, scratch: _Scratch) -> bool:
    step, coefficients = scratch.step, scratch.coefficients
    size = len(active) * len(scratch.probabilities)
    slope, decrement, previous = 0.0, 1.0, 0.0
    for iteration in range(_MAX_STEPS):
        _update_gradient(train, active, rows, scratch)
        if iteration and dot(scratch.gradient, step, size) < -slope / 2:  # far past the maximum
            add_multiple(step, -0.5, step, size)
            add_multiple(coefficients, -1.0, step, size)
            slope, previous = slope / 2, 0.0
            continue
        if decrement > min(previous / 100, 0.1):
            _factor_hessian(train, active, rows, scratch)
        for i in range(size):
            step[i] = scratch.gradient[i]
        solve_lower(scratch.hessian, size, step)
        previous, decrement = decrement if iteration else math.inf, dot(step, step, size)
        solve_upper(scratch.hessian, size, step)
        longest, allowed = 0.0, 4.0
        for i in range(size):
            longest, allowed = max(longest, abs(step[i])), max(allowed, abs(coefficients[i]))
        damping = min(allowed / longest, 1.0)
        for i in range(size):
            step[i] *= damping
            coefficients[i] += step[i]
        slope = decrement * damping
        if not decrement > _CONVERGED * rows:
            return decrement == decrement
    return False


@kernel
def _fit(job: Job, fold: Fold, scratch: _Scratch) -> None:
    base, logits, intercept = job.base, len(scratch.probabilities), len(job.columns)
    skipped = job.classes - logits
    for f in range(len(job.class_starts)):
        load_fold(job, f, fold)
        starts, rows = job.class_starts[f, TRAIN], padded(len(rows_of(job, f, TRAIN)))
        for k in range(logits):
            scratch.targets[k, :] = 0.0
            first, last = starts[k + skipped] - starts[0], starts[k + skipped + 1] - starts[0]
            scratch.targets[k, first:last] = 1.0
        for c in range(intercept):
            scratch.penalties[c] = min(job.parameter / fold.scales[c] / fold.scales[c], 1e200)
        scratch.warm_start[:] = 0.0
        largest = 0.0
        for move in range(-1, len(job.moves)):
            start, stop = (job.moves[move, 0], job.moves[move, 1]) if move >= 0 else (base, base)
            size = list_active(base, start, stop, fold.active)
            fold.active[size] = intercept
            active, cold = fold.active[: size + 1], size < base and largest > _SEPARATING
            for i in range(len(active) * logits):
                warm = scratch.warm_start[active[i // logits], i % logits]
                scratch.coefficients[i] = 0.0 if cold else warm
            converged = _newton(fold.train, active, rows, scratch)
            if move < 0:
                for i in range(len(active) * logits * converged):
                    scratch.warm_start[active[i // logits], i % logits] = scratch.coefficients[i]
                    largest = max(largest, abs(scratch.coefficients[i]))
                continue
            fold.outputs[0, :] = 0.0
            tested = len(rows_of(job, f, TEST))
            _predict(fold.test, active, scratch.coefficients, tested, fold.outputs[skipped:])
            job.scores[move, f] = class_score(job, f, fold.outputs, True)
            job.needs_refit[move, f] = not converged
