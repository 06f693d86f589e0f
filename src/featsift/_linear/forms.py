"""How a statistic depends on the sums that permutations change."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._kernels.permute.exceedances import LEAST_ROOM
from .._kernels.simd.algebra import whiten

# Weights, one per column, by (cut, term). They apply to the sum of that term over the rows
# before that cut, less its expectation. Cut k separates classes 0..k from the rest. With
# `Weights`, the k-th set of those takes the place of cut k.
Contrast = dict[tuple[int, int], Array]


MOST_CONTRASTS = 64  # beyond this, measuring a column again under each permutation is quicker
SQUARE_CELLS = 2**22  # bounds the covariance matrices of the columns that are whitened at once


@dataclass(frozen=True, eq=False)
class Weights:
    """What a numeric outcome, or residuals, hand to the rows in place of classes."""

    values: Array  # (sets, rows); the squares of each add up to one at most
    rounding: float = 0.0  # how far one may be from the true value


class Table(NamedTuple):
    """The margins of the tables whose cells a form's sums count."""

    outcome: Outcome  # the classes; those of a numeric outcome are its bins
    levels: Array  # (levels, columns)
    classes: Array  # (classes, columns)

    def take(self, keep: Array) -> "Table":
        return Table(self.outcome, self.levels[:, keep], self.classes[:, keep])


@dataclass(eq=False)
class QuadraticForm:
    """A statistic whose square, or chi-squared-like value, is ``u / (1 - curvature * u)``.

    u is the sum of the squared contrasts, divided by 1 + `divisor` if there is one. A statistic
    with a sign has one contrast, and takes that contrast's sign.
    """

    columns: Array  # positions in the block; all are testable
    terms: list[Any]  # (rows, columns) each: with NaN in the same rows, or all CSC
    contrasts: list[Contrast]
    df: int = 1
    curvature: Array | None = None
    divisor: Contrast | None = None
    least_divisor: Array | None = None  # a bound on 1 + divisor under any relabelling
    rounding: list[Array] | None = None  # how far a value of each term may be from the true one
    squared: bool = False  # whether the second term is the square of the first
    weights: Weights | None = None  # with these, no value may be missing
    spacing: Array | None = None  # values of u that differ do so by at least this much
    probabilities: Array | None = None  # (cuts, rows), if each row falls before a cut by itself
    observed: Array | None = None  # the data's signed sqrt(u), where the draws' formula is not it
    discount: Array | None = None  # a factor for the observed value alone
    critical_ratio: Array | None = None  # what maxT divides the value by
    table: Table | None = None  # with this, the root of its G statistic stands for the first sum

    def __post_init__(self) -> None:
        if self.weights is None and isinstance(self.terms[0], np.ndarray):  # look-ups go by rows
            self.terms = [np.ascontiguousarray(term) for term in self.terms]

    def take(self, keep: Array) -> "QuadraticForm":
        def narrowed(contrast: Contrast) -> Contrast:
            return {key: weights[keep] for key, weights in contrast.items()}

        return replace(
            self,
            columns=self.columns[keep],
            terms=[
                t.take(keep, axis=1) if isinstance(t, np.ndarray) else t[:, keep]
                for t in self.terms
            ],
            contrasts=[narrowed(contrast) for contrast in self.contrasts],
            curvature=None if self.curvature is None else self.curvature[keep],
            divisor=None if self.divisor is None else narrowed(self.divisor),
            least_divisor=None if self.least_divisor is None else self.least_divisor[keep],
            spacing=None if self.spacing is None else self.spacing[keep],
            observed=None if self.observed is None else self.observed[keep],
            discount=None if self.discount is None else self.discount[keep],
            critical_ratio=None if self.critical_ratio is None else self.critical_ratio[keep],
            table=None if self.table is None else self.table.take(keep),
            rounding=None if self.rounding is None else [r[keep] for r in self.rounding],
        )

    def equalised(self) -> "QuadraticForm":
        """The form of the value over its critical ratio."""
        if self.critical_ratio is None:
            return self
        divisor, root = self.critical_ratio, np.sqrt(self.critical_ratio)
        return replace(
            self,
            contrasts=[{key: w / root for key, w in each.items()} for each in self.contrasts],
            curvature=None if self.curvature is None else self.curvature * divisor,
            spacing=None if self.spacing is None else self.spacing / divisor,
            observed=None if self.observed is None else self.observed / root,
            critical_ratio=None,
        )

    def root(self, centred: Array, sign: int, columns: Array | slice = slice(None)) -> Array:
        """sqrt(u) from centred sums (cuts, terms, columns). A non-zero `sign` orients it."""

        def apply(contrast: Contrast) -> Array:
            return np.asarray(sum(w[columns] * centred[key] for key, w in contrast.items()))

        if sign:
            root = sign * apply(self.contrasts[0])
        else:
            root = np.sqrt(sum(apply(contrast) ** 2 for contrast in self.contrasts))
        if self.divisor is None or self.least_divisor is None:
            return root
        return root / np.sqrt(np.maximum(1 + apply(self.divisor), self.least_divisor[columns]))

    def error(self, errors: Array) -> tuple[Array, Array]:
        """If each term's sums are off by `errors`, sqrt(u) is off by shift + stretch * sqrt(u)."""

        def bound(contrast: Contrast) -> Array:
            return np.asarray(sum(np.abs(w) * errors[term] for (_, term), w in contrast.items()))

        shift = np.sqrt(sum(bound(contrast) ** 2 for contrast in self.contrasts))
        if self.divisor is None or self.least_divisor is None:
            return shift, np.zeros_like(shift)
        share = bound(self.divisor) / self.least_divisor
        return shift / np.sqrt(self.least_divisor), share * (1 + share) / 2

    def value(self, root: Array, columns: Array | slice = slice(None)) -> Array:
        square = root * np.abs(root)
        if self.curvature is None:
            return square
        room = 1 - self.curvature[columns] * np.abs(square)
        return np.asarray(square / np.where(room > LEAST_ROOM, room, 0.0))


def whitening(sizes: Array) -> list[dict[int, Array]]:
    """Turn centred cumulative sums over groups into uncorrelated contrasts of equal variance.

    `sizes` is (groups, columns). Each contrast weighs one cumulative sum and the one before it,
    and their squares add up to sum(total ** 2 / size) over the groups. Empty groups get no weight.
    """
    left = sizes[::-1].cumsum(axis=0)[::-1]
    contrasts: list[dict[int, Array]] = []
    for k in range(len(sizes) - 1):
        share = left[k + 1] / np.maximum(left[k], 1)
        variance = sizes[k] * share
        weight = np.where(variance > 0, 1 / np.sqrt(variance), 0.0)
        contrasts.append({k: weight, k - 1: -weight * share} if k else {k: weight})
    return contrasts


def between_classes(sizes: Array, factor: Array) -> list[Contrast]:
    """Contrasts of one term whose squares add up to `factor` times its between-class squares."""
    root = np.sqrt(factor)
    return [{(k, 0): w * root for k, w in weights.items()} for weights in whitening(sizes)]


def cumulative_squares(counts: Array) -> Array:
    """Squares and products, about their means, of the marks of the first 1, 2, ... groups.

    From counts (groups, strata, columns) to (strata, columns, groups - 1, groups - 1).
    """
    before = np.moveaxis(counts.cumsum(axis=0, dtype=np.float64), 0, -1)
    n, before = before[..., -1:, None], before[..., :-1]
    lesser = np.minimum(before[..., None], before[..., None, :])
    greater = np.maximum(before[..., None], before[..., None, :])
    return np.asarray(lesser * (n - greater) / np.maximum(n, 1))


def whitened(covariances: Array) -> Array:
    """From (columns, cuts, terms, cuts, terms) to contrasts (columns, count, cuts, terms)."""
    width, cuts, terms = covariances.shape[:3]
    size = cuts * terms
    return whiten(covariances.reshape(width, size, size)).reshape(width, size, cuts, terms)


def permutation_covariances(cuts: Array, terms: Array, sizes: Array) -> Array:
    """Of the sums, within strata of these sizes, from both sides' `cumulative_squares`."""
    scaled = terms / np.maximum(sizes - 1, 1)[:, :, None, None]
    return np.asarray(np.einsum("sckl,scmn->ckmln", cuts, scaled))


def rank_of(contrasts: Array) -> Array:
    return np.asarray(contrasts.any(axis=(2, 3)).sum(axis=1))


def as_contrasts(matrix: Array, df: int) -> list[Contrast]:
    """The first `df` of `whitened` contrasts."""
    keys = list(np.ndindex(matrix.shape[2:]))
    rows = ({(k, m): matrix[:, c, k, m] for k, m in keys} for c in range(df))
    return [{key: weights for key, weights in row.items() if weights.any()} for row in rows]
