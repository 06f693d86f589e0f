"""The default p-values: the textbook's, replaced by the null model's where that matters.

Every decision is a ramp and not a step, so that p-values keep the order of their statistics.
"""

import math

import numpy as np

from .._kernels.jit import Array
from .._kernels.tails.shapes import doubt_formula
from .._linear.shapes import NullShape, ramp
from .._linear.sums import ExchangeableSums, Sums
from .choice import null_model
from .exact_ranks import exact_rank_tails
from .methods import ASYMPTOTIC, EXACT, RESCALED, SADDLEPOINT
from .model import ScoreNull
from .permutation.arrangements import log_arrangements
from .tails import Tails, shrunk
from .textbook import Alternative, oriented

CHECKED = {True: math.log(0.05), False: math.log(0.1)}  # two-sided and one-sided p-values
# Up to TINY rows may have fewer than exp(_FEW) arrangements. No formula is near then, so p-values
# up to _STEPS times the least are counted.
TINY, _FEW, _STEPS = 30, math.log(400), 20
_DIFFERENT = 0.08, 0.16  # the ramp over which a change in the log p-value is taken up
_UNEQUAL = 0.04, 0.1  # the same for a change in the log variance


def is_small(log_p: Array, alternative: Alternative) -> Array:
    """Which p-values are worth a check."""
    return log_p < CHECKED[alternative == "two-sided"]


def refine(
    sums: Sums,
    log_p: Array,
    alternative: Alternative,
    studentised: bool = False,
    outliers: bool = True,
    floors: Array | None = None,
) -> Tails:
    """From the textbook's log p-values.

    A `studentised` statistic lets each class have its own variance, which the null model does not.
    So its p-values are only ever raised. With `outliers`, large p-values that an outlier may have
    caused are checked too. A log p-value that is surely below its column's floor may be rough.
    """
    tails, checked = Tails.of(log_p.copy(), ASYMPTOTIC), is_small(log_p, alternative)
    (forced, hidden), null = np.zeros((2, len(log_p)), bool), null_model(sums)
    if isinstance(sums, ExchangeableSums):
        if len(sums.outcome.values) <= TINY and (count := log_arrangements(sums.outcome)) < _FEW:
            most = -1e-6 if alternative == "two-sided" else math.log(0.5)
            forced = log_p < min(math.log(_STEPS) - count, most)
        for columns, exact in exact_rank_tails(sums, alternative):
            tails.log_p[columns], tails.method[columns] = exact, EXACT
            checked[columns] = forced[columns] = False
        if outliers and not studentised and len(columns := sums.outliers()):
            toward = (oriented(sums.score[columns], alternative) > 0) & (log_p[columns] < 0)
            hidden[columns] = toward & ~(checked | forced)[columns]
            forced[columns] |= hidden[columns]
    columns, doubt = np.flatnonzero(checked | forced), _ModelDoubt(sums, not studentised)
    if null.uniform:  # then only the normal model's failure can change anything
        columns = columns[doubt(columns) > 0]
    for found in null.describe(sums, columns) if len(columns) else ():
        if not studentised and (sums.outcome.survival or not sums.outcome.design.plain):
            _allow_for_variance(sums, found, tails, doubt)
        weight = doubt_of_shape(sums, *found[:3], tails.log_p, alternative, studentised)
        weight[forced[found.columns]] = 1
        weight[weight > 0] *= doubt(found.columns[weight > 0])
        if len(places := np.flatnonzero(weight)):
            replaced = found.columns[places]
            lowest = np.full(len(places), -np.inf) if floors is None else floors[replaced]
            better = found.tails(places, alternative == "two-sided", tails.log_p[replaced], lowest)
            tails.fill(replaced, _blend(tails.take(replaced), better, weight[places], studentised))
    if hidden.any():  # those are only ever lowered
        raised = np.flatnonzero(hidden & (tails.log_p > log_p))
        tails.fill(raised, Tails.of(log_p[raised], ASYMPTOTIC))
    return tails


class _ModelDoubt:
    """From 0 to 1: how far ties or residuals rule out the normal model, if the test rests on it."""

    def __init__(self, sums: Sums, pooled: bool) -> None:
        self._sums, self._pooled = sums, pooled
        self._known = np.full(len(sums.n), np.nan if sums.transform.normal_model else 1.0)

    def __call__(self, columns: Array) -> Array:
        if len(new := columns[np.isnan(self._known[columns])]):
            self._known[new] = self._sums.model_doubt(new, self._pooled)
        return np.asarray(self._known[columns])


def _allow_for_variance(sums: Sums, found: ScoreNull, tails: Tails, doubt: _ModelDoubt) -> None:
    """Small strata say too little of their variances to overrule a model that looks right."""
    columns, chi2 = found.columns, sums.textbook_chi2(found.columns)
    change = np.nan_to_num(np.log(np.maximum(found.chi2, 1e-12) / chi2))
    change *= ramp(np.abs(change), *_UNEQUAL)
    if sums.outcome.design.small_strata:
        change[change != 0] *= doubt(columns[change != 0])
    if len(places := np.flatnonzero(change)):
        changed, factor = columns[places], np.exp(change[places])
        tails.log_p[changed] = shrunk(tails.log_p[changed], chi2[places], sums.df[changed], factor)
        tails.method[changed] = RESCALED


def doubt_of_shape(
    sums: Sums,
    columns: Array,
    chi2: Array,
    shape: NullShape,
    log_p: Array,
    alternative: Alternative,
    studentised: bool = False,
) -> Array:
    """From 0 to 1: how far the shape of some columns' null rules out the textbook formula."""
    doubt, flags = np.empty(len(columns)), (alternative == "two-sided", sums.student, studentised)
    doubt_formula(np.array(shape), chi2, columns, sums.df, sums.n, log_p, flags, doubt)
    return doubt


def _blend(textbook: Tails, better: Tails, weight: Array, only_raise: bool) -> Tails:
    change = np.nan_to_num(better.log_p - textbook.log_p, nan=0.0, posinf=np.inf)
    weight = weight * np.where(
        better.method == EXACT, change != 0, ramp(np.abs(change), *_DIFFERENT)
    )
    weight[(change < 0) & only_raise] = 0
    # Rounding lets equal p-values tie, so that strength decides their ranking.
    log_p = np.where(
        (weight == 1) | np.isinf(change), better.log_p, textbook.log_p + weight * change
    )
    method = np.where((weight < 1) & (better.method == EXACT), SADDLEPOINT, better.method)
    return Tails(*np.where(weight > 0, [log_p.round(10), method], textbook))
