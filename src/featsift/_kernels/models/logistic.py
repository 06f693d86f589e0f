"""Logistic regression for a batch of moves, by Newton's method from the base's solution.

The loss is the summed log loss plus `job.setting` / 2 times the squared coefficients; the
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
from .job import TEST, TRAIN, Fold, Job, activate, load_fold, open_fold, padded, side, widest
from .metrics import class_score, softmax

_CONVERGED = 1e-15  # Newton's decrement per row; the step that follows gains more digits
_STEPS = 300
_SEPARATING = 8.0  # a standardised coefficient from which the base is no start for a drop


class _Space(NamedTuple):
    hessian: Array
    coefficients: Array  # (columns + 1) x logits, flat, the intercepts last
    gradient: Array
    step: Array
    shares: Array
    warm: Array  # (all columns + 1, logits)
    penalties: Array
    chances: Array  # (logits, pitch)
    targets: Array
    weights: Array
    weighted: Array


def fit_logistic(job: Job) -> None:
    fold, logits = open_fold(job), job.classes if job.classes > 2 else 1
    size, (count, pitch) = (widest(job) + 1) * logits, fold.train.shape
    unknowns = [np.empty((size, size)), *np.empty((4, size))]
    by_column = [np.empty((count, logits)), np.zeros(count)]
    by_row = [*np.zeros((2, logits, pitch)), *np.zeros((2, pitch))]
    _fit(job, fold, _Space._make(unknowns + by_column + by_row))


@routine
def _predict(z: Array, active: Array, coefficients: Array, rows: int, logits: Array) -> None:
    count, pitch = logits.shape
    for k in range(count):
        for at in range(0, rows, LANES):
            total = load(z, active[0] * pitch + at, LANES) * coefficients[k]
            for i in range(1, len(active)):
                total += load(z, active[i] * pitch + at, LANES) * coefficients[i * count + k]
            store(logits, k * pitch + at, total)


@routine
def _ascent(train: Array, active: Array, rows: int, space: _Space) -> None:
    """The chances, and the gradient of the penalised log likelihood."""
    chances, logits, errors = space.chances, len(space.chances), space.weighted
    _predict(train, active, space.coefficients, rows, chances)
    if logits > 1:
        softmax(chances, rows)
    else:
        for at in range(0, rows, LANES):
            logit = load(chances, at, LANES)
            odds = exp_negative(0.0 - absolute(logit))
            store(chances, at, where(logit > 0.0, 1.0, odds) / (1.0 + odds))
    for k in range(logits):
        for at in range(0, rows, LANES):
            store(errors, at, load(space.targets[k], at, LANES) - load(chances[k], at, LANES))
        for i in range(len(active)):
            pull = space.penalties[active[i]] * space.coefficients[i * logits + k]
            space.gradient[i * logits + k] = dot(train[active[i]], errors, rows) - pull


@routine
def _curvature(train: Array, active: Array, rows: int, space: _Space) -> None:
    chances, logits, hessian = space.chances, len(space.chances), space.hessian
    for k in range(logits):
        for m in range(k + 1):
            for at in range(0, rows, LANES):
                other = 1.0 * (k == m) - load(chances[m], at, LANES)
                store(space.weights, at, load(chances[k], at, LANES) * other)
            for i in range(len(active)):
                for at in range(0, rows, LANES):
                    value = load(train[active[i]], at, LANES)
                    store(space.weighted, at, load(space.weights, at, LANES) * value)
                for j in range(i + 1):
                    entry = dot(space.weighted, train[active[j]], rows)
                    entry += space.penalties[active[i]] * (i == j and k == m)
                    hessian[i * logits + k, j * logits + m] = entry
                    hessian[i * logits + m, j * logits + k] = entry
    factor(hessian, 0, len(active) * logits, space.shares)


@routine
def _newton(train: Array, active: Array, rows: int, space: _Space) -> bool:
    size, step, coefficients = len(active) * len(space.chances), space.step, space.coefficients
    slope, decrement, before = 0.0, 1.0, 0.0
    for iteration in range(_STEPS):
        _ascent(train, active, rows, space)
        if iteration and dot(space.gradient, step, size) < -slope / 2:  # far past the summit
            add_multiple(step, -0.5, step, size)
            add_multiple(coefficients, -1.0, step, size)
            slope, before = slope / 2, 0.0
            continue
        if decrement > min(before / 100, 0.1):
            _curvature(train, active, rows, space)
        for i in range(size):
            step[i] = space.gradient[i]
        solve_lower(space.hessian, size, step)
        before, decrement = decrement if iteration else math.inf, dot(step, step, size)
        solve_upper(space.hessian, size, step)
        longest, allowed = 0.0, 4.0
        for i in range(size):
            longest, allowed = max(longest, abs(step[i])), max(allowed, abs(coefficients[i]))
        share = min(allowed / longest, 1.0)
        for i in range(size):
            step[i] *= share
            coefficients[i] += step[i]
        slope = decrement * share
        if not decrement > _CONVERGED * rows:
            return decrement == decrement
    return False


@kernel
def _fit(job: Job, fold: Fold, space: _Space) -> None:
    base, logits, ones = job.base, len(space.chances), len(job.columns)
    skipped = job.classes - logits
    for f in range(len(job.cuts)):
        load_fold(job, f, fold)
        cuts, rows = job.cuts[f, TRAIN], padded(len(side(job, f, TRAIN)))
        for k in range(logits):
            space.targets[k, :] = 0.0
            space.targets[k, cuts[k + skipped] - cuts[0] : cuts[k + skipped + 1] - cuts[0]] = 1.0
        for c in range(ones):
            space.penalties[c] = min(job.setting / fold.units[c] / fold.units[c], 1e200)
        space.warm[:] = 0.0
        largest = 0.0
        for move in range(-1, len(job.moves)):
            start, stop = (job.moves[move, 0], job.moves[move, 1]) if move >= 0 else (base, base)
            size = activate(base, start, stop, fold.active)
            fold.active[size] = ones
            active, cold = fold.active[: size + 1], size < base and largest > _SEPARATING
            for i in range(len(active) * logits):
                space.coefficients[i] = 0.0 if cold else space.warm[active[i // logits], i % logits]
            converged = _newton(fold.train, active, rows, space)
            if move < 0:
                for i in range(len(active) * logits * converged):
                    space.warm[active[i // logits], i % logits] = space.coefficients[i]
                    largest = max(largest, abs(space.coefficients[i]))
                continue
            fold.outputs[0, :] = 0.0
            tested = len(side(job, f, TEST))
            _predict(fold.test, active, space.coefficients, tested, fold.outputs[skipped:])
            job.scores[move, f] = class_score(job, f, fold.outputs, True)
            job.doubts[move, f] = not converged
