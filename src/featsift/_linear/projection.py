"""Take strata and covariates out of columns by least squares, each column on its own rows.

Strata are taken out by centring, so they cost no more than the rows do.
"""

import numpy as np

from .._data.design import Design, UntestableDesign
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._kernels.simd.algebra import whiten
from .._kernels.simd.layout import to_panel
from .._kernels.sums.partial_fits import partial_fits
from .._kernels.sums.weighted import weighted_sums

_DEPENDENT = 1e-7  # a vector with less of its length left depends on the others


def orthonormal(vectors: Array) -> Array:
    """A basis of some vectors, whose lengths were 1 before anything was taken out of them.

    One vector keeps its direction.
    """
    if vectors.shape[1] < 2:
        lengths = np.linalg.norm(vectors, axis=0)
        return np.asarray(vectors[:, lengths > _DEPENDENT] / lengths[lengths > _DEPENDENT])
    left, values, _ = np.linalg.svd(vectors, full_matrices=False)
    return np.asarray(left[:, values > _DEPENDENT])


class Projection:
    """With weights, all vectors are held times the weights' roots.

    Attributes
    ----------
    basis : ndarray of shape (rows, vectors)
        Orthonormal, and centred within strata. Without strata it starts with the intercept.
    """

    def __init__(self, design: Design, weights: Array | None = None) -> None:
        self.design, rows = design, int(design.starts[-1])
        self.weights = np.ones(rows) if weights is None else weights
        self.sqrt_weights, self.basis = np.sqrt(self.weights), np.empty((rows, 0))
        if design.covariates is not None:
            self.basis = self.beyond(design.covariates)
        if design.strata == 1:
            self.basis = np.column_stack(
                [self.sqrt_weights / np.linalg.norm(self.sqrt_weights), self.basis]
            )

    @property
    def rank(self) -> int:
        strata = self.design.strata
        return self.basis.shape[1] + (strata if strata > 1 else 0)

    @property
    def covariates(self) -> Array:
        """The basis without the intercept."""
        return self.basis[:, int(self.design.strata == 1) :]

    def leverages(self) -> Array:
        design, leverages = self.design, (self.covariates**2).sum(axis=1)
        return np.asarray(leverages + self.weights / design.expand(design.totals(self.weights)))

    def beyond(self, vectors: Array) -> Array:
        """An orthonormal basis of what some complete vectors add."""
        vectors = vectors - vectors[0]
        vectors = vectors / np.maximum(np.abs(vectors).max(axis=0, initial=0), 1e-300)
        lengths = np.maximum(np.linalg.norm(vectors * self.sqrt_weights[:, None], axis=0), 1e-300)
        vectors = self.design.centre(vectors / lengths, self.weights) * self.sqrt_weights[:, None]
        for _ in range(2):
            vectors -= self.basis @ (self.basis.T @ vectors)
        return orthonormal(vectors)

    def fit(
        self, panel: Array, centre: Array, complete: bool, tested: Array
    ) -> tuple[Array, Array]:
        """`partial_fits` of a panel's columns, and their squares before the covariates' fit.

        `centre` is near each column's mean. `tested` (rows, vectors) comes from `beyond`.
        """
        if self.design.strata > 1:
            panel, centre = self.design.centre(panel, self.weights), np.zeros(len(centre))
        basis = np.hstack([self.basis, tested])
        sums = np.ascontiguousarray(weighted_sums(panel, centre, basis.T * self.sqrt_weights).T)
        squares = weighted_sums(panel, centre, self.weights[None], squared=True)[0].copy()
        fits = self._solve(sums, squares, None if complete else panel != panel, basis)
        return fits, squares

    def residuals(self, values: Array) -> Array:
        """Of each column on its own rows, with NaN in the others."""
        values = to_panel(self.design.centre(values, self.weights) * self.sqrt_weights[:, None])
        absent = values != values
        filled = np.where(absent, 0, values) if absent.any() else values
        coefficients = filled.T @ self.basis
        if filled is not values:
            self._solve(coefficients, np.zeros(len(coefficients)), absent, self.basis)
        values -= self.basis @ coefficients.T
        if filled is not values and self.design.strata > 1:
            values = (
                self.design.centre(values / self.sqrt_weights[:, None], self.weights)
                * self.sqrt_weights[:, None]
            )
        return values

    def orthonormal_terms(self, terms: Array) -> Array:
        """What each column's terms (terms, rows, columns) add to the design; zeros for the rest."""
        left = np.array([self.residuals(term) for term in terms])
        filled = np.where(left == left, left, 0)
        gram = np.einsum("mic,nic->cmn", filled, filled)
        if len(terms) > 1:  # a level may be all but determined by the covariates
            real = gram.diagonal(axis1=1, axis2=2) > 1e-9 * np.einsum(
                "i,mic->cm", self.weights, terms > 0
            )
            gram *= real[:, None] * real[:, :, None]
        return np.asarray(np.einsum("cdm,mic->dic", whiten(gram), left))

    def _solve(self, sums: Array, squares: Array, absent: Array | None, basis: Array) -> Array:
        design, size = self.design, basis.shape[1]
        columns, gaps = np.nonzero(np.empty((0, 0)) if absent is None else absent.T)
        starts, out = columns.searchsorted(np.arange(len(sums) + 1)), np.zeros((7, len(sums)))
        strata = design.codes if design.strata > 1 else np.empty(0, np.intp)
        partial_fits(
            sums,
            squares,
            starts,
            gaps.copy(),
            np.ascontiguousarray(basis),
            self.basis.shape[1],
            strata,
            self.sqrt_weights,
            design.totals(self.weights),
            np.empty((size + 3, size + 1)),
            out,
        )
        return out


def least_squares(outcome: Outcome) -> Projection:
    return Projection(outcome.design)


def class_marks(outcome: Outcome) -> Array:
    """Column k marks the rows beyond class k."""
    return np.asarray(outcome.values[:, None] > np.arange(outcome.class_count - 1), np.float64)


def check_room(outcome: Outcome) -> None:
    projection = outcome.derived(least_squares)
    vectors = class_marks(outcome) if outcome.labels else outcome.centred[:, None]
    tested = 1 if outcome.survival else projection.beyond(vectors).shape[1]
    if not tested or projection.rank + tested >= len(outcome.values):
        raise UntestableDesign(
            f"The covariates have {projection.rank} terms for {len(outcome.values)} rows, and "
            "leave nothing of y to test. Drop those that determine y, or use fewer."
        )
