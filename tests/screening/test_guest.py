"""featsift inside someone else's process."""

import itertools
import os
import subprocess
import sys
import textwrap
import threading

import joblib
import numba
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import featsift
from featsift._data import blocks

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


@pytest.mark.parametrize("permutations", [0, 10])
def test_two_blocks_can_be_ranked_at_once(monkeypatch, permutations):
    """The first two rankings wait for each other, so a lock around either breaks the barrier."""
    meeting, turns, met = threading.Barrier(2, timeout=30), itertools.count(), []
    name = "rank_columns" if permutations else "rank_moments"
    rank = getattr(blocks, name)

    def meet_and_rank(*arguments):
        if next(turns) < 2:
            met.append(meeting.wait())
        return rank(*arguments)

    monkeypatch.setattr(blocks, name, meet_and_rank)
    X = np.random.default_rng(0).normal(size=(20, 140_000))
    featsift.screen(X, np.arange(20) % 2, "auc", permutations=permutations, n_jobs=2)
    assert sorted(met) == [0, 1]


def threads_used(**options):
    seen = set()

    def note(X, y):
        seen.add(threading.current_thread())
        return X[0]

    X = np.random.default_rng(0).normal(size=(4, 140_000))
    featsift.score(X, np.arange(4) % 2, note, **options)
    return seen


def test_a_joblib_context_limits_the_threads():
    with joblib.parallel_config(n_jobs=1):
        assert threads_used() == {threading.current_thread()}
        assert threading.current_thread() not in threads_used(n_jobs=2)


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blas_has_one_thread_until_the_last_of_two_calls_ends():
    """The first call to begin is the first to end, so each putting back what it found fails."""
    began, overlap, ended, seen = threading.Event(), threading.Event(), threading.Event(), []

    def call(signal, awaited):
        def note(X, y):
            signal.set()
            assert awaited.wait(30)
            seen.append(blas_threads())
            return X[0]

        featsift.score(np.eye(4), np.arange(4) % 2, note, n_jobs=2)

    first = threading.Thread(target=lambda: (call(began, overlap), ended.set()))
    with threadpool_limits(2, "blas"):
        if blas_threads() != {2}:
            pytest.skip("this BLAS has no threads to limit")
        first.start()
        assert began.wait(30)
        call(overlap, ended)
        first.join()
        assert seen == [{1}, {1}]
        assert blas_threads() == {2}


def test_a_quota_of_cores_limits_the_threads(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 64)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 1)
    assert threads_used() == threads_used(n_jobs=-1) == {threading.current_thread()}
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    assert threading.current_thread() not in threads_used()
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)  # as joblib sets it in its workers
    assert threads_used() == {threading.current_thread()}
