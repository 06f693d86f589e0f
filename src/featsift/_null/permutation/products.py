"""Sums of a form's terms as products with what each relabelling hands to the rows."""

import math
from collections.abc import Iterator

import numpy as np

from ..._kernels.jit import Array, aligned_empty, round_up
from ..._kernels.permute.products import CHUNK, TILE, hand_out, multiply
from ..._kernels.permute.subset_sums import STRIP
from ..._kernels.sums.sparse import GROUP, sum_relabelled
from .backend import SUM_BYTES, Batch, Sums, in_strips
from .observed import Observed
from .permutations import BATCH, Relabellings

_HANDED_CELLS = 2**16
_HANDED_BYTES = 2**21


class DenseProducts(Sums):
    """For a numeric outcome."""

    widest_margin = 5e-3

    def __init__(self, observed: Observed, lanes: type[np.floating]) -> None:
        terms = observed.form.terms
        self.observed, self.lanes, self.terms = observed, np.dtype(lanes), len(terms)
        self.unit, self.rest = np.ldexp(1.0, np.frexp(observed.reach)[1]), observed.expected
        rows = len(terms[0])
        roundings = min(CHUNK, rows) + rows / CHUNK + 4 if lanes is np.float32 else 0
        self.errors = roundings * float(np.finfo(lanes).eps) / 2 * observed.reach
        scaled = np.empty((len(terms), *terms[0].shape), lanes)
        for term, unit, out in zip(terms, self.unit, scaled, strict=True):
            np.multiply(term, 1 / unit, out=out)
        strips = in_strips(scaled)
        self._strips: Array = aligned_empty(strips.size, lanes).reshape(strips.shape)
        self._strips[:] = strips

    def batches(self, relabellings: Relabellings) -> Iterator[Batch]:
        count, terms, rows, _ = self._strips.shape
        step = min(round_up(max(_HANDED_CELLS // rows // terms, 48), TILE), BATCH // TILE * TILE)
        size = max(SUM_BYTES // 2 // (terms * step * STRIP * self.lanes.itemsize), 1)
        space = aligned_empty(size * terms * step * STRIP, self.lanes)
        handed = np.zeros((step // TILE, rows, TILE), self.lanes)
        for start in range(0, len(relabellings), step):
            orders = relabellings.orders[start : start + step]
            hand_out(orders, self.observed.by_place, self.observed.factors(orders), handed)
            for first in range(0, count, size):
                strips = self._strips[first : first + size].reshape(-1, rows, STRIP)
                sums = space[: len(strips) * len(orders) * STRIP].reshape(len(strips), -1, STRIP)
                multiply(strips, handed[: -(-len(orders) // TILE)], sums)
                yield start, first, sums.reshape(-1, terms, len(orders), STRIP)


class SparseProducts(Sums):
    """For sparse terms and any outcome, in float64."""

    def __init__(self, observed: Observed) -> None:
        self.observed, self.lanes, self.terms = observed, np.dtype(float), len(observed.form.terms)
        self.unit, self.errors = np.ones_like(observed.reach), np.zeros_like(observed.reach)
        self.rest = -observed.expected

    def batches(self, relabellings: Relabellings) -> Iterator[Batch]:
        observed, cuts, outcome = self.observed, len(self.rest), self.observed.outcome
        rows, width = observed.form.terms[0].shape
        if observed.form.weights is not None:
            by_place, dtype = observed.by_place, np.dtype(float)
        else:
            by_place = outcome.values[outcome.order].astype(float)
            by_place, dtype = 1 - by_place if cuts == 1 else by_place, np.min_scalar_type(cuts)
        step = GROUP * min(max(_HANDED_BYTES // (rows * GROUP * dtype.itemsize), 1), 8)
        size = max(SUM_BYTES // (cuts * self.terms * step * STRIP * 8), 1)
        space = aligned_empty(size * cuts * self.terms * step * STRIP, float)
        space[:] = 0
        handed, work = np.zeros((step // GROUP, rows, GROUP), dtype), np.empty((cuts + 1, GROUP))
        for start in range(0, len(relabellings), step):
            orders = relabellings.orders[start : start + step]
            hand_out(orders, by_place, observed.factors(orders), handed)
            for left in range(0, width, size * STRIP):
                right = min(left + size * STRIP, width)
                shape = (-(-(right - left) // STRIP), cuts, self.terms, len(orders), STRIP)
                sums = space[: math.prod(shape)].reshape(shape)
                for t, term in enumerate(observed.form.terms):
                    stored = term.indptr[left : right + 1], term.indices, term.data
                    sum_relabelled(*stored, handed[: -(-len(orders) // GROUP)], t, work, sums)
                yield start, left // STRIP, sums.reshape(shape[0], -1, *shape[3:])
