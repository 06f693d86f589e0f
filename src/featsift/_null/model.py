"""What a null model has to say: how the outcome would vary if no column mattered."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtri

from .._kernels.jit import Array
from .._linear.forms import QuadraticForm
from .._linear.shapes import NullShape
from .._linear.sums import Sums
from .tails import Tails

_EQUAL = 1.1  # critical values that differ by less are left as they are


class ScoreNull(NamedTuple):
    """The null of some columns' scores."""

    columns: Array
    chi2: Array  # the squared scores over the null model's variance
    shape: NullShape
    # From places among the columns, whether the test is two-sided, the textbook's log p-values, and
    # floors below which those of the null may be rough.
    tails: Callable[[Array, bool, Array, Array], Tails]


class NullModel:
    uniform = False  # whether the scores' variance is known to be the linear model's

    def describe(self, sums: Sums, columns: Array) -> Iterator[ScoreNull]:
        """The nulls of some testable columns."""
        raise NotImplementedError

    def forms(self, sums: Sums, level: float | None) -> Iterator[QuadraticForm]:
        """The compared values as functions of sums under the model's draws. With a `level` they
        hold their critical ratios. Columns that no form covers are measured again and again.
        """
        raise NotImplementedError


def critical_ratio(critical: Callable[[float], Array], df: Array | int, level: float) -> Array:
    """By how much each column's critical value at this level exceeds chi-squared's.

    `critical(z)` is the square, in one dimension's longest tail, that is as rare as a normal z.
    """
    ratio = (critical(float(-ndtri(level / 2))) + df - 1) / chdtri(df, level)
    return np.where(ratio > _EQUAL, ratio, 1.0)
