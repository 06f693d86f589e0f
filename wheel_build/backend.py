"""Hatchling's build backend, with a hook that compiles kernels into a wheel."""

import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from hatchling import build
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).parents[1]


def __getattr__(name: str) -> Any:
    return getattr(build, name)


def _ships_kernels() -> bool:
    return os.environ.get("FEATSIFT_SKIP_KERNELS", "0") in ("", "0")


def get_requires_for_build_wheel(config_settings: dict[str, Any] | None = None) -> list[str]:
    """Compiling runs the library. A hook's own requirements would burden editable installs too."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    needed = project["dependencies"] if _ships_kernels() else []
    return [*build.get_requires_for_build_wheel(config_settings), *needed]


class KernelHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable" or not _ships_kernels():
            return
        self._folder = tempfile.TemporaryDirectory()  # removed when the hook is collected
        # Users' processes have Numba's default settings, whatever this shell has.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")}
        environment["FEATSIFT_CACHE"] = "1"
        script = Path(__file__).with_name("compile_kernels.py")
        levels = os.environ.get("FEATSIFT_BUILD_CPUS", "").replace(",", " ").split()
        command = [sys.executable, script, self._folder.name, *levels]
        if subprocess.run(command, env=environment).returncode:
            raise RuntimeError("Kernels did not compile. FEATSIFT_SKIP_KERNELS=1 leaves them out.")
        build_data["force_include"][self._folder.name] = "featsift/_kernels/shipped"
