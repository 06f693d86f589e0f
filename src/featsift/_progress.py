"""Report the progress of long work."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ._terminal import is_watched

Progress = bool | Callable[[int, Any], object] | None
_PATIENCE = 1.0  # seconds of work before an unrequested bar appears


@contextmanager
def reporting(
    progress: Progress, total: int | None, unit: str, note: Callable[[], str] = str
) -> Iterator[Callable[[int], None]]:
    """Give a function to be called, from one thread, with each amount of finished work.

    `total` is None where it cannot be known ahead. The bar opens with what `note` returns, so
    that a narrow terminal does not cut that off.
    """
    if not (progress is None or isinstance(progress, bool) or callable(progress)):
        raise ValueError(f"progress must be None, True, False or a callable, not {progress!r}.")
    done, bar, began = 0, None, time.monotonic()

    def advance(amount: int) -> None:
        nonlocal done, bar
        done += amount
        if callable(progress):
            progress(done, total)
        elif bar is not None:
            bar.set_description_str(note(), refresh=False)
            bar.update(amount)
        elif progress or (progress is None and done != total and _awaited(began)):
            bar = _open_bar(total=total, initial=done, unit=unit, desc=note(), leave=bool(progress))

    try:
        yield advance
    finally:
        if bar is not None:
            bar.close()


def _awaited(began: float) -> bool:
    return time.monotonic() - began >= _PATIENCE and is_watched()


def _open_bar(**options: Any) -> Any:
    from tqdm import tqdm

    # tqdm's own lock would fix the process's start method, and its monitor thread would stay.
    class Bar(tqdm):
        monitor_interval = 0

    Bar.set_lock(threading.RLock())
    return Bar(unit_scale=(options["total"] or 0) >= 10_000, **options)
