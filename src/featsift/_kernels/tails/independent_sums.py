"""The tail of a sum of scores, where each row draws a category by itself.

This is the null of classes that are drawn from fitted probabilities (Dey, Schmidt, Abecasis and
Lee 2017), of signs that flip, and of events that pick a row at risk. With two categories, the rows
that the tilt hardly moves, such as those without a rare variant, are merged into one point that has
their variance and skewness.
"""

import math

import numpy as np

from ..jit import Array, kernel, routine
from .saddlepoint import FREE, LANES, STOP, Rows, blank_rows, tails_beyond

_UNMOVED = 0.2  # a tilt of the log odds below which three cumulants describe a row
_MERGED_PROBABILITY = 0.1  # of the merged point; at 1/2 it could have no skewness


def independent_tails(
    scores: Array,
    probabilities: Array,
    counts: Array,
    z: Array,
    both: bool,
    bias: Array | float = 0.0,
) -> Array:
    """The log tail beyond z standard deviations, with its mirror image if `both`.

    `scores` (problems, categories - 1, rows) are what each category adds over the first, and
    `probabilities` are (problems or 1, categories, rows). Each row occurs `counts` times. `bias` is
    the null mean of z.
    """
    rows = blank_rows(1, scores.shape[1], scores.shape[2] + 1)
    rows.groups[0, FREE] = scores.shape[1]
    logs = np.log(np.maximum(probabilities, 1e-300))
    given = scores, probabilities, logs, counts, z, np.broadcast_to(bias, len(z))
    arrays = (np.require(a, np.float64, ["C", "W"]) for a in given)
    log_p = np.empty(len(z))
    _tails(*arrays, both, rows, np.empty((2, 2)), log_p)
    return log_p


@routine
def _describe(
    scores: Array, probabilities: Array, logs: Array, counts: Array, ends: Array
) -> tuple[float, float]:
    """The variance and the greatest score; `ends` is filled in for `tails_beyond`."""
    variance = max_score = above = below = highest = lowest = 0.0
    for i in range(len(counts)):
        mean = square = high = low = 0.0
        top = bottom = logs[0, i]
        for k in range(len(scores)):
            score, p = scores[k, i] * (probabilities[k + 1, i] > 0), probabilities[k + 1, i]
            mean, square = mean + p * score, square + p * score * score
            high, top = max(high, score), logs[k + 1, i] if score > high else top
            low, bottom = min(low, score), logs[k + 1, i] if score < low else bottom
        count, max_score = counts[i] * (high > low), max(max_score, high - low)
        variance += count * (square - mean * mean)
        above, below = above + count * (high - mean), below + count * (mean - low)
        highest, lowest = highest + count * top, lowest + count * bottom
    ends[0, 0], ends[0, 1], ends[1, 0], ends[1, 1] = above, highest, below, lowest
    return variance, max_score


@kernel
def _tails(
    scores: Array,
    probabilities: Array,
    logs: Array,
    counts: Array,
    z: Array,
    bias: Array,
    both: bool,
    rows: Rows,
    ends: Array,
    log_p: Array,
) -> None:
    free = scores.shape[1]
    for j in range(len(z)):
        x, pmf, log = scores[j], probabilities[j % len(logs)], logs[j % len(logs)]
        variance, max_score = _describe(x, pmf, log, counts, ends)
        limit = _UNMOVED * math.sqrt(variance) / max(abs(z[j]), 1.0) * (free == 1)
        size, second, third = 0, 0.0, 0.0
        for i in range(len(counts)):
            if abs(x[0, i]) < limit:
                part = counts[i] * x[0, i] ** 2 * pmf[0, i] * pmf[1, i]
                second += part
                third += part * x[0, i] * (pmf[0, i] - pmf[1, i])
                continue
            for k in range(free):
                rows.scores[k, size] = x[k, i]
                rows.log_odds[k, size] = log[k + 1, i] - log[0, i]
            rows.counts[size], size = counts[i], size + 1
        if second > 0:
            score, p = third / second / (1 - 2 * _MERGED_PROBABILITY), _MERGED_PROBABILITY
            score = math.copysign(max(abs(score), limit / 100), score)
            rows.scores[0, size], rows.log_odds[0, size] = score, math.log(p / (1 - p))
            rows.counts[size], size = second / (score * score * p * (1 - p)), size + 1
        rows.groups[0, STOP] = -(-size // LANES) * LANES
        for at in range(size, rows.groups[0, STOP]):
            rows.counts[at] = 0.0
        sd = math.sqrt(variance)
        log_p[j] = math.nan
        if sd > 0:
            log_p[j] = tails_beyond(rows, z[j], sd, both, max_score, 1.0, bias[j], ends)
