"""Newton's method for logistic and Cox models of one column and some covariates.

A model is held as its linear predictor, so the covariates may be any basis of their span. Strata
have intercepts (or risk sets) of their own, which cost no more than the rows do. A column is fitted
on its own rows in two stages: the covariates alone, which gives the score test, and then with the
column, which gives its coefficient. Where that has no finite maximum, Firth's (1993) penalty is
added.

Small strata are conditioned on their number of events. Row by row, the choice of that many is then
a Markov chain in the number that are left to choose, and a term's sum over the chosen rows is a
martingale, whose steps' variances add up to the information.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel, round_up, routine
from ..simd.algebra import add_multiple, dot, factor, solve_lower, solve_upper
from ..simd.special import exp_double
from ..simd.vectors import absolute, load, store, where

SCORE, INFORMATION, COEFFICIENT, STDERR = range(4)
_LANES = 8
_EXACT, _CLOSE = 1e-13, 1e-3  # squared steps, in standard errors, at which a fit stops
_RUNAWAY = 0.3  # a change of the linear predictor that a converged fit's next step cannot make
_PROBE = 1e-4  # of the linear predictor, for the slope of Firth's penalty


class Likelihood(NamedTuple):
    """For Cox's model, rows run from the latest time to the earliest within each stratum."""

    events: Array  # 0 or 1
    strata: Array  # stratum s has the rows strata[s]:strata[s + 1]
    times: Array  # the same for times, whose events come last; empty for a logistic model
    conditioned: int = 0  # a logistic model has no intercepts for strata of up to so many rows


class _Space(NamedTuple):
    design: Array  # (terms, padded rows); the column is last
    present: Array
    predictor: Array
    intercepts: Array  # each row's share of their next step
    step: Array
    direction: Array  # what the covariates leave of the column
    residuals: Array
    weights: Array
    scaled: Array
    # (terms + 2, padded rows): at each event, the terms' means; Efron's share; 1 / sum
    means: Array
    hessian: Array
    lines: Array  # (4, terms)
    conditional: Array  # (terms, terms): the information in the strata that are conditioned on
    chain: Array  # (3, a stratum's rows, events left): chances to be chosen, passed, and reached
    ahead: Array  # (events left, terms): the expected sums over the rows to come


def _space(model: Likelihood, terms: int) -> _Space:
    padded, size = round_up(len(model.events), _LANES), model.conditioned + 1
    shapes = (terms + 2, padded), (terms, terms), (4, terms), (terms, terms)
    return _Space(
        np.zeros((terms, padded)),
        *np.zeros((8, padded)),
        *map(np.zeros, (*shapes, (3, size, size), (size, terms))),
    )


def fit_covariates(likelihood: Likelihood, covariates: Array) -> Array:
    """The likeliest linear predictor. `covariates` is shaped (terms, rows)."""
    rows = len(likelihood.events)
    space = _space(likelihood, len(covariates) + 1)
    space.design[:-1, :rows], space.present[:rows] = covariates, 1
    _fit_covariates(likelihood, space, len(covariates))
    return space.predictor[:rows]


def score_terms(
    likelihood: Likelihood, covariates: Array, predictor: Array, terms: Array
) -> tuple[float, int]:
    """The score chi-squared of some terms (terms, rows) that lack the same rows, and its df."""
    rows, free = len(predictor), len(covariates)
    space = _space(likelihood, free + len(terms))
    space.design[:, :rows] = np.vstack([covariates, np.nan_to_num(terms)])
    space.present[:rows], space.predictor[:rows] = terms[0] == terms[0], predictor
    _fit_covariates(likelihood, space, free)
    whitened = space.lines[0, free:]
    return float(whitened @ whitened), int(np.count_nonzero(space.hessian.diagonal()[free:]))


def fit_columns(
    likelihood: Likelihood, covariates: Array, predictor: Array, columns: Array, full: Array
) -> Array:
    """Rows: SCORE and INFORMATION; and for the columns marked in `full`, COEFFICIENT and STDERR.

    `columns` is shaped (columns, rows), with NaN for gaps; `predictor` is `fit_covariates`'s.
    """
    space, out = _space(likelihood, len(covariates) + 1), np.full((4, len(columns)), np.nan)
    covariates = np.require(covariates, np.float64, ["C", "W"])
    _fit_columns(likelihood, covariates, predictor, columns, full, space, out)
    return out


@routine
def _chain(space: _Space, first: int, size: int, events: int, top: float) -> None:
    """`top` is the stratum's greatest log odds."""
    chosen, passed, reached = space.chain[0], space.chain[1], space.chain[2]
    ratios = reached[size]  # the weight of all ways to choose r later rows, over that for r - 1
    for r in range(events + 1):
        ratios[r], reached[0, r] = 0.0, r == events
    for i in range(size - 1, -1, -1):
        odds = math.exp(min(max(space.predictor[first + i] - top, -200.0), 0.0))
        for r in range(events + 1):
            chosen[i, r], passed[i, r] = 0.0, 1.0
            if r and space.present[first + i]:
                total = odds + ratios[r]
                chosen[i, r], passed[i, r] = odds / total, ratios[r] / total
                ratios[r] = total * passed[i, r - 1]
    for i in range(size):
        for r in range(events + 1):
            arrived = reached[i, r + 1] * chosen[i, r + 1] if r < events else 0.0
            reached[i + 1, r] = reached[i, r] * passed[i, r] + arrived


@routine
def _condition(model: Likelihood, space: _Space, terms: int, first: int, size: int) -> None:
    """One stratum's residuals and information. Its terms are counted from one of their values."""
    events, top, origin = 0, -math.inf, first
    for i in range(first, first + size):
        space.weights[i] = space.intercepts[i] = 0.0
        if space.present[i]:
            events, top, origin = events + int(model.events[i]), max(top, space.predictor[i]), i
    _chain(space, first, size, events, top)
    ahead, gains = space.ahead, space.lines[3]
    for k in range(terms):
        add_multiple(space.design[k, first:], -space.design[k, origin], space.present[first:], size)
        for r in range(events + 1):
            ahead[r, k] = 0.0
    for i in range(size - 1, -1, -1):
        residual = space.present[first + i] * model.events[first + i]
        for r in range(events, 0, -1):
            chosen, passed, reached = space.chain[:, i, r]
            residual -= reached * chosen
            for k in range(terms):
                gains[k] = space.design[k, first + i] + ahead[r - 1, k] - ahead[r, k]
                ahead[r, k] += chosen * gains[k]
                add_multiple(
                    space.conditional[k], reached * chosen * passed * gains[k], gains, k + 1
                )
        space.residuals[first + i] = residual


@routine
def _logistic(model: Likelihood, space: _Space, terms: int) -> tuple[float, float]:
    """Residuals and weights. Terms are centred within strata, and the intercepts get their step.

    Return what those gain, and their log determinant.
    """
    rows, gain, log_determinant = len(model.events), 0.0, 0.0
    for i in range(0, len(space.present), _LANES):
        logit, present = load(space.predictor, i, _LANES), load(space.present, i, _LANES)
        odds = exp_double(0 - absolute(logit))
        likelier = 1 / (1 + odds)
        store(space.residuals, i, where(logit > 0, likelier, odds * likelier))
        store(space.weights, i, present * odds * likelier * likelier)
    for i in range(rows):
        space.residuals[i] = space.present[i] * (model.events[i] - space.residuals[i])
    for k in range(terms):
        for m in range(k + 1):
            space.conditional[k, m] = 0.0
    for s in range(len(model.strata) - 1):
        first, size = model.strata[s], model.strata[s + 1] - model.strata[s]
        if size <= model.conditioned:
            _condition(model, space, terms, first, size)
            continue
        weights, present = space.weights[first:], space.present[first:]
        weight = dot(weights, present, size) + 1e-100
        total = dot(space.residuals[first:], present, size)
        gain, log_determinant = gain + total * total / weight, log_determinant + math.log(weight)
        for i in range(first, first + size):
            space.intercepts[np.uint64(i)] = total / weight
        for k in range(terms):
            term = space.design[k, first:]
            add_multiple(term, -dot(weights, term, size) / weight, present, size)
    return gain, log_determinant


@routine
def _cox(model: Likelihood, space: _Space, terms: int) -> int:
    """Martingale residuals, and expected events as weights. Return the number of events."""
    risks, present, times = space.scaled, space.present, model.times
    shares, inverses = space.means[-2], space.means[-1]
    for s in range(len(model.strata) - 1):
        top = -math.inf
        for i in range(model.strata[s], model.strata[s + 1]):
            top = max(top, space.predictor[i]) if present[i] else top
        for i in range(model.strata[s], model.strata[s + 1]):
            risks[i] = min(space.predictor[i] - top, 0.0)
    for i in range(0, len(risks), _LANES):
        store(risks, i, exp_double(load(risks, i, _LANES)) * load(present, i, _LANES))
    found = 0
    for k in range(-1, terms):  # first the risk sets' weights, and then each term's means
        term, found, s, total = present if k < 0 else space.design[k], 0, 0, 0.0
        for g in range(len(times) - 1):
            if times[g] == model.strata[s + 1]:
                s, total = s + 1, 0.0
            tied, events = 0.0, 0
            for i in range(np.uint64(times[g]), np.uint64(times[g + 1])):
                part = risks[i] * term[i]
                total, tied = total + part, tied + part * model.events[i]
                events += int(model.events[i] * present[i])
            for gone in range(events):
                if k < 0:
                    shares[found] = gone / events
                    inverses[found] = 1 / (total - gone / events * tied)
                else:
                    space.means[k, found] = (total - shares[found] * tied) * inverses[found]
                found += 1
    left, s, hazard = found, len(model.strata) - 1, 0.0
    for g in range(len(times) - 2, -1, -1):
        if times[g + 1] == model.strata[s]:
            s, hazard = s - 1, 0.0
        spared = 0.0
        for i in range(times[g], times[g + 1]):
            if model.events[i] * present[i]:
                left -= 1
                hazard, spared = hazard + inverses[left], spared + shares[left] * inverses[left]
        for i in range(times[g], times[g + 1]):
            space.weights[i] = risks[i] * (hazard - spared * model.events[i])
            space.residuals[i] = present[i] * model.events[i] - space.weights[i]
    return found


@routine
def _evaluate(model: Likelihood, space: _Space, terms: int) -> tuple[float, float]:
    """Factor the information of the first `terms`, and leave their whitened scores in lines[0].

    Return what the intercepts can gain, and the log determinant.
    """
    rows, events, gain, log_determinant = len(model.events), 0, 0.0, 0.0
    if len(model.times):
        events = _cox(model, space, terms)
    else:
        gain, log_determinant = _logistic(model, space, terms)
    for k in range(terms):
        for i in range(0, len(space.scaled), _LANES):
            store(
                space.scaled, i, load(space.design[k], i, _LANES) * load(space.weights, i, _LANES)
            )
        space.lines[0, k] = dot(space.residuals, space.design[k], rows)
        for m in range(k + 1):
            whole = dot(space.scaled, space.design[m], rows) + space.conditional[k, m]
            left = whole - dot(space.means[k], space.means[m], events)
            space.hessian[k, m] = left if m < k or left > 1e-10 * whole else 0.0
    factor(space.hessian, 0, terms, space.lines[3])
    solve_lower(space.hessian, terms, space.lines[0])
    for k in range(terms):
        log_determinant -= 2 * math.log(space.hessian[k, k]) if space.hessian[k, k] else 0.0
    return gain, log_determinant


@routine
def _combine(space: _Space, terms: int, whitened: Array, start: float, out: Array) -> None:
    """The change of the linear predictor that has these whitened coefficients."""
    solve_upper(space.hessian, terms, whitened)
    for i in range(len(out)):
        out[i] = start * space.intercepts[i] * space.present[i]
    for k in range(terms):
        add_multiple(out, whitened[k], space.design[k], len(out))


@routine
def _penalty_slope(model: Likelihood, space: _Space, log_determinant: float) -> float:
    """Of half the log determinant, along `direction`."""
    terms, line, size = len(space.design), space.lines[2], len(space.direction)
    for k in range(terms):
        line[k] = 1 / space.hessian[k, k] if k == terms - 1 else 0.0
    _combine(space, terms, line, 0.0, space.direction)
    add_multiple(space.predictor, _PROBE, space.direction, size)
    probed = _evaluate(model, space, terms)[1]
    add_multiple(space.predictor, -_PROBE, space.direction, size)
    return (probed - log_determinant) / (2 * _PROBE)


@routine
def _maximise(model: Likelihood, space: _Space, free: int, firth: bool) -> tuple[float, bool]:
    """Fit the first `free` terms. Return the column's coefficient, and whether it is finite."""
    terms, size, step, line = len(space.design), len(space.step), space.step, space.lines[1]
    coefficient = change = promised = 0.0
    for _ in range(200):
        gain, log_determinant = _evaluate(model, space, terms)
        slope, stderr = dot(space.residuals, step, size), space.hessian[-1, -1]
        if not firth and promised and slope < -0.7 * promised:  # too far: go halfway back
            add_multiple(space.predictor, -0.5, step, size)
            add_multiple(step, -0.5, step, size)
            coefficient, change, promised = coefficient - change / 2, change / 2, promised / 2
            continue
        for k in range(terms):
            line[k] = space.lines[0, k] * (k < free)
        gain, whitened = gain + dot(line, line, terms - 1), line[-1]
        _combine(space, terms, line, 1.0, step)
        change = line[-1]
        if firth and stderr:
            penalty = _penalty_slope(model, space, log_determinant) * stderr
            add_multiple(step, penalty * stderr, space.direction, size)
            change, whitened = change + penalty * stderr, whitened + penalty
        gain += whitened * whitened
        settled = free == terms and abs(change) < _RUNAWAY
        if not gain > (_CLOSE if settled else _EXACT) or (free == terms and not stderr):
            return coefficient + change, settled and stderr > 0
        longest = largest = 0.0
        for i in range(size):
            longest = max(longest, abs(step[i]) * space.present[i])
            largest = max(largest, abs(space.predictor[i]) * space.present[i])
        # Firth's steps overshoot. A runaway coefficient gains one unit a step unless it is hurried.
        length = 0.6 if firth else 4.0 if gain < 0.05 and abs(change) > 0.5 else 1.0
        length = min(length, (2 if firth else 5 + largest / 2) / longest + largest / longest / 4)
        add_multiple(step, length - 1, step, size)
        add_multiple(space.predictor, 1.0, step, size)
        change, promised = length * change, length * gain
        coefficient += change
    return coefficient, False


@kernel
def _fit_covariates(model: Likelihood, space: _Space, free: int) -> None:
    _maximise(model, space, free, np.bool_(False))


@kernel
def _fit_columns(
    model: Likelihood,
    covariates: Array,
    predictor: Array,
    columns: Array,
    full: Array,
    space: _Space,
    out: Array,
) -> None:
    rows, terms = len(predictor), len(space.design)
    for j, column in enumerate(columns):
        low, high = math.inf, -math.inf
        for value in column:
            low, high = value if value < low else low, value if value > high else high
        if not high > low:
            continue
        for firth in (False, True):
            for i in range(rows):
                seen = column[i] == column[i]
                space.design[-1, i] = (column[i] - low) / (high - low) if seen else 0.0
                space.present[i], space.predictor[i] = seen, predictor[i]
            for k in range(terms - 1):
                for i in range(rows):
                    space.design[k, i] = covariates[k, i]
            _maximise(model, space, terms - 1, np.bool_(False))
            stderr = space.hessian[-1, -1] / (high - low)
            if not stderr:
                break
            out[SCORE, j], out[INFORMATION, j] = space.lines[0, -1] / stderr, 1 / stderr**2
            if not full[j]:
                break
            coefficient, finite = _maximise(model, space, terms, firth)
            out[COEFFICIENT, j] = coefficient / (high - low)
            out[STDERR, j] = space.hessian[-1, -1] / (high - low)
            if finite:
                break
