"""Which pairs of a column and one of many outcomes need more than the product of the two.

The default p-value departs from the textbook's where rows vary unequally, and where the two sides'
shapes make the null of their product far from normal.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import stdtrit

from .._data.outcome import Outcome
from .._data.outcomes import Outcomes
from .._data.summaries import SQUARES
from .._kernels.jit import Array
from .._linear.crossed import STANDARDISED, CrossedSums, Rough, Standardised
from .._linear.matched import outcome_doubts
from .._linear.projection import least_squares
from .._linear.shapes import NullShape, of_ranks, of_values
from .._linear.transform import Coding
from .refinement import CHECKED, doubt_of_shape, is_small
from .scaled_residuals import DEVIATIONS
from .sieves import REFINED, Variances, make_sieves
from .textbook import SIGNS, Alternative

# Shares of the critical r^2 that a pair must reach, given what its rough r^2 leaves out: rounding
# to float32, and the rows that only one side has.
_ROUNDED, _GAPS = 0.99, 0.7
# Times the root of a column's share of gaps: twice the most that ranking an outcome again, without
# those rows, takes from a critical r^2 by chance.
_PER_GAP = 1.5
_MOST_GAPS = 0.25  # of the rows. With more, the rough r^2 says too little
_LIGHTEST = 0.1  # the excess kurtosis below normal that any outcome is taken to have


@np.errstate(all="ignore")
def _departures(coding: Coding, refined: bool, outcomes: Outcome) -> tuple[Variances, Array]:
    """From the normal model: unequal variances, and the outcomes whose shape is in doubt."""
    assert isinstance(outcomes, Outcomes)
    design, y = outcomes.design, outcomes.derived(STANDARDISED[coding])
    by_stratum, modelled = refined and design.strata > 1, None
    unequal = ~outcomes.complete | by_stratum
    if refined and design.covariates is not None:
        modelled = outcomes.derived(DEVIATIONS[coding])
        unequal[modelled.unequal] = True
    uneven = np.flatnonzero(unequal)
    present, deviations = ~y.absent[:, uneven], modelled.of(uneven) if modelled else 1.0
    variances = present * deviations**2
    if by_stratum:
        squares = design.totals((y.residuals[:, uneven] / deviations) ** 2)
        variances *= design.expand(squares / np.maximum(design.totals(present), 1))
    variances = np.nan_to_num(variances / variances.mean(axis=0)).astype(np.float32)
    doubted = np.full(len(y.n), refined)
    if refined and coding == "values":
        doubted = (outcomes.derived(outcome_doubts) > 0) | ~outcomes.complete
    return Variances(uneven, variances), doubted


_DEPARTURES = {
    (coding, refined): partial(_departures, coding, refined)
    for coding in ("values", "ranks")
    for refined in (False, True)
}


def _critical_share(p: float, df: float, alternative: Alternative) -> float:
    """The r^2 that has this p-value."""
    t = min(stdtrit(df, min(p / (1 + (alternative == "two-sided")), 0.5)), 0.0)
    return float(t * t / (t * t + df)) if np.isfinite(t) else 1.0


def _lightness(column: Array, outcome: Array, rows: int, q: float, both: bool) -> Array:
    """From two excess kurtoses: a bound on how far a null's critical chi-squared lies below q.

    Only a light tail lowers it: that of a heavy side times a light one or, in a one-sided test,
    the short tail of a skewed null. These are Edgeworth's terms, enlarged to cover the ends of a
    bounded null, such as that of ranks in two or three carriers.
    """
    heavy_x, heavy_y = np.maximum(column, 0), np.maximum(outcome, 0)
    light = (2 * heavy_y + heavy_x * np.maximum(-outcome, _LIGHTEST)) / rows
    skew = 0 if both else np.sqrt(heavy_x * np.maximum(outcome + 1.2, 0) / rows)
    return np.asarray(1 + q * light / 3 + 2 * skew * np.sqrt(q))


@dataclass(frozen=True)
class Search:
    """For the pairs whose p-value may lie `below` a limit. It is what `Outcome.derived` takes."""

    coding: Coding
    below: float
    alternative: Alternative
    refined: bool

    def __call__(self, outcomes: Outcome) -> "Candidates":
        assert isinstance(outcomes, Outcomes)
        return Candidates(self, outcomes)


class Candidates:
    def __init__(self, search: Search, outcomes: Outcomes) -> None:
        y, alternative = outcomes.derived(STANDARDISED[search.coding]), search.alternative
        variances, self._doubted = outcomes.derived(_DEPARTURES[search.coding, search.refined])
        self._search, self._rows = search, len(y.residuals)
        self._df = df = self._rows - outcomes.derived(least_squares).rank - 1
        self._critical = _critical_share(search.below, df, alternative)
        # A large textbook p-value is never replaced, which bounds how far any shape can reach.
        checked = np.exp(CHECKED[alternative == "two-sided"])
        self._least = min(_critical_share(checked, df, alternative), self._critical)
        self._excess, self._missed, self.testable = y.excess, 1 - y.n / self._rows, y.lengths > 0
        self._adjusted = np.where(self._doubted, REFINED, _ROUNDED)
        self._adjusted[variances.uneven] = REFINED
        self._sieves = list(make_sieves(outcomes, y, variances, self._critical))

    def _lightness(self, column: Array, outcome: Array) -> Array:
        both = self._search.alternative == "two-sided"
        return _lightness(column, outcome, self._rows, self._critical * self._df, both)

    def _limit(self, light: Array, doubted: Any, missed_x: Array, missed_y: Array) -> Array:
        found = np.where(doubted, np.maximum(self._critical / light, self._least), self._critical)
        found *= np.where(missed_y > 0, _GAPS, np.maximum(1 - _PER_GAP * missed_x**0.5, _GAPS))
        unknown = (missed_x + missed_y > _MOST_GAPS) | (self._search.below >= 0.5)
        return np.where(unknown, -np.inf, found)

    def among(self, x: Rough) -> Iterator[tuple[Array, Array]]:
        """Their outcomes, and their columns in the block."""
        missed = 1 - x.n / self._rows
        for sieve in self._sieves:
            places = sieve.places
            excess, doubted = self._excess[places], self._doubted[places]
            ends = np.array([[excess.min()], [excess.max()]])  # no shape between is worse than both
            light = self._lightness(x.excess, ends).sum(axis=0) - 1
            first = self._limit(light, doubted.any(), missed, self._missed[places].max())
            first *= self._adjusted[places].min()
            k, j, shares = sieve.reaching(x, first, SIGNS[self._search.alternative])
            light = self._lightness(x.excess[j], self._excess[k])
            last = self._limit(light, self._doubted[k], missed[j], self._missed[k])
            reached = (shares >= last * self._adjusted[k]) & self.testable[k]
            yield k[reached], x.columns[j[reached]]


def may_change(sums: CrossedSums, x: Standardised, log_p: Array, alternative: Alternative) -> Array:
    """The places of the pairs whose default p-value may not be the textbook's."""
    outcomes, coding = sums.outcome, sums.transform.outcome
    assert isinstance(outcomes, Outcomes)
    variances, in_doubt = outcomes.derived(_DEPARTURES[coding, True])
    y, places = outcomes.derived(STANDARDISED[coding]), np.flatnonzero(is_small(log_p, alternative))
    k, j = sums.pairs_at(places)
    changes, doubted = np.isin(k, variances.uneven), np.flatnonzero(in_doubt[k])
    k, j = k[doubted], j[doubted]
    if coding == "ranks" and outcomes.design.covariates is None:
        a, b = (
            of_ranks(m.n[:, i], m.planes[SQUARES][:, i])
            for m, i in ((x.central, j), (y.central, k))
        )
    else:
        distinct, index = np.unique(j, return_inverse=True)
        a = of_values(x.central.take(j), sums.block.may_tie(distinct)[index])
        b = of_values(y.central.take(k), outcomes.tied(k))
    pairs = places[doubted]
    doubt = doubt_of_shape(sums, pairs, sums.chi2[pairs], NullShape.of(a, b), log_p, alternative)
    changes[doubted] |= doubt > 0
    return places[changes]
