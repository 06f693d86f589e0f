"""Turn a mixed table into the numbers that a model takes."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from .._extras import import_extra
from .._kernels.jit import Array
from .frames import Coded, Part
from .header import Names, plain
from .labels import Labels, read_labels
from .matrix import Matrix
from .sources import in_memory, index


class Encoded(NamedTuple):
    values: Any  # a NumPy or sparse matrix, which may be the user's own
    source_columns: Array  # the position in X of each of its columns, ascending


@dataclass(frozen=True, eq=False)
class OneHot:
    """An indicator for each category, a column for each number, and none for the unreadable.

    Categories go by label, so the coding applies to other rows too. A missing category is NaN in
    all of its indicators, and an unknown one sets none. A column that is `kept` has no indicators,
    but the place of each row's label among its levels, or NaN.
    """

    levels: dict[int, list[Any]]  # the labels of each categorical column, by its position in X
    source_columns: Array
    kept: dict[int, bool] = field(default_factory=dict)  # whether its levels are ordered

    def apply(self, matrix: Matrix) -> Any:
        """Numbers of one type keep it, and are not copied."""
        wanted = np.zeros(matrix.shape[1], bool)
        wanted[self.source_columns] = True
        if len(matrix.parts) == 1 and self._needs_no_coding(part := matrix.parts[0]):
            unchanged = len(part.columns) == len(self.source_columns)
            if unchanged and wanted[index(part.columns)].all():
                return in_memory(part.source.load(part.columns))
        values = np.full((matrix.rows, len(self.source_columns)), np.nan, order="F")
        for part in matrix.parts:
            columns = np.asarray(part.columns)[wanted[index(part.columns)]]
            if len(columns) and self._needs_no_coding(part):
                places = self.source_columns.searchsorted(columns)
                values[:, places] = in_memory(part.source.load(columns))
                continue
            for j in columns.tolist():
                span = slice(*self.source_columns.searchsorted([j, j + 1]))
                values[:, span] = self._code(_labels(part, j, matrix.rows), j, matrix.names)
        return values

    def for_model(self, values: Any, source_columns: Array, names: Names) -> Any:
        """Some columns of the result, each with its name. If any categories are kept, they come as
        a pandas frame of categorical types, with the plain names and labels that boosting demands.
        """
        if not self.kept:
            return values
        pandas = import_extra("pandas", "pandas")
        frame = pandas.DataFrame(values)
        for place in np.flatnonzero(np.isin(source_columns, list(self.kept))):
            j, codes = source_columns[place], np.nan_to_num(values[:, place], nan=-1).astype(int)
            labels = list(map(str, self.levels[j]))
            frame[place] = pandas.Categorical.from_codes(codes, labels, self.kept[j])
        words = [re.sub(r"\W", "_", str(name)) for name in names]
        distinct = len(set(words)) == len(words)
        frame.columns = words if distinct else [f"{word}_{i}" for i, word in enumerate(words)]
        return frame

    def _needs_no_coding(self, part: Part) -> bool:
        return part.kind != "categorical" and not any(j in part.columns for j in self.levels)

    def _code(self, labels: Labels, j: int, names: Names) -> Array:
        """Column j's part of the result."""
        if j in self.levels:
            places = {level: place for place, level in enumerate(self.levels[j])}
            found = np.array([*(places.get(level, -1) for level in labels.levels.tolist()), -1])
            if j in self.kept:
                return np.asarray(np.where(found < 0, np.nan, found)[labels.codes, None])
            indicators = np.arange(len(places))[:, None] == found[labels.codes]
            return np.where(labels.codes < 0, np.nan, indicators).T
        if len(labels.levels) and labels.levels.dtype.kind not in "biuf":
            raise ValueError(
                f"Column {plain(names[j])!r} holds labels, but held numbers in training. "
                "Give it the same type in both."
            )
        return np.asarray(np.append(labels.levels.astype(float), np.nan)[labels.codes, None])


def learn_one_hot(matrix: Matrix, max_levels: float = 0) -> OneHot:
    """Categorical columns of at most `max_levels` levels are kept."""
    levels, kept, sizes = {}, {}, np.zeros(matrix.shape[1], np.intp)
    for part in matrix.parts:
        sizes[index(part.columns)] = 1
        for j in map(int, part.columns if part.kind == "categorical" else ()):
            labels = _labels(part, j, matrix.rows)
            levels[j] = labels.levels.tolist()
            if 0 < len(levels[j]) <= max_levels:
                kept[j] = labels.ordered and not labels.numeric and labels.categories is None
            else:
                sizes[j] = len(levels[j])
    return OneHot(levels, np.repeat(np.arange(len(sizes)), sizes), kept)


def one_hot(matrix: Matrix) -> Encoded:
    """A matrix, coded by its own categories."""
    coding = learn_one_hot(matrix)
    return Encoded(coding.apply(matrix), coding.source_columns)


def _labels(part: Part, j: int, rows: int) -> Labels:
    if isinstance(part.source, Coded):
        return part.source.values[j]
    return read_labels(part.source.load(range(j, j + 1)), "X", rows)


def _stored(values: Any) -> Array:
    if issparse(values):
        values = (values if values.format in ("csr", "csc", "coo") else values.tocoo()).data
    return np.asarray(values)


def has_missing(values: Any) -> bool:
    """Whether a NumPy or sparse matrix holds a NaN."""
    return values.dtype.kind == "f" and bool(np.isnan(_stored(values).min(initial=0)))


@np.errstate(all="ignore")
def check_values(encoded: Encoded, names: Names) -> bool:
    """Refuse infinities, and say whether any value is missing. Finite data takes one pass."""
    values, stored = encoded.values, _stored(encoded.values)
    if stored.dtype.kind != "f" or np.isfinite(stored.sum()):
        return False
    if issparse(values):
        entries = values.tocoo()
        infinite = entries.col[np.isinf(entries.data)]
    else:
        extremes = np.fmin.reduce(values), np.fmax.reduce(values)
        infinite = np.flatnonzero(np.isinf(extremes).any(axis=0))
    if len(infinite):
        name = plain(names[encoded.source_columns[infinite.min()]])
        raise ValueError(f"Column {name!r} holds an infinity. Replace it with NaN or a number.")
    return has_missing(values)
