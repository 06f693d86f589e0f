"""Nested cross-validation beside scikit-learn's, both on one core."""

from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits
from workloads import Workload, labels, matrix

import featsift

GRID = {"selector__k": [5, 10, 15, 20, 30, 40, 50, 75, 100, 200], "model__C": [0.1, 1, 10]}


def tuning() -> dict:
    X, y, cv, model = (
        matrix(200, 20_000, "float64"),
        labels(200),
        StratifiedKFold(),
        LogisticRegression(),
    )

    def ours() -> object:
        with threadpool_limits(1):
            selector = featsift.FilterSelector("pooled_t")
            return featsift.nested_cv(
                selector, model, X, y, param_grid=GRID, outer=cv, inner=cv, n_jobs=1
            )

    def theirs() -> object:
        with threadpool_limits(1):
            search = GridSearchCV(
                Pipeline([("selector", SelectKBest()), ("model", model)]), GRID, cv=cv
            )
            return cross_val_score(search, X, y, cv=cv)

    return {"featsift": ours, "GridSearchCV": theirs}


TITLE = "nested tuning of 10 k x 3 C, 200 x 20,000, one core"
WORKLOADS = [Workload(TITLE, tuning, ("GridSearchCV",), ("GridSearchCV", 4), tags=("evaluation",))]
