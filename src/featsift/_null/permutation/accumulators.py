"""The widths of lanes that a term's sums may run in, and which to try first."""

from typing import Any, NamedTuple

import numpy as np

from ..._kernels.jit import Array
from ..._kernels.permute.subset_sums import SWEEP
from .backend import SumBackend
from .observed import Observed

WIDE = 2.0**31 - 2  # the greatest centred sum, in units
# What it takes to settle a comparison, and to add a row for that, in the unit of `cost` below.
_SETTLING, _SETTLING_A_ROW = 100_000, 200


def _power_of_two_above(values: Array) -> Array:
    return np.asarray(np.ldexp(1.0, np.frexp(values)[1]))


class Accumulator(NamedTuple):
    dtype: Any
    whole: bool  # whether the sum of all rows has to fit, and not just that of a sweep
    cost: float  # of a row and a cut; measured, and about the bytes in a lane

    def unit(self, observed: Observed) -> Array:
        """The finest that fits, shaped (terms, columns); but none finer than the scores need."""
        rows, room = len(observed.outcome.order), 2 ** (8 * np.dtype(self.dtype).itemsize) - 1
        least = np.maximum(
            observed.largest_sum / (WIDE - rows), observed.largest * (rows * 2.0**-52)
        )
        if room > WIDE:
            return np.asarray(np.maximum(_power_of_two_above(least), observed.grid))
        # Rounding and centring can add one unit to the size of each value.
        sizes, count = (observed.distance, rows) if self.whole else (observed.max_sweep_sum, SWEEP)
        np.maximum(least, sizes / max(room - count, 1), out=least)
        np.maximum(least, observed.farthest / (room // 2 - 1), out=least)
        # Ranks with a few ties are nearly all whole in twice their grid.
        power = np.maximum(_power_of_two_above(least), observed.grid)
        return np.where(power <= 2 * observed.grid, power, least * (1 + 1e-9))


_INT32, _FLOAT64 = Accumulator(np.int32, True, 4.0), Accumulator(np.float64, True, 8.0)
_NARROW = (  # the cheapest first
    Accumulator(np.int8, False, 1.1),
    Accumulator(np.int16, True, 2.0),
    Accumulator(np.int16, False, 2.45),
)


def accumulators_to_try(observed: Observed) -> list[tuple[Accumulator, ...]]:
    """For each term the accumulator that promises the least work for the median column. Then wider
    ones. The share of comparisons that a margin leaves open is about that margin.
    """
    rows, (cuts, terms, width) = len(observed.outcome.order), observed.expected.shape
    # Rounding errors of one sign add up to about an eighth of a unit for each row.
    harm = np.array([sum(observed.form.error(one[:, None])) for one in np.eye(terms) * rows / 8])
    settling = _SETTLING / (rows * cuts) + _SETTLING_A_ROW * terms
    costs = {_INT32: np.full(terms, _INT32.cost)}
    for accumulator in _NARROW:
        if np.min(list(costs.values()), axis=0).max() <= accumulator.cost:
            break
        if accumulator.whole or observed.coded:
            unit = accumulator.unit(observed)
            margin = np.sort(np.where(unit == observed.grid, 0, unit * harm))[:, width // 2]
            narrow_enough = margin < SumBackend.widest_margin * 2 / 3
            costs[accumulator] = np.where(
                narrow_enough, accumulator.cost + margin * settling, np.inf
            )
    first = tuple(list(costs)[best] for best in np.argmin(list(costs.values()), axis=0))
    return list(dict.fromkeys([first, (_INT32,) * terms, (_FLOAT64,) * terms]))
