"""Run slabs of a Dask array as tasks on the active scheduler. Only their summaries come back."""

import contextlib
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from typing import Any

import dask
import dask.system
from dask.base import get_scheduler

from .._data.sources import Source
from .executor import Task, Work, Worker

_LOCAL_WAVE = 8  # tasks a core between two reports of progress
_POLL_SECONDS = 0.5  # between a task's questions to the scheduler; shorter tasks never ask


class _Parcel:
    """Keeps Dask from looking for tasks and collections in what it wraps."""

    def __init__(self, content: Any) -> None:
        self.content = content


class _LocalSignal:
    """An event for Dask's threads. It can be pickled, for processes that hear Ctrl-C themselves."""

    raised = False

    def set(self) -> None:
        self.raised = True

    def is_set(self) -> bool:
        return self.raised


def _run(work: _Parcel, task: _Parcel, slab: Any) -> _Parcel:
    (function, abandoned, pause), asked = work.content, time.monotonic()

    def checkpoint() -> None:
        """Dask cannot end a task that has begun, so the task asks whether it is still wanted."""
        nonlocal asked
        if time.monotonic() - asked >= pause:
            if abandoned.is_set():
                raise CancelledError
            asked = time.monotonic()

    worker = Worker(checkpoint)
    return _Parcel((task.content.run(function, slab, worker), Worker(kept=worker.kept)))


def _delayed(
    work: Work, tasks: list[tuple[Task, Source]], abandoned: Any, pause: float
) -> list[Any]:
    shared = dask.delayed(_Parcel((work, abandoned, pause)), pure=False)  # a copy to each process
    return [
        dask.delayed(_run, pure=False)(shared, _Parcel(task), source.load(task.header.positions))
        for task, source in tasks
    ]


def run_tasks(work: Work, tasks: list[tuple[Task, Source]]) -> Iterator[tuple[Any, Worker]]:
    client: Any = getattr(get_scheduler(), "__self__", None)
    return _on_cluster(work, tasks, client) if hasattr(client, "submit") else _locally(work, tasks)


def _locally(work: Work, tasks: list[tuple[Task, Source]]) -> Iterator[tuple[Any, Worker]]:
    abandoned, size = _LocalSignal(), _LOCAL_WAVE * dask.system.CPU_COUNT
    lazy = _delayed(work, tasks, abandoned, 0.0)
    try:
        for start in range(0, len(lazy), size):
            yield from (parcel.content for parcel in dask.compute(*lazy[start : start + size]))
    finally:
        abandoned.set()


def _on_cluster(
    work: Work, tasks: list[tuple[Task, Source]], client: Any
) -> Iterator[tuple[Any, Worker]]:
    from distributed import Event, get_worker, worker_client

    try:
        get_worker()
    except ValueError:
        connection: Any = contextlib.nullcontext(client)
    else:  # a task that waits for others must give up its slot
        connection = worker_client()
    with connection as client:
        abandoned = Event(client=client)
        futures = client.compute(_delayed(work, tasks, abandoned, _POLL_SECONDS))
        try:
            yield from (future.result().content for future in futures)
        finally:
            unfinished = not all(future.done() for future in futures)
            client.cancel(futures)
            if unfinished:  # the scheduler keeps an event for good once it is set
                abandoned.set()
