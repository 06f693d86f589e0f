"""Code a per-row argument as its distinct values and an index into them."""

import itertools
from collections import defaultdict
from collections.abc import Hashable
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._kernels.jit import Array
from .._kernels.sums.codes import number_items, used_codes

_TRUE = frozenset({True})
_MANY_ROWS = 2**12  # fewer are sorted sooner than a kernel is loaded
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
        if (order[1:] > order[:-1]).all():
            return self
        codes = np.append(order.argsort(), -1).astype(self.codes.dtype).take(self.codes)
        return self._replace(levels=self.levels[order], codes=codes)


class MixedTypes(ValueError):
    """Its arguments are what holds the values, and an example of each type."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} mixes values of types {self.args[1]}. Convert them to one type, with "
            "None or NaN for no value."
        )


def read_labels(given: Any, name: str, rows: int) -> Labels:
    """The codes are `intp`."""
    if given is None:
        raise ValueError(f"This requires {name} to be passed, but the target {name} is None.")
    plain = isinstance(given, np.ndarray | list)
    if not plain and nw.dependencies.is_into_dataframe(given) and given.shape[1] == 1:
        given = (
            given.iloc[:, 0] if hasattr(given, "iloc") else nw.from_native(given)[:, 0].to_native()
        )
    labels = _read_values(given, name) if plain or not _is_text(given) else read_text(given, name)
    if len(labels.codes) != rows:
        raise ValueError(f"X has {rows} rows but {name} has {len(labels.codes)}; they must match.")
    return labels._replace(codes=labels.codes.astype(np.intp, copy=False))


def _read_values(given: Any, name: str) -> Labels:
    values = as_array(given)
    if _lost_digits(given, values):
        values = _as_objects(given)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(f"{name} must have one value per row, but its shape is {values.shape}.")
    if values.dtype.kind == "T":
        values = values.astype(object)
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} holds complex numbers.")
    masked = np.ma.getmaskarray(given).ravel() if isinstance(given, np.ma.MaskedArray) else None
    if len(values) < _MANY_ROWS or (found := _factorised(values)) is None:
        return _by_sorting(values, name, masked)
    distinct, codes = found
    return _from_codes(distinct, codes if masked is None else np.where(masked, -1, codes), name)


def _by_sorting(values: Array, name: str, masked: Array | None = None) -> Labels:
    absent = _absent(values) if masked is None else _absent(values) | masked
    incomplete = bool(np.count_nonzero(absent))
    present = values[~absent] if incomplete else values
    if present.dtype == object:
        present = _narrow(present, name)
    ascending = present[order := present.argsort()]
    first = np.empty(len(present), bool)
    first[:1] = True
    first[1:] = ascending[1:] != ascending[:-1]
    levels, codes = ascending[first], np.full(len(values), -1)
    codes[np.flatnonzero(~absent)[order] if incomplete else order] = first.cumsum() - 1
    kind = levels.dtype.kind
    return Labels(levels, codes, kind in "iuf", kind in "biuf", incomplete)


def _factorised(values: Array) -> tuple[Array, Array] | None:
    """A few values, and each row's place among them; None if sorting would be as fast."""
    if values.dtype == bool:
        return np.array([False, True]), values.astype(np.int8)
    if values.dtype.kind in "iu":
        low, high = values.min(), values.max()
        if (count := int(high) - int(low) + 1) <= min(len(values) // 8, np.iinfo(values.dtype).max):
            codes = (values - low).astype(np.intp, copy=False)
            return low + np.arange(count, dtype=values.dtype), codes
    if values.dtype == object:
        items = values.tolist()
        if not all(issubclass(kind, Hashable) for kind in set(map(type, items))):
            return None
        places: dict[Any, int] = defaultdict(itertools.count().__next__)
        codes = np.fromiter(map(places.__getitem__, items), np.intp, len(items))
        return np.fromiter(places, object), codes
    found = None if values.itemsize % 4 else number_items(values)
    return found and (values[found[0]], found[1])


def _from_codes(distinct: Array, codes: Array, name: str) -> Labels:
    """Of ``distinct[codes]``, where -1 is missing. Codes keep their type, and perhaps memory."""
    used = used_codes(codes, len(distinct))
    labels = _by_sorting(distinct, name, ~used[:-1])
    if (labels.codes != np.arange(len(distinct)))[used[:-1]].any():
        codes = np.append(labels.codes, -1).astype(codes.dtype).take(codes)
    incomplete = bool(used[-1] or (labels.codes[used[:-1]] < 0).any())
    return labels._replace(codes=codes, incomplete=incomplete)


def as_array(given: Any) -> Array:
    if isinstance(given, list) and given and isinstance(given[0], str):
        return np.array(given, object)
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


def has_pandas_categories(given: Any) -> bool:
    """Whether it is a series, an index or an array of pandas' categorical type."""
    return hasattr(getattr(given, "dtype", None), "ordered")


def _is_text(given: Any) -> bool:
    """Whether it is a pandas, Polars or Arrow column of strings or categories."""
    if has_pandas_categories(given):
        return True
    if hasattr(given, "dictionary_encode"):
        return hasattr(given.type, "index_type") or given.type in ("string", "large_string")
    dtype = getattr(nw.from_native(given, series_only=True, pass_through=True), "dtype", None)
    return dtype in (nw.String, nw.Categorical, nw.Enum)


def read_text(given: Any, name: str) -> Labels:
    """Of a pandas, Polars or Arrow column of strings, categories or objects, without an object per
    row. The codes may be narrow, and the user's own.
    """
    categories: list[Any] | None = None  # a categorical type's; empty if it lists none
    ordered = False
    if has_pandas_categories(given):
        given = getattr(given, "array", given)
        categories, ordered = given.categories.tolist(), bool(given.ordered)
        distinct, codes = categories, given.codes
    elif hasattr(given, "factorize"):
        codes, distinct = given.factorize()
    elif hasattr(given, "dictionary_encode"):
        coded = given.cast("large_string") if given.type == "string_view" else given
        coded = coded.dictionary_encode()
        coded = coded.combine_chunks() if hasattr(coded, "chunks") else coded
        distinct, codes = coded.dictionary.to_pylist(), coded.indices.cast("int32").fill_null(-1)
        if hasattr(given.type, "index_type"):
            categories, ordered = distinct, given.type.ordered
    elif (series := nw.from_native(given, series_only=True)).dtype == nw.Object:
        return _read_values(np.fromiter(series.to_list(), object), name)
    else:
        if ordered := isinstance(series.dtype, nw.Enum):
            distinct = categories = list(series.dtype.categories)
        else:
            categories = [] if series.dtype == nw.Categorical else None
            distinct = sorted(series.unique().drop_nulls().to_list())
            series = series.cast(nw.Enum(distinct or [""]))  # narwhals 2.0 refuses an empty one
        codes = series.to_native().to_physical().cast(int).fill_null(-1)
    labels = _from_codes(np.fromiter(distinct, object), np.asarray(codes), name)
    if categories is None:
        return labels
    if ordered and categories:
        return labels.in_order(categories)._replace(numeric=False, ordered=True)
    return labels._replace(numeric=False, categories=categories)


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
