"""A form under the true labels: its sums' centres and sizes, and the threshold for the draws."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import issparse

from ..._data.header import Header
from ..._data.outcome import Outcome
from ..._data.sparse_blocks import SparseBlock
from ..._kernels.jit import Array, round_up
from ..._kernels.permute.exact_sums import sum_coded_pairs, sum_ordered_pairs, weigh_pairs
from ..._kernels.permute.lanes import describe
from ..._kernels.permute.subset_sums import MOST_CUTS, STRIP, SWEEP
from ..._kernels.simd.layout import some_columns, to_panel
from ..._kernels.sums.carriers import Columns
from ..._kernels.sums.weighted import weighted_sums
from ..._lazy import lazy
from ..._linear.forms import QuadraticForm
from .draws import Batch

_EPS = np.finfo(np.float64).eps
_FETCHED_CELLS = 2**16  # of the columns whose pairs are summed at a time, to stay in cache


class Observed:
    """Rounding, in the data and in the sums, is met with a *slack*: the observed value is lowered
    by it and every drawn value raised, so that values that are equal on paper count as ties.

    Attributes
    ----------
    expected : ndarray of shape (cuts, terms, columns)
    largest_sum, largest : ndarray of shape (terms, columns)
        Bounds on any centred sum, and on any score.
    mean, distance, farthest, max_sweep_sum, grid : ndarray of shape (terms, columns)
        For classes: the scores' centre, and what `describe` finds about it.
    before : ndarray of shape (strata, cuts, columns)
        For classes: the observed rows before each cut.
    """

    def __init__(self, form: QuadraticForm, outcome: Outcome, sign: int) -> None:
        self.form, self.outcome, self.sign = form, outcome, sign
        self.sparse, self.incomplete = issparse(form.terms[0]), False
        # Beyond a few cuts of plain permutations, summing along the order is cheaper than tables.
        plain = form.probabilities is None and outcome.design.strata == 1
        self.coded = (
            form.weights is None
            and not self.sparse
            and (outcome.class_count <= MOST_CUTS + 1 or not plain)
        )
        sums, errors = self._by_class() if form.weights is None else self._by_weight()
        self.shift, stretch = form.error(errors)
        self.stretch = stretch + 16 * _EPS
        self.centred = sums - self.expected
        root = form.root(self.centred, sign)
        if form.observed is not None:
            given = sign * form.observed if sign else np.abs(form.observed)
            root = np.where(given == given, given, root)
        if form.discount is not None:
            bend = 0 if form.curvature is None else form.curvature * root * root
            root *= np.where(root > 0, np.sqrt(form.discount / (1 - bend * (1 - form.discount))), 1)
        self.root = root - self.shift - self.stretch * np.abs(root)
        self.threshold = form.value(self.root)

    def _describe(self) -> tuple[Array, Array]:
        """Counts (strata, classes, columns), and sums (strata, classes, terms, columns)."""
        form, outcome = self.form, self.outcome
        width, terms = len(form.columns), len(form.terms)
        by_group = np.empty((terms, 2, len(outcome.bounds) - 1, round_up(width, STRIP)))
        spread = np.empty((terms, 4, by_group.shape[-1]))
        for term, groups, distances in zip(form.terms, by_group, spread, strict=True):
            if self.sparse:
                pivot, n, total, *_ = (
                    SparseBlock(term, Header(range(width), range(width))).sums(outcome).planes
                )
                groups[:, :, :width] = n, total + n * pivot
                distances[:, :width] = 2 * abs(term).sum(axis=0)
            else:
                describe(term, outcome.order, outcome.bounds, groups, distances)
        spread = spread.transpose(1, 0, 2)[:, :, :width]
        self.distance, self.farthest, self.max_sweep_sum, self.grid = spread
        by_group = by_group[..., :width].reshape(terms, 2, outcome.design.strata, -1, width)
        return by_group[0, 0], by_group[:, 1].transpose(1, 2, 0, 3)

    def _by_class(self) -> tuple[Array, Array]:
        """The sums before each cut, and a bound on their rounding errors."""
        form, (counts, sums) = self.form, (part.cumsum(axis=1) for part in self._describe())
        self.rows = n = counts[:, -1].sum(axis=0)
        self.incomplete = bool((n < len(self.outcome.values)).any())
        self.before, self.mean = counts[:, :-1].astype(np.intp), sums[:, -1].sum(axis=0) / n
        self.cuts = self.before.sum(axis=0)
        movable = np.minimum(self.cuts, n - self.cuts).max(axis=0)
        if form.probabilities is None:
            means = sums[:, -1] / np.maximum(counts[:, -1:], 1)
            self.expected = (counts[:, :-1, None] * means[:, None]).sum(axis=0)
            self.largest_sum = np.minimum(self.distance / 2, movable * self.farthest)
            self.largest_sum += np.abs(self.expected - self.cuts[:, None] * self.mean).max(axis=0)
        else:  # the number of rows before a cut varies, so the scores cannot be centred
            centre, offset, movable = np.zeros(len(n)), np.abs(self.mean), n
            self.expected = np.stack(
                [weighted_sums(t, centre, form.probabilities) for t in form.terms], 1
            )
            self.distance, self.farthest = self.distance + n * offset, self.farthest + offset
            self.max_sweep_sum = self.max_sweep_sum + SWEEP * offset
            self.mean, self.largest_sum = 0 * offset, self.distance
        self.largest = self.farthest + np.abs(self.mean)
        errors = _EPS / 2 * n * (self.distance + n * np.abs(self.mean))
        if form.rounding is not None:
            errors += 2 * movable * np.array(form.rounding)
        return sums[:, :-1].sum(axis=0), errors

    def _by_weight(self) -> tuple[Array, Array]:
        form, weights = self.form, self.form.weights
        assert weights is not None
        rows, width = form.terms[0].shape
        sums = np.empty((len(weights.values), len(form.terms), width))
        squares = np.empty((len(form.terms), width))
        for t, term in enumerate(form.terms if self.sparse else self.by_column):
            if self.sparse:
                sums[:, t], squares[t] = weights.values @ term, (term * term).sum(axis=0)
            else:
                sums[:, t] = np.einsum("ki,ic->kc", weights.values, term)
                squares[t] = np.einsum("ic,ic->c", term, term)
        self.expected, self.largest_sum = np.zeros(sums.shape), np.sqrt(squares)
        errors = (_EPS * rows + 2 * weights.rounding * rows**0.5) * self.largest_sum
        if form.rounding is not None:
            errors += 2 * rows**0.5 * np.array(form.rounding)
        return sums, errors

    @lazy
    def by_column(self) -> list[Array]:
        """Dense terms, column-major and in float64."""
        return [to_panel(term.T).astype(np.float64, copy=False).T for term in self.form.terms]

    def _class_sums(self, batch: Batch, which: Array, columns: Array) -> Iterator[Array]:
        """Shaped (terms, cuts, pairs), for one run of pairs after another."""
        form, starts = self.form, self.outcome.design.starts
        coded = self.coded and not self.incomplete
        powers = 2 if coded and form.squared else 1
        opens = np.append(True, columns[1:] != columns[:-1])
        distinct, places = columns[opens], opens.cumsum() - 1
        size = max(_FETCHED_CELLS // len(self.outcome.values), 8)
        for first in range(0, len(distinct), size):
            run = slice(*places.searchsorted([first, first + size]))
            fetched = distinct[first : first + size]
            sums = np.empty((len(form.terms), len(self.expected), run.stop - run.start))
            pairs = which[run], places[run] - first
            for t in range(0, len(form.terms), powers):
                scores, out = some_columns(form.terms[t], fetched), sums[t : t + powers]
                if coded:
                    sum_coded_pairs(scores, batch.codes(form.probabilities), *pairs, out)
                else:
                    before = self.before.take(fetched, axis=2)
                    sum_ordered_pairs(scores, before, starts, batch.orders(), *pairs, out[0])
            yield sums

    def drawn(self, batch: Batch, which: Array, columns: Array) -> Array:
        """The value of each pair of one of a batch's draws and a column, from float64 sums. A
        column's pairs had best be together.
        """
        form = self.form
        if form.weights is None:
            sums = np.concatenate([*self._class_sums(batch, which, columns)], axis=2)
        else:
            sums = np.empty((len(form.terms), len(self.expected), len(columns)))
            for term, out in zip(self.by_column, sums, strict=True):
                weigh_pairs(Columns.of(term), batch.weights(form.weights), which, columns, out)
        centred = sums.transpose(1, 0, 2) - self.expected[:, :, columns]
        root = form.root(centred, self.sign, columns)
        root += self.shift[columns] + self.stretch[columns] * np.abs(root)
        return form.value(root, columns)
