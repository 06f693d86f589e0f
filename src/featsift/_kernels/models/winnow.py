"""Winnow's multiplicative updates, a row at a time.

A column counts as its value over the greatest size that it has had so far. That leaves 0 and 1 as
they are, and lets no update change a weight by more than the factor `promotion`. The balanced form
gives each column a second, negative weight, which is always the reciprocal of the first.
"""

from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel, step

_GREATEST = 1e100  # weights stay between this and its reciprocal, so that they can recover


class Rows(NamedTuple):
    """A CSR matrix. Dense rows have no `columns`."""

    values: Array
    columns: Array
    starts: Array


class Learner(NamedTuple):
    """Two classes need the second one's weights alone, as the first one's score is zero."""

    weights: Array  # (scores, columns + 1); the last belongs to a column of ones
    coef: Array  # the same shape: net weights in X's units, and the intercept
    scales: Array  # (columns + 1,); zero until a column is seen
    balanced: bool
    threshold: float


def new_learner(scores: int, columns: int, balanced: bool, threshold: float) -> Learner:
    weights, scales = np.ones((scores, columns + 1)), np.zeros(columns + 1)
    coef = weights * (not balanced)
    coef[:, -1], scales[-1] = -threshold, 1
    return Learner(weights, coef, scales, balanced, threshold)


@step
def _column(rows: Rows, row: int, place: int) -> int:
    return rows.columns[place] if len(rows.columns) else place - rows.starts[row]


@step
def _reweigh(learner: Learner, score: int, j: int, factor: float) -> None:
    weight = min(max(learner.weights[score, j] * factor, 1 / _GREATEST), _GREATEST)
    learner.weights[score, j] = weight
    learner.coef[score, j] = (weight - learner.balanced / weight) / learner.scales[j]


@step
def _update(learner: Learner, score: int, rows: Rows, row: int, factor: float) -> None:
    for place in range(rows.starts[row], rows.starts[row + 1]):
        if rows.values[place]:
            j = _column(rows, row, place)
            _reweigh(learner, score, j, factor ** (rows.values[place] / learner.scales[j]))
    if learner.balanced:
        last = len(learner.scales) - 1
        _reweigh(learner, score, last, factor)
        learner.coef[score, last] -= learner.threshold


@kernel
def learn(learner: Learner, rows: Rows, classes: Array, order: Array, promotion: float) -> int:
    """Predict each row in `order` and learn from it. Gives the number of mistakes."""
    coef, mistakes = learner.coef, 0
    first = 1 if len(coef) == 1 else 0  # the first class that has weights
    for row in order:
        guess, best = 0, 0.0 if first else -np.inf
        for score in range(len(coef)):
            total = 0.0
            for place in range(rows.starts[row], rows.starts[row + 1]):
                j, value = _column(rows, row, place), rows.values[place]
                if abs(value) > learner.scales[j]:
                    learner.scales[j] = abs(value)
                    for each in range(len(coef)):
                        _reweigh(learner, each, j, 1.0)
                total += coef[score, j] * value
            if total + coef[score, -1] > best:
                guess, best = score + first, total + coef[score, -1]
        if guess != classes[row]:
            mistakes += 1
            for label, factor in ((classes[row], promotion), (guess, 1 / promotion)):
                if label >= first:
                    _update(learner, label - first, rows, row, factor)
    return mistakes
