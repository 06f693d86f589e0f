"""Sound tails under strata or covariates.

A statistic with several degrees of freedom is the square of one z, taken in the direction that
fits best. That z's own null says what normal deviate it is worth, and so by how much to shrink the
statistic before its chi-squared tail is taken.
"""

import numpy as np
from scipy.special import ndtri_exp

from .._kernels.jit import Array
from .._kernels.tails.null_saddlepoint import saddlepoint_tails
from .._null import sound
from .._null.methods import SADDLEPOINT
from .._null.textbook import Alternative, log_chi2
from ._sides import Layout, Side, numbers

_SAME = 0.95


def by_stratum(side: Side, by: Layout, problems: int) -> sound.Sample:
    rows, width = side.values.shape
    starts = np.append((np.arange(width)[:, None] * rows + by.starts).ravel(), rows * width)
    segments = np.arange(problems) if width == problems else np.zeros(problems, np.intp)
    sample = sound.sample_of_rows(side.values.T)
    return sample._replace(starts=starts, zeros=np.zeros(len(starts) - 1), segments=segments)


class Pair:
    """Two sets of scores (rows, columns), sorted by stratum, with NaN in the same places."""

    def __init__(self, a: Array, b: Array, by: Layout) -> None:
        self.by, self.sides = by, (numbers(a, by, False), numbers(b, by, False))
        x, y = self.sides
        xx, yy = x.squares[:, :, 0, 0], y.squares[:, :, 0, 0]
        self.variance = (xx * yy / np.maximum(x.sizes - 1, 1)).sum(axis=0)
        self.pooled = xx.sum(axis=0) * yy.sum(axis=0) / np.maximum(x.sizes - 1, 0).sum(axis=0)
        self.z = np.nan_to_num(np.nansum(x.values * y.values, axis=0) / np.sqrt(self.variance))

    def samples(self) -> tuple[sound.Sample, sound.Sample]:
        a, b = (by_stratum(side, self.by, len(self.z)) for side in self.sides)
        return a, b

    def tails(self, z: Array, alternative: Alternative) -> sound.Tails:
        tails = sound.stratified(*self.samples(), z, len(self.by.starts), alternative)
        tails.log_p[~(self.variance > 0)] = np.nan
        return tails

    def worth(self, z: Array) -> Array:
        """The square of the normal deviate with z's tail, or of z if that is less."""
        samples, strata = self.samples(), len(self.by.starts)
        log_tail = saddlepoint_tails(*samples, z, strata, False)[0]
        return worth(np.where(self.variance > 0, log_tail, np.nan), z)


def worth(log_tail: Array, z: Array) -> Array:
    return np.asarray(np.fmin(np.maximum(-ndtri_exp(log_tail), 0), np.abs(z)) ** 2)


def shrunk(value: Array, textbook: Array, df: Array) -> sound.Tails:
    """Chi-squared tails of the values that fall clearly short of the textbook's."""
    log_p = np.where(value < _SAME * textbook, log_chi2(value, df), np.nan)
    return sound.Tails(log_p, np.full(len(value), SADDLEPOINT))
