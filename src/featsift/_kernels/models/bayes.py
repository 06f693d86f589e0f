"""Gaussian naive Bayes for a batch of moves.

`job.setting` times the subset's greatest variance is added to every variance, so each move has
its own variances. Class moments are shared.
"""

import math

import numpy as np

from ..jit import Array, kernel
from ..simd.algebra import LANES, add_multiple, dot
from ..simd.vectors import load, store
from .job import TEST, TRAIN, Fold, Job, activate, load_fold, open_fold, side
from .metrics import class_score, softmax


def fit_bayes(job: Job) -> None:
    _fit(job, open_fold(job), *np.empty((2, len(job.columns), job.classes)))


@kernel
def _fit(job: Job, fold: Fold, means: Array, variances: Array) -> None:
    for f in range(len(job.cuts)):
        load_fold(job, f, fold)
        cuts, tested, ones = job.cuts[f, TRAIN], len(side(job, f, TEST)), fold.train[-1]
        for c in range(len(job.columns)):
            for k in range(job.classes):
                part = fold.train[c, cuts[k] - cuts[0] : cuts[k + 1] - cuts[0]]
                means[c, k] = dot(part, ones, len(part)) / len(part)
                add_multiple(part, -means[c, k], ones, len(part))
                variances[c, k] = dot(part, part, len(part)) / len(part)
        for move in range(len(job.moves)):
            size = activate(job.base, job.moves[move, 0], job.moves[move, 1], fold.active)
            active, widest = fold.active[:size], 0.0
            for c in active:
                widest = max(widest, fold.units[c] * fold.varies[c])
            for k in range(job.classes):
                output, constant = fold.outputs[k], math.log(cuts[k + 1] - cuts[k])
                output[:] = 0.0
                for c in active:
                    if not fold.varies[c]:  # it would add the same to every class
                        continue
                    variance = variances[c, k] + job.setting * (widest / fold.units[c]) ** 2
                    variance = min(variance, 1e300)
                    constant -= math.log(variance) / 2
                    for at in range(0, tested, LANES):
                        gap = load(fold.test[c], at, LANES) - means[c, k]
                        store(output, at, load(output, at, LANES) - gap * gap * (0.5 / variance))
                add_multiple(output, constant, fold.test[-1], tested)
            softmax(fold.outputs, tested)
            job.scores[move, f] = class_score(job, f, fold.outputs, False) if widest else math.nan
