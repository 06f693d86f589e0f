import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression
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
    *[(name, screening) for name in ("ranking", "volcano", "qq", "null", "manhattan")],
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


def test_qq_shows_the_median_chi_squared_over_its_expectation():
    values = rng.normal(size=(40, 501)) + 0.2 * Y[:, None]
    pvalues = stats.ttest_ind(values[Y == 0], values[Y == 1]).pvalue
    inflation = np.median(stats.chi2.isf(pvalues, 1)) / stats.chi2.median(1)
    result = featsift.screen(np.c_[values, np.ones(40)], Y, "pooled_t", method="asymptotic")
    (text,) = plot.qq(result, ax=Figure().subplots()).texts
    assert f"= {inflation:.3f}\n501 tests" in text.get_text()


def test_manhattan_sorts_the_genome_and_names_each_peak_once():
    chromosome = np.repeat(["chrMT", "chr10", "chrX", "chr2"], 50)
    position, values = np.tile(np.arange(50, 0, -1) * 1000, 4), rng.normal(size=(40, 200))
    values[:, [60, 61, 170]] += np.outer(Y, [9, 5, 7])
    result = featsift.screen(values, Y, "t")
    ax = plot.manhattan(result, chromosome, position, ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_xticklabels()] == ["2", "10", "X", "MT"]
    assert [text.get_text() for text in ax.texts] == ["60", "170"]
    x, heights = np.hstack([line.get_data() for line in ax.lines[:2]])
    order = np.r_[199:149:-1, 99:49:-1, 149:99:-1, 49:-1:-1]
    assert_allclose(heights[x.argsort()], -result.log10_pvalue[order])
    assert "3 of 200 pass" in ax.get_legend().get_texts()[0].get_text()
    with pytest.raises(ValueError, match="position needs a value for each of the 200"):
        plot.manhattan(result, chromosome, position[1:])


def overprinted(texts):
    texts[0].figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in texts]
    return any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_a_volcano_has_every_column_and_one_scale_to_a_panel():
    mixed = X.iloc[:, 1:6].assign(two=list("aabab" * 8), three=list("abcca" * 8))
    result, figure = featsift.screen(mixed, Y), Figure()
    ax = plot.volcano(result, ax=figure.subplots())
    drawn = {
        panel.get_xlabel(): sorted(np.hstack([line.get_xdata() for line in panel.lines]))
        for panel in figure.axes
    }
    assert drawn == {
        "2 AUC - 1": sorted(result.effect[1:5]),
        "log odds ratio": [result.effect[5]],
        "statistic (chi2)": [result.statistic[6]],
    }
    assert "1 without a p-value" in ax.get_legend().get_title().get_text()


def test_a_long_path_names_every_move_and_its_metric():
    wide = pd.DataFrame(rng.normal(size=(90, 46))).add_prefix("x")
    search = featsift.SequentialSelector(LinearRegression(), n_features_to_select=45)
    ax = plot.path(search.fit(wide, wide.sum(axis=1)), ax=Figure((9, 5)).subplots())
    labels = ax.get_xticklabels()
    assert {label.get_text()[2:] for label in labels} == set(search.get_feature_names_out())
    assert not overprinted(labels)
    assert ax.get_ylabel().startswith("r2")


def test_crowded_sizes_keep_the_chosen_tick_and_do_not_overprint():
    selector = featsift.FilterSelectorCV(GaussianNB(), ks=[1, *range(100, 130, 3)], cv=2)
    ax = plot.performance(selector.fit(rng.normal(size=(40, 130)), Y), ax=Figure().subplots())
    assert selector.k_ in ax.get_xticks()
    assert not overprinted(ax.get_xticklabels())
    assert ax.get_ylabel().startswith("neg_brier_score")
