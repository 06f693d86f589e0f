"""Choose how to sum a block, by its transform and the design."""

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome, Versus
from .adjusted import adjusted_sums
from .groups import class_sums, level_sums
from .likelihood import LogisticFit, null_fit
from .pairs import pair_sums
from .products import product_sums
from .sums import Sums
from .tables import table_sums
from .transform import Transform
from .versus import versus_sums


def summarise(block: Block, outcome: Outcome, transform: Transform) -> Sums:
    if isinstance(outcome, Versus):
        return versus_sums(block, outcome, transform)
    if outcome.survival:
        return null_fit(outcome).sums(block, transform)
    design = outcome.design
    if transform.likelihood and not design.plain and not design.small_strata:
        if transform.column == "levels":
            return outcome.derived(LogisticFit).level_sums(block, transform)
        if design.covariates is not None:
            return null_fit(outcome).sums(block, transform)
    if design.covariates is not None:
        return _with_covariates(block, outcome, transform)
    return exchangeable_sums(block, outcome, transform)


def exchangeable_sums(block: Block, outcome: Outcome, transform: Transform) -> Sums:
    if transform.column == "signed ranks":
        return pair_sums(block, outcome, transform)
    if transform.column == "levels":
        return (table_sums if transform.outcome == "levels" else level_sums)(
            block, outcome, transform
        )
    return (class_sums if transform.outcome == "levels" else product_sums)(
        block, outcome, transform
    )


def _with_covariates(block: Block, outcome: Outcome, transform: Transform) -> Sums:
    """In small strata a logistic model is conditional, which is simple only with one case
    in each.
    """
    if (
        transform.likelihood
        and transform.column == "values"
        and np.diff(outcome.bounds)[1::2].max() == 1
    ):
        return null_fit(outcome).sums(block, transform)
    return adjusted_sums(block, outcome, transform._replace(likelihood=False))
