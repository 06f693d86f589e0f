"""Choose how to sum a block, by its transform and the design."""

from .._data.blocks import Block
from .._data.outcome import Outcome, Versus
from .._data.outcomes import Outcomes
from .adjusted import adjusted_sums
from .groups import class_sums
from .levels import level_sums
from .likelihood import ConditionalFit, LogisticFit, null_fit
from .matched import matched_sums
from .pairs import pair_sums
from .products import product_sums
from .sums import Sums
from .tables import table_sums
from .transform import Transform
from .versus import versus_sums


def summarise(block: Block, outcome: Outcome, transform: Transform) -> Sums:
    if isinstance(outcome, Versus):
        return versus_sums(block, outcome, transform)
    if isinstance(outcome, Outcomes):
        return matched_sums(block, outcome, transform)
    if outcome.survival:
        return null_fit(outcome).sums(block, transform)
    design = outcome.design
    if transform.likelihood and not design.plain:
        if transform.column == "levels" and not design.small_strata:
            return outcome.derived(LogisticFit).level_sums(block, transform)
        if transform.column == "levels" and design.covariates is not None:
            return outcome.derived(ConditionalFit).level_sums(block, transform)
        if design.covariates is not None:
            return null_fit(outcome).sums(block, transform)
    if design.covariates is not None:
        return adjusted_sums(block, outcome, transform)
    return exchangeable_sums(block, outcome, transform)


def exchangeable_sums(block: Block, outcome: Outcome, transform: Transform) -> Sums:
    if transform.column == "signed ranks":
        return pair_sums(block, outcome, transform)
    if transform.column == "levels":
        if transform.outcome == "levels":
            return table_sums(block, outcome, transform)
        return level_sums(block, outcome, transform)
    if transform.outcome == "levels":
        return class_sums(block, outcome, transform)
    return product_sums(block, outcome, transform)
