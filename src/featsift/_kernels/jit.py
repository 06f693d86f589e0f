"""The one place that sets compilation policy."""

import contextlib
import functools
import os
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

# Kernels are serial and release the GIL; callers spread them over threads. Numba's own
# thread layers abort under concurrent callers or after a fork. Fast math is refused by
# name because callees inherit the flag and then stop seeing NaN.
_POLICY: dict[str, Any] = {
    "nogil": True,
    "fastmath": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,  # callers allocate, so there is no atomic reference counting in hot loops
}
_UNWRAPPED: dict[str, Any] = {"no_cpython_wrapper": True}


@functools.cache
def _checksum(path: Path) -> int:
    """Of a file and the kernel files that it imports. Numba notices a change to a kernel's own
    file only; with this in the cache's file names, an upgrade cannot run stale code.
    """
    source = path.read_text(encoding="utf-8")
    imported = re.findall(r"^from \.(\w+) import", source, re.MULTILINE)
    parts = [_checksum(path.with_name(f"{name}.py")) for name in imported]
    return zlib.crc32(f"{source}{parts}".encode())


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and keep the machine code on disk for later processes."""
    function.__qualname__ += f"_{_checksum(Path(function.__code__.co_filename)):08x}"
    compiled = numba.njit(**_POLICY)(function)
    if os.environ.get("FEATSIFT_CACHE") != "0":
        with contextlib.suppress(RuntimeError):  # no folder is writable
            compiled.enable_caching()
    return compiled


def step(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a piece that only kernels call, and melt it into them."""
    return numba.njit(**_POLICY, **_UNWRAPPED, forceinline=True)(function)


def view(function: Callable[..., Any]) -> Callable[..., Any]:
    """A step inlined before typing: a one-liner, or one that returns a slice, which needs that."""
    return numba.njit(**_POLICY, inline="always")(function)


def routine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a piece that only kernels call, and that is too large to repeat in each caller."""
    return numba.njit(**_POLICY, **_UNWRAPPED)(function)


def available_cores() -> int:
    """The cores this process may use; joblib lowers the figure in its workers."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def aligned_empty(size: int, dtype: DTypeLike) -> Array:
    """Scratch space that starts on a cache line, so that no vector straddles two."""
    if size < 2048:  # aligning would take longer than it saves
        return np.empty(size, dtype)
    length = size * np.dtype(dtype).itemsize
    raw = np.empty(length + 64, np.uint8)
    start = -raw.__array_interface__["data"][0] % 64
    return raw[start : start + length].view(dtype)


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple
