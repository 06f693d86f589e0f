"""Find the best least squares subset under an information criterion without scoring them all."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr, solve_triangular

from .._kernels.jit import Array
from .._kernels.models.best_subset import NO_TERM, Goal, Scratch, Tree, search
from .._kernels.simd.algebra import DEPENDENT
from .evaluator import Evaluator
from .exhaustive import ADVICE, count_subsets, new_bests
from .information_criteria import InformationCriterion
from .objective import Objective, Scored, SearchSpace
from .problem import Problem

# A subset's time grows with the columns. This many cells take a few seconds, after which a job is
# given up: the time doubles with every three or four columns, so waiting seldom helps.
_DEFAULT_CELLS = 6 * 10**9
_MAX_COLUMNS = 400  # each depth holds two square matrices
_WHOLE_PATH = 10_000_000  # of more subsets, the best of a poor size can be far harder than the best
_CELLS_AT_ONCE = 2 * 10**7  # about 20 ms, so that Ctrl-C need not wait
_TIE = 1e-10  # relative; the sweeps round by less


def can_bound(objective: Objective, space: SearchSpace) -> bool:
    """With as many columns as rows, all of them fit exactly, and that bounds nothing."""
    if not isinstance(objective, InformationCriterion) or objective.problem.classes:
        return False
    columns = objective.problem.matrix.sizes[[*space.fixed, *space.free]].sum()
    return bool(columns <= _MAX_COLUMNS and columns + 1 < objective.saturated)


def branch_and_bound(evaluator: Evaluator, space: SearchSpace, limit: int | None) -> list[Scored]:
    """As `best_subsets`. It gives up once it has scored `limit` subsets, if there are more."""
    objective, total = evaluator.objective, count_subsets(space)
    assert isinstance(objective, InformationCriterion)
    terms = np.array([*space.fixed, *space.free], np.intp)
    reduced = _reduce(objective.problem, terms)
    limit = limit or int(round(_DEFAULT_CELLS // (reduced.widths.sum() + 20), -6))
    goal = _goal(objective, space, reduced.widths, total <= _WHOLE_PATH)
    tree, scratch, scored = _root(reduced, space.max_size), _scratch(reduced.widths), 0
    while tree.depth[0] >= 0:
        if total > limit < scored:
            raise ValueError(
                f"Branch and bound did not finish within its limit of {limit:,} subsets: too many "
                f"subsets of the {len(space.free)} features fit about equally well. {ADVICE}"
            )
        cells = min(_CELLS_AT_ONCE, limit)  # a subset takes at least one
        evaluator.advance(count := search(tree, goal, scratch, cells))
        scored += count
    leading = goal.scores < np.minimum.accumulate(goal.scores) * goal.tie
    subsets = (tuple(sorted(terms[members].tolist())) for members in goal.subsets[leading])
    return new_bests(evaluator, map(evaluator.score, subsets))


class _Reduced(NamedTuple):
    """Columns with the inner products of the centred, weighted ones, in as few rows as can be."""

    y: Array
    columns: Array  # term by term
    widths: Array


def _reduce(problem: Problem, terms: Array) -> _Reduced:
    matrix, (rows, _) = problem.matrix, problem.folds[0]
    values = np.column_stack([matrix.dense(matrix.columns(terms)), problem.y])[rows]
    (triangle,) = qr(_standardised(values, problem.weights[rows]), overwrite_a=True, mode="r")
    triangle = triangle[: values.shape[1]]
    blocks = np.hsplit(triangle[:, :-1], matrix.sizes[terms].cumsum()[:-1])
    blocks = [block if block.shape[1] == 1 else _independent(block) for block in blocks]
    widths = np.array([block.shape[1] for block in blocks], np.intp)
    return _Reduced(triangle[:, -1], np.hstack(blocks), widths)


@np.errstate(all="ignore")
def _standardised(values: Array, weights: Array) -> Array:
    """Of unit length, or zero if constant. A missing value counts as the mean."""
    present, least = values == values, np.fmin.reduce(values)
    values = np.where(present, values - least, 0.0)
    means = weights @ values / (weights @ present)
    values = np.where(present, values - means, 0.0)
    units = abs(values).max(axis=0)
    values *= np.sqrt(weights / weights.sum())[:, None] / units
    lengths = np.linalg.norm(values, axis=0)
    varies = lengths * units > len(values) * np.finfo(float).eps * abs(least + means)
    return np.where(varies, values / lengths, 0.0)


def _pivoted(columns: Array) -> tuple[Array, Array, Array, int]:
    """The QR factors, the columns' order in them, and the rank."""
    q, r, order = qr(columns, mode="economic", pivoting=True)
    return q, r, order, int((r.diagonal() ** 2 > DEPENDENT).sum())


def _independent(block: Array) -> Array:
    """A basis of a term's columns (indicators have one too many), or else a column of zeros."""
    q, _, _, rank = _pivoted(block)
    return q[:, :rank] if rank else 0 * q[:, :1]


def _root(reduced: _Reduced, max_size: int) -> Tree:
    """Depth 0, with room for the others. `backward` comes from the QR factors, for their digits."""
    y, columns, widths = reduced
    depths, slots, terms = max_size + 1, columns.shape[1] + 1, len(widths)
    q, r, order, rank = _pivoted(columns)
    inverse, along = solve_triangular(r[:rank, :rank], np.eye(rank)), y @ q[:, :rank]
    residuals, basis, others = y - q[:, :rank] @ along, order[:rank] + 1, order[rank:] + 1
    tree = Tree(
        forward=np.empty((depths, slots, slots)),
        backward=np.empty((depths, slots, slots)),
        owners=np.empty((depths, slots), np.intp),
        in_basis=np.zeros((depths, slots), bool),
        free=np.empty((depths, terms), np.intp),
        counts=np.empty((depths, 5), np.intp),
        depth=np.zeros(1, np.intp),
    )
    both = np.column_stack([y, columns])
    backward = tree.backward[0]
    regressed = np.append(0, others)
    tree.forward[0], backward[:] = both.T @ both, 0.0
    coefficients = inverse @ np.column_stack([along, r[:rank, rank:]])
    backward[np.ix_(basis, regressed)] = coefficients
    backward[np.ix_(regressed, basis)] = coefficients.T
    backward[np.ix_(basis, basis)], backward[0, 0] = -inverse @ inverse.T, residuals @ residuals
    tree.owners[0] = np.append(NO_TERM, np.arange(terms).repeat(widths))
    tree.in_basis[0, basis], tree.free[0] = True, np.arange(terms)
    tree.counts[0] = slots, terms, 0, rank, NO_TERM
    return tree


def _goal(
    objective: InformationCriterion, space: SearchSpace, widths: Array, every_size: bool
) -> Goal:
    """The criterion is the rows times the log of the kernel's score, plus a constant."""
    rows, fixed, sizes = objective.rows, len(space.fixed), np.arange(space.max_size + 1)
    y, weights = objective.problem.y, objective.problem.weights
    return Goal(
        widths=widths,
        fixed=fixed,
        min_size=space.min_size,
        max_size=space.max_size,
        rank_factors=np.exp(objective.penalty * np.arange(widths.sum() + 1) / rows),
        size_factors=np.exp(objective.size_penalty(np.maximum(sizes, fixed)) / rows),
        least_rss=float(objective.least_mean_square / np.average(y * y, weights=weights)),
        tie=math.exp(objective.resolution / rows + _TIE),
        every_size=every_size,
        scores=np.full(len(sizes), np.inf),
        subsets=np.zeros((len(sizes), len(widths)), bool),
        limits=np.full(len(sizes), np.inf),
    )


def _scratch(widths: Array) -> Scratch:
    terms, slots = len(widths), widths.sum() + 1
    return Scratch(
        costs=np.empty(terms),
        urgency=np.empty(terms),
        adds_rank=np.empty(terms, bool),
        members=np.empty(terms, bool),
        slots=np.zeros(slots, np.intp),
        irreplaceable=np.empty(slots, bool),
        diagonal=np.empty(slots),
        block=np.empty((widths.max() + 1, widths.max() + 1)),
    )
