"""The HDF5 filter, through h5py and xarray."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
import xarray as xr

import twopart
from twopart.codecs.hdf5 import FILTER_ID, Twopart

FIELD = np.cumsum(np.random.default_rng(0).integers(-2, 3, (70, 90)), axis=1).astype("<i2")
CHUNKS = (40, 50)


@pytest.fixture
def file(tmp_path):
    """With no cache, every read and write passes through the filter."""
    with h5py.File(tmp_path / "a.h5", "w", rdcc_nbytes=0) as opened:
        yield opened


def first_chunk(dataset):
    skipped, blob = dataset.id.read_direct_chunk((0,) * dataset.ndim)
    assert not skipped
    return blob


@pytest.mark.parametrize("dtype", ["?", "u1", "<i2", ">i4", "<f2", "<f8", "<c8"])
def test_a_chunk_is_compressed_as_an_array(file, dtype):
    array = FIELD.astype(dtype)
    dataset = file.create_dataset("a", data=array, chunks=CHUNKS, **Twopart(effort=1))
    assert np.array_equal(dataset[...], array)
    assert first_chunk(dataset) == twopart.compress(array[:40, :50], effort=1)


@pytest.mark.parametrize(
    "dtype",
    ["S5", "V3", [("a", "u1"), ("b", "<f4", (2,))], ("<i2", (3,)), h5py.enum_dtype({"a": 1}), "?"],
    ids=str,
)
@pytest.mark.parametrize("shuffle", [False, True])
def test_every_byte_of_other_types_is_kept(file, dtype, shuffle):
    dataset = file.create_dataset("a", (300,), dtype, chunks=(200,), shuffle=shuffle, **Twopart())
    kind = dataset.id.get_type()
    data = np.random.default_rng(0).integers(0, 4, 300 * kind.get_size(), np.uint8)
    dataset.id.write(h5py.h5s.ALL, h5py.h5s.ALL, data, kind)
    dataset.id.read(h5py.h5s.ALL, h5py.h5s.ALL, back := np.empty_like(data), kind)
    assert np.array_equal(back, data) and first_chunk(dataset)


def test_types_of_variable_length(file):
    words = file.create_dataset("a", data=["a", "bc"] * 9, dtype=h5py.string_dtype(), **Twopart())
    assert list(words.asstr()[:2]) == ["a", "bc"]
    rows = file.create_dataset("b", (9,), h5py.vlen_dtype("i4"), **Twopart())
    rows[3] = [1, 2]
    assert rows[3].tolist() == [1, 2]


@pytest.mark.parametrize("other", [{"shuffle": True}, {"fletcher32": True}, {"scaleoffset": 0}])
def test_beside_other_filters(file, other):
    dataset = file.create_dataset("a", data=FIELD, chunks=CHUNKS, **other, **Twopart())
    assert np.array_equal(dataset[...], FIELD)
    alone = twopart.compress(FIELD[:40, :50])
    assert first_chunk(dataset).startswith(alone[:3] if "scaleoffset" in other else alone)


def test_resizing_copying_and_many_axes(file):
    dataset = file.create_dataset("a", data=FIELD, maxshape=(None, 90), chunks=CHUNKS, **Twopart())
    dataset.resize(30, axis=0)
    dataset.resize(100, axis=0)
    dataset[90:] = 7
    file.copy("a", "b")
    assert np.array_equal(file["b"][...], np.vstack([FIELD[:30], [[0] * 90] * 60, [[7] * 90] * 10]))
    deep = FIELD.ravel()[:4096].reshape((2,) * 12)
    dataset = file.create_dataset("c", data=deep, chunks=deep.shape, compression=FILTER_ID)
    assert np.array_equal(dataset[...], deep) and first_chunk(dataset)


def test_a_bad_effort(file, caplog):
    with pytest.raises(twopart.OptionError, match="effort"):
        Twopart(effort=4)
    with pytest.raises(ValueError):
        file.create_dataset("a", data=FIELD, compression=FILTER_ID, compression_opts=(4,))
    assert "effort must be" in caplog.text


def test_damaged_and_forged_chunks_are_errors(file, caplog):
    dataset = file.create_dataset("a", data=FIELD, chunks=CHUNKS, **Twopart())
    sound, random = first_chunk(dataset), np.random.default_rng(0)
    forged = [sound[:-1], b"%s%n", twopart.compress(b"short"), twopart.compress(bytes(1 << 24))]
    for place in random.integers(len(sound), size=30):
        forged.append(sound[:place] + bytes([sound[place] ^ 16]) + sound[place + 1 :])
    tracemalloc.start()
    for blob in forged:
        dataset.id.write_direct_chunk((0, 0), blob)
        with pytest.raises(OSError):
            dataset[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "truncated" in caplog.text and "holds 5 bytes" in caplog.text
    assert peak < 1 << 23 and np.array_equal(dataset[40:], FIELD[40:])


def test_threads(file):
    def round_trip(number):
        dataset = file.create_dataset(str(number), data=FIELD + number, chunks=CHUNKS, **Twopart())
        return np.array_equal(dataset[...], FIELD + number)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(round_trip, range(8)))


def test_xarray(tmp_path):
    data = xr.Dataset({"height": (("y", "x"), FIELD)})
    encoding = {"height": {**Twopart(), "chunksizes": CHUNKS}}
    data.to_netcdf(tmp_path / "a.nc", engine="h5netcdf", encoding=encoding)
    assert xr.load_dataset(tmp_path / "a.nc", engine="h5netcdf").identical(data)
    with h5py.File(tmp_path / "a.nc") as file:
        assert first_chunk(file["height"]) == twopart.compress(FIELD[:40, :50])


LEFT_OPEN = """
import atexit, ctypes, h5py
atexit.register(lambda: late.__setitem__(..., 2))  # After the filter's own handler.
from twopart.codecs.hdf5 import Twopart
file = h5py.File("a.h5", "w")
early, late = (file.create_dataset(name, (999,), "i2", **Twopart()) for name in ("early", "late"))
early[...] = 1
ctypes.pythonapi.Py_IncRef(ctypes.py_object((file, early, late)))  # HDF5 itself must close them.
"""


def test_a_file_left_open_at_exit(piped):
    assert piped(program=("-c", LEFT_OPEN)) == (0, b"", "")
    with h5py.File("a.h5") as file:
        assert set(file["early"][:]) == {1} and set(file["late"][:]) == {2}
        assert first_chunk(file["early"])


INTERRUPTED = """
import sys, h5py, twopart
from twopart.codecs.hdf5 import Twopart
from twopart.codecs.hdf5_chunks import Chunks
def interrupted(*_, **__):
    raise KeyboardInterrupt
with h5py.File("a.h5", "w", rdcc_nbytes=0) as file:
    file.create_dataset("early", data=[4] * 999, **Twopart())
    Chunks.encode = Chunks.decode = interrupted
    try:
        file.create_dataset("late", (3,), "i2", **Twopart())[...] = 5
    except KeyboardInterrupt:
        print(file["late"][:], sys.gettrace())
    try:
        file["early"][:]
    except KeyboardInterrupt:
        print("not read")
"""


def test_an_interrupt_is_raised_by_the_call_that_it_fell_in(piped):
    assert piped(program=("-c", INTERRUPTED)) == (0, b"[5 5 5] None\nnot read\n", "")


IN_A_CYCLE = """
import gc, sys, threading, h5py, numpy as np
from twopart.codecs.hdf5 import Twopart
data = (np.arange(int(sys.argv[1])) // 5).astype("i2")
def forget_a_dataset():
    cycle = [file["a"]]
    cycle.append(cycle)
def collect_soon(frame, event, _):
    if frame.f_globals["__name__"] == "twopart.codecs.hdf5":
        gc.set_threshold(1, 1, 1)
def collect_on_this_thread(*_):
    if gc.isenabled():
        gc.collect()
gc.set_threshold(1 << 30)
threading.setprofile(collect_on_this_thread)
with h5py.File("a.h5", "w") as file:
    dataset = file.create_dataset("a", data.shape, "i2", chunks=data.shape, **Twopart())
    forget_a_dataset()
    dataset[...] = data
    del dataset
    sys.setprofile(collect_soon)
sys.setprofile(None)
assert gc.isenabled()
with h5py.File("a.h5") as file:
    assert np.array_equal(file["a"][...], data)
"""


@pytest.mark.parametrize("length", [1 << 15, 9 << 20])
def test_no_finaliser_runs_inside_the_filter(piped, length):
    """One chunk is flushed as its file closes, and the other is coded on threads."""
    assert piped(length, program=("-c", IN_A_CYCLE)) == (0, b"", "")


COPIED = """
import h5py, numpy as np
from twopart.codecs.hdf5 import Twopart
data = np.random.default_rng(0).integers(0, 1 << np.arange(16)[:, None], (16, 40_000), "u2")
with h5py.File("a.h5", "w") as file:
    file.create_dataset("a", data=data, chunks=(1, 40_000), **Twopart())
with h5py.File("a.h5") as file, h5py.File("b.h5", "w") as other:
    dataset = file["a"]
    dataset[:]
    file.copy(dataset, other)
    assert np.array_equal(other["a"][...], data)
"""


def test_copying_a_dataset_whose_chunks_are_cached(piped):
    assert piped(program=("-c", COPIED)) == (0, b"", "")
