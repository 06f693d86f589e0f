"""The null of a linear model with covariates: its residuals are exchangeable within strata, once
they are divided by their modelled standard deviations.

A draw permutes those, scales them back, and fits the covariates again (Freedman and Lane 1983).
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._data.outcomes import Outcomes
from .._kernels.jit import Array
from .._kernels.models.gamma import fit_log_variances
from .._kernels.simd.algebra import whiten
from .._kernels.sums.residuals import power_sums
from .._kernels.tails.product_sums import product_tails
from .._linear.adjusted import TESTED_BASIS
from .._linear.crossed import STANDARDISED
from .._linear.forms import QuadraticForm
from .._linear.projection import Projection, least_squares
from .._linear.shapes import NullShape, of_values, ramp
from .._linear.sums import Sums
from .._linear.transform import Coding
from .fitted import Direction, FittedNull, Terms, best_fit, no_further, unit_terms, variance_ratio
from .permutation.draws import Batch, DrawnWeights, Mapper

_UNEQUAL = 0.05  # the level of Koenker's test, beyond which the variance gets a model
_ROWS_PER_TERM = 10  # with fewer, that model would fit noise
_SHARED_CELLS = 2**18  # of the outcomes that one thread models
_OUTLYING, _OUTLYING_SHARE = 2.5, 0.05  # an outlier exceeds both: in deviations, and of the squares
_TESTED_CELLS = 2**15  # of the outcomes that take that test at a time, to stay in cache
_WIDEST = 4.0  # how far a row's log variance may lie from the mean one


class Deviations(NamedTuple):
    unequal: Array  # the outcomes whose rows vary unequally
    by_row: Array  # (rows, those), up to a factor for each stratum

    def of(self, met: Array) -> Array:
        """Shaped (rows, those outcomes)."""
        found, modelled = np.ones((len(met), len(self.by_row))).T, np.isin(met, self.unequal)
        found[:, modelled] = self.by_row[:, self.unequal.searchsorted(met[modelled])]
        return found


def modelled_deviations(residuals: Array, projection: Projection) -> Deviations:
    """For residuals (rows, outcomes): each row's standard deviation.

    It comes from a gamma regression of the squares on the covariates. A second one, on that fit
    and its normal scores, bends it to suit a skewed covariate such as a sequencing depth.
    """
    design, basis, rows = projection.design, projection.covariates, len(residuals)
    unequal = np.empty(0, np.intp)
    inflation = 1 / np.maximum(1 - projection.leverages(), 1e-3)[:, None]
    if basis.size and rows - design.strata >= _ROWS_PER_TERM * basis.shape[1]:
        runs = np.array_split(
            residuals, min(-(-residuals.size // _TESTED_CELLS), residuals.shape[1]), axis=1
        )
        pvalues = [_koenker(run * run * inflation, projection) for run in runs]
        unequal = np.flatnonzero(np.concatenate(pvalues) < _UNEQUAL)
    if not len(unequal):
        return Deviations(unequal, np.empty((rows, 0)))
    squares = residuals[:, unequal] ** 2 * inflation
    index = fit_log_variances(squares, np.zeros(squares.shape), basis.T[None], design.starts)
    ranks = Block(index.round(9), unequal).ranks.values.astype(np.float64)
    scores = design.centre(ndtri((ranks - ranks.mean(axis=0) + rows / 2) / rows))
    line = _unit(design.centre(index))
    bend = _unit(scores - _along(line, scores), np.linalg.norm(scores, axis=0))
    log_variance = fit_log_variances(squares, index, np.stack([line.T, bend.T], 1), design.starts)
    return Deviations(unequal, np.exp(log_variance.clip(-_WIDEST, _WIDEST) / 2))


def _koenker(squares: Array, projection: Projection) -> Array:
    """P-values for whether squares depend on the covariates within strata. It overwrites them."""
    design, basis = projection.design, projection.covariates
    means = design.totals(squares) / design.sizes[:, None]
    squares *= design.expand(1 / np.where(means > 0, means, 1))  # the basis ignores those means
    total = np.einsum("ik,ik->k", squares, squares) - design.sizes @ (means > 0)
    explained = ((squares.T @ basis) ** 2).sum(axis=1) / np.where(total > 1e-9, total, np.inf)
    return np.asarray(chdtrc(basis.shape[1], (len(basis) - design.strata) * explained))


def _along(units: Array, vectors: Array) -> Array:
    return np.asarray(units * np.einsum("ik,ik->k", units, vectors))


def _unit(vectors: Array, before: Array | float = 0.0) -> Array:
    """Of length 1, or zeros if rounding is all that is left of their length `before`."""
    lengths = np.linalg.norm(vectors, axis=0)
    return np.asarray(vectors / np.where(lengths > 1e-7 * before, lengths, np.inf))


def _deviations(coding: Coding, outcomes: Outcome, each: Mapper = map) -> Deviations:
    """A row that an outcome lacks counts as one of the usual size. `each` may use threads."""
    y = outcomes.derived(STANDARDISED[coding])
    complete = (y.n == len(y.residuals)).all()
    residuals = y.residuals if complete else np.where(y.absent, y.n.clip(1) ** -0.5, y.residuals)
    projection, size = outcomes.derived(least_squares), max(_SHARED_CELLS // len(residuals), 1)

    @np.errstate(all="ignore")
    def model(first: int) -> Deviations:
        unequal, by_row = modelled_deviations(residuals[:, first : first + size], projection)
        return Deviations(first + unequal, by_row)

    parts = zip(*each(model, range(0, len(y.n), size)), strict=True)
    return Deviations(*map(np.hstack, parts))


DEVIATIONS = {"values": partial(_deviations, "values"), "ranks": partial(_deviations, "ranks")}


def unspilled(residuals: Array, projection: Projection) -> Array:
    """Residuals of unit length (rows, outcomes), as if the fit had ignored their outliers.

    An outlier pulls the fit, and so spills into all other residuals. A column's own outlier spills
    likewise. If the two share a row their spills agree, which no rearrangement would repeat.
    """
    least = max(_OUTLYING_SHARE, _OUTLYING**2 / len(residuals))
    if not (outlying := ramp(residuals * residuals, least, 1.5 * least)).any():
        return residuals
    errors = outlying * residuals / np.maximum(1 - projection.leverages(), 0.1)[:, None]
    return np.asarray(residuals + projection.covariates @ (projection.covariates.T @ errors))


def equivalent_share(share: Array, left: Array, other: Array | float, df: Array | int = 1) -> Array:
    """The R^2 that is as rare with `other` residual degrees of freedom (Bartlett 1938)."""
    return np.asarray(
        -np.expm1(np.log1p(-np.minimum(share, 1)) * (left + df / 2 - 1) / (other + df / 2 - 1))
    )


class _Response(NamedTuple):
    """What some columns are tested against. An array with one column serves for all."""

    scores: Array  # the columns' own, in the direction that fits best
    share: Array  # that direction's signed share of the score
    residuals: Array
    errors: Array  # what a draw permutes in their place
    deviations: Array
    tied: Array | bool


class _ResidualNull(FittedNull):
    def __init__(self, outcome: Outcome) -> None:
        self.design, self.projection = outcome.design, outcome.derived(least_squares)
        self._strata = Outcome(np.zeros(len(outcome.values)), None, design=self.design)

    def _response(self, sums: Sums, terms: Terms) -> _Response:
        raise NotImplementedError

    def terms(self, sums: Sums, columns: Array) -> Iterator[Terms]:
        return unit_terms(self.projection, sums, columns)

    def _variance_ratio(
        self, scores: Array, residuals: Array, deviations: Array, present: Array
    ) -> Array:
        scaled = self.design.centre(residuals / deviations)
        spread = self.design.totals(scaled * scaled) / np.maximum(self.design.sizes - 1, 1)[:, None]
        return variance_ratio(scores, self.design.expand(spread) * deviations**2, present)

    def direction(self, sums: Sums, terms: Terms) -> Direction:
        design, columns = self.design, terms.columns
        scores, share, residuals, errors, deviations, tied = self._response(sums, terms)
        chi2 = sums.chi2[columns] / self._variance_ratio(
            scores, residuals, deviations, terms.present
        )
        weighted = scores if (deviations == 1).all() else scores * deviations
        sides = [Block(side, range(side.shape[1])) for side in (weighted, errors / deviations)]
        a, b = (side.sums(self._strata).central() for side in sides)
        shape = NullShape.of(of_values(a, sums.block.may_tie(columns)), of_values(b, tied))
        # The residuals have fewer dimensions than their rearrangements.
        free, dimensions = self._free(sums, columns), len(scores) - design.strata
        r2 = equivalent_share(chi2 * share**2 / free, np.maximum(free - 1, 1), dimensions - 1)
        z = np.copysign(np.sqrt(r2 * dimensions), share)
        products = power_sums(weighted, 1, design.centre(sides[1].values))
        variance = (a.within * b.within / np.maximum(a.n - 1, 1)).sum(axis=0)
        z = no_further(z, products / np.sqrt(variance))

        def log_tail(places: Array, both: bool) -> Array:
            distinct, index = np.unique(places % sides[1].width, return_inverse=True)
            outcome = sides[1].histograms(distinct, design).take(index)
            return product_tails(
                sides[0].histograms(places, design), outcome, design.strata, z[places], both
            )

        return Direction(chi2, z, shape, log_tail)

    def _free(self, sums: Sums, columns: Array) -> Array:
        """The dimensions that the design leaves to each column."""
        if len(sums.residual_df):
            return np.asarray((sums.residual_df + sums.df)[columns])
        return np.asarray(sums.n[columns] - self.projection.rank)


class MatchedResiduals(_ResidualNull):
    """Each column meets one of many outcomes. It has no draws."""

    def __init__(self, coding: Coding, outcomes: Outcomes) -> None:
        super().__init__(outcomes)
        self._outcomes, self._coding = outcomes, coding

    def _response(self, sums: Sums, terms: Terms) -> _Response:
        outcomes, met = self._outcomes, np.asarray(sums.block.positions)[terms.columns]
        residuals = outcomes.derived(STANDARDISED[self._coding]).residuals[:, met]
        deviations = outcomes.derived(DEVIATIONS[self._coding]).of(met)
        sign = np.copysign(1.0, sums.score[terms.columns])
        errors = unspilled(residuals, self.projection)
        return _Response(terms.values[0], sign, residuals, errors, deviations, outcomes.tied(met))


class ScaledResiduals(_ResidualNull):
    def __init__(self, coding: Coding, scaled: bool, outcome: Outcome) -> None:
        super().__init__(outcome)
        self.residuals = outcome.derived(TESTED_BASIS[coding])[0]  # (rows, vectors), orthonormal
        self.errors, self.deviations = self.residuals, np.ones((len(self.residuals), 1))
        if scaled and coding != "levels":
            self.errors = unspilled(self.residuals, self.projection)
            self.deviations = modelled_deviations(self.residuals, self.projection).of(np.arange(1))
        self.uniform = bool(self.design.strata == 1 and (self.deviations == 1).all())
        self.tied = len(outcome.ties) <= len(outcome.values)
        self.weights = DrawnWeights(np.ascontiguousarray(self.residuals.T), 1e-14, draw=self._draw)

    def _draw(self, batch: Batch) -> Array:
        scaled = self.design.centre(self.errors / self.deviations).T
        drawn = batch.permuted(
            scaled / np.linalg.norm(scaled, axis=1)[:, None] / self.deviations.mean()
        )
        left = self.projection.residuals(drawn.reshape(-1, len(scaled.T)).T * self.deviations)
        left = left.T.reshape(drawn.shape)
        gram = np.einsum("bmi,bni->bmn", left, left)
        real = gram.diagonal(axis1=1, axis2=2) > 1e-10
        return np.asarray(
            np.einsum("bdm,bmi->bdi", whiten(gram * real[:, None] * real[:, :, None]), left)
        )

    def _response(self, sums: Sums, terms: Terms) -> _Response:
        scores, combination, share = best_fit(terms.values, self.residuals)
        residuals, errors = (
            np.einsum("im,mc->ic", each, combination) for each in (self.residuals, self.errors)
        )
        return _Response(scores, share, residuals, errors, self.deviations, self.tied)

    def form(self, sums: Sums, terms: Terms, direction: Direction) -> QuadraticForm:
        """A column with gaps takes the draws of all rows, against a value that is as rare."""
        columns, (count, rows, width) = terms.columns, terms.values.shape
        df = int(sums.df[columns[0]])
        vectors = self.residuals.shape[1]
        free = rows - self.projection.rank
        left = max(free - df, 1) if sums.by_model else free
        root = np.full(width, np.sqrt(left))
        contrasts = [{(m, t): root} for m in range(vectors) for t in range(count)]
        form = QuadraticForm(columns, list(terms.values), contrasts, df, weights=self.weights)
        form.critical_ratio = np.nan_to_num(sums.chi2[columns] / direction.chi2, nan=1.0)
        if sums.by_model:
            form.curvature = np.full(width, 1 / left)
        if not terms.present.all():
            dimensions = self._free(sums, columns)
            share = sums.chi2[columns] / dimensions
            if sums.by_model:
                share = equivalent_share(share, dimensions - df, left, df)
            else:
                share = share * dimensions / left
            observed = np.copysign(np.sqrt(share * left), direction.z)
            form.observed = np.where(terms.present.all(axis=0), np.nan, observed)
        return form


@cache
def residual_model(coding: Coding, scaled: bool) -> Callable[[Outcome], ScaledResiduals]:
    """What `Outcome.derived` takes. Residuals that are not `scaled` are permuted as they are."""
    return partial(ScaledResiduals, coding, scaled)
