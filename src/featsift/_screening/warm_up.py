"""Compile ahead of the work."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .choice import StatisticLike, implied_reading, read_request
from .screen import screen


def warm_up(statistic: StatisticLike = "auc", dtype: DTypeLike = "float32", **options: Any) -> None:
    """Compile the kernels that a screening of a dense matrix needs, and store them on disk.

    Call it once before starting many processes, so that they do not all compile and write the
    cache at the same time. `options`, such as ``permutations=100``, go to `screen`.

    Examples
    --------
    >>> import featsift
    >>> featsift.warm_up("t", "float32", permutations=100)
    """
    rng = np.random.default_rng(0)
    numeric = implied_reading(read_request(statistic), ["numeric"]) == "numeric"
    for rows, levels in ((60, 3), (60, 100), (600, 100)):
        X, y = rng.integers(0, levels, (rows, 64)).astype(dtype), np.arange(rows) % 3 == 0
        X[y, :2] = 2
        screen(X, y + rng.random(rows) if numeric else y, statistic, **options)
