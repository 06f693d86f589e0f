"""The widths of lanes that a term's sums may run in, and which to try first."""

from typing import Any, NamedTuple

import numpy as np

from ..._kernels.jit import Array
from ..._kernels.permute.subset_sums import SWEEP
from .backend import SumBackend
from .observed import Observed

WIDE = 2.0**31 - 2  # the greatest centred sum, in units


class Accumulator(NamedTuple):
    dtype: Any
    whole: bool  # whether the sum of all rows has to fit, and not just that of a sweep
    margin: float = 0.0  # what rounding may be expected to cost

    def unit(self, observed: Observed) -> Array:
        """The finest that fits, shaped (terms, columns); but none finer than the scores need."""
        rows, room = len(observed.outcome.order), 2 ** (8 * np.dtype(self.dtype).itemsize) - 1
        least = np.maximum(
            observed.largest_sum / (WIDE - rows), observed.largest * (rows * 2.0**-52)
        )
        if room < WIDE:  # rounding and centring can add one unit to the size of each value
            sizes, count = (
                (observed.distance, rows) if self.whole else (observed.max_sweep_sum, SWEEP)
            )
            np.maximum(least, sizes / max(room - count, 1), out=least)
            np.maximum(least, observed.farthest / (room // 2 - 1), out=least)
        return np.asarray(np.maximum(np.ldexp(1.0, np.frexp(least)[1]), observed.grid))


# Rounded bytes would fill their lanes at every sweep, and widening them would eat up the gain.
_NARROW = (
    Accumulator(np.int8, False),
    Accumulator(np.int16, True, SumBackend.widest_margin / 2),
    Accumulator(np.int16, False, SumBackend.widest_margin / 2),
)
_INT32, _FLOAT64 = Accumulator(np.int32, True), Accumulator(np.float64, True)


def accumulators_to_try(observed: Observed) -> list[tuple[Accumulator, ...]]:
    """For each term the cheapest accumulator that promises to suit most columns. Then
    wider ones.
    """
    rows, (terms, width) = len(observed.outcome.order), observed.largest_sum.shape
    # Rounding errors of one sign add up to about an eighth of a unit for each row.
    harm = np.array([sum(observed.form.error(one[:, None])) for one in np.eye(terms) * rows / 8])
    first = [_INT32] * terms
    for accumulator in _NARROW:
        if _INT32 in first and (accumulator.whole or observed.coded):
            unit = accumulator.unit(observed)
            suited = ((unit == observed.grid) | (unit * harm < accumulator.margin)).sum(axis=1)
            first = [
                accumulator if chosen is _INT32 and 2 * count > width else chosen
                for chosen, count in zip(first, suited, strict=True)
            ]
    return list(dict.fromkeys([tuple(first), (_INT32,) * terms, (_FLOAT64,) * terms]))
