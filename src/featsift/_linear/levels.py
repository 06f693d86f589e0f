"""A numeric outcome within a column's levels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._data.summaries import FOURTHS, Moments, N
from .._kernels.jit import Array
from .._kernels.sums.histograms import Histograms
from .forms import QuadraticForm, cumulative_squares
from .groups import GroupSums, outcome_on_own_rows
from .shapes import outcome_coarseness
from .terms import Term, level_terms, weighted_form
from .transform import Transform


@dataclass(eq=False, kw_only=True)
class LevelSums(GroupSums):
    """Of a numeric outcome within a column's levels. Of two, the greater is the positive one."""

    def _outcomes(self, columns: Array) -> tuple[Block, Array]:
        return outcome_on_own_rows(
            self.block, columns, self.n, self.outcome.values / self.outcome.unit
        )

    def _numbers(self, columns: Array) -> Histograms:
        block, index = self._outcomes(columns)
        read = block.rank_histograms if self.ranked else block.histograms
        return read(np.arange(block.width), self.outcome.design).take(index)

    def _coarseness(self, columns: Array, sd: Array) -> Array:
        return outcome_coarseness(self.outcome, sd)

    def _may_tie(self, columns: Array) -> Array:
        return np.full(len(columns), len(self.outcome.ties) <= len(self.outcome.values))

    def _values(self, columns: Array) -> None:
        return None

    def separation(self) -> None:
        return None

    def forms(self) -> Iterator[QuadraticForm]:
        strata = self.outcome.design.strata
        for columns, df, terms, counts in level_terms(self.block, self.outcome, self.df):
            if len(self.outcome.values) > strata + df:
                squares, marks = cumulative_squares(counts), [Term(term) for term in terms]
                yield weighted_form(columns, df, marks, squares, self.outcome, self.ranked)


def level_sums(block: Block, outcome: Outcome, transform: Transform) -> LevelSums:
    """Levels that a column lacks come last, and those that all lack are dropped."""
    pieces = list(block.tables(outcome))
    strata = outcome.design.strata
    ranked = "ranks" in transform
    levels = max(2, *(len(piece.levels) for piece in pieces))
    planes: Array = np.zeros((FOURTHS + 1, strata, levels, block.width))
    for columns, _, values, coded in pieces:
        found = coded.outcome_moments(outcome, values, ranked)
        planes[:, :, : len(values), columns] = found.reshape(len(planes), strata, len(values), -1)
    used = planes[N].any(axis=0)
    order = np.argsort(~used, axis=0, kind="stable")[: max(used.sum(axis=0).max(), 2)]
    packed = np.take_along_axis(planes, order[None, None], axis=2)
    planes = packed.reshape(len(planes), -1, block.width)
    return LevelSums.of(Moments(planes, outcome.unit), block, outcome, transform)
