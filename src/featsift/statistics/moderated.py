"""Smyth's (2004) moderated t: each variance is shrunk towards a prior fitted to all columns."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.special import digamma, polygamma

from .._data.blocks import Block, ColumnKind
from .._data.outcome import Outcome, OutcomeKind
from .._kernels.jit import Array
from .._linear.forms import QuadraticForm
from .._linear.sums import Sums
from .._null.methods import ASYMPTOTIC
from .._null.permutation.arrangements import log_arrangements
from .._null.refinement import is_small, refine
from .._null.tails import Tails
from .._null.textbook import Alternative, log_textbook
from .base import Each, Measures, Statistic
from .means import PooledT

_CERTAIN = 1e12  # degrees of freedom that stand for infinity
_RESOLVED = math.log(1e6)  # with fewer arrangements, permutations cannot stand in for the model


def _deviations(outcome: Outcome, block: Block) -> Array:
    """Of every column that has residuals, even if it is constant or lacks a class."""
    sums = PooledT().summarise(block, outcome)
    compares = (sums.spread > 0) & (sums.spread < np.inf)  # then the class takes one df
    df = sums.residual_df + sums.df - compares
    return np.array([np.sqrt(np.nan_to_num(sums.residual) / df) * sums.unit, df])[:, df > 0]


def _inverse_trigamma(value: float) -> float:
    """Newton's method on the reciprocal, which is nearly linear."""
    x = 0.5 + 1 / value
    for _ in range(100):
        trigamma = polygamma(1, x)
        change = trigamma * (1 - trigamma / value) / polygamma(2, x)
        x += change
        if abs(change) < 1e-12 * x:
            break
    return float(x)


@dataclass(frozen=True)
class ModeratedT(PooledT):
    """limma's moderated t. Covariates and strata enter the model as in ``~ batch + group``.

    It pools variances across columns, so they should share their units, as log expression does.
    `prior_df` and `prior_variance` are estimated unless both are given.

    Examples
    --------
    >>> import featsift
    >>> X = [[1.0, 2.0, 4.0], [1.2, 3.0, 1.0], [2.0, 2.5, 3.0], [2.1, 2.0, 2.0]]
    >>> featsift.score(X, [0, 0, 1, 1], "moderated_t").round(1)
    array([ 4.8, -0.5,  0. ])
    """

    prior_df: float | None = None
    prior_variance: float | None = None
    # No test has more degrees of freedom than all columns together.
    _most_df: float = field(default=np.inf, repr=False, compare=False, kw_only=True)
    # Of a fitted prior, whose variance might otherwise be out of range.
    _unit: float = field(default=1.0, repr=False, compare=False, kw_only=True)
    name = "moderated_t"

    def first_pass(self, each: Each, outcome: Outcome) -> Statistic:
        if (self.prior_df is None) != (self.prior_variance is None):
            raise ValueError("Give both prior_df and prior_variance, or neither.")
        if self.prior_df is not None:
            return self
        deviations, df = np.hstack(list(each(partial(_deviations, outcome))))
        if len(df) < 2 or not deviations.any():
            return replace(self, prior_df=0.0, prior_variance=0.0)
        unit = float(np.median(deviations[deviations > 0]))
        variances = (deviations / unit) ** 2
        variances = np.maximum(variances, 1e-5 * (np.median(variances) or variances.mean()))
        logs = np.log(variances) - digamma(df / 2) + np.log(df / 2)
        excess = logs.var(ddof=1) - polygamma(1, df / 2).mean()
        prior_df, variance = _CERTAIN, float(variances.mean())
        if excess > 1 / _CERTAIN:
            half = _inverse_trigamma(excess)
            prior_df, variance = 2 * half, float(np.exp(logs.mean() + digamma(half)) / half)
        return replace(
            self, prior_df=prior_df, prior_variance=variance, _most_df=df.sum(), _unit=unit
        )

    def _prior(self, sums: Sums) -> tuple[float, Array | float]:
        """Its degrees of freedom, and its squares in the sums' unit."""
        df = min(self.prior_df or 0.0, _CERTAIN)
        return df, np.square(math.sqrt(df * (self.prior_variance or 0.0)) * self._unit / sums.unit)

    def _variance(self, sums: Sums) -> Array:
        df, squares = self._prior(sums)
        return np.asarray(
            (squares + sums.residual) / (df + sums.residual_df) * sums.n / sums.spread
        )

    def _df(self, sums: Sums) -> Array:
        return np.minimum(sums.residual_df + self._prior(sums)[0], self._most_df)

    def _fits(self, kind: ColumnKind, outcome: OutcomeKind) -> bool:
        return Statistic._fits(self, kind, outcome)

    def _refine(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        log_p: Array,
        alternative: Alternative,
    ) -> Tails:
        """With rows enough, a column whose ordinary t needs a larger p-value gets at least that."""
        tails, sums = Tails.of(log_p, ASYMPTOTIC), measures.details
        if log_arrangements(outcome) < _RESOLVED:
            return tails
        value = np.where(
            is_small(log_p, alternative), np.copysign(sums.model_statistic(), sums.score), np.nan
        )
        ordinary = log_textbook(value, sums.df, sums.residual_df, alternative)
        refined = refine(sums, ordinary, alternative)
        refined.log_p[~(refined.log_p > ordinary)] = np.nan
        return tails.at_least(refined)

    def _sum_forms(self, sums: Sums, listed: bool, level: float | None) -> Iterator[QuadraticForm]:
        """Those of the ordinary t, with the prior's squares added to the residual ones."""
        (prior_df, prior), total = self._prior(sums), sums.explained + sums.residual
        for form in super()._sum_forms(sums, True, level):
            assert form.curvature is not None
            df = 1 / form.curvature + prior_df
            root = np.sqrt(df * form.curvature * (total / (prior + total))[form.columns])
            observed = None if form.observed is None else form.observed * root
            contrast = {(0, 0): form.contrasts[0][0, 0] * root}
            yield replace(form, contrasts=[contrast], curvature=1 / df, observed=observed)
