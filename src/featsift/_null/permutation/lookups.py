"""Sums of a form's terms under draws of classes, each in lanes of a chosen width."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._kernels.jit import Array, aligned_empty, round_up
from ..._kernels.permute.lanes import narrow
from ..._kernels.permute.missing_rows import find_moves, move_cuts, move_within_strata
from ..._kernels.permute.packed_sums import dropped_bits, sum_packed_marks, sum_packed_words
from ..._kernels.permute.subset_sums import (
    PITCH,
    STRIP,
    SWEEP,
    TABLE_BYTES,
    padded_rows,
    sum_cuts,
    sum_in_order,
)
from .accumulators import WIDE, Accumulator
from .backend import SUM_BYTES, SumBackend, Tile, in_strips
from .draws import BATCH, Batch
from .observed import Observed


class _Term(NamedTuple):
    strips: Array
    starts: Array
    span: int  # sweeps whose sum fits in the lanes


class LookupSums(SumBackend):
    def __init__(self, observed: Observed, accumulators: tuple[Accumulator, ...]) -> None:
        self.observed, dtypes = observed, [each.dtype for each in accumulators]
        units = {each: each.unit(observed) for each in {*accumulators}}
        self.unit = np.array([units[each][t] for t, each in enumerate(accumulators)])
        rows = len(observed.outcome.order)
        truncation = accumulators[-1].truncation(rows)  # half of it is made up for
        # Errors add less than a unit a row.
        short = (observed.largest_sum / self.unit).max() + rows < 2**15
        self.lanes = np.result_type(np.int16 if short else np.int32, *dtypes)
        self.errors = np.empty_like(self.unit)
        centres = np.rint(observed.mean / self.unit)
        middles = np.rint(observed.expected / self.unit)
        self.rest = middles * self.unit - observed.expected
        starts = centres * observed.cuts[:, None] - middles + truncation // 2

        self._terms: list[_Term] = []
        for t, (scores, dtype) in enumerate(zip(observed.form.terms, dtypes, strict=True)):
            term, self.errors[t] = self._narrowed(
                scores, dtype, self.unit[t], centres[t], starts[:, t]
            )
            self._terms.append(term)
        self.errors += truncation - truncation // 2
        self._share = accumulators[-1].share
        marks = {*dtypes} == {np.int8} and (observed.farthest < self.unit).all()
        self._paired_terms = len(dtypes) // 2 * 2 if marks or self._share else 0
        self.errors *= self.unit
        inexact = np.frexp(self.unit)[0] != 0.5  # to divide by such a unit rounds too
        self.errors += inexact * (2.0**-50 * rows) * observed.largest
        if self.lanes.kind == "i":
            self.fits = (observed.largest_sum + self.errors <= WIDE * self.unit).all(axis=0)
        if observed.incomplete:
            self._mark_gaps()
        self.terms = len(self._terms)

    def _narrowed(
        self,
        scores: Array,
        dtype: type[np.generic],
        unit: Array | float,
        centre: Array | float,
        starts: Array,
    ) -> tuple[_Term, Array]:
        """A term in lanes, and the bound on its errors, in units."""
        rows, width = scores.shape
        shape = (-(-width // PITCH), padded_rows(rows), PITCH)
        strips = aligned_empty(math.prod(shape), dtype).reshape(shape)
        strips[:, rows:] = strips[-1] = 0
        work = np.zeros((6 + len(starts), len(strips) * PITCH))
        work[0, :width], work[1, :width] = 1 / unit, centre
        narrow(scores, work[0], work[1], strips, work[2:6])
        errors, total, sizes, max_sweep_sum = work[2:6, :width]
        work[6:, :width] = starts - (sizes - total) / 2  # the tables' lift

        span, room = shape[1] // SWEEP, 2 ** (8 * strips.itemsize) - 1
        if strips.itemsize < 4 and sizes.max() > room:  # the unit lets one sweep fit
            span = int(room // max_sweep_sum.max())
        starts = in_strips(work[6:, None, None]).astype(np.int64).astype(self.lanes)
        return _Term(strips, starts, span), errors

    def _mark_gaps(self) -> None:
        """Without strata, one more term marks the observed rows. With them the gaps are marked."""
        observed, outcome = self.observed, self.observed.outcome
        present = observed.form.terms[0] == observed.form.terms[0]
        # A cut passes no more observed rows than the column lacks, and then those it lacks.
        self._moves = np.int8 if 2 * (len(present) - observed.rows.min()) < 127 else np.int32
        if outcome.design.strata == 1:
            dtype = np.int8 if observed.coded else np.int32
            self._terms.append(
                self._narrowed(present.view(np.int8), dtype, 1.0, 0.0, -observed.cuts)[0]
            )
            return
        marks, _ = self._narrowed((~present).view(np.int8), np.int8, 1.0, 0.0, observed.cuts)
        self._gaps = marks.strips
        cuts = (
            outcome.bounds[1:].reshape(outcome.design.strata, -1)[:, :-1]
            - outcome.design.starts[:-1, None]
        )
        self._lacking = in_strips((cuts[:, :, None] - observed.before).astype(self._moves))

    def tiles(self, batch: Batch) -> Iterator[Tile]:
        observed = self.observed
        cuts, width = len(self.rest), round_up(len(observed.threshold), STRIP)
        step = min(
            BATCH if observed.coded else max(8 * BATCH // (cuts * self.terms + 8), 1), batch.size
        )
        cells = cuts * self.terms * step * PITCH
        size = min(max(SUM_BYTES // (cells * self.lanes.itemsize), 1), -(-width // PITCH))
        space = aligned_empty(size * cells, self.lanes)
        scratch = aligned_empty(TABLE_BYTES + step * 2 * PITCH, np.uint8)
        codes = batch.codes(observed.form.probabilities) if observed.coded else None
        all_orders = (
            batch.orders() if observed.incomplete or codes is None else np.empty((batch.size, 0))
        )

        for start in range(0, batch.size, step):
            orders = all_orders[start : start + step]
            shape = (2 * size, cuts, self.terms, len(orders), STRIP)
            sums = space[: math.prod(shape)].reshape(shape)
            for left in range(0, width, size * PITCH):
                pair, columns = left // PITCH, min(size * PITCH, width - left)
                self._sum(pair, columns, orders, codes, scratch, sums)
                if observed.incomplete:
                    self._skip_gaps(pair, columns, orders, codes, sums)
                tile = sums.reshape(2 * size, -1, *shape[3:])[: columns // STRIP]
                yield batch.start + start, 2 * pair, tile

    def _sum(
        self,
        pair: int,
        columns: int,
        orders: Array,
        codes: Array | None,
        scratch: Array,
        sums: Array,
    ) -> None:
        outcome = self.observed.outcome
        lanes = [(term.strips[pair:], term.starts[2 * pair :]) for term in self._terms]
        for t, term in enumerate(self._terms):
            unsigned, out = f"u{term.strips.itemsize}", (t, columns, sums)
            lines = scratch.view(unsigned if term.strips.dtype.kind == "i" else term.strips.dtype)
            tables, partial = lines[: (size := TABLE_BYTES // lines.itemsize)], lines[size:]
            if codes is None:
                sum_in_order(*lanes[t], orders, outcome.bounds[1:-1], partial, *out)
            elif t >= self._paired_terms:
                sum_cuts(*lanes[t], term.span, codes, tables, partial, *out)
            elif t % 2 == 0 and self._share:
                bits = self._share, dropped_bits(len(outcome.order))
                sum_packed_words(*lanes[t : t + 2], *bits, codes, tables, partial, *out)
            elif t % 2 == 0:
                span = min(term.span, self._terms[t + 1].span)
                sum_packed_marks(*lanes[t : t + 2], span, codes, tables, partial, *out)

    def _skip_gaps(
        self, pair: int, columns: int, orders: Array, codes: Array | None, sums: Array
    ) -> None:
        outcome = self.observed.outcome
        if outcome.design.strata == 1:
            cuts, moves = outcome.bounds[1:-1], np.empty(sums.size // self.terms, self._moves)
            find_moves(self._terms[-1].strips[pair:], orders, cuts, columns, sums, moves)
            for t, term in enumerate(self._terms[:-1]):
                move_cuts(term.strips[pair:], orders, cuts, moves, t, columns, sums)
            return
        gaps = self._gaps[pair:], self._lacking[2 * pair :]
        rows = np.empty(orders.shape[1] + 1, np.uint64)
        for t, term in enumerate(self._terms):
            move_within_strata(
                term.strips[pair:], *gaps, codes, orders, outcome.bounds, t, columns, rows, sums
            )
