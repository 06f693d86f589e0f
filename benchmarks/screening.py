"""Two classes, dense matrices: the headline jobs, and the same jobs off their shapes."""

from functools import partial

import numpy as np
import pandas as pd
import peers
from scipy import stats
from sklearn.feature_selection import f_classif
from workloads import Workload, labels, matrix, reference_folder

import featsift

PERMUTATIONS = 10_000


def plain(
    name: str, rows: int, columns: int, kind: str, positive: float = 0.5, rivals: bool = False
) -> dict:
    X, y = matrix(rows, columns, kind), labels(rows, positive)
    whole = np.nan_to_num(X) if "NaN" in kind else X  # the peers refuse or spread NaN
    calls = {
        "featsift": lambda: featsift.screen(X, y, name).pvalue,
        "f_classif": lambda: f_classif(whole, y),
        "ttest_ind": lambda: stats.ttest_ind(whole[y == 1], whole[y == 0], equal_var=False),
        "mannwhitneyu": lambda: stats.mannwhitneyu(
            whole[y == 1], whole[y == 0], method="asymptotic"
        ),
        "NumPy tables": lambda: peers.numpy_chi2(X, y),
        "reading X": lambda: peers.read_once(X),
        "np.sort": lambda: np.sort(X, axis=0),
    }
    return calls | ({"illico": peers.illico(whole, y, "0")} if rivals and name == "auc" else {})


def permuted(
    name: str, rows: int, columns: int, kind: str, positive: float = 0.5, rivals: bool = False
) -> dict:
    X, y = matrix(rows, columns, kind), labels(rows, positive)
    calls = {
        "featsift": lambda: featsift.screen(X, y, name, permutations=PERMUTATIONS).pvalue_fwer,
        "bare product": peers.bare_product(X, y, PERMUTATIONS),
    }
    if rivals and name == "chi2":
        calls["PLINK"] = peers.plink(X, y, PERMUTATIONS)
    elif rivals:
        calls["nilearn"] = peers.nilearn(X, y, PERMUTATIONS)
        calls["MNE"] = peers.mne(X, PERMUTATIONS)
        calls["multtest"] = peers.multtest(X, y, PERMUTATIONS)
    return calls


def real(name: str, study: str, positive: str, copies: int) -> dict:
    """Copies of a real matrix, jittered so that no two columns are alike."""
    frame = pd.read_csv(reference_folder() / f"{study}.csv.gz")
    X, y = np.tile(frame.select_dtypes("number").to_numpy(), copies), frame["class"] == positive
    X, y = X + X.std(axis=0) * np.random.default_rng(0).normal(0, 0.01, X.shape), y.to_numpy()
    return {
        "featsift": lambda: featsift.screen(X, y, name).pvalue,
        "f_classif": lambda: f_classif(X, y),
        "mannwhitneyu": lambda: stats.mannwhitneyu(X[y], X[~y]),
    }


def workload(job, name, rows, columns, kind, rivals, floor=None, aim=None, **options) -> Workload:
    title = f"{name}, {rows:,} x {columns:,} {kind}"
    title += f", {options['positive']:.0%} positive" if "positive" in options else ""
    title += f", {PERMUTATIONS:,} permutations" if job is permuted else ""
    prepare = partial(job, name, rows, columns, kind, rivals=len(rivals) > 1, **options)
    return Workload(title, prepare, rivals, floor, aim, ("headline" if floor else "off_shape",))


BARE = "bare product"
HEADLINE = [
    (plain, "t", 1000, 100_000, "float32", ("f_classif", "ttest_ind", "reading X"), 8, 20),
    (plain, "auc", 500, 50_000, "float32", ("mannwhitneyu", "illico", "np.sort"), 20, 12),
    (plain, "chi2", 1000, 100_000, "genotypes", ("NumPy tables", "reading X"), 10, 25),
    (permuted, "auc", 500, 20_000, "float32", (BARE, "nilearn", "multtest"), 2, 5),
    (permuted, "t", 500, 20_000, "float32", (BARE, "MNE"), 1, 2),
    (permuted, "chi2", 500, 20_000, "genotypes", (BARE, "PLINK"), 1.5, 4),
]

REAL = ("golub", "AML", 30), ("khan", "EWS", 20), ("parkinsons", "PD", 20)

WORKLOADS = [
    Workload(
        f"{name}, {study[2]} copies of the {study[0].title()} data",
        partial(real, name, *study),
        (peer,),
        (peer, floor),
        (peer, aim),
        ("real",),
    )
    for name, peer, floor, aim in (("t", "f_classif", 2, 5), ("auc", "mannwhitneyu", 15, 40))
    for study in REAL
]
for job, name, rows, columns, kind, rivals, floor, aim in HEADLINE:
    targets = (rivals[0], floor), ("illico" if "illico" in rivals else rivals[0], aim)
    WORKLOADS.append(workload(job, name, rows, columns, kind, rivals, *targets))
for job, name, rows, columns, kind, rivals, _, _ in HEADLINE:
    base = "genotypes " if name == "chi2" else ""
    layouts = [f"{base}float64", f"{kind} Fortran"] * (job is plain)  # permutations hide their cost
    kinds = [*layouts, f"{kind} 1% NaN"]
    kinds += (
        [] if name == "chi2" else ["log-normal" if name == "t" else "float32 rounded", "log counts"]
    )
    WORKLOADS += [workload(job, name, rows, columns, other, rivals[:1]) for other in kinds]
    WORKLOADS += [
        workload(job, name, rows, columns, kind, rivals[:1], positive=0.1),
        workload(job, name, 40, columns * 4, kind, rivals[:1]),
        workload(job, name, 20_000, rows * columns // 20_000, kind, rivals[:1]),
    ]
