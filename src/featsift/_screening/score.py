"""The bare statistics, for other libraries' inner loops."""

from collections.abc import Sequence
from contextlib import closing
from functools import cache
from typing import Any

import numpy as np

from .._data.blocks import Block
from .._data.header import plain
from .._data.matrix import per_row, read_matrix
from .._data.outcome import Reading, read_outcome
from .._kernels.jit import Array
from .._threads import Threads
from .choice import Request, StatisticLike, choose, implied_reading, read_request
from .collectors import collect
from .driver import read_options
from .each_outcome import PlannedOutcomes, run_each_outcome
from .job import ScoringJob
from .joint import after_first_passes
from .outcome_results import AllPairs
from .plan import make_plan

_TINY = 2**16  # cells; planning would take longer than scoring so few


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
    ranked only once. Correlations then come from one matrix product.

    Examples
    --------
    >>> import featsift
    >>> featsift.score([[1, 4], [2, 3], [3, 2], [4, 5]], [0, 0, 1, 1], "auc")
    array([1. , 0.5])
    """
    simple = type(X) is type(y) is np.ndarray and categorical is missing is layer is n_jobs is None
    if simple and (X.ndim, y.ndim, X.dtype.kind) == (2, 1, "f") and 0 < X.size <= _TINY:
        return _score_tiny(X, y, statistic, outcome, positive)
    matrix, y = read_matrix(X, categorical, missing, layer), per_row(X, y, "y")
    if len(y.shape if hasattr(y, "shape") else np.shape(y)) == 2:
        planned = PlannedOutcomes(matrix, X, y, statistic, outcome, positive)
        for k, reason in planned.reasons.items():
            raise ValueError(f"Outcome {plain(planned.names[k])!r}: {reason}")
        held = AllPairs(len(planned.names), matrix.shape[1], least_fields=1)
        options = read_options(matrix.rows, "asymptotic", 0, None, n_jobs, False)
        run_each_outcome(planned, options, None, None, held)
        return held.fields.get("statistic", np.full(held.shape, np.nan))
    plan = make_plan(matrix, y, statistic, outcome, positive)
    with closing(matrix), Threads(n_jobs) as threads:
        fields = collect(after_first_passes(plan, threads), ScoringJob(plan.outcome), threads)
    return fields.get("statistic", np.full(matrix.shape[1], np.nan))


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
