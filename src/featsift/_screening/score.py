"""The bare statistics, for other libraries' inner loops."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from .._data.blocks import Block
from .._data.frames import each_column
from .._data.matrix import per_row, read_matrix
from .._data.outcome import Reading, read_outcome
from .._kernels.jit import Array
from .._threads import Threads
from .choice import Request, StatisticLike, choose, implied_reading, read_request
from .collectors import collect
from .job import ScoringJob
from .joint import after_first_passes
from .plan import Plan, make_plan

_TINY = 2**16


def score(
    X: Any,
    y: Any,
    statistic: StatisticLike = "auto",
    *,
    categorical: Sequence[Any] | None = None,
    outcome: Reading = "auto",
    positive: Any = None,
    missing: float | None = None,
    layer: str | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Each column's statistic, and nothing else. The arguments are those of `screen`.

    A y of shape (rows, outcomes) gives one row of statistics per outcome, and X is read and
    ranked only once.

    Examples
    --------
    >>> import featsift
    >>> featsift.score([[1, 4], [2, 3], [3, 2], [4, 5]], [0, 0, 1, 1], "auc")
    array([1. , 0.5])
    """
    plain = type(X) is type(y) is np.ndarray and categorical is missing is layer is n_jobs is None
    if plain and (X.ndim, y.ndim, X.dtype.kind) == (2, 1, "f") and 0 < X.size <= _TINY:
        return _score_tiny(X, y, statistic, outcome, positive)
    matrix, y = read_matrix(X, categorical, missing, layer), per_row(X, y, "y")
    several = len(y.shape if hasattr(y, "shape") else np.shape(y)) == 2
    outcomes = each_column(y) if several else [y]
    plans = [make_plan(matrix, one, statistic, outcome, positive) for one in outcomes]
    if not plans:
        raise ValueError("y has no columns; it needs one for each outcome.")
    scores = np.full((len(plans), matrix.shape[1]), np.nan)
    alike: dict[Any, dict[int, Plan]] = {}
    for row, plan in enumerate(plans):
        kept = None if plan.outcome.kept is None else plan.outcome.kept.tobytes()
        apart = not all(chosen.stands_alone for chosen, _ in plan.groups)
        alike.setdefault((plan.outcome.kind, kept, apart and row), {})[row] = plan
    with Threads(n_jobs) as threads:
        for members in alike.values():
            job = ScoringJob([plan.outcome for plan in members.values()])
            fields = collect(after_first_passes(plans[min(members)], threads), job, threads)
            scores[list(members)] = fields.get("statistic", np.nan)
    return scores if several else scores[0]


def _read(statistic: StatisticLike) -> tuple[Request, Reading, bool]:
    request = read_request(statistic)
    directed = getattr(request["numeric"], "directed", False)
    return request, implied_reading(request, ["numeric"]), directed


_read_name = cache(_read)


@np.errstate(all="ignore")
def _score_tiny(
    X: Array, y: Array, statistic: StatisticLike, reading: Reading, positive: Any
) -> Array:
    """One block, without the planning and threads that would take longer than the work."""
    request, implied, directed = (
        _read_name(statistic) if isinstance(statistic, str) else _read(statistic)
    )
    outcome = read_outcome(y, len(X), reading, positive, directed, implied)
    block = Block(X if outcome.kept is None else X[outcome.kept], range(X.shape[1]))
    chosen = choose(request, "numeric", outcome, 0)
    fitted = chosen.first_pass(lambda work: map(work, [block]), outcome)
    return fitted.measure(block, outcome).statistic
