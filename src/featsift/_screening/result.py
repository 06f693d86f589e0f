"""What `screen` returns."""

import copy
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from .._data.sources import index
from .._kernels.jit import Array
from .._lazy import lazy
from .._null.adjustment import Adjustment, adjust
from .._null.methods import METHODS, UNTESTED
from .._null.textbook import oriented
from .driver import Findings
from .plan import Plan
from .table import Table

if TYPE_CHECKING:
    import pandas as pd

SHOWN = 10
# Shown where there are any.
_EXTRAS = "slope", "slope_stderr", "hazard_ratio", "interval_low", "interval_high"


class Screening:
    """The result of `screen`: arrays in the order of X's columns.

    An untestable column (constant, or with too few rows left) has NaN for its statistic and
    p-values, ranks last and does not count as a test.

    Attributes
    ----------
    feature, test, n : ndarray
        Each column's name or index, the name of its statistic, and the rows that it used.
    reason : ndarray
        Why a column is untested; empty for the others.
    statistic, strength : ndarray
        The signed value, and its size whatever the direction.
    effect, stderr : ndarray
        A signed effect in the user's terms and its standard error; NaN where there is none.
    slope, slope_stderr : ndarray
        Of a numeric outcome on the column, given any strata and covariates, in their own units.
        NaN unless the test is that of a linear model, as for "pearson".
    interval_low, interval_high : ndarray
        95% confidence limits of an odds ratio or a hazard ratio; NaN where there are none.
    hazard_ratio : ndarray
        Per unit of the column, for a survival outcome; otherwise NaN.
    pvalue, log10_pvalue, method : ndarray
        The logarithm stays finite where the p-value underflows. `method` says how each came about.
    pvalue_fdr : ndarray
        `pvalue` adjusted by Benjamini and Hochberg's method.
    pvalue_permutation, pvalue_fwer : ndarray
        Each column's own permutation p-value, and its step-down maxT adjustment. NaN without
        permutations.
    null_max, compared : ndarray
        The greatest statistic under each permutation, and each column's observed one, on the scale
        that maxT compares.
    ranking : ndarray
        Column indices, best first: by p-value, then strength, then (for ranks) the standardised
        difference of means, then position. A score with no formula is placed among other statistics
        by a rough p-value that is not reported.
    outcome, classes, alternative, dropped
        How y was read, in words; its labels (of two, the positive one last); the alternative
        hypothesis; and the number of rows dropped for a missing outcome or design.
    permutations, enumerated, seed
        The number of permutations (if adaptive, the most that any column had), whether those were
        all there are, and their seed.
    """

    def __init__(self, plan: Plan, findings: Findings, untestable: str | None = None) -> None:
        fields, self.enumerated, self.seed = findings
        self._names, self._fields = plan.matrix.names, fields
        self._tests = [(statistic.name, part.columns) for statistic, part in plan.groups]
        self._strength_ranges = {chosen.name: chosen.strength_range for chosen, _ in plan.groups}
        self._reasons, self._untestable = plan.matrix.reasons, untestable
        given = "" if plan.outcome.design.covariates is None else " given the covariates"
        self._lacking = f"is constant{given}, or has too few rows"
        if plan.outcome.survival:
            with np.errstate(over="ignore"):
                fields["hazard_ratio"] = np.exp(self.effect)
        self._extras = [name for name in _EXTRAS if name in fields]
        self.statistic, self.strength = self._optional("statistic"), self._optional("strength")
        self.log10_pvalue = self._optional("log10_pvalue")
        self.null_max = fields.get("null_max", np.empty(0))
        self.outcome, self.classes = plan.outcome.describe(), plan.outcome.labels
        self.alternative, self.dropped = plan.alternative, plan.outcome.dropped
        most = np.fmax.reduce(fields.get("relabellings", np.empty(0)), initial=0)
        self.permutations = len(self.null_max) or int(most)

    def __len__(self) -> int:
        return len(self._names)

    def _optional(self, name: str) -> Array:
        if name not in self._fields:
            self._fields[name] = np.full(len(self), np.nan)
        return self._fields[name]

    @property
    def effect(self) -> Array:
        return self._optional("effect")

    @property
    def stderr(self) -> Array:
        return self._optional("stderr")

    @property
    def slope(self) -> Array:
        return self._optional("slope")

    @property
    def slope_stderr(self) -> Array:
        return self._optional("slope_stderr")

    @property
    def hazard_ratio(self) -> Array:
        return self._optional("hazard_ratio")

    @property
    def interval_low(self) -> Array:
        return self._optional("interval_low")

    @property
    def interval_high(self) -> Array:
        return self._optional("interval_high")

    @property
    def pvalue_permutation(self) -> Array:
        return self._optional("pvalue_permutation")

    @property
    def compared(self) -> Array:
        return self._optional("compared")

    @property
    def pvalue_fwer(self) -> Array:
        return self._optional("pvalue_fwer")

    @lazy
    def n(self) -> Array:
        return np.nan_to_num(self._optional("n")).astype(np.int64)

    @lazy
    def feature(self) -> Array:
        return np.arange(len(self)) if isinstance(self._names, range) else np.asarray(self._names)

    @lazy
    def test(self) -> Array:
        codes = np.full(len(self), -1)
        for code, (_, columns) in enumerate(self._tests):
            codes[index(columns)] = code
        return np.array([*(name for name, _ in self._tests), ""])[codes]

    @lazy
    def method(self) -> Array:
        codes = np.where(np.isnan(self.statistic), UNTESTED, self._optional("method"))
        return np.array(METHODS)[codes.astype(np.intp)]

    @lazy
    def reason(self) -> Array:
        reasons = np.array(["", self._untestable or self._lacking], object)
        reasons = reasons[np.isnan(self.statistic).astype(np.intp)]
        reasons[list(self._reasons)] = list(self._reasons.values())
        return reasons

    @lazy
    def pvalue(self) -> Array:
        with np.errstate(under="ignore"):
            return np.asarray(np.exp(self.log10_pvalue * np.log(10)))

    @lazy
    def pvalue_fdr(self) -> Array:
        return self.adjust("bh")

    def adjust(self, name: Adjustment) -> Array:
        """`pvalue` adjusted by "bh", "by", "holm", "hochberg" or "bonferroni"."""
        return adjust(self.pvalue, name)

    @lazy
    def ranking(self) -> Array:
        against = oriented(self.effect, self.alternative) < 0
        logs = self._fields.get("ranking_logs", self.log10_pvalue)
        keys = [self._fields["tie_break"]] if "tie_break" in self._fields else []
        return np.lexsort((*(np.where(against, key, -key) for key in (*keys, self.strength)), logs))

    def top(self, k: int = SHOWN) -> Table:
        """The `k` best testable columns, best first, as a small table."""
        return self._first(k, self.ranking)

    def _summary(self) -> Table:
        return self.top()

    def _first(self, k: int, columns: Array) -> Table:
        if not isinstance(k, Integral) or k < 0:
            raise ValueError(f"k must be a non-negative integer, not {k!r}.")
        best = columns[~np.isnan(self.statistic[columns])][:k]
        return Table({name: getattr(self, name)[best] for name in self._columns()}, best)

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame with a row for each column of X, in X's order."""
        columns = {name: getattr(self, name) for name in self._columns()}
        return Table(columns, np.arange(len(self))).to_frame()

    def _columns(self) -> list[str]:
        names = "feature test n statistic strength effect stderr"
        tests = ["pvalue", "log10_pvalue", "method", "pvalue_fdr"]
        permuted = ["pvalue_permutation", "pvalue_fwer"] if self.permutations else []
        return [*names.split(), *self._extras, *tests, *permuted, "reason"]

    def _count_untested(self) -> int:
        return int(np.isnan(self.statistic).sum())

    @property
    def _test_names(self) -> list[str]:
        return list(dict.fromkeys(name for name, _ in self._tests))

    def _headline(self) -> str:
        tests = " and ".join(self._test_names)
        notes: list[tuple[Any, str]] = [
            (True, f"Screening of {len(self):,} columns by {tests}: {self.outcome}"),
            (self.alternative != "two-sided", f"alternative {self.alternative!r}"),
            (self.enumerated, f"all {self.permutations:,} permutations"),
            (self.permutations and not self.enumerated, f"{self.permutations:,} permutations"),
            (untested := self._count_untested(), f"{untested:,} untested"),
            (self.dropped, f"{self.dropped:,} rows dropped for a missing outcome or design"),
        ]
        return ", ".join(text for applies, text in notes if applies)

    def _notes(self) -> list[str]:
        rates = {"false discovery rate": self.pvalue_fdr, "family-wise error": self.pvalue_fwer}
        counts = [
            f"{(p <= 0.05).sum():,} at a 5% {rate}"
            for rate, p in rates.items()
            if not np.isnan(p).all()
        ]
        first = sorted(self._reasons.items())[:SHOWN]
        skipped = [f"Untested: {self._names[j]!r} {reason}" for j, reason in first]
        skipped += [f"Untested: {self._untestable}"] * bool(self._untestable)
        return [f"Discoveries: {', '.join(counts)}"] * bool(counts) + skipped

    def __repr__(self) -> str:
        return "\n".join([self._headline(), repr(self._summary()), *self._notes()])

    def _repr_html_(self) -> str:
        return self._summary()._repr_html_(". ".join([self._headline(), *self._notes()]))


def comparable_scores(result: Screening) -> tuple[Array, str]:
    """A score that means the same for every column, of which more is better; and its name."""
    tested = ~np.isnan(result.statistic)
    tests = np.unique(result.test[tested]).tolist()
    if len(tests) > 1 and not np.isnan(result.log10_pvalue[tested]).any():
        return -result.log10_pvalue, "-log10 p"
    against = oriented(result.effect, result.alternative) < 0
    return np.where(against, -result.strength, result.strength), f"strength ({', '.join(tests)})"


def with_fwer_of(result: Screening, other: Screening) -> Screening:
    """A copy with the family-wise p-values of another screening of the same data."""
    combined = copy.copy(result)
    combined._fields = result._fields | {"pvalue_fwer": other.pvalue_fwer}
    return combined
