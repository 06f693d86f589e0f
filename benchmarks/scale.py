"""Screen tall data and 8 GB matrices on disk, and see how time grows with rows and columns. Linux
only.

The matrices are written to the temporary folder, which must be on a disk with 16 GB free.
"""

import json
import tempfile
import timeit
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
from footprint import run
from scipy import sparse
from workloads import Workload, labels, matrix

import featsift

TALL = 2_000_000
ON_DISK = """
import re, time, h5py, numpy as np, featsift
X, y = h5py.File({path!r})["X"], np.arange(2000) % 2
began = time.perf_counter()
featsift.screen(X, y, "auc").pvalue_fdr
peak = int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024
print(f"{{time.perf_counter() - began:.0f}} s, and the whole process peaks at {{peak:.0f}} MiB")
"""


def on_disk() -> str:
    with tempfile.TemporaryDirectory() as folder:
        path, slab = str(Path(folder, "X.h5")), matrix(2000, 10_000)
        with h5py.File(path, "w") as file:
            X = file.create_dataset("X", (2000, 1_000_000), "f4", chunks=(500, 1000))
            for start in range(0, X.shape[1], 10_000):
                X[:, start : start + 10_000] = np.roll(slab, start // 10_000, axis=0)
        cost = run(ON_DISK.format(path=path))
    return f"`auc` on 2,000 x 1,000,000 float32 in HDF5 (8 GB) takes {cost}.\n\n{backed()}"


BACKED = """
import json, re, time, anndata, featsift
cells = anndata.read_h5ad({path!r}, backed="r")
featsift.screen_each_class(cells.X[:2000], cells.obs["cluster"][:2000])  # loads the kernels
began = time.perf_counter()
featsift.screen_each_class(cells, "cluster")
peak = int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024
print(json.dumps([time.perf_counter() - began, peak]))
"""


def write_cells(path: str, gigabytes: float) -> int:
    """Log counts of 20,000 genes as CSR, about 7% filled, and return the number of cells.

    Each of 20 clusters raises 2% of the genes. Blocks of cells are drawn from one pool.
    """
    rng, genes = np.random.default_rng(0), 20_000
    raised = rng.exponential(1, (20, genes)) * (rng.random((20, genes)) < 0.02)
    means, clusters = np.exp(rng.normal(-3.4, 1.3, genes) + raised), np.arange(2000) % 20
    pool = sparse.csr_matrix(np.log1p(rng.poisson(means[clusters]), dtype=np.float32))
    picks = rng.integers(0, len(clusters), (round(gigabytes * 1e9 / 8 / pool.nnz), len(clusters)))
    obs = pd.DataFrame({"cluster": pd.Categorical(clusters[picks.ravel()])}).rename(index=str)
    anndata.AnnData(obs=obs, var=pd.DataFrame(index=map(str, range(genes)))).write_h5ad(path)
    with h5py.File(path, "a") as file:
        anndata.io.write_elem(file, "X", pool[picks[0]], dataset_kwargs={"chunks": (2**16,)})
        X = anndata.io.sparse_dataset(file["X"])
        for some in picks[1:]:
            X.append(pool[some])
    return len(obs)


def backed() -> str:
    lines = [
        "| markers of 20 clusters, backed CSR | time | for each GB | peak of the whole process |",
        "| --- | --- | --- | --- |",
    ]
    for gigabytes in (1, 8):
        with tempfile.TemporaryDirectory() as folder:
            cells = write_cells(path := str(Path(folder, "cells.h5ad")), gigabytes)
            taken, peak = [json.loads(run(BACKED.format(path=path))) for _ in range(2)][-1]
        lines.append(
            f"| {cells:,} x 20,000, {gigabytes} GB | {taken:.1f} s | {taken / gigabytes:.1f} s "
            f"| {peak:.0f} MiB |"
        )
    return "\n".join(lines)


def tall() -> dict:
    """Two of the 20 columns differ between the classes, one of them strongly."""
    X, y = matrix(TALL, 20), labels(TALL, 0.4)
    X[:, :2] += y[:, None] * np.float32([0.1, 1])
    return {
        "featsift": lambda: featsift.screen(X, y).pvalue,
        "np.sort": lambda: np.sort(np.ascontiguousarray(X.T)),
    }


def categories() -> dict:
    """Two of the five columns, of 12 levels each, depend on the class."""
    rng, y = np.random.default_rng(0), labels(TALL, 0.3).astype(bool)
    codes = rng.integers(0, 12, (TALL, 5))
    codes[:, :2] *= ~(y[:, None] & (rng.random((TALL, 2)) < [0.005, 0.1]))
    frame = pd.DataFrame(codes).astype("category")
    return {
        "featsift": lambda: featsift.screen(frame, y).pvalue,
        "np.bincount": lambda: [np.bincount(frame[j].cat.codes.to_numpy() * 2 + y) for j in frame],
    }


WORKLOADS = [
    Workload(f"auc, {TALL:,} x 20 float32", tall, ("np.sort",), tags=("tall",)),
    Workload(f"chi2, {TALL:,} x 5 categories", categories, ("np.bincount",), tags=("tall",)),
]


def seconds(name: str, rows: int, columns: int) -> float:
    X, y = matrix(rows, columns), labels(rows)
    return min(timeit.repeat(lambda: featsift.screen(X, y, name).pvalue, number=1, repeat=4))


def growth() -> str:
    lines = [
        "| time, against 1,000 x 20,000 | 10x the rows | 10x the columns |",
        "| --- | --- | --- |",
    ]
    for name in ("t", "auc"):
        base, tall, wide = (
            seconds(name, *s) for s in [(1000, 20_000), (10_000, 20_000), (1000, 200_000)]
        )
        lines.append(f"| {name} | {tall / base:.1f}x | {wide / base:.1f}x |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(on_disk(), growth(), sep="\n\n")
