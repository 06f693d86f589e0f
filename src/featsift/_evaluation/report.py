"""What `nested_cv` returns, and its two baselines."""

import html
from collections import Counter
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._kernels.jit import Array
from .._screening.table import Table
from .._search.scoring import read_scoring
from .._search.weighting import check_weighted
from .._selectors.base import check_count
from .baselines import AllFeatures, RandomSubsets
from .experiment import Experiment
from .procedure import Procedure

_SHOWN = 10  # features in a printed report


class Report:
    """The result of `nested_cv`. It keeps X and y, for the baselines.

    Attributes
    ----------
    scores : ndarray of shape (folds,)
    scoring : str
        The name of their metric.
    mean, std : float
        Of the scores that are defined.
    selected : boolean ndarray of shape (folds, columns)
    feature, frequency : ndarray of shape (columns,)
        Each column's name, and the share of folds that selected it.
    stability : float
        Nogueira's index: 1 if all folds agree, and about 0 if they choose at random.
    best_params : list of dict
        The tuned settings of each fold.
    candidates, inner_scores : list of dict, ndarray of shape (folds, candidates)
        The grid, and the mean inner score of each setting.
    estimator : Pipeline
        Selected, tuned and fitted on all rows, with the settings `final_params`. Those had the best
        of `final_scores`, the grid's inner scores on all rows.
    predictions : list of ndarray
        What each fold's model predicted for its test rows.
    folds, seed
        The outer splits, and the seed that was used.
    """

    def __init__(self, experiment: Experiment, feature: Array, scoring: str, seed: int) -> None:
        *results, final = experiment.run(experiment.procedure, final=True)
        self._experiment, self.feature, self.scoring = experiment, feature, scoring
        self.folds, self.seed = experiment.folds, seed
        self.candidates = experiment.procedure.candidates
        self.scores = np.array([result.score for result in results])
        if np.isnan(self.scores).all():
            raise ValueError(
                "Every outer score is NaN. Scores such as r2 and ROC AUC need several test rows "
                "that differ; use larger folds, or another scorer."
            )
        defined = self.scores[self.scores == self.scores]
        self.mean, self.std = float(defined.mean()), float(defined.std(ddof=len(defined) > 1))
        self.selected = np.zeros((len(results), len(feature)), bool)
        for mask, result in zip(self.selected, results, strict=True):
            mask[result.columns] = True
        self.frequency, self.stability = self.selected.mean(axis=0), _stability(self.selected)
        self.best_params = [result.settings for result in results]
        self.inner_scores = np.array([result.inner_scores for result in results])
        self._responses = [result.responses for result in results if result.responses]
        self.predictions = [responses.answers.get("predict") for responses in self._responses]
        self.final_params, self.final_scores = final.settings, final.inner_scores
        screenings = [step.screening_ for step in final.fitted if hasattr(step, "screening_")]
        of_all_columns = screenings and len(screenings[0]) == len(feature)
        self._ranking = screenings[0].ranking if of_all_columns else np.arange(len(feature))
        self.estimator = _assemble(experiment.procedure, final.fitted)
        library = type(experiment.data.X).__module__.partition(".")[0]
        for step in final.fitted[:-1] if library in ("pandas", "polars") else ():
            if hasattr(step, "get_support") and hasattr(step, "set_output"):
                step.set_output(transform=library)  # the model was fitted to a frame

    def rescore(self, scoring: Any) -> Array:
        """Each outer fold's score by another metric, with no new fit.

        `scoring` is a name or a scorer, as in `nested_cv`. It can ask for the test rows' `predict`,
        `predict_proba` and `decision_function`. Selection and tuning stay as they were.
        """
        if not (isinstance(scoring, str) or callable(scoring)):
            raise ValueError(f"scoring must be one name or one callable, not {scoring!r}.")
        data, model = self._experiment.data, self._experiment.procedure.model[-1].estimator
        scorer = read_scoring(scoring, model, data.y).scorer
        if data.weights is not None:
            check_weighted(model, scorer)
        return np.array([data.take(r.rows).score(scorer, r, r.rows) for r in self._responses])

    def versus_all_features(self) -> AllFeatures:
        """Tune and score the model on every column, on the same folds."""
        results = self._experiment.run(self._experiment.procedure.without_selection(), final=False)
        test_share = np.mean([len(test) / len(np.unique(train)) for train, test in self.folds])
        return AllFeatures(
            self.scores, np.array([result.score for result in results]), float(test_share)
        )

    def versus_random_subsets(self, count: int = 100, *, tune: bool = True) -> RandomSubsets:
        """Score `count` random subsets on the same folds.

        In each fold a subset has as many columns as were selected there, and the model is tuned
        for it as it was for the selection. With ``tune=False``, which saves the inner fits, the
        model is taken as it was given, and the selection is scored again in that way.
        """
        check_count(count, "count")
        experiment, sizes = self._experiment, self.selected.sum(axis=1)
        rng, width = np.random.default_rng(experiment.seed), len(self.feature)
        drawn = np.array([rng.choice(width, sizes.max(), replace=False) for _ in range(count)])
        procedure, observed = experiment.procedure.without_selection(tune), self.scores
        scores = experiment.on_subsets(procedure, [drawn[:, :size] for size in sizes])
        if not tune:
            selections = [np.flatnonzero(mask)[None] for mask in self.selected]
            observed = experiment.on_subsets(procedure, selections)[:, 0]
        defined = observed == observed
        return RandomSubsets(
            float(observed[defined].mean()), scores[defined].mean(axis=0), self.scoring
        )

    def top(self, k: int = _SHOWN) -> Table:
        """The columns that were selected most often. A filter's ranking on all rows breaks ties."""
        best = self._ranking[np.argsort(-self.frequency[self._ranking], kind="stable")]
        best = best[: min(k, np.count_nonzero(self.frequency))]
        return Table({"feature": self.feature[best], "frequency": self.frequency[best]}, best)

    def _summary(self) -> list[str]:
        sizes, undefined = self.selected.sum(axis=1), int(np.isnan(self.scores).sum())
        kept = f"{sizes.min():,}"
        if np.ptp(sizes):
            kept += f" to {sizes.max():,} (mean {sizes.mean():.3g})"
        gaps = f", undefined in {undefined} folds" if undefined else ""
        lines = [
            f"Nested cross-validation on {len(sizes)} folds: {self.scoring} {self.mean:.4g}, "
            f"standard deviation {self.std:.2g}{gaps}",
            f"Folds kept {kept} of {len(self.feature):,} features, "
            f"{(self.frequency == 1).sum():,} of them every time; stability {self.stability:.2f}",
        ]
        for key, value in self.final_params.items():
            chosen = Counter(repr(settings.get(key)) for settings in self.best_params)
            by_folds = ", ".join(f"{option} ({count})" for option, count in chosen.most_common(5))
            lines.append(f"{key}: {value!r} on all rows; folds chose {by_folds}")
        return lines

    def __repr__(self) -> str:
        return "\n".join([*self._summary(), repr(self.top())])

    def _repr_html_(self) -> str:
        return f"<p>{'<br>'.join(map(html.escape, self._summary()))}</p>{self.top()._repr_html_()}"


def _stability(selected: Array) -> float:
    """Nogueira, Sechidis and Brown (2018). It is undefined if every fold keeps none or all."""
    share = selected.mean()
    if len(selected) < 2 or share in (0, 1):
        return np.nan
    return float(1 - selected.var(axis=0, ddof=1).mean() / (share * (1 - share)))


def _assemble(procedure: Procedure, fitted: tuple[Any, ...]) -> Pipeline:
    """The fitted steps, nested again under the names that they came with."""

    def nest(named: list[tuple[list[str], Any]]) -> Any:
        first_path, first_step = named[0]
        if not first_path:
            return first_step
        heads = dict.fromkeys(path[0] for path, _ in named)
        inner = ([(path[1:], step) for path, step in named if path[0] == head] for head in heads)
        return Pipeline(list(zip(heads, map(nest, inner), strict=True)))

    paths = [step.prefix.split("__")[:-1] for step in procedure.selector + procedure.model]
    if len(fitted) < len(paths):  # nothing was selected
        paths = [*paths[: len(fitted) - 1], ["model"]]
    return nest(list(zip(paths, fitted, strict=True)))
