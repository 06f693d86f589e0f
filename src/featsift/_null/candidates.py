"""Which pairs of a column and one of many outcomes need more than the product of the two.

The default p-value departs from the textbook's where rows vary unequally, and where the two sides'
shapes make the null of their product far from normal.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from .._data.outcome import Outcome
from .._data.outcomes import Outcomes
from .._data.summaries import SQUARES
from .._kernels.jit import Array
from .._linear.crossed import STANDARDISED, Standardised
from .._linear.gaps import Gaps
from .._linear.matched import outcome_doubts
from .._linear.projection import least_squares
from .._linear.shapes import NullShape, of_ranks, of_values
from .._linear.sums import Sums
from .._linear.transform import Coding
from .refinement import CHECKED, doubt_of_shape, is_small
from .scaled_residuals import DEVIATIONS
from .textbook import Alternative

# Shares of the critical r^2 that a pair must reach, given what its rough r^2 leaves out: rounding
# to float32; the ramps and lattices of a default p-value; and the rows that only one side has.
_ROUNDED, _REFINED, _GAPS = 0.99, 0.85, 0.7
_MOST_GAPS = 0.25  # of the rows. With more, the rough r^2 says too little
_LEAST_LEFT = 0.2  # of one side's squares, after the other's gaps. With less, likewise
_LIGHTEST = 0.1  # the excess kurtosis below normal that any outcome is taken to have


class Sieve(NamedTuple):
    """What all blocks share, by outcome."""

    residuals: Array  # float32, shaped (rows, outcomes)
    uneven: Array  # the outcomes that have gaps, or whose rows vary unequally
    variances: Array  # of those, by row. They add up to the number of rows
    doubted: Array
    gaps: Gaps | None  # of the outcomes that have any


@np.errstate(all="ignore")
def _sieve(coding: Coding, refined: bool, outcomes: Outcome) -> Sieve:
    assert isinstance(outcomes, Outcomes)
    design, y = outcomes.design, outcomes.derived(STANDARDISED[coding])
    present, deviations = outcomes.values == outcomes.values, np.ones((1, len(y.n)))
    if refined and design.covariates is not None:
        deviations = outcomes.derived(DEVIATIONS[coding])
    by_stratum = refined and design.strata > 1
    uneven = np.flatnonzero(~outcomes.complete | (deviations != 1).any(axis=0) | by_stratum)
    present, deviations = present[:, uneven], deviations[:, uneven]
    variances = present * deviations**2
    if by_stratum:
        squares = design.totals((y.residuals[:, uneven] / deviations) ** 2)
        variances *= design.expand(squares / np.maximum(design.totals(present), 1))
    variances = np.nan_to_num(variances / variances.mean(axis=0)).astype(np.float32)
    doubted = np.full(len(y.n), refined)
    if refined and coding == "values":
        doubted = (outcomes.derived(outcome_doubts) > 0) | ~outcomes.complete
    absent = y.absent[:, ~outcomes.complete]
    gaps = Gaps.of(absent, outcomes.derived(least_squares)) if absent.size else None
    return Sieve(y.residuals.astype(np.float32), uneven, variances, doubted, gaps)


_SIEVES = {
    (coding, refined): partial(_sieve, coding, refined)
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


def _rough_shares(
    x: Standardised, outcomes: Outcomes, sieve: Sieve, alternative: Alternative
) -> Array:
    """Each pair's r^2, shaped (outcomes, columns); negative if it goes against the alternative.

    A pair loses the rows that one side lacks, and with them a share `lost` of the other's squares.
    What is left of that side is fitted to the design again. That takes about `lost` times the odds
    of a gap, which is less than `lost`, and `refitted` more where the gaps lie unevenly. It moves
    the product by the geometric mean of what it takes from the two sides, at most.
    """
    rows, scores = len(x.residuals), x.residuals.astype(np.float32)
    both, sign = alternative == "two-sided", -1 if alternative == "less" else 1
    k, j = np.flatnonzero(~outcomes.complete), np.flatnonzero(x.n < rows)
    shares = sieve.residuals.T @ scores
    if sieve.gaps is not None:
        lost_x, refitted_x = sieve.gaps.costs(scores)
    if len(j):
        gaps = Gaps.of(x.absent[:, j], outcomes.derived(least_squares))
        lost_y, refitted_y = (cost.T for cost in gaps.costs(sieve.residuals))
    if len(k) and len(j):
        gaps_y, gaps_x, gappy = rows - outcomes.counts[k, None], rows - x.n[j], np.ix_(k, j)
        left = np.maximum(rows - gaps_x - gaps_y, 1)
        taken = lost_x[:, j] * gaps_y / left + refitted_x[:, j]
        taken *= lost_y[k] * gaps_x / left + refitted_y[k]
        shares[gappy] += np.copysign(np.sqrt(taken), shares[gappy] if both else sign)
    shares *= shares if both else np.abs(shares) * sign
    if len(sieve.uneven):
        shares[sieve.uneven] /= np.fmin(sieve.variances.T @ (scores * scores), 1 / _REFINED)
    if len(k):  # `variances` has allowed for `lost` once
        shares[k] = _over(shares[k] * (1 - lost_x), 1 - 2 * lost_x - refitted_x)
    if len(j):
        shares[:, j] = _over(shares[:, j], 1 - 2 * lost_y - refitted_y)
    return np.asarray(shares)


def _over(shares: Array, left: Array) -> Array:
    return np.where(left > _LEAST_LEFT, shares / left, np.inf)


def find_candidates(
    x: Standardised,
    outcomes: Outcomes,
    coding: Coding,
    below: float,
    alternative: Alternative,
    refined: bool,
) -> tuple[Array, Array]:
    """The outcomes and the columns of the pairs whose p-value may lie `below` a limit."""
    sieve, y = outcomes.derived(_SIEVES[coding, refined]), outcomes.derived(STANDARDISED[coding])
    rows, both = len(x.residuals), alternative == "two-sided"
    df = rows - outcomes.derived(least_squares).rank - 1
    shares = _rough_shares(x, outcomes, sieve, alternative)
    critical = _critical_share(below, df, alternative)
    # A large textbook p-value is never replaced, which bounds how far any shape can reach.
    least = min(_critical_share(np.exp(CHECKED[both]), df, alternative), critical)
    excess_x, excess_y, missed_x, missed_y = x.excess, y.excess, 1 - x.n / rows, 1 - y.n / rows
    adjusted = np.where(sieve.doubted, _REFINED, _ROUNDED)
    adjusted[sieve.uneven] = _REFINED

    def limit(light: Array, doubted: Any, missed: Array) -> Array:
        found = np.where(doubted, np.maximum(critical / light, least), critical)
        found *= np.where(missed > 0, _GAPS, 1)
        return np.where((missed > _MOST_GAPS) | (below >= 0.5), -np.inf, found)

    ends = excess_y.min(), excess_y.max()  # between them lie no worse shapes than their sum
    light = _lightness(excess_x, np.array(ends)[:, None], rows, critical * df, both).sum(axis=0) - 1
    first = limit(light, sieve.doubted.any(), missed_x + missed_y.max())
    places = np.flatnonzero(shares >= (first * adjusted.min()).astype(np.float32))
    k, j = np.divmod(places, len(x.n))
    light = _lightness(excess_x[j], excess_y[k], rows, critical * df, both)
    last = limit(light, sieve.doubted[k], missed_x[j] + missed_y[k]) * adjusted[k]
    reached = shares.ravel()[places] >= last
    reached &= (x.lengths[j] > 0) & (y.lengths[k] > 0)
    return k[reached], j[reached]


def may_change(
    sums: Sums, x: Standardised, tied: Array, log_p: Array, alternative: Alternative
) -> Array:
    """The places, among `crossed_sums`, of the pairs whose default p-value may not be the
    textbook's. `tied` says which columns may have ties.
    """
    outcomes, coding = sums.outcome, sums.transform.outcome
    assert isinstance(outcomes, Outcomes)
    sieve, y = outcomes.derived(_SIEVES[coding, True]), outcomes.derived(STANDARDISED[coding])
    places = np.flatnonzero(is_small(log_p, alternative))
    k, j = np.divmod(places, len(x.n))
    changes, doubted = np.isin(k, sieve.uneven), np.flatnonzero(sieve.doubted[k])
    k, j = k[doubted], j[doubted]
    if coding == "ranks" and outcomes.design.covariates is None:
        a, b = (
            of_ranks(m.n[:, i], m.planes[SQUARES][:, i])
            for m, i in ((x.central, j), (y.central, k))
        )
    else:
        a, b = of_values(x.central.take(j), tied[j]), of_values(y.central.take(k), outcomes.tied[k])
    pairs = places[doubted]
    doubt = doubt_of_shape(sums, pairs, sums.chi2[pairs], NullShape.of(a, b), log_p, alternative)
    changes[doubted] |= doubt > 0
    return places[changes]
