"""Run a job over all blocks, and put their summaries together."""

from collections import defaultdict

import numpy as np

from .._data.sources import index, pick
from .._kernels.jit import Array
from .._null.permutation.stepdown import step_down
from .._progress import Progress, reporting
from .._threads import Threads
from .executor import Worker, spread
from .job import BlockJob
from .plan import Plan

_PERMUTED_CELLS = 2**20
_FIELDS = 10  # the most that blocks report


def check_values(plan: Plan, threads: Threads) -> None:
    """A quick pass that finds bad values before long work does. On disk it would not be quick."""
    if all(part.source.in_memory for _, part in plan.groups):
        list(
            spread(plan, lambda statistic, block, _: statistic.check(block, plan.outcome), threads)
        )


def run_blocks(plan: Plan, job: BlockJob, threads: Threads, progress: Progress) -> dict[str, Array]:
    """The result's arrays, by name."""
    rows, width = plan.matrix.shape
    cells = None
    if job.relabellings is not None:  # a block pays for handing out each relabelling's weights
        cells = max(
            _PERMUTED_CELLS * (2 if plan.outcome.labels is None else 1), min(160 * rows, 2**21)
        )
    spare = list(np.empty((_FIELDS, width)))  # one allocation gets large pages, and fewer faults

    def blank() -> Array:
        spare[-1].fill(np.nan)
        return spare.pop()

    fields: dict[str, Array] = defaultdict(blank)
    workers: list[Worker] = []
    bars = []
    with reporting(
        progress, sum(len(part.columns) for _, part in plan.groups), "columns"
    ) as advance:
        for columns, summary in spread(plan, job, threads, cells, workers):
            for name, values in summary.fields.items():
                if values is not None:
                    fields[name][index(columns)] = values
            bars += [
                (scale, np.asarray(pick(columns, some)), bar) for scale, some, bar in summary.bars
            ]
            advance(len(columns))
    if job.relabellings is not None and job.family:
        covers = [pair for worker in workers for pair in worker.kept.items()]
        counts, maxima = np.full(width, np.nan), np.full(len(job.relabellings), np.nan)
        if bars:
            counts, maxima, fields["compared"] = step_down(bars, covers, width)
        fields["null_max"] = maxima
        # The floor acts only where a column with missing values was enumerated by itself.
        adjusted = job.relabellings.pvalues(counts)
        fields["pvalue_fwer"] = np.maximum(adjusted, fields["pvalue_permutation"])
    return dict(fields)
