"""Do some work on every block of X: on threads, or as Dask tasks."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.header import Header
from .._data.outcome import Outcome
from .._data.reader import Reader
from .._data.sources import COPIED_CELLS, Columns, Source, evenly
from .._data.tabulation import fills_lanes
from .._kernels.interrupts import heeding
from .._kernels.ranks.tall import sorts_by_class
from .._threads import Threads
from ..statistics import Statistic
from .plan import Plan

_LEAST_CELLS = 2**20  # a smaller matrix is not cut up for the sake of threads
_STREAMED_CELLS = 2**24  # with fewer, threads queue for the interpreter
_SUMMARY_CELLS = 2**17  # groups times columns in a block, so that its summaries stay in cache


def _carry_on() -> None:
    pass


@dataclass
class Worker:
    """What a thread or a task keeps from block to block."""

    checkpoint: Callable[[], None] = _carry_on
    kept: dict[Any, Any] = field(default_factory=dict)


Work = Callable[[Statistic, Block, Worker], Any]


class Task(NamedTuple):
    statistic: Statistic
    reader: Reader
    header: Header

    @np.errstate(all="ignore")  # NaN is how untestable columns come out
    def run(self, work: Work, slab: Any, worker: Worker) -> list[tuple[Columns, Any]]:
        results = []
        for block in self.reader.blocks(slab, self.header):
            worker.checkpoint()
            with heeding(worker.checkpoint):
                results.append((block.positions, work(self.statistic, block, worker)))
        return results


def _goes_by_column(statistic: Statistic, source: Source, outcome: Outcome) -> bool:
    """Whether the kernels take one tall column at a time, and gain nothing from wide blocks."""
    rows, design = len(outcome.values), outcome.design
    if not (source.in_memory and source.dense and design.covariates is None):
        return False
    if statistic.reads_levels:
        return source.coded and not fills_lanes(rows, COPIED_CELLS // rows)
    ranks = statistic._takes_full_columns
    return ranks and sorts_by_class(rows, outcome.class_count, design.strata)


def _tasks(plan: Plan, cells: int | None, reused: bool) -> Iterator[tuple[Task, Source]]:
    matrix, outcome = plan.matrix, plan.outcome
    groups = outcome.design.strata * (outcome.class_count + 2 * (outcome.contrasts - 1))
    for statistic, (kind, columns, source) in plan.groups:
        streams = not reused and statistic._streams(outcome)
        most = _STREAMED_CELLS if streams else statistic.block_cells
        takes_sparse = statistic.sparse and outcome.design.covariates is None
        reader = Reader(
            missing=None if source.coded or kind == "boolean" else matrix.missing,
            rows=outcome.kept,
            cells=min(cells or most, most),
            streams=streams,
            dense=outcome.design.subjects is None and not takes_sparse,
            subjects=outcome.design.subjects,
            levels=statistic.reads_levels,
            fullest=1.0 if statistic._takes_full_columns and not reused else 0.5,
            widest=max(_SUMMARY_CELLS // groups, 32),
        )
        shared = max(matrix.rows * len(columns) // 2, _LEAST_CELLS)  # so that threads have work
        if not reused and _goes_by_column(statistic, source, outcome):
            slabs = evenly(columns, matrix.rows)
        else:
            slabs = source.slabs(columns, min(reader.cells, shared))
        for slab in slabs:
            yield Task(statistic, reader, matrix.header(slab, kind, reused)), source


def map_blocks(
    plan: Plan,
    work: Work,
    threads: Threads,
    cells: int | None = None,
    reused: bool = False,
    workers: list[Worker] | None = None,
) -> Iterator[tuple[Columns, Any]]:
    """Each block's columns and result. `workers` receives the workers once all is done."""
    for _, part in plan.groups:
        part.source.stage(threads)
    tasks, workers = list(_tasks(plan, cells, reused)), [] if workers is None else workers
    if tasks and tasks[0][1].lazy:
        from .dask_executor import run_tasks

        for results, worker in run_tasks(work, tasks):
            workers.append(worker)
            yield from results
        return

    by_thread: dict[int, Worker] = defaultdict(lambda: Worker(threads.checkpoint))

    def run(pair: tuple[Task, Source]) -> list[tuple[Columns, Any]]:
        task, source = pair
        return task.run(work, source.load(task.header.positions), by_thread[threading.get_ident()])

    for results in threads.map(run, tasks):
        yield from results
    workers += by_thread.values()
