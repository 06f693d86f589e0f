"""Code a per-row argument as its distinct values and an index into them."""

from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._kernels.jit import Array

_TRUE = frozenset({True})


class Labels(NamedTuple):
    levels: Array  # the distinct values that occur, in order
    codes: Array  # each row's level, or -1 where it is missing
    numeric: bool
    ordered: bool  # whether "the greater label" means something
    incomplete: bool


def read_labels(given: Any, name: str, rows: int) -> Labels:
    if given is None:
        raise ValueError(f"This requires {name} to be passed, but the target {name} is None.")
    categories = None
    if not isinstance(given, np.ndarray | list):
        if nw.dependencies.is_into_dataframe(given) and given.shape[1] == 1:
            given = (
                given.iloc[:, 0]
                if hasattr(given, "iloc")
                else nw.from_native(given)[:, 0].to_native()
            )
        categories = _categories(given)
        if hasattr(getattr(given, "type", None), "index_type"):  # Arrow's would lose their nulls
            given = given.cast(given.type.value_type)
    values = as_array(given)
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
    return _in_order(labels, categories)


def as_array(given: Any) -> Array:
    values = np.asarray(given)
    if values.dtype.kind == "U" and isinstance(given, list | tuple):
        return np.array(given, object)  # or NumPy would turn NaN into the label "nan"
    return values


def _categories(given: Any) -> list[Any] | None:
    """An ordered type's categories; an empty list if they have no order; None for other types."""
    if hasattr(getattr(given, "dtype", None), "ordered"):  # pandas
        return given.dtype.categories.tolist() if given.dtype.ordered else []
    if hasattr(getattr(given, "type", None), "index_type"):  # Arrow
        whole = given.combine_chunks() if hasattr(given, "chunks") else given
        return whole.dictionary.to_pylist() if given.type.ordered else []
    dtype = getattr(nw.from_native(given, series_only=True, pass_through=True), "dtype", None)
    if isinstance(dtype, nw.Enum):
        return list(dtype.categories)
    return [] if isinstance(dtype, nw.Categorical) else None


def _in_order(labels: Labels, categories: list[Any] | None) -> Labels:
    if not categories:
        return labels
    places = {category: place for place, category in enumerate(categories)}
    order = np.argsort([places[level] for level in labels.levels.tolist()])
    codes = np.append(order.argsort(), -1)[labels.codes]
    return labels._replace(levels=labels.levels[order], codes=codes, ordered=True)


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
    return _in_order(labels, _categories(native))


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
        names = ", ".join(sorted(kind.__name__ for kind in kinds))
        raise ValueError(f"{name} mixes values of types {names}. Convert them to one type.")
    return objects
