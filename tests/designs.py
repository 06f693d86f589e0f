"""One small study of 96 rows in every design, with an outcome for every linear statistic."""

import itertools

import numpy as np
import pytest

ROWS = 96
_rng = np.random.default_rng(0)
_PLACE = _rng.permutation(ROWS)  # no stratum or subject comes in one run
BATCH, PAIR, SET = (_PLACE >= 24) * 1 + (_PLACE >= 60), _PLACE // 2, _PLACE // 4
SUBJECT, DONOR = _PLACE // 3, _PLACE // 6
AGE = _rng.normal(50, 9, ROWS).round()
DESIGNS = {
    "plain": {},
    "strata": {"strata": BATCH},
    "sets": {"strata": SET},
    "covariates": {"covariates": AGE},
    "strata and covariates": {"strata": BATCH, "covariates": AGE},
    "sets and covariates": {"strata": SET, "covariates": AGE},
    "subjects": {"subjects": SUBJECT},
    "everything": {"subjects": SUBJECT, "strata": BATCH, "covariates": AGE},
    "pairs": {"subjects": PAIR},
    "pairs of means": {"subjects": DONOR},
    "pairs and covariates": {"subjects": PAIR, "covariates": AGE},
}
TWO_CLASSES = ["auc", "t", "pooled_t", "moderated_t", "logistic", "signed_rank"]
SIGNED = [*TWO_CLASSES, "pearson", "spearman"]
NAMES = [*SIGNED, "f", "kruskal", "chi2", "cox"]


def fits(name, design):
    if design.startswith("pairs"):
        return name in TWO_CLASSES and (name != "signed_rank" or "covariates" not in design)
    return name != "signed_rank"


def crossed(names=NAMES, designs=DESIGNS):
    """Parametrise a test over each statistic and each design that it takes."""
    pairs = [pair for pair in itertools.product(names, designs) if fits(*pair)]
    return pytest.mark.parametrize(("name", "design"), pairs)


def signal(name, design):
    """The outcome as numbers. It is constant within a subject, unless those are paired."""
    if design.startswith("pairs"):
        return _PLACE % 2
    rng = np.random.default_rng(1)
    latent = rng.normal(size=ROWS // 3)[SUBJECT] + BATCH / 3
    if name in ("pearson", "spearman", "cox"):
        return latent.round(1) + 0.05
    return np.digitize(latent, [0.5] if name in TWO_CLASSES else [0, 0.7])


def outcome(name, design):
    y = signal(name, design)
    return np.rec.fromarrays([SUBJECT % 4 > 0, 9 - y]) if name == "cox" else y


def counts(name, design, width=24):
    """Genotype-like columns from rare to common. Every third has an effect, and every fourth
    gaps. Levels do not vary within a subject.
    """
    rng, y = np.random.default_rng(2), signal(name, design)
    effects = 1 + 1.2 * np.outer(y > y.mean(), np.arange(width) % 3 == 0)
    X = rng.binomial(3, np.geomspace(0.02, 0.45, width) * effects).astype(float)
    if name == "chi2":
        X = X[np.unique(SUBJECT, return_index=True)[1]][SUBJECT]
    X[(rng.random(X.shape) < 0.15) & (np.arange(width) % 4 == 3)] = np.nan
    return X
