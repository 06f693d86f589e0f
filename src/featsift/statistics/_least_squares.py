"""Least-squares fits of columns to a basis, each on the rows that it has."""

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._kernels.simd.algebra import DEPENDENT
from .._kernels.sums.partial_fits import partial_fits
from .._kernels.sums.weighted import weighted_sums
from ._nuisance import nuisance, orthonormal, tested


def fit_columns(block: Block, outcome: Outcome) -> tuple[Array, ...]:
    """Fit each column to the nuisance and the outcome, on its own rows.

    The results are the arguments of `Conditional.from_fit`, and the column's unit: the component
    and the squares are in that unit.
    """
    moments = block.moments(outcome)
    origin, mean, between, within, n, _ = moments.split()
    unit = np.broadcast_to(moments.unit, block.width)
    panel = block.in_units(moments).panel
    fixed, own = outcome.derived(nuisance), outcome.derived(tested)
    basis = np.hstack([fixed, own if own.size else np.zeros((len(own), 1))])
    fits, squares = partial_fit(panel, origin + mean, n, basis, fixed.shape[1], np.ones(len(panel)))
    along, length, found, left, df, lost = fits
    df[~((found + left > DEPENDENT * squares) & (between + within > 0) & bool(own.size))] = 0
    length *= (own[:, 0] @ outcome.values if own.size else 0) / unit
    return along, length, found, left, df, n - lost - df, n, unit


def partial_fit(
    panel: Array, centre: Array, n: Array, basis: Array, fixed: int, roots: Array
) -> tuple[Array, Array]:
    """`partial_fits` of the columns times the rows' roots, and their sums of squares."""
    sums = np.ascontiguousarray(weighted_sums(panel, centre, basis.T * roots).T)
    squares = weighted_sums(panel, centre, roots[None] ** 2, squared=True)[0].copy()
    columns, gaps = np.nonzero((panel != panel).T if (n < len(panel)).any() else np.empty((0, 0)))
    starts, out = columns.searchsorted(np.arange(len(n) + 1)), np.empty((6, len(n)))
    gram = np.empty((basis.shape[1] + 2, basis.shape[1] + 1))
    partial_fits(sums, squares, starts, gaps.copy(), basis, fixed, gram, out)
    return out, squares


def residuals_of(values: Array, basis: Array) -> Array:
    """Each column's, on its own rows and in units of its largest value."""
    values = values.astype(np.float64)
    values /= np.fmax.reduce(np.abs(values), axis=0)
    values -= np.fmax.reduce(values, axis=0)
    return less_fit(values, basis, np.nan)


def adjusted_column(column: Array, outcome: Outcome) -> Array:
    """What the covariates and strata leave of a column, in units of its largest value."""
    return residuals_of(column[:, None], outcome.derived(nuisance))[:, 0]


def less_fit(values: Array, basis: Array, gap: float) -> Array:
    """Each column less its fit to an orthonormal basis on its own rows, and `gap` in the others."""
    residuals = values - basis @ (basis.T @ values)
    for j in np.flatnonzero(np.isnan(residuals[0])):
        rows = values[:, j] == values[:, j]
        own = orthonormal(basis[rows])
        residuals[:, j] = gap
        residuals[rows, j] = values[rows, j] - own @ (own.T @ values[rows, j])
    return np.asarray(residuals)
