"""Figures of featsift's results. Each draws on `ax`, or on a new figure, and returns the axes.

They need matplotlib, which the ``plot`` extra installs.
"""

from ._genome import manhattan
from ._screening import null, qq, ranking, volcano
from ._selection import correlation, frequency, path, performance, random_subsets

__all__ = [
    "correlation",
    "frequency",
    "manhattan",
    "null",
    "path",
    "performance",
    "qq",
    "random_subsets",
    "ranking",
    "volcano",
]
