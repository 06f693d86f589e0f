import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.interpolate import CubicSpline
from scipy.linalg import eigh

from featsift import score, screen
from featsift._kernels.scores.splines import spline_shapes
from featsift.statistics.gam import GAM

both_models = pytest.mark.parametrize("joint", [False, True])
both_families = pytest.mark.parametrize("binomial", [False, True])


def curved(binomial, rows=300):
    """Columns 0 and 1 act through a wave and a U, neither with a trend."""
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (rows, 6))
    y = np.cos(2 * np.pi * X[:, 0]) + 2.5 * X[:, 1] ** 2 + rng.normal(0, 0.5, rows)
    return X, y > np.median(y) if binomial else y


@pytest.mark.parametrize("model", ["single", "joint"])
@pytest.mark.parametrize(
    ("name", "outcome"), [("diabetes", "y"), ("pima", "type"), ("ames", "Sale_Price")]
)
def test_agrees_with_mgcv(reference, name, outcome, model):
    X, y = reference.split(name, outcome)
    r = reference.read(f"{name}_gam")
    r = r[(r.bs == "cr") & (r.method == "REML") & (r.model == model)]
    y = np.log10(y) if name == "ames" else y
    found = screen(X[list(r.feature)], y, GAM(joint=model == "joint"), method="asymptotic")
    resolved = r.p.to_numpy() > 1e-5
    assert_allclose(found.log10_pvalue[resolved], np.log10(r.p[resolved]), atol=np.log10(2))
    assert (found.pvalue[~resolved] < 2e-5).all()
    assert_allclose(found.statistic, r.statistic, rtol=0.15)


@pytest.mark.parametrize("levels", [3, 4, 7, 80])
def test_shapes_match_interpolating_splines(levels):
    x = np.resize(np.random.default_rng(0).lognormal(size=levels), 100)
    k = min(levels, 10)
    knots = np.quantile(np.unique(x), np.linspace(0, 1, k))
    cardinal = CubicSpline(knots, np.eye(k), bc_type="natural")
    h, bends = np.diff(knots), cardinal(knots, 2)
    form = np.diag(np.r_[h, 0] + np.r_[0, h]) / 3 + (np.diag(h, 1) + np.diag(h, -1)) / 6
    roughness, vectors = eigh(bends.T @ form @ bends, cardinal(x).T @ cardinal(x))
    (shapes,), (found,), (size,) = spline_shapes(x[None])
    assert size == k - 1
    assert_allclose(found[1:size], roughness[2:] * np.ptp(x) ** 3, rtol=1e-6)
    assert_allclose(np.abs(shapes[1:size] @ cardinal(x) @ vectors[:, 2:]), np.eye(k - 2), atol=1e-6)


@both_models
@both_families
def test_finds_a_sine_and_a_u_that_correlation_misses(joint, binomial):
    X, y = curved(binomial)
    assert (screen(X, y * 1.0, "pearson").pvalue[:2] > 0.01).all()
    for method in ("auto", "asymptotic"):
        p = screen(X, y, GAM(joint=joint), method=method).pvalue
        assert p[:2].max() < 1e-5 < 1e-3 < p[2:].min()


def test_two_values_give_the_linear_tests():
    rng = np.random.default_rng(0)
    x, y = rng.random(200) < 0.3, rng.normal(size=200)
    found = screen(x[:, None], y, GAM(), method="asymptotic")
    assert_allclose(found.pvalue, stats.ttest_ind(y[x], y[~x]).pvalue, rtol=1e-6)
    cells = stats.contingency.crosstab(x, y > 0).count
    wald = np.log(stats.contingency.odds_ratio(cells, kind="sample").statistic) ** 2
    assert_allclose(score(x[:, None], y > 0, GAM()), wald / (1 / cells).sum(), rtol=1e-4)


def test_three_values_show_a_u():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 3, 200)
    assert screen(x[:, None], (x == 1) + rng.normal(size=200), GAM()).pvalue[0] < 1e-6


@both_models
def test_a_separating_column_ranks_first(joint):
    X, _ = curved(True)
    found = screen(X, X[:, 3] > 0, GAM(joint=joint))
    assert found.ranking[0] == 3
    assert found.pvalue[3] < 1e-30


def test_a_rare_value_in_a_rare_class_does_not_derail_the_fit():
    x = np.r_[2, np.ones(8), np.zeros(291)]
    X = np.random.default_rng(0).permuted(np.tile(x, (2000, 1)), axis=1).T
    assert screen(X, np.arange(300) < 15, GAM(), method="asymptotic").pvalue.min() > 1e-6


def awkward_columns(rng, rows):
    return {
        "normal": rng.normal(size=rows),
        "skewed": rng.lognormal(0, 1.5, rows),
        "rare": np.r_[2, np.ones(6), np.zeros(rows - 7)],
        "counts": np.log1p(rng.negative_binomial(0.1, 0.1, rows)),
    }


def awkward_outcome(rng, kind, rows):
    if kind in ("normal", "skewed"):
        return rng.normal(size=rows) if kind == "normal" else rng.lognormal(0, 1.5, rows)
    return np.arange(rows) < (rows // 2 if kind == "balanced" else rows // 12)


def assert_level(p):
    for level in (0.05, 0.01, 0.001):
        assert (p <= level).sum() <= stats.binom.isf(0.001, p.size, level)


@pytest.mark.parametrize("kind", ["normal", "skewed", "balanced", "unequal"])
def test_holds_its_level(kind):
    rng = np.random.default_rng(0)
    y = awkward_outcome(rng, kind, 120)
    for x in awkward_columns(rng, 120).values():
        assert_level(screen(rng.permuted(np.tile(x, (3000, 1)), axis=1).T, y, GAM()).pvalue)


@pytest.mark.parametrize("kind", ["skewed", "unequal"])
def test_the_joint_model_holds_its_level(kind):
    rng = np.random.default_rng(0)
    X = np.column_stack(list(awkward_columns(rng, 150).values()))
    y = awkward_outcome(rng, kind, 150)
    assert_level(
        np.array([screen(X, rng.permutation(y), GAM(joint=True)).pvalue for _ in range(150)])
    )


def test_the_joint_model_holds_its_level_with_as_many_terms_as_cases():
    rng = np.random.default_rng(0)
    X, y = rng.lognormal(0, 1.5, (150, 10)), np.arange(150) < 10
    assert_level(
        np.array([screen(X, rng.permutation(y), GAM(joint=True)).pvalue for _ in range(40)])
    )


def test_the_joint_model_discounts_a_proxy():
    X, y = curved(False)
    X[:, 2] = X[:, 1] + 0.2 * X[:, 2]
    assert screen(X, y, GAM()).pvalue[2] < 1e-6
    assert screen(X, y, GAM(joint=True)).pvalue[2] > 0.01
    assert GAM(joint=True).joint
    assert not GAM().joint


@both_families
def test_missing_values_drop_rows_of_their_own_column(binomial):
    X, y = curved(binomial)
    X[::3, 0], X[:, 3], X[2:, 4], X[:, 5] = np.nan, 0.21, np.nan, np.nan
    found, kept = screen(X, y, GAM()), ~np.isnan(X[:, 0])
    assert_allclose(found.pvalue[0], screen(X[kept, :1], y[kept], GAM()).pvalue[0], rtol=1e-6)
    assert_array_equal(found.n, [200, 300, 300, 300, 2, 0])
    assert np.isnan([found.statistic[3:], found.pvalue[3:]]).all()


@both_models
@both_families
def test_one_answer(joint, binomial):
    X, y = curved(binomial)
    X, gam = np.c_[np.rint(X * 100), np.ones(len(X))], GAM(joint=joint)
    expected = screen(X, y, gam, n_jobs=1)
    assert np.isnan(expected.pvalue[-1])
    for same in (X.astype(np.int8), sparse.csr_array(X), X * 1e-200, 1e9 - X, X * 1e306):
        found = screen(same, y, gam, n_jobs=2)
        assert_allclose(found.statistic, expected.statistic, rtol=1e-5)
        assert_allclose(found.log10_pvalue, expected.log10_pvalue, rtol=1e-5)
    assert_allclose(score(X[:, ::-1], y, gam)[::-1], expected.statistic, rtol=1e-5)


@both_families
def test_wild_outliers_and_perfect_fits_are_scored(binomial):
    rng = np.random.default_rng(0)
    x = rng.normal(size=100)
    X = np.c_[x, np.r_[1e7, x[1:]], np.exp(8 * x), np.sign(x) + 1e-13 * x, np.r_[1e300, x[1:]]]
    found = screen(X, x > 0 if binomial else x, GAM())
    assert np.isfinite([found.statistic, found.log10_pvalue]).all()
    assert (found.pvalue[:2] < 1e-10).all()


@both_models
def test_permutations(joint):
    X, y = curved(True, rows=150)
    X[:, 5] = 0
    found = screen(X, y, GAM(joint=joint), permutations=39, random_state=0)
    assert_allclose(found.pvalue_permutation[:2], 1 / 40)
    assert found.pvalue_fwer[2:5].min() > 0.05


def test_refusals():
    X, y = curved(False)
    with pytest.raises(ValueError, match="too many for 40 rows"):
        screen(X[:40], y[:40], GAM(joint=True))
    with pytest.raises(ValueError, match="at most 50 columns"):
        screen(np.tile(X, 9), y, GAM(joint=True))
    with pytest.raises(ValueError, match="True or False"):
        GAM(joint="yes")
    X[0, 2] = np.nan
    with pytest.raises(ValueError, match="Column 2 has missing values"):
        screen(X, y, GAM(joint=True))
    X[0, 2] = np.inf
    with pytest.raises(ValueError, match="Column 2 holds an infinity"):
        screen(X, y, GAM())
