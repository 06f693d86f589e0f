"""Count the relabellings that reach each column's observed statistic.

Sums are first tried in the narrowest lanes. Comparisons that their margin of error leaves open
are settled in float64, so counts are exact; columns with many such move on to wider lanes.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..._data.outcome import Outcome
from ..._kernels.jit import Array
from ..._kernels.permute import exceedances as sifting
from ..._kernels.permute.subset_sums import STRIP
from ..._linear.forms import SumForm
from .accumulators import rungs_to_try
from .backend import Sums
from .limits import open_state, write_program
from .lookups import TableSums
from .observed import Observed
from .permutations import BATCH, Relabellings
from .products import DenseProducts, SparseProducts
from .stepdown import Cover

_LEADS = 2**15


def count_reaching(
    form: SumForm,
    outcome: Outcome,
    sign: int,
    relabellings: Relabellings,
    cover: Cover,
    checkpoint: Callable[[], None],
) -> tuple[Array, Array]:
    """Each column's count and bar. Their ranges go into `cover`."""
    observed = Observed(form, outcome, sign)
    bar, left = observed.bar, np.arange(len(form.columns))
    counts = np.empty(len(left))
    for make_sums in _ways_to_sum(observed):
        sums = make_sums(observed)
        shift, stretch = observed.form.error(sums.errors)
        suited = sums.fits & (shift + stretch < sums.widest_margin)
        if 2 * suited.sum() <= len(left):
            continue
        sieve = _Sieve(observed, sums, suited, relabellings.orders, cover)
        for batch in sums.batches(relabellings):
            checkpoint()
            sieve.feed(*batch)
            if 2 * sieve.living() <= len(left):
                break
        else:
            counts[left] = sieve.counts()
            again = sieve.given_up()
            if not len(again):
                break
            left, observed = left[again], Observed(observed.form.take(again), outcome, sign)
    return counts, bar


def _ways_to_sum(observed: Observed) -> Iterator[Callable[[Observed], Sums]]:
    """Cheapest first. The last has no margin of error."""
    if observed.sparse:
        yield SparseProducts
    elif observed.form.weights is not None:
        yield from (partial(DenseProducts, lanes=lanes) for lanes in (np.float32, np.float64))
    else:
        yield from (partial(TableSums, rungs=rungs) for rungs in rungs_to_try(observed))


class _Sieve:
    """The sifting kernel's view of a form, and the leads that it hands back."""

    def __init__(
        self, observed: Observed, sums: Sums, suited: Array, orders: Array, cover: Cover
    ) -> None:
        self.observed, self.orders, self.cover = observed, orders, cover
        self.program = write_program(observed, sums)
        self.state = open_state(observed, sums, suited, self.program)
        self.space = np.empty((_LEADS + 2 * STRIP * min(BATCH, len(orders)), 5))
        self.leads: list[Array] = []
        self.waiting = 0

    def feed(self, first: int, origin: int, sums: Array) -> None:
        strip, main = origin, self.cover.main
        while strip < origin + len(sums):
            strip, found = sifting.sift(
                sums, first, origin, strip, self.program, self.state, main, self.space
            )
            if found:
                self.leads.append(self.space[: sifting.prune(self.space[:found], main)].copy())
                self.waiting += len(self.leads[-1])
            if self.waiting > _LEADS:
                self._settle()

    def living(self) -> int:
        return sum(map(int.bit_count, self.state.alive.tolist()))

    def given_up(self) -> Array:
        flags = (self.state.alive[:, None] >> np.arange(STRIP)) & 1
        return np.flatnonzero(flags.ravel()[: len(self.observed.bar)] == 0)

    def counts(self) -> Array:
        self._settle()
        return self.state.reached[: len(self.observed.bar)]

    def _settle(self) -> None:
        leads = np.concatenate([self.space[:0], *self.leads])
        self.leads, self.waiting = [], 0
        which, columns, start, end, status = leads[: sifting.prune(leads, self.cover.main)].T.copy()
        which, columns = which.astype(np.intp), columns.astype(np.intp)
        unsure = np.flatnonzero(status != sifting.SETTLED)
        if len(unsure):
            unsure = unsure[columns[unsure].argsort()]  # a column's values then stay in cache
            end[unsure] = self.observed.relabelled(self.orders, which[unsure], columns[unsure])
            reached = columns[(status == sifting.OPEN_COUNT) & (end >= start)]
            np.add.at(self.state.reached, reached, 1.0)
        self.cover.add(which, start, end)
