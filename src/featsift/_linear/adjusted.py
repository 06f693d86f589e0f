"""Linear models with covariates: of values, of ranks or of level indicators."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self, cast

import numpy as np

from .._data.blocks import Block
from .._data.header import pick
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._kernels.simd.algebra import DEPENDENT, whiten
from .._kernels.sums.partial_fits import ALONG, DF, LEFT, LENGTH, LOST, TESTED
from .._kernels.tails.normality import LENIENT, STRICT
from .projection import class_marks, least_squares
from .regression import Regression
from .shapes import abnormality, coarseness, moments_of_columns, outcome_coarseness
from .sums import PERFECT, Sums, sandwich
from .transform import Coding, Transform, stretched

FIT_ROWS = 8  # those that `_by_products` describes


def outcome_scores(outcome: Outcome, coding: Coding) -> Array:
    """Shaped (rows, vectors)."""
    if coding == "levels":
        return class_marks(outcome)
    if coding == "ranks":
        return stretched(outcome.ranks[:, None], outcome.design)
    return outcome.values[:, None] / outcome.unit


def _tested(coding: Coding, outcome: Outcome) -> tuple[Array, float]:
    """A basis of what the outcome adds to the design, and the length of what one vector adds."""
    scores = outcome_scores(outcome, coding)
    basis = outcome.derived(least_squares).beyond(scores)
    if not basis.size:
        return np.zeros((len(scores), 1)), np.nan
    return basis, float(basis[:, 0] @ (scores[:, 0] - scores[0, 0]))


_CODINGS: tuple[Coding, ...] = "values", "ranks", "levels"
TESTED_BASIS = {coding: partial(_tested, coding) for coding in _CODINGS}


def _regression(coding: Coding, outcome: Outcome) -> Regression:
    return outcome.derived(least_squares).testing(outcome.derived(TESTED_BASIS[coding])[0])


REGRESSIONS = {coding: partial(_regression, coding) for coding in _CODINGS}


@dataclass(eq=False, kw_only=True)
class AdjustedSums(Sums):
    """The variance is that of the linear model in which nothing is explained."""

    @classmethod
    def of(
        cls, fits: Array, unit: Array | float, block: Block, outcome: Outcome, transform: Transform
    ) -> Self:
        """From the rows that `_by_products` describes."""
        n, df, free, score, tested_squares, explained, total, dimensions = fits
        df *= free > df / np.maximum(dimensions, 1)
        untestable = np.where(df > 0, 0, np.nan)
        residual = total - explained
        residual[residual < PERFECT * total] = 0
        table = transform.column == transform.outcome == "levels"
        return cls(
            block=block,
            outcome=outcome,
            transform=transform,
            n=n,
            df=df,
            chi2=(free + table) * explained / total + untestable,
            score=score + untestable,
            variance=tested_squares * total / free,
            spread=tested_squares * n,
            explained=explained + untestable,
            residual=residual,
            residual_df=free - df,
            unit=unit,
        )

    @property
    def by_model(self) -> bool:
        """With covariates, ranks too are tested by a linear model. Only tables are not."""
        return self.transform[:2] != ("levels", "levels")

    def _sides(self, columns: Array) -> Iterator[tuple[Array, Array, Array, Array]]:
        """Places among the columns; the response's residuals (rows, places); and the tested
        side (terms, rows, places or 1), both as it is and less its fit to the design.
        """
        side = int(self.transform.outcome == "levels")
        shared = (self.n[columns] == len(self.outcome.values)) & bool(side)
        for alike in (np.flatnonzero(shared), np.flatnonzero(~shared)):
            block = self.block.take(columns[alike])
            for places, raw, adjusted in _both_sides(
                block, self.outcome, self.transform, shared[alike].all()
            ):
                response, tested = adjusted[1 - side][0], _filled(adjusted[side])
                contrasts = whiten(np.einsum("mic,nic->cmn", tested, tested))
                basis = np.einsum("cdm,mic->dic", contrasts, tested)
                along = np.einsum("dic,ic->dc", basis, _filled(response))
                residuals = response - np.einsum("dic,dc->ic", basis, along)
                yield alike[places], residuals, raw[side], tested

    def class_sizes(self, columns: Array) -> Array:
        sizes, unknown = np.empty((2, len(columns))), np.arange(len(columns))
        if self.transform.outcome == "levels":
            sizes[:] = np.bincount(self.outcome.values)[:, None]
            unknown = np.flatnonzero(self.n[columns] < len(self.outcome.values))
        for places, _, marks, _ in self._sides(columns[unknown]):
            sizes[:, unknown[places]] = [(marks[0] == k).sum(axis=0) for k in (0, 1)]
        return sizes

    def class_variances(self, columns: Array | slice) -> tuple[Array, Array]:
        columns = np.arange(len(self.n))[columns]
        parts, df = np.empty((2, 2, len(columns)))
        spare = 1 - self.outcome.derived(least_squares).leverages()[:, None]
        for places, residuals, marks, tested in self._sides(columns):
            shares = tested[0] ** 2 / (tested[0] ** 2).sum(axis=0)
            squares, taken = _filled(residuals) ** 2, columns[places]
            room = (spare - shares) * (marks[0] == marks[0])
            room *= self.residual_df[taken[: room.shape[1]]] / room.sum(axis=0)  # as gaps take some
            members = np.array([marks[0] == k for k in (0, 1)])
            found, df[:, places] = sandwich(shares[None], room[None], squares * members, members)
            scale = (self.residual * self.n / self.spread)[taken] / squares.sum(axis=0)
            parts[:, places] = found * np.nan_to_num(scale)
        return parts, df

    def model_doubt(self, columns: Array, pooled: bool) -> Array:
        outcome, rows = self.outcome, self.residual_df[columns] + 1
        sd = np.sqrt(self.residual / self.residual_df)[columns]
        if self.transform.column == self.transform.outcome:  # as for `ProductSums`
            if not (doubt := self._outcome_doubt(columns)).any():
                return doubt
            # Crowded ties, as in any genotype, settle it whatever the residuals.
            left = np.flatnonzero(coarseness(self.block, columns, np.array(np.inf)) < 1)
            if len(left):
                values = self.transform.numbers(self.block.take(columns[left]), outcome)
                central = moments_of_columns(outcome.derived(least_squares).residuals(values.panel))
                sd = np.sqrt(central.within / central.n)[0]
                coarse = coarseness(values, np.arange(len(left)), sd)
                doubt[left] *= np.maximum(abnormality(central, rows[left], LENIENT), coarse)
            return doubt
        if self.transform.outcome == "levels":
            doubts = coarseness(
                self.block, columns, sd * np.broadcast_to(self.unit, len(self.n))[columns]
            )
        else:
            doubts = outcome_coarseness(outcome, sd * outcome.unit)
        for places, residuals, marks, _ in self._sides(columns):
            for k in () if pooled else (0, 1):
                members = marks[0] == k
                squares = np.einsum("ic,ic->c", _filled(residuals) ** 2, 1.0 * members)
                spread = np.sqrt(squares / members.sum(axis=0))
                np.divide(residuals, np.where(spread > 0, spread, 1), out=residuals, where=members)
            doubts[places] = np.maximum(
                doubts[places], abnormality(moments_of_columns(residuals), rows[places], STRICT)
            )
        return doubts

    def _outcome_doubt(self, columns: Array) -> Array:
        return np.full(len(columns), self.outcome.derived(_outcome_doubt))


def _outcome_doubt(outcome: Outcome) -> float:
    basis, length = outcome.derived(TESTED_BASIS["values"])
    rows = np.array([len(basis) - outcome.derived(least_squares).rank + 1])
    sd = np.array([length * outcome.unit]) / np.sqrt(rows)
    coarse = outcome_coarseness(outcome, sd)
    return float(np.maximum(abnormality(moments_of_columns(basis), rows, LENIENT), coarse)[0])


def _both_sides(
    block: Block, outcome: Outcome, transform: Transform, shared: bool = False
) -> Iterator[tuple[Array, list[Array], list[Array]]]:
    """Some columns; their terms and the outcome's on their rows; and those less their fit.

    Columns without gaps may have `shared` classes, which then come only once.
    """
    projection, design = outcome.derived(least_squares), outcome.design
    for columns, terms in transform.terms(block, outcome) if block.width else ():
        if transform.outcome == "levels":
            scores = class_marks(outcome).T[:, :, None] + (0 if shared else 0 * terms[0])
        else:
            scores = outcome.met_by(pick(block.positions, columns)) + 0 * terms[:1]
        if transform.outcome == "ranks":
            scores = stretched(Block(scores[0], columns).ranks_within(design).values, design)[None]
        adjusted = [
            np.array([_left(projection.residuals(t), t) for t in side]) for side in (terms, scores)
        ]
        yield columns, [terms, scores], adjusted


def _filled(values: Array) -> Array:
    """With zeros in the gaps."""
    return np.where(values == values, values, 0) if np.isnan(values.sum()) else values


def _left(residuals: Array, values: Array) -> Array:
    """Zero where only rounding is left."""
    spread = np.fmax.reduce(values) - np.fmin.reduce(values)
    return np.asarray(residuals * (np.fmax.reduce(np.abs(residuals)) > 1e-7 * spread))


def adjusted_sums(block: Block, outcome: Outcome, transform: Transform) -> AdjustedSums:
    """Numbers need only their products with a basis. Levels are residualised term by term, and so
    is an outcome that has to be ranked again without a column's gaps.
    """
    fits, unit = np.zeros((FIT_ROWS, block.width)), cast(Array | float, 1.0)
    slow = np.arange(block.width)
    if transform.column != "levels":
        fits, unit = _by_products(block, outcome, transform)
        slow = np.flatnonzero((fits[0] < len(outcome.values)) & (transform.outcome == "ranks"))
    if len(slow):
        for columns, found in by_residuals(block.take(slow), outcome, transform):
            fits[:, slow[columns]] = found
    if transform.outcome == "values":
        unit = outcome.unit / unit
    return AdjustedSums.of(fits, unit, block, outcome, transform)


def strata_in_use(block: Block, outcome: Outcome, n: Array) -> Array | int:
    """How many strata count towards each column's `Projection.rank`."""
    design = outcome.design
    if design.strata == 1 or (len(outcome.values) - n < design.sizes.min()).all():
        return design.strata * (design.strata > 1)
    return np.asarray(np.count_nonzero(design.totals(block.values == block.values), axis=0))


def _by_products(
    block: Block, outcome: Outcome, transform: Transform
) -> tuple[Array, Array | float]:
    """Rows: n, df, the df beyond the design, the score, the tested side's squares, the response's
    explained and total squares, and its dimensions. Then the columns' unit.
    """
    numbers = block if transform.column == "values" else transform.numbers(block, outcome)
    length = outcome.derived(TESTED_BASIS[transform.outcome])[1]
    whole, squares, fits, *_ = outcome.derived(REGRESSIONS[transform.outcome]).fit(numbers)
    n = whole.n[0]
    total, length = fits[TESTED] + fits[LEFT], length * fits[LENGTH]
    df = fits[DF] * ((total > DEPENDENT * squares) & (whole.within[0] > 0) & (length == length))
    free, score = n - fits[LOST] - strata_in_use(block, outcome, n), fits[ALONG] * length
    if transform.outcome == "levels":
        sides = length * length, fits[TESTED], total
    else:
        sides = total, score * score / total, length * length
    return np.array([n, df, free, score, *sides, np.ones(len(n))]), whole.unit


def by_residuals(
    block: Block, outcome: Outcome, transform: Transform
) -> Iterator[tuple[Array, Array]]:
    """Some columns, and their rows as in `_by_products`. For tables, R^2 is Pillai's trace."""
    projection = outcome.derived(least_squares)
    for columns, raw, adjusted in _both_sides(block, outcome, transform):
        present = raw[0][0] == raw[0][0]
        a, b = map(_filled, adjusted)
        aa, bb, ab = (np.einsum("mic,nic->cmn", *pair) for pair in ((a, a), (b, b), (a, b)))
        left, right = whiten(aa), whiten(bb)
        share = ((left @ ab @ right.transpose(0, 2, 1)) ** 2).sum(axis=(1, 2))
        ranks = [side.any(axis=2).sum(axis=1) for side in (left, right)]
        n, first = present.sum(axis=0), Block(raw[0][0], columns)
        lost = projection.regression.fit(first).results[LOST]
        free = n - lost - strata_in_use(first, outcome, n)
        total = bb[:, 0, 0] if len(b) == 1 else np.ones(len(n))
        df, score, squares = ranks[0] * ranks[1], ab[:, 0, 0], aa[:, 0, 0]
        yield columns, np.array([n, df, free, score, squares, share * total, total, ranks[1]])
