"""A fitted model's answers on its test rows, kept so that any scorer can judge them later."""

from collections.abc import Callable
from typing import Any

from sklearn.utils import Tags, get_tags

from .._kernels.jit import Array

_METHODS = ("predict", "predict_proba", "decision_function")


class Responses:
    """Stands in for the model, which may be far larger. Its X is the array of `rows`."""

    def __init__(self, model: Any, X: Any, rows: Array) -> None:
        self.rows, self._tags = rows, get_tags(model)
        self.answers = {name: getattr(model, name)(X) for name in _METHODS if hasattr(model, name)}
        if hasattr(model, "classes_"):
            self.classes_ = model.classes_

    def __getattr__(self, name: str) -> Callable[[Any], Any]:
        if name not in _METHODS or name not in self.answers:
            raise AttributeError(f"A report keeps only its models' predictions, and has no {name}.")

        def method(X: Any) -> Any:
            if X is not self.rows:
                raise ValueError("A report keeps predictions only for the test rows as they are.")
            return self.answers[name].copy()

        method.__name__ = name  # scikit-learn's scorers go by it
        return method

    def __sklearn_tags__(self) -> Tags:
        return self._tags
