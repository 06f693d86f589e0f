"""Which null model serves which outcome and design."""

from .._data.outcome import Outcome
from .._data.outcomes import Outcomes
from .._linear.likelihood import ScoreSums
from .._linear.projection import least_squares
from .._linear.sums import ExchangeableSums, Sums
from .bernoulli import Bernoulli
from .exchangeable import Exchangeable
from .model import NullModel
from .risk_sets import RiskSets
from .scaled_residuals import MatchedResiduals, residual_model

# A logistic model is about as powerful as a linear one from so many rows, and so many more a term.
_LEAST_ROWS, _ROWS_PER_TERM = 25, 10


def suits_logistic(outcome: Outcome) -> bool:
    """Whether there are rows enough to fit the classes' probabilities."""
    terms = (outcome.derived(least_squares).rank - 1) * (outcome.class_count - 1)
    return len(outcome.values) >= _LEAST_ROWS + _ROWS_PER_TERM * terms


def null_model(sums: Sums) -> NullModel:
    outcome = sums.outcome
    if isinstance(sums, ExchangeableSums):
        return Exchangeable()
    if isinstance(outcome, Outcomes):
        return MatchedResiduals(sums.transform.outcome, outcome)
    if isinstance(sums, ScoreSums):
        return outcome.derived(
            RiskSets if outcome.survival or outcome.design.small_strata else Bernoulli
        )
    if outcome.labels is not None and suits_logistic(outcome):
        return outcome.derived(Bernoulli)
    return outcome.derived(residual_model(sums.transform.outcome, True))


def permutation_model(sums: Sums) -> NullModel | None:
    """The model whose draws are permutations, as listed or enumerated ones need."""
    if isinstance(sums, ExchangeableSums):
        return Exchangeable()
    if sums.outcome.survival:
        return None
    return sums.outcome.derived(residual_model(sums.transform.outcome, False))
