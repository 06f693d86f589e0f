"""Tails of the permutation null, for the columns whose textbook formula is in doubt.

Each function takes problems in a standardised form, and gives log p-values (NaN where the formula
is to be trusted) and their methods.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from .._kernels.jit import Array
from .._kernels.tails.null_counting import count_tails
from .._kernels.tails.null_saddlepoint import saddlepoint_tails
from .._kernels.tails.null_shapes import (
    EXCESS,
    MEAN,
    STEP,
    N,
    Sample,
    describe,
    doubt_linear,
    doubt_quadratic,
)
from .._kernels.tails.quadratic import LEAST, quadratic_tails
from .methods import CONVOLUTION, EXACT, SADDLEPOINT
from .textbook import Alternative, log_chi2, oriented

_ROUGH = 0.5  # a tilt that jumps by more between neighbouring values calls for counting
_CHEAP, _FAIR, _DEAR = 1e5, 5e5, 2e7  # steps of counting
_SMALL, _MODEST, _FAR = math.log(4e-3), math.log(1e-5), math.log(1e-15)
_AT_ONCE = 256  # problems counted between two chances for Ctrl-C
_BY_KIND = np.array([SADDLEPOINT, EXACT, CONVOLUTION])


class Tails(NamedTuple):
    log_p: Array
    method: Array

    @classmethod
    def blank(cls, size: int) -> "Tails":
        return cls(np.full(size, np.nan), np.zeros(size, np.intp))

    def fill(self, places: Array, other: "Tails") -> None:
        self.log_p[places], self.method[places] = other


def sample_of_rows(values: Array) -> Sample:
    """A segment for each row of a matrix."""
    count, size = values.shape
    flat = np.require(values, np.float64, ["C", "W"]).ravel()
    return Sample(np.arange(count + 1) * size, flat, np.empty(0), np.zeros(count), np.arange(count))


def sample_of_sizes(sizes: Array) -> Sample:
    """Scores 0, 1, ... with these counts, shaped (classes, problems)."""
    own = (sizes != sizes[:, :1]).any(axis=0)  # the others share the first one's segment
    segments, own[:1] = own.cumsum() * own, True
    counts = np.array(sizes.T[own], np.float64, order="C")
    sample = sample_of_rows(np.broadcast_to(np.arange(len(sizes)), counts.shape))
    return sample._replace(counts=counts.ravel(), segments=segments)


def _distinct(*keys: Array) -> tuple[Array, Array]:
    """One of each kind of problem, and each problem's kind. Small samples repeat themselves."""
    order, opens = np.lexsort(keys), np.zeros(len(keys[0]), bool)
    for key in keys:
        opens[1:] |= key[order[1:]] != key[order[:-1]]
    opens[:1], kinds = True, np.empty_like(order)
    kinds[order] = opens.cumsum() - 1
    return order[opens], kinds


def _shapes(sample: Sample) -> Array:
    shapes = np.empty((len(sample.zeros), 8))
    describe(sample, np.empty((2, len(sample.values) and np.diff(sample.starts).max() + 1)), shapes)
    return shapes[sample.segments]


@functools.lru_cache(maxsize=2)
def _log_factorials(bits: int) -> Array:
    return np.asarray(gammaln(np.arange(1, 2**bits + 1)))


def log_factorials(most: float) -> Array:
    return _log_factorials(max(int(most).bit_length(), 10))


def linear(
    a: Sample,
    b: Sample,
    z: Array,
    alternative: Alternative,
    student: bool = False,
    welch: bool = False,
) -> Tails:
    """For the sum of products of two sets of scores, which lies z deviations from its mean."""
    shapes, doubts = (_shapes(a), _shapes(b)), np.empty(len(z), bool)
    both, tails = alternative == "two-sided", Tails.blank(len(z))
    doubt_linear(*shapes, z, not both, student, welch, doubts)
    if not len(doubted := np.flatnonzero(doubts)):
        return tails
    first, alike = _distinct(z[doubted], a.segments[doubted], b.segments[doubted])
    problems, sides = doubted[first], z[doubted]
    a, b, z = a.take(problems), b.take(problems), z[problems]
    log_p, roughness = saddlepoint_tails(a, b, z, 1, both)
    budgets = _budgets(shapes[0][problems], log_p, roughness, welch)
    kinds, left = np.zeros(len(z), np.intp), budgets > 0
    for scores, other in ((a, shapes[1][problems]), (b, shapes[0][problems])):
        marked = np.flatnonzero(left & (other[:, STEP] == 1))  # the other side marks a sample
        for start in range(0, len(marked), _AT_ONCE):
            some = marked[start : start + _AT_ONCE]
            found, drawn = log_p[some], np.rint(other[some, MEAN] * other[some, N])
            problem = scores.take(some), drawn, z[some], both, budgets[some]
            kinds[some] = count_tails(*problem, log_factorials(other[:, N].max()), found)
            log_p[some], left[some] = found, False
    tails.fill(doubted, Tails(log_p[alike], _BY_KIND[kinds[alike]]))
    return _toward(tails, doubted, sides, alternative)


def _budgets(shapes: Array, log_p: Array, roughness: Array, welch: bool) -> Array:
    """How many steps of counting each problem is worth, given the saddlepoint's answer."""
    budgets = np.where((log_p < _SMALL) & (not welch), _DEAR, _FAIR)
    budgets[(roughness < _ROUGH) | (log_p < _FAR)] = _CHEAP
    smooth = (shapes[:, STEP] == 0) & (shapes[:, EXCESS] < 2)  # no crowd of ties, and no outlier
    budgets[smooth & (roughness < 3 * _ROUGH) & (log_p > _MODEST)] = 0
    budgets[smooth & (budgets == _CHEAP) & (shapes[:, N] > 100)] = 0  # never that cheap
    return budgets


def stratified(a: Sample, b: Sample, z: Array, strata: int, alternative: Alternative) -> Tails:
    log_p = saddlepoint_tails(a, b, z, strata, alternative == "two-sided")[0]
    return _toward(Tails(log_p, np.full(len(z), SADDLEPOINT)), np.arange(len(z)), z, alternative)


def _toward(tails: Tails, problems: Array, z: Array, alternative: Alternative) -> Tails:
    """A sum on the other side of its mean is no evidence for a one-sided alternative."""
    tails.log_p[problems[oriented(z, alternative) < 0]] = math.log(0.5)
    return tails


def within_classes(scores: Sample, sizes: Array, q: Array, student: bool = False) -> Tails:
    """For q = (n - 1) R^2 of scores within classes whose sizes are (classes, problems)."""
    sizes, tails = np.sort(sizes, axis=0).astype(np.float64), Tails.blank(len(q))
    two = (sizes > 0).sum(axis=0) == 2
    if two.any():
        pairs = sample_of_sizes(sizes[-2:, two])
        tails.fill(two, linear(scores.take(two), pairs, np.sqrt(q[two]), "two-sided", student))
    if not two.all():
        scores = scores.take(~two)
        tails.fill(
            ~two, _quadratic(scores, _shapes(scores), sizes[:, ~two], q[~two], False, student)
        )
    return tails


def table(levels: Array, classes: Array, q: Array) -> Tails:
    """For Pearson's statistic of tables with these margins, each shaped (lines, problems)."""
    by_level, by_class = (np.array(margin.T, np.float64, order="C") for margin in (levels, classes))
    tails, doubts = Tails.blank(len(q)), np.empty(len(q), bool)
    doubt_quadratic(by_level, by_class, q, True, False, doubts)
    square = (levels > 0).sum(axis=0) + (classes > 0).sum(axis=0) == 4
    for chosen, solve in ((square, _square), (doubts & ~square, _larger)):
        if len(some := np.flatnonzero(chosen)):
            counts, sizes = np.sort(by_level[some]).T, np.sort(by_class[some]).T
            first, alike = _distinct(q[some], *counts, *sizes)
            found = solve(counts[:, first], sizes[:, first], q[some[first]])
            tails.fill(some, Tails(found.log_p[alike], found.method[alike]))
    return tails


def _square(levels: Array, classes: Array, q: Array) -> Tails:
    z = np.sqrt(q * (1 - 1 / levels.sum(axis=0)))
    return linear(sample_of_sizes(levels[-2:]), sample_of_sizes(classes[-2:]), z, "two-sided")


def _larger(levels: Array, classes: Array, q: Array) -> Tails:
    return _quadratic(sample_of_sizes(levels), levels.T.copy(), classes, q, True, False)


def _quadratic(
    sample: Sample, shapes: Array, sizes: Array, q: Array, tabled: bool, student: bool
) -> Tails:
    tails, doubts = Tails.blank(len(q)), np.empty(len(q), bool)
    sizes = np.ascontiguousarray(sizes.T)
    doubt_quadratic(shapes, sizes, q, tabled, student, doubts)
    if len(some := np.flatnonzero(doubts)):
        logs = log_factorials(2 * sizes.sum(axis=1).max())
        log_p, kinds = quadratic_tails(sample.take(some), sizes[some], q[some], tabled, logs)
        df = (np.count_nonzero(sizes[some], axis=1) - 1) * (
            np.count_nonzero(shapes[some], axis=1) - 1 if tabled else 1
        )
        unseen = (log_p < LEAST) & (_BY_KIND[kinds] == CONVOLUTION)
        log_p[unseen] = np.maximum(log_p, np.minimum(log_chi2(q[some], df), LEAST))[unseen]
        tails.fill(some, Tails(log_p, _BY_KIND[kinds]))
    return tails
