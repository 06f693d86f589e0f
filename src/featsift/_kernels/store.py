"""Compiled kernels on disk: a file for each kernel and key, with no index.

A file's name is a hash of all that its code depends on, and of no path or time. So any number of
processes, installations and machines can share a folder, and a wheel can ship one.
"""

import contextlib
import functools
import hashlib
import multiprocessing
import os
import pickle
import platform
import sys
import uuid
import zlib
from collections.abc import Callable, Iterator
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

import numba
from numba.core import config
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from .._terminal import is_watched
from . import cpu

SHIPPED = Path(__file__).with_name("shipped")
# Those of Numba's settings that change the machine code.
_SETTINGS = "BOUNDSCHECK DEBUGINFO_DEFAULT LOOP_VECTORIZE OPT SLP_VECTORIZE USING_SVML"


def user_folder() -> Path | None:
    """Where kernels that are compiled here are kept, if anywhere."""
    if os.environ.get("FEATSIFT_CACHE") == "0":
        return None
    chosen = config.CACHE_DIR  # type: ignore[attr-defined]
    return Path(chosen, "featsift") if chosen else Path(user_cache_dir("featsift", False))


class KernelStore(NullCache):
    """One kernel's files. Numba calls this in place of its own cache, under its compiler's lock."""

    def __init__(self, function: Callable[..., Any], checksum: int) -> None:
        self._function, self._checksum = function, checksum

    def load_overload(self, sig: Any, target_context: Any) -> CompileResult | None:
        target_context.refresh()
        for path in self._candidates(sig):
            # Unpickling can raise anything. zlib's checksum keeps damaged code from being run.
            with contextlib.suppress(Exception):
                parts = pickle.loads(zlib.decompress(path.read_bytes()))
                return CompileResult._rebuild(target_context, *parts)
        _announce_compiling()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        folder = user_folder()
        if folder and not cres.library.has_dynamic_globals:  # those are addresses in this process
            content = zlib.compress(dumps(cres._reduce()))
            with contextlib.suppress(OSError):
                _write_atomically(folder / self._file_name(sig, cpu.TARGET), content)

    def _candidates(self, signature: Any) -> Iterator[Path]:
        name = self._file_name(signature, cpu.TARGET)
        if folder := user_folder():
            yield folder / name
        yield SHIPPED / name
        if cpu.LEVEL:  # a lower level would run too, but for ever more slowly
            yield SHIPPED / self._file_name(signature, (cpu.LEVEL, ""))

    def _file_name(self, signature: Any, target: tuple[str, str]) -> str:
        function = self._function
        key = (
            (function.__module__, function.__qualname__, self._checksum),
            [dumps(cell.cell_contents) for cell in function.__closure__ or ()],
            [str(argument) for argument in signature],
            (platform.machine(), *target),
            EXTENSION_SUFFIXES[0],  # names Python's version, its ABI and the operating system
            numba.__version__,
            [getattr(config, setting) or 0 for setting in _SETTINGS.split()],
        )
        return f"{function.__name__}-{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.kernel"


def _write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4().hex}.tmp")  # tempfile's could be read by one user only
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@functools.cache
def _announce_compiling() -> None:
    """Once, and not again from each worker process."""
    if is_watched() and multiprocessing.current_process().name == "MainProcess":
        print(
            "featsift is compiling kernels: none are stored for this job, CPU, Python and Numba.",
            file=sys.stderr,
        )
