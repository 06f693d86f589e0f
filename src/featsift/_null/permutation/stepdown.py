"""Westfall and Young's step-down maxT, from summaries that merge across blocks and machines.

Under one relabelling, a column whose new value reaches its observed one (its *bar*) *covers* the
range between the two. The successive maximum at a column reaches that column's bar exactly when
some column covers it. So all that has to be kept is the union of each relabelling's ranges.
"""

import numpy as np

from ..._kernels.jit import Array
from ..._kernels.permute.exceedances import END, ORDER, SETTLED, START, prune
from ..._linear.forms import Scale

_LOOSE_RANGES = 2**17


class Cover:
    """What each relabelling covers, and its maximum, over some columns of one scale."""

    def __init__(self, relabellings: int) -> None:
        # Start and end of the main range, and the maximum. Kernels extend these in place.
        self.main = np.full((3, relabellings), -np.inf)
        self.main[0] = np.inf
        self._others = [np.empty((3, 0))]
        self._loose = 0

    def add(self, which: Array, start: Array | float, end: Array) -> None:
        """Take in ranges. One that ends before it starts only counts towards the maximum."""
        leads = np.full((len(which), 5), float(SETTLED))
        leads[:, ORDER], leads[:, START], leads[:, END] = which, start, end
        self._others.append(leads[: prune(leads, self.main), [ORDER, START, END]].T)
        self._loose += self._others[-1].shape[1]
        if self._loose > max(_LOOSE_RANGES, self._others[0].shape[1]):
            self._others, self._loose = [_unite(self.ranges())], 0

    def ranges(self) -> Array:
        """Relabelling, start and end, as three rows. Ranges may overlap."""
        main = np.array([np.arange(self.main.shape[1]), *self.main[:2]])
        return np.hstack([main[:, main[1] <= main[2]], *self._others])


def _unite(ranges: Array) -> Array:
    """Merge each relabelling's overlapping ranges."""
    which, start, end = ranges[:, np.lexsort(ranges[1::-1])]
    # Complex numbers compare by real part first, so this running maximum restarts with `which`.
    pairs = which.astype(complex)
    pairs.imag = end
    reach = np.maximum.accumulate(pairs).imag
    opens = np.ones(len(which) + 1, bool)
    opens[1:-1] = (which[1:] != which[:-1]) | (start[1:] > reach[:-1])
    return np.array([which[opens[:-1]], start[opens[:-1]], reach[opens[1:]]])


def normal_score(value: Array, df: Array | int) -> Array:
    """Wilson and Hilferty's map from chi-squared to the normal scale."""
    variance = 2 / (9 * df)
    return np.asarray((np.cbrt(value / df) - 1 + variance) / np.sqrt(variance))


def step_down(
    bars: list[tuple[Scale, Array, Array]], covers: list[tuple[Scale, Cover]], width: int
) -> tuple[Array, Array, Array]:
    """Each column's step-down count (NaN if untested), each relabelling's maximum, and each
    column's observed value on the scale of those.

    `bars` holds, for each group of columns, their scale, their indices and their bars.
    """
    scales = {scale for scale, _, _ in bars}

    def common(value: Array, scale: Scale) -> Array:
        return value if len(scales) == 1 else normal_score(value, scale.df)

    whole = Cover(covers[0][1].main.shape[1])
    for scale, cover in covers:
        which, *ends = cover.ranges()
        whole.add(which, *common(np.array(ends), scale))
    ranges = _unite(whole.ranges())
    levels = np.concatenate([common(bar, scale) for scale, _, bar in bars])
    ascending = levels.argsort()
    levels = levels[ascending]
    covered = np.sort(ranges[1]).searchsorted(levels, "right")
    covered -= np.sort(ranges[2]).searchsorted(levels, "left")
    counts = np.full(width, np.nan)
    columns = np.concatenate([columns for _, columns, _ in bars])
    counts[columns[ascending]] = np.maximum.accumulate(covered[::-1])[::-1]

    maximum = np.max([common(cover.main[2], scale) for scale, cover in covers], axis=0)
    observed = np.full(width, np.nan)
    observed[columns[ascending]] = levels

    def shown(value: Array) -> Array:
        scale = next(iter(scales))
        if len(scales) > 1 or not scale.rooted:
            return value / (scale.divisor if len(scales) == 1 else 1)
        return np.asarray(np.copysign(np.sqrt(np.abs(value)), value))

    return counts, shown(maximum), shown(observed)
