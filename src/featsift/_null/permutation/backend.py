"""What the counting engine needs of any way to sum a form's terms under the draws."""

from collections.abc import Iterator

import numpy as np

from ..._kernels.jit import Array
from ..._kernels.permute.subset_sums import STRIP
from .draws import Batch

SUM_BYTES = 2**22
Tile = tuple[
    int, int, Array
]  # the first draw, the first strip, and sums (strips, sums, draws, STRIP)


class SumBackend:
    """A centred sum is ``lane * unit + rest``, give or take `errors`."""

    lanes: np.dtype
    terms: int
    unit: Array  # (terms, columns)
    rest: Array  # (cuts, terms, columns)
    errors: Array
    fits: Array | bool = True  # whether each column's sums fit in the lanes
    widest_margin = 2e-3  # in standard deviations; it leaves about one comparison in 500 open

    def tiles(self, batch: Batch) -> Iterator[Tile]:
        """The sums of all columns under a batch of draws, a piece at a time."""
        raise NotImplementedError


def in_strips(values: Array, fill: float = 0.0) -> Array:
    """Rearrange (..., columns) as (strips, ..., STRIP)."""
    *leading, width = values.shape
    padded = np.full((*leading, -(-width // STRIP), STRIP), fill, values.dtype)
    padded.reshape(*leading, -1)[..., :width] = values
    return np.ascontiguousarray(padded.transpose(-2, *range(len(leading)), -1))
