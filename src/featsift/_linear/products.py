"""A numeric column against a numeric outcome."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._data.summaries import CROSS, SQUARES, TOTAL, Y_SQUARES, Y_TOTAL, Moments, N
from .._kernels.jit import Array
from .._kernels.tails.normality import LENIENT
from .._kernels.tails.shapes import Side
from .forms import QuadraticForm
from .groups import outcome_on_own_rows
from .shapes import UNTIED, NullShape, abnormality, coarseness, of_ranks, of_values, tied_share
from .sums import ExchangeableSums, Margins
from .terms import rank_term, value_term, weighted_form
from .transform import Transform

_PERFECT = 1e-15  # times the root of the rows: what rounding leaves of a perfect fit's 1 - r^2
_LITTLE = 1e-4  # a share of the outcome's squares so small that subtraction has cost digits


def _centred(outcome: Outcome) -> tuple[Array, float]:
    """The outcome about its strata's means, with squares that add up to one; and its unit."""
    values = outcome.design.centre(outcome.values[:, None] / outcome.unit)[:, 0]
    length = float(np.sqrt((values * values).sum()))
    return values / length, length * outcome.unit


def _outcome_block(outcome: Outcome) -> Block:
    return Block(outcome.derived(_centred)[0][:, None], range(1))


def _outcome_shape(outcome: Outcome) -> Side:
    block = outcome.derived(_outcome_block)
    return of_values(block.sums(outcome).central(), block.may_tie(np.zeros(1, np.intp)))


def normal_doubt(block: Block, columns: Array, central: Moments) -> Array:
    rows = central.n.sum(axis=0)
    coarse = coarseness(block, columns, np.sqrt(central.within.sum(axis=0) / rows))
    return np.maximum(abnormality(central, rows - (central.n > 0).sum(axis=0) + 1, LENIENT), coarse)


def _outcome_doubt(outcome: Outcome) -> float:
    block = outcome.derived(_outcome_block)
    return float(normal_doubt(block, np.zeros(1, np.intp), block.sums(outcome).central())[0])


@dataclass(eq=False, kw_only=True)
class ProductSums(ExchangeableSums):
    moments: Moments  # the columns', by stratum
    squares: Array  # (2, strata, columns): the columns' and the outcome's, about the strata's means

    @classmethod
    def of(
        cls,
        moments: Moments,
        xy: Array,
        squares: Array,
        unit: Array | float,
        block: Block,
        outcome: Outcome,
        transform: Transform,
    ) -> Self:
        """`xy` holds the centred products by stratum."""
        ranked, design, sizes = transform.column == "ranks", outcome.design, moments.n
        weight = 1 / (sizes + 1) ** 2 if ranked and design.strata > 1 else 1
        weighted = np.maximum(squares, 0) * weight
        n, (xx, yy) = sizes.sum(axis=0), weighted.sum(axis=1)
        variance = (weighted[0] * weighted[1] / np.maximum(sizes - 1, 1)).sum(axis=0)
        left = n - (sizes > 0).sum(axis=0) - 1
        testable = (left > 0) & (variance > 0)
        score = np.where(testable, (xy * weight).sum(axis=0), np.nan)
        explained = np.minimum(score * score / xx, yy)
        residual = yy - explained
        residual[residual < _PERFECT * np.sqrt(n) * yy] = 0
        return cls(
            block=block,
            outcome=outcome,
            transform=transform,
            n=n,
            df=testable * 1.0,
            chi2=score * score / variance,
            score=score,
            variance=variance,
            spread=n * xx,
            explained=explained,
            residual=residual,
            residual_df=left,
            unit=unit,
            moments=moments,
            squares=squares,
        )

    @property
    def ranked(self) -> bool:
        return self.transform.column == "ranks"

    @property
    def student(self) -> bool:
        return not self.ranked or self.outcome.design.strata == 1

    def model_doubt(self, columns: Array, pooled: bool) -> Array:
        """Student's tail is exact if either side is normal. An outlier on both sides would hide in
        the residuals, so the sides are judged as they are. One false alarm for the outcome costs
        little, so it is judged leniently.
        """
        if not (doubt := self._outcome_doubt(columns)).any():
            return doubt
        central = self.moments.central(columns)
        return np.asarray(doubt * normal_doubt(self.block.in_units(self.moments), columns, central))

    def _outcome_doubt(self, columns: Array) -> Array:
        return np.full(len(columns), self.outcome.derived(_outcome_doubt))

    def _outcome_shape(self, columns: Array) -> Side:
        return self.outcome.derived(_outcome_shape)

    def _outcome_copies(self, columns: Array) -> tuple[Block, Array]:
        y = self.outcome.values if self.ranked else self.outcome.derived(_centred)[0]
        return outcome_on_own_rows(self.block, columns, self.n, y)

    def null_shape(self, columns: Array) -> NullShape:
        n = self.moments.n[:, columns]
        if self.ranked:
            a, b = (of_ranks(n, squares[:, columns]) for squares in self.squares)
        else:
            a = of_values(self.moments.central(columns), self.block.may_tie(columns))
            b = self._outcome_shape(columns)
        return NullShape.of(a, b)

    def untied(self, columns: Array) -> Array:
        plain = self.ranked and self.outcome.design.strata == 1
        n = self.n[columns]
        no_ties = tied_share(n, self.squares[0, 0, columns]) < UNTIED
        return np.asarray(plain & (n == len(self.outcome.values)) & no_ties)

    def directions(self, columns: Array) -> list[Margins]:
        design, (copies, index) = self.outcome.design, self._outcome_copies(columns)
        if self.ranked:
            a = self._rank_histograms(columns, partial(self.block.rank_histograms, design=design))
            b = copies.rank_histograms(np.arange(copies.width), design)
            a, b = (a.over_sizes(), b.over_sizes()) if design.strata > 1 else (a, b)
        else:
            a = self.block.in_units(self.moments).histograms(columns, design)
            b = copies.histograms(np.arange(copies.width), design)
        return [Margins(a, b.take(index), self.score[columns], self.variance[columns])]

    def forms(self) -> Iterator[QuadraticForm]:
        design = self.outcome.design
        for df, columns in self.by_df():
            sizes, squares = self.moments.n[:, columns], self.squares[0][:, columns]
            if not self.ranked:
                term = value_term(self.block, columns, self.moments, design)
            else:
                term = rank_term(self.block, columns, sizes, design)
                squares = squares / (sizes + 1) ** 2 if design.strata > 1 else squares
            yield weighted_form(
                columns, df, [term], squares[:, :, None, None], self.outcome, self.ranked
            )


def product_sums(block: Block, outcome: Outcome, transform: Transform) -> ProductSums:
    ranked, design = transform.column == "ranks", outcome.design
    y, unit = outcome.derived(_centred)
    moments = block.rank_products(outcome) if ranked else block.products(y, design)
    sizes, planes = moments.n, moments.planes
    inverse = 1 / np.maximum(sizes, 1)
    xy = planes[CROSS] - planes[TOTAL] * planes[Y_TOTAL] * inverse
    squares = planes[[SQUARES, Y_SQUARES]] - planes[[TOTAL, Y_TOTAL]] ** 2 * inverse
    if not ranked:
        for j in np.flatnonzero((squares[1].sum(axis=0) < _LITTLE) & (planes[N].sum(axis=0) > 2)):
            column = block.column(j)[:, None] / np.broadcast_to(moments.unit, block.width)[j]
            sides = np.c_[column, outcome.values[:, None] / unit + 0 * column]
            a, b = np.nan_to_num(design.centre(sides)).T
            xy[:, j], squares[1, :, j] = design.totals(a * b), design.totals(b * b)
    return ProductSums.of(
        moments, xy, squares, 1.0 if ranked else unit / moments.unit, block, outcome, transform
    )
