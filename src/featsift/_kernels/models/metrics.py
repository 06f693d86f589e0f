"""scikit-learn's usual scores, from a model's outputs on one fold's test rows."""

import math

import numpy as np

from ..jit import Array, routine, step
from ..simd.algebra import LANES
from ..simd.special import exp_negative
from ..simd.vectors import load, splat, store, where
from .job import TEST, Job, rows_of

R2, SQUARED, ROOT_SQUARED, ABSOLUTE, ACCURACY, BALANCED, ROC_AUC, LOG_LOSS, BRIER = range(9)
_EPS = float(np.finfo(np.float64).eps)


@routine
def softmax(logits: Array, size: int) -> None:
    """Turn (classes, pitch) logits into probabilities, in place."""
    classes, pitch = logits.shape
    for i in range(0, size, LANES):
        top, total = load(logits, i, LANES), splat(0.0, LANES)
        for k in range(1, classes):
            value = load(logits, k * pitch + i, LANES)
            top = where(value > top, value, top)
        for k in range(classes):
            value = load(logits, k * pitch + i, LANES) - top
            value = where(value < -700.0, 0.0, exp_negative(value))
            store(logits, k * pitch + i, value)
            total += value
        for k in range(classes):
            store(logits, k * pitch + i, load(logits, k * pitch + i, LANES) / total)


@routine
def regression_score(job: Job, f: int, predictions: Array) -> float:
    rows = rows_of(job, f, TEST)
    loss = mean = total_squares = 0.0
    for i in range(len(rows)):
        value = job.y[np.uint64(rows[i])]
        error = abs(value - predictions[i])
        loss += error if job.metric == ABSOLUTE else error * error
        mean += value
    if job.metric != R2:
        return -math.sqrt(loss / len(rows)) if job.metric == ROOT_SQUARED else -loss / len(rows)
    mean /= len(rows)
    for row in rows:
        total_squares += (job.y[np.uint64(row)] - mean) ** 2
    return 1 - loss / total_squares


@step
def _heap_sort(values: Array) -> None:
    size, parent = len(values), len(values) // 2
    while size > 1:
        if parent:
            parent -= 1
            value = values[parent]
        else:
            size -= 1
            value, values[size] = values[size], values[0]
        at = parent
        while 2 * at + 1 < size:
            child = 2 * at + 1
            child += child + 1 < size and values[child + 1] > values[child]
            if not values[child] > value:
                break
            values[at], at = values[child], child
        values[at] = value


@routine
def _auc(negatives: Array, positives: Array) -> float:
    _heap_sort(negatives)
    _heap_sort(positives)
    below = not_above = total = 0
    for value in positives:
        while below < len(negatives) and negatives[below] < value:
            below += 1
        while not_above < len(negatives) and negatives[not_above] <= value:
            not_above += 1
        total += below + not_above
    return total / (2 * len(negatives) * len(positives))


@routine
def class_score(job: Job, f: int, outputs: Array, logits: bool) -> float:
    """`outputs` are logits or probabilities, and are overwritten."""
    starts, classes = job.class_starts[f, TEST], job.classes
    first, size = starts[0], starts[-1] - starts[0]
    if job.metric == ROC_AUC:
        if logits:
            for i in range(size):
                outputs[1, i] -= outputs[0, i]
        return _auc(outputs[1, : starts[1] - first], outputs[1, starts[1] - first : size])
    if logits and job.metric >= LOG_LOSS:
        softmax(outputs, size)
    total, present = 0.0, 0
    for k in range(classes):
        class_total = 0.0
        for i in range(starts[k] - first, starts[k + 1] - first):
            if job.metric == LOG_LOSS:
                class_total += math.log(min(max(outputs[k, i], _EPS), 1 - _EPS))
            elif job.metric == BRIER:
                for other in range(classes):
                    class_total -= (outputs[other, i] - (other == k)) ** 2 * (
                        0.5 if classes == 2 else 1
                    )
            else:
                best = 0
                for other in range(1, classes):
                    best = other if outputs[other, i] > outputs[best, i] else best
                class_total += best == k
        if job.metric != BALANCED:
            total += class_total
        elif starts[k + 1] > starts[k]:
            total, present = total + class_total / (starts[k + 1] - starts[k]), present + 1
    return total / (present if job.metric == BALANCED else size)
