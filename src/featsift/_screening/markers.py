"""What `screen_each_class` returns."""

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtri_exp

from .._extras import import_extra
from .._kernels.jit import Array
from .._lazy import lazy
from .comparisons import Comparison
from .origin import Origin
from .result import SHOWN, Screening
from .table import Table

if TYPE_CHECKING:
    import pandas as pd

_SIDES = ("mean_in", "mean_out", "nonzero_in", "nonzero_out")
_FLOOR = 1e-9  # what scanpy adds to both sides of a fold change, to keep it finite
_LARGEST_LOG = 40  # no count has a greater logarithm, even to base 2
_SCANPY_METHODS = {"auc": "wilcoxon", "t": "t-test"}


class ClassScreening(Screening):
    """A `Screening` of one class, which is the positive one.

    `ranking` and `top` go by the p-value, whatever the direction. `raised` lists the markers.

    Attributes
    ----------
    z : ndarray
        The normal deviate that has the column's p-value; positive if the class has more of it.
    log_fold_change : ndarray
        To base 2. For X = log(1 + count) it is scanpy's, for counts it is that of the means, and
        for `moderated_t` it is limma's. Otherwise it is NaN if X has negative means.
    mean_in, mean_out, nonzero_in, nonzero_out : ndarray
        The mean and the share of non-zero values, in the class and in what it is compared with.
    """

    def __init__(self, comparison: Comparison, origin: Origin) -> None:
        super().__init__(*comparison)
        self._origin = origin

    @property
    def mean_in(self) -> Array:
        return self._optional("mean_in")

    @property
    def mean_out(self) -> Array:
        return self._optional("mean_out")

    @property
    def nonzero_in(self) -> Array:
        return self._optional("nonzero_in")

    @property
    def nonzero_out(self) -> Array:
        return self._optional("nonzero_out")

    @lazy
    def _signs(self) -> Array:
        """Of the effect, or of the difference of means where a statistic has none."""
        return np.sign(np.where(np.isnan(self.effect), self.mean_in - self.mean_out, self.effect))

    @lazy
    def z(self) -> Array:
        log_p = np.minimum(self.log10_pvalue * math.log(10), 0)
        if self.alternative == "two-sided":
            return np.asarray(self._signs * np.abs(ndtri_exp(log_p - math.log(2))))
        return np.asarray(ndtri_exp(log_p) * (1 if self.alternative == "less" else -1))

    @property
    def log_fold_change(self) -> Array:
        return self._fold_changes[0]

    @lazy
    def _fold_changes(self) -> tuple[Array, str]:
        """And how they read X, in words."""
        means, origin = np.array([self.mean_in, self.mean_out]), self._origin
        base = origin.log_base or origin.recorded_base
        counts = not (self._optional("fractional") == 1).any() or (means > _LARGEST_LOG).any()
        logged = origin.log_base is not None or not counts
        if logged and self._test_names == ["moderated_t"]:
            return self.effect * math.log2(base or 2), f"X is read as {_log_name(base or 2)}"
        if (means < 0).any():
            return np.full(len(self), np.nan), "none, as X has negative means. Is it scaled?"
        with np.errstate(all="ignore"):
            sizes = (np.expm1(means * math.log(base or math.e)) if logged else means) + _FLOOR
            reading = f"{_log_name(base or math.e)}(1 + count)" if logged else "counts"
            return np.log2(sizes[0] / sizes[1]), f"X is read as {reading}"

    def raised(self, k: int = SHOWN) -> Table:
        """The `k` best of the columns that the class has more of: its markers."""
        return self._first(k, self.ranking[self._signs[self.ranking] > 0])

    def lowered(self, k: int = SHOWN) -> Table:
        """The `k` best of the columns that it has less of."""
        return self._first(k, self.ranking[self._signs[self.ranking] < 0])

    def _from_raised_to_lowered(self) -> Array:
        """All columns, with the untested ones in the middle."""
        signs = np.where(np.isnan(self.statistic), 0, np.nan_to_num(self._signs))[self.ranking]
        parts = [self.ranking[signs == sign] for sign in (1, 0, -1)]
        return np.concatenate([*parts[:2], parts[2][::-1]])

    def _summary(self) -> Table:
        lowered = self.lowered(SHOWN // 2).index
        return self._first(len(self), np.append(self.raised().index, lowered))

    def _columns(self) -> list[str]:
        return [*super()._columns(), "z", "log_fold_change", *_SIDES]

    def _notes(self) -> list[str]:
        return [*super()._notes(), f"Fold changes: {self._fold_changes[1]}"]


def _log_name(base: float) -> str:
    return "log" if base == math.e else f"log{base:g}"


class EachClass(Mapping[Any, ClassScreening]):
    """A mapping from each class to its screening. P-values are adjusted within a class."""

    def __init__(self, comparisons: dict[Any, Comparison], origin: Origin) -> None:
        self._results = {key: ClassScreening(found, origin) for key, found in comparisons.items()}
        self._origin = origin

    def __getitem__(self, label: Any) -> ClassScreening:
        return self._results[label]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def to_frame(self) -> "pd.DataFrame":
        """One long pandas frame, whose first column is "class"."""
        frames = [result.to_frame() for result in self.values()]
        frame = import_extra("pandas", "pandas").concat(frames, ignore_index=True)
        frame.insert(0, "class", np.repeat(list(self), len(frames[0])))
        return frame

    def to_scanpy(self) -> dict[str, Any]:
        """What scanpy keeps in ``adata.uns["rank_genes_groups"]``, for its tables and plots.

        Genes run from the most raised to the most lowered, and their scores are `z`. As in scanpy,
        an untested gene has a score of 0 and a p-value of 1.
        """
        groups, results, origin = [str(label) for label in self], [*self.values()], self._origin
        genes, test = results[0].feature.astype(str).astype(object), results[0]._test_names[0]
        orders = np.array([result._from_raised_to_lowered() for result in results])
        lacking = np.isnan([result.statistic for result in results])

        def records(name: str, dtype: type, untested: float | None = None) -> Array:
            found: Array = np.array([getattr(result, name) for result in results], dtype)
            if untested is not None:
                found[lacking] = untested
            return _records(groups, np.take_along_axis(found, orders, axis=1))

        def shares(name: str) -> "pd.DataFrame":
            values = np.transpose([getattr(result, name) for result in results])
            return import_extra("pandas", "pandas").DataFrame(values, genes, groups)

        return {
            "params": {
                "groupby": origin.groupby,
                "reference": "rest" if origin.reference is None else str(origin.reference),
                "method": _SCANPY_METHODS.get(test, test),
                "use_raw": origin.use_raw,
                "layer": origin.layer,
                "corr_method": "benjamini-hochberg",
            },
            "names": _records(groups, genes[orders]),
            "scores": records("z", np.float32, 0),
            "logfoldchanges": records("log_fold_change", np.float32),
            "pvals": records("pvalue", np.float64, 1),
            "pvals_adj": records("pvalue_fdr", np.float64, 1),
            "pts": shares("nonzero_in"),
            "pts_rest": shares("nonzero_out"),
        }

    def __repr__(self) -> str:
        lines = [f"Screenings of {len(self)} classes. Best raised (+) and lowered (-) columns:"]
        for result in [*self.values()][:SHOWN]:
            names = [f"+{name}" for name in result.raised(5).feature]
            names += [f"-{name}" for name in result.lowered(2).feature]
            lines.append(f"{result.outcome}: {', '.join(names) or 'none'}")
        return "\n".join(lines + [f"and {len(self) - SHOWN} more"] * (len(self) > SHOWN))


def _records(groups: list[str], by_group: Array) -> Array:
    return np.rec.fromarrays(list(by_group), [(group, by_group.dtype) for group in groups])
