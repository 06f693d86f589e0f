"""One additive model of all columns, and the test of each term given the others."""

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
from .._kernels.tails.null_logistic import logistic_tails
from .._null import sound
from .._null.methods import SADDLEPOINT
from .._null.textbook import Alternative
from ._smooth_tails import KNOWN_VARIANCE, shuffled, smooth_tails

_STEPS = 200
_RIDGE = 1e-10  # lets copies of a column share their line
_STRAIGHT = 1.05  # a term of lower rank is a line


class Additive(NamedTuple):
    design: Array  # (coefficients, rows): the constant, then each term's shapes
    bounds: Array  # term j has the coefficients bounds[j]:bounds[j + 1]
    fits: Array  # (terms, FIELDS)


def _working(logits: Array, y: Array) -> tuple[Array, Array]:
    """The weights, and the weighted response, of a logistic model's next step."""
    chances = expit(logits)
    weights = np.maximum(chances * (1 - chances), LEAST_WEIGHT)
    return weights, weights * logits + y - chances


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
        if moved < 1e-5:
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
        own = slice(bounds[j], bounds[j + 1])
        centred = gram[own, own] - np.outer(gram[0, own], gram[0, own]) / gram[0, 0]
        values, vectors = np.linalg.eigh(centred)
        root = vectors * np.sqrt(np.maximum(values, 0))
        spreads, axes = np.linalg.eigh(root.T @ inverse[own, own] @ root)
        z = beta[own] @ root @ axes / np.sqrt(variance * np.maximum(spreads, 1e-14 * spreads[-1]))
        wood_statistic(z[::-1].copy(), len(z), ranks[own].sum(), fits[j])
    return Additive(design, bounds, fits)


def _span(vectors: Array) -> Array:
    """Orthonormal rows that span these rows."""
    _, lengths, axes = np.linalg.svd(vectors, full_matrices=False)
    return np.asarray(axes[lengths > 1e-7 * lengths[0]])


def _others(model: Additive, j: int) -> Array:
    """The constant, and the shapes that the other terms need; a curve gets one to spare."""
    rows = [0]
    for other, rank in enumerate(model.fits[:, RANK]):
        if other != j and rank == rank:
            count = 1 if rank < _STRAIGHT else math.ceil(rank) + 1
            rows += range(model.bounds[other], model.bounds[other + 1])[:count]
    return _span(model.design[rows])


def _null_chances(others: Array, y: Array) -> Array:
    """Firth's fit. With a small class, the likeliest chances would be all but 0 and 1."""
    logits = _flat_logits(y)
    for _ in range(40):
        weights, weighted = _working(logits, y)
        solved = np.linalg.inv((others * weights) @ others.T) @ others
        leverages = weights * (solved * others).sum(axis=0)
        pull = weighted - weights * logits + leverages * (0.5 - expit(logits))
        inflated = weights * (1 + leverages)  # without it the steps overshoot
        proposed = logits + np.linalg.solve((others * inflated) @ others.T, others @ pull) @ others
        if weights @ (proposed - logits) ** 2 < 1e-6:
            break
        logits = _toward(logits, proposed)
    return np.asarray(np.clip(expit(logits), LEAST_WEIGHT, 1 - LEAST_WEIGHT))


def term_tails(model: Additive, j: int, y: Array, binomial: bool) -> sound.Tails:
    """The sound test of what term j's shapes add to a model without it."""
    others, n = _others(model, j), len(y)
    chances = _null_chances(others, y) if binomial else np.zeros(n)
    roots = np.sqrt(chances * (1 - chances)) if binomial else np.ones(n)
    known = _span(others * roots) if binomial else others
    residuals = (y - chances) / roots
    residuals -= known @ residuals @ known
    shapes, size = np.zeros((1, SHAPES, n)), 0
    for shape in model.design[model.bounds[j] : model.bounds[j + 1]] * roots:
        new = shape - known @ shape @ known
        new -= shapes[0] @ new @ shapes[0]
        if new @ new > 1e-9 * (shape @ shape):
            shapes[0, size] = new / np.linalg.norm(new)
            size += 1
    if not size or residuals @ residuals < LEAST_RESIDUAL:
        return sound.Tails(np.zeros(1), np.array([SADDLEPOINT]))  # the others leave nothing

    def bernoulli(curves: Array, r: Array, alternative: Alternative) -> sound.Tails:
        log_p, both = np.empty(len(r)), alternative == "two-sided"
        z = r * math.sqrt(KNOWN_VARIANCE)
        logistic_tails(curves / roots, chances, z, both, np.empty((2, n)), log_p)
        return sound.Tails(log_p, np.full(len(r), SADDLEPOINT))

    df = KNOWN_VARIANCE if binomial else n - len(others)
    # Fitted chances are too extreme, which understates the variance by about the share fitted.
    squares = df * n / (n - len(others)) if binomial else residuals @ residuals
    r = shapes @ residuals / math.sqrt(squares)
    linear = bernoulli if binomial else shuffled(residuals, df)
    return smooth_tails(shapes, r, np.array([size]), df, linear)
