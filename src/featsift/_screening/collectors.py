"""Run a job over all blocks, and put their summaries together."""

import math
import threading
from typing import NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.capacity import check_memory
from .._data.header import pick
from .._data.sources import COPIED_CELLS, Columns, index
from .._kernels.jit import Array
from .._null.permutation.stepdown import Thresholds, step_down
from .._progress import Progress, reporting
from .._threads import Threads
from ..statistics import Statistic
from .counter import Permuting
from .executor import Worker, map_blocks
from .plan import Plan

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


class _Gathered:
    """Fields shaped (*results, columns). Threads may store their own columns at the same time."""

    def __init__(self, results: tuple[int, ...], width: int) -> None:
        self._results, self._width, self._lock = results, width, threading.Lock()
        self._spare = list(np.empty((_FIELDS, *results, width)))  # large pages, and fewer faults
        self._fields: dict[str, tuple[Array, Array]] = {}  # values, and the columns that lack any

    def store(self, columns: Columns, fields: dict[str, Array | None]) -> None:
        for name, values in fields.items():
            if values is None:
                continue
            with self._lock:
                if name not in self._fields:
                    self._fields[name] = self._spare.pop(), np.ones(self._width, bool)
            whole, lacking = self._fields[name]
            whole[..., index(columns)] = values.reshape(*self._results, -1)
            lacking[index(columns)] = False

    def whole(self) -> dict[str, Array]:
        """With NaN for the columns that gave no value."""
        for values, lacking in self._fields.values():
            if lacking.any():
                values[..., lacking] = np.nan
        return {name: values for name, (values, _) in self._fields.items()}


def collect(plan: Plan, job: Job, threads: Threads, progress: Progress = False) -> dict[str, Array]:
    """The result's arrays, by name. They are shaped (*job.results, columns)."""
    width, cells = plan.matrix.shape[1], None if job.permuting is None else COPIED_CELLS
    results = math.prod(job.results) * width
    check_memory(
        results * LEAST_FIELDS * 8, f"{results:,} results", "Take fewer columns at a time."
    )
    gathered, workers, thresholds = _Gathered(job.results, width), list[Worker](), Thresholds()

    def in_place(statistic: Statistic, block: Block, worker: Worker) -> Summary:
        summary = job(statistic, block, worker)
        gathered.store(block.positions, summary.fields)
        return summary._replace(fields={})

    work = job if any(part.source.lazy for _, part in plan.groups) else in_place
    total = sum(len(part.columns) for _, part in plan.groups)
    with reporting(progress, total, "columns") as advance:
        for columns, summary in map_blocks(plan, work, threads, cells, job.reuses_blocks, workers):
            gathered.store(columns, summary.fields)
            thresholds += [
                (scale, np.asarray(pick(columns, places)), values)
                for scale, places, values in summary.thresholds
            ]
            advance(len(columns))
    fields = gathered.whole()
    if job.permuting is not None and job.permuting.family:
        fields.setdefault("pvalue_permutation", np.full(width, np.nan))  # if nothing was tested
        _adjust_for_family(fields, job.permuting, thresholds, workers)
    return fields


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
