"""Time featsift and its peers on each workload, one after the other."""

import functools
import importlib
import time
import tracemalloc

import pytest
from peers import Seconds
from tabulating import ONE_THREAD
from workloads import Scaled

MODULES = "screening outcomes searching contingency dependence splines joint selecting evaluating"
MODULES += " scans best_subsets sparse_models scale markers permuting"
WORKLOADS = [w for name in MODULES.split() for w in importlib.import_module(name).WORKLOADS]
BUDGET = 0.5  # seconds of repeats for each contender
LONG = 8.0  # a peer that takes longer runs once; warming up is then a negligible part


@functools.lru_cache(maxsize=1)
def prepared(workload):
    return workload.prepare()


@pytest.mark.parametrize(
    ("workload", "contender"),
    [
        pytest.param(w, c, id=f"{'-'.join(w.tags)}: {w.name}: {c}")
        for w in WORKLOADS
        for c in ("featsift", *w.peers, *[ONE_THREAD] * ("headline" in w.tags))
    ],
)
def test_time(benchmark, monkeypatch, workload, contender):
    ours = contender in ("featsift", ONE_THREAD)
    if contender == ONE_THREAD:
        monkeypatch.setattr("featsift._threads.available_cores", lambda: 1)
    call = prepared(workload)["featsift" if ours else contender]
    call, factor = (call.call, call.factor) if isinstance(call, Scaled) else (call, 1)
    benchmark.group, benchmark.extra_info["tags"] = workload.name, workload.tags
    benchmark.extra_info.update(
        contender=contender, factor=factor, floor=workload.floor, aim=workload.aim
    )
    time.sleep(0.3)  # the last contender's BLAS threads spin for a while before they rest
    began = time.perf_counter()
    result = call()
    warm_up = time.perf_counter() - began
    if not ours and warm_up > LONG and not isinstance(result, Seconds):
        result = benchmark.pedantic(lambda: Seconds(warm_up))
    else:
        least = (3 if warm_up > 0.5 else 7) if ours else 3 if warm_up < 1 else 1
        result = benchmark.pedantic(call, rounds=min(max(int(BUDGET / warm_up), least), 30))
    if isinstance(result, Seconds):
        benchmark.extra_info["seconds"] = float(result)
    elif contender == "featsift" or (warm_up < 1 and not ours):
        tracemalloc.start()
        call()
        benchmark.extra_info["peak"] = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
