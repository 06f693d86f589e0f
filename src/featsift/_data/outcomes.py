"""Many numeric outcomes of the same rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from .._kernels.jit import Array
from .._lazy import lazy
from .blocks import Block
from .frames import is_frame, take_columns
from .header import Names
from .labels import as_array
from .matrix import Matrix, per_row, read_matrix
from .outcome import Outcome
from .sources import in_memory, index
from .strays import may_be_codes
from .tabulation import not_whole

_PROBED_ROWS = 16


@dataclass(frozen=True, eq=False, kw_only=True)
class Outcomes(Outcome):
    """`values` is shaped (rows, outcomes), in `units`, with NaN for gaps.

    In a block that is tested against these, a column's position is the outcome that it meets.
    """

    units: Array

    @classmethod
    def of(cls, values: Array, rows: Outcome) -> Self:
        """With the rows and the design of another outcome."""
        units = np.ldexp(0.5, np.frexp(np.fmax(np.fmax.reduce(values), -np.fmin.reduce(values)))[1])
        scaled = np.divide(values, units, order="C")
        return cls(scaled, None, rows.kept, design=rows.design, units=units)

    @lazy
    def order(self) -> Array:
        return np.arange(len(self.values))

    @lazy
    def block(self) -> Block:
        return Block(self.values, range(len(self.units)))

    @lazy
    def counts(self) -> Array:
        """The rows that each outcome has."""
        return np.count_nonzero(self.values == self.values, axis=0)

    @lazy
    def complete(self) -> Array:
        return np.asarray(self.counts == len(self.values))

    def tied(self, met: Array) -> Array:
        """Which of some outcomes repeat a value within a stratum."""
        distinct, places = np.unique(met, return_inverse=True)
        repeats = (
            np.diff(np.sort(stratum), axis=1) == 0
            for stratum in np.split(self.values.T[distinct], self.design.starts[1:-1], axis=1)
        )
        return np.asarray(np.any([found.any(axis=1) for found in repeats], axis=0)[places])

    def met_by(self, positions: Names) -> Array:
        return self.values.take(positions, axis=1)

    def alone(self, k: int) -> tuple[Outcome, Array | None]:
        """One outcome, and the places of its rows if it lacks any."""
        known = vars(self).setdefault("_alone", {})
        if k not in known:
            outcome = Outcome(self.values[:, k] * self.units[k], None, design=self.design)
            rows = None if self.complete[k] else np.flatnonzero(outcome.values == outcome.values)
            known[k] = outcome if rows is None else outcome.take(rows), rows
        return known[k]


def _as_table(Y: Any) -> Any:
    if is_frame(Y) or isinstance(Y, np.ndarray):
        return Y
    if isinstance(Y, dict) or not (hasattr(Y, "shape") or hasattr(Y, "__len__")):
        raise ValueError(f"Y must be an array or a data frame, not of type {type(Y).__name__}.")
    Y = in_memory(Y) if hasattr(Y, "shape") else as_array(Y)
    return Y.toarray() if issparse(Y) else Y


def _as_numbers(matrix: Matrix) -> Array:
    """In float64. This may be the user's own memory."""
    numbers, missing = np.empty(matrix.shape), np.ones(matrix.shape[1], bool)
    for kind, columns, source in matrix.parts:
        if kind == "numeric":
            loaded = np.ma.asarray(in_memory(source.load(columns)), np.float64).filled(np.nan)
            if loaded.shape == matrix.shape:
                return np.asarray(loaded)
            numbers[:, index(columns)], missing[index(columns)] = loaded, False
    numbers[:, missing] = np.nan
    return numbers


def _anywhere(numbers: Array, marks: Callable[[Array, Array], Array]) -> Array:
    """The columns with any mark. `marks` takes some columns' values, and their places. The first
    rows mostly settle it.
    """
    found = np.asarray(marks(numbers[:_PROBED_ROWS], np.arange(numbers.shape[1])).any(axis=0))
    left = np.flatnonzero(~found)
    found[left] = marks(numbers[:, left], left).any(axis=0)
    return found


class OutcomeTable:
    """The argument Y.

    Attributes
    ----------
    numbers : ndarray of shape (rows, outcomes)
        Of the `rows` asked for. NaN for gaps, and throughout a column that holds no numbers.
    varied : ndarray
        Which columns hold more than two values, all finite.
    tidy, fractional : ndarray
        Which of those hold no code for a missing value, and which more than whole numbers.
    """

    def __init__(self, X: Any, Y: Any, total: int, rows: Array | None) -> None:
        Y = _as_table(per_row(X, Y.to_df() if hasattr(Y, "to_df") else Y, "Y"))
        if len(Y.shape) != 2 or Y.shape[0] != total or not Y.shape[1]:
            hint = " `screen` takes one outcome." if Y.shape == (total,) else ""
            raise ValueError(
                f"Y needs a row for each of X's {total} and a column for each outcome, but has "
                f"the shape {tuple(Y.shape)}.{hint}"
            )
        self._given, matrix = Y, read_matrix(Y)
        self.names, numbers = matrix.names, _as_numbers(matrix)
        self.numbers = numbers = numbers if rows is None else numbers[rows]
        low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
        self.varied = _anywhere(numbers, lambda values, k: (values > low[k]) & (values < high[k]))
        self.varied &= np.isfinite(low) & np.isfinite(high)
        self.tidy = self.varied & ~may_be_codes(low, high)
        self.fractional = _anywhere(numbers, lambda values, _: not_whole(values))

    def column(self, k: int) -> Any:
        """As the user holds it."""
        return (
            take_columns(self._given, np.array([k])) if is_frame(self._given) else self._given[:, k]
        )
