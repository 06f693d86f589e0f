"""Sums of a form's terms under relabellings of classes, each in the narrowest lanes that do."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._kernels.jit import Array, aligned_empty, round_up
from .._kernels.lanes import narrow
from .._kernels.missing_rows import find_moves, move_cuts
from .._kernels.subset_sums import (
    MOST_CUTS,
    PITCH,
    STRIP,
    SWEEP,
    TABLE_LINES,
    padded_rows,
    sum_cuts,
    sum_in_order,
)
from .observed import Observed
from .relabellings import BATCH, Relabellings
from .sums import SUM_BYTES, Batch, Sums, in_strips

_WIDE = 2.0**31 - 2
# From the cheapest: the lanes, and whether all rows are one span. The last loses nothing.
_RUNGS: tuple[tuple[Any, bool], ...] = (
    (np.int8, False),
    (np.int16, True),
    (np.int16, False),
    (np.int32, True),
    (np.float64, True),
)


def _units(observed: Observed, rungs: Sequence[int]) -> Array:
    """The finest units that each of some rungs allows, shaped (rungs, terms, columns)."""
    rows = len(observed.outcome.order)
    units = np.empty((len(rungs), *observed.reach.shape))
    units[:] = np.maximum(observed.reach / (_WIDE - rows), observed.largest * rows * 2.0**-52)
    for unit, rung in zip(units, rungs, strict=True):
        dtype, whole = _RUNGS[rung]
        if (room := 2 ** (8 * np.dtype(dtype).itemsize) - 1) < _WIDE:
            # Rounding and centring can add one unit to the size of each value.
            sizes, count = (observed.distance, rows) if whole else (observed.busiest, SWEEP)
            least = np.maximum(sizes / max(room - count, 1), observed.farthest / (room // 2 - 1))
            np.maximum(unit, least, out=unit)
    return np.asarray(np.maximum(np.ldexp(1.0, np.frexp(units)[1]), observed.grid))


def rungs_to_try(observed: Observed) -> list[tuple[int, ...]]:
    """For each term the cheapest rung that promises to suit most columns. Then the last two."""
    rows, (terms, width) = len(observed.outcome.order), observed.reach.shape
    rungs = [0, 1, 2] if len(observed.cuts) <= MOST_CUTS else [1]
    units = _units(observed, rungs)
    harm = np.array([sum(observed.form.error(one[:, None])) for one in np.eye(terms)])
    margins = np.where(units > observed.grid, units * (harm * rows / 8), 0.0)
    # Rounded bytes would fill their lanes at every sweep, and widening them eats up the gain.
    allowed = np.array([Sums.widest_margin / 2 if rung else 0.0 for rung in rungs])
    suit = 2 * (margins <= allowed[:, None, None]).sum(axis=2) > width
    first = np.where(suit.any(axis=0), np.take(rungs, suit.argmax(axis=0)), 3).tolist()
    return list(dict.fromkeys([tuple(first), (3,) * terms, (4,) * terms]))


class _Term(NamedTuple):
    strips: Array
    starts: Array
    span: int  # sweeps whose sum fits in the lanes


class TableSums(Sums):
    def __init__(self, observed: Observed, rungs: tuple[int, ...]) -> None:
        self.observed, dtypes = observed, [_RUNGS[rung][0] for rung in rungs]
        distinct = sorted({*rungs})
        units = _units(observed, distinct)
        self.unit = np.array([units[distinct.index(rung), t] for t, rung in enumerate(rungs)])
        # Errors add less than a unit a row.
        short = (observed.reach / self.unit).max() + len(observed.outcome.order) < 2**15
        self.lanes = np.result_type(np.int16 if short else np.int32, *dtypes)
        self.errors, self.fits = np.empty_like(self.unit), np.ones(len(observed.bar), bool)
        centres, middles = (
            np.rint(observed.mean / self.unit),
            np.rint(observed.expected / self.unit),
        )
        self.rest = middles * self.unit - observed.expected
        starts = centres * observed.cuts[:, None] - middles

        self._terms: list[_Term] = []
        for t, (scores, dtype) in enumerate(zip(observed.form.terms, dtypes, strict=True)):
            self.errors[t] = self._add(scores, dtype, self.unit[t], centres[t], starts[:, t])
            if dtype is not np.float64:  # each value must fit too, or its sign is lost
                self.fits &= observed.farthest[t] <= (np.iinfo(dtype).max - 1) * self.unit[t]
        self.errors *= self.unit
        if self.lanes.kind == "i":
            self.fits &= (observed.reach + self.errors <= _WIDE * self.unit).all(axis=0)
        if observed.incomplete:  # one more term marks the observed rows
            marks = (observed.form.terms[0] == observed.form.terms[0]).view(np.int8)
            dtype = np.int8 if len(observed.cuts) <= MOST_CUTS else np.int32
            self._add(marks, dtype, 1.0, 0.0, -observed.cuts)
        self.terms = len(self._terms)

    def _add(
        self,
        scores: Array,
        dtype: type[np.generic],
        unit: Array | float,
        centre: Array | float,
        starts: Array,
    ) -> Array:
        """Take in a term, and return the bound on its errors, in units."""
        rows, width = scores.shape
        shape = (-(-width // PITCH), padded_rows(rows), PITCH)
        strips = aligned_empty(math.prod(shape), dtype).reshape(shape)
        strips[:, rows:] = strips[-1] = 0
        work = np.zeros((6 + len(starts), len(strips) * PITCH))
        work[0, :width], work[1, :width] = 1 / unit, centre
        narrow(scores, work[0], work[1], strips, work[2:6])
        errors, total, sizes, busiest = work[2:6, :width]
        work[6:, :width] = starts - (sizes - total) / 2  # the tables' lift

        span, room = shape[1] // SWEEP, 2 ** (8 * strips.itemsize) - 1
        if strips.itemsize < 4 and sizes.max() > room:
            tabled = len(starts) <= MOST_CUTS
            self.fits &= (busiest if tabled else sizes) <= room
            span = int(room // busiest.max(where=self.fits, initial=1)) if tabled else span
        starts = in_strips(work[6:, None, None]).astype(np.int64).astype(self.lanes)
        self._terms.append(_Term(strips, starts, span))
        return errors

    def batches(self, relabellings: Relabellings) -> Iterator[Batch]:
        cuts, width = self.observed.outcome.bounds[1:-1], round_up(len(self.observed.bar), STRIP)
        step = BATCH if relabellings.codes else max(8 * BATCH // (len(cuts) * self.terms + 8), 1)
        count = min(step, len(relabellings))
        cells = len(cuts) * self.terms * count * PITCH
        size = min(max(SUM_BYTES // (cells * self.lanes.itemsize), 1), -(-width // PITCH))
        space = aligned_empty(size * cells, self.lanes)
        lines = aligned_empty((TABLE_LINES + count + 1) * 64, np.uint8)
        lines[-64:] = 0
        scratch = []
        for term in self._terms:
            unsigned = lines.view(term.strips.dtype.str.replace("i", "u"))
            scratch.append(np.split(unsigned, [TABLE_LINES * 64 // unsigned.itemsize]))
        if self.observed.incomplete:
            # A cut passes no more observed rows than the column lacks, and then those it lacks.
            short = 2 * (len(self.observed.outcome.order) - self.observed.rows.min()) < 127
            moves = np.empty(size * cells // self.terms, np.int8 if short else np.int32)

        for batch, start in enumerate(range(0, len(relabellings), step)):
            orders = relabellings.orders[start : start + step]
            shape = (2 * size, len(cuts), self.terms, len(orders), STRIP)
            sums = space[: math.prod(shape)].reshape(shape)
            for left in range(0, width, size * PITCH):
                pair, some = left // PITCH, min(size * PITCH, width - left)
                for t, (term, (tables, partial)) in enumerate(
                    zip(self._terms, scratch, strict=True)
                ):
                    own, out = (term.strips[pair:], term.starts[2 * pair :]), (t, some, sums)
                    if relabellings.codes:
                        sum_cuts(*own, term.span, relabellings.codes[batch], tables, partial, *out)
                    else:
                        sum_in_order(*own, orders, cuts, partial, *out)
                if self.observed.incomplete:
                    find_moves(self._terms[-1].strips[pair:], orders, cuts, some, sums, moves)
                    for t, term in enumerate(self._terms[:-1]):
                        move_cuts(term.strips[pair:], orders, cuts, moves, t, some, sums)
                yield start, 2 * pair, sums.reshape(2 * size, -1, *shape[3:])[: some // STRIP]
