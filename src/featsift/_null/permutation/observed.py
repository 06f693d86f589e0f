"""A form under the true labels: its sums' centres and sizes, and the bar to be reached."""

import numpy as np
from scipy.sparse import issparse

from ..._data.outcome import Outcome
from ..._data.sparse_blocks import SparseBlock
from ..._kernels.jit import Array, round_up
from ..._kernels.permute.exact_sums import sum_pairs, weigh_pairs
from ..._kernels.permute.lanes import describe
from ..._kernels.permute.subset_sums import STRIP
from ..._kernels.sums.weighted import weighted_sums
from ..._linear.forms import SumForm

_EPS = np.finfo(np.float64).eps


class Observed:
    """Rounding, in the data and in the sums, is met with a *slack*: the observed value is lowered
    by it and every relabelled value raised, so that values that are equal on paper count as ties.
    """

    def __init__(self, form: SumForm, outcome: Outcome, sign: int) -> None:
        self.form, self.outcome, self.sign = form, outcome, sign
        self.sparse = issparse(form.terms[0])
        sums, errors = self._by_class() if form.weights is None else self._by_weight()
        self.shift, stretch = form.error(errors)
        self.stretch = stretch + 16 * _EPS
        self.centred = sums - self.expected
        root = form.root(self.centred, sign)
        self.root = root - self.shift - self.stretch * np.abs(root)
        self.bar = form.value(self.root)

    def _by_class(self) -> tuple[Array, Array]:
        """The sums before each cut, and a bound on their rounding errors."""
        form, outcome = self.form, self.outcome
        (rows, width), terms = form.terms[0].shape, len(form.terms)
        by_class = np.empty((terms, 2, len(outcome.bounds) - 1, round_up(width, STRIP)))
        spread = np.empty((terms, 4, by_class.shape[-1]))
        for term, own, distances in zip(form.terms, by_class, spread, strict=True):
            if self.sparse:
                pivot, n, total, *_ = SparseBlock(term, range(width)).sums(outcome)
                own[:, :, :width] = n, total + n * pivot
                distances[:, :width] = 2 * abs(term).sum(axis=0)
            else:
                describe(term, outcome.order, outcome.bounds, own, distances)
        counts = by_class[0, 0, :, :width].cumsum(axis=0)
        sums = by_class[:, 1, :, :width].cumsum(axis=1).transpose(1, 0, 2)
        distance, farthest, self.busiest, self.grid = spread.transpose(1, 0, 2)[:, :, :width]
        n, mean = counts[-1], sums[-1] / counts[-1]

        self.rows, self.incomplete = n, bool((n < rows).any())
        self.mean, self.distance, self.farthest = mean, distance, farthest
        self.cuts = counts[:-1].astype(np.intp)  # (cuts, columns), in observed rows
        self.expected = counts[:-1, None] * mean  # (cuts, terms, columns)
        smaller_side = np.minimum(counts, n - counts).max(axis=0)
        self.reach = np.minimum(distance / 2, smaller_side * farthest)  # bounds any centred sum
        self.largest = farthest + np.abs(mean)  # bounds any score

        errors = _EPS / 2 * n * (distance + n * np.abs(mean))
        if form.rounding is not None:
            errors += 2 * smaller_side * np.array(form.rounding)
        return sums[:-1], errors

    def _by_weight(self) -> tuple[Array, Array]:
        form, weights = self.form, self.form.weights
        assert weights is not None
        rows, width = form.terms[0].shape
        self.by_place = weights.values[self.outcome.order]
        sums, squares = np.empty((2, len(form.terms), width))
        for t, term in enumerate(form.terms):
            if self.sparse:
                sums[t], squares[t] = weights.values @ term, (term * term).sum(axis=0)
            else:
                sums[t] = weighted_sums(term, np.zeros(width), weights.values[None])
                squares[t] = weighted_sums(term, np.zeros(width), np.ones((1, rows)), squared=True)
        self.expected, self.reach = np.zeros((1, *sums.shape)), np.sqrt(squares)
        errors = (_EPS * rows + 2 * weights.rounding * rows**0.5) * self.reach
        if form.rounding is not None:
            errors += 2 * rows**0.5 * np.array(form.rounding)
        return sums[None], errors

    def factors(self, orders: Array) -> Array:
        weights = self.form.weights
        return (
            np.ones(len(orders))
            if weights is None or weights.factors is None
            else weights.factors(orders)
        )

    def relabelled(self, orders: Array, which: Array, columns: Array) -> Array:
        """The value of each pair of a relabelling and a column, from float64 sums."""
        sums = np.empty((len(self.form.terms), len(self.expected), len(columns)))
        scratch = np.empty((2, len(self.outcome.order)))
        for term, totals in zip(self.form.terms, sums, strict=True):
            if self.form.weights is None:
                sum_pairs(term, self.cuts, orders, which, columns, scratch, totals)
            else:
                weigh_pairs(term, self.by_place, orders, which, columns, scratch[0], totals[0])
        if self.form.weights is not None and self.form.weights.factors is not None:
            distinct, places = np.unique(which, return_inverse=True)
            sums *= self.factors(orders[distinct])[places]
        centred = sums.transpose(1, 0, 2) - self.expected[:, :, columns]
        root = self.form.root(centred, self.sign, columns)
        root += self.shift[columns] + self.stretch[columns] * np.abs(root)
        return self.form.value(root, columns)
