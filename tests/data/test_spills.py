"""Stores of row chunks are read once, and what cannot fit is refused before any of it is read."""

import gc
import shutil
import sys
import tempfile
import tracemalloc

import anndata
import dask
import dask.array as da
import h5py
import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import featsift
from featsift._data.capacity import check_memory
from featsift._data.matrix import read_matrix

pytestmark = pytest.mark.filterwarnings("ignore:Writing zarr v2")
ROWS, WIDTH = 90, 130
rng = np.random.default_rng(0)
Y = np.arange(ROWS) % 3
RATES = np.exp(rng.normal(-1, 1, WIDTH) + (Y[:, None] == 1) * (np.arange(WIDTH) % 5 == 0))
X = rng.poisson(RATES).astype("f4")
X[20:45] = X[:, 60:70] = 0
X[7, 3] = np.nan


@pytest.fixture(autouse=True)
def small_slabs(monkeypatch):
    for module in ("sources", "spills"):
        monkeypatch.setattr(f"featsift._data.{module}.SLAB_BYTES", 6000)


@pytest.fixture
def read(monkeypatch):
    """The sizes of all that is read of Zarr arrays and HDF5 datasets."""
    sizes = []

    def counted(original):
        def get(store, *key):
            values = original(store, *key)
            sizes.append(np.size(values))
            return values

        return get

    for kind in (zarr.Array, h5py.Dataset):
        monkeypatch.setattr(kind, "__getitem__", counted(kind.__getitem__))
    return sizes


def hdf5(folder, chunks=None, values=X):
    return h5py.File(folder / "X.h5", "w").create_dataset("X", data=values, chunks=chunks)


def backed(folder, values=None):
    group = h5py.File(folder / "X.h5", "w")
    anndata.io.write_elem(group, "X", sparse.csr_matrix(X) if values is None else values)
    return anndata.io.sparse_dataset(group["X"])


def unsorted(folder):
    mirrored = sparse.csr_matrix(X[:, ::-1])
    return backed(
        folder, sparse.csr_matrix((mirrored.data, WIDTH - 1 - mirrored.indices, mirrored.indptr))
    )


def lazy(folder, chunks=((20, 25, 0, 45), (100, 30))):
    return da.from_array(hdf5(folder), chunks)


STORES = {
    "zarr": lambda _: zarr.array(X, chunks=(7, 200)),
    "zarr of wide chunks": lambda _: zarr.array(X, chunks=(7, 50)),
    "hdf5": lambda folder: hdf5(folder, (11, WIDTH)),
    "hdf5 without chunks": hdf5,
    "backed csr": backed,
    "backed csr, unsorted": unsorted,
    "dask": lazy,
    "dask of a mask": lambda folder: da.ma.masked_equal(da.nan_to_num(lazy(folder) + 1), 0) - 1,
    "dask of sparse": lambda folder: lazy(folder).map_blocks(sparse.csr_matrix),
    "dask of csr": lambda folder: anndata.experimental.read_elem_lazy(
        backed(folder).group, chunks=(20, WIDTH)
    ),
}


@pytest.mark.parametrize("name", STORES)
def test_a_pass_for_each_class_reads_the_store_once(name, tmp_path, read):
    options = {"categorical": [1, 50, 129], "permutations": 20, "random_state": 0}
    store = STORES[name](tmp_path)
    read.clear()
    ours = featsift.screen_each_class(store, Y, **options)
    stored = 2 * np.count_nonzero(X) if "csr" in name else X.size
    assert stored <= sum(read) < 1.15 * stored
    for label, plain in featsift.screen_each_class(X, Y, **options).items():
        for field in ("statistic", "pvalue", "pvalue_fwer", "mean_in"):
            assert_allclose(getattr(ours[label], field), getattr(plain, field), 1e-9)


@pytest.mark.parametrize("name", ["zarr of wide chunks", "backed csr", "dask of sparse"])
@pytest.mark.parametrize("columns", [range(WIDTH), range(45, 111), np.array([2, 64, 129])])
def test_any_columns_can_be_loaded(name, columns, tmp_path):
    (values,) = dask.compute(read_matrix(STORES[name](tmp_path)).parts[0].source.load(columns))
    assert_array_equal(values.toarray() if sparse.issparse(values) else values, X[:, columns])


@pytest.mark.parametrize("store", [hdf5, backed])
def test_memory_stays_far_below_the_size_of_the_store(store, tmp_path, monkeypatch):
    monkeypatch.setattr("featsift._data.spills.SLAB_BYTES", 2**20)
    values, y = np.tile(np.nan_to_num(X), (100, 5)), np.tile(Y, 100)
    held = store(tmp_path, values=values if store is hdf5 else sparse.csr_matrix(values))
    featsift.score(held[:3000], y[:3000], "f")  # so that the compiler's memory does not count
    tracemalloc.start()
    featsift.score(held, y, "f", n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "X.h5").stat().st_size / 4


@pytest.fixture
def files(monkeypatch):
    """The temporary files that are made."""
    files, create = [], tempfile.TemporaryFile
    monkeypatch.setattr(
        tempfile, "TemporaryFile", lambda **options: files.append(create(**options)) or files[-1]
    )
    return files


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
@pytest.mark.parametrize("step", ["write", "read"])
@pytest.mark.parametrize("call", ["screen", "score", "screen_each_class", "screen_each_outcome"])
def test_the_copy_is_gone_while_a_traceback_is_kept(call, step, error, files, monkeypatch):
    def fail(*_):
        raise error

    monkeypatch.setattr(f"featsift._data.spills._Scratch.{step}", fail)
    with pytest.raises(error) as kept:
        getattr(featsift, call)(STORES["zarr"](None), X[:, :2] + 0.5 if "outcome" in call else Y)
    assert kept.tb and [file.closed for file in files] == [True]


def test_the_copy_is_gone_when_the_call_returns(tmp_path, files):
    gc.disable()
    try:
        results = [featsift.screen(store, Y) for store in (backed(tmp_path), STORES["zarr"](None))]
        assert [file.closed for file in files] == [True] * len(results)
    finally:
        gc.enable()


@pytest.mark.parametrize("name", ["zarr", "backed csr", "dask", "dask of csr"])
def test_a_full_disk_is_found_at_once(name, tmp_path, read, monkeypatch):
    store, usage = STORES[name](tmp_path), shutil.disk_usage(tmp_path)._replace(free=5000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    read.clear()
    with dask.config.set(scheduler="sync"), pytest.raises(OSError, match=r"MiB free. Set TMPDIR"):
        featsift.screen(store, Y)
    assert sum(read) <= (np.count_nonzero(X) if name == "dask of csr" else ROWS + 1)


def test_indices_out_of_range_are_an_error(tmp_path):
    store = backed(tmp_path)
    store.group["indices"][5] = 10**6
    with pytest.raises(ValueError, match="must be <"):
        featsift.screen(store, Y)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows refuses the allocation itself")
def test_no_machine_has_a_petabyte():
    with pytest.raises(MemoryError, match=r"1,048,576.0 GiB of memory, and there is [\d,.]+ GiB"):
        check_memory(2**50, "It", "")


def test_what_no_memory_holds_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr("featsift._data.capacity.memory_limit", lambda: 2**30)
    y = np.arange(10**5) % 2
    vast = zarr.zeros((10**5, 10**6), chunks=(10**5, 10), dtype="f4")
    with pytest.raises(MemoryError, match=r"Loading X would take 372.5 GiB.*FilterSelector"):
        featsift.LarsSelector().fit(vast, y)
    with pytest.raises(MemoryError, match=r"100,000,000 results would take 3.0 GiB.* is 1.0 GiB"):
        featsift.screen_each_class(sparse.csc_array((2000, 10**5)), np.arange(2000) // 2, "t")
    with pytest.raises(MemoryError, match=r"100,000,000 results.*keep_below"):
        featsift.screen_each_outcome(np.eye(20, 10**5), rng.normal(size=(20, 1000)))
