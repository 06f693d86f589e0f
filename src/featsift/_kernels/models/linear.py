"""Least squares, ridge and linear discriminant analysis, for a batch of moves.

All three solve G B = R for a Gram matrix G. The base's Cholesky factor is shared: added columns
border it, and one dropped column is a projection in its coordinates. Dependent columns get the
solution of least norm, as in scikit-learn. Nearly dependent ones raise a doubt.

`job.setting` is ridge's alpha, or the rows that the discriminant's covariance loses per class.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel, routine
from ..simd.algebra import DEPENDENT, add_multiple, dot, factor, solve_lower, solve_upper
from .job import TEST, TRAIN, Fold, Job, activate, load_fold, open_fold, padded, side, widest
from .metrics import class_score, regression_score

_SHAKY = 1e-8  # normal equations keep about eight digits down to this share
_SHAKY_DISCRIMINANT = 1e-6  # scikit-learn cuts eigenvalues at 1e-8, and they lie below the shares


class _Space(NamedTuple):
    gram: Array
    lower: Array
    nulls: Array
    shares: Array
    solution: Array
    direction: Array
    sides: Array  # R: (columns, classes or 1)
    target: Array


def fit_linear(job: Job) -> None:
    fold, size = open_fold(job), widest(job)
    sides = np.empty((len(job.columns), len(fold.outputs)))
    target = np.empty(fold.train.shape[1])
    _fit(job, fold, _Space._make([*np.empty((3, size, size)), *np.empty((3, size)), sides, target]))


@routine
def _centre_outcome(job: Job, f: int, fold: Fold, space: _Space) -> float:
    rows, mean = side(job, f, TRAIN), 0.0
    for row in rows:
        mean += job.y[row] / len(rows)
    for i in range(len(rows)):
        space.target[i] = job.y[rows[i]] - mean
    for c in range(len(job.columns)):
        space.sides[c, 0] = dot(fold.train[c], space.target, len(rows))
    return mean


@routine
def _centre_classes(job: Job, f: int, fold: Fold, space: _Space) -> None:
    """Measure columns from their class means, in units of the spread within classes."""
    cuts = job.cuts[f, TRAIN]
    rows = cuts[-1] - cuts[0]
    for c in range(len(job.columns)):
        train = fold.train[c]
        for k in range(job.classes):
            part = train[cuts[k] - cuts[0] : cuts[k + 1] - cuts[0]]
            space.sides[c, k] = dot(part, fold.train[-1], len(part)) / len(part)
            add_multiple(part, -space.sides[c, k], fold.train[-1], len(part))
        within = dot(train, train, rows) / rows
        fold.units[c] = 1.0 if within > 1e-20 or not fold.varies[c] else math.nan
        shrink = 1 / math.sqrt(within) if within > 1e-20 else 0.0
        add_multiple(space.sides[c], shrink - 1, space.sides[c], job.classes)
        add_multiple(fold.test[c], shrink - 1, fold.test[c], fold.test.shape[1])
        shrink /= math.sqrt(rows - job.setting * job.classes)
        for i in range(rows):
            train[i] *= shrink


@routine
def _find_nulls(fold: Fold, size: int, space: _Space) -> int:
    """An orthonormal basis, in the model's units, of the coefficients that change no fit."""
    count = 0
    for i in range(size):
        if space.lower[i, i] == 0 and fold.varies[fold.active[i]]:
            null = space.nulls[count]
            for j in range(size):
                null[j] = space.lower[i, j] if j < i else -1.0 * (j == i)
            solve_upper(space.lower, i, null)
            for j in range(size):
                null[j] = null[j] / fold.units[fold.active[j]] if abs(null[j]) > 1e-9 else 0.0
            for _ in range(2):
                for other in space.nulls[:count]:
                    add_multiple(null, -dot(null, other, size), other, size)
            length = math.sqrt(dot(null, null, size))
            for j in range(size):
                null[j] /= length
            count += 0 < length < math.inf
    return count


@routine
def _shorten(fold: Fold, size: int, nulls: Array, solution: Array) -> None:
    for null in nulls:
        along = 0.0
        for j in range(size):
            along += null[j] * solution[j] / fold.units[fold.active[j]]
        for j in range(size):
            solution[j] -= along * null[j] * fold.units[fold.active[j]]


@routine
def _solve(job: Job, fold: Fold, space: _Space, size: int, k: int, nulls: int, out: int) -> None:
    """Solve for output k. Column `out`, unless it is -1, is held at zero."""
    solution, direction = space.solution, space.direction
    for i in range(size):
        solution[i] = space.sides[fold.active[i], k]
    if job.classes:
        _shorten(fold, size, space.nulls[:nulls], solution)
    solve_lower(space.lower, size, solution)
    if out >= 0 and fold.varies[out]:
        for i in range(size):
            left = (i == out) - dot(space.lower[i, out:], direction[out:], max(i - out, 0))
            direction[i] = left * space.lower[i, i]
        along = dot(direction, solution, size) / dot(direction, direction, size)
        add_multiple(solution, -along, direction, size)
    solve_upper(space.lower, size, solution)
    _shorten(fold, size, space.nulls[:nulls], solution)
    if out >= 0:
        solution[out] = 0.0


@kernel
def _fit(job: Job, fold: Fold, space: _Space) -> None:
    base, train, active, lower = job.base, fold.train, fold.active, space.lower
    shaky = _SHAKY_DISCRIMINANT if job.classes else _SHAKY
    alpha = 0.0 if job.classes else job.setting
    for f in range(len(job.cuts)):
        load_fold(job, f, fold)
        rows, tested, mean = len(side(job, f, TRAIN)), len(side(job, f, TEST)), 0.0
        if job.classes:
            _centre_classes(job, f, fold, space)
        else:
            mean = _centre_outcome(job, f, fold, space)
        for i in range(base):
            for j in range(i + 1):
                space.gram[i, j] = dot(train[i], train[j], padded(rows))
        kept, sound = 0, False  # leading rows of `lower` that are the base's
        for move in range(-1, len(job.moves)):
            start, stop = (job.moves[move, 0], job.moves[move, 1]) if move >= 0 else (base, base)
            out = start if sound and start + 1 == stop <= base else -1
            if out >= 0 or start == stop:
                start = stop = base
            size, kept = activate(base, start, stop, active), min(kept, start)
            for i in range(kept, size):
                c = active[i]
                for j in range(i + 1):
                    if c < base:
                        lower[i, j] = space.gram[c, active[j]]
                    else:
                        lower[i, j] = dot(train[c], train[active[j]], padded(rows))
                lower[i, i] += min(alpha / fold.units[c] / fold.units[c], 1e200) if alpha else 0.0
            factor(lower, kept, size, space.shares)
            kept, rank, doubt = min(start, base), 0, False
            for i in range(size):
                rank += lower[i, i] > 0
                doubt |= DEPENDENT < space.shares[i] < shaky or math.isnan(fold.units[active[i]])
            doubt |= alpha == 0 and rank > rows - max(job.classes, 1)
            nulls = _find_nulls(fold, size, space)
            if move < 0:
                sound = not (doubt or nulls)
                continue
            for k in range(len(fold.outputs)):
                _solve(job, fold, space, size, k, nulls, out)
                if job.classes:
                    mean = math.log(job.cuts[f, TRAIN, k + 1] - job.cuts[f, TRAIN, k])
                    for i in range(size):
                        mean -= space.solution[i] * space.sides[active[i], k] / 2
                output = fold.outputs[k]
                output[:] = mean
                for i in range(size):
                    add_multiple(output, space.solution[i], fold.test[active[i]], padded(tested))
            job.ranks[move], job.doubts[move, f] = rank - (out >= 0 and lower[out, out] > 0), doubt
            if job.classes:
                job.scores[move, f] = class_score(job, f, fold.outputs, True)
            else:
                job.scores[move, f] = regression_score(job, f, fold.outputs[0])
