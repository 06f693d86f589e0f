"""A block is some columns of X. It works out the summaries that statistics ask for."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._kernels.jit import Array
from .._kernels.ranks.columns import rank_columns, rank_exactly, rank_moments
from .._kernels.simd.layout import some_columns, to_panel
from .._kernels.sums.finish import find_extremes
from .._kernels.sums.moments import class_moments
from .._kernels.sums.pairs import level_moments, paired_rank_sums, paired_sums
from .._kernels.sums.tables import count_levels
from .._kernels.tails.null_shapes import Sample
from .._lazy import lazy
from .._null.sound import sample_of_rows
from .labels import EXACT_INTEGERS
from .outcome import Outcome
from .summaries import Moments, Products, Tables
from .tabulation import guess_levels, tables_of_codes, tables_of_levels

Names = range | Array
KERNEL_DTYPES = (np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.int8), np.dtype(bool))
_TILE_CELLS = 2**18
TABLE_CELLS = 2**21


def plain(name: Any) -> Any:
    """A name as it should appear in a message."""
    return name.item() if isinstance(name, np.generic) else name


class Block:
    """Some columns of X, for the rows that have an outcome.

    Attributes
    ----------
    values : ndarray of shape (rows, columns)
        NaN marks a missing value. This may be the user's own memory: do not write to it.
    names : sequence
        The columns' names or indices in X.
    positions : range or ndarray
        Their places in X. Blocks that are derived from others do not have this, nor `kind`.
    kind : {"numeric", "categorical", "boolean"}
    """

    positions: Names
    kind: str
    keeps_ranks = True  # if not, only their sums are expected to be wanted
    whole: "Block | None" = None  # the means of all rows, if these are evened means of subjects

    def __init__(self, values: Array, names: Names) -> None:
        self.values, self.names = values, names

    @property
    def width(self) -> int:
        return len(self.names)

    def refuse(self, column: int, problem: str) -> ValueError:
        """The error to raise about one column."""
        return ValueError(f"Column {plain(self.names[column])!r} {problem}")

    def _names(self, columns: Array) -> Names:
        if isinstance(self.names, range):
            return self.names.start + np.asarray(columns)
        return np.asarray(self.names[columns])

    def take(self, columns: Array) -> "Block":
        """Some of the columns, with their ranks if those are known."""
        block = self._take(columns)
        if "ranks" in vars(self):
            vars(block)["ranks"] = self.ranks.take(columns)
        return block

    def _take(self, columns: Array) -> "Block":
        return Block(copy_columns(self.values, columns), self._names(columns))

    def take_rows(self, rows: Array) -> "Block":
        return Block(self.values[rows], self.names)

    def column(self, j: Any) -> Array:
        return self.values[:, j]

    def patterns(self) -> Iterator[tuple[Array, Array]]:
        """Groups of columns that lack the same rows, each with the rows that it has."""
        present = self.values == self.values
        complete = present.all(axis=0)
        if complete.any():
            yield np.flatnonzero(complete), np.arange(len(present))
        alike: dict[bytes, list[int]] = {}
        for j in np.flatnonzero(~complete).tolist():
            alike.setdefault(present[:, j].tobytes(), []).append(j)
        for columns in alike.values():
            yield np.array(columns), np.flatnonzero(present[:, columns[0]])

    @lazy
    def panel(self) -> Array:
        """The values as kernels read them: row-major, and int8, float32 or float64."""
        values = self.values
        if values.dtype == bool:
            values = values.view(np.int8)
        elif values.dtype.kind == "f" and values.dtype not in KERNEL_DTYPES:
            values = values.astype(np.float32 if values.itemsize <= 4 else np.float64)
        elif values.dtype not in KERNEL_DTYPES:
            if self._largest > EXACT_INTEGERS:  # a shift changes no test, and keeps the digits
                values = (values - values.min(axis=0)).view(np.uint64)
            narrow = np.int8 if self._largest < 128 else np.float32
            values = values.astype(narrow if self._largest <= 2**24 else np.float64)
        return to_panel(values)

    @lazy
    def _largest(self) -> int:
        return max(int(self.values.max()), -int(self.values.min()))

    @lazy
    def ranks(self) -> "Block":
        """Mid-ranks, up to a shift of each column."""
        return self._rank(dense=False)

    @lazy
    def codes(self) -> "Block":
        """Each column's distinct values, numbered consecutively in order."""
        return self._rank(dense=True)

    def as_levels(self) -> "Block":
        """Whole numbers in place of categories that other numbers stand for."""
        values = self.values
        whole = values.dtype.kind != "f" or not not_whole(values).any()
        return self if whole else self.codes

    def _beyond_kernels(self) -> bool:
        """Whether float64 cannot tell the values apart."""
        dtype = self.values.dtype
        return dtype.itemsize > 8 or (
            dtype.kind in "iu" and dtype.itemsize == 8 and self._largest > EXACT_INTEGERS
        )

    def _rank(self, dense: bool) -> "Block":
        if self._beyond_kernels():
            return Block(rank_exactly(self.values, dense), self.names)
        return Block(rank_columns(self.panel, dense), self.names)

    def scores(self, columns: Array, dtype: DTypeLike | None = None) -> Any:
        """A row-major copy of some columns, given in ascending order."""
        return np.array(self._some(columns), dtype, order="C")

    def exceeds(self, columns: Array, limits: Array) -> Array:
        """Scores of 1 where a value is above its column's limit, else 0."""
        values = self._some(columns)
        scores = np.ascontiguousarray(values > limits.astype(values.dtype)).view(np.int8)
        if values.dtype.kind == "f" and (absent := values != values).any():
            return np.where(absent, np.float32(np.nan), scores)
        return scores

    def _some(self, columns: Array) -> Array:
        return self.panel if len(columns) == self.width else self.panel.take(columns, axis=1)

    def sums(self, outcome: Outcome) -> Moments:
        """Moments of values that are known to be of moderate size."""
        return Moments(*self._by_tiles(class_moments, outcome.order, outcome.bounds))

    def _by_tiles(self, summarise: Callable[..., Array], *arguments: Any) -> Array:
        """A summary of the panel. Column-major values are turned in pieces that stay in cache."""
        if self.values.size <= _TILE_CELLS or not self._column_major():
            return summarise(self.panel, *arguments)
        width = max(_TILE_CELLS // len(self.values) // 16, 1) * 16
        tiles = (to_panel(self.values[:, j : j + width]) for j in range(0, self.width, width))
        return np.concatenate([summarise(tile, *arguments) for tile in tiles], axis=-1)

    def _column_major(self) -> bool:
        values = self.values
        return (
            "panel" not in vars(self)
            and values.flags.f_contiguous
            and values.dtype in KERNEL_DTYPES[:2]
        )

    def sample(self, columns: Array, outcome: Outcome, ranked: bool) -> Sample:
        """The values or ranks of some columns, for working out their permutation nulls."""
        if not ranked and self._column_major():
            return sample_of_rows(self.values.T[columns])
        if ranked and "ranks" not in vars(self):
            return self._take(columns).ranks.sample(np.arange(len(columns)), outcome, False)
        return sample_of_rows(some_columns((self.ranks if ranked else self).panel, columns))

    def outcome_sample(self, columns: Array, gaps: Array, outcome: Outcome, ranked: bool) -> Sample:
        """A numeric outcome's `sample`, on each column's own rows. `gaps` says which lack any."""
        y, index = outcome.centred_ranks if ranked else outcome.centred, gaps.cumsum() * gaps
        if not gaps.any():
            return sample_of_rows(y[None])._replace(segments=index)
        values = self._take(columns[gaps]).values
        own = Block(
            np.c_[y, np.where(values == values, y[:, None], np.nan)], range(index.max() + 1)
        )
        return own.sample(np.arange(own.width), outcome, ranked)._replace(segments=index)

    def rank_sums(self, outcome: Outcome) -> Moments:
        if self.keeps_ranks or "ranks" in vars(self) or self._beyond_kernels():
            return self.ranks.sums(outcome)
        return Moments(*rank_moments(self.panel, outcome.order, outcome.bounds))

    def nonzeros(self, outcome: Outcome) -> Array:
        """How many values are neither zero nor missing, shaped (classes, columns)."""
        marks = (self.panel > 0) | (self.panel < 0)
        return count_levels(
            to_panel(marks.view(np.int8)), outcome.order, outcome.bounds, np.ones(1)
        )[0]

    def moments(self, outcome: Outcome) -> Moments:
        """Moments of any finite values."""
        moments = self.sums(outcome)
        columns = self._extreme(moments.pivot, moments.total, moments.squares)
        if not len(columns):
            return moments
        unit = np.ones(self.width)
        rescaled, unit[columns] = self._take(columns)._rescaled()
        for whole, part in zip(moments[:4], rescaled.sums(outcome)[:4], strict=True):
            whole[:, columns] = part
        return moments._replace(unit=unit)

    def _extreme(self, pivot: Array, total: Array, squares: Array) -> Array:
        """The columns, other than those of zeros, whose squares may be out of range."""
        columns = np.empty(self.width, np.intp)
        columns = columns[: find_extremes(pivot, total, squares, columns)]
        return columns[self._take(columns)._sizes() > 0] if len(columns) else columns

    def _sizes(self) -> Array:
        return np.asarray(np.fmax.reduce(np.abs(self.panel, dtype=np.float64), axis=0))

    def _rescaled(self) -> tuple["Block", Array]:
        largest = self._sizes()
        if np.isinf(largest).any():
            raise self.refuse(
                int(np.isinf(largest).argmax()),
                "holds an infinity, which has no mean. Replace it with NaN to drop it, or use a "
                "rank statistic such as 'auc'.",
            )
        unit = np.ldexp(0.5, np.frexp(largest)[1])
        return self.divided(unit), unit

    def in_units(self, moments: Moments) -> "Block":
        """The block that its moments describe: rescaled, if any column is of extreme size."""
        return self.divided(np.asarray(moments.unit)) if np.any(moments.unit != 1) else self

    def divided(self, unit: Array) -> "Block":
        return Block(self.panel / unit, self.names)

    def products(self, outcome: Outcome) -> Products:
        """With a numeric outcome, in units that differ from column to column."""
        sums = self._paired(outcome.centred)
        if len(columns := self._extreme(sums[1:2], sums[1:2], sums[2:3])):
            sums[:, columns] = self._take(columns)._rescaled()[0]._paired(outcome.centred)
        products = Products.from_sums(sums)
        for j in np.flatnonzero((products.yy < 1e-4) & (products.n > 2)):  # its rows' y barely vary
            rows = np.flatnonzero(self.column(j) == self.column(j))
            own = self._take(np.array([j])).take_rows(rows).products(outcome.take(rows))
            for whole, part in zip(products, own, strict=True):
                whole[j] = part[0]
        return products

    def _paired(self, y: Array) -> Array:
        return self._by_tiles(paired_sums, y)

    def rank_products(self, outcome: Outcome) -> Products:
        return Products.from_sums(paired_rank_sums(self.ranks.panel, outcome.order, outcome.ties))

    def outcome_moments(self, outcome: Outcome, levels: Array, ranked: bool) -> Array:
        """Moments of y / y's unit, or of its ranks, within consecutive levels of each column."""
        y = (
            np.empty(0)
            if ranked
            else outcome.values[outcome.order[outcome.ties[:-1]]] / outcome.unit
        )
        return level_moments(self.panel, levels[0], len(levels), outcome.order, outcome.ties, y)

    def tables(self, outcome: Outcome) -> Iterator[Tables]:
        """Tables that cover every column once. Values must be whole numbers."""
        (panel, absent), left = self._countable(), np.arange(self.width)
        if (levels := guess_levels(panel, absent)) is not None:
            counts, complete = tables_of_levels(panel, levels, absent, outcome)
            if complete.all():
                yield Tables(slice(None), counts, levels, self)
                return
            done, left = np.flatnonzero(complete), np.flatnonzero(~complete)
            if len(done):
                yield Tables(done, counts[:, :, done], levels, self._take(done))
        size = max(TABLE_CELLS // (len(panel) * (len(outcome.bounds) - 1)), 1)
        for start in range(0, len(left), size):
            columns = left[start : start + size]
            yield self._take(columns)._any_tables(columns, outcome)

    def _countable(self) -> tuple[Array, float | None]:
        """A panel, and what marks its missing values."""
        return self.panel, np.nan if self.panel.dtype.kind == "f" else None

    def _continuous(self, column: int, example: float) -> ValueError:
        return self.refuse(
            column,
            f"holds continuous values such as {example:g}, but a table needs whole-number levels. "
            "Use 'auc' or 't', or bin the column.",
        )

    def _any_tables(self, columns: Array, outcome: Outcome) -> Tables:
        panel = self.panel
        if panel.dtype.kind == "f" and (broken := not_whole(panel)).any():
            column = int(broken.any(axis=0).argmax())
            raise self._continuous(column, panel[broken[:, column], column][0])
        counts = tables_of_codes(self.codes.values, outcome)
        return Tables(columns, counts, np.arange(len(counts)), self.codes)


def copy_columns(values: Array, columns: Array) -> Array:
    """`take` is the faster, but it would first copy a strided matrix whole."""
    return values.take(columns, axis=1) if values.flags.c_contiguous else values[:, columns]


def not_whole(values: Array) -> Array:
    return np.asarray(((values != np.rint(values)) & (values == values)) | np.isinf(values))
