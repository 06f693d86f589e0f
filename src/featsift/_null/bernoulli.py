"""The null of classes with covariates: each row draws its class from fitted probabilities.

Leverages enter twice. Firth's (1993) fit keeps the probabilities off 0 and 1, and the variance of a
logistic score is raised by the share of it that the fit has used up.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from .._data.design import Design
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._kernels.sums.residuals import power_sums
from .._kernels.tails.independent_sums import independent_tails
from .._lazy import lazy
from .._linear.adjusted import TESTED_BASIS
from .._linear.forms import QuadraticForm, as_contrasts, whitened
from .._linear.projection import Projection, class_marks, least_squares
from .._linear.shapes import NullShape, ramp
from .._linear.sums import Sums
from .fitted import (
    Direction,
    FittedNull,
    Terms,
    best_fit,
    no_further,
    totals_present,
    unit_terms,
    variance_ratio,
)

_LUMPY = 0.03, 0.15  # excess kurtosis from which a few rows decide the score
_DRIFT = 0.05  # of a class's log odds among a column's own rows, beyond which those get their own
_FIRTH_STEPS = 60  # at most
_SCALINGS = 8  # rounds of proportional fitting, which bring probabilities to a column's class sizes


def firth_probabilities(events: Array, design: Design) -> Array:
    """Of the events, in a logistic model of the design."""
    shares = design.expand((design.totals(events) + 0.5) / (design.sizes + 1))
    logits = np.log(shares / (1 - shares)) + np.zeros(len(events))
    for _ in range(_FIRTH_STEPS):
        probabilities = expit(logits)
        projection = Projection(design, probabilities * expit(-logits) + 1e-12)
        leverages, sqrt_weights = projection.leverages(), projection.sqrt_weights
        pull = (events - probabilities + leverages * (0.5 - probabilities)) / projection.weights
        step = pull - projection.residuals(pull[:, None])[:, 0] / sqrt_weights
        step /= 1 + leverages @ (step * sqrt_weights) ** 2 / max(
            projection.weights @ step**2, 1e-300
        )
        logits += step * min(1, 4 / max(np.abs(step).max(), 1e-9))
        if projection.weights @ step**2 < 1e-6:
            break
    return np.asarray(expit(logits).clip(1e-12, 1 - 1e-12))


class Bernoulli(FittedNull):
    """Rows draw their classes independently.

    Attributes
    ----------
    probabilities : ndarray of shape (classes, rows)
        With more than two classes, those of each against the rest, scaled to add up to one.
    """

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self.marks = 1.0 * (outcome.values == np.arange(outcome.class_count)[:, None])
        fits = [
            firth_probabilities(marks, outcome.design)
            for marks in self.marks[len(self.marks) == 2 :]
        ]
        self.probabilities = np.array(
            [1 - fits[0], *fits] if len(fits) == 1 else fits / np.sum(fits, axis=0)
        )
        self.before = self.probabilities.cumsum(axis=0)[:-1]

    @lazy
    def weighted(self) -> Projection:
        return Projection(self.outcome.design, self.probabilities.prod(axis=0))

    @lazy
    def _inflation(self) -> Array:
        return np.asarray(1 / np.maximum(1 - self.weighted.leverages(), 0.05)[:, None])

    @lazy
    def _linear(self) -> tuple[Array, Array, Array]:
        """For linear models: the outcome's residuals (rows, vectors); what each class adds to those
        (classes, vectors); and the part of them that the probabilities explain.
        """
        projection, marks = self.outcome.derived(least_squares), class_marks(self.outcome)
        residuals = self.outcome.derived(TESTED_BASIS["levels"])[0]
        by_cut = np.linalg.lstsq(projection.residuals(marks), residuals, rcond=1e-7)[0]
        by_class = np.vstack([np.zeros(by_cut.shape[1]), by_cut.cumsum(axis=0)])
        return residuals, by_class, projection.residuals(self.probabilities.T @ by_class)

    def terms(self, sums: Sums, columns: Array) -> Iterator[Terms]:
        projection = (
            self.weighted if sums.transform.likelihood else self.outcome.derived(least_squares)
        )
        for terms in unit_terms(projection, sums, columns):
            drifted = self._class_sizes(terms.present)[1]
            if drifted.all() or not drifted.any():
                yield terms
                continue
            for alike in (drifted, ~drifted):  # so that the others can share their probabilities
                yield Terms(
                    terms.columns[alike], terms.values[:, :, alike], terms.present[:, alike]
                )

    def _class_sizes(self, present: Array) -> tuple[Array, Array]:
        """Each column's (classes, columns), and whether they are far from the expected ones."""
        sizes, expected = (
            np.array([totals_present(row[:, None], present) for row in part]) + 0.5
            for part in (self.marks, self.probabilities)
        )
        return sizes, (np.abs(np.log(sizes / expected)) > _DRIFT).any(axis=0)

    def _on_own_rows(self, present: Array) -> Array:
        """Probabilities (classes, rows, columns or 1) that add up to each column's class sizes."""
        probabilities = self.probabilities[:, :, None]
        if present.all():
            return probabilities
        sizes, far = self._class_sizes(present)
        drifted = np.flatnonzero(far)
        if not len(drifted):
            return probabilities
        rescaled = np.repeat(probabilities, len(drifted), axis=2)
        for _ in range(_SCALINGS):
            rescaled *= (sizes[:, drifted] / (rescaled * present[:, drifted]).sum(axis=1))[:, None]
            rescaled /= rescaled.sum(axis=0)
        probabilities = np.repeat(probabilities, present.shape[1], axis=2)
        probabilities[:, :, drifted] = rescaled
        return probabilities

    def direction(self, sums: Sums, terms: Terms) -> Direction:
        probabilities, columns = self._on_own_rows(terms.present), terms.columns
        if sums.transform.likelihood:
            errors, by_class = self.marks[1, :, None] - probabilities[1], np.array([[0.0], [1.0]])
            cross = np.array([power_sums(term, 1, errors) for term in terms.values])
            scores, along = terms.values[0], np.ones_like(cross)
            if len(cross) > 1:
                along = cross / np.linalg.norm(cross, axis=0)
                scores = np.einsum("tic,tc->ic", terms.values, np.nan_to_num(along))
        else:
            scores, combination, share = best_fit(terms.values, self._linear[0])
            by_class, curved = (
                np.einsum("km,mc->kc", part, combination) for part in self._linear[1:]
            )
        gaps = by_class[:, None] - (probabilities * by_class[:, None]).sum(axis=0)
        powers = probabilities * gaps * gaps
        second, third, fourth = (
            part.sum(axis=0) for part in (powers, powers * gaps, powers * gaps**2)
        )
        variance = power_sums(scores, 2, second)
        shape = NullShape.of_cumulants(
            variance,
            power_sums(scores, 3, third),
            power_sums(scores, 4, fourth - 3 * second * second),
            sums.block.may_tie(columns) * np.sqrt(power_sums(scores, 4, fourth) / variance),
        )
        if sums.transform.likelihood:
            inflated = power_sums(scores, 2, second * self._inflation)
            z = (cross * along).sum(axis=0) / np.sqrt(inflated)
            share = np.ones(1)
        else:
            z = share * np.sqrt(
                sums.chi2[columns] / variance_ratio(scores, second + curved**2, terms.present)
            )
            drawn = power_sums(scores, 1, np.einsum("ki,kic->ic", self.marks, gaps))
            drawn /= np.sqrt(variance)
            z += (no_further(z, drawn) - z) * ramp(np.abs(shape.excess), *_LUMPY)

        def log_tail(places: Array, both: bool) -> Array:
            steps = (by_class[1:] - by_class[0])[:, places % by_class.shape[1]]
            by_column = probabilities[:, :, places] if probabilities.shape[2] > 1 else probabilities
            added = steps.T[:, :, None] * scores.T[places, None]
            return independent_tails(
                added, by_column.transpose(2, 0, 1), np.ones(len(scores)), z[places], both
            )

        return Direction((z / share) ** 2, z, shape, log_tail)

    def form(self, sums: Sums, terms: Terms, direction: Direction) -> QuadraticForm:
        before, df = self.before, int(sums.df[terms.columns[0]])
        by_row = np.minimum(before[:, None], before) * (1 - np.maximum(before[:, None], before))
        products = terms.values[:, None] * terms.values
        contrasts = -whitened(np.einsum("kli,mnic->ckmln", by_row, products))
        chi2, columns = direction.chi2, terms.columns
        if sums.by_model:  # R^2 is bounded, and the draws' sums are not
            free = (sums.df + sums.residual_df)[columns]
            share = np.clip(sums.chi2[columns] / free, 1e-12, 1 - 1e-12)
            stretch = -np.log1p(-share) / share * (1 - (df / 2 + 1) / free)
            chi2 = chi2 * stretch ** (1 - ramp(np.abs(direction.shape.excess), *_LUMPY))
        return QuadraticForm(
            terms.columns,
            list(terms.values),
            as_contrasts(contrasts, df),
            df,
            probabilities=before,
            observed=np.copysign(np.sqrt(chi2), direction.z),
        )
