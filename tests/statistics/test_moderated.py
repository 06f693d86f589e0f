"""Moderated statistics against limma. `limma/answers.R` wrote the data and answers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import twins
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import featsift
from featsift.statistics import ModeratedF, ModeratedT

GENES, ANSWERS = (
    pd.read_csv(Path(__file__).parent / "limma" / f"{name}.csv") for name in ("genes", "answers")
)
DESIGNS = {
    "plain": {},
    "strata": {"strata": GENES.batch},
    "covariates": {"covariates": GENES.age},
    "both": {"strata": GENES.batch, "covariates": GENES.age},
}
CASES = dict(list(ANSWERS.groupby(["set", "design", "y", "trend", "test"])))
X, Y = GENES.filter(like="gaps").to_numpy(), GENES.three.to_numpy()
FIELDS = "statistic", "pvalue", "effect"


def assert_same(ours, expected, fields=FIELDS):
    for field in fields:
        assert_allclose(getattr(ours, field), getattr(expected, field), 1e-6, 1e-12, err_msg=field)


@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join(map(str, case)))
def test_against_limma(case, hold):
    """Test 0 is the F, and test k the contrast of class k."""
    name, design, y, trend, test = case
    X, options = hold(GENES.filter(like=name).to_numpy(float)), DESIGNS[design]
    if y == "three" and test:
        ours = featsift.screen_each_class(X, Y, ModeratedT(trend=trend), 0, **options)[test]
    else:
        statistic = (ModeratedT if test else ModeratedF)(trend=trend)
        ours = featsift.screen(X, GENES[y], statistic, **options)
    assert_same(ours, CASES[case])


def test_f_of_two_classes_is_t_squared():
    t, f = (featsift.screen(X, GENES.two, name) for name in ("moderated_t", "moderated_f"))
    assert_allclose([f.statistic, f.pvalue], [t.statistic**2, t.pvalue], 1e-9)


@pytest.mark.parametrize("design", DESIGNS)
def test_classes_that_are_not_wanted_still_give_their_variance(design):
    ours = featsift.screen_each_class(X, Y, "moderated_t", 0, classes=[2], **DESIGNS[design])
    assert_same(ours[2], featsift.screen_each_class(X, Y, "moderated_t", 0, **DESIGNS[design])[2])


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_units_change_no_test(scale):
    statistic, options = ModeratedT(trend=True), DESIGNS["both"]
    for run in (
        lambda X: featsift.screen(X, GENES.dose, statistic, **options),
        lambda X: featsift.screen_each_class(X, Y, statistic, 0, **options)[1],
    ):
        ours, expected = run(X * scale), run(X)
        assert_same(ours, expected, FIELDS[:2])
        assert_allclose(ours.effect / scale, expected.effect, 1e-6)


@pytest.mark.parametrize("subjects", [np.arange(12), np.arange(12) // 3, np.arange(12) // 2])
def test_contrasts_average_subjects(subjects):
    """Each has one class, or up to three; the latter are limma's ``~ subject + class``."""
    rows, X = np.tile(np.arange(12), 2), GENES.filter(like="zeros").to_numpy()
    ours = featsift.screen_each_class(
        np.r_[X + 1, X - 1], Y[rows], "moderated_t", 0, subjects=subjects[rows]
    )
    means = pd.DataFrame(X).groupby([subjects, Y]).mean()
    strata, y = means.index.to_frame().to_numpy().T
    strata = strata if subjects.max() < 11 else None
    expected = featsift.screen_each_class(means.to_numpy(), y, "moderated_t", 0, strata=strata)
    for k in (1, 2):
        assert_same(ours[k], expected[k])
        assert np.isfinite(ours[k].pvalue[13:]).all()


def test_contrasts_beside_permutations_and_categories():
    frame = pd.DataFrame(X).assign(kind=[*"uv"] * 6)
    options = {"permutations": 500, "random_state": 0}
    ours = featsift.screen_each_class(frame, Y, {"numeric": "moderated_t"}, 0, **options)[1]
    pooled = featsift.screen_each_class(X, Y, "moderated_t", 0)[1]
    pair = featsift.screen(frame[Y < 2], Y[Y < 2], {"numeric": "moderated_t"}, **options)
    assert_allclose(ours.pvalue, [*pooled.pvalue, pair.pvalue[-1]])
    assert_array_equal(ours.pvalue_fwer, pair.pvalue_fwer)


def test_a_class_that_is_a_batch_is_untested():
    found = featsift.screen_each_class(X[:, :12], Y, "moderated_t", 0, covariates=Y == 2)
    assert all("cannot tell" in reason for reason in found[2].reason)
    assert_same(found[1], featsift.screen_each_class(X[:, :12], Y, "moderated_t", 0)[1])


@pytest.mark.parametrize("strata", [None, np.arange(18) // 9])
@pytest.mark.parametrize("statistic", [ModeratedT(4, 2.0), ModeratedF(4, 2.0)])
def test_permutations_equal_brute_force(statistic, strata):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(18, 5)), np.arange(18) % 3 if not statistic.signed else rng.random(18)
    shuffles = rng.permuted(np.tile(np.arange(18).reshape(2, 9), (40, 1, 1)), axis=2).reshape(
        40, 18
    )
    scores = np.array(
        [featsift.screen(X, v, statistic, strata=strata).statistic for v in (y, *y[shuffles])]
    )
    own, adjusted, _ = twins.count(scores[0], scores[1:], "two-sided")
    options = {"permutations": shuffles, "strata": strata, "method": "asymptotic"}
    ours = featsift.screen(X, y, statistic, **options)
    assert_allclose(
        [ours.pvalue_permutation, ours.pvalue_fwer], (np.array([own, adjusted]) + 1) / 41
    )


@pytest.mark.parametrize("test", ["f", "numeric", "contrast"])
def test_the_level_holds_on_rare_columns(test):
    rng = np.random.default_rng(1)
    X, y = rng.poisson(0.02, (300, 6000)), np.repeat([*"abc"], [20, 40, 240])
    y = rng.lognormal(size=300) * (y != "c") if test == "numeric" else y

    def alarms(method):
        if test == "contrast":
            result = featsift.screen_each_class(X, y, "moderated_t", "c", method=method)["a"]
        else:
            name = "moderated_f" if test == "f" else "moderated_t"
            result = featsift.screen(X, y, name, method=method)
        return (result.pvalue <= 0.002).sum()

    assert alarms("auto") <= 23 < alarms("asymptotic")  # 12 expected


@pytest.mark.parametrize(
    ("statistic", "message"),
    [(ModeratedT(4, 2.0, trend=True), "Leave out prior_df"), (ModeratedF(-1, 2.0), "not negative")],
)
def test_a_bad_prior_is_named(statistic, message):
    with pytest.raises(ValueError, match=message):
        featsift.screen(X, GENES.two, statistic)
