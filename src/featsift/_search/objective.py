"""What strategies and objectives know of each other.

A *term* is a column of X, or a group of columns that move together. A subset is a sorted tuple of
terms, and a *move* names one term to add if the subset lacks it, or else to drop.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._kernels.jit import Array

Subset = tuple[int, ...]
Advance = Callable[[int], None]  # is told how many more subsets have been scored
STAY = -1  # the move that changes nothing


class Scored(NamedTuple):
    subset: Subset
    score: float  # greater is better
    fold_scores: Array


@dataclass(frozen=True)
class SearchSpace:
    """The subsets that a search may return: `fixed` and some of `free`, of a size within bounds."""

    fixed: Subset
    free: Array
    min_size: int
    max_size: int

    def outside(self, subset: Subset) -> Array:
        left = np.ones(len(self.free), bool)
        left[self.free.searchsorted(self.removable(subset))] = False
        return np.asarray(self.free[left])

    def additions(self, subset: Subset) -> Array:
        return self.outside(subset) if len(subset) < self.max_size else self.free[:0]

    def removable(self, subset: Subset) -> Array:
        return np.array([term for term in subset if term not in self.fixed], np.intp)


def moved(subset: Subset, term: int) -> Subset:
    return subset if term == STAY else tuple(sorted({*subset} ^ {int(term)}))


def uncounted(subsets: int) -> None:
    """The `Advance` of work that no progress bar shows."""


class Objective:
    """Scores the moves from a subset on every fold. A subclass supplies `fold_scores`, and
    `probe_scores` unless it penalises size.
    """

    name: str
    fold_count: int
    resolution: float  # differences below this are rounding
    scores_empty = False  # whether the empty subset has a score
    penalises_size = False  # whether any gain earns a term its place
    why_refitting = ""  # for the progress bar

    def fold_scores(self, subset: Subset, moves: Array, advance: Advance = uncounted) -> Array:
        """Shaped (moves, folds); NaN where a score is undefined."""
        raise NotImplementedError

    def probe_scores(
        self, subset: Subset, terms: Array, rng: np.random.Generator, advance: Advance
    ) -> Array:
        """The fold scores of adding each term with its rows shuffled."""
        raise NotImplementedError

    def promise(self, subset: Subset, terms: Array) -> Array | None:
        """A cheap figure that orders additions roughly as their scores would, if there is one.

        It is infinite for those that it cannot judge.
        """
        return None

    def max_subsets(self, space: SearchSpace) -> int:
        """How many subsets can be scored within hours."""
        return 10_000_000

    @property
    def failure(self) -> str:
        """The first error that a fit raised, if any did."""
        return ""

    def why_undefined(self) -> str:
        return "The scorer returned NaN."

    def undefined(self) -> ValueError:
        """The error to raise if no subset has a score."""
        return ValueError(f"Every candidate's score is NaN. {self.why_undefined()}")

    def reported(self, scored: Scored) -> Scored:
        """With the score and the fold scores as the user knows them."""
        return scored
