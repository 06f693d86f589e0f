"""Simulated studies with covariates, batches, pairs and censoring.

Each takes a generator and an effect. With an effect of 0 no column matters, given the design. With
1 the first tenth of the columns do, by about as much as a good test finds half of the time.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from featsift.statistics import ModeratedF, ModeratedT

WIDTH = 500


class Study(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    options: dict
    real: slice = slice(WIDTH // 10)


def _shifts(size: float, by_row: np.ndarray) -> np.ndarray:
    return np.outer(by_row, size * (np.arange(WIDTH) < WIDTH // 10))


def _normal(rng, size, by_row, mean=0.0, sd=1.0) -> np.ndarray:
    noise = rng.normal(size=(len(by_row), WIDTH)) + _shifts(size, by_row)
    return np.reshape(mean, (-1, 1)) + np.reshape(sd, (-1, 1)) * noise


def _genotypes(rng, size, by_row, frequency=0.3) -> np.ndarray:
    return rng.binomial(2, expit(np.log(frequency / (1 - frequency)) + _shifts(size, by_row)))


def _survival(rng, hazard, follow_up) -> np.ndarray:
    event, censoring = rng.exponential(1 / hazard), rng.exponential(follow_up, len(hazard))
    return np.rec.fromarrays([event < censoring, np.fmin(event, censoring)])


def _log_counts(rng, size, by_row) -> np.ndarray:
    """Bulk RNA-seq: genes of 5 to 2,000 reads, each with its own dispersion, at unequal depths."""
    reads, depths = (
        np.tile(np.geomspace(5, 2000, 50), WIDTH // 50),
        rng.uniform(0.7, 1.3, len(by_row)),
    )
    means, shape = (
        np.outer(depths, reads) * np.exp(_shifts(size, by_row)),
        rng.chisquare(20, WIDTH) * 2,
    )
    return np.log2(rng.negative_binomial(shape, shape / (shape + means)) / depths[:, None] + 2)


def one_sex(rng, effect):
    female = np.arange(500) < 250
    ill = female & (rng.random(500) < 0.3)
    return Study(_genotypes(rng, 0.65 * effect, ill), ill, {"covariates": female})


def strong_covariate(rng, effect):
    age = rng.normal(size=500)
    ill = rng.random(500) < expit(3 * age - 1)
    return Study(_genotypes(rng, 0.6 * effect, ill), ill, {"covariates": age})


def crowded(rng, effect):
    covariates = rng.normal(size=(60, 10))
    ill = rng.random(60) < expit(covariates[:, 0])
    return Study(_normal(rng, effect, ill), ill, {"covariates": covariates})


def batches(rng, effect):
    treated, batch = np.arange(24) % 2, pd.Categorical(np.arange(24) // 6)
    return Study(_normal(rng, 1.4 * effect, treated), treated, {"covariates": batch})


def families(rng, effect):
    ill, family = rng.random(120) < 0.5, pd.Categorical(np.arange(120) % 30)
    return Study(_normal(rng, 0.65 * effect, ill), ill, {"covariates": family})


def rare_variants(rng, effect):
    covariates = rng.normal(size=(1000, 3))
    ill = rng.random(1000) < expit(covariates[:, 0] - 3.3)
    X = _genotypes(rng, 1.3 * effect, ill, np.tile(np.geomspace(0.005, 0.3, 50), WIDTH // 50))
    return Study(X, ill, {"covariates": covariates})


def growing_variance(rng, effect):
    size, noise = rng.normal(size=(2, 300))
    sd = np.exp(size / 2)
    return Study(
        _normal(rng, 0.3 * effect, noise, size, sd), size + sd * noise, {"covariates": size}
    )


def depth(rng, effect):
    reads = rng.lognormal(0, 0.6, 300)
    y = rng.poisson(50 * reads)
    X = rng.poisson(5 * reads[:, None] * np.exp(_shifts(0.8 * effect, y / reads / 50 - 1)))
    return Study(X, y, {"covariates": reads, "outcome": "numeric"})


def noisy_site(rng, effect):
    second, noise = np.arange(300) % 4 == 0, rng.normal(size=300)
    sd = np.where(second, 2, 1)
    return Study(_normal(rng, 0.22 * effect, noise, sd=sd), sd * noise, {"covariates": second})


def noisy_minority(rng, effect):
    rare = np.arange(300) < 30
    X = _normal(rng, 0.6 * effect, rare, sd=np.where(rare, 2, 1))
    return Study(X, rare, {"statistic": "t", "strata": np.arange(300) % 2})


def pairs(rng, effect):
    after, person = np.divmod(np.arange(40), 20)
    X = _normal(rng, effect, after) + rng.normal(size=(20, WIDTH))[person]
    return Study(X, after, {"subjects": person})


def longer_follow_up(rng, effect):
    early = np.arange(300) < 60
    y = _survival(rng, np.ones(300), np.where(early, 1.25, 0.25))
    odds = np.log(np.where(early, 0.67, 0.02))[:, None] + _shifts(1.3 * effect, y.f0 - y.f1)
    return Study(rng.random(odds.shape) < expit(odds), y, {})


def ageing(rng, effect):
    age = rng.normal(size=300)
    y = _survival(rng, np.exp(age), 1.0)
    return Study(
        _normal(rng, 0.25 * effect, y.f0 - y.f1 * np.exp(age), age), y, {"covariates": age}
    )


def three_against_three(rng, effect, trend=True):
    treated = np.arange(6) % 2
    X = _log_counts(rng, 0.6 * effect, treated)
    return Study(X, treated, {"statistic": ModeratedT(trend=trend)})


def four_groups(rng, effect):
    group = np.arange(12) % 4
    X = _log_counts(rng, 0.5 * effect, group == 1)
    return Study(X, group, {"statistic": ModeratedF(trend=True)})


def doses(rng, effect):
    dose, batch = np.arange(12) % 4 / 3, np.arange(12) // 4
    X = _log_counts(rng, 0.5 * effect, dose)
    return Study(X, dose, {"statistic": ModeratedT(trend=True), "strata": batch})


def contrasts(rng, effect):
    group = np.arange(12) % 4
    X = _log_counts(rng, 0.55 * effect, group == 1)
    return Study(X, group, {"statistic": ModeratedT(trend=True), "reference": 0})


DESIGNS = {
    "a disease of one sex": one_sex,
    "a strong covariate": strong_covariate,
    "10 covariates in 60 rows": crowded,
    "12 against 12 in four batches": batches,
    "30 families of four as a covariate": families,
    "rare variants, 5% cases, covariates": rare_variants,
    "variances that grow with a covariate": growing_variance,
    "counts and their depth": depth,
    "a noisier site": noisy_site,
    "`t` in strata, a noisier minority": noisy_minority,
    "20 pairs": pairs,
    "survival, carriers followed longer": longer_follow_up,
    "survival, columns that track age": ageing,
    "counts, 3 against 3, `moderated_t`": partial(three_against_three, trend=False),
    "the same with `trend=True`": three_against_three,
    "counts, 4 groups of 3, `moderated_f` with a trend": four_groups,
    "counts, 4 doses in 3 batches, `moderated_t` with a trend": doses,
    "counts, 4 groups of 3, a pooled contrast with a trend": contrasts,
}
