"""Penalised splines, beside a loop over mgcv."""

from functools import partial

import peers
from workloads import Scaled, Workload, amounts, labels, matrix

import featsift
from featsift.statistics.gam import GAM

ROWS, COLUMNS, IN_R = 500, 5000, 50


def gam(family: str) -> dict:
    X = matrix(ROWS, COLUMNS)
    y = labels(ROWS) if family == "binomial" else amounts(ROWS)
    fit = f"gam(y ~ s(x, bs='cr', k=10), family={family}, method='REML')"
    loop = f"apply(X, 2, function(x) summary({fit})$s.table[4])"
    return {
        "featsift": lambda: featsift.screen(X, y, GAM()).pvalue,
        "mgcv": Scaled(peers.in_r("mgcv", loop, X[:, :IN_R], y), COLUMNS / IN_R),
    }


WORKLOADS = [
    Workload(
        f"gam, {family}, {ROWS} x {COLUMNS:,}",
        partial(gam, family),
        ("mgcv",),
        ("mgcv", 50),
        tags=("filters",),
    )
    for family in ("gaussian", "binomial")
]
