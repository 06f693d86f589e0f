"""Refuse what cannot fit in memory or on disk, before the work and not in the middle of it."""

import errno
import os
import shutil
import sys
import tempfile
from pathlib import Path

_ALWAYS_FITS = 2**26  # bytes; asking the system would slow small calls down
# A container's limit, in either version of Linux's control groups.
_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def _amount(size: float) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.0f} MiB"


def memory_limit() -> float:
    """The bytes that this machine or container has. Windows refuses an allocation by itself."""
    if sys.platform == "win32":
        return float("inf")
    texts = (path.read_text().strip() for path in map(Path, _LIMITS) if os.access(path, os.R_OK))
    machine = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([machine, *(int(text) for text in texts if text != "max")])


def check_memory(size: float, what: str, way_out: str) -> None:
    if size > _ALWAYS_FITS and size > (limit := memory_limit()):
        raise MemoryError(
            f"{what} would take {_amount(size)} of memory, and there is {_amount(limit)}. {way_out}"
        )


def check_disk(size: float, what: str, way_out: str) -> None:
    """For temporary files."""
    folder = tempfile.gettempdir()
    if size > (free := shutil.disk_usage(folder).free):
        raise OSError(
            errno.ENOSPC,
            f"{what} needs {_amount(size)} in {folder}, which has {_amount(free)} free. Set TMPDIR "
            f"to a folder with room, or {way_out}",
        )
