"""Statistics of means within classes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri_exp, stdtrit

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._kernels.tails.welch import welch_criticals
from .._linear.forms import QuadraticForm
from .._linear.groups import GroupSums
from .._linear.sums import ExchangeableSums, Sums
from .._linear.transform import Transform
from .._null.methods import ASYMPTOTIC, RESCALED
from .._null.model import critical_ratio
from .._null.permutation.stepdown import Scale
from .._null.refinement import TINY, refine
from .._null.tails import Tails
from .._null.textbook import Alternative, log_student
from .base import Measures
from .linear import LinearStatistic, where_tested

_SMALL_CLASS = 30  # rows; a smaller class's variance is too uncertain to make a p-value smaller
_SKEWED = 0.15  # the share by which t's variance moves at the critical value
_UNCHECKED = 3.8  # a t squared below this has a p-value above 0.05
_UNPOOLED = math.log(0.3)  # with a design, p-values below this get each class's own variance


@dataclass(frozen=True)
class PooledT(LinearStatistic):
    """Student's t, which pools the classes' variances. Its effect is the difference of means."""

    name = "pooled_t"
    transform = Transform("values", "levels")
    block_cells = 2**24

    def _variance(self, sums: Sums) -> Array:
        """Of the difference of means, in the sums' unit."""
        return np.asarray(sums.residual / sums.residual_df * sums.n / sums.spread)

    def finish(self, sums: Sums) -> Measures:
        difference, stderr = sums.score / sums.spread * sums.n, np.sqrt(self._variance(sums))
        t = difference / stderr
        unit = where_tested(t, np.asarray(sums.unit))
        return Measures(t, sums.n, np.abs(t), difference * unit, stderr * unit)

    def compared(self, measures: Measures) -> Array:
        return np.asarray(measures.statistic * np.abs(measures.statistic))

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array | None:
        if not isinstance(sums := measures.details, Sums):
            return None
        return log_student(measures.statistic, self._df(sums), alternative)

    def _df(self, sums: Sums) -> Array:
        return sums.residual_df


@dataclass(frozen=True)
class WelchT(PooledT):
    """Welch's t, with a variance for each class. Its effect is the difference of means.

    With strata or covariates the statistic is the linear model's, and the default p-value still
    gives each class its own variance.
    """

    name = "t"

    def _variance(self, sums: Sums) -> Array:
        return sums.unpooled.variance if sums.outcome.design.plain else super()._variance(sums)

    def _df(self, sums: Sums) -> Array:
        return sums.unpooled.df if sums.outcome.design.plain else sums.residual_df

    def _refine(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        log_p: Array,
        alternative: Alternative,
    ) -> Tails:
        """With a small class, the p-value is at least the pooled test's default one."""
        sums: Sums = measures.details
        tails, small = Tails.of(log_p.copy(), ASYMPTOTIC), np.zeros(len(log_p), bool)
        if sums.outcome.design.plain:
            small = sums.unpooled.fewest < _SMALL_CLASS
        else:
            columns, unpooled = _unpooled_pvalues(sums, log_p, alternative)
            differs = np.abs(unpooled - log_p[columns]) > 1e-9
            tails.fill(columns[differs], Tails.of(unpooled[differs], RESCALED))
            small[columns] = sums.class_sizes(columns).min(axis=0) < _SMALL_CLASS
        if not small.all():
            larger = np.where(small, np.nan, tails.log_p)
            tails = tails.at_least(
                refine(sums, larger, alternative, studentised=True, floors=larger)
            )
        if small.any():
            tails = tails.at_least(self._pooled_pvalues(measures, small, tails.log_p, alternative))
        return tails

    def _pooled_pvalues(
        self, measures: Measures, small: Array, log_p: Array, alternative: Alternative
    ) -> Tails:
        """Those that may exceed `log_p`. A pooled t that is the greater has the smaller p-value."""
        sums: Sums = measures.details
        squares, pooled = sums.model_statistic(), np.full(len(small), np.nan)
        outcome = sums.outcome
        if outcome.design.plain and alternative == "two-sided" and len(outcome.values) > TINY:
            small = small & ((squares < measures.statistic**2) | (squares > _UNCHECKED))
        columns = np.flatnonzero(small)
        t = np.copysign(np.sqrt(squares[columns]), sums.score[columns])
        pooled[columns] = log_student(t, sums.residual_df[columns], alternative)
        tails = refine(sums, pooled, alternative, outliers=False, floors=log_p)
        tails.log_p[tails.log_p < log_p + 1e-9] = np.nan
        return Tails(tails.log_p, np.where(tails.method == ASYMPTOTIC, RESCALED, tails.method))

    def _discounts(self, measures: Measures) -> Array | None:
        """Permutations of the linear model's t take the classes to vary alike."""
        if not isinstance(sums := measures.details, Sums) or sums.outcome.design.plain:
            return None
        log_p, discounts = np.asarray(self.log_pvalue(measures, "two-sided")), np.ones(len(sums.n))
        columns, unpooled = _unpooled_pvalues(sums, log_p, "two-sided")
        ratios = ndtri_exp(unpooled - math.log(2)) / ndtri_exp(log_p[columns] - math.log(2))
        discounts[columns] = np.fmin(ratios * ratios, 1)
        return discounts

    def _critical(self, sums: ExchangeableSums, columns: Array, z: float) -> Array:
        critical = super()._critical(sums, columns, z)
        if not sums.outcome.design.plain:
            return critical
        if len(skewed := np.flatnonzero(sums.null_shape(columns).skew * z > _SKEWED)):
            numbers, sizes = sums.groupings(columns[skewed])
            df = (1 / sizes).sum(axis=0) ** 2 / (1 / (sizes * sizes * (sizes - 1))).sum(axis=0)
            normal = (stdtrit(df, ndtr(-z)) / z) ** 2  # how far a normal column's t strays
            critical[skewed] = welch_criticals(numbers, sizes.min(axis=0), z) / normal
        return critical

    def _sum_forms(self, sums: Sums, listed: bool, level: float | None) -> Iterator[QuadraticForm]:
        if not sums.outcome.design.plain:
            yield from super()._sum_forms(sums, listed, level)
        elif isinstance(sums, GroupSums) and sums.transform == self.transform:
            columns = np.flatnonzero((sums.df > 0) & (sums.moments.n.min(axis=0) > 1))
            form = _welch_form(sums, columns)
            if level is not None:
                form.critical_ratio = critical_ratio(
                    partial(self._critical, sums, columns), 1, level
                )
            yield form


def _unpooled_pvalues(sums: Sums, log_p: Array, alternative: Alternative) -> tuple[Array, Array]:
    """The columns whose pooled log p-values are of any interest, and their unpooled ones."""
    columns = np.flatnonzero(log_p < _UNPOOLED)
    variance, df, _ = sums.satterthwaite(columns)
    t = (sums.score / sums.spread * sums.n)[columns] / np.sqrt(variance)
    return columns, log_student(t, df, alternative)


def _welch_form(sums: GroupSums, columns: Array) -> QuadraticForm:
    """With squares taken about the overall mean, the variance is linear in class 0's sum of
    squares, less a multiple of the squared difference. That multiple is the curvature.
    """
    (scores, mean, rounding), squares = sums.term(columns), sums.total[columns]
    assert rounding is not None
    (n0, n1), n = sums.moments.n[:, columns], sums.n[columns]
    w0, w1 = 1 / (n0 * (n0 - 1)), 1 / (n1 * (n1 - 1))
    usual = squares * (n0 * w0 + n1 * w1) / n
    contrast = {(0, 0): -n / (n0 * n1 * np.sqrt(usual))}
    curvature = (w0 / n0 + w1 / n1) * (n0 * n1 / n) ** 2
    form = QuadraticForm(columns, [scores], [contrast], 1, curvature, rounding=[rounding])
    if (n0 != n1).any():  # in equal classes the squares cancel
        slope = (w0 - w1) / usual
        form.terms, form.squared = [*form.terms, scores * scores], True
        form.divisor = {(0, 1): slope, (0, 0): -2 * mean * slope}
        form.least_divisor = np.minimum(w0, w1) * squares / usual
        form.rounding = [rounding, 2 * rounding * np.sqrt(squares / np.minimum(n0, n1))]
    return form


@dataclass(frozen=True)
class F(LinearStatistic):
    """The F of a one-way analysis of variance."""

    name = "f"
    transform = Transform("values", "levels")
    outcomes = ("many classes", "two classes")
    signed = False
    block_cells = 2**24

    def finish(self, sums: Sums) -> Measures:
        f = sums.model_statistic() / sums.df
        return Measures(f, sums.n, f)

    def compared(self, measures: Measures) -> Array:
        return np.asarray(measures.statistic * (1 if measures.df is None else measures.df))

    def _scale(self, df: int) -> Scale:
        return Scale(self.name, df, divisor=df)
