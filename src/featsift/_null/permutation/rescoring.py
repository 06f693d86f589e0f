"""Relabellings the slow way, for any statistic: score a column's rearrangements as a block."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._data.blocks import Block
from ..._data.outcome import Outcome
from ..._kernels.jit import Array
from ..ties import TIE

_CELLS = 2**18


def rescore(
    compared: Callable[[Block, Outcome], Array],
    column: Array,
    name: Any,
    outcome: Outcome,
    orders: Array,
    cells: int,
    checkpoint: Callable[[], None],
) -> tuple[float, Array]:
    """A column's bar, and its value under each relabelling (minus infinity where it has none)."""
    present = column == column
    rows = outcome.order[outcome.places]
    rows = rows[present[rows]]
    own = outcome.take(rows)

    def score(arranged: Array) -> Array:
        checkpoint()
        names = np.full(len(arranged), name, object)
        return np.asarray(np.fmax(compared(Block(column[arranged].T, names), own), -np.inf))

    size, values = max(min(_CELLS, cells) // len(column), 1), []
    for start in range(0, len(orders), size):
        some = orders[start : start + size]
        some = some if outcome.strata is None else some.take(outcome.places, axis=1)
        values.append(score(some if present.all() else some[present[some]].reshape(len(some), -1)))
    observed, null = float(score(rows[None])[0]), np.concatenate(values)
    if not np.isfinite(observed):
        return observed, null
    usual = np.abs(null[np.isfinite(null)][:64])
    return observed - TIE * (abs(observed) + (np.median(usual) if len(usual) else 0) / 100), null
