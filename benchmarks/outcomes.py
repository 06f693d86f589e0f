"""Many classes, numeric outcomes, word counts and small matrices."""

from functools import partial

import numpy as np
import pandas as pd
import peers
from scipy import io, stats
from sklearn.feature_selection import f_classif, f_regression
from workloads import Scaled, Workload, amounts, classes, labels, matrix, reference_folder

import featsift

PERMUTATIONS = 10_000


def spearman(X: np.ndarray, y: np.ndarray) -> object:
    """`spearmanr` would correlate all pairs of columns; this is SciPy's form without that."""
    return stats.pearsonr(stats.rankdata(X, axis=0), stats.rankdata(y)[:, None], axis=0)


def dense(name: str, rows: int, columns: int, permutations: int = 0, kind: str = "float32") -> dict:
    X = matrix(rows, columns, kind)
    y = classes(rows, 5) if name in ("f", "kruskal") else amounts(rows)
    return {
        "featsift": lambda: featsift.screen(X, y, name, permutations=permutations).pvalue,
        "f_classif": lambda: f_classif(X, y),
        "f_regression": lambda: f_regression(X, y),
        "SciPy kruskal": lambda: stats.kruskal(*(X[y == k] for k in range(5))),
        "SciPy ranks, pearsonr": lambda: spearman(X, y),
        "bare product": permutations and peers.bare_product(X, y, permutations),
    }


def many_outcomes(name: str, covariates: int, gaps: float = 0.0) -> dict:
    """Each of 1,000 traits follows one of 20,000 variants. The peer fills `gaps` with means."""
    from pymatrixeqtl import eqtl

    rng, G = np.random.default_rng(2), matrix(500, 20_000, "genotypes")
    Y = G[:, :1000] / 2 + rng.normal(size=(500, 1000))
    Z = rng.normal(size=(500, covariates)) if covariates else None
    by_feature = [None if a is None else np.ascontiguousarray(a.T, float) for a in (G, Y, Z)]
    if gaps:
        G = np.ma.array(G, mask=rng.random(G.shape) < gaps)
        by_feature[0][G.mask.T] = np.nan
    return {
        "featsift": lambda: featsift.screen_each_outcome(
            G, Y, name, covariates=Z, keep_below=1e-5
        ).to_frame(),
        "pymatrixeqtl": lambda: eqtl(*by_feature, pv_threshold=1e-5),
        "bare product": peers.bare_product(np.asarray(G), Y[:, 0], 1000),
    }


def small(name: str) -> dict:
    X, y = matrix(100, 1000, "float64"), labels(100)
    return {
        "featsift": lambda: featsift.screen(X, y, name).pvalue,
        "f_classif": lambda: f_classif(X, y),
    }


def tiny(name: str) -> dict:
    X, y = matrix(20, 5, "float64"), labels(20)
    return {"featsift": Scaled(lambda: [featsift.score(X, y, name) for _ in range(100)], 0.01)}


def sms() -> dict:
    folder = reference_folder()
    X, y = (
        io.mmread(folder / "sms_counts.mtx.gz").tocsr(),
        pd.read_csv(folder / "sms_rows.csv.gz")["class"],
    )
    return {
        "featsift": lambda: featsift.screen(X, y).pvalue,
        "asymptotic": lambda: featsift.screen(X, y, method="asymptotic").pvalue,
    }


def row(name, rows, columns, peer, floor, permutations=0, kind="float32") -> Workload:
    title = f"{name}, {rows:,} x {columns:,} {kind}"
    title += ", 5 classes" * (name in ("f", "kruskal")) + f", {permutations:,} permutations" * bool(
        permutations
    )
    prepare = partial(dense, name, rows, columns, permutations, kind)
    return Workload(title, prepare, (peer,), floor and (peer, floor), tags=("outcomes",))


WORKLOADS = [
    Workload(
        "pearson, 1,000 outcomes, 500 x 20,000 genotypes, 10 covariates",
        partial(many_outcomes, "pearson", 10),
        ("pymatrixeqtl", "bare product"),
        ("pymatrixeqtl", 5),
        ("bare product", 1),
        ("outcomes", "headline"),
    ),
    Workload(
        "pearson, 1,000 outcomes, the same with 1% missing",
        partial(many_outcomes, "pearson", 10, 0.01),
        ("pymatrixeqtl",),
        tags=("outcomes",),
    ),
    Workload("auc, SMS word counts", sms, ("asymptotic",), tags=("outcomes",)),
    *[
        Workload(f"score by {name}, 20 x 5", partial(tiny, name), (), tags=("outcomes",))
        for name in ("auc", "t")
    ],
    row("f", 1000, 100_000, "f_classif", 8),
    row("pearson", 1000, 100_000, "f_regression", 8),
    row("kruskal", 500, 50_000, "SciPy kruskal", 15),
    row("spearman", 500, 50_000, "SciPy ranks, pearsonr", 15),
    row("spearman", 500, 20_000, "bare product", 1 / 1.3, PERMUTATIONS),
    row("pearson", 500, 20_000, "bare product", None, PERMUTATIONS, "float32 1% NaN"),
    row("f", 500, 20_000, "bare product", None, PERMUTATIONS),
    *[
        Workload(
            f"{name}, 100 x 1,000",
            partial(small, name),
            ("f_classif",),
            ("f_classif", 1),
            tags=("outcomes",),
        )
        for name in ("auc", "t")
    ],
]
