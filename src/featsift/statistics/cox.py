"""The score test of Cox's proportional hazards model."""

from dataclasses import dataclass

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._kernels.sums.survival import cox_scores
from .._null import sound
from .._null.methods import ASYMPTOTIC
from .._null.textbook import Alternative, log_normal
from ._directional import Pair
from ._record import ChiSquared, Measures
from ._sides import layout


def _risk_sets(outcome: Outcome) -> tuple[Array, Array, Array, Array]:
    """The arguments of `cox_scores` that describe the outcome."""
    rows = outcome.order[outcome.places][::-1].copy()
    times, censored = np.divmod(outcome.values[rows], 2)
    strata = np.zeros(len(rows)) if outcome.strata is None else outcome.strata[rows]
    fresh = np.append(True, strata[1:] != strata[:-1])
    starts = np.flatnonzero(fresh | np.append(True, times[1:] != times[:-1]))
    events = np.add.reduceat(1 - censored, starts).astype(np.intp)
    return rows, np.append(starts[1:], len(rows)), events, fresh[starts]


def _martingale_residuals(outcome: Outcome) -> Array:
    """The score is the sum of their products with the column."""
    rows, ends, events, fresh = outcome.derived(_risk_sets)
    starts, residuals, hazard = np.append(0, ends[:-1]), np.empty(len(rows)), 0.0
    at_risk = ends - np.maximum.accumulate(starts * fresh)
    for g in range(len(ends) - 1, -1, -1):
        gone = np.arange(events[g])
        steps = 1 / (at_risk[g] - gone)
        residuals[rows[ends[g] - events[g] : ends[g]]] = (
            1 - hazard - steps @ (1 - gone / max(events[g], 1))
        )
        hazard += steps.sum()
        residuals[rows[starts[g] : ends[g] - events[g]]] = -hazard
        hazard *= not fresh[g]
    return residuals


@dataclass(frozen=True)
class Cox(ChiSquared):
    """The score chi-squared of Cox's model, with Efron's ties. y is a structured (event, time).

    Its effect is the one-step estimate of the log hazard ratio per unit. Strata get risk sets of
    their own.

    Examples
    --------
    >>> import numpy as np, featsift
    >>> y = np.rec.fromarrays([[True, True, False, True, True], [1, 2, 3, 4, 5]])
    >>> featsift.score([[5], [4], [3], [1], [2]], y, "cox").round(2)
    array([2.57])
    """

    name = "cox"
    outcomes = ("survival",)
    adjusts = True

    def prepare(self, outcome: Outcome) -> None:
        if outcome.covariates is not None:
            raise ValueError("'cox' cannot adjust for covariates. Pass categorical ones as strata.")

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        moments = block.moments(outcome)
        origin, mean, _, within, n, _ = moments.split()
        panel = block.in_units(moments).panel
        score, information, size = cox_scores(panel, origin + mean, *outcome.derived(_risk_sets))
        information[~((information > 1e-10 * size) & (within > 0))] = np.nan
        chi2, stderr = score**2 / information, information**-0.5 / moments.unit
        return Measures(
            chi2, n, chi2, score / information / moments.unit, stderr, (np.ones(block.width),)
        )

    def check(self, block: Block, outcome: Outcome) -> None:
        block.moments(outcome)

    def sound_tails(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        columns: Array,
        alternative: Alternative,
    ) -> sound.Tails:
        """The permutation null of the score."""
        by, some = outcome.derived(layout), block.take(columns)
        values = some.in_units(some.moments(outcome)).panel[by.rows]
        residuals = np.where(
            values == values, outcome.derived(_martingale_residuals)[by.rows, None], np.nan
        )
        pair = Pair(values, residuals, by)
        if outcome.strata is not None:
            return pair.tails(pair.z, alternative)
        (a, b), z = pair.samples(), pair.z
        tails = sound.linear(a, b, z, alternative, welch=True)  # it too estimates its own variance
        inflated = np.isnan(tails.log_p) & (z * z < 0.8 * measures.statistic[columns])
        tails.log_p[inflated] = log_normal(z[inflated], alternative)
        tails.method[inflated] = ASYMPTOTIC
        return tails
