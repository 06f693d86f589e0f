import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.feature_selection import SelectKBest
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import featsift
from featsift import plot

rng = np.random.default_rng(0)
Y = np.arange(40) % 2
X = pd.DataFrame(rng.normal(size=(40, 30)) + np.linspace(2, -1, 30) * Y[:, None])
X.columns = [f"$\\broken{{ {'long ' * 30}_{j}$" for j in range(30)]  # no formula, and far too long
X.iloc[:, 0], X.iloc[:, 1] = Y, 0


def screening():
    return featsift.screen(X, Y, "t", permutations=200, random_state=0)


def report():
    grid = {"selector__k": [1, 5, 25, None]}
    return featsift.nested_cv(
        featsift.FilterSelector(), GaussianNB(), X, Y, param_grid=grid, outer=2, inner=2
    )


SOURCES = [
    *[(name, screening) for name in ("ranking", "volcano", "qq", "null")],
    ("path", lambda: featsift.SequentialSelector(GaussianNB(), n_features_to_select=3).fit(X, Y)),
    (
        "path",
        lambda: make_pipeline(
            featsift.FilterSelector(k=4), featsift.SequentialSelector(GaussianNB())
        ).fit(X, Y),
    ),
    ("performance", report),
    ("performance", lambda: featsift.FilterSelectorCV(GaussianNB()).fit(X, Y)),
    ("frequency", report),
    ("random_subsets", lambda: report().versus_random_subsets(5)),
    ("correlation", lambda: featsift.redundancy(X)),
]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(("name", "source"), SOURCES)
def test_each_renders_on_the_given_axes(name, source, tmp_path):
    ax = Figure(figsize=(7, 6), layout="constrained").subplots()
    assert getattr(plot, name)(source(), ax=ax) is ax
    ax.figure.savefig(tmp_path / "figure.png", dpi=40)
    assert ax.has_data()


def test_the_null_and_the_observed_values_share_a_scale():
    result = screening()
    assert_allclose(result.compared, result.strength)
    threshold = plot.null(result, ax=Figure().subplots()).lines[0].get_xdata()[0]
    assert (result.null_max > threshold).mean() == pytest.approx(0.05, abs=0.006)


def test_performance_counts_all_as_every_column():
    options = {"param_grid": {"selector__k": ["all", 2]}, "outer": 2, "inner": 2, "n_jobs": 1}
    found = featsift.nested_cv(SelectKBest(), GaussianNB(), X.iloc[:, 2:], Y, **options)
    mean, final, chosen = plot.performance(found, ax=Figure().subplots()).lines
    assert_allclose(mean.get_data(), [[2, 28], found.inner_scores.mean(axis=0)[::-1]])
    assert_allclose(final.get_ydata(), found.final_scores[::-1])
    assert chosen.get_xdata()[0] == [28, 2][found.final_scores.argmax()]


def test_points_are_thinned_but_the_extremes_stay():
    result = featsift.screen(rng.normal(size=(40, 200_000)), Y, "t", method="asymptotic")
    drawn = plot.qq(result, ax=Figure().subplots()).lines[-1].get_ydata()
    assert len(drawn) < 2000
    assert drawn.max() == -result.log10_pvalue.min()


def test_what_cannot_be_drawn_is_an_error():
    with pytest.raises(ValueError, match="no permutation null"):
        plot.null(featsift.screen(X, Y))
    with pytest.raises(ValueError, match="no p-values"):
        plot.volcano(featsift.screen(X, Y, "relief"))
