"""Judge a selection on rows that it never saw."""

import itertools
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.metrics import check_scoring
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from .._data.encoding import has_missing
from .._data.frames import is_frame
from .._data.labels import read_labels
from .._data.matrix import Matrix, is_annotated, per_row, read_matrix
from .._data.missing_codes import decode_missing, refuse_undeclared_code
from .._data.outcome import Reading
from .._data.seeds import read_seed
from .._data.study import read_study
from .._data.survival import is_survival
from .._data.weights import read_weights
from .._kernels.jit import Array
from .._progress import Progress
from .._screening.choice import implied_reading, read_request
from .._search.estimator import Features, is_bare, load_features, needs_imputing, read_target
from .._search.folds import Folds, merge_groups
from .._search.scoring import metric_name, read_scoring
from .._search.weighting import check_weighted, weight_params
from .._selectors.base import Selector
from .._selectors.encoder import encoder_for
from .._threads import count_threads
from .experiment import Experiment
from .fitting import Dataset, PipelineStep, flatten_steps
from .procedure import Procedure
from .report import Report
from .resampling import resample, time_gap


def nested_cv(
    selector: Any,
    model: Any,
    X: Any,
    y: Any,
    *,
    param_grid: Any = None,
    outer: Any = 5,
    inner: Any = 5,
    groups: Any = None,
    strata: Any = None,
    subjects: Any = None,
    covariates: Any = None,
    sample_weight: Any = None,
    scoring: Any = None,
    feature_names: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Report:
    """Select, tune and fit within each outer training set, and score on its test rows.

    Parameters
    ----------
    selector : scikit-learn selector, or a pipeline of them
        It is fitted once per outer fold, or per inner split if the grid tunes it.
    model : scikit-learn estimator or pipeline
        A bare one gets categories one-hot coded and missing values imputed, unless it takes them
        as they are.
    X : array, sparse matrix, data frame or AnnData
    y : array_like of shape (rows,)
    param_grid : dict or list of dicts, optional
        Keys start with ``selector__`` or ``model__``. Ties go to the earlier setting.
    outer, inner : int or splitter
        A number of folds is shuffled, and stratified for a classifier.
        `outer` may be a list of splits. If it tests only on later rows, as `TimeSeriesSplit` does,
        so does a number of inner folds, a selector's own included.
    groups : array_like, optional
        Rows of one group stay on one side of every split, a search's included.
    strata, subjects, covariates : optional
        They reach the selector, sliced by row. `subjects` also serve as `groups`.
    sample_weight : array_like, optional
        A row counts as so many copies in every score, and in every step that takes weights. A
        filter's tests count it once. Rows of weight zero are in no fold.
    scoring : str or callable, optional
        By default the model's own score.
    feature_names : sequence, optional
        Names for the columns of an X that has none.
    random_state : int or NumPy generator, optional
        Seeds the splits, and every estimator that has no seed of its own.
    n_jobs : int, optional
        Cores in all. Outer folds run on joblib's workers.
    progress : bool or callable, optional
        As in `screen`. It counts outer folds.

    Returns
    -------
    Report

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from featsift import FilterSelector, nested_cv
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> report = nested_cv(FilterSelector(k=3), GaussianNB(), X, y, random_state=0)
    >>> round(report.mean, 1), report.selected.shape
    (0.9, (5, 30))
    """
    pipeline = Pipeline([("selector", clone(selector)), ("model", clone(model))])
    declared = _selector_params(pipeline)
    values, names = _load(X, pipeline, declared)
    matrix, seed = read_matrix(values, names=feature_names), read_seed(random_state)
    refuse_undeclared_code(matrix)
    if isinstance(scoring, list | tuple | set | dict):
        raise ValueError(
            "scoring must be one name or one callable. For other measures, use report.rescore."
        )
    given = {"groups": groups, "strata": strata, "subjects": subjects, "covariates": covariates}
    fit_params = {name: per_row(X, rows, name) for name, rows in given.items() if rows is not None}
    y, classify = per_row(X, y, "y"), is_classifier(model)
    outcome: Reading = declared["outcome"].value if "outcome" in declared else "auto"
    target = read_target(y, matrix.rows, model, outcome)
    if target is None:
        raise ValueError("nested_cv needs an outcome, but y is None.")
    groups = merge_groups(fit_params.get("groups"), fit_params.get("subjects"), matrix.rows)
    if groups is not None:
        fit_params["groups"] = groups

    if not isinstance(inner, Integral) and not hasattr(inner, "split"):
        raise ValueError("inner must be a number of folds or a splitter, as its rows vary by fold.")
    split_seed, step_seed, fold_seed = np.random.SeedSequence(seed).generate_state(3).tolist()
    weights = read_weights(per_row(X, sample_weight, "sample_weight"), matrix.rows)
    folds = resample(outer, target, groups, classify, split_seed, weights)
    _check_folds(folds, scoring, model)
    if (gap := time_gap(folds)) is not None:
        folds = [(np.sort(train), test) for train, test in folds]

    candidates = list(ParameterGrid(param_grid or {}))
    keys = {key for settings in candidates for key in settings}
    _check_grid(pipeline, keys, candidates)
    cores = None if n_jobs is None else max(count_threads(n_jobs) // (len(folds) + 1), 1)
    reading: Reading = "auto" if is_survival(target) else "classes" if classify else "numeric"
    _fill_in_params(pipeline, reading, _positive_by_order(y, target), step_seed, cores)
    selector_steps, model_steps = (flatten_steps(name, part, keys) for name, part in pipeline.steps)
    _check_selector(selector_steps, fit_params, matrix.rows)
    read_study(X, matrix.rows, strata, None, covariates)  # a fold might hide a stray label
    encoder = encoder_for(model)
    if _needs_encoding(model, values, matrix, "missing" in declared):
        model_steps.insert(0, PipelineStep("encoder__", encoder))

    scorer = (
        check_scoring(model) if scoring is None else read_scoring(scoring, model, target).scorer
    )
    if weights is not None:
        _check_weighted(selector_steps, model, scorer, weights)
    procedure = Procedure(selector_steps, model_steps, candidates, inner, scorer, classify)
    data = Dataset(values, target, np.arange(matrix.rows), fit_params, weights, gap)
    experiment = Experiment(procedure, data, folds, fold_seed, n_jobs, progress)
    name = metric_name(scoring, model)
    return Report(experiment, np.asarray(matrix.names if names is None else names), name, seed)


class _Param(NamedTuple):
    key: str  # within the whole pipeline
    value: Any


def _selector_params(pipeline: Pipeline) -> dict[str, _Param]:
    """The parameters that the selector's steps set, by the steps' own names for them."""
    return {
        key.rpartition("__")[2]: _Param(key, value)
        for key, value in pipeline.get_params().items()
        if key.startswith("selector__") and value is not None
    }


def _load(X: Any, pipeline: Pipeline, declared: dict[str, _Param]) -> Features:
    """X as both the selector and the model must see it."""
    if "categorical" in declared and is_bare(pipeline["model"]):
        raise ValueError(
            "The selector's categorical= would not reach the model. Give those columns a "
            "categorical type in a data frame, or encode them in a model pipeline."
        )
    layer = declared.get("layer") if is_annotated(X) else None
    X, names = load_features(X, layer.value if layer else None)
    if layer:
        pipeline.set_params(**{layer.key: None})
    X = X.tocsr() if issparse(X) else X
    if "missing" in declared:
        X = decode_missing(X, declared["missing"].value)
    return Features(X, names)


def _check_folds(folds: Folds, scoring: Any, model: Any) -> None:
    needs_pairs = scoring in ("roc_auc", "r2") or (scoring is None and is_regressor(model))
    if needs_pairs and all(len(test) == 1 for _, test in folds):
        raise ValueError(
            "ROC AUC and r2 are undefined on a single test row. Use larger folds, or a scorer "
            "such as 'neg_brier_score' or 'neg_mean_squared_error'."
        )
    if any(np.isin(test, train).any() for train, test in folds):
        raise ValueError("outer tests on rows that it trains on. The two sides must not overlap.")


def _check_grid(pipeline: Pipeline, keys: set[str], candidates: list[dict[str, Any]]) -> None:
    if wrong := sorted(key for key in keys if not key.startswith(("selector__", "model__"))):
        raise ValueError(
            f"param_grid has the key {wrong[0]!r}. Keys start with 'selector__' or 'model__'."
        )
    for settings in {tuple(settings): settings for settings in candidates}.values():
        clone(pipeline).set_params(**clone(settings, safe=False))


def _positive_by_order(y: Any, target: Array) -> Any:
    """The later of two ordered categories, if `target` has lost that order; else None."""
    if target.ndim > 1 or is_survival(target):
        return None
    given, plain = (read_labels(values, "y", len(target)) for values in (y, target))
    kept = plain.ordered and np.array_equal(plain.levels, given.levels)
    return (
        given.levels.tolist()[1] if given.ordered and len(given.levels) == 2 and not kept else None
    )


def _fill_in_params(
    pipeline: Pipeline, reading: Reading, positive: Any, seed: int, cores: int | None
) -> None:
    """Fill in what must be the same in every fold: seeds, cores, and how y is read."""
    for step in pipeline.get_params().values():
        params = step.get_params(deep=False) if hasattr(step, "fit") else {}
        if params.get("random_state", 0) is None:
            step.set_params(random_state=seed)
        if not isinstance(step, Selector):
            continue
        if params.get("n_jobs", 0) is None:
            step.set_params(n_jobs=cores)
        read_as = params.get("outcome")
        if read_as == "auto":
            read_as = implied_reading(read_request(params.get("statistic", "auto")), ["numeric"])
        if read_as == "auto":
            read_as = reading
            step.set_params(outcome=reading)
        if read_as == "classes" and params.get("positive", 0) is None:
            step.set_params(positive=positive)


def _check_selector(steps: list[PipelineStep], fit_params: dict[str, Any], rows: int) -> None:
    if not any(step.selects for step in steps):
        raise ValueError(
            "selector must have get_support, or be a pipeline of steps that do and that the "
            "grid does not replace."
        )
    for earlier, later in itertools.combinations([step.estimator for step in steps], 2):
        if getattr(later, "missing", None) is not None and not hasattr(earlier, "get_support"):
            raise ValueError(
                f"{type(earlier).__name__} comes before the step that has missing={later.missing}, "
                "and would take that code for a number in new rows. Swap them, or put NaN in X."
            )
    for name, value in fit_params.items():
        if len(value) != rows:
            raise ValueError(f"X has {rows} rows but {name} has {len(value)}; they must match.")
        if name in ("strata", "covariates") and not any(
            step.accepted({name: value}) for step in steps
        ):
            raise ValueError(f"The selector's fit does not take {name}. Use a FilterSelector.")


def _check_weighted(steps: list[PipelineStep], model: Any, scorer: Any, weights: Array) -> None:
    """A selector that fits a model of its own would choose for other rows than those that count."""
    check_weighted(model, scorer)
    for selector in (step.estimator for step in steps if step.selects):
        if hasattr(selector, "estimator") and not weight_params(selector, weights):
            raise ValueError(
                f"{type(selector).__name__} takes no sample_weight. Use featsift's "
                "SequentialSelector, or leave the weights out."
            )


def _needs_encoding(model: Any, X: Any, matrix: Matrix, missing_code: bool) -> bool:
    """With a code for missing values, new rows may have some though X has none."""
    if is_bare(model) and (
        matrix.reasons or any(part.kind == "categorical" for part in matrix.parts)
    ):
        return True
    return needs_imputing(model) and (
        missing_code or is_frame(X) or X.dtype == object or has_missing(X)
    )
