"""Statistics that look at all columns before they score any."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._inputs.blocks import Block
from .._inputs.outcome import Outcome
from .._inputs.sources import pick
from .._kernels.jit import Array
from .._permutation.forms import Scale
from .._permutation.relabellings import Relabellings
from .._permutation.stepdown import normal_score
from .._progress import Progress, reporting
from .._pvalues.tails import Alternative
from .._pvalues.ties import bars_of
from .._threads import Threads
from ..statistics import Statistic
from .plan import Plan
from .spread import Worker, spread


def _apply(function: Callable[[Block], Any], _: Statistic, block: Block, __: Worker) -> Any:
    return function(block)


def _each(plan: Plan, threads: Threads, function: Callable[[Block], Any]) -> Iterator[Any]:
    return (result for _, result in spread(plan, partial(_apply, function), threads))


def after_first_passes(plan: Plan, threads: Threads) -> Plan:
    """The plan, with each statistic told of all its columns."""
    groups = list(plan.groups)
    for statistic, _ in plan.groups:
        if own := [group for group in groups if group[0] is statistic]:
            told = statistic.first_pass(
                partial(_each, plan._replace(groups=own), threads), plan.outcome
            )
            groups = [(told if s is statistic else s, part) for s, part in groups]
    return plan._replace(groups=groups)


def _compared(
    outcome: Outcome, alternative: Alternative, statistic: Statistic, block: Block, _: Worker
) -> tuple[Array, list[tuple[Scale, Array]]]:
    measures = statistic.measure(block, outcome)
    return statistic.evidence(measures, alternative), list(statistic.scales(measures))


def permute_jointly(
    plan: Plan,
    relabellings: Relabellings,
    fields: dict[str, Array],
    threads: Threads,
    progress: Progress,
) -> None:
    """Repeat the whole screening under each relabelling, and add its p-values to the fields."""

    def compared(values: Array) -> tuple[Array, dict[Scale, list[Array]]]:
        own = plan._replace(outcome=replace(plan.outcome, values=values))
        found, scales = np.full(plan.matrix.shape[1], np.nan), dict[Scale, list[Array]]()
        work = partial(_compared, own.outcome, plan.alternative)
        for columns, (part, groups) in spread(after_first_passes(own, threads), work, threads):
            found[columns] = part
            for scale, places in groups:
                if len(places):
                    scales.setdefault(scale, []).append(np.asarray(pick(columns, places)))
        return found, scales

    def common(values: Array) -> Array:
        return normal_score(values, df) if len(scales) > 1 else values

    outcome = plan.outcome
    observed, scales = compared(outcome.values)
    df = np.ones(len(observed))
    for scale, parts in scales.items():
        for columns in parts:
            df[columns] = scale.df
    observed = common(observed)
    tested = observed.argsort()[: np.count_nonzero(observed == observed)]
    bars = bars_of(observed[tested])
    counts, maxima = np.zeros((2, len(tested))), np.full(len(relabellings), np.nan)
    with reporting(progress, len(relabellings), "permutations") as advance:
        for b, order in enumerate(relabellings.orders if len(tested) else ()):
            values = np.empty_like(outcome.values)
            values[order] = outcome.values[outcome.order]
            null = np.fmax(common(compared(values)[0])[tested], -np.inf)
            counts += [null >= bars, np.maximum.accumulate(null) >= bars]
            maxima[b] = null.max()
            advance(1)
    counts[1] = np.maximum.accumulate(counts[1, ::-1])[::-1]
    pvalues = np.full((2, len(observed)), np.nan)
    pvalues[:, tested] = relabellings.pvalues(counts)
    fields.update(
        pvalue_permutation=pvalues[0], pvalue_fwer=pvalues[1], null_max=maxima, compared=observed
    )
