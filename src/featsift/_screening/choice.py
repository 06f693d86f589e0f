"""Turn the `statistic` argument into one statistic for each kind of column."""

import difflib
from collections.abc import Callable, Mapping
from typing import Any, Literal

from .. import statistics
from .._data.header import ColumnKind, plain
from .._data.outcome import Outcome, OutcomeKind, Reading
from .._linear.pairs import is_paired
from .._linear.projection import check_room
from .._null.choice import suits_logistic
from ..statistics import Function, Statistic

# The keys of BY_NAME again, because type checkers do not run code.
StatisticName = Literal[
    "auto",
    "a",
    "auc",
    "car",
    "cat",
    "chi2",
    "cox",
    "f",
    "fisher",
    "gam",
    "kendall",
    "kruskal",
    "logistic",
    "mic",
    "moderated_f",
    "moderated_t",
    "mutual_info",
    "odds_ratio",
    "pearson",
    "pooled_t",
    "pr_auc",
    "relief",
    "signed_rank",
    "spearman",
    "t",
]
_OneStatistic = StatisticName | Statistic | Callable[..., Any]
StatisticLike = _OneStatistic | Mapping[Literal["numeric", "categorical"], _OneStatistic]
Request = dict[ColumnKind, Statistic | None]  # None leaves the choice to the types

BY_NAME: dict[str, Statistic] = {
    kind.name: kind()
    for kind in (getattr(statistics, name) for name in statistics.__all__)
    if issubclass(kind, Statistic) and hasattr(kind, "name")
}
_DEFAULTS: dict[OutcomeKind, tuple[str, str]] = {  # for numeric columns, and for the others
    "two classes": ("auc", "chi2"),
    "many classes": ("kruskal", "chi2"),
    "numeric": ("spearman", "kruskal"),
    "survival": ("cox", "cox"),
}
_ADJUSTING: dict[OutcomeKind, tuple[str, str]] = {  # the same with covariates
    "two classes": ("logistic", "logistic"),
    "many classes": ("f", "chi2"),
    "numeric": ("pearson", "f"),
    "survival": ("cox", "cox"),
}


def read_request(statistic: StatisticLike) -> Request:
    if not isinstance(statistic, Mapping):
        return dict.fromkeys(("numeric", "categorical", "boolean"), _look_up(statistic))
    if not set(statistic) <= {"numeric", "categorical"}:
        raise ValueError(
            "A mapping of statistics takes the keys 'numeric' and 'categorical', "
            f"not {list(statistic)}."
        )
    numeric, categorical = (_look_up(statistic.get(k, "auto")) for k in ("numeric", "categorical"))
    return {"numeric": numeric, "categorical": categorical, "boolean": categorical}


def _look_up(statistic: Any) -> Statistic | None:
    if isinstance(statistic, Statistic):
        return statistic
    if isinstance(statistic, type) and issubclass(statistic, Statistic):
        return statistic()
    if callable(statistic):
        return Function(statistic)
    if isinstance(statistic, str) and (statistic == "auto" or statistic in BY_NAME):
        return BY_NAME.get(statistic)
    close = difflib.get_close_matches(str(statistic).lower(), BY_NAME, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise ValueError(f"Unknown statistic {statistic!r}.{hint} The names are {['auto', *BY_NAME]}.")


def implied_reading(request: Request, kinds: list[ColumnKind]) -> Reading:
    """How y has to be read for the named statistics to apply."""
    readings = {
        outcome == "numeric"
        for outcome in _DEFAULTS
        if all(s._fits(kind, outcome) for kind in kinds if (s := request[kind]))
    }
    return "auto" if len(readings) != 1 else "numeric" if True in readings else "classes"


def choose(request: Request, kind: ColumnKind, outcome: Outcome, example: Any) -> Statistic:
    """`example` is the name of one column of this kind, for the error."""
    design = outcome.design
    if design.covariates is not None:
        check_room(outcome)
    named = request[kind] or BY_NAME[_default(kind, outcome)]
    if not named._fits(kind, outcome.kind):
        raise _misfit(named, kind, outcome, example)
    if not (named.adjusts or design.plain):
        task = (
            "compare within strata or paired subjects"
            if design.covariates is None
            else "adjust for covariates"
        )
        raise ValueError(
            f"{named.name!r}, for column {plain(example)!r}, cannot {task}. Use 'auto'."
        )
    chosen = named.for_categories() if kind == "categorical" else named
    chosen.prepare(outcome)
    return chosen


def _default(kind: ColumnKind, outcome: Outcome) -> str:
    if outcome.design.covariates is None:
        if kind == "numeric" and is_paired(outcome):
            return "signed_rank"
        return _DEFAULTS[outcome.kind][kind != "numeric"]
    if outcome.kind == "two classes" and not suits_logistic(outcome):
        return "chi2" if kind == "categorical" else "t" if is_paired(outcome) else "pooled_t"
    levels = kind == "categorical" or (kind == "boolean" and outcome.labels is None)
    return _ADJUSTING[outcome.kind][levels]


def _misfit(named: Statistic, kind: ColumnKind, outcome: Outcome, example: Any) -> ValueError:
    reading = f"a {outcome.kind} outcome"
    if outcome.labels is not None:
        listed = ", ".join(map(repr, outcome.labels[:5])) + ", ..." * (len(outcome.labels) > 5)
        reading = f"an outcome of {outcome.kind} ({listed})"
    cure = ' If y is a number, pass outcome="numeric".' * named._fits(kind, "numeric")
    fitting = [name for name, s in BY_NAME.items() if s._fits(kind, outcome.kind)]
    if not fitting:
        return ValueError(
            f"No statistic fits the {kind} column {plain(example)!r} with {reading}. Code it as "
            "indicators, drop it, or pass it as strata."
        )
    return ValueError(
        f"{named.name!r} does not fit the {kind} column {plain(example)!r} with {reading}. Use one "
        f"of {fitting}, or 'auto', or a mapping with the keys 'numeric' and 'categorical'.{cure}"
    )
