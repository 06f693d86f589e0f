"""Statistics of means within classes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._data.summaries import Moments
from .._kernels.jit import Array
from .._kernels.sums.finish import compare_means
from .._linear.forms import Scale, SumForm, between_classes
from .._null import sound
from .._null.textbook import Alternative, log_f, log_student
from ._record import Measures, Standardised, Statistic

_EPS = np.finfo(np.float64).eps


def centred_scores(
    block: Block, columns: Array, moments: Moments
) -> tuple[Array, Array, Array, Array]:
    """Some columns less a number near their mean; what remains of the mean; the sum of squares
    about it; and how far a value may be from the one that it stands for.

    Whole numbers stay whole, so that they sum exactly in narrow lanes, and stand for themselves.
    """
    unit = np.broadcast_to(moments.unit, block.width)[columns]
    origin, mean, between, within, n, _ = moments.split()[:, columns]
    squares = between + within
    grid = np.ldexp(1.0, np.frexp(np.sqrt(squares / n))[1] - 1)
    centre = origin + np.rint(mean / grid) * grid

    scores = block.in_units(moments).scores(columns, np.float64)
    rounding = _EPS / 2 * (np.abs(centre) + np.sqrt(squares))
    if not isinstance(scores, np.ndarray):  # sparse columns lie near zero already
        return scores, origin + mean, squares, rounding
    large = np.flatnonzero(np.abs(centre) > 1024 * grid)  # elsewhere rounding is negligible
    values = scores[:, large]
    whole = ~(np.abs(values - np.rint(values)) > 0).any(axis=0)
    rounding[large[whole & (np.abs(centre[large]) < 2**52) & (unit[large] == 1)]] = 0
    scores -= centre
    return scores, mean - (centre - origin), squares, rounding


@dataclass(frozen=True)
class _TwoMeans(Standardised):
    summary = "values"
    block_cells = 2**23
    doubt_below = 0.004  # the check has to read those columns again

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        moments, out = block.moments(outcome), np.empty((7, block.width))
        compare_means(*moments[:4], self.pooled, out)
        out[3:5] *= moments.unit
        return Measures(
            out[0], out[1], out[2], out[3], out[4], (out[5], moments, out[6]), moments.n
        )

    def check(self, block: Block, outcome: Outcome) -> None:
        block.moments(outcome)

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array:
        return log_student(measures.statistic, measures.details[0], alternative)

    def in_doubt(self, measures: Measures, log_p: Array) -> Array:
        """Where one class varies far more, rare values or outliers may mislead either way."""
        uneven = (measures.details[2] > 3) & (log_p < np.log(0.1))
        return np.asarray(super().in_doubt(measures, log_p) | uneven)

    def sound_tails(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        columns: Array,
        alternative: Alternative,
    ) -> sound.Tails:
        """The null of the difference of means. Welch's t keeps its own p-value if larger."""
        moments = Moments(*np.array([part[:, columns] for part in measures.details[1][:4]]))
        _, _, between, within, n, _ = moments.split()
        z = np.copysign(
            np.sqrt((n - 1) * between / (between + within)), measures.statistic[columns]
        )
        scores, classes = block.sample(columns, outcome, False), sound.sample_of_sizes(moments.n)
        tails = sound.linear(scores, classes, z, alternative, student=True, welch=not self.pooled)
        if not self.pooled:
            own = log_student(
                measures.statistic[columns], measures.details[0][columns], alternative
            )
            tails.log_p[tails.log_p < own] = np.nan
        return tails


@dataclass(frozen=True)
class PooledT(_TwoMeans):
    """Student's t, which pools the classes' variances. Its effect is the difference of means."""

    name = "pooled_t"

    def forms(self, block: Block, outcome: Outcome, measures: Measures) -> Iterator[SumForm]:
        columns = measures.testable()
        moments = block.moments(outcome)
        scores, _, squares, rounding = centred_scores(block, columns, moments)
        (n0, n1), df = moments.n[:, columns], measures.n[columns] - 2
        contrast = {(0, 0): -np.sqrt(df * (1 / n0 + 1 / n1) / squares)}
        yield SumForm(columns, [scores], [contrast], Scale(self.name), 1 / df, rounding=[rounding])


@dataclass(frozen=True)
class WelchT(_TwoMeans):
    """Welch's t, with a variance for each class. Its effect is the difference of means."""

    name = "t"
    pooled = False

    def forms(self, block: Block, outcome: Outcome, measures: Measures) -> Iterator[SumForm]:
        """With squares taken about the overall mean, the variance is linear in class 0's sum of
        squares, less a multiple of the squared difference. That multiple is the curvature.
        """
        columns = measures.testable()
        moments = block.moments(outcome)
        scores, mean, squares, rounding = centred_scores(block, columns, moments)
        (n0, n1), n = moments.n[:, columns], measures.n[columns]
        w0, w1 = 1 / (n0 * (n0 - 1)), 1 / (n1 * (n1 - 1))
        usual = squares * (n0 * w0 + n1 * w1) / n
        contrast = {(0, 0): -n / (n0 * n1 * np.sqrt(usual))}
        curvature = (w0 / n0 + w1 / n1) * (n0 * n1 / n) ** 2
        form = SumForm(
            columns, [scores], [contrast], Scale(self.name), curvature, rounding=[rounding]
        )
        if (n0 != n1).any():  # in equal classes the squares cancel
            slope = (w0 - w1) / usual
            form.terms.append(scores * scores)
            form.divisor = {(0, 1): slope, (0, 0): -2 * mean * slope}
            form.least_divisor = np.minimum(w0, w1) * squares / usual
            form.rounding = [rounding, 2 * rounding * np.sqrt(squares / np.minimum(n0, n1))]
        yield form


@dataclass(frozen=True)
class F(Statistic):
    """The F of a one-way analysis of variance."""

    name = "f"
    outcomes = ("many classes", "two classes")
    signed = False
    summary = "values"
    doubt_below = 0.01
    block_cells = 2**23

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        moments = block.moments(outcome)
        _, _, between, within, n, classes = moments.split()
        f = between / (classes - 1) / (within / (n - classes))
        f[classes < 2] = np.nan
        return Measures(f, n, f, details=(classes - 1, n - classes), sizes=moments.n)

    def sound_tails(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        columns: Array,
        alternative: Alternative,
    ) -> sound.Tails:
        df1, df2 = (df[columns] for df in measures.details)
        q = (df1 + df2) / (1 + df2 / (df1 * measures.statistic[columns]))
        sizes = np.asarray(measures.sizes)[:, columns]
        return sound.within_classes(block.sample(columns, outcome, False), sizes, q, student=True)

    def check(self, block: Block, outcome: Outcome) -> None:
        block.moments(outcome)

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array:
        return log_f(measures.statistic, *measures.details)

    def compared(self, measures: Measures) -> Array:
        return np.asarray(measures.statistic * measures.details[0])

    def scales(self, measures: Measures) -> Iterator[tuple[Scale, Array]]:
        for df, columns in measures.by_df():
            yield Scale(self.name, df, rooted=False, divisor=df), columns

    def forms(self, block: Block, outcome: Outcome, measures: Measures) -> Iterator[SumForm]:
        moments = block.moments(outcome)
        for scale, columns in self.scales(measures):
            scores, _, squares, rounding = centred_scores(block, columns, moments)
            left = measures.details[1][columns]
            contrasts = between_classes(moments.n[:, columns], left / squares)
            yield SumForm(columns, [scores], contrasts, scale, 1 / left, rounding=[rounding])
