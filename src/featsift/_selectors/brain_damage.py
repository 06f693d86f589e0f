"""Optimal Brain Damage, for a model's inputs."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, get_tags

from .._data.matrix import per_row
from .._data.weights import read_weights
from .._kernels.jit import Array
from .._progress import Progress, reporting
from .._search.estimator import read_target, unwrap
from .._search.model_matrix import read_model_matrix
from .._search.saliency import Terms, require_known_loss, saliencies
from .._warnings import warn_caller
from .base import Selector, refuse_survival


class BrainDamageSelector(MetaEstimatorMixin, Selector):
    """Fit, drop the features of least saliency, and fit again (LeCun, Denker and Solla, 1990).

    A feature's saliency is the rise in the mean training loss, to second order, if it were set to
    its mean. The model is fitted to standardised columns, so units never matter. A missing value
    counts as its column's mean, a categorical column moves as one, and a constant is never kept.

    Parameters
    ----------
    estimator : estimator
        A linear model of scikit-learn's with squared or logistic loss, an `MLPRegressor` or an
        `MLPClassifier`.
    n_features_to_select : int or float
        How many to keep, or what fraction of those that vary.
    step : int or float
        How many to drop after each fit, or what fraction of those that are left; at least one.
    feature_groups, progress
        As in `SequentialSelector`.

    Attributes
    ----------
    saliencies_ : ndarray of shape (features,)
        From the last fit that each feature took part in. The loss is half the squared error or the
        log loss, without any penalty.
    ranking_ : ndarray of shape (features,)
        1 for those kept, 2 for the last one dropped, and so on.
    estimator_ : estimator
        The last fit, to the standardised columns that were kept.
    support_ : boolean ndarray

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from featsift import BrainDamageSelector
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> selector = BrainDamageSelector(Ridge(), n_features_to_select=2).fit(X, y)
    >>> selector.get_feature_names_out().tolist()
    ['bmi', 's5']
    """

    def __init__(
        self,
        estimator: Any,
        *,
        n_features_to_select: int | float = 0.5,
        step: int | float = 0.1,
        feature_groups: Any = None,
        progress: Progress = None,
    ) -> None:
        self.estimator = estimator
        self.n_features_to_select = n_features_to_select
        self.step = step
        self.feature_groups = feature_groups
        self.progress = progress

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Prune. `sample_weight` weighs the rows in the fits and in the saliencies."""
        require_known_loss(model := unwrap(self.estimator))
        refuse_survival(y)
        matrix = read_model_matrix(X, self.feature_groups)
        y = read_target(per_row(X, y, "y"), matrix.rows, model)
        assert y is not None
        weights = read_weights(per_row(X, sample_weight, "sample_weight"), matrix.rows)
        given = {} if weights is None else {"sample_weight": weights}
        if not len(terms := np.flatnonzero(matrix.varies)):
            raise ValueError(f"No column of X varies in its {matrix.rows} sample(s).")
        counts = list(self._counts(len(terms)))
        has_intercept = getattr(model, "fit_intercept", True)
        values, centres = _standardised(matrix.values, has_intercept, weights)
        saliency, ranking = np.zeros(len(matrix)), np.full(len(matrix), len(terms) - counts[-1] + 2)
        with reporting(self.progress, len(counts), "fits") as advance:
            for count in counts:
                order = terms[np.argsort(-saliency[terms], kind="stable")]
                ranking[order] = np.maximum(np.arange(len(order)) - counts[-1] + 2, 1)
                terms = np.sort(order[:count])
                columns = np.sort(members := matrix.columns(terms))
                inputs = values[:, columns]
                fitted = clone(model).fit(inputs, y, **given)
                layout = Terms(columns.searchsorted(members), matrix.sizes[terms], centres[columns])
                saliency[terms] = saliencies(fitted, inputs, y, layout, weights)
                advance(1)
        self.estimator_ = fitted
        self.saliencies_, self.ranking_ = saliency[matrix.terms], ranking[matrix.terms]
        self._remember(X)
        self.support_ = self.ranking_ == 1
        return self

    def _counts(self, left: int) -> Iterator[int]:
        """How many terms each fit has."""
        keep = _count_of(self.n_features_to_select, left, "n_features_to_select")
        if keep > left:
            warn_caller(f"Only {left} feature(s) or groups vary, so those are kept, not {keep}.")
        yield left
        while (left_next := max(left - _count_of(self.step, left, "step"), keep)) < left:
            yield (left := left_next)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = get_tags(unwrap(self.estimator)).input_tags.sparse
        return tags


def _count_of(value: Any, whole: int, name: str) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0:
        return int(value)
    if isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) <= 1:
        return max(int(whole * float(value)), 1)
    raise ValueError(f"{name} must be a positive integer or a fraction, not {value!r}.")


@np.errstate(invalid="ignore")  # a column may have no value at all
def _standardised(values: Any, centre: bool, weights: Array | None) -> tuple[Any, Array]:
    """A copy with no gaps, and the value at which each of its columns counts as dropped.

    A sparse matrix stays so, and a model with no intercept needs its columns' zeros.
    """
    scaler = StandardScaler(with_mean=centre and not issparse(values))
    values = scaler.fit_transform(values.astype(np.float64), sample_weight=weights)
    means = np.nan_to_num(scaler.mean_ / scaler.scale_) * (not scaler.with_mean)
    if issparse(values):
        values = values.tocsr()
        values.data = np.where(np.isnan(values.data), means[values.indices], values.data)
        values = values.tocsc()
    else:
        values = np.where(np.isnan(values), means, values)
    return values, means * centre
