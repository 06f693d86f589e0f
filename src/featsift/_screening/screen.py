"""Score every column of a matrix against an outcome."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any, TypedDict

from .._data.matrix import per_row, read_matrix
from .._data.outcome import Reading
from .._data.study import read_study
from .._null.textbook import Alternative
from .._progress import Progress
from .choice import StatisticLike
from .driver import Method, Permutations, read_options, run_screening
from .plan import make_plan, warn_if_powerless
from .result import Screening


class ScreenOptions(TypedDict, total=False):
    """The keywords of `screen`, so that type checkers see them in calls that pass them on."""

    categorical: Sequence[Any] | None
    outcome: Reading
    positive: Any
    missing: float | None
    layer: str | None
    feature_names: Any
    alternative: Alternative
    method: Method
    permutations: Permutations
    strata: Any
    subjects: Any
    covariates: Any
    random_state: Any
    n_jobs: int | None
    progress: Progress


def screen(
    X: Any,
    y: Any,
    statistic: StatisticLike = "auto",
    *,
    categorical: Sequence[Any] | None = None,
    outcome: Reading = "auto",
    positive: Any = None,
    missing: float | None = None,
    layer: str | None = None,
    feature_names: Any = None,
    alternative: Alternative = "two-sided",
    method: Method = "auto",
    permutations: Permutations = 0,
    strata: Any = None,
    subjects: Any = None,
    covariates: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Screening:
    """Test every column of X against y.

    Parameters
    ----------
    X : array, sparse matrix, data frame, AnnData, open PLINK file, or Zarr, HDF5 or Dask array
        Rows by columns. NaN drops that row for that column only. X is never changed.
    y : array_like of shape (rows,)
        Classes, numbers, or for survival a structured array of events and times. Rows where it is
        missing are dropped. With an AnnData it may name a column of `obs`.
    statistic : str, Statistic, function or mapping
        A name, an object from `featsift.statistics`, a function of (X, y), or one of those for each
        of the keys "numeric" and "categorical". "auto" picks by the types of column and outcome.
    categorical : sequence, optional
        Names or indices of number-coded columns that are categories.
    outcome : {"auto", "classes", "numeric"}
        How to read y.
    positive : optional
        The class that counts as positive; by default the greater label.
    missing : number, optional
        A code in X that means "missing", such as -127 in int8 genotypes.
    layer : str, optional
        The layer of an AnnData to screen in place of its X.
    feature_names : sequence, optional
        Names for the columns of an X that has none, such as the words of a sparse matrix.
    alternative : {"two-sided", "greater", "less"}
        "greater" asks whether the positive class has the greater values.
    method : {"auto", "asymptotic"}
        How p-values are obtained. "asymptotic" is always the textbook formula. "auto" replaces
        small p-values where that formula fails, as on rare or skewed columns.
    permutations : int, "adaptive" or integer array of shape (permutations, rows)
        How many permutations to draw; all are enumerated if there are no more than that.
        Row b of an array relabels the outcome as ``y[permutations[b]]``. "adaptive" goes on only
        with the promising columns, and gives no `pvalue_fwer`.
    strata : array_like of shape (rows,), optional
        Batches or pairs. Rows are compared, and permuted, only within them.
    subjects : array_like of shape (rows,), optional
        Whose row each is. A subject's rows are averaged, and subjects are tested.
    covariates : array or data frame of shape (rows, terms), optional
        Numbers or categories to adjust for.
    random_state : int or NumPy generator, optional
        Seeds the permutations. The result keeps the seed that was used.
    n_jobs : int, optional
        Threads; by default one for each core that this process may use.
    progress : bool or callable, optional
        By default long work shows a bar in a terminal or notebook. A callable receives the
        number of columns done and their total.

    Returns
    -------
    Screening

    Examples
    --------
    >>> import featsift
    >>> X = [[1, 7], [2, 3], [3, 8], [4, 4], [5, 6], [6, 5]]
    >>> result = featsift.screen(X, [0, 0, 0, 1, 1, 1], "auc", permutations=1000)
    >>> result.statistic.round(2)
    array([1.  , 0.33])
    >>> result.pvalue_permutation
    array([0.1, 0.7])
    """
    matrix = read_matrix(X, categorical, missing, layer, feature_names)
    study = read_study(X, matrix.rows, strata, subjects, covariates)
    plan = make_plan(matrix, per_row(X, y, "y"), statistic, outcome, positive, alternative, study)
    options = read_options(matrix.rows, method, permutations, random_state, n_jobs, progress)
    if options.refined:
        warn_if_powerless(plan)
    with closing(matrix):
        return Screening(plan, run_screening(plan, options))
