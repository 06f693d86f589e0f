"""The passes over X that a screening takes."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.seeds import read_seed
from .._kernels.jit import Array
from .._null.methods import NONE, PERMUTATION
from .._null.permutation.arrangements import read_permutations
from .._null.permutation.draws import Draws
from .._progress import Progress
from .._threads import Threads
from ..statistics import Statistic
from .adaptive import permute_adaptively
from .collectors import collect
from .counter import Permuting
from .executor import Worker, map_blocks
from .job import ScreeningJob
from .joint import after_first_passes, permute_jointly
from .mixed_ranking import ranking_logs
from .plan import Plan

Method = Literal["auto", "asymptotic"]
Permutations = int | Literal["adaptive"] | Array
_FAMILY_LEVEL = 0.05  # over the columns, it is the level at which maxT equalises their nulls


class Options(NamedTuple):
    refined: bool  # whether the method is "auto"
    permutations: int | Array
    adaptive: bool
    seed: int
    n_jobs: int | None
    progress: Progress

    @property
    def draws(self) -> bool:
        """Whether there is a fixed number of permutations."""
        return bool(np.ndim(self.permutations) or self.permutations)

    @property
    def permutes(self) -> bool:
        return self.draws or self.adaptive


class Findings(NamedTuple):
    fields: dict[str, Array]
    enumerated: bool = False
    seed: int | None = None


def read_options(
    rows: int,
    method: Method,
    permutations: Any,
    random_state: Any,
    n_jobs: int | None,
    progress: Progress,
) -> Options:
    if method not in ("auto", "asymptotic"):
        raise ValueError(f"method must be 'auto' or 'asymptotic', not {method!r}.")
    adaptive = isinstance(permutations, str) and permutations == "adaptive"
    permutations = 0 if adaptive else read_permutations(permutations, rows)
    options = Options(method == "auto", permutations, adaptive, 0, n_jobs, progress)
    random = options.permutes or random_state is not None
    return options._replace(seed=read_seed(random_state)) if random else options


def run_screening(plan: Plan, options: Options) -> Findings:
    joint = [statistic.name for statistic, _ in plan.groups if statistic.joint]
    if joint and options.adaptive:
        raise ValueError(
            f"{joint[0]!r} scores all columns together, so none can stop early. "
            "Pass a number of permutations."
        )
    with Threads(options.n_jobs) as threads:
        permuting = _start_permuting(plan, options, threads) if options.draws else None
        fitted_plan = balanced_plan = after_first_passes(plan, threads)
        if plan.outcome.design.subjects is not None:
            balanced_plan = after_first_passes(plan, threads, balanced=True)
        refitted = {
            part.kind: other
            for (statistic, part), (other, _) in zip(
                fitted_plan.groups, balanced_plan.groups, strict=True
            )
            if other is not statistic
        }
        job = ScreeningJob(
            plan.outcome, plan.alternative, options.refined, None if joint else permuting, refitted
        )
        more_passes = options.adaptive or (joint and options.draws)
        fields = collect(fitted_plan, job, threads, False if more_passes else options.progress)
        if options.adaptive:
            permute_adaptively(fitted_plan, job, fields, options.seed, threads, options.progress)
        elif joint and permuting is not None:
            permute_jointly(plan, balanced_plan, permuting, fields, threads, options.progress)
        _complete_scores_without_formula(plan, fields, threads)
    if permuting is None:
        return Findings(fields, seed=options.seed if options.adaptive else None)
    return Findings(fields, permuting.draws.enumerated, permuting.draws.seed)


def _start_permuting(plan: Plan, options: Options, threads: Threads) -> Permuting:
    """A quick pass finds bad values before long work does. On disk it would not be quick."""
    draws = Draws(options.permutations, plan.outcome, options.seed, math.prod(plan.matrix.shape))

    def check(statistic: Statistic, block: Block, _: Worker) -> None:
        statistic.check(block, plan.outcome)

    if all(part.source.in_memory for _, part in plan.groups):
        list(map_blocks(plan, check, threads))
        draws.prepare(threads.map)
    level = _FAMILY_LEVEL / 10 ** round(math.log10(plan.matrix.shape[1]))
    return Permuting(draws, level=level if options.refined else None, mixed=plan.mixed)


def _complete_scores_without_formula(
    plan: Plan, fields: dict[str, Array], threads: Threads
) -> None:
    """They get the permutation p-values if there are any, and a place among other statistics."""
    permuted = "pvalue_permutation" in fields
    if not (permuted or plan.mixed):
        return
    if not (lacking := fields.get("method", np.empty(0)) == NONE).any():
        return
    if permuted:
        logs = fields.setdefault("log10_pvalue", np.full(len(lacking), np.nan))
        logs[lacking] = np.log10(fields["pvalue_permutation"][lacking])
        fields["method"][lacking] = PERMUTATION
    if plan.mixed and (lacking := lacking & ~np.isnan(fields["statistic"])).any():
        fields["ranking_logs"] = ranking_logs(plan, fields, lacking, threads)
