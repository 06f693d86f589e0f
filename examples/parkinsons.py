"""The Parkinson's case study of Kuhn and Johnson, Feature Engineering and Selection, section 11.2.

Usage: python examples/parkinsons.py PATH [--figures FOLDER] [--quick]

PATH is a CSV file with a row for each subject: `class` ("PD" or "control"), the 750 speech
features, and optionally `split` ("train" or "test") and `male`. If parkinsons_folds.csv lies beside
it, its folds are used. docs/parkinsons.md says where the data comes from.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, RepeatedStratifiedKFold, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import featsift
from featsift import plot


class YeoJohnson(TransformerMixin, BaseEstimator):
    """Fits all columns at once. `PowerTransformer` fits them in turn, which is far slower."""

    def fit(self, X, y=None):
        X = np.asarray(X)
        signs, logs = np.sign(X), np.log1p(np.abs(X))
        stretch = (signs * logs).mean(axis=0)

        def likelihood(powers):
            with np.errstate(divide="ignore"):
                spread = np.log(self._apply(signs, logs, powers).std(axis=0))
            return np.where(np.isfinite(spread), powers * stretch - spread, -np.inf)

        # Golden-section search between -3 and 3, in which one new point is tried at each step.
        low, high = np.full(X.shape[1], -3.0), np.full(X.shape[1], 3.0)
        best = low + (high - low) * (3 - 5**0.5) / 2
        height = likelihood(best)
        for _ in range(13):
            trial = low + high - best
            found = likelihood(trial)
            best, worse = np.where(found > height, [trial, best], [best, trial])
            low, high = np.where(worse < best, [worse, high], [low, worse])
            height = np.maximum(found, height)
        self.powers_ = best
        return self

    def transform(self, X):
        X = np.asarray(X)
        return self._apply(np.sign(X), np.log1p(np.abs(X)), self.powers_)

    @staticmethod
    def _apply(signs, logs, powers):
        powers = np.where(signs < 0, 2 - powers, powers)
        return signs * np.expm1(powers * logs) / powers


def read(path):
    """Training and test frames, and the training rows' outer splits."""
    frame = pd.read_csv(path, float_precision="round_trip").drop(columns="male", errors="ignore")
    if "split" in frame:
        train, test = (frame[frame.split == s].drop(columns="split") for s in ("train", "test"))
    else:
        train, test = train_test_split(frame, test_size=0.25, random_state=0)
    folds = path.with_name("parkinsons_folds.csv")
    if "split" not in frame or not folds.exists():
        return train, test, RepeatedStratifiedKFold(n_splits=10, n_repeats=5, random_state=0)
    repeats = pd.read_csv(folds, index_col="row").loc[train.index + 1]
    return (
        train,
        test,
        [split for name in repeats for split in PredefinedSplit(repeats[name]).split()],
    )


def study(X, y, outer, components, bootstraps=20):
    steps = [("power", YeoJohnson()), ("scale", StandardScaler()), ("pls", featsift.PLSDA())]
    return featsift.nested_cv(
        featsift.FilterSelector("auc", threshold=0.8),
        Pipeline(steps),
        X,
        y,
        param_grid={"model__pls__n_components": components},
        outer=outer,
        inner=featsift.Bootstrap(bootstraps),
        scoring="roc_auc",
        random_state=0,
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("path", type=Path)
    parser.add_argument("--figures", type=Path, default=Path("parkinsons_figures"))
    parser.add_argument("--quick", action="store_true", help="tune less, and try 10 random subsets")
    arguments = parser.parse_args()
    train, test, outer = read(arguments.path)
    X, y = train.drop(columns="class"), train["class"] == "PD"

    screening = featsift.screen(X, y, "auc")
    strong, fair = ((screening.strength >= limit - 1e-9).sum() for limit in (0.8, 0.75))
    print(f"{strong} features have an AUC of at least 0.80, and {fair - strong} from 0.75 to 0.80")
    report = study(X, y, outer, *([[1, 2], 2] if arguments.quick else [list(range(1, 21))]))
    print(report)
    print(report.versus_all_features())
    print(subsets := report.versus_random_subsets(10 if arguments.quick else 100, tune=False))
    print(overlap := featsift.redundancy(X.loc[:, report.frequency > 0]))
    auc = roc_auc_score(test["class"] == "PD", report.estimator.decision_function(test[X.columns]))
    print(f"The final model's AUC on the test rows is {auc:.3f}")

    arguments.figures.mkdir(parents=True, exist_ok=True)
    figure, axes = plt.subplots(2, 2, figsize=(14, 10), layout="constrained")
    plot.ranking(screening, ax=axes[0, 0])
    plot.frequency(report, ax=axes[0, 1])
    plot.random_subsets(subsets, ax=axes[1, 0])
    plot.correlation(overlap, ax=axes[1, 1])
    figure.savefig(arguments.figures / "parkinsons.png", dpi=70)
    print(f"Figures are in {arguments.figures}")


if __name__ == "__main__":
    main()
