import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import featsift

rng = np.random.default_rng(0)
X = rng.integers(-1, 4, (90, 30)) * (rng.random((90, 30)) < np.linspace(0, 1, 30)) * 1.0
Y = rng.choice(list("abcd"), 90, p=[0.5, 0.3, 0.1, 0.1])
X[:, 5], X[::4, 7] = (Y == "a") * 7, np.nan


@pytest.mark.parametrize("reference", [None, "b"])
@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("name", "permutations"), [("auc", 0), ("t", 0), ("pooled_t", 0), ("chi2", 0), ("auc", 50)]
)
def test_each_class_equals_its_own_screening(name, permutations, hold, reference):
    options = {"permutations": permutations, "random_state": 0}
    results = featsift.screen_each_class(hold(X), Y, name, reference, **options)
    assert list(results) == [label for label in "abcd" if label != reference]
    for label, ours in results.items():
        rows = np.isin(Y, [label, reference]) if reference else np.ones(90, bool)
        alone = featsift.screen(X[rows], Y[rows] == label, name, **options)
        for field in ("statistic", "effect", "pvalue", "pvalue_fwer", "n"):
            assert_allclose(getattr(ours, field), getattr(alone, field), 1e-9, 1e-12)
        rest = X[rows & (label != Y)]
        assert_allclose(ours.mean_in, np.nanmean(X[label == Y], axis=0), atol=1e-12)
        assert_allclose(ours.mean_out, np.nanmean(rest, axis=0), atol=1e-12)
        assert_allclose(
            ours.nonzero_out, (np.abs(rest) > 0).sum(axis=0) / (rest == rest).sum(axis=0)
        )
    assert len(results.to_frame()) == 30 * len(results)


def test_hundreds_of_classes():
    y = np.arange(1500) % 500
    X = sparse.csr_array((np.ones(1500), (np.arange(1500), y)))
    results = featsift.screen_each_class(X, y)
    assert [result.ranking[0] for result in results.values()] == list(range(500))


@pytest.mark.parametrize("j", [0, 5999])
def test_the_only_two_by_two_table_of_a_wide_matrix_keeps_its_effect(j):
    X, y = np.random.default_rng(0).integers(0, 3, (400, 6000), "i1"), np.arange(400) % 40
    X[:, j] = np.arange(400) % 3 == 0
    ours = featsift.screen_each_class(X, y, "chi2", method="asymptotic")[1]
    a, b, c, d = ((X[rows, j] == level).sum() for rows in (y == 1, y != 1) for level in (1, 0))
    assert_allclose(ours.effect[j], np.log(a * d / (b * c)))
    assert_allclose(ours.stderr[j] ** 2, 1 / a + 1 / b + 1 / c + 1 / d)
    assert np.isnan(np.delete(ours.effect, j)).all()


@pytest.mark.parametrize("reference", [None, 1])
@pytest.mark.parametrize("statistic", ["auto", "t", "auc"])
@pytest.mark.parametrize("kind", ["dense", "sparse", "gaps", "offset"])
def test_classes_within_subjects_equal_their_own_screenings(kind, statistic, reference):
    """Class 0 outnumbers the rest, 3 is absent from two subjects, and only one subject has 4."""
    rng = np.random.default_rng(0)
    subjects, y = rng.integers(0, 9, 900), rng.choice(4, 900, p=[0.55, 0.15, 0.15, 0.15])
    y[(y == 3) & (subjects < 2)], y[np.flatnonzero(subjects == 5)[:4]] = 2, 4
    X = np.log1p(rng.poisson(np.geomspace(0.01, 0.5, 30) * rng.choice([1, 4], (5, 30))[y]))
    X[:, 0] = 0.1
    if kind == "gaps":
        X[rng.random(X.shape) < 0.05] = np.nan
    X = (X * 8).round() + 1e6 if kind == "offset" else X
    held = sparse.csr_array(X) if kind == "sparse" else X
    results = featsift.screen_each_class(held, y, statistic, reference, subjects=subjects)
    assert "Only one subject" in results[4].reason[1]
    for k in {0, 1, 2, 3} - {reference}:
        rows = (y == k) | (y == reference) | (reference is None)
        assert_allclose(results[k].mean_in, np.nanmean(X[y == k], axis=0))
        total, rows = rows.sum(), rows & np.isin(subjects, subjects[y == k])
        expected = featsift.screen(X[rows], y[rows] == k, statistic, subjects=subjects[rows])
        assert (expected.pvalue < 0.05).any()
        assert results[k].dropped == total - rows.sum()
        for name in ("statistic", "pvalue", "n"):
            assert_allclose(getattr(results[k], name), getattr(expected, name), 1e-5, 1e-6)


@pytest.mark.parametrize(
    ("y", "design", "least"),
    [
        (Y, {"subjects": np.arange(90) % 3}, 0.25),
        (np.arange(90) % 2, {"subjects": np.arange(90) % 6}, 0.1),
        (np.arange(8) % 2, {"strata": np.arange(8) // 2}, 0.12),
    ],
)
def test_too_few_donors_for_any_discovery_warn_once(y, design, least):
    with pytest.warns(UserWarning, match=f"below {least},") as caught:
        featsift.screen_each_class(X[: len(y)], y, **design)
    assert len(caught) == 1


@pytest.mark.filterwarnings("error")
def test_enough_donors_do_not_warn():
    assert len(featsift.screen_each_class(X, Y, subjects=np.arange(90) % 7)) == 4


def test_survival_has_no_classes():
    with pytest.raises(ValueError, match="survival outcome, which has no classes"):
        featsift.screen_each_class(X, np.rec.fromarrays([Y == "a", np.arange(90.0)]))
