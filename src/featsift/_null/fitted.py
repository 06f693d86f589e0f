"""What the null models that are fitted to covariates have in common.

A column's score is the product of the outcome with the column's *terms*, once those have lost their
own fit to the design. The model gives each row's variance and the shape of its noise.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._data.sources import as_columns
from .._kernels.jit import Array
from .._kernels.sums.residuals import power_sums
from .._linear.forms import MOST_CONTRASTS, QuadraticForm
from .._linear.projection import Projection
from .._linear.shapes import NullShape
from .._linear.sums import Sums
from .._linear.transform import TERM_CELLS
from .model import NullModel, ScoreNull, critical_ratio
from .tails import Tails, normal_equivalent, shrunk


class Terms(NamedTuple):
    columns: Array
    values: Array  # (terms, rows, columns); zero in the rows that a column lacks
    present: Array  # (rows, columns), or (rows, 1) if no value is missing


class Direction(NamedTuple):
    """The combination of a column's terms, and of the outcome's, that fits best."""

    chi2: Array  # of the whole score, by the null model's variance
    z: Array  # of this direction alone
    shape: NullShape
    log_tail: Callable[[Array, bool], Array]  # from places, and whether both sides count


class FittedNull(NullModel):
    def terms(self, sums: Sums, columns: Array) -> Iterator[Terms]:
        raise NotImplementedError

    def direction(self, sums: Sums, terms: Terms) -> Direction:
        raise NotImplementedError

    def form(self, sums: Sums, terms: Terms, direction: Direction) -> QuadraticForm:
        """For columns that have the same degrees of freedom."""
        raise NotImplementedError

    def describe(self, sums: Sums, columns: Array) -> Iterator[ScoreNull]:
        for terms in self.terms(sums, columns):
            yield _score_null(terms.columns, sums.df[terms.columns], self.direction(sums, terms))

    def forms(self, sums: Sums, level: float | None) -> Iterator[QuadraticForm]:
        for df, columns in sums.by_df():
            for terms in self.terms(sums, columns) if df <= MOST_CONTRASTS else ():
                direction = self.direction(sums, terms)
                form = self.form(sums, terms, direction)
                if level is not None:
                    ratio = critical_ratio(direction.shape.critical, df, level)
                    known = 1 if form.critical_ratio is None else form.critical_ratio
                    form = replace(form, critical_ratio=ratio * known)
                yield form if level is not None else replace(form, critical_ratio=None)


def _score_null(columns: Array, df: Array, direction: Direction) -> ScoreNull:
    def tails(places: Array, both: bool, log_p: Array, _: Array) -> Tails:
        found, single = Tails.blank(len(places)), df[places] == 1
        if single.any():
            found.log_p[single] = direction.log_tail(places[single], both)
        if len(several := places[~single]):
            z = direction.z[several]
            factor = normal_equivalent(direction.log_tail(several, False), z) / (z * z)
            chi2 = direction.chi2[several]
            found.log_p[~single] = shrunk(log_p[~single], chi2, df[several], factor)
        return found

    return ScoreNull(columns, direction.chi2, direction.shape, tails)


def gaps_filled(columns: Array, values: Array) -> Terms:
    if not np.isnan(values[0].sum()):
        return Terms(columns, values, np.ones((values.shape[1], 1), bool))
    present = values[0] == values[0]
    return Terms(columns, np.where(present, values, 0), present)


def unit_terms(projection: Projection, sums: Sums, columns: Array) -> Iterator[Terms]:
    """What the columns add to the design. They are orthonormal under the projection's weights."""
    transform, outcome = sums.transform, sums.outcome
    if transform.column == "levels":
        for places, terms in transform.terms(sums.block.take(columns), outcome):
            values = projection.orthonormal_terms(terms) / projection.sqrt_weights[:, None]
            yield gaps_filled(columns[places], values)
        return
    size = max(TERM_CELLS // len(outcome.values), 1)
    for first in range(0, len(columns), size):
        run = columns[first : first + size]
        block = sums.block.take(as_columns(run))
        numbers = block if transform.column == "values" else transform.numbers(block, outcome)
        values, present = projection.unit_residuals(numbers)
        yield Terms(run, values[None], present[:, :1] if present.all() else present)


def best_fit(terms: Array, residuals: Array) -> tuple[Array, Array, Array]:
    """For orthonormal terms and the outcome's residuals (rows, vectors): the terms' combination
    (rows, columns), the residuals' (vectors, columns or 1), and its signed share of the score.
    """
    cross = np.einsum("tic,im->ctm", terms, residuals)
    if cross.shape[1:] == (1, 1):
        return terms[0], np.ones((1, 1)), np.copysign(1.0, cross[:, 0, 0])
    left, sizes, right = np.linalg.svd(cross, full_matrices=False)
    share = sizes[:, 0] / np.maximum(np.linalg.norm(sizes, axis=1), 1e-300)
    combined = np.einsum("tic,ct->ic", terms, left[:, :, 0])
    if cross.shape[2] == 1:
        return combined * right[:, 0, 0], np.ones((1, 1)), share
    return combined, right[:, 0].T, share


def no_further(z: Array, drawn: Array) -> Array:
    """z, but no further from zero than the data lie as one of the model's draws. Where a few rows
    decide the score, a step beyond the value that they give is a step into a far tail.
    """
    return np.asarray(np.sign(z) * np.clip(np.sign(z) * drawn, 1e-6, np.abs(z)))


def variance_ratio(scores: Array, variances: Array, present: Array) -> Array:
    """The variance of scores of unit length, over what the mean of the rows' variances gives."""
    usual = totals_present(variances, present) / totals_present(np.ones((len(present), 1)), present)
    return np.asarray(power_sums(scores, 2, variances) / usual)


def totals_present(values: Array, present: Array) -> Array:
    """Sums of values (rows, columns or 1) over the rows that each column has."""
    if present.shape[1] == 1:
        return np.asarray(present[:, 0] @ values)
    return power_sums(present.view(np.int8), 1, values)
