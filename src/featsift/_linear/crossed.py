"""Correlate every column of a block with every one of many outcomes, by a matrix product."""

from functools import partial
from typing import NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._data.outcomes import Outcomes
from .._data.summaries import FOURTHS, SQUARES, Moments
from .._kernels.jit import Array
from .._kernels.simd.algebra import DEPENDENT
from .projection import least_squares
from .shapes import moments_of_columns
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


def standardise(block: Block, outcome: Outcome, coding: Coding) -> Standardised:
    numbers = Transform(coding, coding).numbers(block, outcome)
    moments = block.moments(outcome) if coding == "values" else numbers.sums(outcome)
    residuals = outcome.derived(least_squares).residuals(numbers.panel)
    central = moments_of_columns(residuals)
    squares, before = central.planes[SQUARES, 0], moments.within.sum(axis=0)
    lengths = np.sqrt(squares) * ((squares > DEPENDENT * before) & (before > 0))
    absent = np.broadcast_to(False, residuals.shape)
    if (central.n < len(residuals)).any():
        residuals[absent := residuals != residuals] = 0
    residuals *= np.where(lengths > 0, 1 / lengths, 0)
    return Standardised(residuals, lengths, moments.unit * np.ones(block.width), central, absent)


@np.errstate(all="ignore")
def _standardised(coding: Coding, outcomes: Outcome) -> Standardised:
    assert isinstance(outcomes, Outcomes)
    return standardise(outcomes.block, outcomes, coding)._replace(unit=outcomes.units)


STANDARDISED = {
    "values": partial(_standardised, "values"),
    "ranks": partial(_standardised, "ranks"),
}


def crossed_sums(block: Block, x: Standardised, outcomes: Outcomes, transform: Transform) -> Sums:
    """Of each outcome in turn with all columns. They hold where neither has gaps or strata, and
    the fit is not `nearly_perfect`.
    """
    y = outcomes.derived(STANDARDISED[transform.outcome])
    r = y.residuals.T @ x.residuals
    r[y.lengths == 0] = r[:, x.lengths == 0] = np.nan
    free, rows = len(x.residuals) - outcomes.derived(least_squares).rank, len(x.residuals)
    total, share = y.lengths[:, None] ** 2, np.minimum(r * r, 1)
    return CrossedSums(
        block=block,
        outcome=outcomes,
        transform=transform,
        n=np.full(r.size, float(rows)),
        df=(r == r).ravel() * 1.0,
        chi2=(free * share).ravel(),
        score=(r * y.lengths[:, None] * x.lengths).ravel(),
        spread=np.tile(rows * x.lengths**2, len(r)),
        explained=(share * total).ravel(),
        residual=((1 - share) * total).ravel(),
        residual_df=np.full(r.size, free - 1.0),
        unit=(y.unit[:, None] / x.unit).ravel() if transform.normal_model else 1.0,
    )


class CrossedSums(Sums):
    @property
    def student(self) -> bool:
        return True


def nearly_perfect(sums: Sums) -> Array:
    return np.asarray(sums.residual < _CANCELLED * sums.explained)
