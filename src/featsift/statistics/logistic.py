"""The score test of logistic regression, from one fit of the null model."""

from dataclasses import dataclass, replace

import numpy as np

from .._data.design import UntestableDesign
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._linear.likelihood import LikelihoodSums, LogisticFit, null_fit
from .._linear.sums import ExchangeableSums, Sums
from .._linear.transform import Transform
from .base import Measures, Statistic
from .linear import LinearStatistic, is_scan


@dataclass(frozen=True)
class _Logistic(LinearStatistic):
    name = "logistic"

    def prepare(self, outcome: Outcome) -> None:
        design = outcome.design
        if design.covariates is None or design.small_strata:
            return
        if outcome.derived(LogisticFit).variances.sum() < 1e-6:
            raise UntestableDesign(
                "The covariates separate y's classes, and leave nothing to test. Use fewer."
            )


@dataclass(frozen=True)
class Logistic(_Logistic):
    """The score test z for adding a column to a logistic model of the covariates.

    Its effect is the log odds ratio per unit, by Firth's method if the column separates the
    classes. A column is tested on its own rows. Strata of under ten rows on average, such as pairs,
    are conditioned on. A categorical column gets the score chi-squared of all its levels.
    """

    transform = Transform("values", "levels", likelihood=True)
    columns = ("numeric", "categorical")

    def for_categories(self) -> Statistic:
        return _LogisticLevels()

    def finish(self, sums: Sums) -> Measures:
        assert isinstance(sums, LikelihoodSums | ExchangeableSums)
        z = sums.score / np.sqrt(sums.information)
        return Measures(z, sums.n, np.abs(z))

    def compared(self, measures: Measures) -> Array:
        return np.asarray(measures.statistic * np.abs(measures.statistic))

    def _for_report(self, measures: Measures) -> Measures:
        if not isinstance(sums := measures.details, LikelihoodSums | ExchangeableSums):
            return measures
        z = sums.score / np.sqrt(sums.information)
        whole = sums.whole if isinstance(sums, LikelihoodSums) else None
        effect, stderr = null_fit(sums.outcome).effects(
            sums.block, z, sums.information, whole=whole
        )
        return replace(measures, effect=effect, stderr=stderr)

    def _streams(self, outcome: Outcome) -> bool:
        return is_scan(outcome) and self._built_in("measure")


@dataclass(frozen=True)
class _LogisticLevels(_Logistic):
    transform = Transform("levels", "levels", likelihood=True)
    columns = ("categorical",)
    signed = False

    def finish(self, sums: Sums) -> Measures:
        return Measures(sums.chi2, sums.n, sums.chi2)
