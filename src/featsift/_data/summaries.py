"""The few summaries of a block that statistics are made from."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._kernels.jit import Array
from .._kernels.sums.finish import split_variance

if TYPE_CHECKING:
    from .blocks import Block


class Moments(NamedTuple):
    """Sums within classes, each shaped (classes, columns), of (value / unit - pivot)."""

    pivot: Array
    n: Array
    total: Array
    squares: Array
    unit: Array | float = 1.0  # not 1 only where squares would overflow or underflow

    def split(self) -> Array:
        """Rows: a value of each column, the mean's distance from it, the squares between and
        within classes, the rows, and the classes that have any.
        """
        out = np.empty((6, self.n.shape[1]))
        split_variance(*self[:4], out)
        return out


class Tables(NamedTuple):
    """Levels x classes tables of some columns, shaped (levels, classes, columns)."""

    columns: Array | slice
    counts: Array
    levels: Array  # ascending
    coded: "Block"  # those columns, in terms of `levels`


class Products(NamedTuple):
    """Each column's rows, and its sums of squares and products with the outcome about the means."""

    n: Array
    xx: Array
    xy: Array
    yy: Array

    @classmethod
    def from_sums(cls, sums: Array) -> "Products":
        n, x, xx, xy, y, yy = sums
        return cls(n, xx - x * x / n, xy - x * y / n, yy - y * y / n)
