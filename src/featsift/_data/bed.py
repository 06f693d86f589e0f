"""A PLINK .bed file that `bed_reader.open_bed` has opened. bed-reader itself is never imported."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from .._kernels.jit import Array
from .._kernels.simd.layout import look_up_words
from .byte_blocks import USUAL_MISSING
from .capacity import check_memory

_HEADER = 3  # bytes before the first variant
_PAIRS = (np.arange(256)[:, None] >> np.arange(0, 8, 2)) & 3  # a byte holds four people's calls


def is_bed(X: Any) -> bool:
    return hasattr(type(X), "sid_count") and hasattr(X, "count_A1")


def variant_names(bed: Any) -> Array | None:
    return None if bed.sid is None else np.asarray(bed.sid, object)


class Genotypes:
    """Some variants of a file, which are not read until they are wanted. As an array they are
    float32, with NaN for missing calls.
    """

    dtype, ndim = np.dtype(np.int8), 2

    def __init__(self, file: "_LocalFile | _AnyFile", rows: int, variants: range | Array) -> None:
        self._file, self._variants, self.shape = file, variants, (rows, len(variants))

    @classmethod
    def of(cls, bed: Any) -> "Genotypes":
        local = isinstance(bed.location, Path) and bed.major == "SNP"
        return cls(_LocalFile(bed) if local else _AnyFile(bed), bed.iid_count, range(bed.sid_count))

    def __getitem__(self, index: tuple[slice, slice | Array]) -> "Genotypes":
        """Only ``[:, columns]``."""
        variants, columns = self._variants, index[1]
        chosen = variants[columns] if isinstance(columns, slice) else np.asarray(variants)[columns]
        return Genotypes(self._file, self.shape[0], chosen)

    def calls(self) -> Array:
        """Column-major int8, with the usual code for a missing call."""
        return self._file.read(np.asarray(self._variants))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        way_out = "Keep fewer variants first, with `FilterSelector`, which reads them in blocks."
        check_memory(6 * self.shape[0] * self.shape[1], "Loading X", way_out)
        calls = self.calls()
        return np.asarray(np.where(calls == USUAL_MISSING, np.float32(np.nan), calls), dtype)


class _LocalFile:
    """One variant follows another. bed-reader's own `read` holds the interpreter's lock, and takes
    three times as long as the scan itself.
    """

    def __init__(self, bed: Any) -> None:
        self._path, self._rows = bed.location.resolve(), int(bed.iid_count)
        self._size = -(-self._rows // 4)
        counts = [2, USUAL_MISSING, 1, 0] if bed.count_A1 else [0, USUAL_MISSING, 1, 2]
        self._words = np.array(counts, np.int8)[_PAIRS].view(np.int32).ravel()
        found, expected = os.path.getsize(self._path), _HEADER + self._size * bed.sid_count
        if found != expected:
            raise ValueError(
                f"{bed.location} has {found:,} bytes, but {self._rows:,} people and "
                f"{bed.sid_count:,} variants take {expected:,}. It is cut short, or its .fam and "
                ".bim files belong to another."
            )

    def read(self, variants: Array) -> Array:
        packed = np.empty((len(variants), self._size), np.uint8)
        firsts = np.flatnonzero(np.diff(variants, prepend=-2) != 1).tolist()
        with self._path.open("rb") as file:
            for first, stop in zip(firsts, [*firsts[1:], len(variants)], strict=False):
                file.seek(_HEADER + self._size * int(variants[first]))
                if file.readinto(packed[first:stop].data) != packed[first:stop].size:
                    raise OSError(f"{self._path} was cut short while it was being read.")
        return look_up_words(packed, self._words).view(np.int8)[:, : self._rows].T


class _AnyFile:
    """One behind a URL, or in the old layout, in which one person follows another."""

    def __init__(self, bed: Any) -> None:
        self._bed = bed

    def read(self, variants: Array) -> Array:
        return np.asarray(self._bed.read(np.s_[:, variants], "int8", num_threads=1))


def check_people(bed: Any, index: Any, name: str) -> None:
    """A pandas index that names people must follow the .fam file. One that counts rows is free."""
    if bed.iid is None or np.array_equal(index, np.arange(len(index))):
        return
    if not np.array_equal(index.get_level_values(-1).astype(str), bed.iid):
        raise ValueError(
            f"The index of {name} differs from the iid of X, so their rows may not belong "
            f"together. Align them with {name}.rename(index=str).reindex(X.iid), or pair them by "
            f"position with {name}.reset_index(drop=True)."
        )
