"""The one place that sets compilation policy."""

import functools
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import numba
import numpy as np
from numpy.typing import DTypeLike, NDArray

from .store import KernelStore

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
# The dots, the module, and the names, which may span lines within brackets.
_RELATIVE_IMPORT = re.compile(r"^ *from (\.+)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@functools.cache
def _read_module(path: Path) -> tuple[int, list[Path]]:
    """The checksum of a file's own text, and the files that its relative imports name."""
    source, modules = path.read_text(encoding="utf-8"), []
    for dots, dotted, names in _RELATIVE_IMPORT.findall(source):
        module = path.parents[len(dots) - 1].joinpath(*dotted.split("."))
        if module.is_dir():  # a name is then a module, or comes from the package's own file
            modules += [module / "__init__", *(module / name for name in re.findall(r"\w+", names))]
        else:
            modules.append(module)
    files = (m / "__init__.py" if m.is_dir() else m.with_suffix(".py") for m in modules)
    return zlib.crc32(source.encode()), [file for file in files if file.is_file()]


@functools.cache
def _checksum(path: Path) -> int:
    """Of a file and all that it imports from this package. A kernel holds the code of its
    callees, so with this in the store's keys an edit or an upgrade cannot run stale code.
    """
    files = [path]
    for file in files:  # the list grows as it is read
        files += [found for found in dict.fromkeys(_read_module(file)[1]) if found not in files]
    return zlib.crc32(str([_read_module(file)[0] for file in files]).encode())


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Load from the store on first use, or else compile, and keep the code for later processes."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return _refuse_to_interpret
    compiled = numba.njit(**_POLICY)(function)
    compiled._cache = KernelStore(function, _checksum(Path(function.__code__.co_filename)))
    return compiled


def _refuse_to_interpret(*_: Any, **__: Any) -> NoReturn:
    raise RuntimeError(
        "featsift needs Numba's compiler, because its kernels use vector instructions that Python "
        "cannot run. Unset NUMBA_DISABLE_JIT."
    )


def step(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a piece that only kernels call, and melt it into them."""
    return numba.njit(**_POLICY, **_UNWRAPPED, forceinline=True)(function)


def view(function: Callable[..., Any]) -> Callable[..., Any]:
    """A step inlined before typing: a one-liner, or one that returns a slice, which needs that."""
    return numba.njit(**_POLICY, inline="always")(function)


def routine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a piece that only kernels call, and that is too large to repeat in each caller."""
    return numba.njit(**_POLICY, **_UNWRAPPED)(function)


def thread_limit() -> int:
    """NUMBA_NUM_THREADS, which joblib sets for its workers."""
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
