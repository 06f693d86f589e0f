"""Least squares, ridge and linear discriminant analysis, for a batch of moves.

All three solve G B = R for a Gram matrix G. The base's Cholesky factor is shared: added columns
border it, and one dropped column is a projection in its coordinates. Dependent columns get the
solution of least norm, as in scikit-learn. Nearly dependent ones need a refit.

`job.parameter` is ridge's alpha, or the rows that the discriminant's covariance loses per class.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel, routine
from ..simd.algebra import DEPENDENT, add_multiple, dot, factor, solve_lower, solve_upper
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
from .metrics import class_score, regression_score

_COLLINEAR = 1e-8  # normal equations keep about eight digits down to this share
_COLLINEAR_DISCRIMINANT = 1e-6  # scikit-learn cuts eigenvalues, which lie below shares, at 1e-8


class _Scratch(NamedTuple):
    gram: Array
    lower: Array  # its Cholesky factor
    nulls: Array  # a basis of its null space
    unexplained: Array  # the share of each column's variance that the earlier ones leave
    solution: Array
    direction: Array
    rhs: Array  # R: (columns, classes or 1)
    target: Array  # y, centred


def fit_linear(job: Job) -> None:
    fold, size = allocate_fold(job), max_size(job)
    scratch = _Scratch(
        gram=np.empty((size, size)),
        lower=np.empty((size, size)),
        nulls=np.empty((size, size)),
        unexplained=np.empty(size),
        solution=np.empty(size),
        direction=np.empty(size),
        rhs=np.empty((len(job.columns), len(fold.outputs))),
        target=np.empty(fold.train.shape[1]),
    )
    _fit(job, fold, scratch)


@routine
def _centre_outcome(job: Job, f: int, fold: Fold, scratch: _Scratch) -> float:
    rows, mean = rows_of(job, f, TRAIN), 0.0
    for row in rows:
        mean += job.y[row] / len(rows)
    for i in range(len(rows)):
        scratch.target[i] = job.y[rows[i]] - mean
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
def _find_null_space(fold: Fold, size: int, scratch: _Scratch) -> int:
    """An orthonormal basis, in the model's units, of the coefficients that change no fit."""
    count = 0
    for i in range(size):
        if scratch.lower[i, i] == 0 and fold.varies[fold.active[i]]:
            null = scratch.nulls[count]
            for j in range(size):
                null[j] = scratch.lower[i, j] if j < i else -1.0 * (j == i)
            solve_upper(scratch.lower, i, null)
            for j in range(size):
                null[j] = null[j] / fold.scales[fold.active[j]] if abs(null[j]) > 1e-9 else 0.0
            for _ in range(2):
                for other in scratch.nulls[:count]:
                    add_multiple(null, -dot(null, other, size), other, size)
            length = math.sqrt(dot(null, null, size))
            for j in range(size):
                null[j] /= length
            count += 0 < length < math.inf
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
def _solve(
    job: Job, fold: Fold, scratch: _Scratch, size: int, k: int, nulls: int, dropped: int
) -> None:
    """Solve for output k. Column `dropped`, unless it is -1, is held at zero."""
    solution, direction = scratch.solution, scratch.direction
    for i in range(size):
        solution[i] = scratch.rhs[fold.active[i], k]
    if job.classes:
        _least_norm(fold, size, scratch.nulls[:nulls], solution)
    solve_lower(scratch.lower, size, solution)
    if dropped >= 0 and fold.varies[dropped]:
        for i in range(size):
            earlier = dot(scratch.lower[i, dropped:], direction[dropped:], max(i - dropped, 0))
            direction[i] = ((i == dropped) - earlier) * scratch.lower[i, i]
        along = dot(direction, solution, size) / dot(direction, direction, size)
        add_multiple(solution, -along, direction, size)
    solve_upper(scratch.lower, size, solution)
    _least_norm(fold, size, scratch.nulls[:nulls], solution)
    if dropped >= 0:
        solution[dropped] = 0.0


@kernel
def _fit(job: Job, fold: Fold, scratch: _Scratch) -> None:
    base, train, active, lower = job.base, fold.train, fold.active, scratch.lower
    collinear = _COLLINEAR_DISCRIMINANT if job.classes else _COLLINEAR
    alpha = 0.0 if job.classes else job.parameter
    for f in range(len(job.class_starts)):
        load_fold(job, f, fold)
        rows, tested, mean = len(rows_of(job, f, TRAIN)), len(rows_of(job, f, TEST)), 0.0
        if job.classes:
            _centre_classes(job, f, fold, scratch)
        else:
            mean = _centre_outcome(job, f, fold, scratch)
        for i in range(base):
            for j in range(i + 1):
                scratch.gram[i, j] = dot(train[i], train[j], padded(rows))
        factored, stable_base = 0, False  # how many rows of `lower` are the base's
        for move in range(-1, len(job.moves)):
            start, stop = (job.moves[move, 0], job.moves[move, 1]) if move >= 0 else (base, base)
            dropped = start if stable_base and start + 1 == stop <= base else -1
            if dropped >= 0 or start == stop:
                start = stop = base
            size, factored = list_active(base, start, stop, active), min(factored, start)
            for i in range(factored, size):
                c = active[i]
                for j in range(i + 1):
                    if c < base:
                        lower[i, j] = scratch.gram[c, active[j]]
                    else:
                        lower[i, j] = dot(train[c], train[active[j]], padded(rows))
                lower[i, i] += min(alpha / fold.scales[c] / fold.scales[c], 1e200) if alpha else 0.0
            factor(lower, factored, size, scratch.unexplained)
            factored, rank, unstable = min(start, base), 0, False
            for i in range(size):
                rank += lower[i, i] > 0
                unstable |= DEPENDENT < scratch.unexplained[i] < collinear
                unstable |= math.isnan(fold.scales[active[i]])
            unstable |= alpha == 0 and rank > rows - max(job.classes, 1)
            nulls = _find_null_space(fold, size, scratch)
            if move < 0:
                stable_base = not (unstable or nulls)
                continue
            for k in range(len(fold.outputs)):
                _solve(job, fold, scratch, size, k, nulls, dropped)
                if job.classes:
                    starts = job.class_starts[f, TRAIN]
                    mean = math.log(starts[k + 1] - starts[k])
                    for i in range(size):
                        mean -= scratch.solution[i] * scratch.rhs[active[i], k] / 2
                output = fold.outputs[k]
                output[:] = mean
                for i in range(size):
                    add_multiple(output, scratch.solution[i], fold.test[active[i]], padded(tested))
            job.ranks[move] = rank - (dropped >= 0 and lower[dropped, dropped] > 0)
            job.needs_refit[move, f] = unstable
            if job.classes:
                job.scores[move, f] = class_score(job, f, fold.outputs, True)
            else:
                job.scores[move, f] = regression_score(job, f, fold.outputs[0])
