"""Let Ctrl-C end a kernel that may run for seconds.

Python hears of a signal only between its own instructions. So such a kernel runs on a thread of its
own and watches a flag, which the waiting thread raises if it is interrupted or its work abandoned.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

_POLL_SECONDS = 0.1  # too short for a person to notice
_checkpoint: ContextVar[Callable[[], None]] = ContextVar("checkpoint", default=lambda: None)


@contextmanager
def heeding(checkpoint: Callable[[], None]) -> Iterator[None]:
    """Within this, `run_interruptibly` ends as soon as `checkpoint` raises."""
    token = _checkpoint.set(checkpoint)
    try:
        yield
    finally:
        _checkpoint.reset(token)


def run_interruptibly(kernel: Callable[..., None], *arguments: Any) -> None:
    """``kernel(*arguments, stop)``. It must return soon after ``stop[0]`` turns true."""
    stop, thread = np.zeros(1, bool), ThreadPoolExecutor(1, "featsift")
    running = thread.submit(kernel, *arguments, stop)
    try:
        while not wait([running], _POLL_SECONDS).done:
            _checkpoint.get()()
    finally:
        stop[0] = True
        thread.shutdown(wait=running.done())
    running.result()
