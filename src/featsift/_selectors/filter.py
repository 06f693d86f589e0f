"""Keep the columns that a screening puts first."""

import copy
import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np

from .._data.missing_codes import decode_missing
from .._data.outcome import Reading
from .._kernels.jit import Array
from .._null.textbook import Alternative, oriented
from .._progress import Progress
from .._screening.choice import StatisticLike, read_request
from .._screening.driver import Method, Permutations
from .._screening.result import Screening, comparable_scores, with_fwer_of
from .._screening.screen import screen
from .base import Selector

_TIE = 1e-9  # a value this close to a limit, relatively, is on it
_EXCEEDANCES = 200  # relabellings expected beyond the critical value: it is then known to 7%
LIMITS = ("k", "threshold")  # the rules that do not change what is screened
_RULES = (*LIMITS, "fdr", "fwer")
_DEFAULT_FDR = 0.05  # where no rule is given


class FilterSelector(Selector):
    """Select columns by a univariate statistic.

    A column is kept if it meets every rule that is given. With none, ``fdr=0.05`` applies.
    Untestable columns are never kept.

    Parameters
    ----------
    statistic : str, Statistic or mapping
        As in `screen`.
    k : int, float or "all", optional
        Keep at most this many, in the order of `Screening.ranking`. A float up to 1 is a share of
        X's columns, rounded down but to no less than one.
    threshold : float, optional
        The least `Screening.strength` to keep, in the direction of a one-sided `alternative`.
    fdr : float, optional
        The false discovery rate to control, by Benjamini and Hochberg's method.
    fwer : float, optional
        The family-wise error rate to control, by step-down maxT.
    permutations : int or array, optional
        By default none, or ``200 / fwer`` of them when `fwer` is given. For `fdr`, a statistic
        with no formula gets adaptive ones.
    categorical, outcome, positive, missing, layer, alternative, method, random_state, n_jobs
        As in `screen`. `transform` puts NaN in place of the code `missing`.

    Attributes
    ----------
    screening_ : Screening
    scores_ : ndarray
        Greater is better: `Screening.strength`, or -log10 p if the columns' statistics differ. A
        strength that goes against a one-sided `alternative` is negated. NaN if untestable.
    pvalues_ : ndarray
        `Screening.pvalue`, not adjusted.
    support_ : boolean ndarray

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from featsift import FilterSelector
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> FilterSelector("auc", k=3).fit(X, y).get_support(indices=True)
    array([20, 22, 23])
    """

    __metadata_request__fit: ClassVar = {"strata": True, "subjects": True, "covariates": True}

    def __init__(
        self,
        statistic: StatisticLike = "auto",
        *,
        k: float | Literal["all"] | None = None,
        threshold: float | None = None,
        fdr: float | None = None,
        fwer: float | None = None,
        permutations: Permutations | None = None,
        categorical: Sequence[Any] | None = None,
        outcome: Reading = "auto",
        positive: Any = None,
        missing: float | None = None,
        layer: str | None = None,
        alternative: Alternative = "two-sided",
        method: Method = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
        progress: Progress = None,
    ) -> None:
        self.statistic = statistic
        self.k = k
        self.threshold = threshold
        self.fdr = fdr
        self.fwer = fwer
        self.permutations = permutations
        self.categorical = categorical
        self.outcome = outcome
        self.positive = positive
        self.missing = missing
        self.layer = layer
        self.alternative = alternative
        self.method = method
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(
        self, X: Any, y: Any, strata: Any = None, subjects: Any = None, covariates: Any = None
    ) -> Self:
        """Screen X against y, and apply the rules. The other arguments are those of `screen`."""
        self._check_rules()
        options: dict[str, Any] = {
            k: v for k, v in self.get_params(deep=False).items() if k not in _RULES
        }
        options["permutations"] = self._permutations()
        options |= {"strata": strata, "subjects": subjects, "covariates": covariates}
        self.screening_ = screen(X, y, **options)
        by_fdr = self._fdr() is not None and self.permutations is None
        if by_fdr and np.isin(self.screening_.method, ["none", "permutation"]).any():
            options["permutations"] = "adaptive"
            self.screening_ = with_fwer_of(screen(X, y, **options), self.screening_)
        self._remember(X)
        return self._apply_rules()

    @property
    def scores_(self) -> Array:
        return comparable_scores(self.screening_)[0]

    @property
    def pvalues_(self) -> Array:
        return self.screening_.pvalue

    def _selected(self, X: Any) -> Any:
        """Whatever comes next would take the code for missing values for a number."""
        kept = super()._selected(X)
        return kept if self.missing is None else decode_missing(kept, self.missing, self.layer)

    def _apply_rules(self) -> Self:
        self._keep(self.passing(self.screening_), "See screening_, or keep the best few with k.")
        return self

    def _fdr(self) -> float | None:
        return _DEFAULT_FDR if all(getattr(self, rule) is None for rule in _RULES) else self.fdr

    def _check_rules(self) -> None:
        joint = [s for s in read_request(self.statistic).values() if s and s.joint]
        if joint and (self.fwer is not None or (self._fdr() is not None and joint[0].global_null)):
            raise ValueError(
                f"A column's {joint[0].name!r} score depends on the others, so permutations test "
                "only whether any column matters. Select by k or threshold."
            )
        if self.k is not None:
            count_of(self.k, 1)
        threshold = self.threshold
        if threshold is not None and not (isinstance(threshold, Real) and threshold == threshold):
            raise ValueError(f"threshold must be a number, not {threshold!r}.")
        for name, rate in (("fdr", self.fdr), ("fwer", self.fwer)):
            if rate is not None and not (isinstance(rate, Real) and 0 < rate <= 1):
                raise ValueError(f"{name} must be a rate above 0 and at most 1, not {rate!r}.")

    def _permutations(self) -> int | str | Array:
        given = self.permutations
        if self.fwer is None:
            return 0 if given is None else given
        if given is None:
            return math.ceil(_EXCEEDANCES / self.fwer)
        if isinstance(given, str):
            raise ValueError("Adaptive permutations give no family-wise error. Leave them out.")
        count = len(given) if isinstance(given, np.ndarray | list) else given
        if isinstance(count, Real) and (count + 1) * self.fwer * (1 + _TIE) < 1:
            raise ValueError(
                f"With {count} permutations no p-value can be as small as fwer={self.fwer}. "
                "Leave permutations out, and enough are drawn."
            )
        return given

    def passing(self, result: Screening) -> Array:
        """Which columns of a screening meet the rules."""
        keep: Array = ~np.isnan(result.statistic)
        if self.threshold is not None:
            tests = np.unique(result.test[keep]).tolist()
            if len(tests) > 1:
                raise ValueError(
                    f"One threshold cannot apply to the different statistics {tests}. "
                    "Use k, fdr or fwer, which share one scale."
                )
            keep &= result.strength >= self.threshold * (1 - math.copysign(_TIE, self.threshold))
            if self.alternative != "two-sided":
                keep &= ~(oriented(result.effect, self.alternative) < 0)
        if (fdr := self._fdr()) is not None:
            if (result.method == "none").any():
                raise ValueError(
                    "fdr needs permutations for this statistic. Leave that argument out."
                )
            keep &= result.pvalue_fdr <= fdr * (1 + _TIE)
        if self.fwer is not None:
            keep &= result.pvalue_fwer <= self.fwer * (1 + _TIE)
        if self.k is not None:
            keep[result.ranking[keep[result.ranking]][count_of(self.k, len(keep)) :]] = False
        return keep


def count_of(k: Any, columns: int) -> int:
    """How many of so many columns a `k` stands for."""
    if isinstance(k, str) and k == "all":
        return columns
    if isinstance(k, Integral) and not isinstance(k, bool) and int(k) > 0:
        return int(k)
    if isinstance(k, float | np.floating) and 0 < k <= 1:
        return max(int(k * columns * (1 + _TIE)), 1)
    raise ValueError(
        f"k must be a positive integer, a fraction above 0 and at most 1, or 'all', not {k!r}."
    )


def with_limits(fitted: FilterSelector, k: Any, threshold: float | None) -> FilterSelector:
    """A copy with other limits, which need no new screening."""
    other = copy.copy(fitted).set_params(k=k, threshold=threshold)
    other._check_rules()
    return other._apply_rules()
