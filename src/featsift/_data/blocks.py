"""A block is some columns of X. It works out the summaries that statistics ask for."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .._kernels.jit import Array
from .._kernels.ranks.columns import rank_columns, rank_exactly, rank_moments
from .._kernels.ranks.entries import Entries, number_entries
from .._kernels.ranks.strata import rank_within
from .._kernels.ranks.tall import sorts_by_class, tall_rank_moments
from .._kernels.simd.layout import is_panel, some_columns, to_panel
from .._kernels.sums.histograms import Histograms, histograms_of_rows, histograms_of_segments
from .._kernels.sums.moments import class_moments, find_extremes, probe_ties
from .._kernels.sums.pairs import level_moments, paired_rank_sums, paired_sums
from .._kernels.sums.tables import count_levels
from .._lazy import lazy
from .design import Design, stratified
from .dtypes import KERNEL_DTYPES, beyond_kernels, for_kernels
from .header import ColumnKind, Header, Names, plain
from .outcome import Outcome
from .subjects import Averages, average_runs
from .summaries import PIVOT, SQUARES, TOTAL, Moments
from .tabulation import (
    fills_lanes,
    guess_levels,
    not_whole,
    tables_of_codes,
    tables_of_levels,
    tables_of_span,
)

_TILE_CELLS = 2**18  # a tile of column-major values stays in cache while it is turned and summed
TABLE_CELLS = 2**21  # bounds the tables that are counted at once


class Tables(NamedTuple):
    """Levels x groups tables of some columns, shaped (levels, groups, columns)."""

    columns: Array | slice
    counts: Array
    levels: Array  # ascending
    coded: "Block"  # those columns, in terms of `levels`


class Block:
    """Some columns of X, for the rows that have an outcome.

    Attributes
    ----------
    values : ndarray of shape (rows, columns)
        NaN marks a missing value. This may be the user's own memory: do not write to it.
    names : sequence
        The columns' names or indices in X.
    positions : range or ndarray
        Their places in X.
    kind : {"numeric", "categorical", "boolean"}
    reused : bool
        Whether it is summed more than once, so that its ranks are worth keeping.
    """

    def __init__(
        self,
        values: Array,
        names: Names,
        positions: Names | None = None,
        kind: ColumnKind = "numeric",
        reused: bool = False,
    ) -> None:
        self.values = values
        positions = range(len(names)) if positions is None else positions
        self._describe(Header(names, positions, kind, reused))

    def _describe(self, header: Header) -> None:
        self.header = header
        self.names, self.positions, self.kind, self.reused = header
        self._ranks: dict[Design | None, Block] = {}
        self._entries: dict[Design | None, Entries] = {}
        self._moments: dict[Outcome, Moments] = {}
        self._plain_sums: dict[Outcome, Moments] = {}

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def balanced(self) -> "Block":
        """What permutations take in its place: itself, unless it holds the means of subjects."""
        return self

    def forget(self, outcome: Outcome) -> None:
        """Drop what is kept for one outcome, so that memory does not grow with their number."""
        self._moments.pop(outcome, None)
        self._plain_sums.pop(outcome, None)

    def refuse(self, column: int, problem: str) -> ValueError:
        """The error to raise about one column."""
        return ValueError(f"Column {plain(self.names[column])!r} {problem}")

    def take(self, columns: Names) -> "Block":
        """Some of the columns, with their ranks if those are known."""
        block = self._take(columns)
        block._ranks.update((key, ranks.take(columns)) for key, ranks in self._ranks.items())
        return block

    def _take(self, columns: Names) -> "Block":
        return Block(pick_columns(self.values, columns), *self.header.take(columns))

    def take_rows(self, rows: Array) -> "Block":
        return Block(self.values[rows], *self.header)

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
        return to_panel(for_kernels(self.values))

    @property
    def ranks(self) -> "Block":
        """Mid-ranks, up to a shift of each column."""
        return self.ranks_within(None)

    def ranks_within(self, design: Design | None) -> "Block":
        """The same within strata, up to a shift in each."""
        key = stratified(design)
        if key not in self._ranks:
            self._ranks[key] = self._rank(False) if key is None else self._rank_within(key)
        return self._ranks[key]

    @lazy
    def codes(self) -> "Block":
        """Each column's distinct values, numbered consecutively in order."""
        return self._rank(dense=True)

    def as_levels(self) -> "Block":
        """Whole numbers in place of categories that other numbers stand for."""
        values = self.values
        whole = values.dtype.kind != "f" or not not_whole(values).any()
        return self if whole else self.codes

    @lazy
    def _beyond_kernels(self) -> bool:
        return beyond_kernels(self.values)

    def _rank(self, dense: bool) -> "Block":
        if self._beyond_kernels:
            return Block(rank_exactly(self.values, dense), *self.header)
        return Block(rank_columns(self.panel, dense), *self.header)

    def _rank_within(self, design: Design) -> "Block":
        panel = (self.codes if self._beyond_kernels else self).panel
        return Block(rank_within(panel, design.starts), *self.header)

    def entries(self, design: Design | None) -> Entries:
        """The values that are neither zero nor missing, numbered within strata."""
        if (key := stratified(design)) not in self._entries:
            self._entries[key] = self._number_entries(key)
        return self._entries[key]

    def _number_entries(self, design: Design | None) -> Entries:
        values = to_panel((self.codes if self._beyond_kernels else self).panel.T)
        firsts = np.zeros(1, np.intp) if design is None else design.starts[:-1]
        stored = (values > 0) | (values < 0)
        lengths, zeros = (
            np.add.reduceat(marks, firsts, 1, np.intp).ravel() for marks in (stored, values == 0)
        )
        rows = np.broadcast_to(np.arange(values.shape[1], dtype=np.int32), values.shape)[stored]
        floats = values[stored].astype(np.promote_types(values.dtype, np.float32), copy=False)
        return number_entries(np.append(0, lengths.cumsum()), rows, floats, zeros, len(firsts))

    def scores(self, columns: Array, dtype: DTypeLike | None = None) -> Any:
        """A row-major copy of some columns, given in ascending order."""
        return np.array(self._panel_of(columns), dtype, order="C")

    def exceeds(self, columns: Array, limits: Array) -> list[Any]:
        """For each row of `limits`, scores of 1 where a value is above its column's, else 0."""
        values = self._panel_of(columns)
        scores = np.ascontiguousarray(values > limits.astype(values.dtype)[:, None]).view(np.int8)
        if values.dtype.kind == "f" and (absent := values != values).any():
            return list(np.where(absent, np.float32(np.nan), scores))
        return list(scores)

    def _panel_of(self, columns: Array) -> Array:
        return self.panel if len(columns) == self.width else self.panel.take(columns, axis=1)

    def sums(self, outcome: Outcome) -> Moments:
        """Moments of values that are known to be of moderate size."""
        return Moments(self._by_tiles(class_moments, outcome.order, outcome.bounds))

    def plain_sums(self, outcome: Outcome) -> Moments:
        """The `sums` up to the squares, from an earlier pass if there was one."""
        if outcome not in self._plain_sums:
            known = self._moments.get(outcome)
            found = known if known is not None and np.ndim(known.unit) == 0 else self.sums(outcome)
            self._plain_sums[outcome] = Moments(found.planes[: SQUARES + 1])
        return self._plain_sums[outcome]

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
            and is_panel(values.T)
            and not is_panel(values)
            and values.dtype in KERNEL_DTYPES[:2]
        )

    def holding(self, columns: Array) -> tuple[Array, Array]:
        """A matrix that kernels can read, in either order, and the places of some columns in it."""
        return self.values if self._column_major() else self.panel, columns

    def coded(self) -> tuple[Array, float]:
        """A matrix as `holding` gives it, and what marks its missing values: a code, or NaN."""
        return self.values if self._column_major() else self.panel, np.nan

    def by_column(self, columns: Array) -> Array:
        """Some columns as the rows of a float64 matrix."""
        if self._column_major():
            return np.asarray(self.values.T[columns], np.float64)
        return some_columns(self.panel, columns)

    def histograms(self, columns: Array, design: Design | None = None) -> Histograms:
        """Of some columns; with a design, one for each column and stratum."""
        values = self.by_column(columns)
        if design is None or design.strata == 1:
            return histograms_of_rows(values)
        starts = (np.arange(len(values))[:, None] * values.shape[1] + design.starts[:-1]).ravel()
        found = histograms_of_segments(np.append(starts, values.size), values.ravel(), 0 * starts)
        return found._replace(index=np.arange(len(values)))

    def rank_histograms(self, columns: Array, design: Design) -> Histograms:
        exact = self.codes if self._beyond_kernels else self
        return exact.histograms(columns, design).ranked()

    def may_tie(self, columns: Array) -> Array:
        """False for columns that have many values, unless one of those is very common."""
        if len(new := columns[self._tied[columns] < 0]):
            self._tied[new] = probe_ties(*self.holding(new))
        return self._tied[columns] > 0

    @lazy
    def _tied(self) -> Array:
        return np.full(self.width, -1, np.int8)  # not yet probed

    def averages(self, starts: Array) -> Averages:
        """Of the runs of rows that begin at `starts`."""
        return average_runs(self.values, starts)

    def combine_rows(self, weights: Any) -> Array:
        """The product of a sparse matrix and the values, which have no gaps."""
        return np.asarray(weights @ self.panel)

    def rank_sums(self, outcome: Outcome) -> Moments:
        """Of ranks within strata. Of the squares, only the sum over a stratum need be right."""
        design, ranked = outcome.design, self.reused or self._ranks or self._beyond_kernels
        if not ranked and sorts_by_class(len(outcome.values), outcome.class_count, design.strata):
            matrix, _ = self.holding(np.arange(self.width))
            planes = tall_rank_moments(matrix, outcome.groups, outcome.bounds, outcome.class_count)
            self._plain_sums[outcome] = Moments(planes[SQUARES + 1 :])
            return Moments(planes[: SQUARES + 1])
        if ranked or design.strata > 1:
            ranks = self.ranks_within(design)
            return Moments(ranks.sums(outcome).planes[: SQUARES + 1])
        return Moments(rank_moments(self.panel, outcome.order, outcome.bounds))

    def nonzeros(self, outcome: Outcome) -> Array:
        """How many values are neither zero nor missing, shaped (groups, columns)."""
        marks = to_panel(((self.panel > 0) | (self.panel < 0)).view(np.int8))
        return count_levels(marks, outcome.order, outcome.bounds, np.ones(1))[0]

    def moments(self, outcome: Outcome) -> Moments:
        """Moments of any finite values."""
        if outcome not in self._moments:
            self._moments[outcome] = self.in_range(lambda block: block.sums(outcome).planes)
        return self._moments[outcome]

    def in_range(self, summarise: Callable[["Block"], Array]) -> Moments:
        """A summary, for which the columns whose powers may be out of range are rescaled."""
        planes, columns = summarise(self), np.empty(self.width, np.intp)
        columns = columns[: find_extremes(planes[PIVOT], planes[TOTAL], planes[SQUARES], columns)]
        columns = columns[self._take(columns)._sizes() > 0] if len(columns) else columns
        if not len(columns):
            return Moments(planes)
        unit = np.ones(self.width)
        rescaled, unit[columns] = self._take(columns)._rescaled()
        planes[:, :, columns] = summarise(rescaled)
        return Moments(planes, unit)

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
        return Block(self.panel / unit, *self.header)

    def products(self, y: Array, design: Design) -> Moments:
        """Moments within strata, and the sums with y."""
        return self.in_range(lambda block: block._paired(y, design))

    def _paired(self, y: Array, design: Design) -> Array:
        return self._by_tiles(paired_sums, y, design.starts)

    def rank_products(self, outcome: Outcome) -> Moments:
        """`products` of ranks. The outcome is ranked among each column's own rows."""
        ranks, starts = self.ranks_within(outcome.design).panel, outcome.design.starts
        return Moments(paired_rank_sums(ranks, outcome.order, outcome.ties, starts))

    def outcome_moments(self, outcome: Outcome, levels: Array, ranked: bool) -> Array:
        """Planes of y / y's unit, or of its ranks, by stratum and by these consecutive levels."""
        order, ties, starts = outcome.order, outcome.ties, outcome.design.starts
        y = np.empty(0) if ranked else outcome.values[order[ties[:-1]]] / outcome.unit
        return level_moments(self.panel, levels[0], len(levels), order, ties, starts, y)

    def tables(self, outcome: Outcome) -> Iterator[Tables]:
        """Tables that cover every column once. Values must be whole numbers."""
        left, rows = np.arange(self.width), len(outcome.values)
        levels = guess_levels(*self._countable()) if fills_lanes(rows, self.width) else None
        if levels is not None:
            counts, complete = tables_of_levels(*self._countable(), levels, outcome)
            if complete.all():
                yield Tables(slice(None), counts, levels, self)
                return
            done, left = np.flatnonzero(complete), np.flatnonzero(~complete)
            if len(done):
                yield Tables(done, counts[:, :, done], levels, self._take(done))
        size = max(TABLE_CELLS // (rows * outcome.group_count), 1)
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
        if (found := tables_of_span(*self.coded(), outcome)) is not None:
            return Tables(columns, *found, self)
        panel = self.panel
        if panel.dtype.kind == "f" and (broken := not_whole(panel)).any():
            column = int(broken.any(axis=0).argmax())
            raise self._continuous(column, panel[broken[:, column], column][0])
        counts = tables_of_codes(self.codes.values, outcome)
        return Tables(columns, counts, np.arange(len(counts)), self.codes)


def pick_columns(values: Array, columns: Names) -> Array:
    """A range gives a view. `take` is the faster copy, but would copy a strided matrix whole."""
    if isinstance(columns, range):
        return values[:, columns.start : columns.stop]
    by_rows = values.flags.c_contiguous and values.shape[1] > 1
    return values.take(columns, axis=1) if by_rows else values[:, columns]
