"""Scores as the permutation engine sums them, when there are no covariates."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.design import Design
from .._data.outcome import Outcome
from .._data.sparse_blocks import SparseBlock
from .._data.summaries import PIVOT, SQUARES, TOTAL, Moments
from .._kernels.jit import Array
from .forms import QuadraticForm, Weights, as_contrasts, permutation_covariances, whitened
from .transform import TERM_CELLS

_EPS = np.finfo(np.float64).eps
_MOST_LEVELS = 24  # with more, measuring a column again under each permutation is quicker
# The limits within which gaps may be filled; `_can_fill` has the reasons.
_FEW_MISSING = 0.05  # of the rows
_VARIANCE = 0.9, 1.02  # the outcome's on a column's rows, over that on all
_ENOUGH_ROWS = 100


class Term(NamedTuple):
    scores: Any  # (rows, columns), dense or sparse
    mean: Array | float = 0.0  # what is left of it
    rounding: Array | None = None  # how far a score may be from the one that it stands for


def value_term(block: Block, columns: Array, moments: Moments, design: Design) -> Term:
    """Values less a number near their mean. Without strata whole numbers stay whole, so that they
    sum exactly in narrow lanes, and stand for themselves.
    """
    whole = Moments(moments.planes[: SQUARES + 1, :, columns]).merged()
    origin, mean = whole.planes[PIVOT, 0], whole.planes[TOTAL, 0] / whole.n[0]
    squares, unit = whole.within[0], np.broadcast_to(moments.unit, block.width)[columns]
    grid = np.ldexp(1.0, np.frexp(np.sqrt(squares / whole.n[0]))[1] - 1)
    centre = origin + np.rint(mean / grid) * grid

    scores = block.in_units(moments).scores(columns, np.float64)
    rounding = _EPS / 2 * (np.abs(centre) + np.sqrt(squares))
    if not isinstance(scores, np.ndarray):  # sparse columns lie near zero already
        return Term(scores, origin + mean, rounding)
    large = np.flatnonzero(np.abs(centre) > 1024 * grid)  # elsewhere rounding is negligible
    values = scores[:, large]
    exact = ~(np.abs(values - np.rint(values)) > 0).any(axis=0)
    rounding[large[exact & (np.abs(centre[large]) < 2**52) & (unit[large] == 1)]] = 0
    if design.strata > 1:
        return Term(design.centre(scores), 0.0, rounding + 4 * _EPS * np.sqrt(squares))
    scores -= centre
    return Term(scores, mean - (centre - origin), rounding)


def rank_term(block: Block, columns: Array, sizes: Array, design: Design) -> Term:
    """With strata, of these sizes (strata, columns), ranks get van Elteren's weights."""
    scores = block.ranks_within(design).scores(columns)
    if design.strata == 1:
        return Term(scores)
    if isinstance(scores, np.ndarray):
        scores = scores - design.expand((sizes - 1) / 2)
        scores *= design.expand(1 / (sizes + 1))
    else:
        scores.data /= design.sizes[design.codes[scores.indices]] + 1
    return Term(scores, 0.0, np.full(len(columns), _EPS))


def level_terms(
    block: Block, outcome: Outcome, df: Array
) -> Iterator[tuple[Array, int, list[Array], Array]]:
    """Columns alike in levels and in a positive df: that df, their terms, and their tables.

    Term m marks the rows beyond the m-th level in use, so that its sums are cumulative.
    Columns with many levels are left out; measuring those again is cheaper.
    """
    for tables in block.tables(outcome):
        columns = np.arange(block.width)[tables.columns]
        levels = tables.counts.any(axis=1).sum(axis=0)
        wanted, freedom = (df[columns] > 0) & (levels <= _MOST_LEVELS), df[columns]
        kinds = np.unique(freedom[wanted] * (_MOST_LEVELS + 1) + levels[wanted]).astype(int)
        for kind, count in (divmod(kind, _MOST_LEVELS + 1) for kind in kinds.tolist()):
            alike = np.flatnonzero((levels == count) & (freedom == kind))
            size = max(TERM_CELLS // (len(outcome.values) * (count - 1)), 1)
            size = len(alike) if isinstance(block, SparseBlock) else size
            for start in range(0, len(alike), size):
                places = alike[start : start + size]
                counts = tables.counts[:, :, places].astype(float)
                used = np.argsort(~counts.any(axis=1), axis=0, kind="stable")[:count]
                terms = tables.coded.exceeds(places, tables.levels[used[:-1]])
                yield columns[places], kind, terms, np.take_along_axis(counts, used[:, None], 0)


def value_weights(outcome: Outcome) -> Weights:
    values, centred = outcome.values / outcome.unit, outcome.centred
    exact = (outcome.values % 1 == 0).all() and outcome.unit < 2**52
    rounding = 0.0 if exact else float(_EPS / (values.std() * len(values) ** 0.5))
    if outcome.design.strata == 1:
        return Weights(centred[None], rounding)
    centred = outcome.design.centre(centred[:, None]).T
    length = float(np.sqrt((centred * centred).sum()))
    return Weights(centred / length, (rounding + 4 * _EPS * np.abs(outcome.centred).max()) / length)


def rank_weights(outcome: Outcome) -> Weights:
    ranks = outcome.ranks / outcome.design.expand(outcome.design.sizes + 1)
    return Weights(ranks[None] / np.sqrt((ranks * ranks).sum()))


def weighted_form(
    columns: Array, df: int, terms: list[Term], squares: Array, outcome: Outcome, ranked: bool
) -> QuadraticForm:
    """For a numeric outcome. `squares` (strata, columns, terms, terms) are about strata's means.

    Gaps are filled with those means, and the columns that cannot bear that are left out.
    """
    design, rows = outcome.design, len(outcome.values)
    weights, curvature = outcome.derived(rank_weights if ranked else value_weights), None
    if ranked:
        shares = design.totals(weights.values[0] ** 2)[:, None, None, None]
        matrix = whitened(permutation_covariances(shares, squares, design.sizes[:, None]))
    else:
        left = rows - design.strata - df
        matrix = whitened(squares.sum(axis=0)[:, None, :, None]) * np.sqrt(left)
        curvature = np.full(len(columns), 1 / left)
    filled = [_filled(term.scores, design) for term in terms]
    rounding = None if terms[0].rounding is None else [terms[0].rounding]
    form = QuadraticForm(
        columns, filled, as_contrasts(matrix, df), df, curvature, rounding=rounding, weights=weights
    )
    shared = _can_fill(terms[0].scores, weights.values[0])
    return form if shared.all() else form.take(np.flatnonzero(shared))


def _can_fill(scores: Any, weights: Array) -> Array:
    """Which columns can take the whole outcome's weights, with their gaps filled by their mean.

    Those with few gaps can, if the outcome's variance is much the same without those rows. A 2%
    rise makes a p-value of 1e-5 too small by a fifth, and a fall errs on the safe side. The rest
    must permute only their own rows.
    """
    if not isinstance(scores, np.ndarray) or not (absent := scores != scores).any():
        return np.ones(scores.shape[1], bool)
    (rows, width), (places, columns) = scores.shape, absent.nonzero()
    gaps, total, squares = (np.bincount(columns, weights[places] ** k, width) for k in range(3))
    variance = (1 - squares - total**2 / (rows - gaps)) * (rows - 1) / (rows - gaps - 1)
    few = (gaps <= _FEW_MISSING * rows) & (_VARIANCE[0] <= variance) & (variance <= _VARIANCE[1])
    return np.asarray((gaps == 0) | (few & (rows >= _ENOUGH_ROWS)))


def _filled(scores: Any, design: Design) -> Any:
    if not isinstance(scores, np.ndarray) or (scores == scores).all():
        return scores
    return np.nan_to_num(design.centre(scores))
