"""Zuber and Strimmer's CAT and CAR scores: marginal scores, less what correlated columns share.

Both multiply by the inverse root of a correlation matrix that is shrunk towards the identity.
With Z the standardised columns, that needs only the eigenvectors of Z Z', which is rows x rows.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._data.summaries import PIVOT, TOTAL
from .._kernels.jit import Array
from .base import Each, Measures, Statistic

_MOST_CELLS = 10**8  # rows times the lesser of rows and columns: 800 MB of float64


class _Root(NamedTuple):
    """The inverse root takes marginal scores t to ``scale * t + Z' shared``."""

    scale: float
    shared: Array


def _intensity(noise: Any, distance: Any) -> float:
    return min(max(noise / distance, 0.0), 1.0) if distance > 0 else 1.0


def _check_share(value: float | None, name: str) -> None:
    if value is not None and not 0 <= value <= 1:
        raise ValueError(f"{name} must lie between 0 and 1, or be None, not {value!r}.")


def _unit_length(values: Array) -> Array:
    lengths = np.linalg.norm(values, axis=0)
    return np.asarray(values / np.where(lengths > 1e-12, lengths, np.inf))


@dataclass(frozen=True)
class _Decorrelated(Statistic):
    diagonal: bool = False
    shrinkage: float | None = None
    _root: _Root | None = field(default=None, repr=False, compare=False, kw_only=True)
    joint = global_null = True
    block_cells = 2**20

    def _centred(self, block: Block, outcome: Outcome) -> tuple[Array, Array, Array]:
        """Which columns vary; those, centred and of unit length; and their standard deviations."""
        moments = block.moments(outcome)
        whole = moments.merged()
        origin, n, squares = whole.planes[PIVOT, 0], whole.n[0], whole.within[0]
        mean = whole.planes[TOTAL, 0] / n
        if (n < len(outcome.values)).any():
            raise block.refuse(
                int(n.argmin()),
                f"has missing values, which {self.name!r} cannot skip. Impute them first.",
            )
        varies, unit = squares > 0, np.broadcast_to(moments.unit, block.width)
        lengths = np.sqrt(squares)[varies]
        values = (block.panel[:, varies] / unit[varies] - origin[varies] - mean[varies]) / lengths
        return varies, values, lengths * unit[varies] / np.sqrt(n[0] - 1)

    def _marginal(self, block: Block, outcome: Outcome) -> tuple[Array, Array, Array]:
        """Which columns vary; their Z, of unit length; and their scores (columns, outputs)."""
        raise NotImplementedError

    def _pieces(self, outcome: Outcome, tall: bool, block: Block) -> tuple[Any, ...]:
        _, z, scores = self._marginal(block, outcome)
        squares, scores = z * z, np.where(np.isfinite(scores), scores, 0)
        return z if tall else z @ z.T, z @ scores, squares.sum(axis=1), (squares * squares).sum()

    def _find_root(
        self, each: Each, outcome: Outcome, width: int, extra: Array
    ) -> tuple[_Root, float]:
        """`extra` holds further columns that count towards the estimate of the shrinkage."""
        rows = len(outcome.values)
        if rows * min(rows, width) > _MOST_CELLS:
            raise ValueError(
                f"{self.name!r} on {rows:,} rows and {width:,} columns needs too much memory: rows "
                f"times the lesser of the two may be {_MOST_CELLS:,}. Filter or subsample first."
            )
        tall, blocks, totals = width < rows, [], [np.zeros(1)] * 4
        for z, *rest in each(partial(self._pieces, outcome, tall)):
            blocks += [z] * tall
            totals = [
                total + part for total, part in zip(totals, [0 if tall else z, *rest], strict=True)
            ]
        gram, pulled, by_row, fourths = totals
        if tall:
            vectors, values, _ = np.linalg.svd(np.hstack(blocks), full_matrices=False)
            values = values**2
        else:
            values, vectors = np.linalg.eigh(gram)
        kept = values > 1e-12 * values.max(initial=0)
        values, vectors = values[kept], vectors[:, kept]

        # Schaefer and Strimmer's estimate, from sums over all pairs of distinct columns.
        by_row, fourths = by_row + (extra**2).sum(axis=1), fourths.item() + (extra**4).sum()
        squared = (
            values @ values - values.sum() + 2 * values @ ((vectors.T @ extra) ** 2).sum(axis=1)
        )
        estimate = _intensity((rows * (by_row @ by_row - fourths) - squared) / (rows - 1), squared)
        share = estimate if self.shrinkage is None else self.shrinkage
        scale = share**-0.5 if share else 0.0
        factors = (((1 - share) * values + share) ** -0.5 - scale) / values
        return _Root(scale, vectors @ (factors[:, None] * (vectors.T @ pulled))), share

    def _scores(self, block: Block, outcome: Outcome) -> Array:
        varies, z, marginal = self._marginal(block, outcome)
        scores = np.full((block.width, marginal.shape[1]), np.nan)
        if self._root is not None and not self.diagonal:
            marginal = np.where(
                np.isinf(marginal), marginal, self._root.scale * marginal + z.T @ self._root.shared
            )
        scores[varies] = marginal
        return scores


@dataclass(frozen=True)
class CAT(_Decorrelated):
    """Correlation-adjusted t-scores (Zuber and Strimmer 2009).

    With two classes the statistic is the positive class's score. With more it is the sum of the
    classes' squared scores, each weighted by one less its frequency.

    Parameters
    ----------
    diagonal : bool
        Ignore correlation, which gives the shrinkage t.
    shrinkage, variance_shrinkage, frequency_shrinkage : float, optional
        Of the correlations, variances and class frequencies. By default each is estimated.
    standardize : bool
        Scale the columns first, so that their units do not matter to the variances' shrinkage.

    Examples
    --------
    >>> import featsift
    >>> from sklearn.datasets import load_breast_cancer
    >>> featsift.screen(*load_breast_cancer(return_X_y=True), "cat").top(2).feature
    array([20,  0])
    """

    variance_shrinkage: float | None = None
    frequency_shrinkage: float | None = None
    standardize: bool = True
    _target: float = field(default=0.0, repr=False, kw_only=True)
    name = "cat"
    outcomes = ("two classes", "many classes")

    def prepare(self, outcome: Outcome) -> None:
        for name in ("shrinkage", "variance_shrinkage", "frequency_shrinkage"):
            _check_share(getattr(self, name), name)

    def _frequencies(self, outcome: Outcome) -> Array:
        rows = len(outcome.values)
        seen, share = np.diff(outcome.bounds) / rows, self.frequency_shrinkage
        if share is None:
            share = _intensity((1 - seen @ seen) / (rows - 1), ((seen - seen.mean()) ** 2).sum())
        return np.asarray(share * seen.mean() + (1 - share) * seen)

    def _within(self, block: Block, outcome: Outcome) -> tuple[Array, Array, Array, Array]:
        """Which columns vary; their residuals and class means; and the scale that those lack."""
        varies, values, sds = self._centred(block, outcome)
        totals = np.add.reduceat(values[outcome.order], outcome.bounds[:-1])
        means = totals / np.diff(outcome.bounds)[:, None]
        scale = np.sqrt(len(values) - 1) * (np.ones_like(sds) if self.standardize else sds)
        return varies, values - means[outcome.values], means, scale

    def _variances(self, outcome: Outcome, block: Block) -> Array:
        """Each column's variance within classes, and the variance of that estimate."""
        _, residuals, _, scale = self._within(block, outcome)
        squares, n = (residuals * scale) ** 2, len(residuals)
        return np.array([squares.sum(axis=0) / (n - 1), squares.var(axis=0) * n * n / (n - 1) ** 3])

    def first_pass(self, each: Each, outcome: Outcome) -> Statistic:
        variances, noise = np.hstack(list(each(partial(self._variances, outcome))))
        if not len(variances):
            return self
        target, share = float(np.median(variances)), self.variance_shrinkage
        if share is None:
            share = _intensity(noise.sum(), ((variances - target) ** 2).sum())
        fitted = replace(self, variance_shrinkage=share, _target=target)
        if self.diagonal:
            return fitted
        none = np.empty((len(outcome.values), 0))
        return replace(fitted, _root=fitted._find_root(each, outcome, len(variances), none)[0])

    def _marginal(self, block: Block, outcome: Outcome) -> tuple[Array, Array, Array]:
        varies, residuals, means, scale = self._within(block, outcome)
        n, frequencies = len(residuals), self._frequencies(outcome)
        share, squares = self.variance_shrinkage or 0.0, (residuals**2).sum(axis=0)
        shrunk = (1 - share) * squares * scale**2 + share * self._target * (n - 1)
        gaps = (means - frequencies @ means) * scale / np.sqrt(shrunk / (n - len(means)))
        scores = gaps.T / np.sqrt((1 - frequencies) / frequencies / n)
        return varies, _unit_length(residuals), scores

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        scores = self._scores(block, outcome)
        if scores.shape[1] == 2:
            score = effect = scores[:, 1]
        else:
            score, effect = scores**2 @ (1 - self._frequencies(outcome)), None
        return Measures(score, np.full(block.width, len(outcome.values)), np.abs(score), effect)


@dataclass(frozen=True)
class CAR(_Decorrelated):
    """Correlation-adjusted correlations with a numeric outcome (Zuber and Strimmer 2011).

    Without shrinkage their squares add up to the R squared of the model with all columns.

    Parameters
    ----------
    diagonal : bool
        Ignore correlation between columns, which gives shrunken marginal correlations.
    shrinkage : float, optional
        Of the correlations. By default it is estimated.

    Examples
    --------
    >>> import featsift
    >>> from sklearn.datasets import load_diabetes
    >>> featsift.screen(*load_diabetes(return_X_y=True), "car").top(2).feature
    array([2, 8])
    """

    name = "car"
    outcomes = ("numeric",)

    def prepare(self, outcome: Outcome) -> None:
        _check_share(self.shrinkage, "shrinkage")

    def first_pass(self, each: Each, outcome: Outcome) -> Statistic:
        width = sum(each(lambda block: block.width))
        root, share = self._find_root(each, outcome, width, outcome.centred[:, None])
        return replace(self, shrinkage=share, _root=root)

    def _marginal(self, block: Block, outcome: Outcome) -> tuple[Array, Array, Array]:
        varies, z, _ = self._centred(block, outcome)
        return varies, z, (outcome.centred @ z)[:, None]

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        score = self._scores(block, outcome)[:, 0] * (1 - (self.shrinkage or 0.0))
        return Measures(score, np.full(block.width, len(outcome.values)), np.abs(score), score)
