"""Spread calls over threads that last no longer than the work."""

import functools
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from numbers import Integral
from typing import Any, Self, TypeVar

from ._kernels.jit import thread_limit
from ._lazy import lazy

Item = TypeVar("Item")
Result = TypeVar("Result")


def available_cores() -> int:
    """Within a container's quota, and within the share that joblib gives each of its workers."""
    from joblib import cpu_count  # on first use, as small calls need not wait for the import

    return min(_counted(cpu_count, int(time.monotonic())), thread_limit())


@functools.lru_cache(maxsize=1)
def _counted(cpu_count: Callable[[], int], second: int) -> int:
    """Reading the quota takes half a millisecond, so it is done once a second at most."""
    return int(cpu_count())


def _check_n_jobs(n_jobs: int | None) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}.")


def count_threads(n_jobs: int | None) -> int:
    """-1 means every core that this process may use, and -2 all but one. None means every core,
    or fewer if `joblib.parallel_config` says so.
    """
    _check_n_jobs(n_jobs)
    if n_jobs is None:
        from joblib.parallel import get_active_backend

        n_jobs = get_active_backend()[1] or -1
        n_jobs = min(n_jobs, available_cores()) if n_jobs > 0 else n_jobs
    return int(n_jobs) if n_jobs > 0 else max(available_cores() + 1 + int(n_jobs), 1)


class _BlasLimits:
    """BLAS has one limit for the whole process. So the least that any caller asks for holds, and
    the last one to leave puts back what the first one found.
    """

    def __init__(self) -> None:
        self._lock, self._asked, self._found = threading.Lock(), list[int](), list[int]()

    @lazy
    def _libraries(self) -> list[Any]:
        from threadpoolctl import ThreadpoolController

        return list(ThreadpoolController().select(user_api="blas").lib_controllers)

    def _apply(self) -> None:
        for library, found in zip(self._libraries, self._found, strict=True):
            library.set_num_threads(min([found, *self._asked]))

    @contextmanager
    def at_most(self, count: int) -> Iterator[None]:
        with self._lock:
            if not self._asked:
                self._found = [library.num_threads or 1 for library in self._libraries]
            self._asked.append(count)
            self._apply()
        try:
            yield
        finally:
            with self._lock:
                self._asked.remove(count)
                self._apply()

    def renew_lock(self) -> None:
        """A forked child lacks the thread that may hold it."""
        self._lock = threading.Lock()


_BLAS = _BlasLimits()
limit_blas = _BLAS.at_most  # a context manager or a decorator
if hasattr(os, "register_at_fork"):  # Windows cannot fork
    os.register_at_fork(after_in_child=_BLAS.renew_lock)


class Threads:
    """A pool for one call. One that outlived the call would hang in a forked child.

    Meanwhile BLAS has one thread, so that it neither crowds the pool nor rounds differently with
    `n_jobs`. Work that does its large products outside the pool asks for `threaded_blas`, which
    gives BLAS as many threads as the pool has.
    """

    def __init__(self, n_jobs: int | None, threaded_blas: bool = False) -> None:
        _check_n_jobs(n_jobs)
        self._n_jobs, self._threaded_blas = n_jobs, threaded_blas
        self._pool: ThreadPoolExecutor | None = None
        self._abandoned, self._limits = False, ExitStack()

    @lazy
    def count(self) -> int:
        """Counting cores takes longer than a small call, so it waits until there is a choice."""
        return count_threads(self._n_jobs)

    def __enter__(self) -> Self:
        self._limits.enter_context(limit_blas(self.count if self._threaded_blas else 1))
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._abandoned = True
        with self._limits:
            if self._pool is not None:
                self._pool.shutdown(wait=kind is not KeyboardInterrupt, cancel_futures=True)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Results in order. A single item is not worth a thread."""
        items = list(items)
        if len(items) < 2 or self.count == 1:
            return map(function, items)
        self._pool = self._pool or ThreadPoolExecutor(self.count, "featsift")
        return self._pool.map(function, items)

    def checkpoint(self) -> None:
        """Long tasks call this, so that they end soon after an error or Ctrl-C."""
        if self._abandoned:
            raise CancelledError
