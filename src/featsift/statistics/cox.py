"""The score test of Cox's proportional hazards model."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from .._kernels.jit import Array
from .._linear.likelihood import null_fit
from .._linear.sums import Sums
from .._linear.transform import Transform
from .base import Measures
from .linear import LinearStatistic

_Z_95 = ndtri(0.975)


@dataclass(frozen=True)
class Cox(LinearStatistic):
    """The score chi-squared of Cox's model, with Efron's ties. y is a structured (event, time).

    Its effect is the log hazard ratio per unit. Strata get risk sets of their own. With covariates
    it tests the column given their fit. The result also has each `hazard_ratio`, and its Wald
    limits as `interval_low` and `interval_high`.

    Parameters
    ----------
    full_fit : bool
        Whether to fit every column's model in full. By default that is done only where one step
        from the covariates' fit would be several percent off. It changes no p-value.

    Examples
    --------
    >>> import numpy as np, featsift
    >>> y = np.rec.fromarrays([[True, True, False, True, True], [1, 2, 3, 4, 5]])
    >>> featsift.score([[5], [4], [3], [1], [2]], y, "cox").round(2)
    array([2.57])
    """

    full_fit: bool = False
    name = "cox"
    outcomes = ("survival",)
    transform = Transform("values", "levels", likelihood=True)
    signed = sparse = False

    def finish(self, sums: Sums) -> Measures:
        return Measures(sums.chi2, sums.n, sums.chi2)

    def compared(self, measures: Measures) -> Array:
        return measures.statistic

    def _for_report(self, measures: Measures) -> Measures:
        if not isinstance(sums := measures.details, Sums):
            return measures
        effect, stderr = null_fit(sums.outcome).effects(
            sums.block, sums.score / np.sqrt(sums.variance), sums.variance, self.full_fit
        )
        low, high = np.exp(effect - _Z_95 * stderr), np.exp(effect + _Z_95 * stderr)
        return replace(measures, effect=effect, stderr=stderr, interval_low=low, interval_high=high)
