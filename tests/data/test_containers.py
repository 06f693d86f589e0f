"""Every container, dtype and layout gives the answer of a plain float64 array."""

import functools

import anndata
import dask.array as da
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import featsift
from featsift._screening.choice import BY_NAME

ROWS = 40
rng = np.random.default_rng(0)
WHOLE = rng.integers(-2, 4, (ROWS, 70)) * (rng.random((ROWS, 70)) < np.linspace(0, 1, 70)) * 1.0
WHOLE[:, 20] *= 30
GAPS = np.where((rng.random(WHOLE.shape) < 0.1) & (np.arange(70) % 9 == 1), np.nan, WHOLE)
OUTCOMES = {
    "two classes": np.r_[np.nan, np.arange(1, ROWS) % 3 == 0],
    "many classes": np.arange(ROWS) % 3,
    "ten classes": np.arange(ROWS) % 10,
    "numeric": rng.normal(size=ROWS).round(1),
}
CASES = [
    *[(name, "two classes", False) for name in ("auc", "t", "pooled_t", "chi2")],
    *[
        (name, kind, False)
        for name in ("f", "kruskal", "chi2")
        for kind in ("many classes", "ten classes")
    ],
    *[(name, "numeric", False) for name in ("pearson", "spearman")],
    *[(name, "numeric", True) for name in ("f", "kruskal")],
]


def untidy(X):
    """Stored zeros, duplicates and unsorted indices."""
    columns, rows = np.nonzero((X.T != 0) | (np.arange(ROWS) % 7 == 0))
    order = np.lexsort((-np.r_[rows, rows], np.r_[columns, columns]))
    data = np.r_[X[rows, columns] - 5, np.full(len(rows), 5)][order]
    starts = np.r_[0, 2 * np.bincount(columns).cumsum()]
    return sparse.csc_matrix((data, np.r_[rows, rows][order], starts), X.shape)


def mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


def backed(X, folder):
    anndata.AnnData(X).write_h5ad(folder / "X.h5ad")
    return anndata.read_h5ad(folder / "X.h5ad", backed="r")


def coded(X, dtype):
    return np.nan_to_num(X, nan=-127).astype(dtype)


def by_name(X):
    return {f"x{j}": column for j, column in enumerate(X.T)}


CONTAINERS = {
    "float32 Fortran": lambda X, _: np.asfortranarray(X, "f4"),
    "strided float16": lambda X, _: np.repeat(X, 2, axis=1).astype("f2")[:, ::2],
    "int8 with a code": lambda X, _: coded(X, "i1"),
    "int64 with a code": lambda X, _: coded(X, "i8"),
    "masked": lambda X, _: np.ma.masked_equal(coded(X, "i1"), -127),
    "lists": lambda X, _: X.tolist(),
    "csr": lambda X, _: sparse.csr_array(X.astype("f4")),
    "coo with a code": lambda X, _: sparse.coo_matrix(coded(X, "i1")),
    "lil": lambda X, _: sparse.lil_array(X),
    "untidy csc": lambda X, _: untidy(X),
    "pandas": lambda X, _: pd.DataFrame(X, columns=[0, "a"] * 35),
    "pandas nullable": lambda X, _: pd.DataFrame(X).astype(
        {1: "Int8", 5: object, 10: "int64[pyarrow]"}
    ),
    "polars": lambda X, _: pl.DataFrame(by_name(X), nan_to_null=True).cast({"x1": pl.Int16}),
    "arrow": lambda X, _: pa.table(
        {k: pa.array(v, from_pandas=True) for k, v in by_name(X).items()}
    ),
    "memory map": mapped,
    "zarr": lambda X, folder: zarr.array(X, chunks=(16, 24), store=folder / "X.zarr"),
    "hdf5": lambda X, folder: h5py.File(folder / "X.h5", "w").create_dataset(
        "X", data=X, chunks=(8, 70)
    ),
    "anndata": lambda X, _: anndata.AnnData(sparse.csr_matrix(X)),
    "backed dense": backed,
    "backed csr": lambda X, folder: backed(sparse.csr_matrix(X), folder),
    "backed csc": lambda X, folder: backed(sparse.csc_matrix(X), folder),
    "dask": lambda X, _: da.from_array(X, chunks=(16, 33)),
    "dask of sparse": lambda X, _: da.from_array(X, chunks=(16, 40)).map_blocks(sparse.csr_matrix),
}


def run(X, name, kind, categorical, **options):
    columns = range(70) if categorical else None
    options |= {"categorical": columns, "permutations": 99, "random_state": 0}
    return featsift.screen(X, OUTCOMES[kind], name, **options)


expected = functools.cache(functools.partial(run, GAPS))


@pytest.fixture(params=CONTAINERS)
def container(request, tmp_path, monkeypatch):
    for module in ("sources", "spills"):
        monkeypatch.setattr(f"featsift._data.{module}.SLAB_BYTES", 12_000)
    options = {"missing": -127} if "code" in request.param else {}
    return CONTAINERS[request.param](GAPS, tmp_path), options


def test_one_answer(container):
    X, options = container
    for case in CASES:
        ours, plain = run(X, *case, **options), expected(*case)
        for field in ("statistic", "effect", "pvalue", "n"):
            assert_allclose(
                getattr(ours, field), getattr(plain, field), 1e-9, 1e-12, err_msg=str(case)
            )
        assert_array_equal(ours.pvalue_permutation, plain.pvalue_permutation, str(case))
        assert_array_equal(ours.pvalue_fwer, plain.pvalue_fwer, str(case))


def test_selectors_take_every_container(container):
    X, options = container
    selector = featsift.FilterSelector("kruskal", k=3, **options)
    assert selector.fit_transform(X, OUTCOMES["many classes"]).shape == (ROWS, 3)


def test_sparse_input_is_not_changed():
    X = untidy(WHOLE)
    before = [part.copy() for part in (X.data, X.indices, X.indptr)]
    run(X, *CASES[0])
    for old, new in zip(before, (X.data, X.indices, X.indptr), strict=True):
        assert_array_equal(old, new)


@pytest.mark.parametrize("name", ["auc", "t", "chi2", "spearman"])
def test_a_matrix_too_large_to_densify(name):
    rows, width = 100_000, 100_000
    X = sparse.coo_array((np.ones(width), (np.arange(width), np.arange(width))), (rows, width))
    result = featsift.screen(X, np.arange(rows) % 2, name, permutations=20)
    assert (result.pvalue_permutation == 1).all()


@pytest.mark.parametrize("name", ["auc", "t", "chi2"])
@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_an_undeclared_missing_code_is_an_error(name, hold):
    X = np.random.default_rng(0).integers(0, 3, (ROWS, 5)).astype("i1")
    X[3, 2] = -127
    with pytest.raises(ValueError, match=r"Column 2 .*missing=-127"):
        featsift.screen(hold(X), np.arange(ROWS) % 2, name)


def test_anndata_names_layers_and_obs():
    obs = pd.DataFrame({"kind": OUTCOMES["many classes"]}, index=[f"c{i}" for i in range(ROWS)])
    data = anndata.AnnData(np.zeros_like(GAPS), obs, pd.DataFrame(index=list(by_name(GAPS))))
    data.layers["counts"] = GAPS
    result = featsift.screen(data, "kind", layer="counts")
    assert_allclose(result.statistic, expected("kruskal", "many classes", False).statistic)
    assert result.feature[3] == "x3"
    with pytest.raises(ValueError, match="obs has"):
        featsift.screen(data, "type")


def test_killing_a_dask_worker_changes_nothing(cluster):
    import os
    import signal

    X = np.random.default_rng(0).normal(size=(60, 3000))
    y, options = np.arange(60) % 2, {"permutations": 2000, "random_state": 0}
    victims = list(cluster.run(os.getpid).values())[:1]

    def kill(done, total):
        if victims:
            assert done < total
            os.kill(victims.pop(), signal.SIGKILL)

    ours = featsift.screen(da.from_array(X, chunks=(30, 50)), y, progress=kill, **options)
    assert not victims
    assert_array_equal(ours.pvalue_fwer, featsift.screen(X, y, **options).pvalue_fwer)


def test_large_compressed_rows_are_cut_in_place():
    X = np.random.default_rng(0).poisson(np.geomspace(1, 1e-3, 3000), (1500, 3000)).astype("f4")
    y, options = np.arange(1500) % 3, {"categorical": [5, 900, 2000]}
    assert_allclose(
        featsift.score(sparse.csr_array(X), y, **options), featsift.score(X, y, **options)
    )


def test_screening_from_inside_dask_tasks(cluster):
    X, y = WHOLE, OUTCOMES["many classes"]
    futures = cluster.map(lambda size: featsift.score(da.from_array(X, chunks=size), y), [40, 50])
    for future in futures:
        assert_allclose(future.result(timeout=120), featsift.score(X, y))


@pytest.mark.parametrize("name", BY_NAME)
def test_every_statistic_gives_one_answer(name, tmp_path):
    kind = BY_NAME[name].outcomes[0]
    survival = np.rec.fromarrays([np.arange(ROWS) % 4 > 0, np.arange(ROWS) % 9])
    X, y = (WHOLE if name in ("cat", "car") else GAPS)[:, :36], OUTCOMES.get(kind, survival)
    X = np.minimum(np.abs(X), 1) if name == "odds_ratio" else X
    options = {"permutations": 5, "random_state": 0}
    if name == "signed_rank":
        y, options["strata"] = np.arange(ROWS) % 2, np.arange(ROWS) // 2
    plain = featsift.screen(X, y, name, **options)
    assert np.isnan(plain.statistic[0])
    assert plain.ranking[0] != 0
    for held in ("float32 Fortran", "csr", "polars", "zarr", "dask", "masked"):
        ours = featsift.screen(CONTAINERS[held](X, tmp_path), y, name, **options)
        for field in ("statistic", "pvalue", "pvalue_fwer", "n"):
            assert_allclose(getattr(ours, field), getattr(plain, field), 1e-6, 1e-9, err_msg=held)
