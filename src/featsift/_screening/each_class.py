"""Screen each class against the rest, or against a reference."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._data.blocks import Block
from .._data.matrix import per_row, read_matrix
from .._data.outcome import Outcome, read_outcome
from .._data.seeds import read_seed
from .._data.sources import Columns, as_columns, index, pick
from .._data.study import read_study
from .._data.versus import Versus, others
from .._extras import import_extra
from .._kernels.jit import Array
from .._null.textbook import Alternative
from .._progress import Progress, reporting
from .._threads import Threads
from ..statistics import Statistic
from ..statistics._choice import StatisticLike
from .driver import Findings, Method, carry_out, check_method
from .executor import Worker, spread
from .job import BlockJob
from .plan import make_plan, plan_for
from .result import Screening

if TYPE_CHECKING:
    import pandas as pd

_SIDES = ("mean_in", "mean_out", "nonzero_in", "nonzero_out")
_RESULT_CELLS = 2**17


class ClassScreening(Screening):
    """A `Screening` of one class, which is the positive one.

    Attributes
    ----------
    mean_in, mean_out, nonzero_in, nonzero_out : ndarray
        The mean and the share of non-zero values, in the class and in what it is compared with.
    """

    mean_in: Array
    mean_out: Array
    nonzero_in: Array
    nonzero_out: Array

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


@dataclass(frozen=True)
class _AllAtOnce:
    """Fields shaped (classes, columns) from one pass over a block."""

    outcome: Outcome
    reference: int | None
    job: BlockJob | None  # None for the two sides' descriptions alone

    def __call__(
        self, statistic: Statistic, block: Block, worker: Worker
    ) -> list[tuple[Columns, dict[str, Array]]]:
        """Runs of the block's columns, and their fields. A run lacks those it has no value for."""
        runs = -(-block.width // max(_RESULT_CELLS // len(self.outcome.bounds), 32))
        if runs == 1:
            return [(range(block.width), self._fields(statistic, block, worker))]
        return [
            (as_columns(run), self._fields(statistic, block.take(run), worker))
            for run in np.array_split(np.arange(block.width), runs)
        ]

    def _fields(self, statistic: Statistic, block: Block, worker: Worker) -> dict[str, Array]:
        pivot, n, total, *_ = block.sums(self.outcome)
        fields = {}
        for name, amount in (
            ("mean", total + n * pivot),
            ("nonzero", block.nonzeros(self.outcome)),
        ):
            fields[f"{name}_in"] = amount / n
            fields[f"{name}_out"] = others(amount, self.reference) / others(n, self.reference)
        if self.job is not None:
            versus = Versus(block, self.outcome, self.reference)
            for name, values in self.job(statistic, versus, worker).fields.items():
                if values is not None:
                    fields[name] = np.broadcast_to(values, n.size).reshape(n.shape)
        return fields


def _alone(outcome: Outcome, k: int, reference: int | None) -> Outcome:
    """Class k against what it is compared with."""
    assert outcome.labels is not None
    values, kept = outcome.values, outcome.kept
    if reference is not None:
        rows = np.flatnonzero((values == k) | (values == reference))
        values, kept = values[rows], rows if kept is None else kept[rows]
    labels = "the rest" if reference is None else outcome.labels[reference], outcome.labels[k]
    return Outcome((values == k).astype(np.intp), labels, kept, outcome.dropped)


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
    read and sorted once. Other statistics, permutations, strata, subjects and covariates take a
    pass for each class.

    Examples
    --------
    >>> import featsift
    >>> X = [[0, 5], [0, 6], [3, 0], [4, 0], [0, 0], [0, 1]]
    >>> result = featsift.screen_each_class(X, ["a", "a", "b", "b", "c", "c"], "auc")
    >>> result["b"].statistic, result["b"].nonzero_out
    (array([1.   , 0.125]), array([0.  , 0.75]))
    """
    check_method(method)
    matrix = read_matrix(X, categorical, missing, layer, feature_names)
    study = read_study(X, matrix.rows, strata, subjects, covariates)
    outcome = read_outcome(per_row(X, y, "y"), matrix.rows, implied="classes", usable=study.usable)
    labels, width = list(outcome.labels or ()), matrix.shape[1]
    if reference is not None and reference not in labels:
        raise ValueError(f"reference={reference!r} is none of y's classes, such as {labels[:10]}.")
    against = None if reference is None else labels.index(reference)
    pairs = {k: _alone(outcome, k, against) for k in range(len(labels)) if k != against}
    plan = make_plan(matrix, np.arange(matrix.rows) % 2, statistic, "classes", None, alternative)
    at_once = all(chosen.summary for chosen, _ in plan.groups) and np.array_equal(permutations, 0)
    at_once = at_once and study.usable is None
    job = BlockJob(pairs[min(pairs)], alternative, None, method == "auto")

    fields: dict[str, Array] = defaultdict(lambda: np.full((len(labels), width), np.nan))
    work, results = _AllAtOnce(outcome, against, job if at_once else None), {}
    passes, tested = 1 if at_once else 1 + len(pairs), width - len(matrix.reasons)
    with reporting(progress, tested * passes, "columns") as advance:
        with Threads(n_jobs) as threads:
            for columns, runs in spread(plan._replace(outcome=outcome), work, threads):
                for run, found in runs:
                    for name, values in found.items():
                        fields[name][:, index(pick(columns, run))] = values
                advance(len(columns))
        seed = None if at_once else read_seed(random_state)
        for k, pair in pairs.items():
            if at_once:
                findings = Findings({name: rows[k] for name, rows in fields.items()})
                result = ClassScreening(plan._replace(outcome=pair), findings)
            else:
                own = plan_for(matrix, pair, statistic, alternative, study)
                result = ClassScreening(
                    own, carry_out(own, method, permutations, seed, n_jobs, False)
                )
                advance(tested)
            vars(result).update({name: fields[name][k] for name in _SIDES})
            results[labels[k]] = result
    return EachClass(results)
