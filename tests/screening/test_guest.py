"""featsift inside someone else's process."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest

import featsift

PRELUDE = """
import numpy as np, featsift
X, y = np.random.default_rng(0).normal(size=(200, 9000)), np.arange(200) % 2
def job(_=None):
    return featsift.screen(X, y, "auc", permutations=200, random_state=0).pvalue_fwer.tobytes()
"""


def run(code, prelude=PRELUDE, **environment):
    done = subprocess.run(
        [sys.executable, "-c", prelude + textwrap.dedent(code)],
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | environment,
    )
    assert done.returncode == 0, done.stderr
    return done


def test_screening_is_silent_and_loads_no_heavy_library():
    done = run("""
        import sys, threading
        errors, state = np.geterr(), np.random.get_state()[1].copy()
        job(), repr(featsift.screen(X, y, permutations=10))
        assert not {"sklearn", "pandas", "scipy.stats", "matplotlib"} & set(sys.modules)
        assert np.geterr() == errors and (np.random.get_state()[1] == state).all()
        assert threading.active_count() == 1
    """)
    assert done.stdout == done.stderr == ""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_threads_forks_and_joblib_workers():
    run("""
        import multiprocessing, joblib
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(4) as threads:
            answers = list(threads.map(job, range(4)))
        with multiprocessing.get_context("fork").Pool(2) as pool:
            answers += pool.map(job, range(2))
        answers += joblib.Parallel(2)(joblib.delayed(job)() for _ in range(2))
        assert set(answers) == {job()}
    """)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_ends_a_run_that_would_take_minutes(n_jobs):
    code = f"""
job()
huge = np.lib.stride_tricks.as_strided(np.random.rand(10**7), (200, 9 * 10**6), (8000, 8))
tell = lambda *_: print(flush=True)
featsift.screen(huge, y, permutations=200_000, n_jobs={n_jobs}, progress=tell)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    restore = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with subprocess.Popen([sys.executable, "-c", restore + PRELUDE + code], **pipes) as child:
        try:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


def test_a_later_process_compiles_nothing():
    run("job()")
    run("""
        from numba.core import event
        with event.install_recorder("numba:compile") as recorder:
            job()
        assert not recorder.buffer
    """)


def test_a_bar_leaves_the_start_method_open():
    done = run("""
        import multiprocessing
        featsift.screen(X, y, progress=True)
        multiprocessing.set_start_method("spawn")
    """)
    assert "9000/9000" in done.stderr


def test_a_callable_hears_of_all_columns():
    X, calls = np.random.default_rng(0).normal(size=(10, 140_000)), []
    featsift.screen(X, np.arange(10) % 2, progress=lambda *done: calls.append(done))
    assert len(calls) > 1
    assert calls == sorted(calls)
    assert calls[-1] == (140_000, 140_000)


def test_two_blocks_can_be_ranked_at_once(monkeypatch):
    from featsift._inputs import blocks

    meeting, rank = threading.Barrier(2, timeout=30), blocks.rank_columns
    monkeypatch.setattr(blocks, "rank_columns", lambda *a: (meeting.wait(), rank(*a))[1])
    X = np.random.default_rng(0).normal(size=(10, 20_000))
    assert len(featsift.screen(X, np.arange(10) % 2, "auc", n_jobs=2)) == 20_000


def test_an_unwritable_cache_costs_only_time(tmp_path):
    blocked = tmp_path / "a file"
    blocked.touch()
    shutil.copytree(featsift.__path__[0], tmp_path / "featsift", ignore=lambda *_: ["__pycache__"])
    (tmp_path / "featsift" / "_kernels" / "__pycache__").touch()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked / "cache"))
    code = f"assert featsift.__file__.startswith({str(tmp_path)!r}); featsift.score(X, y, 't')"
    assert run(code, PYTHONPATH=str(tmp_path), **folders).stderr == ""


def test_the_cache_can_be_switched_off(tmp_path):
    run("featsift.score(X, y, 't')", NUMBA_CACHE_DIR=str(tmp_path), FEATSIFT_CACHE="0")
    assert not list(tmp_path.rglob("*.nb?"))
