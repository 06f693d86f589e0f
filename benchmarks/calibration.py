"""The level and the power of the default p-values, at a 5% false discovery rate.

Usage: python benchmarks/calibration.py [folder of real data sets] [runs]
The level is the share of runs on noise that make any discovery; about 5% is right. The power is
the share of real columns that are found.
"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import io, sparse, stats
from sklearn.feature_selection import f_classif, f_regression
from studies import DESIGNS, Study

import featsift


def simulated(kind: str, rows: int, columns: int) -> np.ndarray:
    rng, shape = np.random.default_rng(0), (rows, columns)
    if kind == "genotypes":
        return rng.binomial(2, np.geomspace(0.002, 0.3, columns), shape).astype(np.int8)
    if kind == "log counts":
        return np.log1p(
            rng.negative_binomial(0.5, 0.5 / (0.5 + np.geomspace(0.005, 1, columns)), shape)
        )
    return rng.lognormal(sigma=1.5, size=shape) if kind == "log-normal" else rng.normal(size=shape)


KINDS = ("genotypes", "log counts", "log-normal", "normal")


def outcomes(rows: int) -> dict[str, np.ndarray]:
    share = (np.arange(rows) + 0.5) / rows
    named = {f"{part:.0%} minority": (share < part).astype(int) for part in (0.05, 0.1, 0.5)}
    named["five classes"] = np.searchsorted([0.03, 0.1, 0.25, 0.5], share)
    named["zero-inflated"] = np.random.default_rng(0).lognormal(size=rows) * (share < 0.15)
    return named


def real(folder: Path) -> Iterator[tuple[str, object]]:
    yield "SMS", sparse.csc_array(io.mmread(folder / "sms_counts.mtx.gz"))
    yield "Parkinson's", pd.read_csv(folder / "parkinsons.csv.gz").iloc[:, 3:].to_numpy()
    yield "credit", pd.read_csv(folder / "credit.csv.gz").drop(columns="Status")


def contenders(X: object, y: np.ndarray, counts: bool) -> dict:
    """Each gives p-values for a shuffled y. A statistic for numbers gets the numeric columns."""
    numbers = X.select_dtypes("number") if isinstance(X, pd.DataFrame) else X
    plain = numbers.fillna(numbers.median()).to_numpy() if isinstance(X, pd.DataFrame) else X
    levels = (
        X.select_dtypes(exclude="number") if isinstance(X, pd.DataFrame) else X if counts else None
    )
    ranks = stats.rankdata(plain.toarray() if sparse.issparse(plain) else plain, axis=0)
    ranks, classes = stats.zscore(ranks), len(np.unique(y))

    def ours(matrix: object, name: str) -> object:
        return lambda y: featsift.screen(matrix, y, name).pvalue

    def rank_test(y: np.ndarray) -> np.ndarray:
        """SciPy's Wilcoxon, Kruskal-Wallis and Spearman tails, without ranking X again."""
        if classes > 5:
            r = stats.zscore(stats.rankdata(y)) @ ranks / len(y)
            return 2 * stats.t.sf(np.abs(r) * np.sqrt((len(y) - 2) / (1 - r * r)), len(y) - 2)
        marks, sizes = (y == np.arange(classes)[:, None]) * 1.0, np.bincount(y)[:, None]
        sums = marks @ ranks
        if classes == 2:
            sums = np.maximum(np.abs(sums) - 0.5 / spread, 0)
        return stats.chi2.sf((sums**2 / sizes).sum(axis=0) * (1 - 1 / len(y)), classes - 1)

    spread = stats.rankdata(plain.toarray() if sparse.issparse(plain) else plain, axis=0).std(
        axis=0
    )
    calls = {"default": ours(X, "auto")}
    if classes == 2:
        calls["t"] = ours(numbers, "t")
    calls["pooled_t, f, pearson"] = ours(numbers, {2: "pooled_t", 5: "f"}.get(classes, "pearson"))
    if levels is not None and classes <= 5:
        calls["chi2"] = ours(levels, "chi2")
    calls["scikit-learn F"] = lambda y: (f_classif if classes <= 5 else f_regression)(plain, y)[1]
    return calls | {"SciPy rank tests": rank_test}


def false_alarms(call, y: np.ndarray, shuffles: int) -> float:
    rng = np.random.default_rng(1)
    return np.mean(
        [(featsift.adjust(call(rng.permutation(y))) <= 0.05).any() for _ in range(shuffles)]
    )


def planted(X: object, y: np.ndarray) -> tuple[object, np.ndarray]:
    """X with the values of every tenth column rearranged to follow y a little, and those columns.

    The others are shuffled, so all keep their own values.
    """
    rng, frame = np.random.default_rng(2), pd.DataFrame(X.toarray() if sparse.issparse(X) else X)
    frame = frame.iloc[rng.permutation(len(y))].reset_index(drop=True)
    pull, chosen = (
        4.5 * stats.zscore(stats.rankdata(y)) / len(y) ** 0.5,
        np.arange(1, frame.shape[1], 10),
    )
    for j in chosen:
        places = (rng.choice([-1, 1]) * pull + rng.normal(size=len(y))).argsort().argsort()
        frame.isetitem(j, frame.iloc[:, j].sort_values().iloc[places].array)
    if isinstance(X, pd.DataFrame):
        return frame, chosen
    return (sparse.csc_array if sparse.issparse(X) else np.asarray)(frame.to_numpy()), chosen


def power(pvalues: np.ndarray, real: object) -> float:
    return np.mean(featsift.adjust(pvalues)[real] <= 0.05)


def _markdown(rows: list[list[str]]) -> str:
    rows.insert(1, ["---"] * len(rows[0]))
    return "\n".join("| " + " | ".join(row) + " |" for row in rows)


def column_table(folder: Path | None, runs: int) -> str:
    names = ["default", "t", "chi2", "pooled_t, f, pearson", "scikit-learn F", "SciPy rank tests"]
    rows = [["columns", "outcome", *names]]
    sets = [
        *((kind, simulated(kind, 500, 5000)) for kind in KINDS),
        *(real(folder) if folder else ()),
    ]
    for title, X in sets:
        for outcome, y in outcomes(X.shape[0]).items():
            counts, (effects, chosen) = title in ("genotypes", "SMS"), planted(X, y)
            noise, signal = contenders(X, y, counts), contenders(effects, y, counts)
            cells = {name: f"{100 * false_alarms(call, y, runs):g}" for name, call in noise.items()}
            if not isinstance(X, pd.DataFrame):  # a dozen columns say nothing of power
                cells = {n: f"{cells[n]} / {100 * power(signal[n](y), chosen):.0f}" for n in cells}
            rows.append([title, outcome, *(cells.get(name, "") for name in names)])
            print(*rows[-1], file=sys.stderr, flush=True)
    return _markdown(rows)


def design_rates(design: object, runs: int, method: str = "auto") -> tuple[float, float, float]:
    """The level of `pvalue_fdr`, that of `pvalue_fwer`, and the power."""

    def screen(study: Study, **options: object) -> featsift.Screening:
        options |= {"method": method, **study.options}
        if "reference" in options:
            return featsift.screen_each_class(study.X, study.y, classes=[1], **options)[1]
        return featsift.screen(study.X, study.y, **options)

    alarms, found = [], []
    for run, rng in enumerate(np.random.default_rng(3).spawn(runs)):
        result = screen(design(rng, 0.0), permutations=199, random_state=rng)
        alarms.append([(p <= 0.05).any() for p in (result.pvalue_fdr, result.pvalue_fwer)])
        if run % 10 == 0:
            found.append(power(screen(study := design(rng, 1.0)).pvalue, study.real))
    return *np.mean(alarms, axis=0), np.mean(found)


def design_table(runs: int) -> str:
    rows = [["design", "default", "its `pvalue_fwer`", '`method="asymptotic"`']]
    for title, design in DESIGNS.items():
        ours, textbook = (
            100 * np.array(design_rates(design, runs, m)) for m in ("auto", "asymptotic")
        )
        cells = [f"{level:.3g} / {found:.0f}" for level, _, found in (ours, textbook)]
        rows.append([title, cells[0], f"{ours[1]:.3g}", cells[1]])
        print(*rows[-1], file=sys.stderr, flush=True)
    return _markdown(rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers warn of constant columns
    count = int(sys.argv[2]) if sys.argv[2:] else 200
    print(column_table(Path(sys.argv[1]) if sys.argv[1:] else None, count), end="\n\n")
    print(design_table(count))
