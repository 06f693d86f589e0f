"""Count the draws under which each column's statistic is at least the observed one.

Sums are first tried in the narrowest lanes. Comparisons that their margin of error leaves open
are settled in float64, so counts are exact; columns with many such move on to wider lanes.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from ..._kernels.cpu import LEVEL
from ..._kernels.jit import Array
from ..._kernels.permute import exceedances
from ..._kernels.permute.exceedances import COLUMN, DRAW, END, OPEN_COUNT, SETTLED, START, STATUS
from ..._kernels.permute.subset_sums import STRIP
from ..._linear.forms import QuadraticForm
from .accumulators import accumulators_to_try
from .backend import MarginExceeded, SumBackend
from .draws import BATCH, Batch, Draws
from .information import InformationSums
from .lookups import LookupSums
from .observed import Observed
from .products import DenseProducts, SparseProducts
from .stepdown import ExceedanceIntervals
from .thresholds import open_state, write_program

_UNRESOLVED = 2**16  # comparisons that may wait to be settled
# Only x86 multiplies pairs of int16 faster than floats.
_WORDS = (np.int32, np.float32, np.float64) if LEVEL else (np.float32, np.float64)


def count_form(
    form: QuadraticForm,
    sign: int,
    draws: Draws,
    intervals: ExceedanceIntervals,
    checkpoint: Callable[[], None],
) -> tuple[Array, Array]:
    """Each column's count and threshold. Their intervals go into `intervals`."""
    draws = draws if form.table is None else draws.binned(form.table.outcome)
    observed = Observed(form, draws.outcome, sign)
    threshold, left = observed.threshold, np.arange(len(form.columns))
    counts = np.empty(len(left))
    batches = draws.batches(observed.coded and not observed.incomplete)
    for make_backend in _backends(observed, batches[0]):
        backend = make_backend(observed)
        if form.table is not None:
            backend = InformationSums(observed, backend)
        shift, stretch = observed.form.error(backend.errors)
        suited = backend.fits & (shift + stretch < backend.widest_margin)
        if 2 * suited.sum() <= len(left):
            continue
        tally = _Tally(observed, backend, suited, len(draws), intervals)
        with suppress(MarginExceeded):
            for batch in batches:
                tally.add(batch, checkpoint)
            counts[left], again = tally.counts(), tally.given_up()
            if not len(again):
                break
            left, observed = left[again], Observed(observed.form.take(again), draws.outcome, sign)
    return counts, threshold


def _backends(observed: Observed, first: Batch) -> Iterator[Callable[[Observed], SumBackend]]:
    """Cheapest first. The last has no margin of error."""
    if observed.sparse:
        yield SparseProducts
    elif observed.form.weights is not None:
        yield from (partial(DenseProducts, first=first, words=words) for words in _WORDS)
    else:
        yield from (
            partial(LookupSums, accumulators=each) for each in accumulators_to_try(observed)
        )


class _Tally:
    """The counting kernel's view of a form, and the comparisons that it leaves unresolved."""

    def __init__(
        self,
        observed: Observed,
        backend: SumBackend,
        suited: Array,
        draws: int,
        intervals: ExceedanceIntervals,
    ) -> None:
        self.observed, self.backend, self.intervals = observed, backend, intervals
        self.width, self.program = len(suited), write_program(observed, backend, suited)
        self.state = open_state(observed, backend, suited, self.program)
        self.unresolved = np.empty((_UNRESOLVED + 2 * STRIP * min(BATCH, draws), 5))
        self.filled = 0

    def add(self, batch: Batch, checkpoint: Callable[[], None]) -> None:
        """Count under a batch of draws."""
        main = self.intervals.main
        for first, origin, sums in self.backend.tiles(batch):
            checkpoint()
            strip = origin
            while strip < origin + len(sums):
                space = self.unresolved[self.filled :]
                strip, found = exceedances.count_exceedances(
                    sums, first, origin, strip, self.program, self.state, main, space
                )
                self.filled += found
                if self.filled > _UNRESOLVED:
                    self._settle(batch)
            if 2 * sum(map(int.bit_count, self.state.alive.tolist())) <= self.width:
                self._settle(batch)  # it may hold other columns' intervals, which these displaced
                raise MarginExceeded
        self._settle(batch)

    def given_up(self) -> Array:
        flags = (self.state.alive[:, None] >> np.arange(STRIP)) & 1
        return np.flatnonzero(flags.ravel()[: self.width] == 0)

    def counts(self) -> Array:
        return self.state.counts[: self.width]

    def _settle(self, batch: Batch) -> None:
        if not self.filled:
            return
        kept = exceedances.prune(self.unresolved[: self.filled], self.intervals.main)
        found, self.filled = self.unresolved[:kept], 0
        if len(unsure := np.flatnonzero(found[:, STATUS] != SETTLED)):
            which, columns = (found[unsure, field].astype(np.intp) for field in (DRAW, COLUMN))
            # A column's values stay in cache if its pairs are together. Short keys sort by radix.
            order = columns.astype(np.uint16).argsort(kind="stable")
            unsure, which, columns = unsure[order], which[order], columns[order]
            found[unsure, END] = self.observed.drawn(batch, which - batch.start, columns)
            exceeded = (found[:, STATUS] == OPEN_COUNT) & (found[:, END] >= found[:, START])
            self.state.counts[:] += np.bincount(columns, exceeded[unsure], len(self.state.counts))
        self.intervals.merge(found)
