"""Read tables whose columns differ in type: data frames, and arrays of strings or objects."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._kernels.jit import Array
from .blocks import plain
from .labels import Labels, as_array, read_labels, read_text
from .reader import ColumnKind
from .sources import COPIED_CELLS, Columns, Source, as_columns, by_width, index

_MANY_LEVELS = 20


class Part(NamedTuple):
    """Columns of one kind from one source."""

    kind: ColumnKind
    columns: Columns
    source: Source


def is_frame(X: Any) -> bool:
    return not isinstance(X, np.ndarray) and nw.dependencies.is_into_dataframe(X)


def column_names(X: Any) -> Array:
    """An array of objects, as names need be neither strings nor distinct."""
    names = X.column_names if hasattr(X, "column_names") else X.columns
    return np.fromiter(names, object, len(names))


def by_position(X: Any) -> Any:
    """A narwhals frame of the same data, with the columns named "0", "1" and so on."""
    names = [str(j) for j in range(X.shape[1])]
    if hasattr(X, "rename_columns"):
        return nw.from_native(X.rename_columns(names), eager_only=True)
    X = X.copy(deep=False) if hasattr(X, "iloc") else nw.to_native(X, pass_through=True).clone()
    X.columns = names
    return nw.from_native(X, eager_only=True)


def take_columns(X: Any, columns: Array) -> Any:
    """Of a frame or a matrix. A frame stays the same kind, with the same types."""
    if not is_frame(X):
        return X[:, columns]
    if hasattr(X, "iloc"):
        return X.iloc[:, columns]
    return X.select(columns.tolist()) if hasattr(X, "column_names") else X[:, columns.tolist()]


def take_rows(X: Any, rows: Array) -> Any:
    """Of a frame, a series, an array or a list."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if type(X).__module__.startswith("pyarrow"):
        return X.take(rows)
    return X[rows] if hasattr(X, "shape") else as_array(X)[rows]


class _Numbers(Source):
    """A frame's columns of one numeric or boolean type; `dtype` is set if they need converting."""

    def __init__(self, frame: Any, dtype: Any) -> None:
        self.values, self.dtype = frame, dtype

    def slabs(self, columns: Columns, cells: int) -> Iterator[Columns]:
        return by_width(columns, len(self.values), min(cells, COPIED_CELLS))

    def load(self, columns: Columns) -> Array:
        if hasattr(self.values, "iloc"):  # narwhals would visit each column, at 20 times the cost
            part = self.values.iloc[:, index(columns)]
            return np.asarray(
                part if self.dtype is None else part.to_numpy(self.dtype, na_value=np.nan)
            )
        part = self.values[:, list(columns) if isinstance(columns, range) else columns.tolist()]
        if self.dtype is not None:
            part = part.select(nw.all().cast(self.dtype))
        return np.asarray(part.to_numpy())


class Coded(Source):
    """Columns that were read as labels. They load as their numbers, or else as their codes."""

    coded = True

    def __init__(self, labels: dict[int, Labels], missing: float | None) -> None:
        self.values, self.missing = labels, missing

    def slabs(self, columns: Columns, cells: int) -> Iterator[Columns]:
        return by_width(columns, len(self.values[columns[0]].codes), min(cells, COPIED_CELLS))

    def load(self, columns: Columns) -> Array:
        def numbers(labels: Labels) -> Array:
            plain = labels.numeric or labels.levels.dtype == bool
            levels = labels.levels if plain else np.arange(len(labels.levels))
            if labels.levels.dtype.kind in "iuf":
                levels = np.where(labels.levels == self.missing, np.nan, levels)
            return np.asarray(np.append(levels, np.nan)[labels.codes])

        return np.array([numbers(self.values[j]) for j in columns]).T


def read_frame(
    X: Any, names: Array, declared: Array, missing: float | None
) -> tuple[list[Part], dict[int, str]]:
    """The parts, and why any other column cannot be tested. `declared` marks categorical ones."""
    numbers: dict[tuple[ColumnKind, Any], list[int]] = defaultdict(list)
    coded: dict[ColumnKind, list[int]] = defaultdict(list)
    labels: dict[int, Labels] = {}
    reasons: dict[int, str] = {}
    pandas = hasattr(X, "iloc")
    frame: Any = None
    if isinstance(X, np.ndarray):
        types = [object] * len(names)
    else:
        frame = None if pandas and _all_numbers(X) else by_position(X)
        types = X.dtypes if pandas else frame.schema.dtypes()
    for j, dtype in enumerate(types):
        if kind := _number_kind(dtype):
            numbers["categorical" if declared[j] else kind, dtype].append(j)
            continue
        column = X[:, j] if frame is None else frame.get_column(str(j))
        found = _read_column(column, repr(plain(names[j])), dtype, declared[j])
        if isinstance(found, str):
            reasons[j] = found
        else:
            kind, labels[j] = found
            coded[kind].append(j)
    parts = [
        Part(kind, as_columns(np.array(own)), _Numbers(X if pandas else frame, _conversion(dtype)))
        for (kind, dtype), own in numbers.items()
    ]
    parts += [
        Part(kind, as_columns(np.array(own)), Coded(labels, missing)) for kind, own in coded.items()
    ]
    return parts, reasons


def _read_column(
    column: Any, name: str, dtype: Any, declared: bool
) -> tuple[ColumnKind, Labels] | str:
    """The kind and labels of an array or series of no numeric type, or why it cannot be tested."""
    series = not isinstance(column, np.ndarray)
    categorical_type = series and column.dtype in (nw.Categorical, nw.Enum)
    if series and not categorical_type and column.dtype not in (nw.String, nw.Object):
        return "holds dates or times" if column.dtype.is_temporal() else f"has the type {dtype}"
    try:
        labels = read_text(column, name) if series else read_labels(column, name, len(column))
    except (TypeError, ValueError):
        return "holds values of mixed types"
    if labels.numeric and not categorical_type and not declared:
        return "numeric", labels
    if not declared and (reason := _objection(labels, categorical_type)):
        return reason
    return "boolean" if labels.levels.dtype == bool else "categorical", labels


def _all_numbers(X: Any) -> bool:
    return all(map(_number_kind, set(X.dtypes)))


def _number_kind(dtype: Any) -> ColumnKind | None:
    if isinstance(dtype, nw.dtypes.DType):
        return "boolean" if dtype == nw.Boolean else "numeric" if dtype.is_numeric() else None
    kind = (
        "f"
        if "decimal" in str(getattr(dtype, "pyarrow_dtype", ""))[:7]
        else getattr(dtype, "kind", "O")
    )
    return "boolean" if kind == "b" else "numeric" if kind in "iuf" else None


def _conversion(dtype: Any) -> Any:
    """The type to load as, where missing values or decimals would otherwise become objects."""
    if isinstance(dtype, nw.dtypes.DType):
        wide = dtype.is_decimal() or dtype in (nw.Int128, nw.UInt128)
        return nw.Float32 if dtype == nw.Boolean else nw.Float64 if wide else None
    narrow = getattr(dtype, "numpy_dtype", None) == np.float32
    return None if isinstance(dtype, np.dtype) else np.float32 if narrow else np.float64


def _objection(labels: Labels, categorical_type: bool) -> str:
    count, rows = len(labels.levels), int((labels.codes >= 0).sum())
    if labels.levels.dtype.kind not in "biufUS" and not categorical_type:
        kind = type(labels.levels[0])
        dated = hasattr(kind, "isoformat") or labels.levels.dtype.kind in "Mm"
        return "holds dates or times" if dated else f"holds values of the type {kind.__name__}"
    if count == rows > 2 or count > _MANY_LEVELS:
        sample = labels.levels[:: max(count // 200, 1)].tolist()
        if not categorical_type and sum(map(_reads_as_number, sample)) >= 0.9 * len(sample):
            return "holds numbers as strings; convert it to numbers"
        if 2 * count > rows:
            return f"is an identifier or free text, with {count:,} distinct values in {rows:,} rows"
    return ""


def _reads_as_number(text: str) -> bool:
    try:
        float(text.replace(",", "") if isinstance(text, str) else text)
    except ValueError:
        return False
    return True
