"""Builds that compile nothing. `nox -s package` tries those that do, which take a minute each."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def call_backend(hook, *arguments, **environment):
    """As pip does."""
    code = "import sys; sys.path.insert(0, 'wheel_build'); import backend; "
    return subprocess.run(
        [sys.executable, "-c", f"{code}print(backend.{hook}(*sys.argv[1:]))", *arguments],
        cwd=ROOT,
        env=os.environ | {"FEATSIFT_SKIP_KERNELS": "0"} | environment,
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(
    ("kind", "skip", "needed"),
    [("wheel", "0", True), ("wheel", "1", False), ("editable", "0", False)],
)
def test_only_a_build_that_compiles_installs_numba(kind, skip, needed):
    done = call_backend(f"get_requires_for_build_{kind}", FEATSIFT_SKIP_KERNELS=skip)
    assert done.returncode == 0, done.stderr
    assert ("numba" in done.stdout) == needed


@pytest.mark.parametrize(("kind", "skip"), [("wheel", "1"), ("editable", "0")])
def test_skipped_and_editable_builds_hold_no_kernels(tmp_path, kind, skip):
    done = call_backend(f"build_{kind}", tmp_path, FEATSIFT_SKIP_KERNELS=skip)
    assert done.returncode == 0, done.stderr
    with zipfile.ZipFile(tmp_path / done.stdout.strip()) as wheel:
        assert not [name for name in wheel.namelist() if name.endswith(".kernel")]


def test_an_unknown_cpu_fails_the_build_and_names_the_choices(tmp_path):
    done = call_backend("build_wheel", tmp_path, FEATSIFT_BUILD_CPUS="x86-64-v3,avx512")
    assert done.returncode != 0
    assert "x86-64-v4" in done.stderr
    assert "FEATSIFT_SKIP_KERNELS=1" in done.stderr
