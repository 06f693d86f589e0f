"""Correlate every column of a block with every one of many outcomes, by a matrix product."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._data.outcomes import Outcomes
from .._data.summaries import FOURTHS, SQUARES, Moments, N
from .._kernels.jit import Array
from .._kernels.simd.algebra import DEPENDENT
from .._kernels.sums.carriers import Columns, centre_within
from .._kernels.sums.correlations import in_lines, rough_residuals
from .._kernels.sums.residuals import pair_products, power_sums
from .projection import least_squares
from .sums import Sums
from .transform import Coding, Transform

_CANCELLED = 1e-6  # a share of the squares so small that 1 - r^2 has lost digits


class Standardised(NamedTuple):
    """Columns less their fit to the design, each on its own rows."""

    residuals: Array  # of unit length, and zero in gaps; all zeros if nothing is left
    lengths: Array  # what they had, in the columns' `unit`
    unit: Array
    central: Moments  # before they were scaled
    absent: Array  # the gaps

    @property
    def n(self) -> Array:
        return np.asarray(self.central.n[0])

    @property
    def excess(self) -> Array:
        planes = self.central.planes
        return np.nan_to_num(self.n * planes[FOURTHS, 0] / planes[SQUARES, 0] ** 2 - 3)


def _numbers(block: Block, outcome: Outcome, coding: Coding) -> Block:
    return block if coding == "values" else Transform(coding, coding).numbers(block, outcome)


def standardise(block: Block, outcome: Outcome, coding: Coding) -> Standardised:
    numbers = _numbers(block, outcome, coding)
    residuals, present, fit = outcome.derived(least_squares).filled_residuals(numbers)
    planes, ones = np.zeros((FOURTHS + 1, 1, block.width)), np.ones((len(residuals), 1))
    planes[N], planes[SQUARES:, 0] = (
        fit.moments.n,
        [power_sums(residuals, k, ones) for k in (2, 3, 4)],
    )
    squares = planes[SQUARES, 0]
    before = fit.squares if outcome.design.strata > 1 else fit.moments.within[0]
    lengths = np.sqrt(squares) * ((squares > DEPENDENT * before) & (before > 0))
    residuals *= np.where(lengths > 0, 1 / lengths, 0)
    absent = ~present if (planes[N] < len(ones)).any() else np.broadcast_to(False, residuals.shape)
    unit = fit.moments.unit * np.ones(block.width)
    return Standardised(residuals, lengths, unit, Moments(planes), absent)


@np.errstate(all="ignore")
def _standardised(coding: Coding, outcomes: Outcome) -> Standardised:
    assert isinstance(outcomes, Outcomes)
    return standardise(outcomes.block, outcomes, coding)._replace(unit=outcomes.units)


STANDARDISED = {
    "values": partial(_standardised, "values"),
    "ranks": partial(_standardised, "ranks"),
}


class Rough(NamedTuple):
    """As much of some `Standardised` columns as a search for large correlations needs."""

    columns: Array  # in their block; all are testable
    lines: Array  # the residuals, `in_lines`
    excess: Array
    n: Array
    absent: Array

    def take(self, places: Array) -> "Rough":
        if len(places) == len(self.columns):
            return self
        return Rough._make([*(part[places] for part in self[:-1]), self.absent[:, places]])


def standardise_roughly(block: Block, outcome: Outcome, coding: Coding) -> Iterator[Rough]:
    """First the columns that float32 can serve, which is several times as fast."""
    design, rows = outcome.design, len(outcome.values)
    values = Columns.of(*_numbers(block, outcome, coding).coded())
    if centred := design.strata > 1:
        values = Columns.of(centre_within(values, design.starts, np.ones(rows)))
    lines, kurtosis = rough_residuals(values, outcome.derived(least_squares).basis, centred)
    every, left = np.arange(block.width), np.flatnonzero(np.isnan(kurtosis))
    if len(left) < block.width:
        n, absent = np.full(block.width, rows), np.broadcast_to(False, (rows, block.width))
        yield Rough(every, lines, kurtosis - 3, n, absent).take(np.flatnonzero(kurtosis > 0))
    if len(left):
        x = standardise(block.take(left) if len(left) < block.width else block, outcome, coding)
        if len(testable := np.flatnonzero(x.lengths)):
            yield Rough(left, in_lines(x.residuals), x.excess, x.n, x.absent).take(testable)


def crossed_sums(
    block: Block,
    x: Standardised,
    outcomes: Outcomes,
    transform: Transform,
    pairs: tuple[Array, Array] | None = None,
) -> "CrossedSums":
    """Of some pairs of an outcome and a column, or else of each outcome in turn with all columns.
    They hold where neither has gaps or strata, and the fit is not `nearly_perfect`.
    """
    y = outcomes.derived(STANDARDISED[transform.outcome])
    if pairs is None:
        k, j, r = np.arange(len(y.n))[:, None], np.arange(block.width), y.residuals.T @ x.residuals
    else:
        k, j = pairs
        r = pair_products(y.residuals, x.residuals, k, j)
    length_y, length_x = y.lengths[k], x.lengths[j]
    r[(length_y == 0) | (length_x == 0)] = np.nan
    free, rows = len(x.residuals) - outcomes.derived(least_squares).rank, len(x.residuals)
    total, share = length_y**2, np.minimum(r * r, 1)
    return CrossedSums(
        block=block,
        outcome=outcomes,
        transform=transform,
        n=np.full(r.size, float(rows)),
        df=(r == r).ravel() * 1.0,
        chi2=(free * share).ravel(),
        score=(r * length_y * length_x).ravel(),
        spread=np.broadcast_to(rows * length_x**2, r.shape).flatten(),
        explained=(share * total).ravel(),
        residual=((1 - share) * total).ravel(),
        residual_df=np.full(r.size, free - 1.0),
        unit=(y.unit[k] / x.unit[j]).ravel() if transform.normal_model else 1.0,
        pairs=(k, j),
    )


@dataclass(eq=False, kw_only=True)
class CrossedSums(Sums):
    pairs: tuple[Array, Array]  # their outcomes and columns, which broadcast

    def pairs_at(self, places: Array) -> list[Array]:
        sides = np.broadcast_arrays(*self.pairs)
        return [side[np.unravel_index(places, side.shape)] for side in sides]

    @property
    def student(self) -> bool:
        return True


def nearly_perfect(sums: Sums) -> Array:
    return np.asarray(sums.residual < _CANCELLED * sums.explained)
