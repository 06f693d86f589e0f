"""Each subject's means in every class and in what that is compared with, from one pass.

A *unit* is one side of a comparison within one subject. Arrays of units are shaped (subjects, 2,
classes), with the class itself on side 1.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csc_array

from .._kernels.jit import Array
from .._lazy import lazy
from .design import Design
from .outcome import Outcome, Versus
from .subjects import Subjects


class Cuts(NamedTuple):
    """The units whose balanced means take fewer rows than they have."""

    units: Array
    weights: csc_array  # (those units, rows); its product with a column is their balanced means


@dataclass(frozen=True, eq=False, kw_only=True)
class VersusBySubject(Versus):
    """Subjects stand in for strata. Rows stay in X's order, so it serves only for sums by group."""

    subjects: Array

    @classmethod
    def of(cls, outcome: Versus, subjects: Array, wanted: Array) -> Self:
        subjects = subjects if outcome.kept is None else subjects[outcome.kept]
        sizes = np.bincount(subjects)
        return cls(
            outcome.values,
            outcome.labels,
            outcome.kept,
            outcome.dropped,
            design=Design(np.append(0, sizes[sizes > 0].cumsum())),
            wanted=wanted,
            reference=outcome.reference,
            subjects=((sizes > 0).cumsum() - 1)[subjects],
        )

    @lazy
    def groups(self) -> Array:
        return np.asarray(self.subjects * self.class_count + self.values)

    @lazy
    def sizes(self) -> Array:
        """Of the units."""
        cells = np.diff(self.bounds).reshape(self.design.strata, -1)
        inside = cells[:, self.wanted]
        rest = cells.sum(axis=1)[:, None] - inside
        others = rest if self.reference is None else 0 * inside + cells[:, [self.reference]]
        return np.stack([others, inside], axis=1)

    @lazy
    def paired(self) -> Array:
        """Which subjects have rows on both sides, shaped (subjects, classes)."""
        return np.asarray(self.sizes.all(axis=1))

    def pairs(self, place: int) -> Outcome:
        """The outcome of the units that test one of the wanted classes."""
        sizes = self.sizes[self.paired[:, place], :, place].ravel()
        sides, compared = np.arange(len(sizes)) % 2, self.sizes[:, :, place].sum()
        subjects = Subjects(sizes.cumsum() - sizes, int(sizes.sum()), sides, paired=True)
        return Outcome(
            sides,
            self.pair(self.wanted[place]),
            dropped=self.dropped + int(compared - sizes.sum()),
            design=Design(np.arange(0, len(sizes) + 1, 2), subjects=subjects),
        )

    @lazy
    def cuts(self) -> Cuts:
        """A balanced mean takes as many of a unit's first rows as the subject's other unit has."""
        sizes, subjects = self.sizes * self.paired[:, None], self.design.strata
        flat = sizes.reshape(2 * subjects, -1)
        every = Subjects(np.empty(0), 0, np.arange(2 * subjects) % 2, paired=True)
        with np.errstate(all="ignore"):
            cut = (sizes > sizes[:, ::-1]) & every.lopsided(flat)
        units = np.flatnonzero(cut)
        subject, side, place = np.unravel_index(units, sizes.shape)
        used, classes = sizes[subject, 1 - side, place], self.wanted[place]

        # A class's rows are a run of `order`. The rest's lie among the subject's first rows.
        rest = (side == 0) & (self.reference is None)
        by_subject = self.subjects.astype(np.min_scalar_type(subjects)).argsort(kind="stable")
        cells = subject * self.class_count + np.where(side, classes, self.reference or 0)
        starts = np.where(rest, len(self.values) + self.design.starts[subject], self.bounds[cells])
        spans = used * (1 + rest)
        firsts, owners = spans.cumsum() - spans, np.repeat(np.arange(len(units)), spans)
        rows = np.append(self.order, by_subject)[(starts - firsts)[owners] + np.arange(len(owners))]
        taken = ~(rest[owners] & (self.values[rows] == classes[owners]))
        before = taken.cumsum() - taken
        taken &= before < (before[firsts] + used)[owners]
        owners, shape = owners[taken], (len(units), len(self.values))
        return Cuts(units, csc_array((1 / used[owners], (owners, rows[taken])), shape))
