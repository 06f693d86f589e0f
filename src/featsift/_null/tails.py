"""Tails of permutation nulls, from the histograms of the two sides."""

import functools
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, ndtri_exp

from .._kernels.jit import Array
from .._kernels.sums.binned import binned_histogram, binned_ranks
from .._kernels.sums.histograms import Histograms
from .._kernels.tails.product_sums import product_tails
from .._kernels.tails.quadratic import CONVOLVED, LEAST, quadratic_tails
from .._kernels.tails.sample_sums import sample_tails
from .._linear.sums import Margins, Samples
from .methods import CONVOLUTION, EXACT, SADDLEPOINT
from .textbook import log_chi2

_EFFORT = 32  # saddlepoints that one tail may take; with more, errors hardly shrink
# Bins serve for a class of so many rows, if none holds more than that share of the column, and down
# to that share of the least log p-value. A sample then spreads over many bins.
_LEAST_BINNED, _FULLEST_BIN, _DEEPEST_BINNED = 16, 1 / 64, 0.25
# Of rank sums: the step between nodes in the log distance from the greatest sum, and the share of
# that distance at which they stop. With a lesser greatest sum, nodes could coincide.
_SPACING, _NEAR_TOP, _LEAST_TOP = 0.04, 0.1, 500


class Tails(NamedTuple):
    """Natural logarithms of p-values, and how each came about."""

    log_p: Array
    method: Array

    @classmethod
    def of(cls, log_p: Array, method: int) -> "Tails":
        return cls(log_p, np.full(len(log_p), method, np.int8))

    @classmethod
    def blank(cls, size: int) -> "Tails":
        return cls.of(np.full(size, np.nan), SADDLEPOINT)

    def take(self, places: Array) -> "Tails":
        return Tails(self.log_p[places], self.method[places])

    def fill(self, places: Array, other: "Tails") -> None:
        self.log_p[places], self.method[places] = other

    def at_least(self, other: "Tails") -> "Tails":
        larger = other.log_p > self.log_p
        method = self.method + larger * (other.method - self.method)  # `where` would mispredict
        return Tails(
            np.where(self.log_p == self.log_p, np.fmax(self.log_p, other.log_p), np.nan), method
        )


@functools.lru_cache(maxsize=2)
def _log_factorials(bits: int) -> Array:
    return np.asarray(gammaln(np.arange(1, 2**bits + 1)))


def log_factorials(most: float) -> Array:
    return _log_factorials(max(int(most).bit_length(), 10))


def _distinct(*keys: Array) -> tuple[Array, Array]:
    """One of each kind of problem, and each problem's kind. Small samples repeat themselves."""
    order, opens = np.lexsort(keys), np.zeros(len(keys[0]), bool)
    for key in keys:
        opens[1:] |= key[order[1:]] != key[order[:-1]]
    opens[:1], kinds = True, np.empty_like(order)
    kinds[order] = opens.cumsum() - 1
    return order[opens], kinds


def margin_tails(margins: Margins, strata: int, rows: float, both: bool) -> Tails:
    """The probability of a sum of products as far from its mean, on that side or `both`.

    A side with two values marks a sample of the other, whose tail can often be counted.
    """
    a, b, score, variance = margins
    tails, left = Tails.blank(len(score)), np.ones(len(score), bool)
    for scores, marks in ((a, b), (b, a)) if strata == 1 else ():
        if len(places := np.flatnonzero(left & (marks.lengths() == 2))):
            upper = marks.starts[marks.index[places]] + 1
            gaps = score[places] / (marks.values[upper] - marks.values[upper - 1])
            found = drawn_tails(scores.take(places), marks.counts[upper], gaps, rows, both)
            tails.fill(places, found)
            left[places] = False
    if left.any():
        z = score[left] / np.sqrt(variance[left])
        tails.log_p[left] = product_tails(a.take(left), b.take(left), strata, z, both)
    return tails


def drawn_tails(scores: Histograms, drawn: Array, gaps: Array, rows: float, both: bool) -> Tails:
    """Beyond sums of `drawn` scores that lie `gaps` from their means."""
    first = kinds = np.arange(len(gaps))
    if len(scores.starts) <= len(gaps):  # some share a histogram
        first, kinds = _distinct(gaps, drawn, scores.index)
    problems = scores.take(first), drawn[first], gaps[first]
    log_p, exact = sample_tails(*problems, both, _EFFORT, log_factorials(rows))
    return Tails(log_p, np.where(exact, EXACT, SADDLEPOINT)).take(kinds)


def binned_tails(samples: Samples, both: bool) -> Array:
    """Log tails of tall columns; NaN where bins could blur them, and the values must be sorted."""
    log_p, logs = np.full(len(samples.n), np.nan), log_factorials(len(samples.matrix))
    for i, (column, n, mean, squares, drawn, score) in enumerate(zip(*samples[2:], strict=True)):
        if min(drawn, n - drawn) < _LEAST_BINNED:
            continue
        bins = binned_histogram(samples.matrix, column, mean, np.sqrt(squares / n))
        if bins.counts.max() > _FULLEST_BIN * n:
            continue
        tail, top = sample_tails(bins, np.array([drawn]), np.array([score]), both, _EFFORT, logs)
        least = logs[int(drawn)] + logs[int(n - drawn)] - logs[int(n)]
        log_p[i] = np.nan if top[0] or tail[0] < _DEEPEST_BINNED * least else tail[0]
    return log_p


def rank_sum_tails(n: int, drawn: Array, z: Array, both: bool) -> Array:
    """Log tails of the sum of `drawn` of n untied ranks; NaN near the greatest sum, which is
    counted. How far they are from normal is interpolated between fixed nodes, which columns share.
    """
    top, sd = drawn * (n - drawn) / 2, np.sqrt(drawn * (n - drawn) * (n + 1) / 12)
    log_p, short = np.full(len(z), np.nan), 1 - np.abs(z) * sd / top
    if not len(places := np.flatnonzero((short > _NEAR_TOP) & (top > _LEAST_TOP))):
        return log_p
    drawn, top, sd, z = drawn[places], top[places], sd[places], np.abs(z[places])
    nodes = np.floor(np.log(short[places]) / -_SPACING) + np.array([[0], [1]])
    gaps = top - np.floor(top * np.exp(-_SPACING * nodes))
    sizes = np.tile(drawn, 2)
    ranks = binned_ranks(n).take(np.zeros(len(sizes), np.intp))
    at_nodes = drawn_tails(ranks, sizes, np.maximum(gaps, 1).ravel(), n, both).log_p
    normal = log_chi2(np.append(gaps / sd, z) ** 2, np.ones(3 * len(z))).reshape(3, -1)
    near, far = at_nodes.reshape(2, -1) - normal[:2]
    share = (z * sd - gaps[0]) / (gaps[1] - gaps[0])
    log_p[places] = np.minimum(normal[2] + near + share * (far - near), 0)
    return log_p


def group_tails(scores: Histograms, sizes: Array, chi2: Array, df: Array, table: bool) -> Tails:
    """Of scores, or a table's levels, within groups of these sizes (groups, problems)."""
    sizes, margin = np.sort(sizes, axis=0).astype(np.float64), scores.index
    if table:  # a sum that only equal margins share
        margin = np.add.reduceat(np.sqrt(scores.counts + np.pi), scores.starts[:-1])[margin]
    first, kinds = _distinct(chi2, margin, *sizes)
    logs, chi2 = log_factorials(2 * sizes.sum(axis=0).max()), chi2[first]
    log_p, how = quadratic_tails(scores.take(first), sizes.T[first].copy(), chi2, table, logs)
    unseen = (log_p < LEAST) & (how == CONVOLVED)
    log_p[unseen] = np.maximum(log_p, np.minimum(log_chi2(chi2, df[first]), LEAST))[unseen]
    return Tails(log_p, np.where(how == CONVOLVED, CONVOLUTION, EXACT)).take(kinds)


def normal_equivalent(log_tail: Array, z: Array) -> Array:
    """The square of the normal deviate that has z's one-sided tail, or of z if that is less."""
    return np.asarray(np.fmin(np.maximum(-ndtri_exp(log_tail), 0), np.abs(z)) ** 2)


def shrunk(log_p: Array, chi2: Array, df: Array, factor: Array) -> Array:
    """What becomes of a textbook p-value if its chi-squared is multiplied by a factor.

    A statistic with several degrees of freedom is the square of one z, taken in the direction that
    fits best. That z's own null gives the factor.
    """
    return np.minimum(log_p + log_chi2(chi2 * factor, df) - log_chi2(chi2, df), 0)
