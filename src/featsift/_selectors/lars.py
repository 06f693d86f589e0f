"""Select along a least angle, lasso or forward stagewise path."""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal, Self

import numpy as np
from scipy.sparse import csr_array

from .._data.encoding import check_values, one_hot
from .._data.frames import take_rows
from .._data.matrix import per_row, read_matrix
from .._data.missing_codes import refuse_undeclared_code
from .._data.outcome import read_y
from .._data.weights import read_weights
from .._kernels.jit import Array
from .._screening.score import score
from .._search.folds import Folds, split_rows
from .._search.lars import FoldPath, Knot, follow_path
from .._search.standardised import Standardised, as_operator
from .._search.weighting import weights_of
from .base import Selector, check_count, refuse_survival, require_usable

_METHODS = ("lar", "lasso", "stagewise")
_PATIENCE = 50  # knots past the best; cross-validated error is noisy, so it may fall again


class LarsSelector(Selector):
    """Select the columns of a linear model on the path of least angle regression.

    Columns are standardised, a missing value counts as the column's mean, and a categorical
    column is kept if any of its indicators is. y is read as numbers, or two classes as 0 and 1.

    Parameters
    ----------
    method : {"lasso", "lar", "stagewise"}
        The three paths of Efron, Hastie, Johnstone and Tibshirani (2004).
    k : int, optional
        Stop at the first knot with this many columns; of tied ones, the earlier are kept. By
        default the knot with the least cross-validated squared error is taken.
    cv : int, splitter or list of splits
        Unused if `k` is given. The path ends once its best knot lies both 50 knots and half
        of its length behind.

    Attributes
    ----------
    lambdas_ : ndarray of shape (knots,)
        The penalty at each knot, for half the residual sum of squares and columns of unit length.
    coef_path_ : sparse array of shape (knots, terms)
        The coefficients in X's units. A term is a numeric column or a category's indicator.
    term_columns_ : ndarray of shape (terms,)
        The column of X that each term comes from.
    cv_errors_ : ndarray of shape (knots, folds), or None
        The held-out mean squared errors.
    knot_ : int
        The knot that was taken.
    coef_ : ndarray of shape (terms,)
        Its coefficients.
    support_ : boolean ndarray

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from featsift import LarsSelector
    >>> X, y = load_diabetes(return_X_y=True)
    >>> selector = LarsSelector(k=3).fit(X, y)
    >>> selector.get_support(indices=True)
    array([2, 3, 8])
    >>> selector.lambdas_.round()
    array([949., 889., 453., 316.])
    """

    __metadata_request__fit: ClassVar = {"groups": True, "sample_weight": True}

    def __init__(
        self,
        method: Literal["lasso", "lar", "stagewise"] = "lasso",
        *,
        k: int | None = None,
        cv: Any = 5,
    ) -> None:
        self.method = method
        self.k = k
        self.cv = cv

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Follow the path. Rows without an outcome are dropped.

        `groups` steers the splitting. A row's `sample_weight` counts as so many copies of it, in
        the path and in the held-out errors.
        """
        refuse_survival(y)
        if self.method not in _METHODS:
            raise ValueError(f"method must be one of {_METHODS}, not {self.method!r}.")
        if self.k is not None:
            check_count(self.k, "k")
        matrix = read_matrix(X)
        y, groups = _read_response(per_row(X, y, "y"), matrix.rows), per_row(X, groups, "groups")
        require_usable(matrix)
        refuse_undeclared_code(matrix)
        encoded = one_hot(matrix)
        check_values(encoded, matrix.names)
        weights = read_weights(per_row(X, sample_weight, "sample_weight"), matrix.rows)
        counted = y if weights is None else _read_response(np.where(weights > 0, y, np.nan), len(y))
        operator, rows = as_operator(encoded.values), np.flatnonzero(counted == counted)
        testable = ~np.isnan(score(encoded.values, counted, "pearson", outcome="numeric"))
        standardised = Standardised(operator, rows, testable, weights)
        centred = np.nan_to_num(counted - np.average(y[rows], weights=weights_of(weights, rows)))
        knots = follow_path(standardised, centred, self.method)
        self.term_columns_ = encoded.source_columns
        self.cv_errors_: Array | None = None
        if self.k is None:
            folds = [
                FoldPath(
                    Standardised(operator, train, testable, weights),
                    centred,
                    test,
                    self.method,
                    weights,
                )
                for train, test in self._split(y, groups, weights)
            ]
            path = self._cross_validate(knots, folds, standardised.counts.sum())
        else:
            path = self._until_size(knots, self.k)
        self._record(path, standardised.scales)
        self._remember(X)
        support = np.zeros(matrix.shape[1], bool)
        support[self._selected_columns(path)] = True
        self._keep(support, "None improves on the mean of y. Keep the first few with k.")
        return self

    def _split(self, y: Array, groups: Any, weights: Array | None) -> Folds:
        rows = np.flatnonzero(y == y)
        levels, codes = np.unique(y[rows], return_inverse=True)
        classify = len(levels) == 2
        if len(rows) < len(y) and not hasattr(self.cv, "split") and np.iterable(self.cv):
            folds = split_rows(self.cv, len(y), None, groups, False, weights)  # of all rows
            return [
                (train[np.isin(train, rows)], test[np.isin(test, rows)]) for train, test in folds
            ]
        if groups is not None and len(groups) == len(y):
            groups = take_rows(groups, rows)
        folds = split_rows(
            self.cv,
            len(rows),
            codes if classify else y[rows],
            groups,
            classify,
            weights_of(weights, rows),
        )
        return [(rows[train], rows[test]) for train, test in folds]

    def _until_size(self, knots: Iterator[Knot], k: int) -> list[Knot]:
        path = []
        for knot in knots:
            path.append(knot)
            if len(np.unique(self.term_columns_[knot.columns])) >= k:
                break
        self.knot_ = len(path) - 1
        return path

    def _cross_validate(
        self, knots: Iterator[Knot], folds: list[FoldPath], total_weight: float
    ) -> list[Knot]:
        path, errors, self.knot_ = [], [], 0
        for place, knot in enumerate(knots):
            path.append(knot)
            errors.append([fold.error(knot.penalty / np.sqrt(total_weight)) for fold in folds])
            if sum(errors[-1]) < sum(errors[self.knot_]):
                self.knot_ = place
            if place - self.knot_ >= max(_PATIENCE, self.knot_):
                break
        self.cv_errors_ = np.array(errors)
        return path

    def _selected_columns(self, path: list[Knot]) -> Array:
        """Those of the knot taken. If a tie brings in too many for k, the earlier ones stay."""
        columns = np.unique(self.term_columns_[path[self.knot_].columns])
        entering = ~np.isin(columns, self.term_columns_[path[self.knot_ - 1].columns])
        return np.asarray(columns[entering.argsort(kind="stable")[: self.k]])

    def _record(self, path: list[Knot], scales: Array) -> None:
        columns = np.concatenate([knot.columns for knot in path])
        coefficients = np.concatenate([knot.coefficients for knot in path]) * scales[columns]
        starts = np.cumsum([0, *(len(knot.columns) for knot in path)])
        self.lambdas_ = np.array([knot.penalty for knot in path])
        self.coef_path_ = csr_array((coefficients, columns, starts), (len(path), len(scales)))
        self.coef_ = self.coef_path_[[self.knot_]].toarray()[0]


def _read_response(y: Any, rows: int) -> Array:
    """Numbers, with NaN where y is missing."""
    labels = read_y(y, rows)
    if len(labels.levels) < 2:
        raise ValueError("y has only one class or value; selection needs an outcome that varies.")
    if not labels.numeric and len(labels.levels) > 2:
        raise ValueError(
            f"y has {len(labels.levels)} classes, but least angle regression needs numbers or two "
            "classes. Use SelectFromModel with an L1 logistic regression, or MRMRSelector."
        )
    levels = labels.levels.astype(np.float64) if labels.numeric else np.arange(2.0)
    if np.isinf(levels).any():
        raise ValueError("y holds an infinity. Replace it with NaN to drop its row, or a number.")
    return np.asarray(np.append(levels, np.nan)[labels.codes])
