"""Generalised additive models: a smooth curve of any shape against no effect."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._kernels.scores.spline_fits import CROSS, RANK, RESIDUAL_DF, ROWS, SIZE, SQUARES, fit_splines
from .._kernels.scores.splines import spline_shapes
from .._kernels.simd.layout import some_columns
from .._linear.additive import Additive, fit_additive
from .._null.methods import ASYMPTOTIC
from .._null.smooth_tails import KNOWN_VARIANCE, nested_tails, shuffled, smooth_tails, term_tails
from .._null.tails import Tails
from .._null.textbook import Alternative, log_f
from .base import Each, Measures, Statistic

_CHECKED = math.log(0.1)  # larger p-values are left as they are
_KEPT = -math.log(1.5), math.log(1.3)  # Wood's p-value stays if the other is within these of it
_MOST_TERMS = 50  # of a joint model, whose cost grows with their cube


class _LogPvalues(NamedTuple):
    wood: Array
    compared: Array  # by permutations


def _finite_columns(block: Block) -> Array:
    columns = some_columns(block.panel, np.arange(block.width))
    if (infinite := np.isinf(columns).any(axis=1)).any():
        raise block.refuse(
            int(infinite.argmax()),
            "holds an infinity, which no spline can reach. Replace it with NaN to drop it, or use "
            "a rank statistic such as 'auc' or 'spearman'.",
        )
    return columns


def _complete_columns(block: Block) -> tuple[Array, Array]:
    columns = _finite_columns(block)
    if (gaps := np.isnan(columns).any(axis=1)).any():
        raise block.refuse(
            int(gaps.argmax()),
            "has missing values, but one model of all columns needs complete rows. Impute them, "
            "drop those rows, or use GAM(joint=False).",
        )
    return np.asarray(block.positions), columns


def _response(outcome: Outcome) -> tuple[Array, bool]:
    """The outcome as numbers, and whether it is binomial."""
    if outcome.labels is None:
        return outcome.centred, False
    return outcome.values.astype(np.float64), True


def _measures(fits: Array, binomial: bool) -> Measures:
    tested, log_p = ~np.isnan(fits[:, SQUARES]), np.full(len(fits), np.nan)
    squares, cross, rank, df = fits[tested][:, [SQUARES, CROSS, RANK, RESIDUAL_DF]].T
    df = np.full(len(df), KNOWN_VARIANCE) if binomial else df
    low, high = (log_f(np.maximum(squares + s * cross, 0) / rank, rank, df) for s in (-1, 1))
    log_p[tested] = np.logaddexp(low, high) - math.log(2)
    statistic = fits[:, SQUARES] / (1 if binomial else fits[:, RANK])
    return Measures(
        statistic, fits[:, ROWS].astype(np.intp), statistic, details=_LogPvalues(log_p, log_p)
    )


@dataclass(frozen=True)
class GAM(Statistic):
    """Wood's test of a penalised spline: F for a numeric outcome, chi-squared for two classes.

    Each column gets a cubic regression spline with 10 knots whose smoothness is chosen by REML,
    like ``s(x, bs="cr", k=10)`` in R's mgcv. A column with fewer distinct values gets a knot at
    each, so two values give a line. There are at most half as many knots as rows.

    ``method="asymptotic"`` gives Wood's p-value. That is too small under the null, most of all for
    skewed data, and near one where a column separates two classes. By default small p-values
    therefore come from score tests of the same spline, which allow for the choice of smoothness
    and have saddlepoint tails. Permutations of single columns compare those score tests too.

    Parameters
    ----------
    joint : bool, default False
        Fit one model of all columns, and test each given the others. This takes at most 50
        columns, no missing values, and more rows than coefficients (up to nine for each column).

    References
    ----------
    Wood (2011), Journal of the Royal Statistical Society B 73, 3-36.
    Wood (2013), Biometrika 100, 221-228.

    Examples
    --------
    >>> import numpy as np
    >>> from featsift import screen
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-1, 1, (200, 3))
    >>> y = X[:, 1] ** 2 + rng.normal(0, 0.3, 200)
    >>> (screen(X, y, GAM()).pvalue < 1e-6).tolist()
    [False, True, False]
    """

    name = "gam"
    outcomes = ("two classes", "numeric")
    signed = False
    block_cells = 2**16

    joint: bool = False  # type: ignore[misc]

    def __post_init__(self) -> None:
        if not isinstance(self.joint, bool | np.bool_):
            raise ValueError(f"joint must be True or False, not {self.joint!r}.")

    @property
    def stands_alone(self) -> bool:
        return not self.joint

    def first_pass(self, each: Each, outcome: Outcome) -> Statistic:
        if not self.joint:
            return self
        parts, count = [], 0
        for part in each(_complete_columns):
            parts.append(part)
            if (count := count + len(part[0])) > _MOST_TERMS:
                raise ValueError(
                    f"One additive model takes at most {_MOST_TERMS} columns, as its cost grows "
                    "with their cube. Screen with GAM(joint=False) first, and keep the best."
                )
        positions, columns = map(np.concatenate, zip(*parts, strict=True))
        order = positions.argsort()
        return _Terms(True, positions[order], fit_additive(columns[order], *_response(outcome)))

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        y, binomial = _response(outcome)
        fits, shares = fit_splines(_finite_columns(block), y, binomial)
        measures, scored = _measures(fits, binomial), np.full(block.width, np.nan)
        tested = ~np.isnan(measures.statistic)
        sizes, df = fits[tested, SIZE].astype(np.intp), fits[tested, ROWS] - 1
        scored[tested] = nested_tails(shares[tested], sizes, df).min(axis=1)
        return replace(measures, details=measures.details._replace(compared=scored))

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array:
        return np.asarray(measures.details.wood)

    def compared(self, measures: Measures) -> Array:
        return np.asarray(np.logaddexp(0, -measures.details.compared))

    def _refine(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        log_p: Array,
        alternative: Alternative,
    ) -> Tails:
        tails = Tails.of(log_p.copy(), ASYMPTOTIC)
        if len(columns := np.flatnonzero(self._needs_refinement(measures.details))):
            found = self._score_tails(block, outcome, columns)
            change = found.log_p - log_p[columns]
            differs = (change < _KEPT[0]) | (change > _KEPT[1])
            tails.fill(columns[differs], found.take(differs))
        return tails

    def _needs_refinement(self, log_p: _LogPvalues) -> Array:
        return np.asarray(np.minimum(*log_p) < _CHECKED)

    def _score_tails(self, block: Block, outcome: Outcome, columns: Array) -> Tails:
        tails, values = Tails.blank(len(columns)), some_columns(block.panel, columns)
        response = _response(outcome)[0]
        for places, rows in Block(values.T, columns).patterns():
            shapes, _, sizes = spline_shapes(values[np.ix_(places, rows)])
            y, df = response[rows] - response[rows].mean(), len(rows) - 1
            r = (shapes * y).sum(axis=2) / math.sqrt((y * y).sum())
            tails.fill(places, smooth_tails(shapes, r, sizes, df, shuffled(y, df)))
        return tails


@dataclass(frozen=True)
class _Terms(GAM):
    """The joint model, once it is fitted."""

    positions: Array = field(default_factory=lambda: np.empty(0), compare=False, repr=False)
    model: Additive | None = field(default=None, compare=False, repr=False)

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        assert self.model is not None
        fits = self.model.fits[self.positions.searchsorted(block.positions)]
        return _measures(fits, outcome.labels is not None)

    def _needs_refinement(self, log_p: _LogPvalues) -> Array:
        """All, since a term that separates the classes has a large p-value."""
        return np.asarray(~np.isnan(log_p.wood))

    def _score_tails(self, block: Block, outcome: Outcome, columns: Array) -> Tails:
        assert self.model is not None
        tails = Tails.blank(len(columns))
        for i, j in enumerate(self.positions.searchsorted(block.positions)[columns]):
            tails.fill(np.array([i]), term_tails(self.model, j, *_response(outcome)))
        return tails
