"""Screen each class against the rest, or against a reference."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._data.design import UntestableDesign
from .._data.matrix import Matrix, per_row, read_matrix
from .._data.outcome import Outcome, Versus, read_outcome
from .._data.study import Study, complete_pairs, read_study, with_study
from .._extras import import_extra
from .._kernels.jit import Array
from .._null.textbook import Alternative
from .._progress import Progress, reporting
from .._threads import Threads
from ..statistics.linear import LinearStatistic
from .choice import Request, StatisticLike, read_request
from .collectors import collect
from .driver import Findings, Method, Options, read_options, run_screening
from .job import SidesJob
from .plan import Plan, checked_request, plan_for, warn_if_powerless
from .result import Screening

if TYPE_CHECKING:
    import pandas as pd

_SIDES = ("mean_in", "mean_out", "nonzero_in", "nonzero_out")
_APART = "The class shares no stratum with what it is compared with."
_FEW_ROWS = 40  # with more, two classes can always differ significantly


class ClassScreening(Screening):
    """A `Screening` of one class, which is the positive one.

    Attributes
    ----------
    mean_in, mean_out, nonzero_in, nonzero_out : ndarray
        The mean and the share of non-zero values, in the class and in what it is compared with.
    """

    @property
    def mean_in(self) -> Array:
        return self._optional("mean_in")

    @property
    def mean_out(self) -> Array:
        return self._optional("mean_out")

    @property
    def nonzero_in(self) -> Array:
        return self._optional("nonzero_in")

    @property
    def nonzero_out(self) -> Array:
        return self._optional("nonzero_out")

    def _columns(self) -> list[str]:
        return [*super()._columns(), *_SIDES]


class EachClass(Mapping[Any, ClassScreening]):
    """A mapping from each class to its screening. P-values are adjusted within a class."""

    def __init__(self, results: dict[Any, ClassScreening]) -> None:
        self._results = results

    def __getitem__(self, label: Any) -> ClassScreening:
        return self._results[label]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def to_frame(self) -> "pd.DataFrame":
        """One long pandas frame, whose first column is "class"."""
        frames = [result.to_frame() for result in self.values()]
        frame = import_extra("pandas", "pandas").concat(frames, ignore_index=True)
        frame.insert(0, "class", np.repeat(list(self), len(frames[0])))
        return frame

    def __repr__(self) -> str:
        lines = [
            f"{r.outcome}: {', '.join(map(str, r.top(5).feature))}" for r in [*self.values()][:10]
        ]
        return "\n".join([f"Screenings of {len(self)} classes. Best columns:", *lines])


def screen_each_class(
    X: Any,
    y: Any,
    statistic: StatisticLike = "auto",
    reference: Any = None,
    *,
    categorical: Sequence[Any] | None = None,
    missing: float | None = None,
    layer: str | None = None,
    feature_names: Any = None,
    alternative: Alternative = "two-sided",
    method: Method = "auto",
    permutations: int | str | Array = 0,
    strata: Any = None,
    subjects: Any = None,
    covariates: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> EachClass:
    """Screen each class of y against all the others, or against the class `reference`.

    The other arguments are those of `screen`. For the statistics of means, ranks and tables, X is
    read and sorted once. Other statistics, permutations, subjects and covariates take a pass for
    each class. A class that the design cannot test is untested, and its `reason` says why. If some
    subjects have rows on both sides of a comparison, those that do not are left out of it.

    Examples
    --------
    >>> import featsift
    >>> X = [[0, 5], [0, 6], [3, 0], [4, 0], [0, 0], [0, 1]]
    >>> result = featsift.screen_each_class(X, ["a", "a", "b", "b", "c", "c"], "auc")
    >>> result["b"].statistic, result["b"].nonzero_out
    (array([1.   , 0.125]), array([0.  , 0.75]))
    """
    matrix = read_matrix(X, categorical, missing, layer, feature_names)
    study = read_study(X, matrix.rows, strata, subjects, covariates)
    options = read_options(matrix.rows, method, permutations, random_state, n_jobs, progress)
    outcome = _read_classes(per_row(X, y, "y"), matrix.rows, reference, study)
    request = checked_request(matrix, statistic, alternative)
    if options.refined and len(outcome.values) < _FEW_ROWS:
        largest = outcome.wanted[np.bincount(outcome.values)[outcome.wanted].argmax()]
        with contextlib.suppress(ValueError):  # what is wrong is said below
            warn_if_powerless(plan_for(matrix, outcome.alone(largest), request, alternative))
    if _one_pass_serves(outcome, request, study, options):
        found = _all_at_once(
            plan_for(matrix, with_study(outcome, study), request, alternative), options
        )
    else:
        found = _one_by_one(matrix, outcome, request, alternative, study, options)
    return EachClass(
        {outcome.pair(k)[1]: result for k, result in zip(outcome.wanted, found, strict=True)}
    )


def _read_classes(y: Any, rows: int, reference: Any, study: Study) -> Versus:
    outcome = read_outcome(y, rows, implied="classes", usable=study.usable)
    labels = list(outcome.labels or ())
    if reference is not None and reference not in labels:
        raise ValueError(f"reference={reference!r} is none of y's classes, such as {labels[:10]}.")
    against = None if reference is None else labels.index(reference)
    wanted = np.array([k for k in range(len(labels)) if k != against])
    return Versus(
        outcome.values,
        outcome.labels,
        outcome.kept,
        outcome.dropped,
        wanted=wanted,
        reference=against,
    )


def _one_pass_serves(outcome: Versus, request: Request, study: Study, options: Options) -> bool:
    if options.draws or options.adaptive or not (study.subjects is study.covariates is None):
        return False
    if study.strata is not None and np.diff(with_study(outcome, study).bounds).max() == 1:
        return False  # some comparisons may be of pairs
    return all(
        s is None or (isinstance(s, LinearStatistic) and s._all_classes_at_once)
        for s in request.values()
    )


def _all_at_once(plan: Plan, options: Options) -> Iterator[ClassScreening]:
    outcome, fields = plan.outcome, run_screening(plan, options).fields
    assert isinstance(outcome, Versus)
    sizes = np.diff(outcome.bounds).reshape(outcome.design.strata, -1)
    others = (
        sizes.sum(axis=1)[:, None] - sizes
        if outcome.reference is None
        else sizes[:, [outcome.reference]]
    )
    for row, k in enumerate(outcome.wanted.tolist()):
        pair = Outcome(np.empty(0), outcome.pair(k), dropped=outcome.dropped)
        apart = not (sizes[:, k] * others[:, k % others.shape[1]]).any()
        findings = Findings({name: values[row] for name, values in fields.items()})
        yield ClassScreening(plan._replace(outcome=pair), findings, _APART if apart else None)


def _one_by_one(
    matrix: Matrix,
    outcome: Versus,
    request: Request,
    alternative: Alternative,
    study: Study,
    options: Options,
) -> Iterator[ClassScreening]:
    plans: list[Plan | UntestableDesign] = []
    for k in outcome.wanted.tolist():
        try:
            pair = with_study(complete_pairs(outcome.alone(k), study), study)
            plans.append(plan_for(matrix, pair, request, alternative))
        except UntestableDesign as error:
            plans.append(error)
    if not (usable := [plan for plan in plans if isinstance(plan, Plan)]):
        raise plans[0]  # type: ignore[misc]
    columns = matrix.shape[1] - len(matrix.reasons)
    with reporting(options.progress, columns * (1 + len(usable)), "columns") as advance:
        with Threads(options.n_jobs) as threads:
            sides = collect(
                plan_for(matrix, outcome, read_request("auto"), "two-sided"),
                SidesJob(outcome),
                threads,
            )
        advance(columns)
        for row, (k, plan) in enumerate(zip(outcome.wanted.tolist(), plans, strict=True)):
            fields = {name: values[row] for name, values in sides.items()}
            if isinstance(plan, Plan):
                findings = run_screening(plan, options._replace(progress=False))
                advance(columns)
                yield ClassScreening(plan, findings._replace(fields=findings.fields | fields))
            else:
                yield ClassScreening(
                    usable[0]._replace(outcome=outcome.alone(k)), Findings(fields), str(plan)
                )
