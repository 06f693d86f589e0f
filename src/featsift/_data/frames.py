"""Read tables whose columns differ in type: data frames, and arrays of strings or objects."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._kernels.jit import Array
from .bed import Genotypes, is_bed
from .header import ColumnKind, plain
from .labels import EXACT_INTEGERS, Labels, MixedTypes, as_array, read_labels, read_text
from .sources import COPIED_CELLS, Columns, Source, as_columns, by_width, index
from .strays import numbers_as_strings, placeholders, reads_as_number

_MANY_LEVELS = 20  # with more, a column of text may be numbers or identifiers
# Why a column is untested though nothing is wrong with it, so that no statistic refuses the frame.
NO_VALUES, STORED_INDEX = HARMLESS = "has no values", "is the index of a pandas frame"
_INDEX_NAME = re.compile(r"__index_level_\d+__")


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


def index_columns(X: Any) -> list[int]:
    """The places of the columns in which an Arrow or Polars table keeps a pandas index."""
    if isinstance(X, np.ndarray) or hasattr(X, "iloc"):
        return []
    stored = X.schema.pandas_metadata if hasattr(X, "column_names") else None
    listed = stored["index_columns"] if stored else []
    return [j for j, n in enumerate(column_names(X)) if n in listed or _INDEX_NAME.fullmatch(n)]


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
    if is_bed(X):
        return np.asarray(Genotypes.of(X)[:, columns])
    if not is_frame(X):
        return X[:, columns]
    if hasattr(X, "iloc"):
        return X.iloc[:, columns]
    return X.select(columns.tolist()) if hasattr(X, "column_names") else X[:, columns.tolist()]


def each_column(X: Any) -> list[Any]:
    """Of a frame or a matrix, each with its own type."""
    if is_frame(X):
        return [take_columns(X, np.array([j])) for j in range(X.shape[1])]
    return list((X if isinstance(X, np.ndarray) else as_array(X)).T)


def take_rows(X: Any, rows: Array) -> Any:
    """Of a frame, a series, an array or a list."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if type(X).__module__.startswith("pyarrow"):
        return X.take(rows)
    return X[rows] if hasattr(X, "shape") else as_array(X)[rows]


class _Numbers(Source):
    """A frame's columns of one numeric or boolean type."""

    def __init__(self, frame: Any, dtype: Any) -> None:
        self.values, self.dtype, self.integers = frame, _conversion(dtype), _wide_integers(dtype)

    def slabs(self, columns: Columns, cells: int) -> Iterator[Columns]:
        return by_width(columns, len(self.values), min(cells, COPIED_CELLS))

    def load(self, columns: Columns) -> Array:
        """Integers that float64 would round come as a masked array."""
        if hasattr(self.values, "iloc"):  # narwhals would visit each column, at 20 times the cost
            part = self.values.iloc[:, index(columns)]
            values = np.asarray(
                part if self.dtype is None else part.to_numpy(self.dtype, na_value=np.nan)
            )
            if not self._rounded(values):
                return values
            exact = part.fillna(0).to_numpy(self.integers)
        else:
            part = self.values[:, list(columns) if isinstance(columns, range) else columns.tolist()]
            if self.dtype is not None:
                part = part.select(nw.all().cast(self.dtype))
            if not self._rounded(values := np.asarray(part.to_numpy())):
                return values
            exact = part.select(nw.all().fill_null(0)).to_numpy()
        return np.ma.array(exact, mask=np.isnan(values))

    def _rounded(self, values: Array) -> bool:
        if self.integers is None or values.dtype.kind != "f":
            return False
        return bool(np.fmax.reduce(abs(values), None) >= EXACT_INTEGERS)


class Coded(Source):
    """Columns that were read as labels. They load as their numbers, or else as their codes."""

    coded = True

    def __init__(self, labels: dict[int, Labels], missing: float | None) -> None:
        self.values, self.missing = labels, missing

    def slabs(self, columns: Columns, cells: int) -> Iterator[Columns]:
        return by_width(columns, len(self.values[columns[0]].codes), min(cells, COPIED_CELLS))

    def load(self, columns: Columns) -> Array:
        """Codes come in the narrowest type, and masked where they are missing."""
        wanted = [self.values[j] for j in columns]
        if all(map(self._loads_as_codes, wanted)):
            narrow = np.min_scalar_type(-max(len(labels.levels) for labels in wanted))
            codes = np.array([labels.codes for labels in wanted], narrow).T
            incomplete = any(labels.incomplete for labels in wanted)
            return np.ma.array(codes, mask=codes < 0) if incomplete else codes

        def numbers(labels: Labels) -> Array:
            levels = labels.levels if _is_plain(labels) else np.arange(len(labels.levels))
            if labels.levels.dtype.kind in "iuf":
                levels = np.where(labels.levels == self.missing, np.nan, levels)
            return np.asarray(np.append(levels, np.nan)[labels.codes])

        return np.array([numbers(labels) for labels in wanted]).T

    def _loads_as_codes(self, labels: Labels) -> bool:
        holds_code = labels.levels.dtype.kind in "iuf" and (labels.levels == self.missing).any()
        return not (_is_plain(labels) or holds_code)


def _is_plain(labels: Labels) -> bool:
    return bool(labels.numeric or labels.levels.dtype == bool)


def read_frame(
    X: Any, names: Array, declared: Array, missing: float | None
) -> tuple[list[Part], dict[int, str]]:
    """The parts, and why any other column cannot be tested. `declared` marks categorical ones."""
    numbers: dict[tuple[ColumnKind, Any], list[int]] = defaultdict(list)
    coded: dict[ColumnKind, list[int]] = defaultdict(list)
    labels: dict[int, Labels] = {}
    reasons = {j: STORED_INDEX for j in index_columns(X) if not declared[j]}
    pandas = hasattr(X, "iloc")
    frame: Any = None
    if isinstance(X, np.ndarray):
        types = [object] * len(names)
    else:
        frame = None if pandas and _all_numbers(X) else by_position(X)
        types = X.dtypes if pandas else frame.schema.dtypes()
    for j, dtype in enumerate(types):
        if j in reasons:
            continue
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
        Part(kind, as_columns(np.array(places)), _Numbers(X if pandas else frame, dtype))
        for (kind, dtype), places in numbers.items()
    ]
    parts += [
        Part(kind, as_columns(np.array(places)), Coded(labels, missing))
        for kind, places in coded.items()
    ]
    return parts, reasons


def _read_column(
    column: Any, name: str, dtype: Any, declared: bool
) -> tuple[ColumnKind, Labels] | str:
    """The kind and labels of an array or series of no numeric type, or why it cannot be tested."""
    series = not isinstance(column, np.ndarray)
    categorical_type = series and column.dtype in (nw.Categorical, nw.Enum)
    if series and not categorical_type and column.dtype not in (nw.String, nw.Object):
        if column.is_null().all():  # Polars and Arrow have a type for that
            return NO_VALUES
        return "holds dates or times" if column.dtype.is_temporal() else f"has the type {dtype}"
    try:
        labels = (
            read_text(column.to_native(), name)
            if series
            else read_labels(column, name, len(column))
        )
    except MixedTypes as error:
        return f"holds values of mixed types: {error.args[1]}"
    except (TypeError, ValueError):
        return "holds values of mixed types"
    if not len(labels.levels):
        return NO_VALUES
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
    decimal = str(getattr(dtype, "pyarrow_dtype", "")).startswith("decimal")
    kind = "f" if decimal else getattr(dtype, "kind", "O")
    return "boolean" if kind == "b" else "numeric" if kind in "iuf" else None


def _conversion(dtype: Any) -> Any:
    """The type to load as, where missing values or decimals would otherwise become objects."""
    if isinstance(dtype, nw.dtypes.DType):
        wide = dtype.is_decimal() or dtype in (nw.Int128, nw.UInt128)
        return nw.Float32 if dtype == nw.Boolean else nw.Float64 if wide else None
    narrow = getattr(dtype, "numpy_dtype", None) == np.float32
    return None if isinstance(dtype, np.dtype) else np.float32 if narrow else np.float64


def _wide_integers(dtype: Any) -> Any:
    """NumPy's type for a column of 64-bit integers; None for any other."""
    if isinstance(dtype, nw.dtypes.DType):
        return np.int64 if dtype == nw.Int64 else np.uint64 if dtype == nw.UInt64 else None
    dtype = getattr(dtype, "numpy_dtype", None)
    return dtype if dtype is not None and dtype.kind in "iu" and dtype.itemsize == 8 else None


def _objection(labels: Labels, categorical_type: bool) -> str:
    count, rows = len(labels.levels), labels.present
    if labels.levels.dtype.kind not in "biufUS" and not categorical_type:
        kind = type(labels.levels[0])
        dated = hasattr(kind, "isoformat") or labels.levels.dtype.kind in "Mm"
        return "holds dates or times" if dated else f"holds values of the type {kind.__name__}"
    text = labels.levels.dtype.kind in "US" and not categorical_type
    if count == rows > 2 or count > _MANY_LEVELS:
        if not categorical_type and (problem := numbers_as_strings(labels.levels)):
            return f"{problem}; convert it to numbers"
        if 2 * count > rows:
            return f"is an identifier or free text, with {count:,} distinct values in {rows:,} rows"
    if text and (gaps := placeholders(labels)):
        others = [level for level in labels.levels.astype(object) if level not in gaps]
        if len(others) > 1 and all(map(reads_as_number, others)):
            return f"holds numbers as strings, and {gaps[0]!r}; convert it to numbers"
    return ""
