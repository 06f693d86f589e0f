"""``compile_kernels.py FOLDER [LEVEL ...]`` fills a folder with the kernels of the common jobs.

They are for the given levels of x86-64, or else for this machine: for its level, or for its exact
CPU if it has none. The jobs run once, on this machine. Other levels compile the signatures that
those called and run nothing, so a machine without AVX-512 can build for it.
"""

import importlib
import multiprocessing
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

# pip would strike this folder from PYTHONPATH if it is also installed as editable.
sys.path.insert(0, str(Path(__file__).parents[1] / "src"))

from featsift._kernels import cpu
from featsift._kernels.store import KernelStore
from featsift._warm_up import common_jobs

Call = tuple[str, str, Any]  # a kernel's module, its name and the types of its arguments


def run_jobs(step: int) -> list[Call]:
    for job in list(common_jobs())[::step]:
        job()
    return [
        (module.__name__, name, signature)
        for module in list(sys.modules.values())
        if getattr(module, "__name__", "").startswith("featsift._kernels.")
        for name, kernel in vars(module).items()
        if isinstance(getattr(kernel, "_cache", None), KernelStore)
        for signature in kernel.signatures
    ]


def compile_calls(step: int, calls: list[Call]) -> list[Call]:
    for module, name, signature in calls[::step]:
        getattr(importlib.import_module(module), name).compile(signature)
    return calls


def from_both_ends(level: str | None, cache: Path, work: Callable[..., Any], *args: Any) -> Any:
    """Two processes share a store, so once they meet each loads what the other has compiled."""
    os.environ["NUMBA_CACHE_DIR"] = str(cache)
    if level:
        os.environ.update(NUMBA_CPU_NAME=level, NUMBA_CPU_FEATURES="")
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        forwards, backwards = (pool.submit(work, step, *args) for step in (1, -1))
        backwards.result()
        return forwards.result()


def main(folder: str, *levels: str) -> None:
    if levels and not (cpu.LEVEL and set(levels) <= set(cpu.LEVELS)):
        sys.exit(f"FEATSIFT_BUILD_CPUS takes {list(cpu.LEVELS)}, on a machine that is one of them.")
    with tempfile.TemporaryDirectory() as scratch:
        calls = from_both_ends(cpu.LEVEL, Path(scratch, str(cpu.LEVEL)), run_jobs)
        for level in levels or [cpu.LEVEL]:
            cache = Path(scratch, str(level))
            if level != cpu.LEVEL:
                from_both_ends(level, cache, compile_calls, calls)
            shutil.copytree(cache / "featsift", folder, dirs_exist_ok=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
