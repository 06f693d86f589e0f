"""A plain function as a statistic."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._null.textbook import Alternative
from .base import Measures, Statistic


@dataclass(frozen=True)
class Function(Statistic):
    """``function(X, y)`` gives each column's score, greater for stronger, or (scores, p-values).

    X holds some columns as float64, none constant and none with missing values. y holds class
    codes from zero, or numbers. `screen` wraps a callable in this by itself.
    """

    function: Callable[[Array, Array], Any]
    columns = ("numeric", "categorical")
    outcomes = ("two classes", "many classes", "numeric")
    signed = False

    def __post_init__(self) -> None:
        vars(self).update(name=getattr(self.function, "__name__", "function"))

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        results, n = np.full((2, block.width), np.nan), np.zeros(block.width)
        formula = False
        for columns, rows in block.patterns():
            X, y = block.values[:, columns][rows].astype(np.float64), outcome.values[rows]
            n[columns], varied = len(y), (X[:1] != X).any(axis=0) & (y != y[:1]).any()
            if varied.any():
                found = self._call(X[:, varied], y)
                results[: len(found), columns[varied]], formula = found, len(found) == 2
        return Measures(results[0], n, results[0], details=results[1] if formula else None)

    def _call(self, X: Array, y: Array) -> Array:
        found = self.function(X, y)
        found = np.array(found if isinstance(found, tuple) else [found], float)
        if found.shape not in ((1, X.shape[1]), (2, X.shape[1])):
            raise ValueError(
                f"{self.name} was given a matrix of {X.shape[1]} columns, and must return a score "
                f"for each, or scores and p-values. It returned the shape {found.shape[1:]}."
            )
        return np.asarray(found)

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array | None:
        return None if measures.details is None else np.log(measures.details)
