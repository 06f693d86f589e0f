"""Branch and bound beside R's leaps."""

from functools import partial

import numpy as np
from peers import in_r
from sklearn.linear_model import LinearRegression
from workloads import Workload, matrix

import featsift

PEER = "leaps"


def best_subset(columns: int, most: int) -> dict:
    """leaps has no criterion of its own: it finds the best subset of every size up to `most`."""
    rng = np.random.default_rng(1)
    X = matrix(500, columns, "float64") + rng.normal(size=(500, 1))
    y = X[:, :8].sum(axis=1) + rng.normal(size=500)
    selector = featsift.ExhaustiveSelector(LinearRegression(), criterion="bic", max_features=most)
    expression = f"summary(regsubsets(X, y, nvmax = {most}, really.big = TRUE))$bic"
    return {"featsift": lambda: selector.fit(X, y), PEER: in_r("leaps", expression, X, y)}


WORKLOADS = [
    Workload(title, partial(best_subset, columns, most), (PEER,), (PEER, 2), tags=("search",))
    for title, columns, most in [
        ("best subset of 40 by BIC", 40, 40),
        ("best subset of 100 by BIC, at most 5", 100, 5),
    ]
]
