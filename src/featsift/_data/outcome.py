"""Read y: decide between classes and numbers, code it, and drop its missing rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

import numpy as np

from .._kernels.jit import Array
from .._lazy import lazy
from .._warnings import warn_caller
from .design import Design, UntestableDesign
from .labels import Labels
from .strays import Role, numbers_as_strings, read_tidy_labels, reads_as_number
from .survival import SURVIVAL_FORM, is_survival, read_survival

Reading = Literal["auto", "classes", "numeric"]
OutcomeKind = Literal["two classes", "many classes", "numeric", "survival"]
Derived = TypeVar("Derived")
_FEW_VALUES = 20  # up to so many whole numbers are read as classes
_SMALL_CLASS = 10  # rows; the top of a column of counts has fewer, whatever the number of rows
_ROLES: dict[Reading, Role] = {
    "auto": "classes",
    "classes": "declared classes",
    "numeric": "numbers",
}


@dataclass(frozen=True, eq=False)
class Outcome:
    """The outcome of the rows that have one.

    Attributes
    ----------
    values : ndarray
        Class codes from zero (of two classes, 1 is the positive one), or float64 numbers.
    labels : tuple or None
        The label of each code; None for a numeric outcome.
    """

    values: Array
    labels: tuple[Any, ...] | None
    kept: Array | None = None  # the rows of X that have an outcome, in this order; None for all
    dropped: int = 0
    survival: bool = False  # then a value is twice the time's rank, plus one if it is censored
    design: Design = field(default=None)  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.design is None:
            vars(self).update(design=Design(np.array([0, len(self.values)])))

    @property
    def contrasts(self) -> int:
        """How many results each column gets."""
        return 1

    @property
    def class_count(self) -> int:
        """Numbers form a single class."""
        return 1 if self.labels is None else len(self.labels)

    @property
    def group_count(self) -> int:
        return self.design.strata * self.class_count

    @property
    def kind(self) -> OutcomeKind:
        if self.labels is None:
            return "survival" if self.survival else "numeric"
        return "two classes" if len(self.labels) == 2 else "many classes"

    @lazy
    def groups(self) -> Array:
        """Each row's class within its stratum, numbered stratum by stratum."""
        if self.labels is None:
            return self.design.codes
        strata = self.design.strata
        return self.values if strata == 1 else self.design.codes * len(self.labels) + self.values

    @lazy
    def order(self) -> Array:
        """The rows, sorted by stratum and then by outcome."""
        if self.labels is None:
            if self.design.strata == 1:  # without ties, a faster sort gives the same order
                ascending = self.values[order := self.values.argsort()]
                if (ascending[1:] > ascending[:-1]).all():
                    return order
            return np.lexsort((self.values, self.design.codes))
        narrow = np.min_scalar_type(self.group_count)  # allows a radix sort
        return self.groups.astype(narrow).argsort(kind="stable")

    @lazy
    def bounds(self) -> Array:
        """Group g is ``order[bounds[g]:bounds[g + 1]]``."""
        if self.labels is None:
            return self.design.starts
        if self.group_count == 2:  # at a tenth of the cost
            return np.array([0, len(self.values) - self.values.sum(), len(self.values)], np.intp)
        counts = np.bincount(self.groups, minlength=self.group_count)
        bounds = np.zeros(len(counts) + 1, np.intp)
        counts.cumsum(out=bounds[1:])
        return bounds

    @lazy
    def ties(self) -> Array:
        """The rows ``order[ties[g]:ties[g + 1]]`` share a stratum and an outcome."""
        ascending = self.values[self.order]
        opens = np.concatenate([[True], ascending[1:] != ascending[:-1], [True]])
        opens[self.design.starts] = True
        return np.flatnonzero(opens)

    @lazy
    def unit(self) -> float:
        """A power of two of the size of the largest value; dividing by it loses nothing."""
        return math.ldexp(0.5, math.frexp(np.abs(self.values).max())[1])

    @lazy
    def centred(self) -> Array:
        """The values less their mean, with squares that add up to one."""
        values = self.values / self.unit
        values -= values[0]
        values -= values.sum() / len(values)
        return np.asarray(values / np.sqrt((values * values).sum()))

    @lazy
    def ranks(self) -> Array:
        """Mid-ranks within strata, less their mean."""
        ranks, design = np.empty(len(self.values)), self.design
        ranks[self.order] = np.repeat(self.ties[1:] + self.ties[:-1], np.diff(self.ties))
        return np.asarray((ranks - design.expand(design.starts[1:] + design.starts[:-1])) / 2)

    def met_by(self, positions: Any) -> Array:
        """The values, in their `unit`, that the columns at some positions are tested against."""
        return self.values[:, None] / self.unit

    def take(self, rows: Array) -> "Outcome":
        """Of some rows, which keep their strata in order."""
        design = self.design.take(rows)
        return Outcome(self.values[rows], self.labels, survival=self.survival, design=design)

    def derived(self, compute: Callable[..., Derived], *helpers: Any) -> Derived:
        """`compute(self)`, worked out once; for a model of the outcome that all blocks share. It
        also gets any `helpers`, which must not change its result.
        """
        known = vars(self).setdefault("_derived", {})
        if compute not in known:
            known[compute] = compute(self, *helpers)
        return known[compute]

    def describe(self) -> str:
        if self.labels is None:
            return f"{self.kind} outcome"
        if len(self.labels) == 2:
            return f"{self.labels[1]} against {self.labels[0]}"
        return f"{len(self.labels)} classes"


@dataclass(frozen=True, eq=False, kw_only=True)
class Versus(Outcome):
    """Classes, of which each `wanted` one is compared with the `reference`, or with the rest."""

    wanted: Array
    reference: int | None

    @property
    def contrasts(self) -> int:
        return len(self.wanted)

    @property
    def kind(self) -> OutcomeKind:
        return "two classes"

    @lazy
    def selected(self) -> Array | slice:
        """The wanted classes, as an index that copies nothing if it can."""
        first, count = int(self.wanted[0]), len(self.wanted)
        return slice(first, first + count) if (np.diff(self.wanted) == 1).all() else self.wanted

    def alone(self, k: int) -> Outcome:
        """Class k against what it is compared with, without a design."""
        assert self.labels is not None
        values, kept, reference = self.values, self.kept, self.reference
        if reference is not None:
            rows = np.flatnonzero((values == k) | (values == reference))
            values, kept = values[rows], rows if kept is None else kept[rows]
        return Outcome((values == k).astype(np.intp), self.pair(k), kept, self.dropped)

    def pair(self, k: int) -> tuple[Any, Any]:
        assert self.labels is not None
        return "the rest" if self.reference is None else self.labels[self.reference], self.labels[k]


def read_y(y: Any, rows: int, reading: Reading = "auto") -> Labels:
    """The labels of one outcome, for whatever takes one. `reading` is what the user declared."""
    given = read_tidy_labels(y, "y", rows, _ROLES[reading])
    levels = given.levels
    text = levels.dtype.kind == "U" and len(levels) > _FEW_VALUES and reading != "classes"
    if text and (problem := numbers_as_strings(levels)):
        fractions = any("." in level and reads_as_number(level) for level in levels.tolist())
        scattered = 2 * len(levels) > given.present
        if scattered or (fractions and given.categories is None):
            raise ValueError(
                f"y {problem}. Convert it to numbers, with NaN for no value. If its "
                f"{len(levels):,} values are classes, code them as whole numbers from 0."
            )
    return given


def read_outcome(
    y: Any,
    rows: int,
    reading: Reading = "auto",
    positive: Any = None,
    directed: bool = False,
    implied: Reading = "auto",
    usable: Array | None = None,
    subjects: Array | None = None,
) -> Outcome:
    """`directed` says that the answer depends on which class is positive, not just its sign.
    `implied` is the reading that the statistic needs. `usable` marks the rows that may stay.
    """
    if reading not in ("auto", "classes", "numeric"):
        raise ValueError(f"outcome must be 'auto', 'classes' or 'numeric', not {reading!r}.")
    if is_survival(y):
        if reading != "auto" or positive is not None:
            raise ValueError("A survival outcome takes neither outcome= nor positive=.")
        return _read_survival(y, rows, usable)
    if getattr(y, "shape", None) == (rows, 2):
        raise ValueError(
            f"y must have one value per row, but it has two. Is it survival? {SURVIVAL_FORM}"
        )
    given = read_y(y, rows, reading)
    if usable is not None and not usable.all():
        used, codes = np.unique(
            np.append(-1, np.where(usable, given.codes, -1)), return_inverse=True
        )
        given = given._replace(levels=given.levels[used[1:]], codes=codes[1:] - 1, incomplete=True)
    if len(given.levels) < 2:
        found = f"only one class, {given.levels.item(0)!r}" if len(given.levels) else "no values"
        raise UntestableDesign(f"y has {found}; screening needs an outcome that varies.")
    kept = np.flatnonzero(given.codes >= 0) if given.incomplete else None
    codes = given.codes if kept is None else given.codes[kept]
    dropped = rows - len(codes)
    units = len(codes)  # a subject's rows are no sign that a value repeats
    if subjects is not None:
        units = len(np.unique((subjects * len(given.levels) + given.codes)[given.codes >= 0]))
    scattered = reading == "auto" and given.numeric and 2 * len(given.levels) > units
    scattered = scattered and (len(given.levels) > _FEW_VALUES or bool((given.levels % 1).any()))
    reading = implied if reading == "auto" else reading
    if reading == "numeric" or (reading == "auto" and not reads_as_classes(given, units)):
        if positive is not None:
            raise ValueError("positive names a class, but y is read as numeric. Leave it out.")
        return Outcome(_numbers(given)[codes], None, kept, dropped)

    if len(given.levels) > 2 and given.categories:  # of two, the greater label stays positive
        given = given.in_order(given.categories)
        codes = given.codes if kept is None else given.codes[kept]
    labels = given.levels.tolist()
    if len(labels) > 2 and (scattered or len(labels) == units):
        raise ValueError(
            f"y has {len(labels)} distinct values in {units} rows, so it cannot be read as "
            "classes. For a continuous outcome use 'pearson' or 'spearman'."
        )
    if reading == "auto" and given.numeric and _tails_off(given):
        warn_caller(
            f"y is read as {len(labels)} classes, but its values grow rare towards {labels[-1]:g}, "
            'as counts do. Pass outcome="numeric" if it is a number, or outcome="classes".'
        )
    if positive is None:
        if directed and len(labels) == 2 and not given.ordered:
            raise ValueError(
                f"The answer depends on which of {labels[0]!r} and {labels[1]!r} is the positive "
                f"class. Name it, as in positive={labels[1]!r}."
            )
    elif positive not in labels or len(labels) > 2:
        raise ValueError(
            f"positive={positive!r} must be one of two classes, but y has {labels[:10]}."
        )
    elif positive == labels[0]:
        codes, labels = 1 - codes, labels[::-1]
    return Outcome(codes, tuple(labels), kept, dropped)


def _tails_off(given: Labels) -> bool:
    """Whether the greatest values are ever rarer. One rare class among common ones is not that."""
    if len(given.levels) < 4:
        return False
    counts = given.counts()
    last, before, most = counts[-1], counts[-2], counts.max()
    return bool(last < _SMALL_CLASS and 4 * last <= most and 2 * before <= most)


def _read_survival(y: Array, rows: int, usable: Array | None) -> Outcome:
    events, ranks = read_survival(y, rows)
    kept = np.flatnonzero((events.codes >= 0) & (ranks >= 0) & (True if usable is None else usable))
    censored = events.levels[events.codes[kept]] == 0
    if censored.all():
        raise ValueError("y has no events; screening needs some.")
    values = 2.0 * ranks[kept] + censored
    return Outcome(
        values, None, None if len(kept) == rows else kept, rows - len(kept), survival=True
    )


def reads_as_classes(given: Labels, rows: int) -> bool:
    """Prefer classes, the reading that is valid either way, wherever it is plausible."""
    levels = given.levels
    if not given.numeric or len(levels) <= 2:
        return True
    if (levels != np.round(levels)).any() or rows < 2 * len(levels):
        return False
    consecutive = levels[0] in (0, 1) and levels[-1] - levels[0] == len(levels) - 1
    return bool(len(levels) <= _FEW_VALUES or consecutive)


def _numbers(given: Labels) -> Array:
    if given.levels.dtype.kind not in "biuf":
        raise ValueError(
            f"y holds labels such as {given.levels.tolist()[0]!r}, so it cannot be read as "
            "numeric. Use a statistic for classes, or convert y to numbers."
        )
    if np.isinf(given.levels).any():
        raise ValueError("y holds an infinity. Replace it with NaN to drop its row, or a number.")
    return given.levels.astype(np.float64)
