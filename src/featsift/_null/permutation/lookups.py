"""Sums of a form's terms under relabellings of classes, each in lanes of a chosen width."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._kernels.jit import Array, aligned_empty, round_up
from ..._kernels.permute.lanes import narrow
from ..._kernels.permute.missing_rows import find_moves, move_cuts
from ..._kernels.permute.subset_sums import (
    MOST_CUTS,
    PITCH,
    STRIP,
    SWEEP,
    TABLE_BYTES,
    padded_rows,
    sum_cuts,
    sum_in_order,
)
from .accumulators import WIDE, Rung
from .backend import SUM_BYTES, Batch, Sums, in_strips
from .observed import Observed
from .permutations import BATCH, Relabellings


class _Term(NamedTuple):
    strips: Array
    starts: Array
    span: int  # sweeps whose sum fits in the lanes


class TableSums(Sums):
    def __init__(self, observed: Observed, rungs: tuple[Rung, ...]) -> None:
        self.observed, dtypes = observed, [rung.dtype for rung in rungs]
        units = {rung: rung.unit(observed) for rung in {*rungs}}
        self.unit = np.array([units[rung][t] for t, rung in enumerate(rungs)])
        # Errors add less than a unit a row.
        short = (observed.reach / self.unit).max() + len(observed.outcome.order) < 2**15
        self.lanes = np.result_type(np.int16 if short else np.int32, *dtypes)
        self.errors = np.empty_like(self.unit)
        centres = np.rint(observed.mean / self.unit)
        middles = np.rint(observed.expected / self.unit)
        self.rest = middles * self.unit - observed.expected
        starts = centres * observed.cuts[:, None] - middles

        self._terms: list[_Term] = []
        for t, (scores, dtype) in enumerate(zip(observed.form.terms, dtypes, strict=True)):
            self.errors[t] = self._add(scores, dtype, self.unit[t], centres[t], starts[:, t])
        self.errors *= self.unit
        if self.lanes.kind == "i":
            self.fits = (observed.reach + self.errors <= WIDE * self.unit).all(axis=0)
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
        if strips.itemsize < 4 and sizes.max() > room:  # the rung's unit lets one sweep fit
            span = int(room // busiest.max())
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
        lines = aligned_empty(TABLE_BYTES + (count + 1) * 64, np.uint8)
        lines[-64:] = 0
        kinds = [term.strips.dtype.str.replace("i", "u") for term in self._terms]
        scratch = [(lines[:TABLE_BYTES].view(k), lines[TABLE_BYTES:].view(k)) for k in kinds]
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
                for t, term in enumerate(self._terms):
                    own, out = (term.strips[pair:], term.starts[2 * pair :]), (t, some, sums)
                    if relabellings.codes:
                        sum_cuts(*own, term.span, relabellings.codes[batch], *scratch[t], *out)
                    else:
                        sum_in_order(*own, orders, cuts, scratch[t][1], *out)
                if self.observed.incomplete:
                    find_moves(self._terms[-1].strips[pair:], orders, cuts, some, sums, moves)
                    for t, term in enumerate(self._terms[:-1]):
                        move_cuts(term.strips[pair:], orders, cuts, moves, t, some, sums)
                yield start, 2 * pair, sums.reshape(2 * size, -1, *shape[3:])[: some // STRIP]
