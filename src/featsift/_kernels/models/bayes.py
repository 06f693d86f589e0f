"""Gaussian naive Bayes for a batch of moves.

`job.parameter` times the subset's greatest variance is added to every variance, so each move has
its own variances. As in scikit-learn, that greatest variance is not weighted. Class moments are
shared.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel, routine
from ..simd.algebra import LANES, add_multiple, dot
from ..simd.vectors import load, store
from .job import TEST, TRAIN, Fold, Job, allocate_fold, list_active, load_fold, rows_of
from .metrics import class_score, softmax


class _Moments(NamedTuple):
    totals: Array  # the weight of each class
    means: Array  # (columns, classes)
    variances: Array
    deviations: Array  # of each column, unweighted, as the model sees it


def fit_bayes(job: Job, stop: Array) -> None:
    means, variances = np.empty((2, len(job.columns), job.classes))
    moments = _Moments(np.empty(job.classes), means, variances, np.empty(len(job.columns)))
    _fit(job, allocate_fold(job), moments, stop)


@routine
def _measure(job: Job, f: int, fold: Fold, moments: _Moments) -> None:
    starts, ones = job.class_starts[f, TRAIN], fold.train[-1]
    rows = starts[-1] - starts[0]
    for c in range(len(job.columns)):
        column = fold.train[c]
        variance = dot(column, column, rows) / rows - (dot(column, ones, rows) / rows) ** 2
        moments.deviations[c] = fold.scales[c] * math.sqrt(variance)
        for k in range(job.classes):
            first, size = starts[k] - starts[0], starts[k + 1] - starts[k]
            part, weights = column[first:], fold.weights[first:]
            moments.totals[k] = total = dot(weights, ones, size)
            moments.means[c, k] = mean = dot(part, weights, size) / total
            for i in range(size):
                part[i] = (part[i] - mean) ** 2
            moments.variances[c, k] = dot(part, weights, size) / total


@kernel
def _fit(job: Job, fold: Fold, moments: _Moments, stop: Array) -> None:
    means, variances = moments.means, moments.variances
    for f in range(len(job.class_starts)):
        load_fold(job, f, fold)
        _measure(job, f, fold, moments)
        tested = len(rows_of(job, f, TEST))
        for move in range(len(job.moves)):
            if stop[0]:
                return
            size = list_active(job.base, job.moves[move, 0], job.moves[move, 1], fold.active)
            active, max_scale = fold.active[:size], 0.0
            for c in active:
                max_scale = max(max_scale, moments.deviations[c])
            for k in range(job.classes):
                output, constant = fold.outputs[k], math.log(moments.totals[k])
                output[:] = 0.0
                for c in active:
                    if not fold.varies[c]:  # it would add the same to every class
                        continue
                    variance = variances[c, k] + job.parameter * (max_scale / fold.scales[c]) ** 2
                    variance = min(variance, 1e300)
                    constant -= math.log(variance) / 2
                    for at in range(0, tested, LANES):
                        gap = load(fold.test[c], at, LANES) - means[c, k]
                        store(output, at, load(output, at, LANES) - gap * gap * (0.5 / variance))
                add_multiple(output, constant, fold.test[-1], tested)
            softmax(fold.outputs, tested)
            score = class_score(job, f, fold, False)
            job.scores[move, f] = score if max_scale else math.nan
