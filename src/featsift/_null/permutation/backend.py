"""What the counting engine needs of any way to sum a form's terms under the draws."""

import math
from collections.abc import Iterator

import numpy as np

from ..._kernels.jit import Array, aligned_empty, round_up
from ..._kernels.permute.subset_sums import STRIP
from .draws import Batch

SUM_BYTES = 2**23  # in a tile; after each, a thread may have to queue for the interpreter
# The first draw, the first strip, and sums shaped (strips, sums, draws, STRIP).
Tile = tuple[int, int, Array]


class MarginExceeded(Exception):
    """These lanes cannot count most columns, so wider ones have to."""


class SumBackend:
    """A centred sum is ``lane * unit + rest``, give or take `errors`."""

    lanes: np.dtype
    terms: int
    unit: Array  # (terms, columns)
    rest: Array  # (cuts, terms, columns)
    errors: Array
    fits: Array | bool = True  # whether each column's sums fit in the lanes
    widest_margin = 1e-2  # in standard deviations; it leaves about one comparison in 100 open

    def tiles(self, batch: Batch) -> Iterator[Tile]:
        """The sums of all columns under a batch of draws, a piece at a time."""
        raise NotImplementedError


def in_strips(values: Array, fill: float = 0.0) -> Array:
    """Rearrange (..., columns) as (strips, ..., STRIP)."""
    *leading, width = values.shape
    whole, left = divmod(width, STRIP)
    strips = aligned_empty(math.prod(leading) * round_up(width, STRIP), values.dtype)
    strips = strips.reshape(-1, *leading, STRIP)
    filled = values[..., : whole * STRIP].reshape(*leading, whole, STRIP)
    strips[:whole] = filled.transpose(-2, *range(len(leading)), -1)
    if left:
        strips[-1, ..., :left], strips[-1, ..., left:] = values[..., -left:], fill
    return strips
