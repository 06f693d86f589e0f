"""Screen X against each of many outcomes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from numbers import Real
from typing import Any

import numpy as np

from .._data.design import UntestableDesign
from .._data.header import plain
from .._data.matrix import Matrix, read_matrix
from .._data.outcome import Outcome, Reading
from .._data.outcomes import Outcomes, OutcomeTable
from .._data.sources import Source
from .._data.study import NO_STUDY, Study, read_study, rows_of
from .._kernels.jit import Array
from .._linear.crossed import STANDARDISED
from .._linear.projection import least_squares
from .._null.textbook import Alternative
from .._progress import Progress, reporting
from .._threads import Threads, limit_blas
from ..statistics.linear import LinearStatistic
from .choice import StatisticLike, implied_reading
from .driver import Findings, Method, Options, read_options, run_screening
from .executor import map_blocks
from .outcome_jobs import EachOutcomeJob, ProductJob, of_one_outcome, suits_product
from .outcome_results import AllPairs, EachOutcome, SomePairs
from .plan import Plan, checked_request, make_plan, warn_if_powerless

_OF_THE_DRAWS = "null_max"  # the one field that has no value for each column


def screen_each_outcome(
    X: Any,
    Y: Any,
    statistic: StatisticLike = "auto",
    *,
    keep_below: float | None = None,
    categorical: Sequence[Any] | None = None,
    outcome: Reading = "auto",
    positive: Any = None,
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
) -> EachOutcome:
    """Screen X against each column of Y, as `screen` would with the same arguments.

    X is read once, and correlations with all numeric outcomes come from one matrix product.
    Permutations, subjects and statistics that are not sums take a pass for each outcome. An outcome
    that cannot be tested is untested, and its `reason` says why.

    Parameters
    ----------
    Y : array, data frame or AnnData of shape (rows, outcomes)
        Each outcome drops the rows that it lacks. If X is an AnnData, Y may list columns of `obs`.
    keep_below : float, optional
        Hold only p-values below this, so that memory does not grow with outcomes times columns.
        Adjustments still count every test. They are exact up to `keep_below`, and upper bounds
        beyond it.

    Returns
    -------
    EachOutcome

    Examples
    --------
    >>> import numpy as np, featsift
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 500))
    >>> Y = X[:, [7, 42]] + rng.normal(size=(100, 2))
    >>> featsift.screen_each_outcome(X, Y, keep_below=1e-6).to_frame()[["outcome", "feature"]]
       outcome  feature
    0        0        7
    1        1       42
    """
    if keep_below is not None and not (isinstance(keep_below, Real) and 0 < float(keep_below) <= 1):
        raise ValueError(f"keep_below must be a p-value above 0, not {keep_below!r}.")
    matrix = read_matrix(X, categorical, missing, layer, feature_names)
    study = read_study(X, matrix.rows, strata, subjects, covariates)
    options = read_options(matrix.rows, method, permutations, random_state, n_jobs, progress)
    planned = PlannedOutcomes(matrix, X, Y, statistic, outcome, positive, alternative, study)
    if repeated := [name for name, count in Counter(planned.names).items() if count > 1]:
        raise ValueError(f"Y has several columns named {plain(repeated[0])!r}. Rename them.")
    held = (AllPairs if keep_below is None else SomePairs)(len(planned.names), matrix.shape[1])
    if options.refined:
        warn_if_powerless(max(planned.plans.values(), key=lambda plan: len(plan.outcome.values)))
    extras = run_each_outcome(planned, options, options.refined, keep_below, held)
    return EachOutcome(
        planned.names, planned.described(), planned.reasons, extras, held, keep_below
    )


class PlannedOutcomes:
    """Numeric outcomes are checked together, since planning each would take longer than its scan.

    Attributes
    ----------
    rows : Outcome
        The rows that the design leaves, in its order.
    together : ndarray
        The outcomes that a product can serve.
    outcomes : Outcomes
        Their values.
    reasons : dict
        Why an outcome cannot be tested.
    """

    def __init__(
        self,
        matrix: Matrix,
        X: Any,
        Y: Any,
        statistic: StatisticLike,
        reading: Reading,
        positive: Any,
        alternative: Alternative = "two-sided",
        study: Study = NO_STUDY,
    ) -> None:
        self.matrix, self.alternative, self.rows = matrix, alternative, rows_of(study, matrix.rows)
        self.table = table = OutcomeTable(X, Y, matrix.rows, self.rows.kept)
        self.names, self.reasons, self.plans = table.names, dict[int, str](), dict[int, Plan]()
        self._arguments = statistic, reading, positive, alternative, study
        request = checked_request(matrix, statistic, alternative)
        if reading == "auto":
            reading = implied_reading(request, [part.kind for part in matrix.parts])
        numeric = table.tidy & (reading == "numeric" or (reading == "auto" and table.fractional))
        if study.subjects is not None or not suits_product(self.rows):
            numeric[:] = table.varied[:] = False
        for k in np.flatnonzero(~numeric).tolist():
            plan = self.plan(k)
            numeric[k] = table.varied[k] and plan is not None and plan.outcome.kind == "numeric"
        self._join(numeric)
        next((k for k in self.together.tolist() if self.plan(k)), None)
        for k in self._exhausted().tolist():
            self.plan(k)
        if numeric[list(self.reasons)].any():
            numeric[list(self.reasons)] = False
            self._join(numeric)
        if not self.plans:
            raise UntestableDesign(f"Outcome {plain(self.names[0])!r}: {self.reasons[0]}")

    def _join(self, numeric: Array) -> None:
        self.together = np.flatnonzero(numeric)
        numbers = self.table.numbers
        self.outcomes = Outcomes.of(numbers if numeric.all() else numbers[:, numeric], self.rows)

    @limit_blas(1)
    def _exhausted(self) -> Array:
        """Those of `together` of which the design may leave nothing to test."""
        design = self.rows.design
        if not len(self.together) or (design.covariates is None and design.strata == 1):
            return self.together[:0]
        y = self.outcomes.derived(STANDARDISED["values"])
        few = y.n <= self.outcomes.derived(least_squares).rank + 1
        return np.asarray(self.together[(y.lengths == 0) | few])

    def plan(self, k: int) -> Plan | None:
        if k not in self.plans and k not in self.reasons:
            try:
                self.plans[k] = make_plan(self.matrix, self.table.column(k), *self._arguments)
            except UntestableDesign as error:
                self.reasons[k] = str(error)
            except ValueError as error:
                raise ValueError(f"Outcome {plain(self.names[k])!r}: {error}") from None
        return self.plans.get(k)

    def described(self) -> list[Plan]:
        """For each outcome, what its result needs of a plan. They hold nothing of X or Y."""
        numbers, matrix = self.table.numbers, replace(self.matrix, parts=[])
        blank, nowhere = Outcome(np.empty(0), None), Source(np.empty((0, 0)))

        @cache
        def describe(k: int, dropped: int) -> Plan:
            plan = self.plans[k]
            groups = [(statistic, part._replace(source=nowhere)) for statistic, part in plan.groups]
            labels, design = plan.outcome.labels, self.rows.design.take(np.arange(0))
            outcome = replace(blank, labels=labels, dropped=dropped, design=design)
            return Plan(matrix, outcome, groups, self.alternative)

        dropped = self.matrix.rows - np.count_nonzero(numbers == numbers, axis=0)
        usual = int(self.together[0]) if len(self.together) else min(self.plans)
        return [
            describe(k, self.plans[k].outcome.dropped)
            if k in self.plans
            else describe(usual, count)
            for k, count in enumerate(dropped.tolist())
        ]


def _in_one_pass(plan: Plan, options: Options, bare: bool) -> bool:
    """Scores that are no sums may lack a formula, and then need more passes to be ranked."""
    suit = all(s.stands_alone and (bare or isinstance(s, LinearStatistic)) for s, _ in plan.groups)
    return suit and not (options.permutes or plan.outcome.design.subjects)


def _passes(
    planned: PlannedOutcomes, options: Options, refined: bool | None, below: float | None
) -> Iterator[tuple[Plan, EachOutcomeJob | int]]:
    """Each plan with its job, or with the one outcome that it is for."""
    rows, together, shared = planned.rows, planned.together, (planned.alternative, refined, below)
    left = np.arange(len(planned.names))
    if len(together) and _in_one_pass(plan := planned.plans[together[0]], options, refined is None):
        yield plan._replace(outcome=rows), ProductJob(together, *shared, planned.outcomes)
        left = np.setdiff1d(left, together)
    places, alike = np.arange(planned.matrix.rows), defaultdict(list)
    places[slice(None) if rows.kept is None else rows.kept] = np.arange(len(rows.values))
    for k in left.tolist():
        if (single := planned.plan(k)) is not None and _in_one_pass(
            single, options, refined is None
        ):
            alike[tuple(statistic.name for statistic, _ in single.groups)].append(k)
        elif single is not None:
            yield single, k
    for members in alike.values():
        each = [planned.plans[k].outcome for k in members]
        with_rows = [
            (o, places[o.kept] if len(o.values) < len(rows.values) else None) for o in each
        ]
        job = EachOutcomeJob(np.array(members), *shared, with_rows)
        yield planned.plans[members[0]]._replace(outcome=rows), job


def run_each_outcome(
    planned: PlannedOutcomes,
    options: Options,
    refined: bool | None,
    below: float | None,
    held: AllPairs | SomePairs,
) -> dict[int, Findings]:
    """Fill `held`, and return what the outcomes' permutations say beyond that."""
    passes, extras = list(_passes(planned, options, refined, below)), {}
    every = np.arange(planned.matrix.shape[1])
    columns = len(every) - len(planned.matrix.reasons)
    total = columns * (len(planned.names) - len(planned.reasons))
    with (
        closing(planned.matrix),
        reporting(options.progress, total, "tests") as advance,
        Threads(options.n_jobs) as threads,
    ):
        for plan, job in passes:
            if isinstance(job, ProductJob):
                for statistic, _ in plan.groups:
                    job.prepare(statistic, threads.map)
            if isinstance(job, EachOutcomeJob):
                for done, found in map_blocks(plan, job, threads, reused=True):
                    held.add(found)
                    advance(len(done) * len(job.indices))
                continue
            findings = run_screening(plan, options._replace(progress=False))
            fields = dict(findings.fields)
            draws = {_OF_THE_DRAWS: fields.pop(_OF_THE_DRAWS)} if _OF_THE_DRAWS in fields else {}
            extras[job] = findings._replace(fields=draws)
            held.add(of_one_outcome(np.array([job]), every, fields, below))
            advance(columns)
    return extras
