"""The statistics that `featsift.screen` knows by name, as objects that can carry options."""

from .._data.blocks import Block
from .._data.outcome import Outcome
from .average_precision import PRAUC
from .base import Measures, Statistic
from .concordance import Kendall
from .correlations import Pearson, Spearman
from .cox import Cox
from .decorrelated import CAR, CAT
from .dependence import MIC, A
from .exact import Fisher, OddsRatio
from .function import Function
from .gam import GAM
from .information import MutualInfo
from .logistic import Logistic
from .means import F, PooledT, WelchT
from .moderated import ModeratedF, ModeratedT
from .ranks import AUC, Kruskal, SignedRank
from .relief import Relief
from .tables import Chi2

__all__ = [
    "AUC",
    "CAR",
    "CAT",
    "GAM",
    "MIC",
    "PRAUC",
    "A",
    "Block",
    "Chi2",
    "Cox",
    "F",
    "Fisher",
    "Function",
    "Kendall",
    "Kruskal",
    "Logistic",
    "Measures",
    "ModeratedF",
    "ModeratedT",
    "MutualInfo",
    "OddsRatio",
    "Outcome",
    "Pearson",
    "PooledT",
    "Relief",
    "SignedRank",
    "Spearman",
    "Statistic",
    "WelchT",
]
