"""Check a call's arguments, and decide which statistic scores which columns."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, get_args

import numpy as np

from .._data.frames import Part
from .._data.header import plain
from .._data.matrix import Matrix
from .._data.outcome import Outcome, Reading, read_outcome
from .._data.sources import as_columns
from .._data.study import NO_STUDY, Study, with_study
from .._data.survival import SURVIVAL_FORM, is_survival
from .._kernels.jit import Array
from .._null.permutation.arrangements import log_arrangements
from .._null.textbook import Alternative
from .._threads import limit_blas
from .._warnings import warn_caller
from ..statistics import Statistic
from ..statistics.linear import LinearStatistic
from .choice import Request, StatisticLike, choose, implied_reading, read_request

_POWERLESS = 0.0501  # the usual level, with room for the rounding of exactly 1 in 20


class Plan(NamedTuple):
    matrix: Matrix
    outcome: Outcome
    groups: list[tuple[Statistic, Part]]
    alternative: Alternative

    @property
    def mixed(self) -> bool:
        return len({statistic.name for statistic, _ in self.groups}) > 1

    def only(self, wanted: Array) -> "Plan":
        """The plan for the columns that a mask marks."""
        groups, places = [], np.flatnonzero(wanted)
        for statistic, part in self.groups:
            if len(columns := np.intersect1d(part.columns, places, assume_unique=True)):
                groups.append((statistic, part._replace(columns=as_columns(columns))))
        return self._replace(groups=groups)


def checked_request(matrix: Matrix, statistic: StatisticLike, alternative: Alternative) -> Request:
    if alternative not in get_args(Alternative):
        raise ValueError(
            f"alternative must be one of {get_args(Alternative)}, not {alternative!r}."
        )
    request = read_request(statistic)
    if request["numeric"] and not isinstance(statistic, Mapping) and matrix.unreadable():
        column, reason = min(matrix.unreadable().items())
        raise ValueError(
            f"Column {plain(matrix.names[column])!r} {reason}. Drop it, or use statistic='auto', "
            "which skips such columns."
        )
    return request


def make_plan(
    matrix: Matrix,
    y: Any,
    statistic: StatisticLike,
    reading: Reading,
    positive: Any,
    alternative: Alternative = "two-sided",
    study: Study = NO_STUDY,
) -> Plan:
    request = checked_request(matrix, statistic, alternative)
    if getattr(request["numeric"], "outcomes", None) == ("survival",) and not is_survival(y):
        raise ValueError(f"This statistic needs a survival outcome. {SURVIVAL_FORM}")
    implied = implied_reading(request, [part.kind for part in matrix.parts])
    one_sided = alternative != "two-sided"
    directed = one_sided or any(s.directed for s in request.values() if s)
    outcome = read_outcome(
        y, matrix.rows, reading, positive, directed, implied, study.usable, study.subjects
    )
    return plan_for(matrix, with_study(outcome, study), request, alternative)


@limit_blas(1)  # the null models are thin, and the threads that BLAS woke would spin on afterwards
def plan_for(matrix: Matrix, outcome: Outcome, request: Request, alternative: Alternative) -> Plan:
    groups = [
        (choose(request, part.kind, outcome, matrix.names[part.columns[0]]), part)
        for part in matrix.parts
    ]
    for chosen, _ in groups:
        if alternative != "two-sided" and (not chosen.signed or outcome.kind == "many classes"):
            raise ValueError(
                f"{chosen.name!r} has no direction, so alternative={alternative!r} cannot apply. "
                "Use 'two-sided', or a signed statistic such as 'auc'."
            )
    return Plan(matrix, outcome, groups, alternative)


def warn_if_powerless(plan: Plan) -> None:
    """If ranks have too few arrangements for any p-value to be significant."""
    for statistic, part in plan.groups if plan.outcome.design.covariates is None else ():
        if (
            part.kind == "numeric"
            and isinstance(statistic, LinearStatistic)
            and "ranks" in statistic.transform.column
        ):
            sides = 2 if plan.alternative == "two-sided" else 1
            least = sides * math.exp(-log_arrangements(plan.outcome))
            if least > _POWERLESS:
                warn_caller(
                    f"With so few rows {statistic.name!r} can hardly give a p-value below "
                    f"{min(least, 1):.2g}, whatever the effect. 'moderated_t' can, as it learns "
                    "from all columns how much they vary."
                )
            return
