"""Do some work on every block of X: on threads, or as Dask tasks."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._data.blocks import Block, Names
from .._data.reader import Reader
from .._data.sources import Columns, Source, pick
from .._kernels.interrupts import heeding
from .._threads import Threads
from ..statistics import Statistic
from .plan import Plan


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
    columns: Columns
    names: Names

    @np.errstate(all="ignore")  # NaN is how untestable columns come out
    def run(self, work: Work, slab: Any, worker: Worker) -> list[tuple[Columns, Any]]:
        results = []
        for places, block in self.reader.blocks(slab, self.names):
            worker.checkpoint()
            block.positions, block.kind = pick(self.columns, places), self.reader.kind
            if block.whole is not None:
                block.whole.positions, block.whole.kind = block.positions, block.kind
            with heeding(worker.checkpoint):
                results.append((block.positions, work(self.statistic, block, worker)))
        return results


def spread(
    plan: Plan,
    work: Work,
    threads: Threads,
    cells: int | None = None,
    workers: list[Worker] | None = None,
) -> Iterator[tuple[Columns, Any]]:
    """Each block's columns and result. `workers` receives the workers once all is done."""
    matrix, outcome, tasks = plan.matrix, plan.outcome, []
    for statistic, (kind, columns, source) in plan.groups:
        reader = Reader(
            kind,
            missing=None if source.coded or kind == "boolean" else matrix.missing,
            rows=outcome.kept,
            cells=min(cells or statistic.block_cells, statistic.block_cells),
            dense=not (statistic.summary or statistic.sparse) or outcome.merged is not None,
            merged=outcome.merged,
            levels=statistic.reads_levels,
        )
        tasks += [
            (Task(statistic, reader, slab, pick(matrix.names, slab)), source)
            for slab in source.slabs(columns, reader.cells)
        ]
    workers = [] if workers is None else workers
    if tasks and tasks[0][1].lazy:
        from .dask_executor import run_tasks

        for results, worker in run_tasks(work, tasks):
            workers.append(worker)
            yield from results
        return

    by_thread: dict[int, Worker] = defaultdict(lambda: Worker(threads.checkpoint))

    def run(pair: tuple[Task, Source]) -> list[tuple[Columns, Any]]:
        task, source = pair
        return task.run(work, source.load(task.columns), by_thread[threading.get_ident()])

    for results in threads.map(run, tasks):
        yield from results
    workers += by_thread.values()
