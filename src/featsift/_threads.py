"""Spread calls over threads that last no longer than the work."""

import functools
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from numbers import Integral
from typing import Self, TypeVar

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


class Threads:
    """A pool for one call. One that outlived the call would hang in a forked child."""

    def __init__(self, n_jobs: int | None) -> None:
        _check_n_jobs(n_jobs)
        self._n_jobs = n_jobs
        self._pool: ThreadPoolExecutor | None = None
        self._abandoned = False

    @lazy
    def count(self) -> int:
        """Counting cores takes longer than a small call, so it waits until there is a choice."""
        return count_threads(self._n_jobs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._abandoned = True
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
