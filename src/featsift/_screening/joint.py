"""Statistics that look at all columns before they score any."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._data.sources import pick
from .._kernels.jit import Array
from .._linear.forms import Scale
from .._null.permutation.permutations import Relabellings
from .._null.permutation.stepdown import normal_score
from .._null.textbook import Alternative
from .._null.ties import bars_of
from .._progress import Progress, reporting
from .._threads import Threads
from ..statistics import Statistic
from .executor import Worker, spread
from .plan import Plan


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
) -> Array:
    return statistic.evidence(statistic.measure(block, outcome), alternative)


def _mixed_df(told: Plan, threads: Threads) -> Array | None:
    """Each column's degrees of freedom, or None if all columns are on one scale."""
    df, scales = np.ones(told.matrix.shape[1]), set()
    for columns, groups in spread(told, partial(_scales, told.outcome), threads):
        for scale, places in groups:
            if len(places):
                df[pick(columns, places)] = scale.df
                scales.add(scale)
    return df if len(scales) > 1 else None


def _scales(
    outcome: Outcome, statistic: Statistic, block: Block, _: Worker
) -> list[tuple[Scale, Array]]:
    return list(statistic.scales(statistic.measure(block, outcome)))


def permute_jointly(
    plan: Plan,
    told: Plan,
    relabellings: Relabellings,
    fields: dict[str, Array],
    threads: Threads,
    progress: Progress,
) -> None:
    """Repeat the whole screening under each relabelling, and add its p-values to the fields.

    `told` is the plan after its first passes under the true labels.
    """
    outcome, df = plan.outcome, _mixed_df(told, threads)

    def compared(own: Plan) -> Array:
        found = np.full(plan.matrix.shape[1], np.nan)
        for columns, part in spread(
            own, partial(_compared, own.outcome, plan.alternative), threads
        ):
            found[columns] = part
        return found if df is None else normal_score(found, df)

    observed = compared(told)
    tested = observed.argsort()[: np.count_nonzero(observed == observed)]
    bars = bars_of(observed[tested])
    counts, maxima = np.zeros((2, len(tested))), np.full(len(relabellings), np.nan)
    with reporting(progress, len(relabellings), "permutations") as advance:
        for b, order in enumerate(relabellings.orders if len(tested) else ()):
            values = np.empty_like(outcome.values)
            values[order] = outcome.values[outcome.order]
            own = after_first_passes(
                plan._replace(outcome=replace(outcome, values=values)), threads
            )
            null = np.fmax(compared(own)[tested], -np.inf)
            counts += [null >= bars, np.maximum.accumulate(null) >= bars]
            maxima[b] = null.max()
            advance(1)
    counts[1] = np.maximum.accumulate(counts[1, ::-1])[::-1]
    pvalues = np.full((2, len(observed)), np.nan)
    pvalues[:, tested] = relabellings.pvalues(counts)
    fields.update(
        pvalue_permutation=pvalues[0], pvalue_fwer=pvalues[1], null_max=maxima, compared=observed
    )
