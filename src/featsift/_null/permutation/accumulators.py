"""The widths of lanes that a term's sums may run in, and which to try first."""

from typing import Any, NamedTuple

import numpy as np

from ..._kernels.jit import Array
from ..._kernels.permute.packed_sums import dropped_bits
from ..._kernels.permute.subset_sums import SWEEP, padded_rows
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
    share: int = 0  # its bits, if it shares the lane with another term

    def truncation(self, rows: int) -> int:
        """The most that a sum loses in a shared lane, in units."""
        return padded_rows(rows) // SWEEP * (2 ** dropped_bits(rows) - 1) if self.share else 0

    def unit(self, observed: Observed) -> Array:
        """The finest that fits, shaped (terms, columns); but none finer than the scores need."""
        rows = len(observed.outcome.order)
        room = 2 ** (self.share or 8 * np.dtype(self.dtype).itemsize) - 1
        least = np.maximum(
            observed.largest_sum / (WIDE - rows), observed.largest * (rows * 2.0**-52)
        )
        if room > WIDE:
            return np.asarray(np.maximum(_power_of_two_above(least), observed.grid))
        # Rounding and centring can add one unit to the size of each value.
        sizes, count = (observed.distance, rows) if self.whole else (observed.max_sweep_sum, SWEEP)
        np.maximum(least, sizes / max(room - count, 1), out=least)
        if self.share:
            np.maximum(least, observed.distance / ((room << dropped_bits(rows)) - rows), out=least)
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
_PACKED = Accumulator(np.int32, False, 2.05, 16)
_LEAST_SHARE = 10  # bits


def accumulators_to_try(observed: Observed) -> list[tuple[Accumulator, ...]]:
    """For each term the accumulator that promises the least work for the median column. Then wider
    ones. The share of comparisons that a margin leaves open is about that margin.
    """
    rows, (cuts, terms, width) = len(observed.outcome.order), observed.expected.shape
    harm = np.array([sum(observed.form.error(one[:, None])) for one in np.eye(terms)])
    settling = _SETTLING / (rows * cuts) + _SETTLING_A_ROW * terms

    def margin(accumulator: Accumulator) -> Array:
        unit = accumulator.unit(observed)
        # Rounding errors of one sign add up to about an eighth of a unit for each row.
        errors = np.where(unit == observed.grid, 0, rows / 8) + accumulator.truncation(rows) / 2
        return np.sort(errors * unit * harm)[:, width // 2]

    def cost(accumulator: Accumulator) -> Array:
        margins = margin(accumulator)
        narrow_enough = margins < SumBackend.widest_margin * 2 / 3
        return np.where(narrow_enough, accumulator.cost + margins * settling, np.inf)

    costs = {_INT32: np.full(terms, _INT32.cost)}
    for accumulator in _NARROW:
        if np.min(list(costs.values()), axis=0).max() <= accumulator.cost:
            break
        if accumulator.whole or observed.coded:
            costs[accumulator] = cost(accumulator)
    first = tuple(list(costs)[best] for best in np.argmin(list(costs.values()), axis=0))
    least = np.min(list(costs.values()), axis=0).sum()
    if terms == 2 and observed.coded and least > 2 * _PACKED.cost:
        high, low = _shares(*margin(_PACKED))
        first = (high, low) if cost(high)[0] + cost(low)[1] < least else first
    return list(dict.fromkeys([first, (_INT32,) * terms, (_FLOAT64,) * terms]))


def _shares(high: float, low: float) -> tuple[Accumulator, Accumulator]:
    """Two terms that have these margins in equal shares of a lane get about equal margins."""
    more = np.rint(np.nan_to_num(np.log2(low / high) / 2))
    share = int(np.clip(_PACKED.share + more, _LEAST_SHARE, 32 - _LEAST_SHARE))
    return _PACKED._replace(share=32 - share), _PACKED._replace(share=share)
