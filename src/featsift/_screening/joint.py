"""Statistics that look at all columns before they score any."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._data.sources import index
from .._kernels.jit import Array
from .._null.permutation.stepdown import normal_score, to_chi2_scale
from .._null.textbook import Alternative
from .._null.ties import thresholds_of
from .._progress import Progress, reporting
from .._threads import Threads
from ..statistics import Statistic
from .counter import Permuting
from .executor import Worker, map_blocks
from .plan import Plan

_PILOT = 20  # permutations that put a score with no formula on the scale of other statistics


def _apply(
    function: Callable[[Block], Any], balanced: bool, _: Statistic, block: Block, __: Worker
) -> Any:
    return function(block.balanced if balanced else block)


def _each(
    plan: Plan, threads: Threads, balanced: bool, function: Callable[[Block], Any]
) -> Iterator[Any]:
    return (result for _, result in map_blocks(plan, partial(_apply, function, balanced), threads))


def after_first_passes(plan: Plan, threads: Threads, balanced: bool = False) -> Plan:
    """The plan, with each statistic fitted to all its columns, or to their balanced means."""
    groups = list(plan.groups)
    for statistic, _ in plan.groups:
        if its_groups := [group for group in groups if group[0] is statistic]:
            each = partial(_each, plan._replace(groups=its_groups), threads, balanced)
            fitted = statistic.first_pass(each, plan.outcome)
            groups = [(fitted if s is statistic else s, part) for s, part in groups]
    return plan._replace(groups=groups)


def _evidence(
    outcome: Outcome, alternative: Alternative, statistic: Statistic, block: Block, _: Worker
) -> Array:
    """Rows: the compared values, and their degrees of freedom."""
    measures = statistic.measure(block.balanced, outcome)
    df = np.ones(block.width) if measures.df is None else measures.df
    return np.array([statistic.evidence(measures, alternative), df])


def _all_evidence(fitted_plan: Plan, threads: Threads) -> Array:
    found = np.full((2, fitted_plan.matrix.shape[1]), np.nan)
    work = partial(_evidence, fitted_plan.outcome, fitted_plan.alternative)
    for columns, part in map_blocks(fitted_plan, work, threads):
        found[:, index(columns)] = part
    return found


def _common_scale(plan: Plan, df: Array, pilot: list[Array]) -> Callable[[Array], Array]:
    if not plan.mixed:
        return lambda values: values
    factor, offset = np.ones(len(df)), np.zeros(len(df))
    for statistic, part in plan.groups:
        if pilot and statistic._scale(1) is None:
            columns = index(part.columns)
            factor[columns], offset[columns] = to_chi2_scale(np.array(pilot)[:, columns])
    return lambda values: normal_score(values * factor + offset, df)


def permute_jointly(
    plan: Plan,
    fitted_plan: Plan,
    permuting: Permuting,
    fields: dict[str, Array],
    threads: Threads,
    progress: Progress,
) -> None:
    """Repeat the whole screening under each permutation, and add its p-values to the fields."""
    outcome, draws = plan.outcome, permuting.draws

    def permuted() -> Iterator[Array]:
        for batch in draws.batches():
            for (values,) in batch.permuted(outcome.values[None]):
                shuffled = plan._replace(outcome=replace(outcome, values=values))
                refitted = after_first_passes(shuffled, threads, balanced=True)
                yield _all_evidence(refitted, threads)[0]

    (observed, df), nulls = _all_evidence(fitted_plan, threads), permuted()
    pilot = list(islice(nulls, _PILOT * (plan.mixed and permuting.level is not None)))
    common = _common_scale(plan, df, pilot)
    compared = common(observed)
    tested = compared.argsort()[: np.count_nonzero(compared == compared)]
    thresholds = common(thresholds_of(observed))[tested]
    counts, maxima = np.zeros((2, len(tested))), np.full(len(draws), np.nan)
    with reporting(progress, len(draws), "permutations") as advance:
        for b, values in enumerate(chain(pilot, nulls) if len(tested) else ()):
            null = np.fmax(common(values)[tested], -np.inf)
            counts += [null >= thresholds, np.maximum.accumulate(null) >= thresholds]
            maxima[b] = null.max()
            advance(1)
    counts[1] = np.maximum.accumulate(counts[1, ::-1])[::-1]
    pvalues = np.full((2, len(observed)), np.nan)
    pvalues[:, tested] = draws.pvalues(counts)
    fields.update(
        pvalue_permutation=pvalues[0], pvalue_fwer=pvalues[1], null_max=maxima, compared=compared
    )
