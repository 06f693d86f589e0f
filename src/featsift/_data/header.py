"""The names, positions and kind of some columns of X."""

from typing import Any, Literal, NamedTuple

import numpy as np

from .._kernels.jit import Array

# Booleans are categories, but statistics for numbers read them as 0 and 1.
ColumnKind = Literal["numeric", "categorical", "boolean"]
Names = range | Array


def plain(name: Any) -> Any:
    """A name as it should appear in a message."""
    return name.item() if isinstance(name, np.generic) else name


def pick(names: Names, places: Names) -> Names:
    if isinstance(places, range):
        return names[places.start : places.stop]
    return names.start + places if isinstance(names, range) else names[places]


class Header(NamedTuple):
    """What a block knows beside its values, in the order of `Block`'s arguments."""

    names: Names
    positions: Names
    kind: ColumnKind = "numeric"
    reused: bool = False

    def take(self, columns: Names) -> "Header":
        return Header(pick(self.names, columns), pick(self.positions, columns), *self[2:])
