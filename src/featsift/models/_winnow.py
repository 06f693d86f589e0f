"""Littlestone's Winnow."""

import copy
import math
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from .._data.matrix import per_row
from .._data.seeds import read_seed
from .._kernels.jit import Array
from .._kernels.models.winnow import Learner, Rows, learn, new_learner
from .._selectors.base import check_count
from ._checks import check_number, read_numbers, read_training


class Winnow(ClassifierMixin, BaseEstimator):
    """Littlestone's (1988) online classifier, which multiplies weights after each mistake.

    If the class is a disjunction of k among n binary columns, the plain form makes at most
    ``2 + 3 * k * (1 + log2(n))`` mistakes, in any order of the rows. Other columns are divided by
    the greatest size that they have had so far. With three or more classes, a mistake promotes the
    right class's weights and demotes those of the guess.

    Parameters
    ----------
    balanced : bool or "auto"
        The plain form has positive weights only. The balanced one has a negative weight for each
        column too, and learns an intercept. "auto" trains both, and answers with the one that has
        made fewer mistakes.
    promotion : float
        The factor by which a mistake multiplies or divides a weight. Noisy labels want less.
    threshold : float, optional
        What the weighted sum has to exceed. By default the number of columns, or 0 if balanced.
    max_iter : int
        The most passes of `fit`. It keeps the weights of the pass that fits the rows best.
    shuffle : bool
        Whether `fit` takes the rows in a new order on each pass. `partial_fit` never does.
    random_state : int, Generator or RandomState
        Seeds those orders.

    Attributes
    ----------
    coef_ : ndarray of shape (1, columns), or (classes, columns) for three or more
        The net weights, in X's units.
    intercept_ : ndarray of shape (1,) or (classes,)
    balanced_ : bool
        The form that answers.
    mistakes_ : int
        How many rows that form got wrong as it learned.
    classes_, n_iter_

    Examples
    --------
    >>> import numpy as np
    >>> from featsift.models import Winnow
    >>> X = np.random.default_rng(0).random((1000, 500)) < 0.2
    >>> model = Winnow().fit(X, X[:, 7] | X[:, 300])
    >>> np.flatnonzero(model.coef_[0] > 250)
    array([  7, 300])
    """

    _learners: list[Learner]
    _mistakes: Array  # of each

    def __init__(
        self,
        *,
        balanced: bool | str = "auto",
        promotion: float = 2.0,
        threshold: float | None = None,
        max_iter: int = 20,
        shuffle: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.balanced = balanced
        self.promotion = promotion
        self.threshold = threshold
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Start afresh, and pass over the rows until all are right or `max_iter` is reached."""
        check_count(self.max_iter, "max_iter")
        X, y = read_training(self, X, y)
        classes, codes = np.unique(y, return_inverse=True)
        self._start(classes)
        generator = np.random.default_rng(read_seed(self.random_state))
        rows, fewest = _as_rows(X), math.inf
        for passes in range(1, self.max_iter + 1):
            self._learn(rows, codes, generator.permutation(len(y)) if self.shuffle else None)
            errors = int((_best_class(self._scores(X)) != codes).sum())
            if errors <= fewest:
                fewest, kept = errors, copy.deepcopy((self._learners, self._mistakes))
            self.n_iter_ = passes
            if not errors:
                break
        self._learners, self._mistakes = kept
        self._publish()
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn from each row once, in order.

        The first call needs `classes`, unless its y holds them all.
        """
        first = not hasattr(self, "classes_")
        X, y = read_numbers(self, X, reset=first), column_or_1d(per_row(X, y, "y"), warn=True)
        check_consistent_length(X, y)
        if first:
            check_classification_targets(y)
            self._start(np.unique(y if classes is None else classes))
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"classes={classes!r} differs from the first call's {self.classes_}.")
        matches = y[:, None] == self.classes_
        if len(unknown := y[~matches.any(axis=1)]):
            raise ValueError(
                f"y holds {unknown.item(0)!r}, which is not among {self.classes_.tolist()}. List "
                "every class in the first call's classes."
            )
        self._learn(_as_rows(X), matches.argmax(axis=1), None)
        self.n_iter_ = 1
        return self

    def _start(self, classes: Array) -> None:
        if self.balanced not in (True, False, "auto"):
            raise ValueError(f"balanced must be True, False or 'auto', not {self.balanced!r}.")
        check_number(self.promotion, "promotion", "a number above 1", math.nextafter(1, 2))
        if self.threshold is not None:
            check_number(self.threshold, "threshold", "None or a number of at least 0", 0)
        if len(classes) < 2:
            raise ValueError("Winnow was given one class. Pass classes=, with all that may come.")
        width, scores = self.n_features_in_, len(classes) if len(classes) > 2 else 1
        self.classes_, self._learners = classes, []
        for balanced in (False, True) if self.balanced == "auto" else (bool(self.balanced),):
            threshold = width * (not balanced) if self.threshold is None else self.threshold
            self._learners.append(new_learner(scores, width, balanced, float(threshold)))
        self._mistakes = np.zeros(len(self._learners), int)

    def _learn(self, rows: Rows, codes: Array, order: Array | None) -> None:
        order = np.arange(len(codes)) if order is None else order
        for place, learner in enumerate(self._learners):
            self._mistakes[place] += learn(learner, rows, codes, order, float(self.promotion))
        self._publish()

    def _publish(self) -> None:
        leader = self._learners[self._mistakes.argmin()]
        self.coef_, self.intercept_ = leader.coef[:, :-1].copy(), leader.coef[:, -1].copy()
        self.balanced_, self.mistakes_ = leader.balanced, int(self._mistakes.min())

    def _scores(self, X: Any) -> Array:
        scores = np.asarray(X @ self.coef_.T + self.intercept_)
        return scores[:, 0] if len(self.coef_) == 1 else scores

    def decision_function(self, X: Any) -> Array:
        """The weighted sum less the threshold; for each class, if there are three or more."""
        check_is_fitted(self, "coef_")
        return self._scores(read_numbers(self, X, reset=False))

    def predict(self, X: Any) -> Array:
        """The class with the greatest score."""
        best = _best_class(self.decision_function(X))
        return np.asarray(self.classes_[best])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.poor_score = not self.balanced  # it cannot weigh against a class
        return tags


def _best_class(scores: Array) -> Array:
    return np.asarray((scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1))


def _as_rows(X: Any) -> Rows:
    if not issparse(X):
        values, columns, starts = X.ravel(), np.empty(0), np.arange(len(X) + 1) * X.shape[1]
    else:
        X = X.copy()
        X.sum_duplicates()
        values, columns, starts = X.data, X.indices, X.indptr
    values = values.view()
    values.flags.writeable = False  # the user's may be so, and each kind compiles anew
    return Rows(values, columns.astype(np.intp), starts.astype(np.intp))
