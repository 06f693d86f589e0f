"""Test each column of a block against an outcome of its own, so that one call serves pairs of
columns and outcomes. The outcomes have no gaps.
"""

from dataclasses import dataclass

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._data.outcomes import Outcomes
from .._kernels.jit import Array
from .._kernels.tails.normality import LENIENT
from .._kernels.tails.shapes import Side
from .adjusted import FIT_ROWS, AdjustedSums, by_residuals
from .crossed import STANDARDISED
from .products import ProductSums, normal_doubt
from .projection import least_squares
from .shapes import abnormality, coarseness, of_values
from .sums import Sums
from .transform import Transform


def _centred(outcomes: Outcome) -> Block:
    return Block(outcomes.design.centre(outcomes.values), range(outcomes.values.shape[1]))


@np.errstate(all="ignore")
def outcome_doubts(outcomes: Outcome) -> Array:
    """From 0 to 1: how far each outcome's ties or residuals rule out the normal model."""
    assert isinstance(outcomes, Outcomes)
    every = np.arange(len(outcomes.units))
    if outcomes.design.covariates is None:
        block = outcomes.derived(_centred)
        return normal_doubt(block, every, block.sums(outcomes).central())
    y = outcomes.derived(STANDARDISED["values"])
    rows = y.n - outcomes.derived(least_squares).rank + 1
    coarse = coarseness(outcomes.block, every, y.lengths / np.sqrt(rows))
    return np.maximum(abnormality(y.central, rows, LENIENT), coarse)


class _Matched(Sums):
    def _met(self, columns: Array) -> Array:
        return np.asarray(self.block.positions)[columns]

    def _outcome_doubt(self, columns: Array) -> Array:
        return np.asarray(self.outcome.derived(outcome_doubts)[self._met(columns)])


@dataclass(eq=False, kw_only=True)
class MatchedProducts(_Matched, ProductSums):
    def _outcome_shape(self, columns: Array) -> Side:
        block, met = self.outcome.derived(_centred), self._met(columns)
        return of_values(block.moments(self.outcome).central(met), block.may_tie(met))

    def _outcome_copies(self, columns: Array) -> tuple[Block, Array]:
        values = self.outcome.values if self.ranked else self.outcome.derived(_centred).values
        copies = _on_rows_of(self.block.take(columns), values.take(self._met(columns), axis=1))
        return copies, np.arange(len(columns))


@dataclass(eq=False, kw_only=True)
class MatchedAdjusted(_Matched, AdjustedSums):
    pass


def _on_rows_of(block: Block, values: Array) -> Block:
    return Block(np.where(block.values == block.values, values, np.nan), block.names)


def matched_sums(block: Block, outcomes: Outcomes, transform: Transform) -> Sums:
    design, ranked = outcomes.design, transform.column == "ranks"
    unit = 1.0 if ranked else outcomes.units[block.positions] / block.moments(outcomes).unit
    if design.covariates is not None:
        fits = np.zeros((FIT_ROWS, block.width))
        for columns, found in by_residuals(block, outcomes, transform):
            fits[:, columns] = found
        return MatchedAdjusted.of(fits, unit, block, outcomes, transform)
    x, y = block, _on_rows_of(block, outcomes.met_by(block.positions))
    if ranked:
        x, y = x.ranks_within(design), y.ranks_within(design)
    moments = x.moments(outcomes)
    a, b = (np.nan_to_num(design.centre(side.values), False) for side in (x.in_units(moments), y))
    xy, squares = design.totals(a * b), np.array([design.totals(a * a), design.totals(b * b)])
    return MatchedProducts.of(moments, xy, squares, unit, block, outcomes, transform)
