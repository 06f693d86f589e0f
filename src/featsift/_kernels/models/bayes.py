"""Gaussian naive Bayes for a batch of moves.

`job.parameter` times the subset's greatest variance is added to every variance, so each move has
its own variances. Class moments are shared.
"""

import math

import numpy as np

from ..jit import Array, kernel
from ..simd.algebra import LANES, add_multiple, dot
from ..simd.vectors import load, store
from .job import TEST, TRAIN, Fold, Job, allocate_fold, list_active, load_fold, rows_of
from .metrics import class_score, softmax


def fit_bayes(job: Job) -> None:
    means, variances = np.empty((2, len(job.columns), job.classes))
    _fit(job, allocate_fold(job), means, variances)


@kernel
def _fit(job: Job, fold: Fold, means: Array, variances: Array) -> None:
    for f in range(len(job.class_starts)):
        load_fold(job, f, fold)
        starts, ones = job.class_starts[f, TRAIN], fold.train[-1]
        tested = len(rows_of(job, f, TEST))
        for c in range(len(job.columns)):
            for k in range(job.classes):
                part = fold.train[c, starts[k] - starts[0] : starts[k + 1] - starts[0]]
                means[c, k] = dot(part, ones, len(part)) / len(part)
                add_multiple(part, -means[c, k], ones, len(part))
                variances[c, k] = dot(part, part, len(part)) / len(part)
        for move in range(len(job.moves)):
            size = list_active(job.base, job.moves[move, 0], job.moves[move, 1], fold.active)
            active, max_scale = fold.active[:size], 0.0
            for c in active:
                max_scale = max(max_scale, fold.scales[c] * fold.varies[c])
            for k in range(job.classes):
                output, constant = fold.outputs[k], math.log(starts[k + 1] - starts[k])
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
            score = class_score(job, f, fold.outputs, False)
            job.scores[move, f] = score if max_scale else math.nan
