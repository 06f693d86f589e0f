"""What a strategy asks of an objective: mean scores, the best move, and what counts as better."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._kernels.jit import Array
from .objective import STAY, Advance, Objective, Scored, Subset, moved

_TIE = 1e-10  # scores this close, relatively, differ by the order of their sums
_SCORES_AT_ONCE = 2**22  # 32 MB, however many folds there are


class Neighbours(NamedTuple):
    scores: Array  # of each move; minus infinity where undefined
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

    def require(self, scored: Scored | None) -> Scored:
        """The same, if it has a score."""
        if scored is None or scored.score == -np.inf:
            raise self.objective.undefined()
        return scored
