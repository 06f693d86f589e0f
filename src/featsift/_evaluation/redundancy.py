"""How much a set of columns repeats itself."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from .._data.blocks import Block
from .._data.encoding import Encoded, check_values
from .._data.matrix import Matrix, read_matrix
from .._data.reader import Reader
from .._data.slabs import slabs_of
from .._data.sources import COPIED_CELLS
from .._kernels.jit import Array
from .._screening.score import score

_MOST_COLUMNS = 5000  # their correlations take 200 MB


@dataclass(frozen=True, repr=False)
class Redundancy:
    """The result of `redundancy`.

    Attributes
    ----------
    feature : ndarray
        The numeric columns that vary; the other arrays follow their order. `skipped` has the rest.
    correlation : ndarray of shape (features, features)
        Spearman's, on the rows that both columns have.
    clusters : ndarray
        Each one's cluster, numbered from zero.
    order : ndarray
        An order that keeps correlated columns together.
    explained : ndarray
        The cumulative share of variance in the principal components of the standardised columns.
    n_components : int
        How many of them hold the share `variance`.
    """

    feature: Array
    skipped: Array
    correlation: Array
    clusters: Array
    order: Array
    explained: Array
    n_components: int
    variance: float

    def __repr__(self) -> str:
        groups = [
            self.feature[self.clusters == k]
            for k in np.argsort(-np.bincount(self.clusters), kind="stable")[:10]
        ]
        lines = [
            ", ".join(map(str, group[:6])) + ", ..." * (len(group) > 6)
            for group in groups
            if len(group) > 1
        ]
        headline = (
            f"{len(self.feature):,} features form {self.clusters.max() + 1:,} clusters; "
            f"{self.n_components:,} principal components hold {self.variance:.0%} of their variance"
        )
        if len(self.skipped):
            headline += f"; {len(self.skipped):,} others skipped"
        return "\n  ".join([headline, *lines])


def redundancy(X: Any, *, threshold: float = 0.75, variance: float = 0.9) -> Redundancy:
    """Rank correlations between columns, their clusters, and how many dimensions they fill.

    Parameters
    ----------
    X : as in `screen`, with at most 5,000 columns
        Categorical and constant columns are skipped.
    threshold : float
        Clusters merge while the mean size of the correlations between them is at least this.
    variance : float
        The share of variance that `n_components` principal components hold.

    Examples
    --------
    >>> import featsift
    >>> from sklearn.datasets import load_breast_cancer
    >>> featsift.redundancy(load_breast_cancer().data).n_components
    7
    """
    if not (0 <= threshold <= 1 and 0 < variance <= 1):
        raise ValueError("threshold and variance must lie between 0 and 1.")
    matrix = read_matrix(X)
    if matrix.shape[1] > _MOST_COLUMNS:
        raise ValueError(
            f"redundancy compares all pairs of columns, and takes at most {_MOST_COLUMNS:,}, not "
            f"{matrix.shape[1]:,}. Pass the selected ones."
        )
    values, names = _numbers(matrix), np.asarray(matrix.names)
    varies = np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0)
    if not varies.any():
        raise ValueError("X has no numeric column that varies.")
    values = values[:, varies]
    check_values(Encoded(values, np.flatnonzero(varies)), matrix.names)
    correlation = _correlate(values)
    clusters = order = np.zeros(1, np.intp)
    if len(correlation) > 1:
        tree = hierarchy.average(squareform(1 - np.abs(np.nan_to_num(correlation)), checks=False))
        clusters = hierarchy.fcluster(tree, 1 - threshold, "distance") - 1
        order = hierarchy.leaves_list(tree)
    values /= np.nanmax(np.abs(values), axis=0)
    values = np.nan_to_num((values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0))
    explained = (np.linalg.svd(values, compute_uv=False) ** 2).cumsum()
    explained /= explained[-1]
    return Redundancy(
        feature=names[varies],
        skipped=names[~varies],
        correlation=correlation,
        clusters=clusters,
        order=order,
        explained=explained,
        n_components=int(explained.searchsorted(variance - 1e-12)) + 1,
        variance=variance,
    )


def _numbers(matrix: Matrix) -> Array:
    """With NaN for the columns that are not numbers."""
    values = np.full(matrix.shape, np.nan)
    for slab in slabs_of(matrix, COPIED_CELLS):
        for block in slab.blocks(Reader()) if slab.header.kind != "categorical" else ():
            values[:, block.positions] = block.values
    return values


@np.errstate(all="ignore")
def _correlate(values: Array) -> Array:
    ranks = Block(values, range(values.shape[1])).ranks.values
    correlation = np.atleast_2d(np.corrcoef(ranks, rowvar=False, dtype=np.float64))
    for j in np.flatnonzero(np.isnan(values).any(axis=0)):  # each pair is ranked on its own rows
        correlation[j] = correlation[:, j] = score(values, values[:, j], "spearman")
    return correlation
