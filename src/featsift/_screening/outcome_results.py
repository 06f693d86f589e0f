"""What `screen_each_outcome` returns."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .._data.capacity import check_memory
from .._data.header import Names, pick, plain
from .._data.matrix import Matrix
from .._extras import import_extra
from .._kernels.jit import Array
from .._lazy import lazy
from .._null.adjustment import Adjustment, adjust, benjamini_hochberg
from .collectors import LEAST_FIELDS
from .driver import Findings
from .outcome_jobs import Found, Piece, Tested
from .plan import Plan
from .result import SHOWN, Screening
from .table import Table

if TYPE_CHECKING:
    import pandas as pd

_FEWER_PAIRS = "Take fewer outcomes at a time, or pass keep_below= to `screen_each_outcome`."


class AllPairs:
    """Fields shaped (outcomes, columns)."""

    def __init__(self, outcomes: int, columns: int, least_fields: int = LEAST_FIELDS) -> None:
        self.fields: dict[str, Array] = {}
        self.shape, pairs = (outcomes, columns), outcomes * columns
        check_memory(pairs * least_fields * 8, f"{pairs:,} results", _FEWER_PAIRS)

    def add(self, found: Found) -> None:
        for piece in (piece for piece in found if isinstance(piece, Piece)):
            for name, values in piece.fields.items():
                if name not in self.fields:
                    self.fields[name] = np.full(self.shape, np.nan)
                self.fields[name][piece.outcomes, piece.columns] = values

    def of(self, k: int) -> dict[str, Array]:
        return {name: values[k] for name, values in self.fields.items()}


class SomePairs:
    """The pairs with small p-values, and how many columns each outcome was tested against."""

    def __init__(self, outcomes: int, columns: int) -> None:
        self.tested, self._width = np.zeros(outcomes, np.intp), columns
        self._pieces = [Piece(np.empty(0, np.intp), np.empty(0, np.intp), {})]

    def add(self, found: Found) -> None:
        for piece in found:
            if isinstance(piece, Tested):
                self.tested[piece.outcomes] += piece.counts
            elif len(piece.columns):
                self._pieces.append(piece)

    @lazy
    def pairs(self) -> Piece:
        """By outcome, and then by column."""
        outcomes, columns, fields = zip(*self._pieces, strict=True)
        self._pieces = []
        k, j = np.concatenate(outcomes), np.concatenate(columns)
        order = np.lexsort((j, k))
        joined: dict[str, Array] = defaultdict(lambda: np.full(len(k), np.nan))
        for stop, by_name in zip(np.cumsum([*map(len, columns)]), fields, strict=True):
            for name, values in by_name.items():
                joined[name][stop - len(values) : stop] = values
        return Piece(k[order], j[order], {name: values[order] for name, values in joined.items()})

    def of(self, k: int) -> dict[str, Array]:
        span, fields = slice(*self.pairs.outcomes.searchsorted([k, k + 1])), {}
        for name, values in self.pairs.fields.items():
            fields[name] = np.full(self._width, np.nan)
            fields[name][self.pairs.columns[span]] = values[span]
        return fields


class PartialScreening(Screening):
    """A `Screening` that holds only small p-values. Those that it lacks are adjusted for as 1."""

    def __init__(self, plan: Plan, findings: Findings, reason: str, tested: int) -> None:
        super().__init__(plan, findings, reason)
        self._tested = tested

    def adjust(self, name: Adjustment) -> Array:
        others = np.ones(max(self._tested - int((self.pvalue >= 0).sum()), 0))
        return adjust(np.append(self.pvalue, others), name)[: len(self)]

    def _count_untested(self) -> int:
        return len(self) - self._tested

    def _notes(self) -> list[str]:
        return [*super()._notes()[:-1], f"Left out: each column that {self._untestable}"]


def _among(places: Array, columns: Names) -> Array:
    if isinstance(columns, range):
        return (places >= columns.start) & (places < columns.stop)
    return np.isin(places, columns)


class EachOutcome(Mapping[Any, Screening]):
    """A mapping from each of Y's columns to its screening. P-values are adjusted within each."""

    def __init__(
        self,
        names: Names,
        plans: list[Plan],
        reasons: dict[int, str],
        extras: dict[int, Findings],
        held: AllPairs | SomePairs,
        below: float | None,
    ) -> None:
        self._names, self._plans, self._reasons, self._extras = names, plans, reasons, extras
        self._held, self._below = held, below
        self._places = {plain(name): k for k, name in enumerate(names)}

    def __getitem__(self, name: Any) -> Screening:
        k = self._places[name]
        extra = self._extras.get(k, Findings({}))
        findings = extra._replace(fields=self._held.of(k) | extra.fields)
        if isinstance(self._held, AllPairs) or k in self._reasons:
            return Screening(self._plans[k], findings, self._reasons.get(k))
        reason = f"has no p-value below {self._below:g}"
        return PartialScreening(self._plans[k], findings, reason, int(self._held.tested[k]))

    def __iter__(self) -> Iterator[Any]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def to_frame(self) -> "pd.DataFrame":
        """One long pandas frame, whose first column is "outcome". With `keep_below` it has only the
        pairs that were kept.
        """
        if isinstance(self._held, AllPairs):
            frames = [result.to_frame() for result in self.values()]
            frame = import_extra("pandas", "pandas").concat(frames, ignore_index=True)
            k = np.repeat(np.arange(len(self)), len(frames[0]))
        else:
            frame, k = self._frame_of(self._held), self._held.pairs.outcomes
        frame.insert(0, "outcome", np.asarray(self._names)[k])
        return frame

    def _frame_of(self, held: SomePairs) -> "pd.DataFrame":
        """The pairs are laid out as the columns of one screening."""
        (k, j, fields), plan = held.pairs, self._plans[0]
        if not len(k) and plan.outcome.labels is None:  # code that reads slopes must not need a hit
            fields = {"slope": np.empty(0), "slope_stderr": np.empty(0)}
        features = pick(plan.matrix.names, j)
        matrix = Matrix(plan.matrix.rows, features, [])
        extra = next(iter(self._extras.values()), Findings({}))
        long = Screening(
            plan._replace(matrix=matrix, groups=[]), extra._replace(fields=fields | extra.fields)
        )
        columns = {name: getattr(long, name) for name in long._columns()}
        columns["test"] = self._tests(k, j)
        columns["pvalue_fdr"] = benjamini_hochberg(columns["pvalue"], k, held.tested)
        return Table(columns, np.arange(len(k))).to_frame()

    def _tests(self, k: Array, j: Array) -> Array:
        tests, owners = np.empty(len(k), object), np.array([*map(id, self._plans)])[k]
        for owner, first in zip(*np.unique(owners, return_index=True), strict=True):
            members = np.flatnonzero(owners == owner)  # outcomes that were planned together
            for statistic, part in self._plans[k[first]].groups:
                tests[members[_among(j[members], part.columns)]] = statistic.name
        return tests

    def __repr__(self) -> str:
        kept = "" if self._below is None else f", with p-values below {self._below:g}"
        lines = [f"Screenings of {len(self):,} outcomes{kept}. Best columns:"]
        for name in [*self][:SHOWN]:
            best = ", ".join(map(str, self[name].top(5).feature))
            lines.append(f"{name}: {best or self._reasons.get(self._places[name], 'none')}")
        return "\n".join(lines + [f"and {len(self) - SHOWN:,} more"] * (len(self) > SHOWN))
