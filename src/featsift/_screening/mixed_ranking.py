"""Rank a score that has no formula among the p-values of other statistics.

Without permutations such a column has no p-value, and with them none below 1 / (1 + B). So some
columns are scored on shuffled outcomes, and each one's null is taken for a gamma distribution with
its own mean and spread and their common skewness. The mixture of those gives every strength a rough
p-value, which orders the columns and is never reported. One mixture serves all of a statistic's
columns, so among themselves they still rank by strength.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import log_ndtr, logsumexp

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._data.sources import index
from .._kernels.jit import Array
from .._threads import Threads
from ..statistics import Statistic
from .executor import Worker, map_blocks
from .joint import after_first_passes
from .plan import Plan

_NULL_SCORES = 200  # they give the skewness to about 0.2
_SAMPLED_COLUMNS = 20  # so that each has ten shuffles or more, which give its spread to a quarter
_LEAST_SKEWNESS = 0.3  # a sample may miss a long tail, and noise would then look significant


def ranking_logs(plan: Plan, fields: dict[str, Array], lacking: Array, threads: Threads) -> Array:
    """What to sort by in place of `log10_pvalue`. `lacking` marks the columns with no formula."""
    logs = fields.get("log10_pvalue", np.full(len(lacking), np.nan)).copy()
    drawn = fields.get("relabellings", len(fields.get("null_max", ())))
    unresolved = lacking & ~(10**logs * (1 + drawn) > 1 + 1e-9)  # no p-value, or the least possible
    for name in {statistic.name for statistic, _ in plan.only(unresolved).groups}:
        named = np.zeros(len(lacking), bool)
        for statistic, part in plan.groups:
            named[index(part.columns)] = statistic.name == name
        null = _null_strengths(plan.only(named), named & lacking, threads)
        columns = named & unresolved
        logs[columns] = np.fmin(logs[columns], _log10_tail(fields["strength"][columns], null))
    return logs


def _null_strengths(plan: Plan, testable: Array, threads: Threads) -> Array:
    """Shaped (shuffles, sampled columns)."""
    columns = np.flatnonzero(testable)
    columns = columns[:: math.ceil(len(columns) / _SAMPLED_COLUMNS)]
    if plan.groups[0][0].stands_alone:
        plan = plan.only(np.isin(np.arange(len(testable)), columns))
    rng = np.random.default_rng(0)  # so that a ranking needs no seed to be repeated
    null = np.empty((math.ceil(_NULL_SCORES / len(columns)), len(columns)))
    strengths = np.empty(len(testable))
    for row in null:
        outcome = replace(plan.outcome, values=rng.permutation(plan.outcome.values))
        shuffled = after_first_passes(plan._replace(outcome=outcome), threads)
        for places, found in map_blocks(shuffled, partial(_strength, outcome), threads):
            strengths[index(places)] = found
        row[:] = strengths[columns]
    return null


def _strength(outcome: Outcome, statistic: Statistic, block: Block, _: Worker) -> Array:
    return statistic.measure(block, outcome).strength


@np.errstate(all="ignore")
def _log10_tail(strengths: Array, null: Array) -> Array:
    """Of the mixture, by Wilson and Hilferty's cube root."""
    scores = np.ma.masked_invalid(null)
    varies = np.ma.filled(scores.max(axis=0) > scores.min(axis=0), False)
    if not varies.any():  # all that is known is whether a strength lies beyond the sample
        beyond = strengths > np.fmax.reduce(null, None, initial=-np.inf)
        return np.where(beyond, -math.log10(1 + null.size), 0.0)
    scores = scores[:, varies]
    means, deviations = scores.mean(axis=0).data, scores.std(axis=0, ddof=1).data
    skewness = max((((scores - means) / deviations) ** 3).mean(), _LEAST_SKEWNESS)
    cube_roots = np.cbrt(1 + skewness * (strengths[:, None] - means) / deviations / 2)
    logs = logsumexp(
        log_ndtr(6 / skewness * (1 - cube_roots) - skewness / 6), axis=1, b=1 / len(means)
    )
    return np.asarray(logs / math.log(10))
