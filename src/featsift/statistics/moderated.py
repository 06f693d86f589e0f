"""Smyth's (2004) moderated t: each variance is shrunk towards a prior fitted to all columns."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.special import digamma, polygamma

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._linear.forms import Scale, SumForm
from .._null import sound
from .._null.methods import ASYMPTOTIC
from .._null.textbook import Alternative, log_student
from ._adjusted import Adjusted
from ._least_squares import adjusted_column, fit_columns, residuals_of
from ._nuisance import nuisance, tested
from ._record import Each, Measures, Standardised, Statistic
from .means import PooledT

_CERTAIN = 1e12  # degrees of freedom that stand for infinity
_NOT_NORMAL = 6.0  # Jarque and Bera's statistic at its 5% point


def _variances(outcome: Outcome, block: Block) -> Array:
    _, _, _, left, df1, df2, _, unit = fit_columns(block, outcome)
    return np.array([np.maximum(left, 0) * unit**2 / df2, df2])[:, (df1 > 0) & (df2 > 0)]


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
class ModeratedT(Standardised):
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
    name = "moderated_t"
    adjusts = True

    def first_pass(self, each: Each, outcome: Outcome) -> Statistic:
        if (self.prior_df is None) != (self.prior_variance is None):
            raise ValueError("Give both prior_df and prior_variance, or neither.")
        if self.prior_df is not None:
            return self
        variances, df = np.hstack(list(each(partial(_variances, outcome))))
        if len(df) < 2 or not variances.any():
            return ModeratedT(0.0, 0.0)
        variances = np.maximum(variances, 1e-5 * (np.median(variances) or variances.mean()))
        logs = np.log(variances) - digamma(df / 2) + np.log(df / 2)
        excess = logs.var(ddof=1) - polygamma(1, df / 2).mean()
        if excess <= 1 / _CERTAIN:
            return ModeratedT(_CERTAIN, float(variances.mean()), _most_df=df.sum())
        half = _inverse_trigamma(excess)
        variance = float(np.exp(logs.mean() + digamma(half)) / half)
        return ModeratedT(2 * half, variance, _most_df=df.sum())

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        along, length, found, left, df1, df2, n, unit = fit_columns(block, outcome)
        prior_df = min(self.prior_df or 0.0, _CERTAIN)
        prior, df = prior_df * (self.prior_variance or 0.0) / unit**2, df2 + prior_df
        sd = np.where((df1 > 0) & (df2 > 0), np.sqrt((prior + np.maximum(left, 0)) / df), np.nan)
        t, shrink = along / sd, df / df2 * (found + left) / (prior + found + left)
        details = np.minimum(df, self._most_df), shrink, df
        return Measures(t, n, np.abs(t), along / length + 0 * sd, sd / length, details)

    def check(self, block: Block, outcome: Outcome) -> None:
        block.moments(outcome)

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array:
        return log_student(measures.statistic, measures.details[0], alternative)

    def _plain(self, outcome: Outcome) -> Statistic:
        bare = outcome.strata is None and outcome.covariates is None
        return PooledT() if bare else Adjusted(PooledT(), False)

    def sound_tails(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        columns: Array,
        alternative: Alternative,
    ) -> sound.Tails:
        """The model is trusted, however few the rows, unless a column's residuals belie it."""
        some, tails = block.take(columns), sound.Tails.blank(len(columns))
        errors = residuals_of(
            some.values, np.hstack([outcome.derived(nuisance), outcome.derived(tested)])
        )
        errors /= np.sqrt(np.nanmean(errors**2, axis=0))
        skew, excess = np.nanmean(errors**3, axis=0), np.nanmean(errors**4, axis=0) - 3
        n = measures.n[columns]
        tied = np.fmax.reduce(some.codes.values, axis=0) < n / 2
        odd = np.flatnonzero(tied | ~(n / 6 * (skew**2 + excess**2 / 4) < _NOT_NORMAL))
        if len(odd):
            plain, some = self._plain(outcome), some.take(odd)
            own = plain.measure(some, outcome)
            found = plain.sound_tails(some, outcome, own, np.arange(len(odd)), alternative)
            assert found is not None
            trusted = np.isnan(found.log_p)
            found.log_p[trusted] = np.asarray(plain.log_pvalue(own, alternative))[trusted]
            found.method[trusted] = ASYMPTOTIC
            found.log_p[found.log_p < self.log_pvalue(measures, alternative)[columns[odd]]] = np.nan
            tails.fill(odd, found)
        return tails

    def exchangeable(self, block: Block, j: int, outcome: Outcome) -> Array:
        column = block.column(j).astype(np.float64)
        return np.asarray(adjusted_column(column, outcome) * np.fmax.reduce(np.abs(column)))

    def forms(self, block: Block, outcome: Outcome, measures: Measures) -> Iterator[SumForm]:
        """Those of the ordinary t, with the prior's squares added to the residual ones."""
        plain, (_, shrink, df) = self._plain(outcome), measures.details
        for form in plain.forms(block, outcome, plain.measure(block, outcome)):
            contrast = {(0, 0): form.contrasts[0][0, 0] * np.sqrt(shrink[form.columns])}
            yield replace(
                form, contrasts=[contrast], curvature=1 / df[form.columns], scale=Scale(self.name)
            )
