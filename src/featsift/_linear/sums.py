"""What every linear statistic is finished from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._kernels.sums.contrasts import satterthwaite
from .._kernels.sums.histograms import Histograms, join, untied_histograms
from .._lazy import lazy
from .forms import QuadraticForm
from .shapes import NullShape
from .transform import Transform

PERFECT = 1e-13  # the share of the squares that rounding leaves of a perfect fit


class Unpooled(NamedTuple):
    """The variance of a difference of two means that each have their own, and its df."""

    variance: Array
    df: Array
    fewest: Array  # without a design, the rows of the smaller class


def sandwich(shares: Array, spare: Array, squares: Array, sizes: Array) -> tuple[Array, Array]:
    """Each class's part in MacKinnon and White's (1985) HC2 variance, and its degrees of freedom.

    All are shaped (classes, cells, columns): a row's share of the contrast's squares, one less its
    leverage, and the cell's residual squares and rows. Without a design this is Welch's.
    """
    weights = np.where(spare > 1e-9, shares / spare, 0)
    df = (sizes * shares).sum(axis=1) ** 2 / (sizes * shares * weights).sum(axis=1)
    return (weights * squares).sum(axis=1), np.where(df < np.inf, df, 1)


def _nothing() -> Array:
    return np.empty(0)


@dataclass(eq=False, kw_only=True)
class Sums:
    """The *score* of each column of a block: the sum of its transform times the outcome's, both
    less their fit to the design. All arrays have a value per column, NaN where it is untestable.

    If either side is a number it is the *response* of a linear model, and the other side is tested.
    Of two numbers, the outcome is the response.
    """

    block: Block
    outcome: Outcome
    transform: Transform
    n: Array
    df: Array  # zero where untestable
    chi2: Array  # the squared score over its variance, summed over `df` dimensions
    score: Array = field(default_factory=_nothing)  # this and `variance` are for one dimension
    variance: Array = field(default_factory=_nothing)
    spread: Array = field(default_factory=_nothing)  # n times the tested side's squares
    explained: Array = field(default_factory=_nothing)  # these two are the response's squares
    residual: Array = field(default_factory=_nothing)
    residual_df: Array = field(default_factory=_nothing)
    unit: Array | float = 1.0  # what turns a slope, or a difference of means, into the user's units

    @property
    def by_model(self) -> bool:
        """Whether the textbook test is a linear model's t or F."""
        return self.transform.normal_model

    @property
    def student(self) -> bool:
        """Whether the textbook p-value comes from Student's or Fisher's distribution."""
        return self.by_model

    def model_statistic(self) -> Array:
        """The linear model's F times its degrees of freedom, which is t squared if that is 1."""
        df = np.where(self.residual_df > 0, self.residual_df, np.nan)
        return np.asarray(self.explained / self.residual * df)

    def slopes(self) -> tuple[Array, Array]:
        """Of the response on a tested side of one dimension, and their standard errors."""
        inverse = np.where(self.df == 1, self.n / self.spread, np.nan)
        stderr = np.sqrt(self.residual / self.residual_df * inverse)
        return self.score * inverse * self.unit, stderr * self.unit

    def textbook_chi2(self, columns: Array) -> Array:
        """`chi2` by the variance that the textbook test assumes."""
        if not self.by_model:
            return np.asarray(self.chi2[columns])
        explained, free = self.explained[columns], self.df[columns] + self.residual_df[columns]
        return np.asarray(free * explained / (explained + self.residual[columns]))

    def by_df(self) -> Iterator[tuple[int, Array]]:
        """The testable columns, grouped by their degrees of freedom."""
        for df in np.unique(self.df[self.df > 0]):
            yield int(df), np.flatnonzero(self.df == df)

    def class_sizes(self, columns: Array) -> Array:
        """Shaped (2, columns), where two classes are compared."""
        raise NotImplementedError

    def class_variances(self, columns: Array | slice) -> tuple[Array, Array]:
        """Each of two classes' part in the variance of their difference, and its df."""
        raise NotImplementedError

    def satterthwaite(self, columns: Array | slice) -> Unpooled:
        return Unpooled(*satterthwaite(*self.class_variances(columns)))

    @lazy
    def unpooled(self) -> Unpooled:
        return self.satterthwaite(slice(None))

    def model_doubt(self, columns: Array, pooled: bool) -> Array:
        """From 0 to 1: how far ties or residuals rule out the normal model. If it is not `pooled`,
        each class may have its own variance.
        """
        raise NotImplementedError

    def separation(self) -> Array | None:
        """What grows with the standardised difference of the classes' mean values, or None."""
        return None


class Margins(NamedTuple):
    """Two sets of scores by stratum, and the centred sum of their products with its variance."""

    a: Histograms
    b: Histograms
    score: Array
    variance: Array

    def take(self, places: Array) -> "Margins":
        return Margins(
            self.a.take(places), self.b.take(places), self.score[places], self.variance[places]
        )


class Samples(NamedTuple):
    """Columns without ties, of whose values one class has `drawn`."""

    places: Array  # among the columns that were asked for
    matrix: Array
    columns: Array  # of the matrix
    n: Array
    means: Array
    squares: Array  # about those
    drawn: Array
    score: Array


@dataclass(eq=False, kw_only=True)
class ExchangeableSums(Sums):
    """Without covariates. The variance is that under permutations within strata."""

    information: Array = field(default_factory=_nothing)  # the variance in a logistic model

    def null_shape(self, columns: Array) -> NullShape:
        raise NotImplementedError

    def directions(self, columns: Array) -> list[Margins]:
        """One dimension's margins; of several, those whose products add up to the best fit."""
        raise NotImplementedError

    def samples(self, columns: Array) -> Samples | None:
        """Those of some columns that are plain samples of continuous values."""
        return None

    def rank_samples(self, columns: Array) -> tuple[Array, Array]:
        """The places of the columns that are ranks of all rows in two classes, with next to no
        ties; and the size of one class.
        """
        return np.empty(0, np.intp), np.empty(0)

    def groupings(self, columns: Array) -> tuple[Histograms, Array]:
        """Without strata: one side, and the sizes of the other's groups (groups, columns)."""
        raise NotImplementedError

    def forms(self) -> Iterator[QuadraticForm]:
        """Columns that no form covers are measured again under each permutation."""
        raise NotImplementedError

    def untied(self, columns: Array) -> Array:
        """Which columns are ranks without ties or strata, whose null depends on sizes alone."""
        return np.zeros(len(columns), bool)

    def _rank_histograms(self, columns: Array, read: Callable[[Array], Histograms]) -> Histograms:
        """Only columns with ties are `read`; the histograms of the others follow from sizes."""
        if not (untied := self.untied(columns)).any():
            return read(columns)
        parts = [untied_histograms(self.n[columns[untied]])]
        if not untied.all():
            parts.append(read(columns[~untied]))
        return join(parts, 1).take(np.argsort(~untied, kind="stable").argsort())

    def outliers(self) -> Array:
        """The columns in which one value holds enough of the variance to hide a small p-value."""
        return np.empty(0, np.intp)

    def critical(self, columns: Array, z: float) -> Array:
        """The square of the score, in its longest tail, that is as rare as a normal z."""
        return self.null_shape(columns).critical(z)
