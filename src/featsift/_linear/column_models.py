"""Linear models in which each column is the response, as in limma: ``column ~ design + outcome``.

Unlike `Sums`, they describe every column that has a value, even one that is constant, lacks a
class, or is fitted exactly.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome, Versus
from .._kernels.jit import Array
from .._kernels.simd.algebra import DEPENDENT, whiten
from .._kernels.sums.partial_fits import ALONG, DF, LEFT, LENGTH, LOST, TESTED
from .._kernels.sums.weighted import weighted_sums
from .adjusted import TESTED_BASIS, strata_in_use
from .groups import class_sums
from .projection import least_squares
from .sums import PERFECT
from .transform import Transform

_DENSE_CELLS = 2**21
_ROUNDING = 1e-9  # squares below this are what rounding leaves of a class's indicator


class ColumnModel(NamedTuple):
    """Each array has a value per column. Squares and coefficients are in the column's `unit`."""

    n: Array
    df: Array  # of the outcome, beyond the design
    explained: Array  # NaN if the column or the outcome does not vary beyond the design
    residual: Array
    residual_df: Array
    coefficient: Array  # of two classes or a number; it means nothing for more classes
    variance: Array  # the coefficient's, if the residuals' is 1
    unit: Array | float


def column_means(block: Block, outcome: Outcome) -> Array:
    """In the user's units."""
    moments = block.moments(outcome)
    return np.asarray(moments.merged().means[0] * moments.unit)


def fit_column_models(block: Block, outcome: Outcome) -> ColumnModel:
    design, classes = outcome.design, outcome.class_count
    if design.covariates is not None or classes == 1 or (classes > 2 and design.strata > 1):
        return _by_projection(block, outcome)
    sums = class_sums(block, outcome, Transform("values", "levels"))
    variance = sums.n / sums.spread
    df = 1.0 * (sums.spread > 0) if classes == 2 else (sums.moments.n > 0).sum(axis=0) - 1.0
    residual_df = sums.residual_df + sums.df - df.clip(0)
    coefficient = sums.score * variance
    return ColumnModel(
        sums.n, df, sums.explained, sums.residual, residual_df, coefficient, variance, sums.unit
    )


def _dense_runs(block: Block, rows: int) -> Iterator[tuple[Array, Block]]:
    """A sparse block may be too large to make dense at once."""
    count = min(-(-rows * block.width // _DENSE_CELLS), block.width)
    for columns in np.array_split(np.arange(block.width), count):
        yield columns, block if count == 1 else block.take(columns)


def _by_projection(block: Block, outcome: Outcome) -> ColumnModel:
    numeric, rows = outcome.labels is None, len(outcome.values)
    tested, length = outcome.derived(TESTED_BASIS["values" if numeric else "levels"])
    moments, parts = block.moments(outcome), []
    whole = moments.merged()
    n, means = whole.n[0], whole.means[0]
    for columns, some in _dense_runs(block.in_units(moments), rows):
        fits, squares = outcome.derived(least_squares).fit(
            some.panel, means[columns], bool((n[columns] == rows).all()), tested
        )
        parts.append([*fits, squares, fits[LOST] + strata_in_use(some, outcome, n[columns])])
    fits = np.hstack(parts)
    (squares, design_df), df, total = fits[-2:], fits[DF], fits[TESTED] + fits[LEFT]
    varies = (total > DEPENDENT * squares) & (whole.within[0] > 0)
    untestable = np.where(varies & (df > 0) & (length == length), 0, np.nan)
    lengths, residual_df = length * fits[LENGTH], n - design_df - df
    residual = fits[LEFT] * (varies & (fits[LEFT] > PERFECT * total) & (residual_df > 0))
    explained, coefficient = fits[TESTED] + untestable, fits[ALONG] / lengths + untestable
    return ColumnModel(
        n, df, explained, residual, residual_df, coefficient, lengths**-2.0, moments.unit
    )


def fit_contrasts(block: Block, outcome: Versus) -> tuple[Array, Array]:
    """In the model of all classes, each wanted one's `coefficient` against the reference, and its
    `variance`. Both are shaped (wanted, columns), and NaN where the design cannot tell the two
    apart.
    """
    moments, rows = block.moments(outcome), len(outcome.values)
    if outcome.design.plain:
        shares = np.where(moments.n > 0, 1 / moments.n, np.nan)
        means = moments.about(moments.merged().means).means + 0 * shares
        wanted, reference = outcome.selected, outcome.reference
        return means[wanted] - means[reference], shares[wanted] + shares[reference]
    whole, (weights, usual) = moments.merged(), outcome.derived(_complete_estimators)
    coefficients = np.empty((outcome.contrasts, block.width))
    variances, numbers = np.tile(usual.T, block.width), block.in_units(moments)
    for columns, some in _dense_runs(numbers, rows):
        coefficients[:, columns] = weighted_sums(some.panel, whole.means[0, columns], weights[0])
    if len(gaps := np.flatnonzero(whole.n[0] < rows)):
        for places, some in _dense_runs(numbers.take(gaps), rows * outcome.class_count):
            columns = gaps[places]
            values = some.panel - whole.means[0, columns]
            weights, own = _estimators(0 * values, outcome)
            coefficients[:, columns] = np.einsum("cki,ic->kc", weights, np.nan_to_num(values))
            variances[:, columns] = own.T
    return coefficients + 0 * variances, variances


def _complete_estimators(outcome: Outcome) -> tuple[Array, Array]:
    assert isinstance(outcome, Versus)
    return _estimators(np.zeros((len(outcome.values), 1)), outcome)


def _estimators(gaps: Array, outcome: Versus) -> tuple[Array, Array]:
    """The rows' weights in each contrast (columns, wanted, rows), and its variance.

    `gaps` (rows, columns) is NaN where a column has no value, and else 0. A contrast can be
    estimated if its row of the Gram matrix's generalised inverse inverts that matrix.
    """
    projection = outcome.derived(least_squares)
    others = np.setdiff1d(np.arange(outcome.class_count), [*outcome.wanted, outcome.reference])
    marks = [gaps + (outcome.values == k)[:, None] for k in (*outcome.wanted, *others)]
    terms = np.nan_to_num([projection.residuals(mark).T for mark in marks]).swapaxes(0, 1)
    terms *= (terms * terms).sum(axis=2, keepdims=True) > _ROUNDING
    gram = terms @ terms.swapaxes(1, 2)
    root = whiten(gram)
    inverse = root.swapaxes(1, 2)[:, : outcome.contrasts] @ root
    errors = inverse @ gram - np.eye(outcome.contrasts, len(marks))
    estimable = (errors * errors).sum(axis=2) < _ROUNDING
    return inverse @ terms, np.where(estimable, inverse.diagonal(axis1=1, axis2=2), np.nan)
