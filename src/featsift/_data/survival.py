"""Read a survival outcome: a record of an event and a time for each row."""

from typing import Any

import numpy as np

from .._kernels.jit import Array
from .labels import Labels, read_labels
from .strays import tidy_labels

SURVIVAL_FORM = (
    "Pass y as a structured array of the event (True or 1 if it happened, False or 0 if censored) "
    "and then the time (a number), such as np.rec.fromarrays([event, time]) or "
    "frame[['event', 'time']].to_records(index=False)."
)
_TIME_TOLERANCE = 2.0**-26  # of the mean time: the root of float64's precision, as in R's survival


def is_survival(y: Any) -> bool:
    return isinstance(y, np.ndarray) and y.dtype.names is not None


def read_survival(y: Array, rows: int) -> tuple[Labels, Array]:
    """The events, and the rank of each row's time; -1 where it is missing.

    The event is the field that holds only 0 and 1. If both do, it is a boolean one, or else one
    that is not called time, or else the first.
    """
    names = y.dtype.names or ()
    if len(names) != 2:
        raise ValueError(f"y has the fields {list(names)}. {SURVIVAL_FORM}")
    fields = {name: read_labels(y[name], f"y's field {name!r}", rows) for name in names}
    event, time = sorted(
        names,
        key=lambda f: (not _is_binary(fields[f]), y.dtype[f].kind != "b", "time" in f.lower()),
    )
    if not _is_binary(fields[event]) or fields[time].levels.dtype.kind not in "iufm":
        held = " and ".join(f"{name!r} holds {_examples(fields[name])}" for name in names)
        raise ValueError(f"y's event must be 0 or 1, its time a number: {held}. {SURVIVAL_FORM}")
    times = tidy_labels(fields[time], f"y's field {time!r}", "numbers")
    return fields[event], np.append(_tied_ranks(times.levels), -1)[times.codes]


def _is_binary(labels: Labels) -> bool:
    levels = labels.levels
    return len(levels) <= 2 and levels.dtype.kind in "biuf" and set(levels.tolist()) <= {0, 1}


def _examples(labels: Labels) -> str:
    """Both ends, as that is where stray values sort."""
    levels = labels.levels
    if len(levels) <= 4:
        return str(levels.tolist())
    return f"{levels.item(0)!r} to {levels.item(-1)!r}"


def _tied_ranks(times: Array) -> Array:
    """Of ascending times. Those that differ by rounding alone tie, as after a subtraction."""
    finite = times[np.isfinite(times)].astype(np.float64)
    if times.dtype.kind != "f" or not (finite % 1).any():  # whole numbers are exact
        return np.arange(len(times))
    return np.append(0, (np.diff(times) > _TIME_TOLERANCE * np.abs(finite).mean()).cumsum())
