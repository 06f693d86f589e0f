"""Wrapper searches beside scikit-learn's, mlxtend's and abess's."""

from functools import partial

import numpy as np
from peers import CORES
from scipy.sparse import csr_array
from sklearn.base import is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits
from workloads import Scaled, Workload, matrix

import featsift

SKLEARN = "SequentialFeatureSelector"
PLAIN, REFITS = "the plain search", "refitting"


def problem(model, columns: int, rows: int = 500) -> tuple[np.ndarray, np.ndarray]:
    X = matrix(rows, columns, "float64")
    y = X[:, :20] @ np.linspace(1, 0.1, 20) + np.random.default_rng(1).normal(size=rows)
    return X, (y > 0).astype(int) if is_classifier(model) else y


def search(model, keep: int, columns: int, direction: str = "forward", n_jobs=None) -> dict:
    X, y = problem(model, columns)
    scoring = "neg_brier_score" if is_classifier(model) else "r2"
    shared = {"scoring": scoring, "cv": 5, "n_jobs": n_jobs}
    options = {"n_features_to_select": keep, "direction": direction, **shared}

    def mlxtend() -> object:
        from mlxtend.feature_selection import SequentialFeatureSelector as Rival

        return Rival(model, k_features=keep, **shared).fit(X, y)

    return {
        "featsift": lambda: featsift.SequentialSelector(model, **options).fit(X, y),
        SKLEARN: lambda: SequentialFeatureSelector(model, **options).fit(X, y),
        "mlxtend": mlxtend,
    }


def wide() -> dict:
    small = search(LinearRegression(), 10, 100)[SKLEARN]
    return {"featsift": search(LinearRegression(), 20, 100_000)["featsift"], SMALL: small}


def beside_abess() -> dict:
    """Both choose the size themselves. Five of the columns are real."""
    import abess

    X = matrix(500, 20_000, "float64")
    y = (X[:, :5].sum(axis=1) + np.random.default_rng(1).normal(size=500) > 0).astype(int)
    return {
        "featsift": lambda: featsift.SequentialSelector(LogisticRegression()).fit(X, y),
        "abess": lambda: abess.LogisticRegression(thread=CORES).fit(X, y),
    }


def everyday(model, scoring=None, weighted: bool = False) -> dict:
    X, y = problem(model, 20, 2000)
    weights = np.random.default_rng(2).uniform(1, 2, len(y)) if weighted else None
    keeping_four = partial(featsift.SequentialSelector, n_features_to_select=4)
    return {
        "featsift": lambda: keeping_four(model, scoring=scoring).fit(X, y, sample_weight=weights),
        PLAIN: lambda: keeping_four(LogisticRegression()).fit(X, y),
    }


def one_step(model, X, y, direction: str, timed: int = 10) -> dict:
    """Refits are timed on some of the moves, on one core as the search is."""
    columns = np.arange(X.shape[1])
    forward, scoring = direction == "forward", "neg_brier_score" if is_classifier(model) else "r2"
    keep = 1 if forward else len(columns) - 1
    search = featsift.SequentialSelector(
        model, direction=direction, n_features_to_select=keep, n_jobs=1
    )

    def refit() -> None:
        with threadpool_limits(1):
            for j in range(timed):
                cross_val_score(model, X[:, (columns == j) == forward], y, scoring=scoring)

    return {"featsift": lambda: search.fit(X, y), REFITS: Scaled(refit, len(columns) / timed)}


def one_drop(model, rows: int, columns: int) -> dict:
    return one_step(model, *problem(model, columns, rows), "backward", 10 if rows < 10_000 else 1)


def words(model) -> dict:
    """Counts with Zipf's frequencies. A tenth of the words are commoner in one class."""
    rng, y = np.random.default_rng(0), np.arange(5000) % 5 == 0
    rates = 1 / np.arange(1, 2001) * (1 + 2 * np.outer(y, np.arange(2000) % 10 == 0))
    return one_step(model, csr_array(rng.poisson(rates)).tocsc(), y, "forward")


def row(title, floor, aim, *arguments, peers=(SKLEARN,), **options) -> Workload:
    targets = (peers[0], floor), aim and (peers[0], aim)
    tags = ("search", "headline") if aim else ("search",)
    return Workload(title, partial(search, *arguments, **options), peers, *targets, tags)


SMALL = "scikit-learn, 10 of 100"
WORKLOADS = [
    row("forward least squares, 10 of 100", 1000, 5000, LinearRegression(), 10, 100),
    row("forward logistic, 5 of 100", 100, 500, LogisticRegression(), 5, 100),
    row("backward least squares, 60 to 10", 500, None, LinearRegression(), 10, 60, "backward"),
    Workload("forward least squares, 20 of 100,000", wide, (SMALL,), (SMALL, 5), tags=("search",)),
    row("backward logistic, 24 to 20", 50, None, LogisticRegression(), 20, 24, "backward"),
]
for name, model in {
    "ridge": Ridge(),
    "discriminant": LinearDiscriminantAnalysis(),
    "naive Bayes": GaussianNB(),
    "neighbours": KNeighborsClassifier(),
}.items():
    WORKLOADS.append(row(f"forward {name}, 4 of 40", 50, None, model, 4, 40))
    WORKLOADS.append(row(f"backward {name}, 24 to 20", 50, None, model, 20, 24, "backward"))
WORKLOADS.append(
    Workload(
        "forward logistic, default size, of 20,000",
        beside_abess,
        ("abess",),
        ("abess", 1 / 3),
        ("abess", 1),
        ("search",),
    )
)
for name, settings in {
    "class weights": (LogisticRegression(class_weight="balanced"),),
    "sample weights": (LogisticRegression(), None, True),
    "f1": (LogisticRegression(), "f1"),
    "average precision": (LogisticRegression(), "average_precision"),
    "an imputer": (make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression()),),
}.items():
    title, prepare = f"forward logistic with {name}, 4 of 20", partial(everyday, *settings)
    WORKLOADS.append(Workload(title, prepare, (PLAIN,), (PLAIN, 1 / 3), tags=("search",)))
for name, floor, prepare in [
    ("drop of 150, logistic, 2,000 rows", 10, partial(one_drop, LogisticRegression(), 2000, 150)),
    ("drop of 300, logistic, 2,000 rows", 1, partial(one_drop, LogisticRegression(), 2000, 300)),
    ("drop of 200, least squares, 8,000 rows", 1, partial(one_drop, LinearRegression(), 8000, 200)),
    (
        "drop of 200, least squares, 32,000 rows",
        1,
        partial(one_drop, LinearRegression(), 32_000, 200),
    ),
    ("drop of 300, least squares, 100 rows", 1, partial(one_drop, LinearRegression(), 100, 300)),
    ("word of 2,000, multinomial naive Bayes", 1, partial(words, MultinomialNB())),
    ("word of 2,000, Bernoulli naive Bayes", 1, partial(words, BernoulliNB())),
]:
    WORKLOADS.append(Workload(f"one {name}", prepare, (REFITS,), (REFITS, floor), tags=("search",)))
TREE = DecisionTreeClassifier(max_depth=3, random_state=0)
WORKLOADS += [
    row(
        f"refitted trees, 3 of 30, {n} cores",
        1,
        None,
        TREE,
        3,
        30,
        peers=("mlxtend", SKLEARN),
        n_jobs=n,
    )
    for n in (1, CORES)
]
