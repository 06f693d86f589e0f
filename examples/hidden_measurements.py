"""Find scikit-learn's 30 breast-cancer measurements among 100,000 shuffled copies of them."""

import time

import numpy as np
from sklearn.datasets import load_breast_cancer

import featsift

DECOYS = 100_000
PERMUTATIONS = 10_000


def main() -> None:
    cancer = load_breast_cancer()
    real, rng = cancer.data.astype(np.float32), np.random.default_rng(0)
    source = np.arange(real.shape[1] + DECOYS) % real.shape[1]
    X = real[:, source]
    rng.permuted(X, axis=0, out=X)
    hidden = rng.choice(X.shape[1], real.shape[1], replace=False)
    X[:, hidden] = real
    names = dict(zip(hidden, cancer.feature_names, strict=True))

    print(f"Screening {len(X)} x {X.shape[1]:,} values with {PERMUTATIONS:,} permutations")
    print("(without a wheel's kernels, the first run also compiles them)", flush=True)
    began = time.perf_counter()
    result = featsift.screen(
        X,
        cancer.target_names[cancer.target],
        "auc",
        positive="malignant",
        permutations=PERMUTATIONS,
        random_state=0,
        progress=True,
    )
    passed = result.pvalue_fwer <= 0.05
    seconds = time.perf_counter() - began

    print(f"\n{result.outcome:<26}{'AUC':>6}{'log10 p':>10}{'maxT p':>9}")
    for j in result.ranking[:10]:
        figures = (
            f"{result.statistic[j]:6.3f}{result.log10_pvalue[j]:10.1f}{result.pvalue_fwer[j]:9.4f}"
        )
        print(f"{names.get(j, f'decoy {j}'):<26}{figures}")
    found = passed[hidden].sum()
    print(f"\nAt 5% family-wise error: {found} of {len(hidden)} real columns", end=" ")
    print(f"and {passed.sum() - found} of {DECOYS:,} decoys")
    print(f"Time: {seconds:.2f} s")


if __name__ == "__main__":
    main()
