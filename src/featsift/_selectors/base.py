"""What every selector shares."""

import warnings
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._data.bed import is_bed, variant_names
from .._data.frames import column_names, is_frame, take_columns
from .._data.matrix import Matrix, is_annotated
from .._data.survival import is_survival
from .._kernels.jit import Array


class FeatureNames:
    """Remember X's width and column names at `fit`, and hold later input to those names."""

    _other_names: Array | None = None

    def _remember(self, X: Any) -> None:
        """scikit-learn's attribute is for strings alone, so other names are kept beside it."""
        self.n_features_in_ = X.shape[1] if hasattr(X, "shape") else np.asarray(X).shape[1]
        names = _names(X)
        for attribute in ("feature_names_in_", "_other_names"):
            vars(self).pop(attribute, None)
        if names is not None and _are_strings(names):
            self.feature_names_in_ = names
        elif names is not None:
            self._other_names = names

    def _check_names(self, X: Any) -> None:
        """If X has column names and the estimator was fitted to some, they must be the same."""
        names, known = _names(X), getattr(self, "feature_names_in_", None)
        if names is None:
            return
        if known is not None and not np.array_equal(names, known):
            validate_data(self, X, skip_check_array=True, reset=False)  # it words the difference
            raise ValueError("The feature names should match those that were passed during fit.")
        if self._other_names is not None and not _are_strings(names):
            for place, (name, expected) in enumerate(zip(names, self._other_names, strict=False)):
                if name != expected and expected == expected:
                    raise ValueError(
                        "The feature names should match those that were passed during fit, but "
                        f"column {place} is {name!r} and was {expected!r}. Put them in the same "
                        "order."
                    )


class Selector(FeatureNames, SelectorMixin, BaseEstimator):
    """A subclass's `fit` calls `_remember` with X, and `_keep` with its mask."""

    support_: Array

    def transform(self, X: Any) -> Any:
        """Keep the selected columns. A frame or an AnnData stays one, and keeps its types."""
        kept = self._selected(X)
        wanted = getattr(self, "_sklearn_output_config", {}).get(
            "transform", get_config()["transform_output"]
        )
        if not is_frame(kept) or wanted == "default" or type(kept).__module__.startswith(wanted):
            return kept
        return getattr(nw.from_native(kept), f"to_{wanted}")()

    def _selected(self, X: Any) -> Any:
        columns, names = self.get_support(indices=True), _names(X)
        stored = hasattr(X, "chunks") or is_bed(X)
        if issparse(X) or (names is None and not stored and type(X) is not np.ma.MaskedArray):
            X = validate_data(
                self,
                X,
                dtype=None,
                accept_sparse=["csr", "csc"],
                ensure_all_finite=False,
                reset=False,
            )
            return X[:, columns]
        self._check_names(X)
        if X.shape[1] != self.n_features_in_:
            raise ValueError(f"X has {X.shape[1]} features, but {self.n_features_in_} were fitted.")
        return take_columns(X, columns)

    def _keep(self, support: Array, advice: str) -> None:
        self.support_ = support
        if not support.any():
            warnings.warn(f"No feature was selected. {advice}", UserWarning, stacklevel=3)

    def _get_support_mask(self) -> Array:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _names(X: Any) -> Array | None:
    if is_bed(X):
        return variant_names(X)
    if is_annotated(X):
        return np.asarray(X.var_names, object)
    return column_names(X) if is_frame(X) else None


def _are_strings(names: Array) -> bool:
    return all(isinstance(name, str) for name in names)


def refuse_survival(y: Any) -> None:
    if is_survival(y):
        raise ValueError("This selector cannot allow for censoring. Use FilterSelector('cox').")


def require_usable(matrix: Matrix) -> None:
    if not matrix.parts:
        raise ValueError(f"X has no usable column: {matrix.names[0]!r} {matrix.reasons[0]}.")


def check_count(value: Any, name: str, least: int = 1) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}.")
