"""Give a bare estimator the numbers, or the categories, that it needs."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._data.encoding import OneHot, has_missing, learn_one_hot
from .._data.frames import NO_VALUES, is_frame
from .._data.matrix import per_row, read_matrix
from .._data.weights import read_weights
from .._kernels.jit import Array
from .._search.estimator import native_levels, needs_imputing
from .base import FeatureNames


class Encoder(FeatureNames, TransformerMixin, BaseEstimator):
    """One-hot code categories by label, and fill missing values with the training means.

    A complete numeric array or sparse matrix is returned as it is, without a copy. A category
    that training did not see has no indicator set. Columns that screening skips (dates,
    identifiers, free text) are left out.

    Parameters
    ----------
    impute : bool
        False leaves NaN, in all indicators of a missing category too.
    max_levels : int or float
        A categorical column with at most this many levels stays one column, for a model that
        takes categories; ``np.inf`` keeps all. If any stays, the result is a pandas frame in which
        it has a categorical type, and its missing and unseen labels are missing.

    Attributes
    ----------
    levels_ : dict
        The labels of each categorical column, by its position.
    source_columns_ : ndarray
        The position in X of each column of the result, ascending.
    means_ : ndarray
        The training mean of each column of the result; zero if it had no value, and NaN if it
        is categorical.

    Examples
    --------
    >>> import pandas as pd
    >>> from featsift import Encoder
    >>> encoder = Encoder().fit(pd.DataFrame({"age": [20, 40, 30], "home": ["own", "rent", "own"]}))
    >>> encoder.transform(pd.DataFrame({"age": [None, 50], "home": ["rent", "boat"]}))
    array([[30.,  0.,  1.],
           [50.,  0.,  0.]])
    """

    __metadata_request__fit: ClassVar = {"sample_weight": True}

    levels_: dict[int, list[Any]]
    source_columns_: Array
    means_: Array
    _coding: OneHot

    def __init__(self, *, impute: bool = True, max_levels: float = 0) -> None:
        self.impute = impute
        self.max_levels = max_levels

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the levels and the means, which are weighted by `sample_weight`."""
        self._learn(X, sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """The same as `fit` and then `transform`, reading X once."""
        return self._finish(self._learn(X, sample_weight))

    def transform(self, X: Any) -> Any:
        """A NumPy array, a sparse matrix if X is one, or a frame if `max_levels` keeps a column."""
        check_is_fitted(self, "means_")
        matrix = None if _is_numbers(X) else read_matrix(X, self._categorical(X))
        known = getattr(self, "feature_names_in_", None)
        if is_frame(X):
            self._check_names(X)
        if (width := (matrix or X).shape[1]) != self.n_features_in_:
            raise ValueError(
                f"X has {width} features, but Encoder is expecting {self.n_features_in_} "
                "features as input."
            )
        if matrix is None and (self.levels_ or len(self.source_columns_) != width):
            matrix = read_matrix(X.toarray() if issparse(X) else X, list(self.levels_))
        for j, reason in matrix.reasons.items() if matrix else ():
            if j in self.source_columns_ and reason != NO_VALUES:
                name = j if known is None else known[j]
                raise ValueError(f"Column {name!r} {reason}, unlike in training.")
        return self._finish(X if matrix is None else self._coding.apply(matrix))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """A numeric column keeps its name, and an indicator is called "column=label"."""
        check_is_fitted(self, "means_")
        names = getattr(self, "feature_names_in_", None)
        if input_features is not None:
            if names is not None and not np.array_equal(input_features, names):
                raise ValueError("input_features is not equal to feature_names_in_.")
            if len(names := input_features) != self.n_features_in_:
                raise ValueError(
                    f"input_features should have length equal to {self.n_features_in_}."
                )
        result: list[str] = []
        for j in np.unique(self.source_columns_).tolist():
            name = f"x{j}" if names is None else names[j]
            coded = j in self.levels_ and j not in self._coding.kept
            result += [f"{name}={v}" for v in self.levels_[j]] if coded else [name]
        return np.array(result, object)

    def _categorical(self, X: Any) -> list[bool] | None:
        """Declaring them stops a few distinct labels in a few rows from passing for identifiers."""
        if not self.levels_ or np.shape(X)[1:] != (self.n_features_in_,):
            return None
        return [j in self.levels_ for j in range(self.n_features_in_)]

    def _learn(self, X: Any, sample_weight: Any) -> Any:
        """X as numbers, with its missing values."""
        if not (isinstance(self.max_levels, Real) and self.max_levels >= 0):
            raise ValueError(f"max_levels must be a number from 0, not {self.max_levels!r}.")
        if _is_numbers(X):  # reading would convert a sparse matrix to columns
            coding, values = OneHot({}, np.arange(X.shape[1])), X
        else:
            coding = learn_one_hot(matrix := read_matrix(X), self.max_levels)
            values = coding.apply(matrix)
        self.levels_, self.source_columns_ = coding.levels, coding.source_columns
        weights = read_weights(per_row(X, sample_weight, "sample_weight"), values.shape[0])
        self._coding, self.means_ = coding, _means(values, weights)
        self.means_[np.isin(coding.source_columns, list(coding.kept))] = np.nan
        self._remember(X)
        return values

    def _finish(self, values: Any) -> Any:
        names = self.get_feature_names_out() if self._coding.kept else range(0)
        return self._coding.for_model(self._filled(values), self.source_columns_, names)

    def _filled(self, values: Any) -> Any:
        if not self.impute or not has_missing(values):
            return values
        if not issparse(values):
            return np.where(np.isnan(values), self.means_.astype(values.dtype), values)
        filled = values.tocsr(copy=True)
        absent = np.isnan(filled.data)
        filled.data[absent] = self.means_[filled.indices[absent]]
        return filled

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def encoder_for(estimator: Any) -> Encoder:
    """It leaves to a bare estimator whatever that can deal with itself."""
    encoder = Encoder(impute=needs_imputing(estimator), max_levels=native_levels(estimator))
    encoder.set_output(transform="default")
    return encoder


def _is_numbers(X: Any) -> bool:
    matrix = (type(X) is np.ndarray or issparse(X)) and X.ndim == 2 and 0 not in X.shape
    return matrix and X.dtype.kind in "biuf"


@np.errstate(all="ignore")
def _means(values: Any, weights: Array | None) -> Array:
    rows, width = values.shape
    weights = np.ones(rows) if weights is None else weights
    if issparse(values):
        values = values.tocsr()
        present, weighed = values.data == values.data, np.repeat(weights, np.diff(values.indptr))
        sums = np.bincount(values.indices, np.where(present, values.data * weighed, 0), width)
        absent = np.bincount(values.indices[~present], weighed[~present], width)
        means = sums / (weights.sum() - absent)
    else:
        means = np.einsum("i,ij->j", weights, values) / weights.sum()  # it copies nothing
        incomplete = np.isnan(means)
        part = values[:, incomplete]
        means[incomplete] = weights @ np.where(part == part, part, 0) / (weights @ (part == part))
    return np.where(np.isfinite(means), means, 0)
