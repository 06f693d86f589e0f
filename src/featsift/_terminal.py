"""Whether anybody sees what is written to standard error."""

import sys


def is_watched() -> bool:
    """True in a terminal or a notebook; False for a log, a pipe or a window with no console."""
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
