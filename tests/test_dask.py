"""The recipe of examples/dask_to_zarr.py, on worker processes."""

import runpy
import sys
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import zarr
from distributed import Client, LocalCluster
from shapes import labels, same

import twopart
from twopart.codecs.zarr import TwopartCodec

RECIPE = runpy.run_path(str(Path(__file__).parent.parent / "examples/dask_to_zarr.py"))


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=2,
        processes=True,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",  # The scheduler listens even without a dashboard.
        scheduler_kwargs={"dashboard": False},
        local_directory=str(tmp_path_factory.mktemp("workers")),
    )
    with cluster, Client(cluster) as connected:
        yield connected


def models_parsed():
    module = sys.modules.get("twopart.codecs.configuration")
    return module and module._parsed.cache_info().misses


def test_the_workers_fit_write_and_read(client, tmp_path, monkeypatch):
    data = labels((500, 450))
    with monkeypatch.context() as patch:
        patch.setattr(twopart.Model, "encode", None)  # This process may code no chunk.
        written = RECIPE["write"](da.from_array(data, chunks=64), str(tmp_path))
    # Every worker took part, and parsed the model at most once for each of its two threads.
    assert [count in (1, 2) for count in client.run(models_parsed).values()] == [True, True]
    assert written.nbytes_stored() < data.nbytes / 10
    record = (tmp_path / "c/1/2").read_bytes()
    assert record == written.serializer.fitted.encode(data[64:128, 128:192])
    assert same(zarr.open_array(tmp_path)[...], data)
    assert same(da.from_zarr(str(tmp_path)).compute(), data)


@pytest.mark.parametrize("chunks", [((10, 50, 40), (70, 20)), -1], ids=["uneven", "one"])
def test_other_chunks(client, tmp_path, chunks):
    data = labels((100, 90))
    RECIPE["write"](da.from_array(data, chunks=chunks), str(tmp_path))
    assert same(zarr.open_array(tmp_path)[...], data)


def test_a_shard_a_task(client, tmp_path):
    data = labels((300, 200)).astype(np.uint64) << 40
    layout = {"chunks": (32, 32), "shards": (128, 128), "compressors": None}
    target = zarr.create_array(
        tmp_path, shape=data.shape, dtype=data.dtype, serializer=TwopartCodec(), **layout
    )
    da.store(da.from_array(data, chunks=50).rechunk(target.shards), target, lock=False)
    assert same(target[...], data)
