"""Take strata and covariates out of columns by least squares, each column on its own rows.

Strata are taken out by centring, so they cost no more than the rows do.
"""

import numpy as np

from .._data.blocks import Block
from .._data.design import Design, UntestableDesign
from .._data.outcome import Outcome
from .._data.summaries import PIVOT
from .._kernels.jit import Array
from .._kernels.simd.algebra import whiten
from .._kernels.sums.carriers import Columns, centre_within
from .._kernels.sums.partial_fits import LEFT
from .._kernels.sums.residuals import blank_lines, padded_lines, write_residuals
from .._lazy import lazy
from .regression import Fit, Regression, tiles

_DEPENDENT = 1e-7  # a vector with less of its length left depends on the others
_WELL_CONDITIONED = 0.03  # a ratio of eigenvalues at which squaring costs only a digit or two


def orthonormal(vectors: Array) -> Array:
    """A basis of some vectors, whose lengths were 1 before anything was taken out of them.

    One vector keeps its direction.
    """
    if vectors.shape[1] < 2:
        lengths = np.linalg.norm(vectors, axis=0)
        return np.asarray(vectors[:, lengths > _DEPENDENT] / lengths[lengths > _DEPENDENT])
    squares, axes = np.linalg.eigh(vectors.T @ vectors)  # a tenth of the cost of the SVD
    if squares[0] > max(_WELL_CONDITIONED * squares[-1], _DEPENDENT):
        return np.asarray((axes / np.sqrt(squares)).T @ vectors.T).T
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
        self._weighted = weights is not None
        self.sqrt_weights, self.basis = np.sqrt(self.weights), np.empty((rows, 0))
        if design.covariates is not None:
            self.basis = self.beyond(design.covariates)
        if design.strata == 1:
            intercept = self.sqrt_weights / np.linalg.norm(self.sqrt_weights)
            self.basis = np.vstack([intercept, self.basis.T]).T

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
        design, sqrt_weights = self.design, self.sqrt_weights[:, None]
        vectors = np.subtract(vectors, vectors[0], order="F", dtype=np.float64)
        vectors /= np.maximum(np.abs(vectors).max(axis=0, initial=0), 1e-300)
        weighted = vectors * self.weights[:, None]
        lengths = np.sqrt(np.einsum("ik,ik->k", weighted, vectors))
        vectors -= design.expand(design.totals(weighted) / design.totals(self.weights)[:, None])
        vectors *= sqrt_weights
        vectors /= np.maximum(lengths, 1e-300)
        for _ in range(2 if self.basis.size else 0):
            vectors -= (self.basis.T @ vectors).T.dot(self.basis.T).T
        return orthonormal(vectors)

    def testing(self, tested: Array) -> Regression:
        """On the basis, and then on some vectors (rows, vectors) that come from `beyond`."""
        basis = np.hstack([self.basis, tested])
        return Regression(self.design, self.weights, basis, self.basis.shape[1])

    @lazy
    def regression(self) -> Regression:
        return self.testing(np.empty((len(self.basis), 0)))

    @lazy
    def lines(self) -> Array:
        """The basis as kernels read it, and not times the weights' roots."""
        return padded_lines(self.basis / self.sqrt_weights[:, None])

    def residuals(self, values: Array) -> Array:
        """Of each column on its own rows, with NaN in the others. They are column-major."""
        block = Block(values, range(values.shape[1]))
        fit = self.regression.fit(block)
        left = self._residuals(block, fit, fit.moments.unit, np.nan)[0]
        return left * self.sqrt_weights[:, None] if self._weighted else left

    def filled_residuals(self, block: Block) -> tuple[Array, Array, Fit]:
        """Residuals with zeros in the gaps, which values are present, and the fit. The residuals
        are in its units, and are not held times the weights' roots.
        """
        fit = self.regression.fit(block)
        return *self._residuals(block, fit, 1.0, 0.0), fit

    def unit_residuals(self, block: Block) -> tuple[Array, Array]:
        """Residuals whose weighted squares add up to one, with zeros in the gaps; and which values
        are present. They are not held times the weights' roots.
        """
        fit = self.regression.fit(block)
        squares = fit.results[LEFT]
        return self._residuals(block, fit, np.where(squares > 0, squares, np.inf) ** -0.5, 0.0)

    def _residuals(
        self, block: Block, fit: Fit, scales: Array | float, blank: float
    ) -> tuple[Array, Array]:
        design, rows, within = self.design, len(self.basis), self.design.strata > 1
        out, present = (blank_lines(block.width, rows, kind) for kind in (np.float64, bool))
        origins = fit.moments.planes[PIVOT, 0] * (not within)
        fits = np.vstack([scales * np.ones(block.width), origins, fit.coefficients]).T
        for places, values, code in tiles(block.in_units(fit.moments), 8 if within else 1):
            columns = Columns.of(values, code)
            if within:
                columns = Columns.of(centre_within(columns, design.starts, self.weights))
            write_residuals(columns, self.lines, fits[places], blank, out[places], present[places])
        out, present = out[:, :rows].T, present[:, :rows].T
        if within and not present.all():  # the basis is not centred on a column's own rows
            gappy = Columns.of(np.where(present, out, np.nan))
            np.copyto(out, centre_within(gappy, design.starts, self.weights), where=present)
        return out, present

    def orthonormal_terms(self, terms: Array) -> Array:
        """What each column's terms (terms, rows, columns) add to the design; zeros for the rest."""
        left = np.array([self.residuals(term) for term in terms])
        filled = np.where(left == left, left, 0)
        gram = np.einsum("mic,nic->cmn", filled, filled)
        if len(terms) > 1:  # a level may be all but determined by the covariates
            sizes = np.einsum("i,mic->cm", self.weights, terms > 0)
            real = gram.diagonal(axis1=1, axis2=2) > 1e-9 * sizes
            gram *= real[:, None] * real[:, :, None]
        return np.asarray(np.einsum("cdm,mic->dic", whiten(gram), left))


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
