"""How much a term must gain to earn its place.

The best of many useless candidates always gains something. How much depends on the model, the
scorer and the data, so it is measured: a *probe* is a candidate whose rows are shuffled. The upper
tail of the probes' gains is taken as exponential, which carries it beyond their number.
"""

import math
from typing import NamedTuple

import numpy as np

from .._kernels.jit import Array
from .evaluator import Evaluator
from .objective import Scored, SearchSpace

# One of m useless candidates passes with the chance m ** -_STRICTNESS. At 1, every other step would
# keep one. More than that is strict where candidates are many, and lenient on a narrow table.
_STRICTNESS = 1.4
_FEWEST_PROBES, _MOST_PROBES = 16, 4096  # doubled until the answer is clear, or they outnumber m
# In standard errors of the tail's scale. A few probes underrate it, so passing takes more.
_CLEAR_MISS, _CLEAR_PASS = 1.5, 5.0


class _Threshold(NamedTuple):
    low: float
    estimate: float
    high: float


def _threshold(gains: Array, candidates: int) -> _Threshold:
    count = min(len(gains) // 2, round(2 * math.sqrt(len(gains))))
    start, *tail = np.sort(gains)[-count - 1 :]
    distance = max(math.log(count / len(gains)) + _STRICTNESS * math.log(candidates), 0)
    excess, error = (np.mean(tail) - start) * distance, 1 / math.sqrt(count)
    if not excess:  # ties hide the scale of a coarse score
        return _Threshold(start, start, math.inf)
    low, high = excess / (1 + _CLEAR_MISS * error), excess * (1 + _CLEAR_PASS * error)
    return _Threshold(start + low, start + excess, start + high)


class LeastGain:
    """`tol` for each term, or without it, more than the best useless candidate would gain."""

    def __init__(self, evaluator: Evaluator, space: SearchSpace, tol: float | None) -> None:
        self.evaluator, self.space, self.tol = evaluator, space, tol
        self.by_probes = tol is None and not evaluator.objective.penalises_size
        self._ample = math.inf  # a gain that was clearly enough when probes were last scored

    def is_met(self, smaller: Scored, larger: Scored, times: float = 1.0) -> bool:
        if not self.evaluator.beats(larger, smaller):
            return False
        gain = (larger.score - smaller.score) / (len(larger.subset) - len(smaller.subset)) / times
        if self.tol is not None:
            return gain >= abs(self.tol) - self.evaluator.tie(smaller.score)
        return not self.by_probes or gain >= self._ample or self._beats_probes(smaller, gain)

    def _beats_probes(self, base: Scored, gain: float) -> bool:
        evaluator, rng = self.evaluator, np.random.default_rng(0)
        candidates = rng.permutation(self.space.outside(base.subset))
        if len(candidates) < 2:
            return True
        gains, drawn = np.empty(0), 0
        while True:
            terms = candidates.take(range(drawn, max(2 * drawn, _FEWEST_PROBES)), mode="wrap")
            scores = evaluator.objective.probe_scores(base.subset, terms, rng, evaluator.advance)
            scores, drawn = scores.mean(axis=1), drawn + len(terms)
            gains = np.append(gains, scores[np.isfinite(scores)] - base.score)
            if len(gains) < _FEWEST_PROBES // 2:  # a model that fails on useless columns keeps none
                return True
            threshold = _threshold(gains, len(candidates))
            unclear = threshold.low < gain <= threshold.high
            if not unclear or drawn >= min(2 * len(candidates), _MOST_PROBES):
                self._ample = threshold.high if threshold.high > 0 else math.inf
                return gain > threshold.estimate + evaluator.tie(base.score)
