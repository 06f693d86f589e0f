"""The results of `screen_each_class`, against scanpy."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import featsift

rng = np.random.default_rng(0)
Y = rng.choice(list("abcd"), 400)
RATES = np.exp(rng.normal(-0.5, 1, (4, 40)))
COUNTS = rng.poisson(RATES[np.unique(Y, return_inverse=True)[1]])
COUNTS[:, 3], COUNTS[Y != "a", 4] = 0, 0


def cells(base=None):
    obs = pd.DataFrame({"cluster": pd.Categorical(Y)}, [f"cell {i}" for i in range(400)])
    adata = anndata.AnnData(sparse.csr_matrix(COUNTS * 1.0), obs)
    adata.var_names, adata.layers["counts"] = [f"gene {j}" for j in range(40)], COUNTS
    sc.pp.log1p(adata, base=base)
    return adata


def table(adata):
    return sc.get.rank_genes_groups_df(adata, None).set_index(["group", "names"]).sort_index()


@pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning:scanpy")  # the empty gene
@pytest.mark.parametrize(("base", "reference"), [(None, None), (2, None), (None, "b")])
def test_tables_equal_those_of_scanpy(base, reference):
    adata, options = cells(base), {"method": "wilcoxon", "tie_correct": True, "pts": True}
    sc.tl.rank_genes_groups(adata, "cluster", reference=reference or "rest", **options)
    theirs, params = table(adata), adata.uns["rank_genes_groups"]["params"]
    markers = featsift.screen_each_class(adata, "cluster", "auto", reference, method="asymptotic")
    adata.uns["rank_genes_groups"] = markers.to_scanpy()
    ours = table(adata)
    assert adata.uns["rank_genes_groups"]["params"] == params
    assert_allclose(ours.logfoldchanges, theirs.logfoldchanges, 1e-6, 1e-6)
    assert_allclose(ours.scores, theirs.scores, atol=0.01)  # the correction for continuity
    assert_allclose(np.log(ours.pvals), np.log(theirs.pvals), 0.01, 0.01)
    for share in theirs.filter(like="pct_nz"):
        assert_allclose(ours[share], theirs[share])


def test_scanpy_filters_and_stores_the_result(tmp_path):
    adata = cells(2)
    adata.raw = adata.copy()
    adata.X = -adata.X
    markers = featsift.screen_each_class(adata.raw, adata.obs.cluster)
    adata.uns["rank_genes_groups"] = found = markers.to_scanpy()
    assert (found["params"]["use_raw"], found["params"]["groupby"]) == (True, "cluster")
    assert (np.diff(found["scores"]["c"]) <= 0).all()
    expected = featsift.screen_each_class(cells(2), "cluster")["c"].log_fold_change
    assert_allclose(markers["c"].log_fold_change, expected)
    adata.write_h5ad(tmp_path / "cells.h5ad")
    assert table(anndata.read_h5ad(tmp_path / "cells.h5ad")).equals(table(adata))
    sc.tl.filter_rank_genes_groups(adata, min_in_group_fraction=0.05, max_out_group_fraction=0.001)
    assert pd.Series(adata.uns["rank_genes_groups_filtered"]["names"]["a"]).dropna().tolist() == [
        "gene 4"
    ]


def test_fold_changes_follow_what_x_holds():
    def changes(X, *arguments, **options):
        return featsift.screen_each_class(X, Y, *arguments, **options)["b"].log_fold_change[5:]

    ratios = np.log2(COUNTS[Y == "b", 5:].mean(axis=0) / COUNTS[Y != "b", 5:].mean(axis=0))
    assert_allclose(changes(cells(), layer="counts"), ratios, 1e-6)
    assert_allclose(changes(COUNTS, covariates=np.arange(400)), ratios, 1e-6)
    assert_allclose(changes(COUNTS * 123.4), ratios, 1e-6)
    logs = np.log2(1 + COUNTS)
    assert_allclose(changes(logs, log_base=2), changes(np.log1p(COUNTS)))
    differences = (logs[Y == "b"].mean(axis=0) - logs[Y != "b"].mean(axis=0))[5:]
    assert_allclose(changes(logs - 3, "moderated_t"), differences)
    assert_allclose(changes(cells(), "moderated_t"), differences)
    assert np.isnan(changes(logs - logs.mean(axis=0))).all()
    assert "negative means" in repr(featsift.screen_each_class(logs - 1, Y)["a"])
    with pytest.raises(ValueError, match="log_base"):
        changes(logs, log_base=1)


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
def test_z_is_that_of_a_normal_test(alternative):
    options = {"alternative": alternative, "method": "asymptotic"}
    result = featsift.screen_each_class(COUNTS, Y, "logistic", **options)["b"]
    assert_allclose(result.z, result.statistic, 1e-6)


@pytest.mark.parametrize("name", ["auc", "kruskal"])
def test_summaries_list_raised_genes_first(name):
    markers = featsift.screen_each_class(cells(), "cluster", name)
    result = markers["a"]
    z = np.nan_to_num(stats.ranksums(COUNTS[Y == "a"], COUNTS[Y != "a"]).statistic)
    raised, lowered = result.raised(40), result.lowered(40)
    assert (set(raised.index), set(lowered.index)) == tuple(
        set(np.flatnonzero(side)) for side in (z > 0, z < 0)
    )
    assert (np.diff(raised.z) <= 0).all()
    assert (np.diff(lowered.z) >= 0).all()
    assert f"rest: +{raised.feature[0]}, +" in repr(markers)
    assert f", -{lowered.feature[0]}, -" in repr(markers)
    rows = repr(result).splitlines()[2:17]
    assert [int(row.split()[1]) for row in rows] == [*raised.index[:10], *lowered.index[:5]]


@pytest.mark.parametrize("options", [{}, {"reference": "b"}, {"covariates": np.arange(400) % 7}])
@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ["auc", "t"])
def test_classes_picks_results_and_changes_none(name, hold, options):
    everything = featsift.screen_each_class(hold(COUNTS), Y, name, **options)
    for classes, keys in ((["d", "a", "d"], ["d", "a"]), ("c", ["c"])):
        picked = featsift.screen_each_class(hold(COUNTS), Y, name, classes=classes, **options)
        assert list(picked) == keys
        for key in keys:
            for field in ("pvalue", "effect", "log_fold_change"):
                assert_allclose(getattr(picked[key], field), getattr(everything[key], field), 1e-9)


@pytest.mark.parametrize(
    ("classes", "message"),
    [(["a", "z"], "'z' is none of y's"), ([], "at least one"), (["b"], "not the reference")],
)
def test_bad_classes_are_named(classes, message):
    with pytest.raises(ValueError, match=message):
        featsift.screen_each_class(COUNTS, Y, reference="b", classes=classes)


def test_later_changes_to_x_change_nothing():
    X = np.log1p(COUNTS)
    early, late = (featsift.screen_each_class(X, Y)["a"] for _ in range(2))
    expected = early.z, early.log_fold_change
    X[:] = 0
    assert_array_equal((late.z, late.log_fold_change), expected)
