"""Code a per-row argument as its distinct values and an index into them."""

from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._kernels.jit import Array

_TRUE = frozenset({True})
EXACT_INTEGERS = 2**53  # float64 holds every whole number below this


class Labels(NamedTuple):
    levels: Array  # the distinct values that occur, in order
    codes: Array  # each row's level, or -1 where it is missing
    numeric: bool
    ordered: bool  # whether "the greater label" means something
    incomplete: bool
    categories: list[Any] | None = None  # as a categorical type without an order lists them

    @property
    def present(self) -> int:
        """How many rows have a label."""
        return int(np.count_nonzero(self.codes >= 0)) if self.incomplete else len(self.codes)

    def counts(self) -> Array:
        """How many rows each level has."""
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def without(self, dropped: Array) -> "Labels":
        """With the rows of the levels that a mask marks as missing."""
        if not dropped.any():
            return self
        codes = np.append(np.where(dropped, -1, (~dropped).cumsum() - 1), -1)[self.codes]
        return self._replace(levels=self.levels[~dropped], codes=codes, incomplete=True)

    def in_order(self, categories: list[Any]) -> "Labels":
        places = {category: place for place, category in enumerate(categories)}
        order = np.argsort([places[level] for level in self.levels.tolist()]).astype(np.intp)
        codes = np.append(order.argsort(), -1)[self.codes]
        return self._replace(levels=self.levels[order], codes=codes)


class MixedTypes(ValueError):
    """Its arguments are what holds the values, and an example of each type."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} mixes values of types {self.args[1]}. Convert them to one type, with "
            "None or NaN for no value."
        )


def read_labels(given: Any, name: str, rows: int) -> Labels:
    if given is None:
        raise ValueError(f"This requires {name} to be passed, but the target {name} is None.")
    categories, ordered = None, False
    if not isinstance(given, np.ndarray | list):
        if nw.dependencies.is_into_dataframe(given) and given.shape[1] == 1:
            given = (
                given.iloc[:, 0]
                if hasattr(given, "iloc")
                else nw.from_native(given)[:, 0].to_native()
            )
        categories, ordered = _categories(given)
        if hasattr(getattr(given, "type", None), "index_type"):  # Arrow's would lose their nulls
            given = given.cast(given.type.value_type)
    values = as_array(given)
    if _lost_digits(given, values):
        values = _as_objects(given)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(f"{name} must have one value per row, but its shape is {values.shape}.")
    if len(values) != rows:
        raise ValueError(f"X has {rows} rows but {name} has {len(values)}; they must match.")
    if values.dtype.kind == "T":
        values = values.astype(object)
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} holds complex numbers.")

    absent = _absent(values)
    if isinstance(given, np.ma.MaskedArray):
        absent |= np.ma.getmaskarray(given).ravel()
    incomplete = bool(np.count_nonzero(absent))
    present = values[~absent] if incomplete else values
    if present.dtype == object:
        present = _narrow(present, name)
    ascending = np.sort(present)
    first = np.empty(len(present), bool)
    first[:1] = True
    first[1:] = ascending[1:] != ascending[:-1]
    levels = ascending[first]
    codes = levels.searchsorted(present)
    if incomplete:
        codes, found = np.full(rows, -1), codes
        codes[~absent] = found
    kind = levels.dtype.kind
    labels = Labels(levels, codes, kind in "iuf" and categories is None, kind in "biuf", incomplete)
    return labels if categories is None else _with_categories(labels, categories, ordered)


def as_array(given: Any) -> Array:
    values = np.asarray(given)
    if values.dtype.kind == "U" and isinstance(given, list | tuple):
        return np.array(given, object)  # or NumPy would turn NaN into the label "nan"
    return values


def _lost_digits(given: Any, values: Array) -> bool:
    """Whether NumPy may have rounded large integers, to hold NaN for a null among them."""
    if isinstance(given, np.ndarray) or values.dtype != np.float64 or not values.size:
        return False
    return bool(np.isnan(values.min()) and np.fmax.reduce(abs(values), None) >= EXACT_INTEGERS)


def _as_objects(given: Any) -> Array:
    """Of a list, or of a pandas, Polars or Arrow series."""
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(given, method):
            return np.array(getattr(given, method)(), object)
    return np.array(given, object)


def _categories(given: Any) -> tuple[list[Any] | None, bool]:
    """A categorical type's categories (none if it lists none), and whether they have an order.
    None for other types.
    """
    if hasattr(getattr(given, "dtype", None), "ordered"):  # pandas
        return given.dtype.categories.tolist(), bool(given.dtype.ordered)
    if hasattr(getattr(given, "type", None), "index_type"):  # Arrow
        whole = given.combine_chunks() if hasattr(given, "chunks") else given
        return whole.dictionary.to_pylist(), given.type.ordered
    dtype = getattr(nw.from_native(given, series_only=True, pass_through=True), "dtype", None)
    if isinstance(dtype, nw.Enum):
        return list(dtype.categories), True
    return [] if isinstance(dtype, nw.Categorical) else None, False


def _with_categories(labels: Labels, categories: list[Any] | None, ordered: bool) -> Labels:
    if ordered and categories:
        return labels.in_order(categories)._replace(ordered=True)
    return labels._replace(categories=categories)


def read_text(series: Any, name: str) -> Labels:
    """`read_labels` for a narwhals series of strings or objects, without an object per row."""
    native = series.to_native()
    if series.implementation.is_pandas_like():
        codes, distinct = native.factorize()
    elif series.dtype == nw.Object:
        codes, distinct = np.arange(len(series)), np.fromiter(series.to_list(), object)
    else:
        coded = hasattr(getattr(native, "type", None), "index_type")
        text = (
            nw.from_native(native.cast(native.type.value_type), series_only=True)
            if coded
            else series.cast(nw.String)
        )
        distinct = text.drop_nulls().unique().sort().to_list()
        codes = text.rank("dense").fill_null(0).to_numpy().astype(np.intp) - 1
    labels = read_labels(np.asarray(distinct, object), name, len(distinct))
    codes = np.append(labels.codes, -1)[codes]
    labels = labels._replace(codes=codes, incomplete=bool((codes < 0).any()))
    return _with_categories(labels, *_categories(native))


def _absent(values: Array) -> Array:
    if values.dtype != object:
        return np.asarray(values != values)
    # pandas' NA is neither equal nor unequal to itself.
    return np.array([v is None or (v == v) not in _TRUE for v in values], bool)


def _narrow(objects: Array, name: str) -> Array:
    kinds = set(map(type, objects))
    if all(issubclass(kind, str) for kind in kinds):
        return objects.astype(str)
    if all(issubclass(kind, Real | np.bool_) for kind in kinds):
        return np.array(objects.tolist())
    if all(issubclass(kind, Real | Decimal) for kind in kinds):
        return objects.astype(np.float64)
    if len(kinds) > 1:
        examples = {type(value).__name__: value for value in objects[::-1]}
        named = ", ".join(f"{kind} such as {value!r}" for kind, value in sorted(examples.items()))
        raise MixedTypes(name, named)
    return objects
