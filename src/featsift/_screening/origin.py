"""Where the data of `screen_each_class` came from, for fold changes and for scanpy."""

import math
from numbers import Real
from typing import Any, NamedTuple

from .._data.matrix import is_annotated


class Origin(NamedTuple):
    groupby: str | None  # y's name
    reference: Any
    layer: str | None
    use_raw: bool
    log_base: float | None  # the user's word that X holds logarithms
    recorded_base: float | None  # that of scanpy's `log1p`, which may have served another layer


def read_origin(X: Any, y: Any, reference: Any, layer: str | None, log_base: Any) -> Origin:
    base = float(log_base) if isinstance(log_base, Real) else None
    if log_base is not None and not 1 < (base or 0) < math.inf:
        raise ValueError(f"log_base must be a number above 1, such as 2, not {log_base!r}.")
    name, recorded = y if isinstance(y, str) else getattr(y, "name", None), None
    use_raw = is_annotated(X) and not hasattr(X, "uns")
    if is_annotated(X) and "log1p" in (uns := (X._adata if use_raw else X).uns):
        recorded = float(uns["log1p"].get("base") or math.e)
    groupby = name if isinstance(name, str) else None
    return Origin(groupby, reference, layer, use_raw, base, recorded)
