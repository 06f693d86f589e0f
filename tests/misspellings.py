"""Read by mypy, and never run. It reports an ignore that is not needed, so each must be caught."""

from typing import Any

import featsift
from featsift import statistics


def right(X: Any, y: Any) -> None:
    featsift.screen(X, y, "moderated_t", permutations="adaptive").adjust("holm")
    featsift.screen(X, y, {"numeric": statistics.WelchT(), "categorical": "fisher"})
    featsift.screen(X, y, lambda X, y: X.std(axis=0), permutations=100)
    featsift.score_func("t", method="asymptotic")
    featsift.SequentialSelector(None, direction="backward", criterion="ebic")
    featsift.plot.qq(featsift.screen(X, y))


def names(X: Any, y: Any) -> None:
    featsift.scren(X, y)  # type: ignore[attr-defined]
    featsift.FilterSelecter()  # type: ignore[attr-defined]
    featsift.plot.volcan()  # type: ignore[attr-defined]
    statistics.WelshT()  # type: ignore[attr-defined]
    print(featsift.screen(X, y).p_value)  # type: ignore[attr-defined]


def statistic_names(X: Any, y: Any) -> None:
    featsift.screen(X, y, "spearmann")  # type: ignore[arg-type]
    featsift.screen(X, y, {"numeric": "AUC"})  # type: ignore[dict-item]
    featsift.screen(X, y, {"numerical": "auc"})  # type: ignore[dict-item]
    featsift.screen_each_class(X, y, "wilcoxon")  # type: ignore[arg-type]
    featsift.score(X, y, "chi")  # type: ignore[arg-type]
    featsift.FilterSelector("welch")  # type: ignore[arg-type]


def options(X: Any, y: Any) -> None:
    featsift.screen(X, y, permutation=100)  # type: ignore[call-arg]
    featsift.screen(X, y, permutations="adaptiv")  # type: ignore[arg-type]
    featsift.screen(X, y, alternative="two.sided")  # type: ignore[arg-type]
    featsift.screen(X, y, method="asymtotic")  # type: ignore[arg-type]
    featsift.screen(X, y, outcome="class")  # type: ignore[arg-type]
    featsift.screen(X, y).adjust("fdr")  # type: ignore[arg-type]
    featsift.score_func("t", permutation=100)  # type: ignore[call-arg]
    featsift.warm_up("t", method="asymtotic")  # type: ignore[arg-type]
    featsift.SequentialSelector(None, direction="backwards")  # type: ignore[arg-type]
    featsift.SequentialSelector(None, n_features_to_select="best")  # type: ignore[arg-type]
    featsift.ExhaustiveSelector(None, criterion="BIC")  # type: ignore[arg-type]
    featsift.LarsSelector("lars")  # type: ignore[arg-type]
