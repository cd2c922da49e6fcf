"""Write a Dask array to Zarr from the workers, under a model fitted on a sample of its chunks.

python examples/dask_to_zarr.py labels.zarr
"""

import sys

import dask
import dask.array as da
import numpy as np
import zarr
from distributed import Client, LocalCluster

import twopart
from twopart.codecs.zarr import TwopartCodec


def fit_on_chunks(array: da.Array, count: int = 16) -> twopart.Model:
    """Only the sampled chunks are computed, and only the model comes back from the cluster."""
    array = array.rechunk(array.chunksize)
    # A chunk at the far edge is cut short, where Zarr will pad it.
    grid = [length // side for length, side in zip(array.shape, array.chunksize, strict=True)]
    total = int(np.prod(grid))
    chosen = np.random.default_rng(0).choice(total, min(count, total), replace=False)
    blocks = array.to_delayed()
    return dask.delayed(twopart.fit)([blocks[np.unravel_index(n, grid)] for n in chosen]).compute()


def write(array: da.Array, store: str) -> zarr.Array:
    """Every worker must be able to reach `store`."""
    target = zarr.create_array(
        store,
        shape=array.shape,
        dtype=array.dtype,
        chunks=array.chunksize,
        serializer=TwopartCodec(model=fit_on_chunks(array)),
        compressors=None,
    )
    # No two tasks write to one chunk, so they need no lock.
    da.store(array.rechunk(target.chunks), target, lock=False)
    return target


def rings(side: int) -> da.Array:
    """A made label map."""
    y, x = da.indices((side, side), chunks=(128, 128))
    return (3 * (da.sin(y / 61) + da.cos(x / 47) + da.sin((x + y) / 83)) + 9).astype(np.uint8)


if __name__ == "__main__":
    cluster = LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster):
        labels = rings(1000)
        written = write(labels, sys.argv[1])
        assert (da.from_zarr(written) == labels).all().compute()
    print(f"{written.nbytes:,} bytes in {written.nbytes_stored():,}")
