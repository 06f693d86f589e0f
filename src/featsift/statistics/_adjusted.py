"""t, F and r as in a linear model with covariates, with Freedman and Lane's permutations."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._kernels.sums.weighted import weighted_sums
from .._linear.forms import SumForm, Weights
from .._null import sound
from .._null.textbook import Alternative
from ._conditional import Conditional, explained, gathered
from ._directional import Pair, shrunk
from ._least_squares import adjusted_column, fit_columns, residuals_of
from ._nuisance import indicators, nuisance, orthonormal, tested
from ._record import Measures
from ._sides import Layout, layout_of
from ._weights import share_weights

_GROUP = 20


def _level_basis(column: Array, basis: Array) -> tuple[Array, Array]:
    """The rows that a categorical column has, and what its levels add to the basis there."""
    rows = column == column
    return rows, orthonormal(indicators(column[rows]), orthonormal(basis[rows]))


def _alike(outcome: Outcome) -> Layout:
    """Groups of rows whose residuals should vary alike: by stratum, by the covariates that have
    two values, and by the chance of each class. Each is used as long as the groups stay large.
    """
    rows, basis = len(outcome.values), outcome.derived(nuisance)
    groups = np.zeros(rows, np.intp) if outcome.strata is None else outcome.strata
    keys = (
        []
        if outcome.covariates is None
        else [c for c in outcome.covariates.T if len(np.unique(c)) == 2]
    )
    if outcome.labels is not None:
        fitted = (basis @ (basis.T @ indicators(outcome.values))).round(9)
        keys += [
            np.quantile(chance, [0.2, 0.4, 0.6, 0.8]).searchsorted(chance) for chance in fitted.T
        ]
    for key in keys:
        finer = np.unique(np.c_[groups, key], axis=0, return_inverse=True)[1].ravel()
        groups = finer if _GROUP * (finer.max() + 1) <= rows else groups
    return layout_of(groups)


def _refitting(outcome: Outcome, orders: Array) -> Array:
    """The factor for each relabelling's residuals, once the nuisance is fitted again."""
    basis, residuals = outcome.derived(nuisance), outcome.derived(tested)[outcome.order, 0]
    handed = np.empty(orders.shape)
    np.put_along_axis(handed, orders.astype(np.intp), residuals, axis=1)
    along = weighted_sums(np.ascontiguousarray(handed.T), np.zeros(len(orders)), basis.T)
    left = 1 - (along * along).sum(axis=0)
    return np.where(left > 1e-10, np.abs(left) ** -0.5, 0.0)


@dataclass(frozen=True)
class Adjusted(Conditional):
    def measure(self, block: Block, outcome: Outcome) -> Measures:
        if not self.swapped:
            return self.from_fit(*fit_columns(block, outcome)[:-1])
        parts = []
        for j in range(block.width):
            y, classes = self._swap(block, j, outcome)
            if len(classes.bounds) > 3 and self.signed:
                raise block.refuse(
                    j, f"has over two levels, but {self.name!r} compares two. Use 'f'."
                )
            if len(classes.bounds) < 3:
                fit = [np.full(1, np.nan)] * 6 + [np.array([len(classes.values)])]
            else:
                fit = list(fit_columns(y, classes)[:-1])
            parts.append((np.array([j]), self.from_fit(*fit)))
        return gathered(block.width, parts)

    def _swap(self, block: Block, j: int, outcome: Outcome) -> tuple[Block, Outcome]:
        rows = np.flatnonzero(block.column(j) == block.column(j))
        labels, codes = np.unique(block.column(j)[rows], return_inverse=True)
        classes = replace(outcome.take(rows), values=codes, labels=tuple(labels))
        return Block(outcome.values[rows, None], range(1)), classes

    def exchangeable(self, block: Block, j: int, outcome: Outcome) -> Array:
        column = block.column(j)
        return column if self.swapped else adjusted_column(column, outcome)

    def sound_tails(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        columns: Array,
        alternative: Alternative,
    ) -> sound.Tails:
        """The null of residuals permuted against residuals, among rows with like covariates."""
        values, own = block.take(columns).values, outcome.derived(tested)
        basis, by = outcome.derived(nuisance), outcome.derived(_alike)
        if self.swapped:  # the levels' fit to the outcome's residuals
            b = residuals_of(np.where(values == values, own, np.nan), basis)
            a = np.full(values.shape, np.nan)
            for j, column in enumerate(values.T):
                rows, vectors = _level_basis(column, basis)
                a[rows, j] = vectors @ (b[rows, j] @ vectors)
        else:
            a = residuals_of(values, basis)
            b = residuals_of(own @ (own.T @ np.nan_to_num(a)) + 0 * a, basis)
        pair, q = Pair(a[by.rows], b[by.rows], by), explained(measures, columns)
        inflation = np.where(pair.variance > 1.1 * pair.pooled, pair.variance / pair.pooled, 1)
        z, df = np.sqrt(np.abs(q) / inflation), measures.details[0][columns]
        side: Alternative = "two-sided" if alternative == "two-sided" else "greater"
        tails = pair.tails(z, side)
        if (several := df > 1).any():
            tails.log_p[several] = shrunk(pair.worth(z), q, df).log_p[several]
        # The null of residuals is approximate, so it may only make a p-value larger.
        tails.log_p[tails.log_p < self.log_pvalue(measures, alternative)[columns]] = np.nan
        return tails

    def forms(self, block: Block, outcome: Outcome, measures: Measures) -> Iterator[SumForm]:
        """The outcome's residuals are permuted. Other cases permute the column's, the slow way."""
        own, basis = outcome.derived(tested), outcome.derived(nuisance)
        if own.shape[1] > 1:
            return
        weights = Weights(own[:, 0].copy(), 1e-14, partial(_refitting, outcome))
        for scale, columns in self.scales(measures):
            columns = columns[share_weights(block.scores(columns), weights)]
            if not len(columns):
                continue
            if self.swapped:
                terms = np.zeros((scale.df, len(own), len(columns)))
                for i, j in enumerate(columns):
                    rows, vectors = _level_basis(block.column(j), basis)
                    terms[: vectors.shape[1], rows, i] = vectors.T[: scale.df]
            else:
                terms = np.nan_to_num(residuals_of(block.scores(columns), basis))[None]
                terms /= np.linalg.norm(terms, axis=1)
            left = np.full(len(columns), float(len(own) - basis.shape[1] - scale.df))
            contrasts = [{(0, m): np.sqrt(left)} for m in range(scale.df)]
            yield SumForm(columns, list(terms), contrasts, scale, 1 / left, weights=weights)
