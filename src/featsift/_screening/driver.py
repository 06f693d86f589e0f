"""The passes over X that a screening takes."""

from typing import Any, Literal, NamedTuple

import numpy as np

from .._data.seeds import read_seed
from .._kernels.jit import Array
from .._null.methods import NONE, PERMUTATION
from .._null.permutation.permutations import read_permutations, relabel
from .._progress import Progress
from .._threads import Threads
from .adaptive import permute_adaptively
from .collectors import check_values, run_blocks
from .job import BlockJob
from .joint import after_first_passes, permute_jointly
from .mixed_ranking import ranking_logs
from .plan import Plan

Method = Literal["auto", "asymptotic"]


class Findings(NamedTuple):
    fields: dict[str, Array]
    enumerated: bool = False
    seed: int | None = None


def check_method(method: Method) -> None:
    if method not in ("auto", "asymptotic"):
        raise ValueError(f"method must be 'auto' or 'asymptotic', not {method!r}.")


def carry_out(
    plan: Plan,
    method: Method,
    permutations: Any,
    random_state: Any,
    n_jobs: int | None,
    progress: Progress,
) -> Findings:
    check_method(method)
    adaptive = isinstance(permutations, str) and permutations == "adaptive"
    permutations = 0 if adaptive else read_permutations(permutations, plan.matrix.rows)
    if np.ndim(permutations) and plan.outcome.merged is not None:
        raise ValueError(
            "With subjects, whole subjects are permuted. Pass a number of permutations."
        )
    permuting = bool(np.ndim(permutations) or permutations)
    seed = read_seed(random_state) if permuting or adaptive or random_state is not None else 0
    joint = [statistic.name for statistic, _ in plan.groups if statistic.joint]
    if joint and adaptive:
        raise ValueError(
            f"{joint[0]!r} scores all columns together, so none can stop early. "
            "Pass a number of permutations."
        )
    with Threads(n_jobs) as threads:
        relabellings = None
        if permuting:
            check_values(plan, threads)
            relabellings = relabel(permutations, plan.outcome, seed, threads.map)
        job = BlockJob(
            plan.outcome, plan.alternative, None if joint else relabellings, method == "auto"
        )
        told = after_first_passes(plan, threads)
        fields = run_blocks(
            told, job, threads, False if adaptive or (joint and permuting) else progress
        )
        if adaptive:
            permute_adaptively(told, job, fields, seed, threads, progress)
        elif joint and relabellings is not None:
            permute_jointly(plan, told, relabellings, fields, threads, progress)
        mixed = len({statistic.name for statistic, _ in plan.groups}) > 1
        lacking = (fields["method"] == NONE) & ~np.isnan(fields["statistic"]) if mixed else None
        if permuting or adaptive:
            _use_permutation_pvalues(fields)
        if lacking is not None and lacking.any():
            fields["ranking_logs"] = ranking_logs(plan, fields, lacking, threads)
    if relabellings is None:
        return Findings(fields, seed=seed if adaptive else None)
    return Findings(fields, relabellings.enumerated, relabellings.seed)


def _use_permutation_pvalues(fields: dict[str, Array]) -> None:
    """For the columns whose statistic has no formula."""
    pvalues = fields["pvalue_permutation"]
    if "method" in fields and (lacking := fields["method"] == NONE).any():
        logs = fields.setdefault("log10_pvalue", np.full(len(pvalues), np.nan))
        logs[lacking], fields["method"][lacking] = np.log10(pvalues[lacking]), PERMUTATION
