"""What a strategy asks of an objective: mean scores, the best move, and what counts as better."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._kernels.jit import Array
from .objective import STAY, Advance, Objective, Scored, Subset, moved

_TIE = 1e-10  # scores this close, relatively, differ by the order of their sums
_SCORES_AT_ONCE = 2**22  # 32 MB, however many folds there are
_MANY_ADDITIONS = 1000  # with fewer, all are scored
_FIRST_BATCH = 32  # of the most promising; later batches double
_HOPELESS = 0.5  # of the best gain; a batch that stays below this ends the scoring


class Neighbours(NamedTuple):
    scores: Array  # of each move; minus infinity where undefined or set aside
    best: Scored  # of tied moves, the earliest


@dataclass(frozen=True)
class Evaluator:
    objective: Objective
    advance: Advance

    def tie(self, score: float) -> float:
        """How close to this score another counts as equal."""
        return self.objective.resolution + _TIE * abs(score) if np.isfinite(score) else 0.0

    def beats(self, new: Scored, old: Scored | None) -> bool:
        return new.score > (-np.inf if old is None else old.score + self.tie(old.score))

    def score(self, subset: Subset) -> Scored:
        if not subset and not self.objective.scores_empty:
            return Scored(subset, -np.inf, np.empty(0))
        return self.neighbours(subset, np.array([STAY])).best

    def neighbours(self, subset: Subset, moves: Array) -> Neighbours:
        folds = self.objective.fold_count
        means, best, size = [], None, max(_SCORES_AT_ONCE // folds, 1)
        for start in range(0, len(moves), size):
            scores = self.objective.fold_scores(subset, moves[start : start + size], self.advance)
            means.append(np.fmax(scores.sum(axis=1) / folds, -np.inf))
            top = means[-1].max()
            pick = int((means[-1] >= top - self.tie(top)).argmax())
            score = float(means[-1][pick])
            found = Scored(moved(subset, moves[start + pick]), score, scores[pick].copy())
            best = found if best is None or self.beats(found, best) else best
        assert best is not None
        return Neighbours(np.concatenate(means), best)

    def additions(self, subset: Subset, terms: Array, sought: float = 0.0) -> Neighbours:
        """As `neighbours`, but of very many terms the hopeless ones may be set aside.

        They are scored in order of promise, in batches that double. Gains count from the score of
        the least promising, which is that of a term that changes nothing. Hopeless means far
        below the best gain, or far below the one `sought`.
        """
        promise = self.objective.promise(subset, terms) if len(terms) >= _MANY_ADDITIONS else None
        if promise is None or np.isfinite(promise).sum() < _MANY_ADDITIONS // 2:
            return self.neighbours(subset, terms)
        scores, bests = np.full(len(terms), -np.inf), list[Scored]()

        def score(places: Array) -> float:
            places = np.sort(places)
            scores[places], best = self.neighbours(subset, terms[places])
            bests.append(best)
            return best.score

        order = np.argsort(-promise)
        order, least = order[:-3], order[-3:]
        score(least)
        start, size = 0, _FIRST_BATCH
        stop, baseline = np.isinf(promise).sum() + size, np.median(scores[least])
        while start < len(order):
            gain = score(order[start:stop]) - baseline
            start, stop, size = stop, stop + size, 2 * size
            if gain < _HOPELESS * max(scores.max() - baseline, sought):
                break
        self.advance(len(order[start:]))
        top = max(bests, key=lambda best: best.score)
        tied = [best for best in bests if not self.beats(top, best)]
        return Neighbours(scores, min(tied, key=lambda best: best.subset))

    def require(self, scored: Scored | None) -> Scored:
        """The same, if it has a score."""
        if scored is None or scored.score == -np.inf:
            raise self.objective.undefined()
        return scored
