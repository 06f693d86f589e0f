"""Other tools, and the physical yardsticks, set up to do featsift's jobs."""

import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from workloads import Call, Scaled

from featsift._threads import count_threads

CORES = count_threads(None)


def read_once(X: np.ndarray) -> None:
    """Touch every byte, on all cores."""
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(np.max, np.array_split(X.ravel("K").view(np.uint8), CORES)))


def bare_product(X: np.ndarray, y: np.ndarray, permutations: int) -> Call:
    """labels @ X in float32 on all cores, in column blocks into a reused buffer."""
    shuffled = np.random.default_rng(0).permuted(np.tile(y.astype("f4"), (permutations, 1)), axis=1)
    width = min(2000, X.shape[1])
    blocks = [np.nan_to_num(X[:, j : j + width]).astype("f4") for j in range(0, X.shape[1], width)]
    out = np.empty((permutations, width), np.float32)
    return lambda: [
        np.matmul(shuffled, block, out=out[:, : block.shape[1]]).size for block in blocks
    ]


def numpy_chi2(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Genotype tables by vectorised NumPy."""
    classes = [X[y == label] for label in (0, 1)]
    tables = np.array([[(c == g).sum(axis=0, dtype=np.int32) for c in classes] for g in range(3)])
    expected = tables.sum(axis=0) * tables.sum(axis=1, keepdims=True) / tables.sum(axis=(0, 1))
    with np.errstate(invalid="ignore"):
        return stats.chi2.sf(np.nansum((tables - expected) ** 2 / expected, axis=(0, 1)), 2)


def illico(X: object, y: np.ndarray, reference: str | None) -> Call:
    import anndata
    import pandas as pd
    from illico import asymptotic_wilcoxon
    from loguru import logger

    logger.remove()
    obs = pd.DataFrame({"y": pd.Categorical(y.astype(str))}, index=np.arange(len(y)).astype(str))
    data = anndata.AnnData(X, obs=obs)
    options = {"is_log1p": False, "group_keys": "y", "reference": reference, "n_threads": CORES}
    asymptotic_wilcoxon(data[:, :8].copy(), **options)  # it compiles on first use
    return lambda: asymptotic_wilcoxon(data, **options)


def nilearn(X: np.ndarray, y: np.ndarray, permutations: int) -> Scaled:
    def call() -> object:
        from nilearn.mass_univariate import permuted_ols

        return permuted_ols(
            y[:, None] * 1.0, X, n_perm=200, random_state=0, n_jobs=CORES, verbose=0
        )

    return Scaled(call, permutations / 200)


def mne(X: np.ndarray, permutations: int) -> Scaled:
    def call() -> object:
        from mne.stats import permutation_t_test

        return permutation_t_test(X, 2000, n_jobs=1, seed=0, verbose=False)

    return Scaled(call, permutations / 2000)


class Program:
    """A command-line peer, with its input files in a folder that lasts as long as it does."""

    def __init__(self, *command: str) -> None:
        self.command, self._folder = command, tempfile.TemporaryDirectory()
        self.folder = Path(self._folder.name)

    def __call__(self) -> str:
        if shutil.which(self.command[0]) is None:
            pytest.skip(f"{self.command[0]} is not installed")
        options = {"cwd": self.folder, "check": True, "capture_output": True, "text": True}
        return subprocess.run(self.command, **options).stdout


class Seconds(float):
    """A time that a peer measured itself, to leave out its start-up and its reading of files."""


def in_r(package: str, expression: str, X: np.ndarray, y: np.ndarray) -> Call:
    """Time an R expression of the matrix X and the vector y."""
    program = Program(
        "Rscript",
        "-e",
        f"suppressMessages(library({package})); y <- readBin('y', 'double', {len(y)});"
        f"X <- matrix(readBin('X', 'double', {X.size}), {len(X)});"
        f"cat('', system.time(capture.output(result <- {expression}))[['elapsed']])",
    )
    X.T.astype(float, order="C").tofile(program.folder / "X")
    y.astype(float).tofile(program.folder / "y")
    return lambda: Seconds(program().split()[-1])


def multtest(X: np.ndarray, y: np.ndarray, permutations: int) -> Scaled:
    return Scaled(in_r("multtest", "mt.maxT(t(X), y, test='t', B=200)", X, y), permutations / 200)


def plink(X: np.ndarray, y: np.ndarray, permutations: int) -> Call:
    options = (
        f"--bfile data --model gen mperm={permutations} --cell 0 --allow-no-sex --threads {CORES}"
    )
    program = Program("plink1.9", *options.split())
    rows, columns = X.shape
    codes = np.pad(np.array([3, 2, 0], np.uint8)[X.T], ((0, 0), (0, -rows % 4)))
    packed = (codes.reshape(columns, -1, 4) << np.array([0, 2, 4, 6], np.uint8)).sum(axis=2)
    (program.folder / "data.bed").write_bytes(b"\x6c\x1b\x01" + packed.astype(np.uint8).tobytes())
    (program.folder / "data.bim").write_text(
        "".join(f"1 s{j} 0 {j + 1} A G\n" for j in range(columns))
    )
    (program.folder / "data.fam").write_text(
        "".join(f"f{i} i 0 0 0 {y[i] + 1}\n" for i in range(rows))
    )
    return program
