"""Warn from deep within a call."""

import warnings
from inspect import currentframe
from traceback import walk_stack


def warn_caller(message: str) -> None:
    """A `UserWarning` that points at the line which called this package, however deep the call."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe())]
    ours = [depth for depth, name in enumerate(modules) if name.startswith(f"{__package__}.")]
    warnings.warn(message, UserWarning, stacklevel=ours[-1] + 2)
