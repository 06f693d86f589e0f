"""Single-cell markers beside illico, and what donors cost."""

from functools import partial

import numpy as np
import peers
from scipy import sparse
from workloads import Workload

import featsift

CELLS, DONORS, CONTROLS = 40_000, 8, 3000


def markers(genes: int, count: int, reference: str | None = None, design: str = "") -> dict:
    """Log counts, about 7% filled. Each class raises 2% of the genes."""
    rng = np.random.default_rng(0)
    classes = rng.integers(0, count, CELLS)
    classes[: CONTROLS if reference else 0] = 0
    raised = rng.exponential(1, (count, genes)) * (rng.random((count, genes)) < 0.02)
    means = np.exp(rng.normal(-3.4, 1.3, genes) + raised)
    counts = (rng.poisson(means[some]) for some in np.array_split(classes, 20))
    X = sparse.vstack([sparse.csr_matrix(np.log1p(c, dtype=np.float32)) for c in counts], "csr")
    y, donors = classes.astype(str), {design: rng.integers(0, DONORS, CELLS)} if design else {}

    def screen(**options) -> list:
        results = featsift.screen_each_class(X, y, reference=reference, **options)
        return [result.pvalue for result in results.values()]

    return {
        "featsift": partial(screen, **donors),
        "featsift without donors": screen,
        "illico": peers.illico(X, y, reference),
    }


def row(title: str, peer: str, floor: float, aim: float, *arguments, tags=()) -> Workload:
    title = f"markers of {title}, {CELLS:,} x {arguments[0]:,} CSR"
    prepare = partial(markers, *arguments)
    return Workload(title, prepare, (peer,), (peer, floor), (peer, aim), ("markers", *tags))


WORKLOADS = [
    row("20 clusters", "illico", 2, 5, 3000, 20, tags=["headline"]),
    row("300 guides against a control", "illico", 1.5, 4, 1000, 300, "0"),
    *[
        row(
            f"20 clusters, donors as {design}",
            "featsift without donors",
            1 / 3,
            1 / 1.5,
            1000,
            20,
            None,
            design,
        )
        for design in ("strata", "subjects")
    ],
]
