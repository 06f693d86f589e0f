"""Scores of dependence of any shape, from the ranks of a column and of the outcome."""

import bisect
from dataclasses import dataclass
from numbers import Real

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._kernels.scores.densities import likelihood_gains
from .._kernels.scores.grids import maximal_information
from .base import Measures, Statistic

_FEWEST_ROWS = 4  # a grid has at least four cells
_MIC_ROWS, _A_ROWS = 10_000, 5000  # the most; the time of both grows steeply with the rows
# The constants of the authors' correction for small samples, from the manual of R's matie.
_TANGENT, _POWER, _SCALE = 43.6978644, 0.8120818, 6.0049711


@dataclass(frozen=True)
class _Dependence(Statistic):
    """A score from 0 to 1. Both axes need an order, which three or more classes do not have."""

    outcomes = ("numeric", "two classes")
    signed = False
    ranks_only = True
    block_cells = 2**14

    def _scores(self, x: Array, y: Array) -> Array:
        """From level numbers, shaped (columns, rows) and (rows,), none of them constant."""
        raise NotImplementedError

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        scores, n = np.full(block.width, np.nan), np.zeros(block.width)
        for columns, rows in block.codes.patterns():
            n[columns] = len(rows)
            levels, y = np.unique(outcome.values[rows], return_inverse=True)
            if len(rows) >= _FEWEST_ROWS and len(levels) > 1:
                x = block.codes.values.T[np.ix_(columns, rows)].astype(np.int64)
                varied = x.any(axis=1)
                scores[columns[varied]] = self._scores(x[varied], y.astype(np.int64))
        return Measures(scores, n, scores)


@dataclass(frozen=True)
class MIC(_Dependence):
    """The maximal information coefficient of Reshef et al. (2011).

    The greatest mutual information of a grid laid over the column and the outcome, divided by the
    logarithm of the grid's shorter side. It is 1 for a noiseless function. Noise scores well above
    0 (about 0.24 with 100 rows), so judge it by its permutation p-value.

    Parameters
    ----------
    alpha : float, default 0.6
        Grids have up to ``max(rows ** alpha, 4)`` cells. Above 0 and at most 1.
    c : float, default 15
        The search tries up to `c` places to cut for each bin. At least 1.

    Notes
    -----
    A column takes time in proportion to ``c ** 2 * rows ** (3 * alpha)``. The defaults allow
    10,000 rows; a smaller `alpha` or `c` allows more. The search is the paper's approximate one,
    which fills bins from below, so negating a column can change its score a little.

    Examples
    --------
    >>> import numpy as np, featsift
    >>> x = np.linspace(-1, 1, 200)
    >>> featsift.score(x[:, None], np.cos(3 * np.pi * x), MIC()).round(2)
    array([1.])
    """

    alpha: float = 0.6
    c: float = 15
    name = "mic"

    def __post_init__(self) -> None:
        if not (isinstance(self.alpha, Real) and 0 < self.alpha <= 1):
            raise ValueError(f"alpha must be a number above 0 and at most 1, not {self.alpha!r}.")
        if not (isinstance(self.c, Real) and 1 <= self.c < np.inf):
            raise ValueError(f"c must be a finite number of at least 1, not {self.c!r}.")

    def _cells(self, rows: int) -> int:
        return max(int(rows ** float(self.alpha)), 4)

    def _work(self, rows: int) -> float:
        """Steps of the search for cuts, and of the passes over the rows, by their cost."""
        cells = self._cells(rows)
        return (min(float(self.c) * cells / 2, rows) ** 2 + 20 * rows) * cells

    def prepare(self, outcome: Outcome) -> None:
        rows, allowed = len(outcome.values), MIC()._work(_MIC_ROWS)
        if self._work(rows) > allowed:
            limit = bisect.bisect(range(rows), allowed, key=self._work) - 1
            raise ValueError(
                f"'mic' with alpha={self.alpha} and c={self.c} takes up to {limit:,} rows, as its "
                f"time grows steeply with them, but there are {rows:,}. Screen a sample of the "
                "rows, lower the options, as in MIC(alpha=0.45), or use 'mutual_info'."
            )

    def _scores(self, x: Array, y: Array) -> Array:
        return maximal_information(x, y, self._cells(len(y)), float(self.c))


@dataclass(frozen=True)
class A(_Dependence):
    """The generalised R-squared of Murrell, Murrell and Murrell (2016).

    Kernel densities of the ranks are judged by their leave-one-out likelihoods: L0 for the product
    of the margins, and L1 for its best mixture with a joint density. A is
    ``1 - (L0 / L1) ** (2 / rows)`` with the authors' correction for small samples. It estimates
    the share of variance explained, and is near 0 for noise.

    Notes
    -----
    The authors break ties at random. Here the score is the mean over eight fixed ways to break
    them, so it needs no seed and ignores the order of the rows. Few levels keep it under 1: two
    equal classes allow about 0.7.

    A column takes time up to quadratic in the rows, of which there may be 5,000, and eight times
    as long if it or the outcome has ties.

    Examples
    --------
    >>> import numpy as np, featsift
    >>> angle = np.arange(200.0)
    >>> featsift.score(np.cos(angle)[:, None], np.sin(angle), A()).round(1)
    array([1.])
    """

    name = "a"

    def prepare(self, outcome: Outcome) -> None:
        if (rows := len(outcome.values)) > _A_ROWS:
            raise ValueError(
                f"'a' takes up to {_A_ROWS:,} rows, as it compares all pairs of them, but there "
                f"are {rows:,}. Screen a sample of the rows, or use 'mutual_info'."
            )

    def _scores(self, x: Array, y: Array) -> Array:
        return np.array([_r_squared(gains, len(y)).mean() for gains in likelihood_gains(x, y)])


def _r_squared(gains: Array, n: int) -> Array:
    raw = -np.expm1(-2 * gains / n)
    offset = raw * _TANGENT / (1 + raw * _TANGENT) * n**_POWER / _SCALE
    return np.asarray(-np.expm1(-2 * (gains + offset) / n))
