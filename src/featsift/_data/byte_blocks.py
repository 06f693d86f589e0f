"""A block of int8 values, such as genotypes."""

from collections.abc import Callable

import numpy as np

from .._kernels.jit import Array
from .._kernels.simd.layout import decode, to_panel
from .._kernels.sums.carriers import Columns, count_bytes
from .._kernels.sums.histograms import Histograms
from .._kernels.sums.moments import probe_ties
from .._lazy import lazy
from .blocks import Block, pick_columns
from .design import Design, stratified
from .header import Header, Names
from .summaries import Moments

USUAL_MISSING = -127  # bed-reader's code for a missing call
_PROBED_ROWS = 64  # genotypes all but surely tie among so many


class ByteBlock(Block):
    """A code may stand for missing values. Tables, histograms and regressions do not decode it."""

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

    def _take(self, columns: Names) -> Block:
        return ByteBlock(pick_columns(self._raw, columns), self.header.take(columns), self._missing)

    def coded(self) -> tuple[Array, float]:
        return (self.values, np.nan) if self._missing is None else (self._raw, self._missing)

    def in_range(self, summarise: Callable[[Block], Array]) -> Moments:
        return Moments(summarise(self))

    def by_column(self, columns: Array) -> Array:
        if "panel" in vars(self):
            return super().by_column(columns)
        values, code = self._take(columns).coded()
        return np.ascontiguousarray(np.where(values == code, np.nan, values).T)

    def histograms(self, columns: Array, design: Design | None = None) -> Histograms:
        if stratified(design):
            return super().histograms(columns, design)
        counts = count_bytes(Columns.of(*self._take(columns).coded()))
        if self._missing is not None:
            counts[:, self._missing + 128] = 0
        owners, values = counts.nonzero()
        starts = owners.searchsorted(np.arange(len(columns) + 1))
        return Histograms(starts, values - 128.0, counts[owners, values], np.arange(len(columns)))

    def may_tie(self, columns: Array) -> Array:
        """A tie in the first rows spares the decoding of the others."""
        if "panel" in vars(self):
            return super().may_tie(columns)
        head = self._raw[:_PROBED_ROWS, columns]
        tied = probe_ties(np.where(head == self._missing, np.nan, head), np.arange(len(columns)))
        if len(others := np.flatnonzero(~tied)):
            tied[others] = probe_ties(self.by_column(columns[others]).T, np.arange(len(others)))
        return tied

    def as_levels(self) -> Block:
        return self

    def _countable(self) -> tuple[Array, float | None]:
        self._raw = to_panel(self._raw)
        return self._raw, self._missing
