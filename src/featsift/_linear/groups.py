"""Numbers within groups: a column within the outcome's classes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._data.summaries import FOURTHS, PIVOT, SQUARES, TOTAL, Moments, N
from .._kernels.jit import Array
from .._kernels.sums.contrasts import contrast_groups, mean_variances
from .._kernels.sums.histograms import Histograms, histograms_of_groups
from .._kernels.tails.normality import judge_groups
from .forms import (
    MOST_CONTRASTS,
    SQUARE_CELLS,
    QuadraticForm,
    as_contrasts,
    between_classes,
    cumulative_squares,
    permutation_covariances,
    rank_of,
    whitened,
)
from .shapes import UNTIED, NullShape, coarseness, of_levels, of_ranks, of_values, tied_share
from .sums import PERFECT, ExchangeableSums, Margins, Samples, sandwich
from .terms import Term, rank_term, value_term
from .transform import Transform

_FEW_TIES = 1e-4  # the `tied_share` of ties among 5% of the rows, which hardly change the null
_OUTLIER = 0.3  # fourth powers over squared squares; one value then holds over half the variance
_OUTLIER_ROWS = 20  # among fewer, normal values do that too
_CENTRING = 2.2  # fourth powers about a mean are at most 1 + 2 / sqrt(3) times those about a pivot


@dataclass(eq=False, kw_only=True)
class GroupSums(ExchangeableSums):
    """Of a column within the outcome's classes."""

    moments: Moments  # by stratum and group
    sums: Array  # (groups, columns), about the strata's means
    total: Array  # the squares about those

    @classmethod
    def of(
        cls, moments: Moments, block: Block, outcome: Outcome, transform: Transform, **more: Any
    ) -> Self:
        strata, ranked = outcome.design.strata, "ranks" in transform
        found = contrast_groups(moments.planes, strata, ranked)
        n, total, groups = found.n, found.total, len(found.sums)
        testable = (found.df > 0) & (total > 0)
        df = np.where(testable, found.df, 0) if strata == 1 else testable * 1.0
        score = np.where(testable, found.sums[-1], np.nan)
        if strata == 1:
            explained, residual = found.between + 0 * score, found.within
            chi2 = (n - 1) * explained / total
        elif groups == 2:
            explained, chi2 = score * score / found.pairs, score * score / found.variance
            df *= (found.variance > 0) | transform.normal_model  # which takes noise from all strata
        else:
            explained, chi2, df = _in_several_dimensions(moments, found.sums, strata, ranked)
            explained[~testable | (df == 0)] = chi2[~testable | (df == 0)] = np.nan
            df *= testable
        if strata > 1:
            residual = found.within + (found.between - np.where(explained >= 0, explained, 0))
            residual[residual < PERFECT * total] = 0
            score = score if groups > 2 or not ranked else np.where(df > 0, score, np.nan)
        return cls(
            block=block,
            outcome=outcome,
            transform=transform,
            n=n,
            df=df,
            chi2=chi2,
            score=score,
            variance=found.variance,
            information=found.variance if outcome.design.small_strata else found.information,
            spread=found.pairs if ranked else found.pairs * n,
            explained=explained,
            residual=residual,
            residual_df=n - found.strata - df,
            unit=moments.unit,
            moments=moments,
            sums=found.sums,
            total=total,
            **more,
        )

    @property
    def ranked(self) -> bool:
        return "ranks" in self.transform

    def class_sizes(self, columns: Array) -> Array:
        return np.asarray(self._sizes(columns).sum(axis=1))

    def _sizes(self, columns: Array) -> Array:
        """Shaped (groups, strata, columns)."""
        shape = self.outcome.design.strata, len(self.sums), len(columns)
        return self.moments.n.take(columns, axis=1).reshape(shape).swapaxes(0, 1)

    def class_variances(self, columns: Array | slice) -> tuple[Array, Array]:
        if self.outcome.design.strata == 1:
            parts, df = mean_variances(self.moments.planes[: SQUARES + 1, :, columns])
            return parts, df
        columns = np.arange(len(self.n))[columns]
        sizes, pairs = self._sizes(columns), (self.spread / self.n)[columns]
        stratum = np.maximum(sizes.sum(axis=0), 1)
        shares = (sizes[::-1] / stratum) ** 2 / pairs
        squares = self._residuals(columns).planes[SQUARES]
        imperfect = self.residual[columns] > 0
        squares = squares.reshape(sizes.shape[1], 2, -1).swapaxes(0, 1) * imperfect
        parts, df = sandwich(shares, 1 - 1 / stratum - shares, squares, sizes)
        return parts / pairs, df

    def _effects(self, columns: Array) -> Array:
        """The groups' coefficients in the linear model, up to a constant: (groups, columns)."""
        sums, sizes = self.sums.take(columns, axis=1), self._sizes(columns)
        if len(sums) == 2:
            return np.array([0 * sums[0], (self.score / self.spread * self.n)[columns]])
        return _solved(whitened(cumulative_squares(sizes).sum(axis=0)[:, :, None, :, None]), sums)

    def _residuals(self, columns: Array) -> Moments:
        """Each stratum's and group's moments about its fitted value."""
        if (strata := self.outcome.design.strata) == 1:
            return self.moments.central(columns)
        moments = self.moments.take(columns)
        sizes, effects = self._sizes(columns), self._effects(columns)[:, None]
        means = moments.means.reshape(strata, len(sizes), -1).transpose(1, 0, 2)
        levels = (sizes * (means - effects)).sum(axis=0) / np.maximum(sizes.sum(axis=0), 1)
        return moments.about((levels + effects).transpose(1, 0, 2).reshape(moments.n.shape))

    def model_doubt(self, columns: Array, pooled: bool) -> Array:
        residuals, doubt = self._residuals(columns).planes, np.empty(len(columns))
        if self.outcome.design.strata > 1:
            by_stratum = residuals.reshape(len(residuals), -1, len(self.sums), len(columns))
            residuals = by_stratum.sum(axis=1)
        whole, rows = self._by_stratum(columns).planes, self.residual_df[columns] + 1
        judge_groups(residuals, whole, rows, pooled, np.zeros((2, 7)), doubt)
        left = np.flatnonzero(doubt < 1)
        if len(left := left[self._may_tie(columns[left])]):
            sd = (np.sqrt(self.residual / self.residual_df) * self.unit)[columns[left]]
            doubt[left] = np.maximum(doubt[left], self._coarseness(columns[left], sd))
        return doubt

    def _coarseness(self, columns: Array, sd: Array) -> Array:
        return coarseness(self.block, columns, sd)

    def _may_tie(self, columns: Array) -> Array:
        return self.block.may_tie(columns)

    def _by_stratum(self, columns: Array) -> Moments:
        return self.moments.central(columns, self.outcome.design.strata)

    def null_shape(self, columns: Array) -> NullShape:
        central = self._by_stratum(columns)
        if self.ranked:
            numbers = of_ranks(central.n, central.planes[SQUARES])
        else:
            numbers = of_values(central, self._may_tie(columns))
        return NullShape.of(numbers, of_levels(self._sizes(columns)))

    def untied(self, columns: Array) -> Array:
        plain = self.ranked and self.outcome.design.strata == 1
        return np.asarray(plain & (tied_share(self.n[columns], self.total[columns]) < UNTIED))

    def outliers(self) -> Array:
        outcome = self.outcome
        if self.ranked or outcome.design.strata > 1 or len(outcome.values) < _OUTLIER_ROWS:
            return super().outliers()
        limit = _OUTLIER * self.total**2
        columns = np.flatnonzero(
            (_CENTRING * self.moments.planes[FOURTHS].sum(axis=0) > limit) & (self.df == 1)
        )
        fourths = self._by_stratum(columns).planes[FOURTHS, 0] if len(columns) else 0
        return np.asarray(columns[fourths > limit[columns]])

    def separation(self) -> Array | None:
        strata = self.outcome.design.strata
        found = contrast_groups(self._value_moments().planes, strata, False)
        explained = found.between if len(found.sums) > 2 else found.sums[1] ** 2 / found.pairs
        return np.asarray(explained / (found.within + np.maximum(found.between - explained, 0)))

    def _value_moments(self) -> Moments:
        return self.block.plain_sums(self.outcome)

    def _numbers(self, columns: Array) -> Histograms:
        """In the units of the sums, but without van Elteren's weights."""
        if self.ranked:
            return self.block.rank_histograms(columns, self.outcome.design)
        return self.block.in_units(self.moments).histograms(columns, self.outcome.design)

    def _histograms(self, columns: Array) -> Histograms:
        found = self._rank_histograms(columns, self._numbers)
        return found.over_sizes() if self.ranked and self.outcome.design.strata > 1 else found

    def samples(self, columns: Array) -> Samples | None:
        if self.ranked or len(self.moments.n) != 2:
            return None
        places = np.flatnonzero(~self._may_tie(columns))
        columns = columns[places]
        if not len(places) or (values := self._values(columns)) is None:
            return None
        pivot, drawn, total = (
            self.moments.planes[plane, 1].take(columns) for plane in (PIVOT, N, TOTAL)
        )
        n, squares, score = self.n[columns], self.total[columns], self.score[columns]
        return Samples(places, *values, n, pivot + (total - score) / drawn, squares, drawn, score)

    def rank_samples(self, columns: Array) -> tuple[Array, Array]:
        if not self.ranked or len(self.moments.n) != 2:
            return super().rank_samples(columns)
        n = self.n[columns]
        few_ties = tied_share(n, self.total[columns]) < _FEW_TIES
        places = np.flatnonzero(few_ties & (n == len(self.outcome.values)))
        return places, self.moments.n[1, columns[places]]

    def _values(self, columns: Array) -> tuple[Array, Array] | None:
        """A matrix that holds those columns in the units of the sums, and their places in it."""
        return self.block.in_units(self.moments).holding(columns)

    def groupings(self, columns: Array) -> tuple[Histograms, Array]:
        return self._histograms(columns), self._sizes(columns)[:, 0]

    def directions(self, columns: Array) -> list[Margins]:
        sums, sizes = self.sums.take(columns, axis=1), self._sizes(columns)
        if len(sums) == 2:
            scores, variance = np.broadcast_to([[0.0], [1.0]], sums.shape), self.variance[columns]
        elif sizes.shape[1] == 1:  # two groups have rows
            scores = 1.0 * ((sizes[:, 0] > 0).cumsum(axis=0) > 1)
            variance = (scores * sums).sum(axis=0) ** 2 / self.chi2[columns]
        else:
            scores = _solved(self._contrasts(columns, False), sums)
            variance = self.chi2[columns]
        groups = histograms_of_groups(scores, sizes)
        return [Margins(self._histograms(columns), groups, (scores * sums).sum(axis=0), variance)]

    def _contrasts(self, columns: Array, model: bool) -> Array:
        moments = Moments(self.moments.planes[: SQUARES + 1, :, columns])
        return _contrasts(moments, self.outcome.design.strata, self.ranked, model)

    def term(self, columns: Array) -> Term:
        design = self.outcome.design
        if self.ranked:
            return rank_term(self.block, columns, self._sizes(columns).sum(axis=0), design)
        return value_term(self.block, columns, self.moments, design)

    def forms(self) -> Iterator[QuadraticForm]:
        model = self.transform.normal_model
        for df, columns in self.by_df():
            left, total = self.residual_df[columns], self.total[columns]
            if len(self.sums) == 2:
                variances = self.information if self.transform.likelihood else self.variance
                variance = variances[columns]
                variance = total * (self.spread / self.n)[columns] / left if model else variance
                contrasts = [{(0, 0): -(variance**-0.5)}]
            elif self.outcome.design.strata == 1:
                factor = (left if model else self.n[columns] - 1) / total
                contrasts = between_classes(self._sizes(columns)[:, 0], factor)
            elif df <= MOST_CONTRASTS:
                factor = np.sqrt(left / total) if model else np.ones(len(columns))
                contrasts = as_contrasts(
                    self._contrasts(columns, model) * factor[:, None, None, None], df
                )
            else:
                continue
            scores, _, rounding = self.term(columns)
            form = QuadraticForm(columns, [scores], contrasts, df, 1 / left if model else None)
            form.rounding = None if rounding is None else [rounding]
            yield form if not model or left.all() else form.take(np.flatnonzero(left))


def _contrasts(moments: Moments, strata: int, ranked: bool, model: bool) -> Array:
    """Of the cumulative sums: whitened as in a linear model, or else under permutations."""
    sizes = moments.n.reshape(strata, -1, moments.n.shape[1]).transpose(1, 0, 2)
    groups, n = cumulative_squares(sizes), sizes.sum(axis=0)
    if model:
        return whitened(groups.sum(axis=0)[:, :, None, :, None])
    squares = moments.merged(strata).within / ((n + 1) ** 2 if ranked else 1)
    return whitened(permutation_covariances(groups, squares[:, :, None, None], n))


def _whitened_sums(contrasts: Array, sums: Array) -> Array:
    return np.asarray(np.einsum("cdk,kc->cd", contrasts[..., 0], sums.cumsum(axis=0)[:-1]))


def _solved(contrasts: Array, sums: Array) -> Array:
    """A score for each group, along which the sums fit best."""
    by_cut = np.einsum("cdk,cd->kc", contrasts[..., 0], _whitened_sums(contrasts, sums))
    return np.vstack([by_cut[::-1].cumsum(axis=0)[::-1], np.zeros(sums.shape[1])])


def _in_several_dimensions(moments: Moments, sums: Array, strata: int, ranked: bool) -> Array:
    """Rows: a linear model's explained squares, the permutation chi-squared, and its df."""
    out, size = np.zeros((3, sums.shape[1])), max(SQUARE_CELLS // (strata * len(sums) ** 2), 1)
    for first in range(0, sums.shape[1], size):
        span = slice(first, first + size)
        piece = Moments(moments.planes[: SQUARES + 1, :, span])
        for model in (False,) if ranked else (False, True):
            contrasts = _contrasts(piece, strata, ranked, model)
            out[int(not model), span] = (_whitened_sums(contrasts, sums[:, span]) ** 2).sum(axis=1)
            out[2, span] = rank_of(contrasts)
    return out


def class_sums(block: Block, outcome: Outcome, transform: Transform) -> GroupSums:
    moments = block.rank_sums(outcome) if "ranks" in transform else block.moments(outcome)
    return GroupSums.of(moments, block, outcome, transform)


def outcome_on_own_rows(block: Block, columns: Array, n: Array, y: Array) -> tuple[Block, Array]:
    """y as a block: once whole, and then on the rows of each column with gaps; and their places."""
    gaps = n[columns] < len(y)
    values = block.take(columns[gaps]).values if gaps.any() else np.empty((len(y), 0))
    copies = np.column_stack([y, np.where(values == values, y[:, None], np.nan)])
    return Block(copies, range(copies.shape[1])), gaps.cumsum() * gaps
