"""Smyth's (2004) moderated t and F: variances are shrunk towards a prior fitted to all columns."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from .._data.blocks import Block
from .._data.header import ColumnKind
from .._data.outcome import Outcome, OutcomeKind, Versus
from .._kernels.jit import Array
from .._linear.column_models import ColumnModel, fit_column_models, fit_contrasts
from .._linear.forms import QuadraticForm
from .._linear.summarise import summarise
from .._linear.sums import Sums
from .._linear.variance_prior import CERTAIN, Prior, fit_prior
from .._null.methods import ASYMPTOTIC
from .._null.permutation.arrangements import log_arrangements
from .._null.refinement import is_small
from .._null.tails import Tails
from .._null.textbook import Alternative, log_f, log_student, log_textbook
from .base import Each, Measures, Statistic
from .correlations import Pearson
from .linear import LinearStatistic, where_tested
from .means import F, PooledT

_RESOLVED = math.log(1e6)  # with fewer arrangements, permutations cannot stand in for the model


@dataclass
class _ModeratedMeasures(Measures):
    total_df: Array = field(kw_only=True)  # of the moderated variance


def _deviations(outcome: Outcome, trend: bool, block: Block) -> Array:
    """The arguments of `fit_prior`, for the columns that have residuals."""
    model = fit_column_models(block, outcome)
    deviations = np.sqrt(np.nan_to_num(model.residual) / model.residual_df) * model.unit
    means = [model.mean * model.unit] if trend else []
    return np.array([deviations, model.residual_df, *means])[:, model.residual_df > 0]


def _is_resolved(outcome: Outcome) -> bool:
    """A column may set just one class apart, or half of the numbers, so that split must be rare."""
    values = outcome.values
    if outcome.labels is not None:
        split = values == np.bincount(values).argmax()
    elif not (split := values > np.median(values)).any():
        split = values == values.max()
    halves = Outcome(split.astype(np.intp), (False, True), design=outcome.design)
    return log_arrangements(halves) >= _RESOLVED


def _ordinary_test(outcome: Outcome) -> LinearStatistic:
    return Pearson() if outcome.labels is None else F()


def _raised_pvalues(measures: Measures, wanted: Array, alternative: Alternative) -> Tails:
    """The ordinary test's default p-values where they exceed its textbook ones, and else NaN."""
    sums: Sums = measures.details
    value = np.where(wanted, np.copysign(sums.model_statistic(), sums.score), np.nan)
    textbook = log_textbook(value, sums.df, sums.residual_df, alternative)
    tails = _ordinary_test(sums.outcome)._refine(
        sums.block, sums.outcome, measures, textbook, alternative
    )
    tails.log_p[~(tails.log_p > textbook)] = np.nan
    return tails


@dataclass(frozen=True)
class _Moderated(LinearStatistic):
    """Its numbers come from the column's model. The sums serve permutations and small p-values."""

    prior_df: float | None = None
    prior_variance: float | None = None
    trend: bool = False
    _fitted: Prior | None = field(default=None, repr=False, compare=False, kw_only=True)

    def first_pass(self, each: Each, outcome: Outcome) -> Statistic:
        if (self.prior_df is None) != (self.prior_variance is None):
            raise ValueError("Give both prior_df and prior_variance, or neither.")
        if self.prior_df is None:
            columns = np.hstack(list(each(partial(_deviations, outcome, self.trend))))
            return replace(self, _fitted=fit_prior(*columns))
        if not (self.prior_df >= 0 and 0 <= (self.prior_variance or 0) < math.inf):
            raise ValueError("prior_df and prior_variance must be numbers that are not negative.")
        if self.trend:
            raise ValueError("trend=True fits the prior. Leave out prior_df and prior_variance.")
        return self

    @property
    def _prior(self) -> Prior:
        given = min(self.prior_df or 0.0, CERTAIN), math.sqrt(self.prior_variance or 0.0)
        return self._fitted or Prior(*given)

    def _prior_squares(self, model: ColumnModel) -> Array:
        """In the model's unit."""
        df, deviation, trend, _ = self._prior
        factor = 1.0 if trend is None else np.exp(trend(model.mean * model.unit))
        return np.asarray(np.square(math.sqrt(df) * deviation / model.unit) * factor)

    def _moderate(self, block: Block, outcome: Outcome) -> tuple[ColumnModel, Array, Array]:
        """The columns' models, their moderated variances, and the degrees of freedom of those."""
        model = fit_column_models(block, outcome)
        df = model.residual_df + self._prior.df
        squares = model.residual + self._prior_squares(model)
        return model, where_tested(model.explained, squares / np.where(df > 0, df, np.nan)), df

    def summarise(self, block: Block, outcome: Outcome) -> Sums:
        return summarise(block, outcome, _ordinary_test(outcome).transform)

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        sums = self.summarise(block, outcome)
        return replace(self.finish(sums), details=sums)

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
        """With rows enough, a column whose ordinary test needs a larger p-value gets that."""
        tails = Tails.of(log_p, ASYMPTOTIC)
        if not outcome.derived(_is_resolved):
            return tails
        return tails.at_least(_raised_pvalues(measures, is_small(log_p, alternative), alternative))

    def _sum_forms(self, sums: Sums, listed: bool, level: float | None) -> Iterator[QuadraticForm]:
        """Those of the ordinary test, with the prior's squares added to the residual ones."""
        model = fit_column_models(sums.block, sums.outcome)
        total = model.explained + model.residual
        share = total / (total + self._prior_squares(model))
        for form in super()._sum_forms(sums, True, level):
            assert form.curvature is not None
            df = 1 / form.curvature + self._prior.df
            root = np.sqrt(df * form.curvature * share[form.columns])
            observed = None if form.observed is None else form.observed * root
            contrasts = [{key: w * root for key, w in each.items()} for each in form.contrasts]
            yield replace(form, contrasts=contrasts, curvature=1 / df, observed=observed)


def _pairs(outcome: Outcome) -> list[tuple[Array, Outcome]]:
    """The rows and the outcome of each wanted class with the reference."""
    assert isinstance(outcome, Versus)
    pairs = []
    for k in outcome.wanted.tolist():
        rows = np.flatnonzero((outcome.values == k) | (outcome.values == outcome.reference))
        marks = (outcome.values[rows] == k).astype(np.intp)
        pairs.append((rows, Outcome(marks, outcome.pair(k), design=outcome.design.take(rows))))
    return pairs


@dataclass(frozen=True)
class ModeratedT(_Moderated, PooledT):
    """limma's moderated t, of two classes or a numeric outcome.

    Covariates and strata enter the model as in ``~ batch + y``, and the effect is y's coefficient.
    It pools variances across columns, so they should share their units, as log expression does.
    Under `screen_each_class` with a `reference`, all classes share one model.

    Parameters
    ----------
    prior_df, prior_variance : float, optional
        They are estimated unless both are given.
    trend : bool
        Whether the prior variance follows a column's mean, as it does in logarithms of counts.

    Examples
    --------
    >>> import featsift
    >>> X = [[1.0, 2.0, 4.0], [1.2, 3.0, 1.0], [2.0, 2.5, 3.0], [2.1, 2.0, 2.0]]
    >>> featsift.score(X, [0, 0, 1, 1], "moderated_t").round(1)
    array([ 4.8, -0.5,  0. ])
    """

    name = "moderated_t"
    outcomes = ("two classes", "numeric")

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        if isinstance(outcome, Versus):
            return self._measures(block, outcome)
        return super().measure(block, outcome)

    def finish(self, sums: Sums) -> Measures:
        return self._measures(sums.block, sums.outcome)

    def _measures(self, block: Block, outcome: Outcome) -> Measures:
        model, variance, df = self._moderate(block, outcome)
        coefficient, share = model.coefficient, model.variance
        if isinstance(outcome, Versus):
            coefficient, share = fit_contrasts(block, outcome, model)
        stderr = np.sqrt(variance * share)
        t = coefficient / stderr
        unit = where_tested(t, model.unit / (1 if outcome.labels else outcome.unit))
        df = np.minimum(df, self._prior.pooled_df)  # no test has more than all columns together
        t, n, effect, stderr, df = (
            np.broadcast_to(values, t.shape).flatten()
            for values in (t, model.n, coefficient * unit, stderr * unit, df)
        )
        return _ModeratedMeasures(t, n, np.abs(t), effect, stderr, df=1.0 * (t == t), total_df=df)

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array | None:
        if not isinstance(measures, _ModeratedMeasures):
            return None
        return log_student(measures.statistic, measures.total_df, alternative)

    def _refine(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        log_p: Array,
        alternative: Alternative,
    ) -> Tails:
        """A contrast is judged on the rows of its two classes."""
        if not isinstance(outcome, Versus):
            return super()._refine(block, outcome, measures, log_p, alternative)
        raised, small = Tails.blank(len(log_p)), is_small(log_p, alternative)
        for place, (rows, pair) in enumerate(outcome.derived(_pairs)):
            first = place * block.width
            columns = np.flatnonzero(small[first : first + block.width])
            if len(columns) and pair.derived(_is_resolved):
                ordinary = PooledT().measure(block.take(columns).take_rows(rows), pair)
                found = _raised_pvalues(ordinary, small[first + columns], alternative)
                raised.fill(first + columns, found)
        return Tails.of(log_p, ASYMPTOTIC).at_least(raised)


@dataclass(frozen=True)
class ModeratedF(_Moderated, F):
    """limma's moderated F, which tests whether any classes differ. Its options are `ModeratedT`'s.

    Examples
    --------
    >>> import featsift
    >>> X = [[1.0, 2.0], [1.2, 3.0], [2.0, 2.5], [2.1, 2.0], [3.0, 2.2], [3.4, 2.9]]
    >>> featsift.score(X, [0, 0, 1, 1, 2, 2], "moderated_f").round(1)
    array([37.3,  0.3])
    """

    name = "moderated_f"

    def finish(self, sums: Sums) -> Measures:
        model, variance, df = self._moderate(sums.block, sums.outcome)
        f = model.explained / model.df / variance
        return _ModeratedMeasures(f, model.n, f, df=model.df * (f == f), total_df=df)

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array | None:
        if not isinstance(measures, _ModeratedMeasures) or measures.df is None:
            return None
        return log_f(measures.statistic, measures.df, measures.total_df)
