"""Compare within strata: the generalised Cochran-Mantel-Haenszel test for ranks and tables, and
a linear model with a term for each stratum for means.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._linear.forms import Scale, SumForm, Weights
from .._null import sound
from .._null.textbook import Alternative
from ._conditional import Conditional, explained, gathered
from ._directional import Pair, by_stratum, shrunk
from ._record import Measures
from ._sides import Layout, Side, cross, layout, levels, numbers, whiten

_CELLS = 2**22
_MOST_CONTRASTS = 16
_MOST_DIMENSIONS = 1500


class _Pairing(NamedTuple):
    columns: Array
    x: Side
    y: Side
    unit: Array | float  # of the response

    @property
    def dimensions(self) -> tuple[int, int]:
        return self.x.squares.shape[2], self.y.squares.shape[2]

    def sums(self) -> Array:
        return cross(self.x, self.y).reshape(len(self.columns), -1)

    def by_permutation(self) -> Array:
        """Contrasts that whiten the sums under permutations within strata."""
        x = self.x.squares / np.maximum(self.x.sizes - 1, 1)[:, :, None, None]
        covariance = np.einsum("swij,swkl->wikjl", x, self.y.squares)
        size = x.shape[2] * self.y.squares.shape[2]
        return whiten(covariance.reshape(-1, size, size))

    def by_model(self) -> tuple[Array, Array]:
        """Contrasts that give the response's components in a linear model, and its squares."""
        response, tested = (self.y, self.x) if self.y.counts is None else (self.x, self.y)
        contrasts, width = whiten(tested.squares.sum(axis=0)), len(self.columns)
        total = np.broadcast_to(response.squares.sum(axis=(0, 2, 3)), width)
        return np.broadcast_to(contrasts, (width, *contrasts.shape[1:])), total


@dataclass(frozen=True)
class Stratified(Conditional):
    def _pairings(self, block: Block, outcome: Outcome) -> Iterator[_Pairing]:
        by, ranked = outcome.derived(layout), self.inner.summary == "ranks"
        classes, unit = len(outcome.bounds) - 1, np.ones(block.width)
        categorical = self.swapped or self.inner.summary == "tables"
        count = np.ones(block.width, np.intp)
        if categorical:
            list(block.tables(outcome))  # it refuses continuous values
            block = block.codes
            count = np.fmax.reduce(block.values, axis=0, initial=1).astype(np.intp) + 1
            if self.signed and count.max() > 2:
                raise block.refuse(
                    int(count.argmax()),
                    f"has {count.max()} levels, but {self.name!r} compares two. Use 'f'.",
                )
        elif not ranked:
            unit *= block.moments(outcome).unit
            block = block.divided(unit)
        if count.max() * classes > _MOST_DIMENSIONS:
            raise block.refuse(
                int(count.argmax()),
                "has too many levels and classes to compare within strata. Merge the rare ones.",
            )
        for size in np.unique(count).tolist():
            alike = np.flatnonzero(count == size)
            step = max(
                _CELLS // (len(by.starts) * (size**2 + classes**2) + (size * classes) ** 2), 1
            )
            for columns in np.split(alike, range(step, len(alike), step)):
                values = block.take(columns).values[by.rows]
                x = levels(values, size, by) if categorical else numbers(values, by, ranked)
                y = outcome.values[by.rows, None] / (outcome.unit if classes == 1 else 1)
                y = np.where(absent, np.nan, y) if (absent := values != values).any() else y
                other = levels(y, classes, by) if classes > 1 else numbers(y, by, ranked)
                yield _Pairing(columns, x, other, outcome.unit if self.swapped else unit[columns])

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        return gathered(
            block.width, [(p.columns, self._measure(p)) for p in self._pairings(block, outcome)]
        )

    def _measure(self, pairing: _Pairing) -> Measures:
        sums, sizes = pairing.sums(), pairing.x.sizes
        contrasts, total = (
            pairing.by_model() if self.linear_model else (pairing.by_permutation(), 0)
        )
        parts, n = (contrasts @ sums[:, :, None])[:, :, 0], sizes.sum(axis=0)
        squares, df = (parts * parts).sum(axis=1), contrasts.any(axis=2).sum(axis=1)
        if self.linear_model:
            length, left = 1 / contrasts[:, 0, 0] / pairing.unit, n - (sizes > 0).sum(axis=0) - df
            return self.from_fit(parts[:, 0], length, squares, total - squares, df, left, n)
        squares[df == 0] = np.nan
        if not self.signed:
            return Measures(squares, n, squares, details=(df, df, squares))
        details, x, y = (df, df, np.copysign(squares, sums[:, 0])), pairing.x, pairing.y
        gap = np.where(df > 0, sums[:, 0], np.nan)
        if x.counts is None and y.counts is None:
            rho = gap / np.sqrt(x.squares.sum(axis=(0, 2, 3)) * y.squares.sum(axis=(0, 2, 3)))
            return Measures(rho, n, np.abs(rho), rho, details=details)
        counts = np.asarray(y.counts if x.counts is None else x.counts)
        gap /= (counts.prod(axis=2) / (sizes + 1)).sum(axis=0)  # to a weighted mean of strata's AUC
        return Measures(0.5 + gap, n, 0.5 + np.abs(gap), 2 * gap, details=details)

    def check(self, block: Block, outcome: Outcome) -> None:
        if not self.swapped:
            self.inner.check(block, outcome)

    def sound_tails(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        columns: Array,
        alternative: Alternative,
    ) -> sound.Tails:
        tails, by = sound.Tails.blank(len(columns)), outcome.derived(layout)
        for pairing in self._pairings(block.take(columns), outcome):
            some, x, y, _ = pairing
            contrasts = pairing.by_permutation()
            parts = contrasts @ pairing.sums()[:, :, None]
            if parts.shape[1] == 1:
                a, b = (by_stratum(side, by, len(some)) for side in (x, y))
                tails.fill(some, sound.stratified(a, b, parts.ravel(), len(by.starts), alternative))
                continue
            best = (contrasts.transpose(0, 2, 1) @ parts).reshape(len(some), x.squares.shape[2], -1)
            left, _, right = np.linalg.svd(best, full_matrices=False)
            before, after = np.zeros((2, len(some)))
            for i in range(right.shape[1]):  # a table's direction is a sum of products of scores
                pair = Pair(x.scored(left[:, :, i]), y.scored(right[:, i]), by)
                before, after = before + pair.z**2, after + pair.worth(pair.z)
            q, df = (parts**2).sum(axis=(1, 2)), measures.details[0][columns[some]]
            textbook = explained(measures, columns[some]) if self.linear_model else q
            tails.fill(some, shrunk(q * after / before, textbook, df))
        return tails

    def forms(self, block: Block, outcome: Outcome, measures: Measures) -> Iterator[SumForm]:
        by, rows = outcome.derived(layout), len(outcome.values)
        for scale, columns in self.scales(measures):
            columns = columns[measures.n[columns] == rows]
            for pairing in self._pairings(block.take(columns), outcome) if len(columns) else ():
                if math.prod(pairing.dimensions) <= _MOST_CONTRASTS:
                    own = columns[pairing.columns]
                    yield self._form(pairing, own, scale, measures.details[1][own], by)

    def _form(
        self, pairing: _Pairing, columns: Array, scale: Scale, left: Array, by: Layout
    ) -> SumForm:
        """`left` is a linear model's residual degrees of freedom."""
        x, y, dimensions, unsorted = pairing.x, pairing.y, pairing.dimensions, by.rows.argsort()
        curvature = weights = None
        if self.linear_model:
            matrix, total = pairing.by_model()
            matrix, curvature = matrix * np.sqrt(left / total)[:, None, None], 1 / left
        else:
            matrix = pairing.by_permutation()
        matrix = matrix[:, : scale.df].reshape(len(columns), scale.df, *dimensions)
        if y.counts is None:
            norm = np.sqrt(y.squares.sum())
            matrix, weights = matrix * norm, Weights(y.values[unsorted, 0] / norm, 1e-14)
        else:  # from classes' sums to cumulative sums
            matrix = -np.diff(matrix, axis=3, prepend=0)
        contrasts = [
            {(k, m): matrix[:, c, m, k] for m, k in np.ndindex(dimensions)} for c in range(scale.df)
        ]
        if x.counts is None:
            terms = [x.values[unsorted]]
        else:
            marks = (x.values == m + 1 for m in range(dimensions[0]))
            terms = [numbers(mark, by, False).values[unsorted] for mark in marks]
        rounding = [1e-13 * np.abs(term).max(axis=0) for term in terms]
        return SumForm(
            columns, terms, contrasts, scale, curvature, rounding=rounding, weights=weights
        )
