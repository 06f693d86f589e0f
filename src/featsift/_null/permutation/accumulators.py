"""The ladder of lanes that a term's sums may run in, and where on it to start."""

from typing import Any, NamedTuple

import numpy as np

from ..._kernels.jit import Array
from ..._kernels.permute.subset_sums import MOST_CUTS, SWEEP
from .backend import Sums
from .observed import Observed

WIDE = 2.0**31 - 2  # the greatest centred sum, in units


class Rung(NamedTuple):
    dtype: Any
    whole: bool  # whether the sum of all rows has to fit, and not just that of a sweep
    margin: float = 0.0  # what rounding may be expected to cost

    def unit(self, observed: Observed) -> Array:
        """The finest that fits, shaped (terms, columns); but none finer than the scores need."""
        rows, room = len(observed.outcome.order), 2 ** (8 * np.dtype(self.dtype).itemsize) - 1
        least = np.maximum(observed.reach / (WIDE - rows), observed.largest * (rows * 2.0**-52))
        if room < WIDE:  # rounding and centring can add one unit to the size of each value
            sizes, count = (observed.distance, rows) if self.whole else (observed.busiest, SWEEP)
            np.maximum(least, sizes / max(room - count, 1), out=least)
            np.maximum(least, observed.farthest / (room // 2 - 1), out=least)
        return np.asarray(np.maximum(np.ldexp(1.0, np.frexp(least)[1]), observed.grid))


# Rounded bytes would fill their lanes at every sweep, and widening them would eat up the gain.
_NARROW = (
    Rung(np.int8, False),
    Rung(np.int16, True, Sums.widest_margin / 2),
    Rung(np.int16, False, Sums.widest_margin / 2),
)
_INT32, _FLOAT64 = Rung(np.int32, True), Rung(np.float64, True)


def rungs_to_try(observed: Observed) -> list[tuple[Rung, ...]]:
    """For each term the cheapest rung that promises to suit most columns. Then wider ones."""
    rows, (terms, width) = len(observed.outcome.order), observed.reach.shape
    # Rounding errors of one sign add up to about an eighth of a unit for each row.
    harm = np.array([sum(observed.form.error(one[:, None])) for one in np.eye(terms) * rows / 8])
    first = [_INT32] * terms
    for rung in _NARROW:
        if _INT32 in first and (rung.whole or len(observed.cuts) <= MOST_CUTS):
            unit = rung.unit(observed)
            suited = ((unit == observed.grid) | (unit * harm < rung.margin)).sum(axis=1)
            first = [
                rung if own is _INT32 and 2 * count > width else own
                for own, count in zip(first, suited, strict=True)
            ]
    return list(dict.fromkeys([tuple(first), (_INT32,) * terms, (_FLOAT64,) * terms]))
