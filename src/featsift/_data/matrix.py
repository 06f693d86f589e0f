"""Read X, whatever holds it: check it, and group its columns by kind."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from os import PathLike
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._kernels.jit import Array
from .bed import Genotypes, check_people, is_bed, variant_names
from .byte_blocks import USUAL_MISSING
from .frames import HARMLESS, Part, column_names, index_columns, is_frame, read_frame, take_columns
from .header import ColumnKind, Header, Names, pick
from .labels import as_array
from .sources import (
    BedFile,
    Chunked,
    Source,
    Stored,
    StoredCompressed,
    as_columns,
    is_dask,
    sparse_source,
)
from .spills import DenseSpill, SparseSpill, has_row_chunks

_LARGE_MAP = 2**30  # bytes; a larger memory map is read in slabs, like a store on disk


@dataclass(eq=False)
class Matrix:
    rows: int
    names: Names
    parts: list[Part]
    missing: float | None = None
    reasons: dict[int, str] = field(default_factory=dict)  # why a column is in no part

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, len(self.names)

    def close(self) -> None:
        """Remove any temporary copy. A prompt keeps the last traceback, and so would keep that."""
        for part in self.parts:
            part.source.close()

    def header(self, columns: Names, kind: ColumnKind, reused: bool = False) -> Header:
        return Header(pick(self.names, columns), columns, kind, reused)

    def unreadable(self) -> dict[int, str]:
        """The `reasons` of the columns that hold data, which is not of a kind that can be used."""
        return {j: reason for j, reason in self.reasons.items() if reason not in HARMLESS}


def is_annotated(X: Any) -> bool:
    """Whether X is an AnnData, or the `raw` of one."""
    return not isinstance(X, np.ndarray) and hasattr(type(X), "obs_names")


def per_row(X: Any, given: Any, name: str) -> Any:
    """An argument with a value per row, looked up in `obs` if it is a name, its index checked."""
    if given is None or isinstance(given, np.ndarray):
        return given
    given = _loaded(given)
    if is_frame(given) and (stored := index_columns(given)):
        return take_columns(given, np.delete(np.arange(given.shape[1]), stored))
    if is_annotated(X):
        listed = isinstance(given, list) and len(given) != X.n_obs
        if isinstance(given, str) or (listed and all(isinstance(key, str) for key in given)):
            return _from_obs(X, given, name)
    elif isinstance(given, str):
        raise ValueError(f"{name} can name a column only of an AnnData's obs. Pass its values.")
    if is_bed(X) and hasattr(given, "iloc"):
        check_people(X, given.index, name)
    rows = X.obs_names if is_annotated(X) else X.index if hasattr(X, "iloc") else None
    comparable = rows is not None and hasattr(given, "iloc") and len(given) == len(rows)
    if comparable and not given.index.equals(rows):
        raise ValueError(
            f"The index of {name} differs from that of X, so their rows may not belong together. "
            f"Align them with {name}.loc[X.index], or pair them by position with {name}.to_numpy()."
        )
    return given


def _from_obs(X: Any, keys: str | list[str], name: str) -> Any:
    obs = X.obs if hasattr(X, "obs") else X._adata.obs  # `raw` has no public way to its rows' data
    if absent := [key for key in np.atleast_1d(keys).tolist() if key not in obs]:
        raise ValueError(f"{name} names {absent[0]!r}, but obs has {list(obs.columns)}.")
    return _loaded(obs[keys])


def _loaded(given: Any) -> Any:
    """Columns of a lazily read `obs` as pandas has them. Anything else is left as it is."""
    if hasattr(given, "to_memory"):
        return given.to_memory()
    if hasattr(given, "coords") and given.ndim == 1:  # xarray
        return given.compute().to_series().array
    return given


def read_matrix(
    X: Any,
    categorical: Sequence[Any] | None = None,
    missing: Any = None,
    layer: str | None = None,
    names: Any = None,
) -> Matrix:
    if missing is not None and not isinstance(missing, Real):
        raise ValueError(f"missing must be the number that stands for no value, not {missing!r}.")
    code = None if missing is None or missing != missing else np.asarray(missing).item()
    if is_bed(X) and code not in (None, USUAL_MISSING):
        raise ValueError("A .bed file marks its own missing calls. Leave missing out.")
    X, labels = unpack(X, layer)
    frame = is_frame(X)
    if not (frame or issparse(X) or (hasattr(X, "dtype") and hasattr(X, "__getitem__"))):
        X = as_array(X)
    _check_shape(tuple(X.shape))
    if not frame and not isinstance(X.dtype, np.dtype):  # a tensor of some other library
        X = np.asarray(X)
    rows, width = X.shape
    if names is None:
        names = column_names(X) if frame else range(width) if labels is None else labels
    elif frame or labels is not None:
        raise ValueError("X has names for its columns already. Leave feature_names out.")
    elif (names := np.asarray(names, object)).shape != (width,):
        raise ValueError(f"X has {width} columns, but feature_names has the shape {names.shape}.")
    declared = None if categorical is None else column_mask(categorical, names, "categorical")
    if not frame and X.dtype == object and not any(isinstance(v, str) for v in X.flat):
        try:
            X = X.astype(np.float64)
        except TypeError:  # dates and pandas' NA are read column by column
            if any(isinstance(value, dict | list | set) for value in X.flat):
                raise
    if frame or X.dtype.kind in "OUST":
        marks = np.zeros(width, bool) if declared is None else declared
        parts, reasons = read_frame(X if frame else np.asarray(X), np.asarray(names), marks, code)
        return Matrix(rows, names, parts, code, reasons)
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported: X holds complex numbers.")
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X has the type {X.dtype}. Convert it to numbers.")
    source = _source(X)
    if declared is None or X.dtype == bool:
        parts = [Part("boolean" if X.dtype == bool else "numeric", range(width), source)]
    else:
        parts = [
            Part(
                "categorical" if flag else "numeric",
                as_columns(np.flatnonzero(declared == flag)),
                source,
            )
            for flag in np.unique(declared)
        ]
    return Matrix(rows, names, parts, code)


def unpack(X: Any, layer: str | None) -> tuple[Any, Array | None]:
    if not is_annotated(X):
        if layer is not None:
            raise ValueError("layer applies only to an AnnData. Leave it out.")
        dask_frame = hasattr(type(X), "npartitions") and hasattr(X, "columns")
        if dask_frame or hasattr(type(X), "collect"):
            raise ValueError("X is a lazy frame. Collect it, or pass a Dask array.")
        if isinstance(X, str | PathLike):
            raise ValueError(
                "X is a file's name. Open it first: a PLINK file with `bed_reader.open_bed`."
            )
        if is_bed(X):
            return Genotypes.of(X), variant_names(X)
        return X, None
    layers = getattr(X, "layers", {})  # `raw` has none
    if layer is not None and layer not in layers:
        raise ValueError(f"X has no layer {layer!r}. Its layers are {list(layers)}.")
    values = X.X if layer is None else layers[layer]
    if values is None:
        raise ValueError(f"This AnnData has no X. Pass layer=, one of {list(layers)}.")
    return values, np.asarray(X.var_names, object)


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X must be a matrix of rows by columns, but its shape is {shape}. "
            "Reshape your data: X.reshape(-1, 1) makes a single column."
        )
    if 0 in shape:
        what = "sample(s)" if not shape[0] else "feature(s)"
        raise ValueError(
            f"X is empty: it has 0 {what} (shape={shape}) while a minimum of 1 is required."
        )
    if any(size != size for size in shape):
        raise ValueError("The size of X is unknown. Call X.compute_chunk_sizes() first.")


def _source(X: Any) -> Source:
    if isinstance(X, Genotypes):
        return BedFile(X)
    if isinstance(X, np.memmap) and X.nbytes > _LARGE_MAP:
        return DenseSpill(X) if has_row_chunks(X) else Stored(X)
    if isinstance(X, np.ndarray):
        return Source(X if isinstance(X, np.ma.MaskedArray) else np.asarray(X))
    if issparse(X):
        return sparse_source(X)
    if hasattr(X, "coords"):  # xarray
        return _source(X.data)
    if hasattr(X, "group") and hasattr(X, "format"):  # AnnData's sparse matrices on disk
        return StoredCompressed(X) if X.format == "csc" else SparseSpill(X)
    if has_row_chunks(X):
        return SparseSpill(X) if is_dask(X) and issparse(X._meta) else DenseSpill(X)
    return Chunked(X) if is_dask(X) else Stored(X)


def column_mask(given: Any, names: Names, argument: str) -> Array:
    """Which columns are meant by names, by positions or by a boolean mask."""
    items = [given] if isinstance(given, str | Integral) else list(given)
    if len(items) == len(names) and all(isinstance(item, bool | np.bool_) for item in items):
        return np.array(items)
    mask = np.zeros(len(names), bool)
    places: dict[Any, list[int]] = {}
    if not isinstance(names, range):
        for j, name in enumerate(names):
            places.setdefault(name, []).append(j)
    for item in items:
        if isinstance(item, bool | np.bool_):
            raise ValueError(f"A mask for {argument} needs {len(names)} entries, not {len(items)}.")
        if item in places:
            mask[places[item]] = True
        elif isinstance(item, Integral) and -len(names) <= int(item) < len(names):
            mask[int(item)] = True
        else:
            raise ValueError(
                f"{argument} lists {item!r}, which is none of X's {len(names)} columns."
            )
    return mask
