"""The few summaries of a block that statistics are made from."""

import math
from dataclasses import dataclass

import numpy as np

from .._kernels.jit import Array
from .._kernels.sums.moments import recentre, sum_others

PIVOT, N, TOTAL, SQUARES, CUBES, FOURTHS = range(6)
CROSS, Y_TOTAL, Y_SQUARES = range(6, 9)  # further planes, of sums with a numeric outcome


@dataclass(frozen=True, eq=False)
class Moments:
    """Counts and sums of powers of (value / unit - pivot), shaped (planes, groups, columns).

    Groups are strata, or classes within strata. Ranks may stop at the squares. Moments about a
    common pivot add up, so those of groups can be merged.
    """

    planes: Array
    unit: Array | float = 1.0  # not 1 only where powers would overflow or underflow

    @property
    def n(self) -> Array:
        return np.asarray(self.planes[N])

    @property
    def means(self) -> Array:
        """Zero for an empty group."""
        return np.asarray(self.planes[PIVOT] + self.planes[TOTAL] / np.maximum(self.n, 1))

    @property
    def within(self) -> Array:
        """Each group's squares about its own mean."""
        total = self.planes[TOTAL]
        return np.maximum(self.planes[SQUARES] - total * total / np.maximum(self.n, 1), 0)

    def take(self, columns: Array) -> "Moments":
        unit = self.unit[columns] if isinstance(self.unit, np.ndarray) else self.unit
        return Moments(self.planes.take(columns, axis=2), unit)

    def about(self, pivot: Array) -> "Moments":
        """The same moments from another pivot, by the binomial theorem."""
        gap, planes = self.planes[PIVOT] - pivot, self.planes[: FOURTHS + 1].copy()
        planes[PIVOT] = pivot
        for first in range(N + 1, len(planes)):
            for plane in range(len(planes) - 1, first - 1, -1):
                planes[plane] += gap * planes[plane - 1]
        return Moments(planes, self.unit)

    def merged(self, count: int = 1) -> "Moments":
        """Of `count` larger groups, each made of as many consecutive ones."""
        width = self.planes.shape[2]
        pivots, n = (self.planes[plane].reshape(count, -1, width) for plane in (PIVOT, N))
        pivot = np.take_along_axis(pivots, n.argmax(axis=1)[:, None], axis=1)
        planes = self.about(np.broadcast_to(pivot, n.shape).reshape(-1, width)).planes
        planes = planes.reshape(len(planes), count, -1, width).sum(axis=2)
        planes[PIVOT] = pivot[:, 0]
        return Moments(planes, self.unit)

    def central(self, columns: Array | None = None, count: int | None = None) -> "Moments":
        """About each group's own mean: of some columns, and of `count` merged groups."""
        groups, width = self.planes.shape[1:]
        columns = np.arange(width) if columns is None else columns
        return Moments(recentre(self.planes, columns, count or groups))


def of_others(values: Array) -> Array:
    """For each entry along the last axis but one, the sum of all the others."""
    total = np.empty((values.size // math.prod(values.shape[-2:]), *values.shape[-2:]))
    sum_others(np.require(values, np.float64, ["C", "W"]).reshape(total.shape), total)
    return total.reshape(values.shape).astype(values.dtype, copy=False)
