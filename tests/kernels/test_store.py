"""The kernel store, as separate processes see it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from featsift._kernels import cpu

# A package with the real store, and one small kernel in place of the slow ones.
COPIED = ["_terminal.py", *(f"_kernels/{name}.py" for name in ("cpu", "jit", "store"))]
WRITTEN = {
    "__init__.py": "",
    "_kernels/__init__.py": "",
    "_kernels/factor.py": "FACTOR = 2\n",
    "_kernels/toy.py": "from .factor import FACTOR\nfrom .jit import kernel\n"
    "@kernel\ndef scale(x):\n    return FACTOR * x\n",
}
CALL = """
from toys._kernels.toy import scale
print(*map(scale, {arguments}), "compiled" if scale.stats.cache_misses else "loaded")
"""
ON_A_TERMINAL = "import sys; sys.stderr.isatty = lambda: True"
needs_a_level = pytest.mark.skipif(not cpu.LEVEL, reason="this CPU is not x86-64-v3 or v4")


class Installation:
    def __init__(self, root):
        self.root, self.store = root, root / "cache" / "featsift"
        self.kernels = root / "toys" / "_kernels"
        self.kernels.mkdir(parents=True)
        for name in COPIED:
            shutil.copy(Path(cpu.__file__).parents[1] / name, root / "toys" / name)
        for name, text in WRITTEN.items():
            (root / "toys" / name).write_text(text)

    def start(self, before="", arguments=(21,), **environment):
        return subprocess.Popen(
            [sys.executable, "-B", "-c", before + CALL.format(arguments=arguments)],
            cwd=self.root,
            env=os.environ | {"NUMBA_CACHE_DIR": str(self.store.parent)} | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def call(self, *args, **options):
        return self.start(*args, **options).communicate()[0].strip()

    def ship(self):
        self.store.rename(self.kernels / "shipped")


def built_for(level):
    return {"NUMBA_CPU_NAME": level, "NUMBA_CPU_FEATURES": ""}


@pytest.fixture
def cold(tmp_path):
    return Installation(tmp_path)


@pytest.fixture(scope="module")
def compiled_once(tmp_path_factory):
    first = Installation(tmp_path_factory.mktemp("first"))
    assert first.call() == "42 compiled"
    return first.store


@pytest.fixture
def warm(cold, compiled_once):
    """With the store of an installation at another path, whose files have other times."""
    shutil.copytree(compiled_once, cold.store)
    return cold


def test_each_signature_is_compiled_once(warm):
    assert warm.call() == "42 loaded"
    assert warm.call(arguments=[0.25]) == "0.5 compiled"
    assert warm.call(arguments=[0.25, 2.0]) == "0.5 4.0 loaded"


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:500] + bytes(8) + b[508:]],
    ids=["empty", "truncated", "overwritten"],
)
def test_a_damaged_file_is_compiled_again_and_replaced(warm, damage):
    (file,) = warm.store.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert warm.call() == "42 compiled"
    assert warm.call() == "42 loaded"


def test_an_unwritable_store_costs_only_time(cold):
    cold.store.parent.touch()  # a file in the folder's place stops root too
    assert cold.call() == "42 compiled"


@pytest.mark.skipif(os.name == "nt", reason="limits on file size are POSIX's")
def test_a_full_disk_is_still_read_and_keeps_no_partial_file(warm):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    before = list(warm.store.iterdir())
    assert warm.call(full) == "42 loaded"
    assert warm.call(full, [0.25]) == "0.5 compiled"
    assert list(warm.store.iterdir()) == before


def test_processes_that_start_together_leave_a_whole_store(cold):
    arguments = [(21, 0.25, 1j), (1j, 0.25, 21)] * 2
    answers = [p.communicate()[0].split()[:3] for p in [cold.start("", a) for a in arguments]]
    assert answers == [["42", "0.5", "2j"], ["2j", "0.5", "42"]] * 2
    assert len(list(cold.store.iterdir())) == 3
    assert cold.call("", arguments[0]) == "42 0.5 2j loaded"


def test_the_store_can_be_switched_off(warm):
    assert warm.call(FEATSIFT_CACHE="0") == "42 compiled"
    assert warm.call(arguments=[0.25], FEATSIFT_CACHE="0") == "0.5 compiled"
    assert len(list(warm.store.iterdir())) == 1


def test_shipped_code_is_loaded_in_silence_and_nothing_is_written(warm):
    warm.ship()
    assert warm.call(ON_A_TERMINAL) == "42 loaded"
    assert not warm.store.exists()


@pytest.mark.parametrize(
    "change",
    [
        "import numba; numba.__version__ += '.1'",
        "import numba, importlib.machinery as m; m.EXTENSION_SUFFIXES.insert(0, '.cpython-399.so')",
        "import numba, platform; platform.machine = lambda: 'riscv64'",
        "import os; os.environ['NUMBA_OPT'] = '1'",
        "import os; os.environ['NUMBA_BOUNDSCHECK'] = str(int(not os.getenv('NUMBA_BOUNDSCHECK')))",
    ],
    ids=["numba", "python", "architecture", "optimisation", "bounds"],
)
def test_shipped_code_for_another_setting_is_not_loaded(warm, change):
    warm.ship()
    assert warm.call(change) == "42 compiled"


def test_shipped_code_of_other_source_is_not_loaded(warm):
    warm.ship()
    (warm.kernels / "factor.py").write_text("FACTOR = 3\n")
    assert warm.call() == "63 compiled"


@needs_a_level
@pytest.mark.parametrize("level", cpu.LEVELS)
def test_shipped_code_is_loaded_on_cpus_of_its_own_level_only(cold, level):
    build = "from toys._kernels.toy import scale; import numba; scale.compile((numba.int64,))"
    assert cold.call(build, [], **built_for(level)) == "compiled"
    cold.ship()
    assert cold.call() == ("42 loaded" if level == cpu.LEVEL else "42 compiled")
    assert cold.call(**built_for("generic")) == "42 compiled"


@pytest.mark.parametrize(
    ("name", "features", "level"),
    [
        ("x86-64-v4", [], "x86-64-v4"),
        ("generic", [], None),
        ("neoverse-n1", ["neon"], None),
        ("znver4", cpu.LEVELS["x86-64-v4"], "x86-64-v4"),
        ("knl", cpu.LEVELS["x86-64-v3"] | {"avx512f", "avx512cd"}, "x86-64-v3"),
        ("haswell", cpu.LEVELS["x86-64-v3"] - {"fma"}, None),  # masked by a hypervisor
    ],
)
def test_a_level_needs_all_its_instructions(name, features, level):
    absent = cpu.LEVELS["x86-64-v4"] - set(features) if features else []
    listed = ",".join([*(f"+{f}" for f in features), *(f"-{f}" for f in absent)])
    assert cpu.level_of(name, listed) == level


@pytest.mark.parametrize("watched", [ON_A_TERMINAL, "import sys; sys.modules['ipykernel'] = sys"])
def test_a_terminal_or_notebook_is_told_once_of_compiling(cold, watched):
    notice, answer = cold.call(watched, [21, 0.25]).splitlines()
    assert "featsift is compiling" in notice
    assert answer == "42 0.5 compiled"


def test_without_the_compiler_imports_work_and_a_call_says_what_it_needs():
    code = "from featsift import *; print('imported'); screen([[1], [2], [3], [4]], [0, 0, 1, 1])"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )
    assert done.stdout == "imported\n"
    assert done.stderr.endswith("Unset NUMBA_DISABLE_JIT.\n")
