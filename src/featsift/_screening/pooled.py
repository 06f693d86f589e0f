"""Moderated contrasts with a reference, from one linear model of all classes as in limma."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._data.outcome import Outcome, Versus
from .._data.study import Study, with_study
from ..statistics import ModeratedT, Statistic
from .comparisons import ClassCall, Comparison
from .driver import Findings, run_screening
from .plan import plan_for

_TESTS = "statistic", "strength", "n", "effect", "stderr", "log10_pvalue", "method"
_CONFOUNDED = "The strata or covariates cannot tell the class from the reference."


def _pools(statistic: Statistic | None) -> bool:
    return isinstance(statistic, ModeratedT) and statistic._built_in("measure", "finish")


def pools_classes(call: ClassCall) -> bool:
    several = call.outcome.reference is not None and call.outcome.class_count > 2
    return several and any(_pools(call.request[part.kind]) for part in call.matrix.parts)


def _subjects_as_strata(outcome: Versus, study: Study) -> Study:
    """If subjects appear in several classes. Unlike pairs, they need not appear in all."""
    if study.subjects is None:
        return study
    rows = slice(None) if outcome.kept is None else outcome.kept
    units = study.subjects * outcome.class_count
    units[rows] += outcome.values
    if len(np.unique(units[rows])) == len(np.unique(study.subjects[rows])):
        return study
    return study._replace(strata=study.subjects, subjects=units)


def pooled_contrasts(call: ClassCall, pairs: Iterator[Comparison]) -> Iterator[Comparison]:
    """`pairs` screens each class with the reference alone. It is run only for what the model does
    not give: permutations, other statistics, the rows' own means, and classes in other subjects.
    """
    matrix, outcome, request, alternative, study, options = call
    parts = [part for part in matrix.parts if _pools(request[part.kind])]
    permutes = options.permutes
    suffices = not permutes and study.subjects is None and len(parts) == len(matrix.parts)
    everything = with_study(outcome, _subjects_as_strata(outcome, study))
    plan = plan_for(replace(matrix, parts=parts), everything, request, alternative)
    once = options._replace(permutations=0, adaptive=False, progress=suffices and options.progress)
    fields = run_screening(plan, once).fields
    for row, k in enumerate(outcome.wanted.tolist()):
        contrast = {name: values[row] for name, values in fields.items()}
        tested = ~np.isnan(contrast["statistic"])
        if suffices:
            pair = Outcome(np.empty(0), outcome.pair(k), dropped=outcome.dropped)
            reason = None if tested.any() or everything.design.plain else _CONFOUNDED
            yield Comparison(plan._replace(outcome=pair), Findings(contrast), reason)
            continue
        alone, findings, reason = next(pairs)
        merged = findings.fields | {
            name: np.where(tested, contrast[name], findings.fields.get(name, np.nan))
            for name in _TESTS
        }
        if "ranking_logs" in merged:
            merged["ranking_logs"] = np.where(
                tested, contrast["log10_pvalue"], merged["ranking_logs"]
            )
        yield Comparison(alone, findings._replace(fields=merged), None if tested.any() else reason)
