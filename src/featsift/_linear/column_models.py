"""Linear models in which each column is the response, as in limma: ``column ~ design + outcome``.

Unlike `Sums`, they describe every column that has a value, even one that is constant, lacks a
class, or is fitted exactly.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome, Versus
from .._data.sources import COPIED_CELLS
from .._data.sparse_blocks import SparseBlock
from .._data.summaries import PIVOT, TOTAL, Moments
from .._kernels.jit import Array
from .._kernels.simd.algebra import DEPENDENT, whiten
from .._kernels.sums.partial_fits import ALONG, DF, LEFT, LENGTH, LOST, TESTED
from .._kernels.sums.weighted import weighted_sums
from .adjusted import REGRESSIONS, TESTED_BASIS, strata_in_use
from .groups import class_sums
from .projection import least_squares
from .sums import PERFECT
from .transform import Coding, Transform

_ROUNDING = 1e-9  # squares below this are what rounding leaves of a class's indicator


class ColumnModel(NamedTuple):
    """A value per column in each array. Means, squares and coefficients are in its `unit`."""

    n: Array
    df: Array  # of the outcome, beyond the design
    mean: Array
    explained: Array  # NaN if the column or the outcome does not vary beyond the design
    residual: Array
    residual_df: Array
    coefficient: Array  # of two classes or a number; it means nothing for more classes
    variance: Array  # the coefficient's, if the residuals' is 1
    unit: Array


def _overall_means(moments: Moments) -> Array:
    return np.asarray((moments.means * moments.n).sum(axis=0) / moments.n.sum(axis=0))


def _runs(block: Block, cells: int) -> Iterator[tuple[Array, Block]]:
    """The block in pieces of bounded size, if a column takes so many cells."""
    count = min(-(-cells * block.width // COPIED_CELLS), block.width)
    for columns in np.array_split(np.arange(block.width), count):
        yield columns, block if count == 1 else block.take(columns)


def _dense_runs(block: Block, outcome: Outcome) -> Iterator[tuple[Array, Block]]:
    """A sparse block may be too large to make dense at once."""
    return _runs(block, len(outcome.values) if isinstance(block, SparseBlock) else 1)


def fit_column_models(block: Block, outcome: Outcome) -> ColumnModel:
    design, classes = outcome.design, outcome.class_count
    if design.covariates is not None or classes == 1 or (classes > 2 and design.strata > 1):
        parts = [_by_regression(piece, outcome) for _, piece in _dense_runs(block, outcome)]
        return ColumnModel._make(map(np.concatenate, zip(*parts, strict=True)))
    sums = class_sums(block, outcome, Transform("values", "levels"))
    df = 1.0 * (sums.spread > 0) if classes == 2 else (sums.moments.n > 0).sum(axis=0) - 1.0
    return ColumnModel(
        n=sums.n,
        df=df,
        mean=_overall_means(sums.moments),
        explained=sums.explained,
        residual=sums.residual,
        residual_df=sums.residual_df + sums.df - df.clip(0),
        coefficient=sums.score * sums.n / sums.spread,
        variance=sums.n / sums.spread,
        unit=np.broadcast_to(sums.unit, block.width),
    )


def _by_regression(block: Block, outcome: Outcome) -> ColumnModel:
    coding: Coding = "values" if outcome.labels is None else "levels"
    whole, squares, fits, *_ = outcome.derived(REGRESSIONS[coding]).fit(block)
    n, df, total = whole.n[0], fits[DF], fits[TESTED] + fits[LEFT]
    length = outcome.derived(TESTED_BASIS[coding])[1] * fits[LENGTH]
    varies = (total > DEPENDENT * squares) & (whole.within[0] > 0)
    untestable = np.where(varies & (df > 0) & (length == length), 0, np.nan)
    residual_df = n - fits[LOST] - strata_in_use(block, outcome, n) - df
    return ColumnModel(
        n=n,
        df=df,
        mean=whole.means[0],
        explained=fits[TESTED] + untestable,
        residual=fits[LEFT] * (varies & (fits[LEFT] > PERFECT * total) & (residual_df > 0)),
        residual_df=residual_df,
        coefficient=fits[ALONG] / length + untestable,
        variance=1 / (length * length),
        unit=np.broadcast_to(whole.unit, block.width),
    )


def fit_contrasts(block: Block, outcome: Versus, model: ColumnModel) -> tuple[Array, Array]:
    """Each wanted class's `coefficient` against the reference, and its `variance`.

    `model` is that of all classes. Both results are shaped (wanted, columns), and are NaN where the
    design cannot tell the two classes apart.
    """
    if outcome.design.plain:
        moments, wanted, reference = block.moments(outcome), outcome.selected, outcome.reference
        shares = np.where(moments.n > 0, 1 / moments.n, np.nan)
        means = moments.planes[PIVOT] - model.mean + moments.planes[TOTAL] * shares
        return means[wanted] - means[reference], shares[wanted] + shares[reference]
    rows, (weights, usual) = len(outcome.values), outcome.derived(_complete_estimators)
    numbers = block.divided(model.unit) if (model.unit != 1).any() else block
    coefficients = np.empty((outcome.contrasts, block.width))
    variances = np.tile(usual.T, block.width)
    for columns, piece in _dense_runs(numbers, outcome):
        coefficients[:, columns] = weighted_sums(piece.panel, model.mean[columns], weights[0])
    if len(gaps := np.flatnonzero(model.n < rows)):
        for places, piece in _runs(numbers.take(gaps), rows * outcome.class_count):
            columns = gaps[places]
            values = piece.panel - model.mean[columns]
            weights, with_gaps = _estimators(0 * values, outcome)
            coefficients[:, columns] = np.einsum("cki,ic->kc", weights, np.nan_to_num(values))
            variances[:, columns] = with_gaps.T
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
