"""Scores of dependence of any shape."""

from functools import partial

import numpy as np
import peers
from workloads import Scaled, Workload, amounts, labels, matrix

import featsift
from featsift.statistics.dependence import MIC, A

MINE = "apply(X, 2, function(x) mine(x, y, alpha=0.6, C=15, var.thr=0)$MIC)"


def data(rows: int, columns: int, classes: bool) -> tuple[np.ndarray, np.ndarray]:
    y = labels(rows) if classes else amounts(rows)
    return matrix(rows, columns), y


def mic(rows: int, columns: int, classes: bool, part: int) -> dict:
    X, y = data(rows, columns, classes)
    return {
        "featsift": lambda: featsift.screen(X, y, MIC()).statistic,
        "minerva": Scaled(peers.in_r("minerva", MINE, X[:, :part], y), columns / part),
    }


def a(rows: int, columns: int, classes: bool) -> dict:
    X, y = data(rows, columns, classes)
    return {
        "featsift": lambda: featsift.screen(X, y, A()).statistic,
        "featsift's mic": lambda: featsift.screen(X, y, MIC()).statistic,
    }


def title(name: str, rows: int, columns: int, classes: bool) -> str:
    return f"{name}, {rows:,} x {columns:,}, {'two classes' if classes else 'numeric outcome'}"


WORKLOADS = [
    *[
        Workload(
            title("mic", *shape),
            partial(mic, *shape, part),
            ("minerva",),
            ("minerva", 5),
            tags=("filters",),
        )
        for shape, part in [((200, 2000, True), 400), ((1000, 200, False), 15)]
    ],
    *[
        Workload(title("a", *shape), partial(a, *shape), ("featsift's mic",), tags=("filters",))
        for shape in [(200, 500, True), (1000, 200, False)]
    ],
]
