"""Every form of an AnnData gives the answer of its plain arrays."""

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import Ridge

import featsift

rng = np.random.default_rng(0)
X = rng.poisson(1, (60, 5)).astype(float)
OBS = pd.DataFrame(
    {
        "y": X[:, 2] + rng.normal(size=60),
        "age": pd.array([None, *rng.integers(20, 80, 59)], "Int64"),
        "batch": pd.Categorical([*rng.choice(list("uvw"), 59), None]),
        "donor": [f"d{i // 2}" for i in range(60)],
    },
    index=[f"cell {i}" for i in range(60)],
)


@pytest.fixture(params=[np.array, sparse.csr_matrix])
def stored(request):
    data = anndata.AnnData(request.param(X), obs=OBS.copy())
    data.raw = data.copy()
    return data


@pytest.fixture(params=["raw", "backed", "lazy"])
def data(request, stored, tmp_path):
    if request.param == "raw":
        yield stored[:, :2].copy().raw
    elif request.param == "backed":
        stored.write_h5ad(tmp_path / "data.h5ad")
        backed = anndata.read_h5ad(tmp_path / "data.h5ad", backed="r")
        yield backed
        backed.file.close()
    else:
        pytest.importorskip("xarray")
        if not hasattr(anndata.experimental, "read_lazy"):
            pytest.skip("this release of anndata cannot read lazily")
        stored.write_zarr(tmp_path / "data.zarr")
        yield anndata.experimental.read_lazy(tmp_path / "data.zarr")


def test_a_design_by_name(data):
    for design in ({"covariates": ["age", "batch"]}, {"covariates": "batch"}, {"strata": "batch"}):
        expected = featsift.screen(X, OBS.y, **{name: OBS[keys] for name, keys in design.items()})
        assert_allclose(featsift.screen(data, "y", **design).statistic, expected.statistic)


def test_selectors_and_nested_cv(data):
    selector, options = featsift.FilterSelector(k=2), {"random_state": 0, "n_jobs": 1}
    assert_allclose(
        featsift.nested_cv(
            selector, Ridge(solver="lsqr"), data, "y", groups="donor", **options
        ).scores,
        featsift.nested_cv(
            selector, Ridge(solver="lsqr"), X, OBS.y, groups=OBS.donor, **options
        ).scores,
    )
    for selector in (
        featsift.SequentialSelector(Ridge(), n_features_to_select=1),
        featsift.FilterSelectorCV(Ridge(), ks=[1]),
        featsift.LarsSelector(k=1),
    ):
        assert_array_equal(selector.fit(data, "y").get_support(indices=True), [2])
