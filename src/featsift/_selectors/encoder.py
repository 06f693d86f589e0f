"""Give a bare estimator the numbers that it needs."""

from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._data.encoding import OneHot, has_missing, learn_one_hot
from .._data.frames import NO_VALUES, is_frame
from .._data.matrix import read_matrix
from .._kernels.jit import Array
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

    Attributes
    ----------
    levels_ : dict
        The labels of each categorical column, by its position.
    source_columns_ : ndarray
        The position in X of each column of the result, ascending.
    means_ : ndarray
        The training mean of each column of the result; zero if it had no value.

    Examples
    --------
    >>> import pandas as pd
    >>> from featsift._selectors.encoder import Encoder
    >>> encoder = Encoder().fit(pd.DataFrame({"age": [20, 40, 30], "home": ["own", "rent", "own"]}))
    >>> encoder.transform(pd.DataFrame({"age": [None, 50], "home": ["rent", "boat"]}))
    array([[30.,  0.,  1.],
           [50.,  0.,  0.]])
    """

    def __init__(self, *, impute: bool = True) -> None:
        self.impute = impute

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the levels and the means."""
        self._learn(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """The same as `fit` and then `transform`, reading X once."""
        return self._filled(self._learn(X))

    def transform(self, X: Any) -> Any:
        """A NumPy array, or a sparse matrix if X is one."""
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
        coding = OneHot(self.levels_, self.source_columns_)
        return self._filled(X if matrix is None else coding.apply(matrix))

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
            result += [f"{name}={v}" for v in self.levels_[j]] if j in self.levels_ else [name]
        return np.array(result, object)

    def _categorical(self, X: Any) -> list[bool] | None:
        """Declaring them stops a few distinct labels in a few rows from passing for identifiers."""
        if not self.levels_ or np.shape(X)[1:] != (self.n_features_in_,):
            return None
        return [j in self.levels_ for j in range(self.n_features_in_)]

    def _learn(self, X: Any) -> Any:
        """X as numbers, with its missing values."""
        if _is_numbers(X):  # reading would convert a sparse matrix to columns
            coding, values = OneHot({}, np.arange(X.shape[1])), X
        else:
            coding = learn_one_hot(matrix := read_matrix(X))
            values = coding.apply(matrix)
        self.levels_, self.source_columns_ = coding.levels, coding.source_columns
        self.means_ = _means(values)
        self._remember(X)
        return values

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


def _is_numbers(X: Any) -> bool:
    matrix = (type(X) is np.ndarray or issparse(X)) and X.ndim == 2 and 0 not in X.shape
    return matrix and X.dtype.kind in "biuf"


@np.errstate(all="ignore")
def _means(values: Any) -> Array:
    rows, width = values.shape
    if issparse(values):
        values = values.tocsr()
        present = values.data == values.data
        sums = np.bincount(values.indices, np.where(present, values.data, 0), width)
        means = sums / (rows - np.bincount(values.indices[~present], minlength=width))
    else:
        means = values.sum(axis=0, dtype=np.float64) / rows
        incomplete = np.isnan(means)
        part = values[:, incomplete]
        means[incomplete] = np.nansum(part, axis=0, dtype=np.float64) / (part == part).sum(axis=0)
    return np.where(np.isfinite(means), means, 0)
