"""Multinomial and Bernoulli naive Bayes for a batch of moves.

Both are linear in the columns, with coefficients that follow from each column's total in each class
plus `job.parameter`. Those totals are shared. Missing values, and negative counts, need a refit.
"""

import math

import numpy as np

from ..jit import Array, kernel, routine
from ..simd.algebra import add_multiple, dot
from .job import TEST, TRAIN, Fold, Job, allocate_fold, combine, list_active, load_rows, rows_of
from .metrics import class_score, softmax


def fit_multinomial(job: Job, stop: Array) -> None:
    _fit_counts(job, False, stop)


def fit_bernoulli(threshold: float, job: Job, stop: Array) -> None:
    np.greater(job.columns, threshold, out=job.columns, where=job.columns == job.columns)
    _fit_counts(job, True, stop)


def _fit_counts(job: Job, binary: bool, stop: Array) -> None:
    fold = allocate_fold(job)
    totals, coefficients = np.empty((len(fold.train), job.classes)), np.empty(len(fold.train))
    _fit(job, fold, binary, totals, coefficients, stop)


@routine
def _load_totals(job: Job, f: int, fold: Fold, totals: Array) -> None:
    """Load the columns as they are. The last row of `totals` gets the weights of the classes."""
    load_rows(job, f, fold)
    starts = job.class_starts[f, TRAIN]
    for c in range(len(job.columns)):
        column, train, test, valid = job.columns[c], fold.train[c], fold.test[c], True
        for i, row in enumerate(rows_of(job, f, TRAIN)):
            train[i] = column[np.uint64(row)]
        for i, row in enumerate(rows_of(job, f, TEST)):
            test[i] = column[np.uint64(row)]
        for row in range(len(column)):
            valid &= column[row] >= 0
        fold.scales[c] = 1.0 if valid else math.nan
    for c in range(len(totals)):
        for k in range(job.classes):
            first, size = starts[k] - starts[0], starts[k + 1] - starts[k]
            totals[c, k] = dot(fold.train[c, first:], fold.weights[first:], size) * fold.scales[c]


@kernel
def _fit(
    job: Job, fold: Fold, binary: bool, totals: Array, coefficients: Array, stop: Array
) -> None:
    alpha = job.parameter
    for f in range(len(job.class_starts)):
        _load_totals(job, f, fold, totals)
        tested = len(rows_of(job, f, TEST))
        for move in range(len(job.moves)):
            if stop[0]:
                return
            size = list_active(job.base, job.moves[move, 0], job.moves[move, 1], fold.active)
            active, words = fold.active[:size], 0.0
            for k in range(job.classes):
                rows, intercept, words = totals[-1, k], math.log(totals[-1, k]), 0.0
                for c in active:
                    words += totals[c, k] + alpha
                for i, c in enumerate(active):
                    others = max(rows - totals[c, k], 0.0) + alpha if binary else words
                    coefficients[i] = math.log((totals[c, k] + alpha) / others)
                    intercept += math.log(others / (rows + 2 * alpha)) if binary else 0.0
                combine(fold.test, active, coefficients, tested, fold.outputs[k : k + 1])
                add_multiple(fold.outputs[k], intercept, fold.test[-1], tested)
            softmax(fold.outputs, tested)
            job.scores[move, f] = class_score(job, f, fold, False)
            job.needs_refit[move, f] = math.isnan(words)
