"""Permutations the slow way, for any statistic: score a column's rearrangements as a block."""

from collections.abc import Callable

import numpy as np

from ..._data.outcome import Outcome
from ..._kernels.jit import Array
from ..._linear.projection import least_squares
from ..ties import TIE
from .draws import Draws

_CELLS = 2**18  # in a block of rearrangements, unless the statistic asks for fewer


def rescore(
    evidence: Callable[[Array, Outcome], Array],
    column: Array,
    numbers: bool,
    draws: Draws,
    cells: int,
) -> tuple[float, Array]:
    """A column's threshold, and its value under each permutation (minus infinity if it has none).

    What the covariates explain of a column of `numbers` stays with its rows.
    """
    outcome, present = draws.outcome, column == column
    rows = outcome.order[present[outcome.order]]
    on_rows, fitted = outcome.take(rows), None
    if outcome.design.covariates is not None and numbers:
        model = outcome.derived(least_squares)
        residuals = model.residuals(column[:, None].astype(np.float64))[:, 0]
        column, fitted = residuals, (column - residuals)[rows, None]

    def score(arranged: Array) -> Array:
        values = column[arranged].T if fitted is None else column[arranged].T + fitted
        return np.asarray(np.fmax(evidence(values, on_rows), -np.inf))

    size, values = max(min(_CELLS, cells) // len(column), 1), []
    for batch in draws.batches():
        for orders in np.split(batch.orders(), range(size, batch.size, size)):
            values.append(
                score(orders if present.all() else orders[present[orders]].reshape(len(orders), -1))
            )
    observed, null = float(score(rows[None])[0]), np.concatenate(values)
    if not np.isfinite(observed):
        return observed, null
    usual = np.abs(null[np.isfinite(null)][:64])
    return observed - TIE * (abs(observed) + (np.median(usual) if len(usual) else 0) / 100), null
