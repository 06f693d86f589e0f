"""Scores that depend on other columns."""

from workloads import Workload, labels, matrix

import featsift


def relief() -> dict:
    from fast_select import ReliefF

    X, y = matrix(1000, 2000), labels(1000)
    ReliefF(n_neighbors=10, backend="cpu").fit(X[:50, :50], y[:50])  # it compiles on first use
    return {
        "featsift": lambda: featsift.score(X, y, "relief"),
        "fast-select": lambda: ReliefF(n_neighbors=10, backend="cpu").fit(X, y),
    }


def cat() -> dict:
    X, y = matrix(200, 100_000, "float64"), labels(200)
    return {"featsift": lambda: featsift.score(X, y, "cat")}


WORKLOADS = [
    Workload(
        "relief, 1,000 x 2,000", relief, ("fast-select",), ("fast-select", 1), tags=("filters",)
    ),
    Workload("cat, 200 x 100,000", cat, (), tags=("filters",)),
]
