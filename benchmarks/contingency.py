"""Exact tests, mutual information, average precision and Kendall's tau, beside loops."""

from functools import partial

import numpy as np
from scipy import stats
from sklearn.feature_selection import mutual_info_classif
from sklearn.metrics import average_precision_score
from workloads import Scaled, Workload, amounts, labels, matrix

import featsift
from featsift.statistics.average_precision import PRAUC
from featsift.statistics.concordance import Kendall
from featsift.statistics.exact import Fisher
from featsift.statistics.information import MutualInfo

ROWS, COLUMNS, LOOPED = 1000, 20_000, 200


def fisher_loop(X: np.ndarray, y: np.ndarray) -> list:
    return [stats.fisher_exact(np.bincount(2 * x + y, minlength=4).reshape(2, 2)) for x in X.T]


PEERS = {
    "mutual_info_classif": lambda X, y: mutual_info_classif(
        X, y, discrete_features=X.dtype.kind == "i", random_state=0
    ),
    "fisher_exact loop": fisher_loop,
    "average_precision_score loop": lambda X, y: [average_precision_score(y, x) for x in X.T],
    "kendalltau loop": lambda X, y: [stats.kendalltau(x, y) for x in X.T],
}


def prepare(statistic, kind: str, peer: str) -> dict:
    X, y = matrix(ROWS, COLUMNS, kind), labels(ROWS)
    X = np.minimum(X, 1) if "carriers" in kind else X
    y = amounts(ROWS) if "numeric" in statistic.outcomes[:1] else y
    return {
        "featsift": lambda: featsift.screen(X, y, statistic).pvalue,
        peer: Scaled(partial(PEERS[peer], X[:, :LOOPED], y), COLUMNS / LOOPED),
    }


WORKLOADS = [
    Workload(
        f"{statistic.name}, {ROWS:,} x {COLUMNS:,} {kind}",
        partial(prepare, statistic, kind, peer),
        (peer,),
        floor and (peer, floor),
        tags=("filters",),
    )
    for statistic, kind, peer, floor in (
        (MutualInfo(), "float32", "mutual_info_classif", 100),
        (MutualInfo(), "int8 genotypes", "mutual_info_classif", 100),
        (Fisher(), "int8 genotypes as carriers", "fisher_exact loop", 100),
        (PRAUC(), "float32", "average_precision_score loop", 100),
        (Kendall(), "float32", "kendalltau loop", None),
    )
]
