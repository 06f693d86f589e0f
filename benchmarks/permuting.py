"""Permutations under each design and outcome, beside the bare product of the same size.

The plain two-class jobs are among the headline ones, in `screening`.
"""

from functools import partial

import numpy as np
import peers
from screening import BARE, PERMUTATIONS
from workloads import Workload, amounts, labels, matrix

import featsift

ROWS, COLUMNS = 500, 20_000


def permuted(name: str, kind: str = "float32", gaps: float = 0, design: str | None = None) -> dict:
    X, y, rng = matrix(ROWS, COLUMNS, kind), labels(ROWS, 0.4), np.random.default_rng(2)
    bare = peers.bare_product(X, y, PERMUTATIONS)
    if gaps:
        X[rng.random(X.shape) < gaps] = np.nan
    if name == "pearson":
        y = amounts(ROWS)
    elif name == "cox":
        times = rng.exponential(np.exp(-amounts(ROWS)))
        y = np.rec.fromarrays([rng.random(ROWS) < 0.6, times], names="event,time")
    designs = {"strata": rng.integers(0, 8, ROWS), "covariates": rng.normal(size=(ROWS, 10))}
    options = {"permutations": PERMUTATIONS} | ({design: designs[design]} if design else {})
    return {"featsift": lambda: featsift.screen(X, y, name, **options).pvalue_fwer, BARE: bare}


JOBS = {
    "auc in 8 strata": partial(permuted, "auc", design="strata"),
    "auc in 8 strata with 0.2% NaN": partial(permuted, "auc", gaps=0.002, design="strata"),
    "logistic with 10 covariates": partial(permuted, "logistic", design="covariates"),
    "pearson": partial(permuted, "pearson"),
    "pearson with 10 covariates": partial(permuted, "pearson", design="covariates"),
    "cox": partial(permuted, "cox"),
    "mutual_info of genotypes": partial(permuted, "mutual_info", "genotypes"),
}
WORKLOADS = [
    Workload(
        f"{title}, {ROWS:,} x {COLUMNS:,}, {PERMUTATIONS:,} permutations",
        prepare,
        (BARE,),
        (BARE, 1),
        (BARE, 3),
        ("permuted_designs",),
    )
    for title, prepare in JOBS.items()
]
