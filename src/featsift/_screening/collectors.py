"""Run a job over all blocks, and put their summaries together."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.capacity import check_memory
from .._data.header import pick
from .._data.sources import COPIED_CELLS, index
from .._kernels.jit import Array
from .._null.permutation.stepdown import Thresholds, step_down
from .._progress import Progress, reporting
from .._threads import Threads
from ..statistics import Statistic
from .counter import Permuting
from .executor import Worker, map_blocks
from .plan import Plan

# A permuted block pays for handing out each draw's weights, so it has at least so many cells; or,
# as long as it can be copied, so many columns.
_PERMUTED_CELLS, _PERMUTED_COLUMNS = 2**20, 160
_FIELDS = 16  # the most that blocks report
LEAST_FIELDS = 4  # of a screening: a statistic, its strength, its rows and a method


class Summary(NamedTuple):
    """All that is kept of a block. A field has a value for each of the job's results and column."""

    fields: dict[str, Array | None]
    thresholds: Thresholds


class Job:
    """What happens to each block."""

    results: tuple[int, ...] = ()  # the shape of what each column gets
    permuting: Permuting | None = None

    @property
    def reuses_blocks(self) -> bool:
        return self.permuting is not None

    def __call__(self, statistic: Statistic, block: Block, worker: Worker) -> Summary:
        raise NotImplementedError


def collect(plan: Plan, job: Job, threads: Threads, progress: Progress = False) -> dict[str, Array]:
    """The result's arrays, by name. They are shaped (*job.results, columns)."""
    (rows, width), cells = plan.matrix.shape, None
    if job.permuting is not None:
        least = _PERMUTED_CELLS * (2 if plan.outcome.labels is None else 1)
        cells = max(least, min(_PERMUTED_COLUMNS * rows, COPIED_CELLS))
    results = math.prod(job.results) * width
    check_memory(
        results * LEAST_FIELDS * 8, f"{results:,} results", "Take fewer columns at a time."
    )
    # One allocation gets large pages, and fewer faults.
    spare = list(np.empty((_FIELDS, *job.results, width)))

    def blank() -> Array:
        spare[-1].fill(np.nan)
        return spare.pop()

    fields: dict[str, Array] = defaultdict(blank)
    workers, thresholds = list[Worker](), Thresholds()
    total = sum(len(part.columns) for _, part in plan.groups)
    with reporting(progress, total, "columns") as advance:
        for columns, summary in map_blocks(plan, job, threads, cells, job.reuses_blocks, workers):
            for name, values in summary.fields.items():
                if values is not None:
                    fields[name][..., index(columns)] = values.reshape(*job.results, -1)
            thresholds += [
                (scale, np.asarray(pick(columns, places)), values)
                for scale, places, values in summary.thresholds
            ]
            advance(len(columns))
    if job.permuting is not None and job.permuting.family:
        _adjust_for_family(fields, job.permuting, thresholds, workers)
    return dict(fields)


def _adjust_for_family(
    fields: dict[str, Array], permuting: Permuting, thresholds: Thresholds, workers: list[Worker]
) -> None:
    draws, unadjusted = permuting.draws, fields["pvalue_permutation"]
    counts, fields["null_max"] = np.full(len(unadjusted), np.nan), np.full(len(draws), np.nan)
    if thresholds:
        intervals = [pair for worker in workers for pair in worker.kept.items()]
        counts, fields["null_max"], fields["compared"] = step_down(
            thresholds, intervals, len(counts)
        )
    # The floor acts only on a column that was enumerated by itself, or had nothing to permute.
    fields["pvalue_fwer"] = np.fmax(draws.pvalues(counts), unadjusted)
