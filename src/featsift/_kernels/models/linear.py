"""Least squares, ridge and linear discriminant analysis, for a batch of moves.

All three solve G B = R for a Gram matrix G. The base's Cholesky factor is shared: added columns
border it, and dropped ones are rotated out of it. Dependent columns get the solution of least norm,
as in scikit-learn, from a null space that is shared likewise. Nearly dependent ones need a refit.

`job.parameter` is ridge's alpha, or the rows that the discriminant's covariance loses per class.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel, routine
from ..simd.algebra import add_multiple, delete_rows, dot, factor, solve_lower, solve_upper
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
from .metrics import class_score, regression_score

_COLLINEAR = 1e-8  # normal equations keep about eight digits down to this share
_COLLINEAR_DISCRIMINANT = 1e-6  # scikit-learn cuts eigenvalues, which lie below shares, at 1e-8


class _System(NamedTuple):
    lower: Array  # the Cholesky factor of a Gram matrix
    nulls: Array  # a basis of its null space


class _Scratch(NamedTuple):
    base: _System
    moved: _System
    shares: Array
    turns: Array
    solution: Array
    rhs: Array  # R: (columns, classes or 1)
    target: Array  # y, centred and weighted


def fit_linear(job: Job, stop: Array) -> None:
    fold, size = allocate_fold(job), max_size(job)
    scratch = _Scratch(
        base=_System(*np.empty((2, job.base, job.base))),
        moved=_System(*np.empty((2, size, size))),
        shares=np.empty(size),
        turns=np.empty((2, size)),
        solution=np.empty(size),
        rhs=np.empty((len(job.columns), len(fold.outputs))),
        target=np.empty(fold.train.shape[1]),
    )
    _fit(job, fold, scratch, stop)


@routine
def _centre_outcome(job: Job, f: int, fold: Fold, scratch: _Scratch) -> float:
    rows, target = rows_of(job, f, TRAIN), scratch.target
    for i, row in enumerate(rows):
        target[i] = job.y[row]
    mean = dot(fold.weights, target, len(rows)) / dot(fold.weights, fold.train[-1], len(rows))
    for i in range(len(rows)):
        target[i] = (target[i] - mean) * fold.weights[i]
    for c in range(len(job.columns)):
        scratch.rhs[c, 0] = dot(fold.train[c], scratch.target, len(rows))
    return mean


@routine
def _centre_classes(job: Job, f: int, fold: Fold, scratch: _Scratch) -> None:
    """Measure columns from their class means, in units of the spread within classes."""
    starts = job.class_starts[f, TRAIN]
    rows = starts[-1] - starts[0]
    for c in range(len(job.columns)):
        train = fold.train[c]
        for k in range(job.classes):
            part = train[starts[k] - starts[0] : starts[k + 1] - starts[0]]
            scratch.rhs[c, k] = dot(part, fold.train[-1], len(part)) / len(part)
            add_multiple(part, -scratch.rhs[c, k], fold.train[-1], len(part))
        within = dot(train, train, rows) / rows
        fold.scales[c] = 1.0 if within > 1e-20 or not fold.varies[c] else math.nan
        inverse = 1 / math.sqrt(within) if within > 1e-20 else 0.0
        add_multiple(scratch.rhs[c], inverse - 1, scratch.rhs[c], job.classes)
        add_multiple(fold.test[c], inverse - 1, fold.test[c], fold.test.shape[1])
        inverse /= math.sqrt(rows - job.parameter * job.classes)
        for i in range(rows):
            train[i] *= inverse


@routine
def _extend_null_space(fold: Fold, first: int, size: int, system: _System, count: int) -> int:
    """An orthonormal basis, in the model's units, of the coefficients that change no fit.

    `count` vectors are known, which are those of the columns before `first`.
    """
    for i in range(first, size):
        if system.lower[i, i] == 0 and fold.varies[fold.active[i]]:
            null = system.nulls[count]
            for j in range(len(null)):
                null[j] = system.lower[i, j] if j < i else -1.0 * (j == i)
            solve_upper(system.lower, i, null)
            for j in range(size):
                null[j] = null[j] / fold.scales[fold.active[j]] if abs(null[j]) > 1e-9 else 0.0
            for _ in range(2):
                for other in system.nulls[:count]:
                    add_multiple(null, -dot(null, other, size), other, size)
            length = math.sqrt(dot(null, null, size))
            for j in range(size):
                null[j] /= length
            count += 0 < length < math.inf
    return count


@routine
def _restrict_null_space(known: Array, start: int, stop: int, nulls: Array) -> int:
    """Of the base's null space, the part that is zero in columns start..stop, without those."""
    count, base = known.shape
    for n in range(count):
        nulls[n, :] = 0.0
        add_multiple(nulls[n], 1.0, known[n], base)
    for c in range(start, stop):
        if count:  # rotate all of column c into the last vector, which then goes
            last = nulls[count - 1]
            for null in nulls[: count - 1]:
                if null[c]:
                    length = math.hypot(last[c], null[c])
                    cosine, sine = last[c] / length, null[c] / length
                    for j in range(np.uint64(base)):
                        a, b = last[j], null[j]
                        last[j], null[j] = cosine * a + sine * b, cosine * b - sine * a
            count -= last[c] != 0
    for null in nulls[:count]:
        for j in range(start, base):
            null[j] = null[j + stop - start] if j + stop - start < base else 0.0
    return count


@routine
def _least_norm(fold: Fold, size: int, nulls: Array, solution: Array) -> None:
    """Take the null space out of a solution."""
    for null in nulls:
        along = 0.0
        for j in range(size):
            along += null[j] * solution[j] / fold.scales[fold.active[j]]
        for j in range(size):
            solution[j] -= along * null[j] * fold.scales[fold.active[j]]


@routine
def _factor(
    job: Job, fold: Fold, first: int, size: int, rows: int, lower: Array, shares: Array
) -> None:
    """Border the factor with the active columns from `first` on."""
    cross_products(fold, fold.active[:size], first, fold.weights, padded(rows), lower)
    if job.parameter and not job.classes:
        for i in range(first, size):
            scale = fold.scales[fold.active[i]]
            lower[i, i] += min(job.parameter / scale / scale, 1e200)
    factor(lower, first, size, shares)


@routine
def _score(
    job: Job, f: int, fold: Fold, scratch: _Scratch, size: int, nulls: Array, mean: float
) -> float:
    active, solution, lower = fold.active[:size], scratch.solution, scratch.moved.lower
    tested, starts = len(rows_of(job, f, TEST)), job.class_starts[f, TRAIN]
    for k in range(len(fold.outputs)):
        for i in range(size):
            solution[i] = scratch.rhs[active[i], k]
        if job.classes:
            _least_norm(fold, size, nulls, solution)
        solve_lower(lower, size, solution)
        solve_upper(lower, size, solution)
        _least_norm(fold, size, nulls, solution)
        combine(fold.test, active, solution, tested, fold.outputs[k : k + 1])
        if job.classes:
            intercept = math.log(starts[k + 1] - starts[k])
            for i in range(size):
                intercept -= solution[i] * scratch.rhs[active[i], k] / 2
            add_multiple(fold.outputs[k], intercept, fold.test[-1], tested)
    if job.classes:
        return class_score(job, f, fold, np.bool_(True))
    return regression_score(job, f, fold, mean)


@kernel
def _fit(job: Job, fold: Fold, scratch: _Scratch, stop: Array) -> None:
    base, moved, lower, zero = job.base, scratch.moved, scratch.moved.lower, np.intp(0)
    collinear = _COLLINEAR_DISCRIMINANT if job.classes else _COLLINEAR
    for f in range(len(job.class_starts)):
        load_fold(job, f, fold)
        rows, mean = len(rows_of(job, f, TRAIN)), 0.0
        if job.classes:
            _centre_classes(job, f, fold, scratch)
        else:
            mean = _centre_outcome(job, f, fold, scratch)
        list_active(base, base, base, fold.active)
        _factor(job, fold, zero, base, rows, scratch.base.lower, scratch.shares)
        known = scratch.base.nulls[: _extend_null_space(fold, zero, base, scratch.base, zero)]
        for move in range(len(job.moves)):
            if stop[0]:
                return
            size = list_active(base, job.moves[move, 0], job.moves[move, 1], fold.active)
            start, end = min(job.moves[move, 0], base), min(job.moves[move, 1], base)
            kept = base - (end - start)
            delete_rows(scratch.base.lower, base, start, end, lower, scratch.turns)
            _factor(job, fold, kept, size, rows, lower, scratch.shares)
            rank, dependent, unstable = 0, 0, False
            for i in range(size):
                rank += lower[i, i] > 0
                dependent += i < kept and lower[i, i] == 0 and fold.varies[fold.active[i]] > 0
                explained = dot(lower[i], lower[i], i) * lower[i, i] ** 2  # over what is left
                unstable |= explained * collinear > 1 or math.isnan(fold.scales[fold.active[i]])
            unstable |= (job.classes > 0 or not job.parameter) and rank > rows - max(job.classes, 1)
            nulls = _restrict_null_space(known, start, end, moved.nulls)
            if nulls != dependent:  # rounding has blurred which columns take part
                kept = nulls = 0
            nulls = _extend_null_space(fold, kept, size, moved, nulls)
            job.ranks[move], job.needs_refit[move, f] = rank, unstable
            job.scores[move, f] = _score(job, f, fold, scratch, size, moved.nulls[:nulls], mean)
