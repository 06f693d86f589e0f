"""Ctrl-C ends the work. These tests count what is done after it, so a slow machine passes too."""

import _thread
import signal
import threading
import time
from concurrent.futures import CancelledError

import dask.array as da
import numpy as np
import pytest

import featsift
from featsift._kernels.permute import exceedances
from featsift._kernels.tails import cell_sums as null_cells
from featsift.statistics import Measures, Statistic

PATIENCE = 120  # seconds; only a test that fails waits this long
rng = np.random.default_rng(0)
X, y = rng.normal(size=(40, 64)), np.arange(40) % 2


@pytest.fixture(autouse=True)
def ctrl_c_raises():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def press_ctrl_c():
    if hasattr(signal, "pthread_kill"):  # which also wakes a thread that waits for a lock
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    else:
        _thread.interrupt_main()


def join_our_threads():
    for thread in threading.enumerate():
        if thread.name.startswith("featsift"):
            thread.join(PATIENCE)


class Interrupter:
    """Presses Ctrl-C when first called, and holds other threads until the caller has heard."""

    def __init__(self):
        self.first, self.heard = threading.Lock(), threading.Event()

    def __call__(self):
        if self.first.acquire(blocking=False):
            time.sleep(0.2)  # the pool has then started all its threads
            press_ctrl_c()
        self.heard.wait(PATIENCE)

    def screen(self, *arguments, **options):
        with pytest.raises(KeyboardInterrupt):
            featsift.screen(*arguments, **options)
        self.heard.set()
        join_our_threads()


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_no_batch_of_permutations_begins_after_it(n_jobs, monkeypatch):
    interrupter, batches, count = Interrupter(), set(), exceedances.count_exceedances

    def watched(sums, first, *arguments):
        batches.add((threading.get_ident(), first))
        interrupter()
        return count(sums, first, *arguments)

    monkeypatch.setattr(exceedances, "count_exceedances", watched)
    wide = rng.normal(size=(40, 80_000))
    interrupter.screen(wide, y, "t", permutations=20_000, n_jobs=n_jobs)
    assert 1 <= len(batches) <= n_jobs


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_large_tables_are_left_unfinished(n_jobs, monkeypatch):
    """Each of these tables takes about a second, and a block holds 32 or more."""
    classes = rng.integers(0, 20, 16_000)
    levels = np.where(
        rng.random((16_000, 160)) < 0.15, classes[:, None], rng.integers(0, 200, (16_000, 160))
    )
    featsift.screen(levels[:20, :1] % 3, classes[:20] % 3, "fisher")  # compiles the kernel
    first, finished, kernel = threading.Lock(), [], null_cells._tails

    def watched(*arguments):
        tails = arguments[-3]
        tails[:] = np.nan
        if first.acquire(blocking=False):
            threading.Timer(0.2, press_ctrl_c).start()
        kernel(*arguments)
        finished.append(np.mean(tails < 0))

    monkeypatch.setattr(null_cells, "_tails", watched)
    with pytest.raises(KeyboardInterrupt):
        featsift.screen(levels, classes, "fisher", n_jobs=n_jobs)
    join_our_threads()
    assert 1 <= len(finished) <= n_jobs
    assert max(finished) < 0.5


def test_the_draws_of_one_table_stop(monkeypatch):
    """The flag is raised once the random state shows that the draws have begun."""
    counts = rng.poisson(5, (600, 30, 1)) + 50 * np.eye(600, 30, dtype=int)[:, :, None]
    logs = np.r_[0, np.log(np.arange(1, 2 * counts.sum())).cumsum()]
    states = []

    def run(kernel, *arguments):
        space, stop = arguments[4], np.zeros(1, bool)
        space.random[0] = arguments[3][0]
        thread = threading.Thread(target=kernel, args=(*arguments, stop))
        thread.start()
        while not states and space.random[0] == arguments[3][0]:
            time.sleep(0.001)
        stop[0] = not states
        thread.join()
        steps = (int(space.random[0]) - int(arguments[3][0])) * pow(0x9E3779B97F4A7C15, -1, 2**64)
        states.append(steps % 2**64)  # how many random numbers were used

    monkeypatch.setattr(null_cells, "run_interruptibly", run)
    for _ in range(2):
        null_cells.cell_tails(counts, logs, logs, 0)
    stopped, whole = states
    assert 0 < stopped < whole / 2


def test_tasks_on_dasks_threads_end(monkeypatch):
    from featsift._screening.executor import Task

    interrupter, endings, run = Interrupter(), [], Task.run
    ended = threading.Event()

    def watched(*arguments):
        try:
            endings.append(run(*arguments))
        except CancelledError:
            endings.append("cancelled")
        ended.set()

    monkeypatch.setattr(Task, "run", watched)
    tall_chunks = da.from_array(X, (-1, 1))
    interrupter.screen(tall_chunks, y, lambda X, y: (interrupter(), X[0])[1], permutations=50)
    assert ended.wait(PATIENCE)
    assert set(endings) == {"cancelled"}  # each of Dask's threads may have begun one


def test_tasks_on_a_cluster_end(cluster, tmp_path):
    calls, permutations = tmp_path / "calls", 2000

    class Slow(Statistic):
        name = "slow"
        block_cells = len(y)  # so that each permutation is a call

        def measure(self, block, outcome):
            with calls.open("a") as file:
                file.write("." * block.width)
            time.sleep(0.02 * block.width)
            sums = block.values[outcome.values == 1].sum(axis=0)
            return Measures(sums, np.full(block.width, len(outcome.values)), abs(sums))

    def wait_until(condition):
        deadline = time.monotonic() + PATIENCE
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.05)

    def press_once_begun():
        wait_until(calls.exists)
        press_ctrl_c()

    threading.Thread(target=press_once_begun).start()
    with pytest.raises(KeyboardInterrupt):
        featsift.screen(da.from_array(X[:, :1]), y, Slow(), permutations=permutations)
    wait_until(
        lambda: not any(cluster.run(lambda dask_worker: dask_worker.state.executing_count).values())
    )
    assert calls.stat().st_size < permutations / 2
