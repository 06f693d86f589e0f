"""Turn the `statistic` argument into one statistic for each kind of column."""

import difflib
from collections.abc import Callable, Mapping
from typing import Any

from .. import statistics
from .._data.blocks import plain
from .._data.outcome import Outcome, OutcomeKind, Reading
from .._data.reader import ColumnKind
from . import Function, Statistic
from ._adjusted import Adjusted
from ._nuisance import check_nuisance
from ._stratified import Stratified
from ._swapped import Swapped
from .logistic import ROWS_PER_STRATUM

StatisticLike = str | Statistic | Callable[..., Any] | Mapping[str, Any]
Request = dict[ColumnKind, Statistic | None]  # None leaves the choice to the types

BY_NAME: dict[str, Statistic] = {
    kind.name: kind()
    for kind in (getattr(statistics, name) for name in statistics.__all__)
    if issubclass(kind, Statistic) and hasattr(kind, "name")
}
_DEFAULTS = {  # for numeric columns, and for the others
    "two classes": ("auc", "chi2"),
    "many classes": ("kruskal", "chi2"),
    "numeric": ("spearman", "kruskal"),
    "survival": ("cox", "cox"),
}
_ADJUSTING = {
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
        if all(_fitted(s, kind, outcome) for kind in kinds if (s := request[kind]))  # type: ignore[arg-type]
    }
    return "auto" if len(readings) != 1 else "numeric" if True in readings else "classes"


def choose(request: Request, kind: ColumnKind, outcome: Outcome, example: Any) -> Statistic:
    """`example` is the name of one column of this kind, for the error."""
    defaults = _DEFAULTS if outcome.covariates is None else _ADJUSTING
    default = defaults[outcome.kind][kind != "numeric"]
    if outcome.covariates is not None and kind != "categorical":
        strata = 1 if outcome.strata is None else outcome.strata.max() + 1
        small = ROWS_PER_STRATUM * strata > len(outcome.values)
        default = {"chi2": "f", "logistic": "t" if small else "logistic"}.get(default, default)
    named = request[kind] or BY_NAME[default]
    if fitted := _fitted(named, kind, outcome.kind):
        fitted = _conditional(
            fitted.for_categories() if kind == "categorical" else fitted, outcome, example
        )
        fitted.prepare(outcome)
        return fitted
    raise _misfit(named, kind, outcome, example)


def _misfit(named: Statistic, kind: ColumnKind, outcome: Outcome, example: Any) -> ValueError:
    reading = f"a {outcome.kind} outcome"
    if outcome.labels is not None:
        listed = ", ".join(map(repr, outcome.labels[:5])) + ", ..." * (len(outcome.labels) > 5)
        reading = f"an outcome of {outcome.kind} ({listed})"
    cure = ' If y is a number, pass outcome="numeric".' * bool(_fitted(named, kind, "numeric"))
    fitting = [name for name, s in BY_NAME.items() if _fitted(s, kind, outcome.kind)]
    if not fitting:
        return ValueError(
            f"No statistic fits the {kind} column {plain(example)!r} with {reading}. Code it as "
            "indicators, drop it, or pass it as strata."
        )
    return ValueError(
        f"{named.name!r} does not fit the {kind} column {plain(example)!r} with {reading}. Use one "
        f"of {fitting}, or 'auto', or a mapping with the keys 'numeric' and 'categorical'.{cure}"
    )


def _conditional(statistic: Statistic, outcome: Outcome, example: Any) -> Statistic:
    """The statistic's counterpart that heeds the strata and the covariates."""
    if outcome.covariates is not None:
        check_nuisance(outcome)
    if statistic.adjusts or (outcome.strata is None and outcome.covariates is None):
        return statistic
    inner = statistic.inner if isinstance(statistic, Swapped) else statistic
    if outcome.covariates is None and inner.summary is not None:
        return Stratified(inner, inner is not statistic)
    if inner.summary == "values":
        return Adjusted(inner, inner is not statistic)
    cannot = f"{statistic.name!r}, for column {plain(example)!r}, cannot"
    if outcome.covariates is None:
        raise ValueError(f"{cannot} compare within strata or paired subjects. Use 'auto'.")
    raise ValueError(
        f"{cannot} adjust for covariates. Use a statistic of means or 'logistic', or pass "
        "categorical covariates as strata."
    )


def _fitted(statistic: Statistic, kind: ColumnKind, outcome: OutcomeKind) -> Statistic | None:
    if outcome in statistic.outcomes and (kind == "boolean" or kind in statistic.columns):
        return statistic
    within_classes = statistic.summary in ("values", "ranks")
    swappable = within_classes and "numeric" not in statistic.outcomes
    return Swapped(statistic) if swappable and kind != "numeric" and outcome == "numeric" else None
