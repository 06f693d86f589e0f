"""What a row of the table of ratios consists of."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, logit, ndtri

Call = Callable[[], object]


@dataclass(frozen=True)
class Scaled:
    """A peer too slow for the whole job does a part of it, and its time is multiplied."""

    call: Call
    factor: float


@dataclass(frozen=True)
class Workload:
    """`prepare` makes the data and returns a call for "featsift" and for each peer.

    A target is a peer and the ratio of its time to featsift's.
    """

    name: str
    prepare: Callable[[], dict[str, Call | Scaled]]
    peers: tuple[str, ...]
    floor: tuple[str, float] | None = None
    aim: tuple[str, float] | None = None
    tags: tuple[str, ...] = field(default=())


def _places(rows: int) -> np.ndarray:
    """Each row's place, from 0 to 1, on the trait that all outcomes and effects follow."""
    return np.random.default_rng(1).permutation(np.arange(rows) + 0.5) / rows


def amounts(rows: int) -> np.ndarray:
    return ndtri(1 - _places(rows))


def labels(rows: int, positive: float = 0.5) -> np.ndarray:
    return (_places(rows) < positive).astype(np.int64)


def classes(rows: int, count: int) -> np.ndarray:
    return (_places(rows) * count).astype(np.int64)


def matrix(rows: int, columns: int, kind: str = "float32") -> np.ndarray:
    """A tenth of the columns follow the outcomes above, by anything from nothing to a lot: two
    equal classes differ by about half a standard deviation times a normal deviate.
    """
    rng = np.random.default_rng(0)
    real = np.flatnonzero(rng.random(columns) < 0.1)
    shifts = np.outer(amounts(rows), rng.normal(0, 0.3, len(real))).astype(np.float32)
    if "genotypes" in kind:
        frequency = rng.uniform(0.1, 0.5, columns).astype(np.float32)
        X = sum((rng.random((rows, columns), np.float32) < frequency).view(np.int8) for _ in "ab")
        X[:, real] = rng.binomial(2, expit(logit(frequency[real]) + shifts))
        X = X.astype(np.float32) if "NaN" in kind else X
    elif "log counts" in kind:
        logs = rng.normal(-1, 1, columns)
        X = rng.poisson(np.exp(logs), (rows, columns))
        X[:, real] = rng.poisson(np.exp(logs[real] + shifts))
        X = np.log1p(X, dtype=np.float32)
    else:
        X = rng.standard_normal((rows, columns), np.float32)
        X[:, real] += shifts
        X = np.exp(X) if "log-normal" in kind else X
    if "float64" in kind:
        X = X.astype(np.float64) * (1 if "genotypes" in kind else 1.1)
    if "rounded" in kind:
        X = X.round(1)
    if "NaN" in kind:
        X[rng.random(X.shape, np.float32) < 0.01] = np.nan
    return np.asfortranarray(X) if "Fortran" in kind else X


def reference_folder() -> Path:
    if "FEATSIFT_DATA" not in os.environ:
        pytest.skip("FEATSIFT_DATA does not name a folder of reference data")
    return Path(os.environ["FEATSIFT_DATA"])
