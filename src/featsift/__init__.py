"""Fast feature screening and selection."""

import importlib
from typing import TYPE_CHECKING, Any

from . import statistics
from ._null.adjustment import adjust
from ._screening.each_class import screen_each_class
from ._screening.each_outcome import screen_each_outcome
from ._screening.result import Screening
from ._screening.score import score
from ._screening.score_func import score_func
from ._screening.screen import screen
from ._warm_up import warm_up

if TYPE_CHECKING:
    from . import models, plot
    from ._evaluation.nested import nested_cv
    from ._evaluation.plsda import PLSDA
    from ._evaluation.redundancy import redundancy
    from ._evaluation.report import Report
    from ._evaluation.resampling import Bootstrap
    from ._selectors.annealing import AnnealingSelector
    from ._selectors.best_first import BestFirstSelector
    from ._selectors.brain_damage import BrainDamageSelector
    from ._selectors.encoder import Encoder
    from ._selectors.exhaustive import ExhaustiveSelector
    from ._selectors.filter import FilterSelector
    from ._selectors.filter_cv import FilterSelectorCV
    from ._selectors.lars import LarsSelector
    from ._selectors.markov_blanket import MarkovBlanketSelector
    from ._selectors.mrmr import MRMRSelector
    from ._selectors.sequential import SequentialSelector

__version__ = "0.1.0"
__all__ = [
    "PLSDA",
    "AnnealingSelector",
    "BestFirstSelector",
    "Bootstrap",
    "BrainDamageSelector",
    "Encoder",
    "ExhaustiveSelector",
    "FilterSelector",
    "FilterSelectorCV",
    "LarsSelector",
    "MRMRSelector",
    "MarkovBlanketSelector",
    "Report",
    "Screening",
    "SequentialSelector",
    "adjust",
    "models",
    "nested_cv",
    "plot",
    "redundancy",
    "score",
    "score_func",
    "screen",
    "screen_each_class",
    "screen_each_outcome",
    "statistics",
    "warm_up",
]

# These need scikit-learn or more of SciPy, which are slow to import, so they load on first use.
_LAZY = {
    "AnnealingSelector": "._selectors.annealing",
    "BestFirstSelector": "._selectors.best_first",
    "Bootstrap": "._evaluation.resampling",
    "BrainDamageSelector": "._selectors.brain_damage",
    "Encoder": "._selectors.encoder",
    "ExhaustiveSelector": "._selectors.exhaustive",
    "FilterSelector": "._selectors.filter",
    "FilterSelectorCV": "._selectors.filter_cv",
    "LarsSelector": "._selectors.lars",
    "MRMRSelector": "._selectors.mrmr",
    "MarkovBlanketSelector": "._selectors.markov_blanket",
    "PLSDA": "._evaluation.plsda",
    "Report": "._evaluation.report",
    "SequentialSelector": "._selectors.sequential",
    "nested_cv": "._evaluation.nested",
    "redundancy": "._evaluation.redundancy",
}


def _load(name: str) -> Any:
    if name in ("models", "plot"):
        return importlib.import_module(f".{name}", __name__)
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name], __name__), name)


if not TYPE_CHECKING:  # a type checker that saw this would accept any name
    __getattr__ = _load


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
