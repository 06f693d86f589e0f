"""One additive model of all columns."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from .._kernels.jit import Array
from .._kernels.scores.spline_fits import (
    FIELDS,
    LEAST_RESIDUAL,
    LEAST_WEIGHT,
    RANK,
    RESIDUAL_DF,
    ROWS,
    wood_statistic,
)
from .._kernels.scores.splines import SHAPES, spline_shapes

_STEPS = 200  # the most updates of the penalties
_RIDGE = 1e-10  # lets copies of a column share their line
_STRAIGHT = 1.05  # a term of lower rank is a line
_CONVERGED = 1e-5  # a change in the degrees of freedom of any coefficient, and in the logits


class Additive(NamedTuple):
    design: Array  # (coefficients, rows): the constant, then each term's shapes
    bounds: Array  # term j has the coefficients bounds[j]:bounds[j + 1]
    fits: Array  # (terms, FIELDS)


def _working(logits: Array, y: Array) -> tuple[Array, Array]:
    """The weights, and the weighted response, of a logistic model's next step."""
    probabilities = expit(logits)
    weights = np.maximum(probabilities * (1 - probabilities), LEAST_WEIGHT)
    return weights, weights * logits + y - probabilities


def _toward(logits: Array, proposed: Array) -> Array:
    change = proposed - logits
    return np.asarray(logits + change / max((np.abs(change) / (1 + np.abs(logits))).max(), 1))


def _flat_logits(y: Array) -> Array:
    return np.full(len(y), math.log(y.mean() / (1 - y.mean())))


def fit_additive(columns: Array, y: Array, binomial: bool) -> Additive:
    """Choose the penalties by REML, with the updates of Wood and Fasiolo (2017).

    `columns` has a row for each term. A numeric y has squares that add up to one.
    """
    (shapes, roughness, sizes), n = spline_shapes(columns), len(y)
    used, bounds = np.arange(SHAPES) < sizes[:, None], np.r_[0, sizes.cumsum()] + 1
    if bounds[-1] + 2 > n:
        raise ValueError(
            f"One additive model of these {len(columns)} columns has {bounds[-1]} coefficients, "
            f"too many for {n} rows. Keep fewer columns, or use GAM(joint=False)."
        )
    design = np.vstack([np.full(n, n**-0.5), shapes[used]])
    roughness = np.r_[0, (roughness / np.where(sizes > 1, roughness[:, 1], 1)[:, None])[used]]
    term, curved = np.r_[0, np.nonzero(used)[0]], roughness > 0
    logits = _flat_logits(y) if binomial else y
    gram, products = design @ design.T, design @ y
    penalties, before, variance = np.full(len(sizes), 0.01), np.zeros(len(design)), 1.0
    for _ in range(_STEPS):
        if binomial:
            weights, weighted = _working(logits, y)
            gram, products = (design * weights) @ design.T, design @ weighted
        ridge = penalties[term] * roughness
        inverse = np.linalg.inv(gram + np.diag(ridge + _RIDGE * gram.diagonal()))
        beta, influence = inverse @ products, (inverse * gram).sum(axis=1)
        moved = np.abs(influence - before).max()
        if binomial:
            proposed = beta @ design
            moved = max(moved, math.sqrt(weights @ (proposed - logits) ** 2))
            logits = _toward(logits, proposed)
        else:
            variance = max(((y - beta @ design) ** 2).sum(), LEAST_RESIDUAL) / (n - influence.sum())
        if moved < _CONVERGED:
            break
        freedom = np.bincount(term, influence * curved, len(sizes))
        bending = np.bincount(term, roughness * beta**2, len(sizes))
        penalties = np.clip(variance * freedom / (bending + 1e-200), 1e-12, 1e7)
        before = influence

    hat = inverse @ gram
    ranks = 2 * influence - (hat * hat.T).sum(axis=1)
    fits = np.full((len(sizes), FIELDS), np.nan)
    fits[:, ROWS], fits[:, RESIDUAL_DF] = n, n - influence.sum()
    for j in np.flatnonzero(sizes):
        block = slice(bounds[j], bounds[j + 1])
        centred = gram[block, block] - np.outer(gram[0, block], gram[0, block]) / gram[0, 0]
        values, vectors = np.linalg.eigh(centred)
        root = vectors * np.sqrt(np.maximum(values, 0))
        spreads, axes = np.linalg.eigh(root.T @ inverse[block, block] @ root)
        z = beta[block] @ root @ axes / np.sqrt(variance * np.maximum(spreads, 1e-14 * spreads[-1]))
        wood_statistic(z[::-1].copy(), len(z), ranks[block].sum(), fits[j])
    return Additive(design, bounds, fits)


def span(vectors: Array) -> Array:
    """Orthonormal rows that span these rows."""
    _, lengths, axes = np.linalg.svd(vectors, full_matrices=False)
    return np.asarray(axes[lengths > 1e-7 * lengths[0]])


def other_terms(model: Additive, j: int) -> Array:
    """The constant, and the shapes that the other terms need; a curve gets one to spare."""
    rows = [0]
    for other, rank in enumerate(model.fits[:, RANK]):
        if other != j and rank == rank:
            count = 1 if rank < _STRAIGHT else math.ceil(rank) + 1
            rows += range(model.bounds[other], model.bounds[other + 1])[:count]
    return span(model.design[rows])
