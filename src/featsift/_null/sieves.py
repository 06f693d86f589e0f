"""Pass all pairs of some columns and many outcomes through a rough product, and keep those whose
r^2 may be large. The *share* of a pair is that r^2, allowing for gaps and unequal variances.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from .._data.outcomes import Outcomes
from .._kernels.cpu import LEVEL
from .._kernels.jit import Array
from .._kernels.permute.products import BYTES, PAIRS, RAISED_BYTES, WordFormat, in_words
from .._kernels.sums.carriers import Columns, gaps_of
from .._kernels.sums.correlations import LEAST_LEFT, Allowances, Narrow, in_lines, large_shares
from .._lazy import lazy
from .._linear.crossed import Rough, Standardised
from .._linear.gaps import Gaps
from .._linear.projection import Projection, least_squares
from .permutation.backend import in_strips

REFINED = 0.85  # of the critical r^2: what the ramps and lattices of a default p-value may leave
# Nanoseconds for a pair in 500 rows: by each product, and to multiply it again.
_NARROW_COSTS, _DENSE_COST, _OPEN_COST = {BYTES: 4.0, PAIRS: 7.5}, 12.0, 125.0
Pairs = tuple[Array, Array, Array]  # outcomes, columns and shares


class Variances(NamedTuple):
    uneven: Array  # the outcomes that have gaps, or whose rows vary unequally
    by_row: Array  # float32, shaped (rows, those). They add up to the number of rows

    def bounds(self, count: int) -> Array:
        """For each outcome: its rows' least variance, and the root mean square shortfall from 1."""
        found, short = np.array([np.ones(count), np.zeros(count)]), np.maximum(1 - self.by_row, 0)
        found[:, self.uneven] = 1 - short.max(axis=0), np.sqrt((short * short).mean(axis=0))
        return found

    def take(self, places: Array) -> "Variances":
        kept = np.isin(self.uneven, places)
        return Variances(places.searchsorted(self.uneven[kept]), self.by_row[:, kept])


class Sieve:
    """For some outcomes. BLAS multiplies in float32, which serves any columns."""

    def __init__(
        self, outcomes: Outcomes, y: Standardised, variances: Variances, places: Array
    ) -> None:
        self.places, self._variances = places, variances.take(places)
        self._lines = in_lines(y.residuals if len(places) == len(y.n) else y.residuals[:, places])
        self._projection: Projection = outcomes.derived(least_squares)
        self._lacking = len(y.residuals) - outcomes.counts[places]
        absent = y.absent[:, places[self._lacking > 0]]
        self._gaps = Gaps.of(absent, self._projection) if absent.size else None

    def reaching(self, x: Rough, limits: Array, sign: int) -> Pairs:
        """The pairs whose share reaches their column's limit. A `sign` says which r count."""
        shares = self._shares(x, sign)
        places = np.flatnonzero(shares >= limits.astype(np.float32))
        k, j = np.divmod(places, len(limits))
        return self.places[k], j, shares.ravel()[places]

    def _shares(self, x: Rough, sign: int) -> Array:
        """Shaped (outcomes, columns); negative for a pair that goes against the sign.

        A pair loses the rows that one side lacks, and with them a share `lost` of the other's
        squares. What is left of that side is fitted to the design again. That takes about `lost`
        times the odds of a gap, which is less than `lost`, and `refitted` more where the gaps lie
        unevenly. It moves the product by the geometric mean of what it takes from the two sides, at
        most.
        """
        rows, (uneven, variances) = len(x.absent), self._variances
        scores, residuals = x.lines[:, :rows].T, self._lines[:, :rows].T
        k, j = np.flatnonzero(self._lacking), np.flatnonzero(x.n < rows)
        shares = residuals.T @ scores
        if self._gaps is not None:
            lost_x, refitted_x = self._gaps.costs(scores)
        if len(j):
            gaps = Gaps.of(x.absent[:, j], self._projection)
            lost_y, refitted_y = (cost.T for cost in gaps.costs(residuals))
        if len(k) and len(j):
            gaps_y, gaps_x, gappy = self._lacking[k, None], rows - x.n[j], np.ix_(k, j)
            left = np.maximum(rows - gaps_x - gaps_y, 1)
            taken = lost_x[:, j] * gaps_y / left + refitted_x[:, j]
            taken *= lost_y[k] * gaps_x / left + refitted_y[k]
            shares[gappy] += np.copysign(np.sqrt(taken), sign or shares[gappy])
        shares *= np.abs(shares) * sign if sign else shares
        if len(uneven):
            shares[uneven] /= np.fmin(variances.T @ (scores * scores), 1 / REFINED)
        if len(k):  # `variances` has allowed for `lost` once
            shares[k] = _over(shares[k] * (1 - lost_x), 1 - 2 * lost_x - refitted_x)
        if len(j):
            shares[:, j] = _over(shares[:, j], 1 - 2 * lost_y - refitted_y)
        return np.asarray(shares)


def _over(shares: Array, left: Array) -> Array:
    return np.where(left > LEAST_LEFT, shares / left, np.inf)


def _narrow_cost(words: WordFormat, size: Array, rows: int) -> Array:
    """Of a pair, if those whose rough r reaches this size are multiplied again."""
    return np.asarray(_NARROW_COSTS[words] + _OPEN_COST * 2 * ndtr(-size * rows**0.5))


class NarrowSieve(Sieve):
    """For outcomes without gaps. The columns for which it pays are multiplied in narrow words:
    complete ones in `words`, and those with a few even gaps in pairs of int16.
    """

    def __init__(
        self,
        outcomes: Outcomes,
        y: Standardised,
        variances: Variances,
        places: Array,
        words: WordFormat,
    ) -> None:
        super().__init__(outcomes, y, variances, places)
        self._words, self._rows = words, len(y.residuals)
        self._bounds = self._variances.bounds(len(places))
        self._narrowed: dict[WordFormat, Narrow] = {}
        (uneven, by_row), index = self._variances, np.full(len(places), -1)
        index[uneven], whole = np.arange(len(uneven)), np.ones((1, len(places)), np.float32)
        self._allowances = Allowances(in_lines(by_row), index, 1 / REFINED, in_strips(whole))

    def _outcomes_in(self, words: WordFormat) -> Narrow:
        if words not in self._narrowed:
            rounded, unit, loss = in_words(Columns.of(self._lines[:, : self._rows].T), words)
            factors = np.array([unit, loss, *self._bounds], np.float32)
            self._narrowed[words] = Narrow(
                self._lines, in_strips(rounded.T[None]), in_strips(factors)
            )
        return self._narrowed[words]

    @lazy
    def _least_left(self) -> Array:
        """By the number of gaps, up to half the rows, and by outcome."""
        greatest = np.sort(self._lines**2)[:, ::-1][:, : self._rows // 2].T
        left = 1 - 2 * np.vstack([0 * greatest[0], greatest.cumsum(axis=0)])
        return np.asarray(left * (left > LEAST_LEFT))

    @lazy
    def _gappy_allowances(self) -> Allowances:
        return self._allowances._replace(least_left=in_strips(self._least_left))

    def reaching(self, x: Rough, limits: Array, sign: int) -> Pairs:
        rows, gappy = self._rows, bool((x.n < self._rows).any())
        words, (least, shortfall) = PAIRS if gappy else self._words, self._bounds.mean(axis=1)
        shares = np.maximum(limits, 0) * np.maximum(least, 1 - shortfall * np.sqrt(x.excess + 3))
        if gappy:
            lacking = np.minimum(rows - x.n, len(self._least_left) - 1).astype(np.intp)
            shares *= self._least_left.mean(axis=1)[lacking] * (lacking == rows - x.n)
        size = np.sqrt(shares) - 2 * words.usual_loss(rows, np.zeros(1))
        products = 1 + len(self._variances.uneven) / len(self.places) + gappy
        narrow = _narrow_cost(words, size, rows) < _DENSE_COST * products
        if gappy and len(places := np.flatnonzero(narrow)):
            narrow[places[Gaps.of(x.absent[:, places], self._projection).uneven]] = False
        parts = []
        if len(places := np.flatnonzero(narrow)):
            k, j, shares = self._in_words(x.take(places), limits[places], sign, words)
            parts.append((k, places[j], shares))
        if len(places := np.flatnonzero(~narrow)):
            k, j, shares = super().reaching(x.take(places), limits[places], sign)
            parts.append((k, places[j], shares))
        k, j, shares = map(np.concatenate, zip(*parts, strict=True))
        return k, j, shares

    def _in_words(self, x: Rough, limits: Array, sign: int, words: WordFormat) -> Pairs:
        rounded, unit, loss = in_words(
            Columns.of(x.lines[:, : self._rows].T), RAISED_BYTES if words == BYTES else words
        )
        factors = np.array([unit, loss, np.sqrt(x.excess + 3), limits], np.float32)
        allowances = self._gappy_allowances if (x.n < self._rows).any() else self._allowances
        gaps = gaps_of(x.absent, x.n)
        columns = Narrow(x.lines, rounded.ravel(), factors)
        k, j, shares = large_shares(columns, gaps, self._outcomes_in(words), allowances, sign)
        return self.places[k], j, shares


def make_sieves(
    outcomes: Outcomes, y: Standardised, variances: Variances, critical: float
) -> Iterator[Sieve]:
    """They part the outcomes, in the way that promises the least work against normal columns."""
    rows, count = y.residuals.shape
    least, shortfall = variances.bounds(count)
    size = np.sqrt(REFINED * critical * np.maximum(least, 1 - shortfall * np.sqrt(3)))
    largest = np.maximum(y.residuals.max(axis=0), -y.residuals.min(axis=0))
    dense = _DENSE_COST * (1 + (least < 1))  # variances take a second product
    costs = {
        words: _narrow_cost(words, size - 2 * words.usual_loss(rows, largest), rows)
        for words in _NARROW_COSTS
    }
    words = min(costs, key=lambda words: np.minimum(costs[words], dense).sum())
    # Only x86 multiplies narrow words faster than floats.
    narrow = outcomes.complete & (costs[words] < dense) & bool(LEVEL)
    if narrow.any():
        yield NarrowSieve(outcomes, y, variances, np.flatnonzero(narrow), words)
    if not narrow.all():
        yield Sieve(outcomes, y, variances, np.flatnonzero(~narrow))
