"""A block of int8 values, such as genotypes."""

import numpy as np

from .._kernels.jit import Array
from .._kernels.simd.layout import decode, to_panel
from .._lazy import lazy
from .blocks import Block, Header, copy_columns

USUAL_MISSING = -127


class ByteBlock(Block):
    """A code may stand for missing values. Tables are counted without decoding it."""

    def __init__(self, raw: Array, header: Header, missing: int | None) -> None:
        self._raw, self._missing = raw, missing
        self._describe(header)

    @lazy
    def values(self) -> Array:
        if self._missing is not None:
            return decode(self._countable()[0], self._missing)
        self.refuse_undeclared_code()
        return self._raw

    def refuse_undeclared_code(self) -> None:
        if self._raw.min() != USUAL_MISSING:
            return
        coded = self._raw == USUAL_MISSING
        genotypes = coded.any(axis=0) & (coded | (self._raw.view(np.uint8) <= 2)).all(axis=0)
        if genotypes.any():
            raise self.refuse(
                int(genotypes.argmax()),
                f"holds {USUAL_MISSING} among the genotypes 0, 1 and 2. If that means missing, "
                f"pass missing={USUAL_MISSING} or, where there is no such argument, "
                f"np.ma.masked_equal(X, {USUAL_MISSING}). If not, convert X to int16.",
            )

    def _take(self, columns: Array) -> Block:
        return ByteBlock(copy_columns(self._raw, columns), self.header.take(columns), self._missing)

    def coded(self) -> tuple[Array, float]:
        return (self.values, np.nan) if self._missing is None else (self._raw, self._missing)

    def as_levels(self) -> Block:
        return self

    def _countable(self) -> tuple[Array, float | None]:
        self._raw = to_panel(self._raw)
        return self._raw, self._missing
