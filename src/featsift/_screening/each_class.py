"""Screen each class against the rest, or against a reference."""

import contextlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._data.design import UntestableDesign
from .._data.header import plain
from .._data.matrix import per_row, read_matrix
from .._data.outcome import Outcome, Versus, read_outcome
from .._data.pseudobulk import VersusBySubject
from .._data.study import Study, complete_pairs, read_study, with_study
from .._data.survival import is_survival
from .._null.permutation.arrangements import log_arrangements
from .._null.textbook import Alternative
from .._progress import Progress, reporting
from .._threads import Threads
from ..statistics.linear import LinearStatistic
from .choice import Request, StatisticLike
from .collectors import collect
from .comparisons import ClassCall, Comparison
from .driver import Findings, Method, Options, Permutations, read_options, run_screening
from .job import SidesJob
from .markers import EachClass
from .origin import read_origin
from .paired_classes import PairedClassesJob
from .plan import Plan, checked_request, warn_if_powerless
from .pooled import pooled_contrasts, pools_classes

_APART = "The class shares no stratum with what it is compared with."
_FEW_ROWS = 40  # with more, two classes can always differ significantly


def screen_each_class(
    X: Any,
    y: Any,
    statistic: StatisticLike = "auto",
    reference: Any = None,
    *,
    classes: Iterable[Any] | None = None,
    log_base: float | None = None,
    categorical: Sequence[Any] | None = None,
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
) -> EachClass:
    """Screen each class of y against all the others, or against the class `reference`.

    The other arguments are those of `screen`. For the statistics of means, ranks and tables, X is
    read once, also with strata or with subjects that have several classes. Other statistics,
    designs and permutations take a pass for each class. A class that the design cannot test is
    untested, and its `reason` says why. If some subjects have rows on both sides of a comparison,
    those that do not are left out of it.

    Parameters
    ----------
    classes : sequence, optional
        Screen only these classes, in this order. The others still count towards the rest.
    log_base : float, optional
        The base of the logarithms in X, for fold changes. By default it is the one that
        `scanpy.pp.log1p` recorded, or else e; for `moderated_t`, 2.

    Returns
    -------
    EachClass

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
    outcome = _read_classes(per_row(X, y, "y"), matrix.rows, reference, classes, study)
    origin = read_origin(X, y, reference, layer, log_base)
    request = checked_request(matrix, statistic, alternative)
    call = ClassCall(matrix, outcome, request, alternative, study, options)
    with contextlib.closing(matrix):
        found = list(_compare(call))
    if options.refined and study.subjects is not None:
        plans = [plan for plan, _, untestable in found if not untestable]
        warn_if_powerless(max(plans, key=lambda plan: log_arrangements(plan.outcome)))
    elif options.refined and len(outcome.values) < _FEW_ROWS:
        largest = outcome.wanted[np.bincount(outcome.values)[outcome.wanted].argmax()]
        with contextlib.suppress(UntestableDesign):  # its `reason` says so
            pair = with_study(outcome.alone(largest), study)
            warn_if_powerless(call.plan(pair))
    labels = [outcome.pair(k)[1] for k in outcome.wanted]
    return EachClass(dict(zip(labels, found, strict=True)), origin)


def _compare(call: ClassCall) -> Iterator[Comparison]:
    if _one_pass_serves(call):
        found = _all_at_once(call.plan(with_study(call.outcome, call.study)), call.options)
    elif call.study.subjects is not None and _are_sums(call.request, call.options):
        found = _by_subject(call)
    else:
        found = _one_by_one(call)
    return pooled_contrasts(call, found) if pools_classes(call) else found


def _read_classes(y: Any, rows: int, reference: Any, classes: Any, study: Study) -> Versus:
    if is_survival(y):
        raise ValueError("y is a survival outcome, which has no classes. Use `screen`.")
    outcome = read_outcome(y, rows, implied="classes", usable=study.usable)
    labels = list(outcome.labels or ())
    codes = {label: k for k, label in enumerate(labels)}

    def code(label: Any, argument: str) -> int:
        if not isinstance(label, Hashable) or label not in codes:
            raise ValueError(f"{argument}{label!r} is none of y's classes, such as {labels[:10]}.")
        return codes[label]

    against = None if reference is None else code(reference, "reference=")
    if classes is None:
        classes = labels
    elif isinstance(classes, str) or not isinstance(classes, Iterable):
        classes = [classes]
    named = dict.fromkeys(code(plain(label), "In classes, ") for label in classes)
    if not len(wanted := np.array([k for k in named if k != against])):
        raise ValueError("classes must name at least one class that is not the reference.")
    return Versus(
        outcome.values,
        outcome.labels,
        outcome.kept,
        outcome.dropped,
        wanted=wanted,
        reference=against,
    )


def _one_pass_serves(call: ClassCall) -> bool:
    _, outcome, request, _, study, options = call
    if options.permutes or not (study.subjects is study.covariates is None):
        return False
    if study.strata is not None and np.diff(with_study(outcome, study).bounds).max() == 1:
        return False  # some comparisons may be of pairs
    return all(
        s is None or (isinstance(s, LinearStatistic) and s._all_classes_at_once)
        for s in request.values()
    )


def _are_sums(request: Request, options: Options) -> bool:
    sums = (
        s is None or (isinstance(s, LinearStatistic) and s.stands_alone) for s in request.values()
    )
    return all(sums) and not options.permutes


def _by_subject(call: ClassCall) -> Iterator[Comparison]:
    """One pass serves the classes that are compared within two subjects or more."""
    outcome, study, options = call.outcome, call.study, call.options
    assert study.subjects is not None
    cells = VersusBySubject.of(outcome, study.subjects, outcome.wanted)
    paired = (cells.paired.sum(axis=0) > 1) & (study.strata is study.covariates is None)
    if not paired.any():
        yield from _one_by_one(call)
        return
    others = replace(outcome, wanted=outcome.wanted[~paired])
    cells = cells if paired.all() else replace(cells, wanted=outcome.wanted[paired])
    plan = call.plan(cells.pairs(0))
    job = PairedClassesJob(cells, study, plan, options.refined)
    with Threads(options.n_jobs) as threads:
        fields = collect(call.reading(cells), job, threads, options.progress)
    rest = _one_by_one(call._replace(outcome=others), plan)
    for place, served in zip((paired.cumsum() - 1).tolist(), paired, strict=True):
        if served:
            findings = Findings({name: values[place] for name, values in fields.items()})
            yield Comparison(plan._replace(outcome=cells.pairs(place)), findings, None)
        else:
            yield next(rest)


def _all_at_once(plan: Plan, options: Options) -> Iterator[Comparison]:
    outcome, fields = plan.outcome, run_screening(plan, options).fields
    assert isinstance(outcome, Versus)
    sizes = np.diff(outcome.bounds).reshape(outcome.design.strata, -1)
    others = (
        sizes.sum(axis=1)[:, None] - sizes
        if outcome.reference is None
        else sizes[:, [outcome.reference]]
    )
    meet, blank = (sizes * others).sum(axis=0), np.empty(0)
    for k, *rows in zip(outcome.wanted.tolist(), *fields.values(), strict=True):
        pair = Outcome(blank, outcome.pair(k), dropped=outcome.dropped)
        findings = Findings(dict(zip(fields, rows, strict=True)))
        yield Comparison(plan._replace(outcome=pair), findings, None if meet[k] else _APART)


def _one_by_one(call: ClassCall, tested: Plan | None = None) -> Iterator[Comparison]:
    """It is an error if no class can be tested, unless another one has been."""
    matrix, outcome, _, _, study, options = call
    plans: list[Plan | UntestableDesign] = []
    for k in outcome.wanted.tolist():
        try:
            pair = with_study(complete_pairs(outcome.alone(k), study), study)
            plans.append(call.plan(pair))
        except UntestableDesign as error:
            plans.append(error)
    usable = [plan for plan in plans if isinstance(plan, Plan)]
    if (tested := next(iter(usable), tested)) is None:
        raise plans[0]  # type: ignore[misc]
    columns = matrix.shape[1] - len(matrix.reasons)
    with reporting(options.progress, columns * (1 + len(usable)), "columns") as advance:
        with Threads(options.n_jobs) as threads:
            sides = collect(call.reading(outcome), SidesJob(outcome), threads)
        advance(columns)
        for row, (k, plan) in enumerate(zip(outcome.wanted.tolist(), plans, strict=True)):
            fields = {name: values[row] for name, values in sides.items()}
            if isinstance(plan, Plan):
                findings = run_screening(plan, options._replace(progress=False))
                advance(columns)
                yield Comparison(plan, findings._replace(fields=findings.fields | fields))
            else:
                yield Comparison(
                    tested._replace(outcome=outcome.alone(k)), Findings(fields), str(plan)
                )
