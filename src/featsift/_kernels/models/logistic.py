"""Logistic regression for a batch of moves, by a quasi-Newton method from the base's solution.

The loss is the weighted sum of log losses plus `job.parameter` / 2 times the squared coefficients;
the intercept is free. Two classes have one logit, and more have one each, as in scikit-learn.

All moves share the Cholesky factor of the base's Hessian: added columns border it, and dropped ones
are rotated out of it. BFGS updates correct it from there, so a step costs two passes over the
columns. A fit gets a new Hessian only when slow steps have cost as much as one. Those passes
wait on memory, so four fits run side by side, each in a *slot*, and share them.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel, routine
from ..simd.algebra import LANES, add_multiple, delete_rows, dot, factor, solve_lower, solve_upper
from ..simd.special import exp_double
from ..simd.vectors import absolute, load, store, where
from .job import (
    TEST,
    TRAIN,
    Fold,
    Job,
    aligned_array,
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
from .products import FOUR, combine_four, dot_four

_CONVERGED = 1e-15  # Newton's decrement per row; the step that follows gains more digits
_MAX_STEPS = 300  # a fit that takes more is left to a refit
_SEPARATING = 8.0  # a standardised coefficient from which the base is no start for a drop
_MEMORY = 12  # the latest steps that correct the Hessian
_IDLE, _BASE = -2, -1  # in place of a move
_STATE = np.dtype(
    [
        ("move", np.intp),
        ("columns", np.intp),  # how many are active
        ("factored", np.intp),  # how many of those the factor covers
        ("steps", np.intp),
        ("known", np.intp),  # steps remembered since the last Hessian
        ("age", np.intp),  # steps taken since then
        ("patience", np.intp),  # the age from which slow steps bring a new one
        ("slope", np.float64),  # along the last step, at its start
        ("decrement", np.float64),
        ("previous", np.float64),  # the decrement before that
    ]
)


class _Base(NamedTuple):
    active: Array
    coefficients: Array
    hessian: Array
    lower: Array


class _Slots(NamedTuple):
    """Each has the slots as its first axis. Parameters are (active columns, logits), flat."""

    states: Array
    active: Array  # the intercept, the base's columns that stay, and the added ones
    lower: Array  # the Hessian, and then its Cholesky factor
    coefficients: Array
    gradients: Array
    last_gradients: Array
    steps: Array
    past_steps: Array  # (slots, _MEMORY, parameters)
    past_changes: Array  # by how much each lowered the gradient
    curvatures: Array  # the products of those two
    probabilities: Array  # (slots, logits, pitch)
    residuals: Array


class _Scratch(NamedTuple):
    block: Array  # the Hessian's part for one pair of logits
    turns: Array
    loadings: Array
    by_column: Array  # (logits, columns, slots)
    penalties: Array  # of every column
    targets: Array  # the indicators of the classes
    weights: Array  # of the rows, times those of their classes
    variances: Array


def fit_logistic(job: Job, stop: Array) -> Array:
    """Return `Fold.outputs` as the last move's metric left it."""
    fold, logits = allocate_fold(job), job.classes if job.classes > 2 else 1
    columns, (count, pitch) = max_size(job) + 1, fold.train.shape
    size, shared = columns * logits, (job.base + 1) * logits
    active = np.append(len(job.columns), np.arange(job.base))
    base = _Base(active, np.empty(shared), *np.empty((2, shared, shared)))
    slots = _Slots(
        states=np.zeros(FOUR, _STATE),
        active=np.full((FOUR, columns), active[0]),
        lower=np.empty((FOUR, size, size)),
        coefficients=np.empty((FOUR, size)),
        gradients=np.empty((FOUR, size)),
        last_gradients=np.empty((FOUR, size)),
        steps=np.empty((FOUR, size)),
        past_steps=np.empty((FOUR, _MEMORY, size)),
        past_changes=np.empty((FOUR, _MEMORY, size)),
        curvatures=np.empty((FOUR, _MEMORY)),
        probabilities=aligned_array((FOUR, logits, pitch)),
        residuals=aligned_array((FOUR, logits, pitch)),
    )
    slots.residuals[:] = 0  # those of an idle slot are multiplied too
    scratch = _Scratch(
        block=np.empty((columns, columns)),
        turns=np.empty((2, size)),
        loadings=np.empty(_MEMORY),
        by_column=np.zeros((logits, count, FOUR)),
        penalties=np.zeros(count),
        targets=np.empty((logits, pitch)),
        weights=np.empty(pitch),
        variances=np.zeros(pitch),
    )
    _fit(job, fold, base, slots, scratch, stop)
    return fold.outputs


@routine
def _update_gradients(
    train: Array, shared: Array, rows: int, slots: _Slots, scratch: _Scratch
) -> None:
    """Every slot's probabilities, and its gradient of the penalised log likelihood."""
    logits, by_column = len(scratch.targets), scratch.by_column
    added = range(len(shared) - 1, len(train) - 1)
    for k in range(logits):
        for s in range(FOUR):
            for c in shared:
                by_column[k, c, s] = 0.0
            for i in range(slots.states[s].columns):
                by_column[k, slots.active[s, i], s] = slots.coefficients[s, i * logits + k]
        combine_four(train, shared, by_column[k], rows, k, slots.probabilities)
    for s in range(FOUR):
        if slots.states[s].move == _IDLE:
            continue
        probabilities = slots.probabilities[s]
        for c in slots.active[s, : slots.states[s].columns]:
            for k in range(logits if added.start <= c < added.stop else 0):
                add_multiple(probabilities[k], by_column[k, c, s], train[c], rows)
        if logits > 1:
            softmax(probabilities, rows)
        else:
            for at in range(0, rows, LANES):
                logit = load(probabilities, at, LANES)
                odds = exp_double(0.0 - absolute(logit))
                store(probabilities, at, where(logit > 0.0, 1.0, odds) / (1.0 + odds))
        for k in range(logits):
            for at in range(0, rows, LANES):
                error = load(scratch.targets[k], at, LANES) - load(probabilities[k], at, LANES)
                store(slots.residuals[s, k], at, error * load(scratch.weights, at, LANES))
    for k in range(logits):
        dot_four(train, shared, slots.residuals, rows, k, by_column[k])
        for s in range(FOUR):
            for i, c in enumerate(slots.active[s, : slots.states[s].columns]):
                if added.start <= c < added.stop:
                    by_column[k, c, s] = dot(train[c], slots.residuals[s, k], rows)
                penalty = scratch.penalties[c] * slots.coefficients[s, i * logits + k]
                slots.gradients[s, i * logits + k] = by_column[k, c, s] - penalty


@routine
def _hessian(
    fold: Fold,
    active: Array,
    first: int,
    rows: int,
    probabilities: Array,
    scratch: _Scratch,
    out: Array,
) -> None:
    """The lower triangle's rows for the active columns from `first` on."""
    logits = len(probabilities)
    for k in range(logits):
        for m in range(k + 1):
            for at in range(0, rows, LANES):
                other = 1.0 * (k == m) - load(probabilities[m], at, LANES)
                variance = load(probabilities[k], at, LANES) * other
                store(scratch.variances, at, variance * load(scratch.weights, at, LANES))
            cross_products(fold, active, first, scratch.variances, rows, scratch.block)
            for i in range(first, len(active)):
                scratch.block[i, i] += scratch.penalties[active[i]] * (k == m)
                for j in range(i + 1):
                    out[i * logits + k, j * logits + m] = scratch.block[i, j]
                    out[i * logits + m, j * logits + k] = scratch.block[i, j]


@routine
def _find_step(slots: _Slots, s: int, size: int, loadings: Array) -> None:
    """The two loops of L-BFGS, around a solve by the factor."""
    step, steps, changes = slots.steps[s], slots.past_steps[s], slots.past_changes[s]
    known = slots.states[s].known
    oldest = max(known - _MEMORY, 0)
    for i in range(size):
        step[i] = slots.last_gradients[s, i] = slots.gradients[s, i]
    for number in range(known - 1, oldest - 1, -1):
        at = number % _MEMORY
        loadings[at] = dot(steps[at], step, size) / slots.curvatures[s, at]
        add_multiple(step, -loadings[at], changes[at], size)
    solve_lower(slots.lower[s], size, step)
    solve_upper(slots.lower[s], size, step)
    for number in range(oldest, known):
        at = number % _MEMORY
        excess = dot(changes[at], step, size) / slots.curvatures[s, at]
        add_multiple(step, loadings[at] - excess, steps[at], size)


@routine
def _take_step(fold: Fold, rows: int, slots: _Slots, s: int, scratch: _Scratch) -> None:
    state, step, gradient = slots.states[s], slots.steps[s], slots.gradients[s]
    coefficients, logits = slots.coefficients[s], len(scratch.targets)
    size = state.columns * logits
    slope = dot(gradient, step, size) if state.steps else 0.0
    state.steps, state.age = state.steps + 1, state.age + 1
    if slope < -state.slope / 2:  # far past the maximum
        add_multiple(step, -0.5, step, size)
        add_multiple(coefficients, -1.0, step, size)
        state.slope, state.previous = state.slope / 2, 0.0
        return
    if state.age > state.patience and state.decrement > state.previous / 100:
        state.factored, state.known, state.age, state.patience = 0, 0, 0, state.patience // 2
    if state.factored < state.columns:
        active, lower = slots.active[s, : state.columns], slots.lower[s]
        _hessian(fold, active, state.factored, rows, slots.probabilities[s], scratch, lower)
        factor(lower, state.factored * logits, size, scratch.turns[0])
        state.factored = state.columns
    elif state.slope > slope:
        at, state.known = state.known % _MEMORY, state.known + 1
        slots.curvatures[s, at] = state.slope - slope
        for i in range(size):
            slots.past_steps[s, at, i] = step[i]
            slots.past_changes[s, at, i] = slots.last_gradients[s, i] - gradient[i]
    _find_step(slots, s, size, scratch.loadings)
    state.previous, state.decrement = state.decrement, abs(dot(gradient, step, size))
    longest, allowed = 0.0, 4.0
    for i in range(size):
        longest, allowed = max(longest, abs(step[i])), max(allowed, abs(coefficients[i]))
    damping = min(allowed / longest, 1.0)
    for i in range(size):
        step[i] *= damping
        coefficients[i] += step[i]
    state.slope = state.decrement * damping


@routine
def _begin(
    job: Job, move: int, largest: float, base: _Base, slots: _Slots, s: int, scratch: _Scratch
) -> None:
    """From the peak of the base's quadratic model, unless its `largest` coefficient is extreme."""
    state, coefficients, gradient = slots.states[s], slots.coefficients[s], slots.gradients[s]
    start, stop = (0, 0) if move == _BASE else (job.moves[move, 0], job.moves[move, 1])
    logits, columns = len(scratch.targets), list_active(job.base, start, stop, slots.active[s, 1:])
    state.move, state.columns = move, columns + 1
    state.factored = state.steps = state.known = state.age = 0
    state.patience = state.columns * logits // 4 + 1  # a Hessian costs about so many steps
    state.slope, state.decrement, state.previous = 0.0, math.inf, math.inf
    coefficients[:] = 0.0
    if largest < (_SEPARATING if columns < job.base else math.inf):
        state.factored = min(columns, job.base) + 1
        start, stop = (min(start, job.base) + 1) * logits, (min(stop, job.base) + 1) * logits
        size = state.factored * logits
        delete_rows(base.lower, len(base.lower), start, stop, slots.lower[s], scratch.turns)
        for i in range(size):
            source = i + (stop - start) * (i >= start)
            coefficients[i], gradient[i] = base.coefficients[source], 0.0
            for j in range(start, stop):
                gradient[i] += base.hessian[max(source, j), min(source, j)] * base.coefficients[j]
        if stop > start:
            _find_step(slots, s, size, scratch.loadings)
            add_multiple(coefficients, 1.0, slots.steps[s], size)


@routine
def _load_classes(job: Job, f: int, fold: Fold, scratch: _Scratch) -> None:
    logits, starts = len(scratch.targets), job.class_starts[f, TRAIN]
    scratch.targets[:] = 0.0
    scratch.weights[:] = 0.0
    for k in range(job.classes):
        for i in range(starts[k] - starts[0], starts[k + 1] - starts[0]):
            scratch.weights[i] = fold.weights[i] * job.class_weights[f, k]
            scratch.targets[k if logits > 1 else 0, i] = k > 0 or logits > 1
    for c in range(len(job.columns)):
        scratch.penalties[c] = min(job.parameter / fold.scales[c] / fold.scales[c], 1e200)


@routine
def _keep_base(fold: Fold, rows: int, slots: _Slots, scratch: _Scratch, base: _Base) -> float:
    """From the first slot. Return its largest coefficient."""
    largest, zero = 0.0, np.intp(0)
    _hessian(fold, base.active, zero, rows, slots.probabilities[0], scratch, base.hessian)
    for i in range(len(base.coefficients)):
        base.coefficients[i] = slots.coefficients[0, i]
        largest = max(largest, abs(base.coefficients[i]))
        for j in range(i + 1):
            base.lower[i, j] = base.hessian[i, j]
    factor(base.lower, zero, len(base.lower), scratch.turns[0])
    return largest


@kernel
def _fit(job: Job, fold: Fold, base: _Base, slots: _Slots, scratch: _Scratch, stop: Array) -> None:
    outputs = fold.outputs[job.classes - len(scratch.targets) :]
    for f in range(len(job.class_starts)):
        load_fold(job, f, fold)
        _load_classes(job, f, fold, scratch)
        rows, tested = padded(len(rows_of(job, f, TRAIN))), len(rows_of(job, f, TEST))
        tolerance = _CONVERGED * dot(scratch.weights, fold.train[-1], rows)
        for state in slots.states:
            state.move, state.columns = _IDLE, 0
        begun = finished = np.intp(_BASE)  # the moves wait for the base
        largest = math.inf
        while finished < len(job.moves) and not stop[0]:
            for s in range(FOUR):
                if slots.states[s].move == _IDLE and begun < len(job.moves) * (finished >= 0):
                    _begin(job, begun, largest, base, slots, s, scratch)
                    begun += 1
            _update_gradients(fold.train, base.active, rows, slots, scratch)
            for s in range(FOUR):
                state = slots.states[s]
                if state.move == _IDLE:
                    continue
                _take_step(fold, rows, slots, s, scratch)
                if state.decrement > tolerance and state.steps < _MAX_STEPS:
                    continue
                converged = state.decrement <= tolerance
                if state.move != _BASE:
                    fold.outputs[0, :] = 0.0
                    active = slots.active[s, : state.columns]
                    combine(fold.test, active, slots.coefficients[s], tested, outputs)
                    job.scores[state.move, f] = class_score(job, f, fold, np.bool_(True))
                    job.needs_refit[state.move, f] = not converged
                elif converged:
                    largest = _keep_base(fold, rows, slots, scratch, base)
                state.move, state.columns, finished = _IDLE, 0, finished + 1
