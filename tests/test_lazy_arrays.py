"""`open_array` and `decompress_array` against numpy, and the frames that they decode."""

import io
import json
import os
import pickle
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask.array as da
import numpy as np
import pytest

import twopart

FROZEN = Path(__file__).parent / "frozen"
RECORD = np.dtype([("a-b", "u1"), ("温度 [m/s]", ">f8"), ("c", "<i2", (2,))], align=True)
VOLUME = np.random.default_rng(0).integers(0, 99, (20, 10, 25), "<i4")


def saved(array):
    with warnings.catch_warnings(action="ignore"):  # Of version 3, for the field's name.
        np.save(file := io.BytesIO(), array)
    return file.getvalue()


def packed(data, frame_size=1000):
    return twopart.compress(data, model="stored", frame_size=frame_size)


def opened(data, frame_size=1000):
    return twopart.open_array(io.BytesIO(packed(data, frame_size)))


def written(path, data):
    path.write_bytes(packed(data))
    return path


def same(got, expected):
    assert (type(got), got.dtype, got.shape) == (type(expected), expected.dtype, expected.shape)
    assert np.array_equal(got, expected)


def random_key(random, shape):
    def end(length):
        return None if random.random() < 0.4 else int(random.integers(-length - 2, length + 3))

    def index(length):
        if length and random.random() < 0.3:
            return random.integers(-length, length)
        return slice(end(length), end(length), random.choice([None, 1, 2, 3, -1, -2, 7, 2**70]))

    key = [index(length) for length in shape]
    first, last = sorted(random.integers(0, len(key) + 1, 2))
    key = key[:first] if random.random() < 0.3 else [*key[:first], ..., *key[last:]]
    for _ in range(random.integers(3)):
        key.insert(random.integers(len(key) + 1), None)
    return tuple(key)


FORMS = {"array": np.asarray, "npy": saved, "fortran": lambda array: saved(array.copy("F"))}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "<f8", "<M8[s]", "S3", RECORD], ids=str)
def test_indexing_is_numpys(form, dtype):
    random = np.random.default_rng(1)
    for shape in [(), (0,), (61,), (9, 14), (3, 0, 2), (5, 1, 7), (4, 5, 3, 6)]:
        array = np.asarray(random.integers(0, 2 if dtype == "?" else 99, shape)).astype(dtype)
        blob = packed(FORMS[form](array), int(random.choice([7, 50, 333])))
        same(twopart.decompress_array(blob), array)
        lazy = twopart.open_array(io.BytesIO(blob))
        for name in ("shape", "dtype", "ndim", "size", "itemsize", "nbytes"):
            assert getattr(lazy, name) == getattr(array, name)
        same(np.asarray(lazy), array)
        for key in (random_key(random, shape) for _ in range(25)):
            same(lazy[key], array[key])


@pytest.mark.parametrize("order", "CF")
def test_exactly_the_frames_that_hold_it_are_decoded(decoded, order):
    random, data = np.random.default_rng(2), saved(VOLUME.copy(order))
    blob = packed(data, 150)
    places = len(data) - VOLUME.nbytes + 4 * np.arange(VOLUME.size).reshape(20, 10, 25, order=order)
    for key in (random_key(random, VOLUME.shape) for _ in range(100)):
        lazy = twopart.open_array(io.BytesIO(blob))
        decoded.clear()
        same(lazy[key], VOLUME[key])
        needed = {*np.ravel(places[key] // 150), *np.ravel((places[key] + 3) // 150)}
        assert sorted(decoded) == sorted(needed - {0})  # The header's frame is still at hand.


def test_plane_after_plane_decodes_each_frame_once(decoded):
    lazy = opened(VOLUME, 2500)
    assert not decoded
    same(np.stack([lazy[plane] for plane in range(len(lazy))]), VOLUME)
    assert sorted(decoded) == list(range(8))
    same(np.stack(list(lazy)), VOLUME)


def test_frames_that_reuse_a_model():
    walk = np.cumsum(np.random.default_rng(0).integers(-9, 10, 200_000), dtype="<i4")
    lazy = twopart.open_array(io.BytesIO(twopart.compress(walk, frame_size=1 << 15)))
    for key in (slice(None, None, -30_000), -1, slice(70_000, 99_000), 0):
        same(lazy[key], walk[key])


def test_memory_follows_the_result():
    lazy = opened(np.zeros((512, 1 << 15), "u1"), 1 << 16)
    tracemalloc.start()
    lazy[:, 5]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (4 * os.cpu_count() + 16) * (1 << 16)


@pytest.mark.parametrize(
    "key", [20, (0, -11), (0, 0, 0, 0), (..., ...), slice(0, 5, 0), slice(1.5), 2**70], ids=str
)
def test_errors_are_numpys(key):
    with pytest.raises(Exception) as expected:
        VOLUME[key]
    with pytest.raises(expected.type) as raised:
        opened(VOLUME)[key]
    assert str(raised.value) == str(expected.value)


@pytest.mark.parametrize("key", [[1, 2], np.arange(2), True, VOLUME > 0, 1.0, "x", (0, (1, 2))])
def test_other_indices_are_refused(key):
    with pytest.raises(IndexError, match="only integers"):
        opened(VOLUME)[key]


def test_frozen_files_of_each_version():
    versions = set()
    for path in [*FROZEN.rglob("*.2p"), *(FROZEN.parent / "data").rglob("*.2p")]:
        try:
            array = twopart.decompress_array(blob := path.read_bytes())
        except twopart.InputError:
            continue
        with twopart.open_array(path) as lazy:
            key = (slice(None, None, -3),) * array.ndim
            assert (lazy[...].tobytes(), lazy[key].shape) == (array.tobytes(), array[key].shape)
        versions.add(blob[3] >> 4)
    assert 1 in versions


def test_a_npy_file_in_joined_parts_and_after_other_data():
    data = saved(VOLUME)
    blob = packed(data[:5]) + packed(data[5:9001]) + packed(data[9001:])
    file = io.BytesIO(b"before" + blob)
    file.seek(6)
    with twopart.open_array(file) as lazy:
        same(lazy[::7, 3], VOLUME[::7, 3])
        same(lazy[2], VOLUME[2])
    assert not file.closed
    same(twopart.decompress_array(blob), VOLUME)


def npy_of(text):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text + b"ab"


def test_a_header_from_python_2():
    header = b"{'descr': '|u1', 'fortran_order': False, 'shape': (1L, 2L), }\n"
    assert opened(npy_of(header))[0].tobytes() == b"ab"


@pytest.mark.parametrize(
    ("blob", "cause"),
    [
        (packed(b"plain"), "one array"),
        (packed(b""), "one array"),
        (2 * packed(VOLUME), "one array"),
        (packed(saved(VOLUME)[:-1]), "header declares"),
        (packed(2 * saved(VOLUME)), "header declares"),
        (packed(saved(VOLUME)[:50]), "header cannot be read"),
        (packed(npy_of(b"{'descr':'<M8[s/0]','fortran_order':False,'shape':()}")), "header"),
        (packed(saved(np.array([{}]))), "Python objects"),
    ],
    ids=range(8),
)
def test_what_is_not_one_array(blob, cause):
    for call in (twopart.decompress_array, lambda blob: twopart.open_array(io.BytesIO(blob))):
        with pytest.raises(twopart.InputError, match=cause):
            call(blob)


def test_what_is_not_a_seekable_file():
    for file, cause in [(packed(VOLUME), "BytesIO"), (5, "not int"), (io.RawIOBase(), "seek")]:
        with pytest.raises(twopart.InputError, match=cause):
            twopart.open_array(file)


def test_damage_spoils_only_its_own_frame():
    blob = bytearray(packed(VOLUME))
    blob[5500] ^= 1
    lazy = twopart.open_array(io.BytesIO(blob))
    with pytest.raises(twopart.CorruptDataError, match="frame 6"):
        lazy[:8]
    same(lazy[::2], VOLUME[::2])
    with pytest.raises(twopart.CorruptDataError):
        twopart.open_array(io.BytesIO(blob[:-9]))


def test_a_damaged_dtype_is_not_taken_for_an_unknown_one():
    blob = packed(VOLUME).replace(b'"<i4"', b'"xi4"')
    for call in (twopart.decompress_array, lambda blob: twopart.open_array(io.BytesIO(blob))):
        with pytest.raises(twopart.CorruptDataError):
            call(blob)


@pytest.mark.parametrize("new", [VOLUME + 1, VOLUME.astype("<f4"), VOLUME[:5]], ids=range(3))
@pytest.mark.parametrize("by_path", [True, False])
def test_a_file_that_is_written_over_is_refused(tmp_path, by_path, new):
    path, memory = written(tmp_path / "a.2p", VOLUME), io.BytesIO(packed(VOLUME))
    lazy, before = twopart.open_array(path if by_path else memory), path.stat()
    same(lazy[0], VOLUME[0])
    written(path, new)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    memory.__init__(packed(new))
    for key in (0, 1, ...):
        with pytest.raises(twopart.InputError, match="changed since it was opened"):
            lazy[key]


def test_a_change_to_one_frame_is_refused_but_a_new_file_of_that_name_is_not(tmp_path):
    changed = VOLUME.copy()
    changed[3] += 1
    os.utime(written(tmp_path / "a.2p", VOLUME), (0, 0))
    first = twopart.open_array(tmp_path / "a.2p")
    os.utime(written(tmp_path / "b.2p", VOLUME).replace(tmp_path / "a.2p"), (0, 0))
    second = twopart.open_array(tmp_path / "a.2p")
    written(tmp_path / "a.2p", changed)
    same(first[...], VOLUME)
    with pytest.raises(twopart.InputError, match="changed"):
        second[3]


def test_operators_are_numpys():
    lazy = opened(VOLUME)
    same(lazy == 5, VOLUME == 5)
    same(lazy != VOLUME[0], VOLUME[0] != VOLUME)
    same(VOLUME - lazy * 2, -VOLUME)
    assert 5 in lazy and 99 not in lazy and not opened(np.zeros(1)) and lazy in {lazy}
    with pytest.raises(ValueError, match="ambiguous"):
        bool(lazy)
    with pytest.raises(TypeError, match="read-only"):
        lazy += 1


def test_closing(tmp_path):
    with twopart.open_array(written(tmp_path / "a.2p", VOLUME)) as lazy:
        lazy[0][...] = -1  # A result is the caller's own.
        same(lazy[0], VOLUME[0])
    with pytest.raises(ValueError, match="closed"):
        lazy[0]


@pytest.mark.parametrize("by_path", [False, True])
def test_threads_and_dask(tmp_path, by_path):
    lazy = twopart.open_array(written(tmp_path / "a.2p", VOLUME)) if by_path else opened(VOLUME)
    random = np.random.default_rng(3)
    keys = [random_key(random, VOLUME.shape) for _ in range(200)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda key: same(lazy[key], VOLUME[key]), keys))
    chunked = da.from_array(lazy, chunks=(7, 10, 9))
    same(chunked[[1, 5, 19], ::2].compute(), VOLUME[[1, 5, 19], ::2])
    assert da.from_array(lazy, chunks="4kB").sum().compute() == VOLUME.sum()
    if by_path:
        same(chunked.compute(scheduler="processes", num_workers=1), VOLUME)


def test_pickling(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pickled = pickle.dumps(twopart.open_array(path := written(Path("a.2p"), VOLUME)))
    monkeypatch.chdir("..")
    same(pickle.loads(pickled)[3], VOLUME[3])
    written(tmp_path / path, VOLUME[1:])
    with pytest.raises(twopart.InputError, match="changed"):
        pickle.loads(pickled)
    with pytest.raises(TypeError, match="by path"):
        pickle.dumps(opened(VOLUME))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", ["?", "<i4", RECORD], ids=str)
def test_out_in_any_layout(tmp_path, form, dtype):
    array = (VOLUME % 3).astype(dtype)
    blob = packed(FORMS[form](array), 333)
    mapped = np.memmap(tmp_path / "out", dtype, "w+", shape=array.shape)
    strided = np.zeros((20, 20, 25), dtype)[::-1, ::2]
    for out in (np.zeros_like(array), np.zeros_like(array, order="F"), strided, mapped):
        assert twopart.decompress_array(blob, out) is out
        same(np.asarray(out), array)


@pytest.mark.parametrize("form", FORMS)
def test_out_needs_no_second_array(form):
    out = np.ones((256, 1 << 15), "u1")
    blob = packed(FORMS[form](np.zeros_like(out)), 1 << 16)
    tracemalloc.start()
    twopart.decompress_array(blob, out=out, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < out.nbytes / 4 and not out.any()


@pytest.mark.parametrize("form", FORMS)
def test_a_wrong_out_is_left_as_it_was(form):
    blob, zeros = packed(FORMS[form](VOLUME)), np.zeros_like(VOLUME)
    wrong = {
        "shape": zeros.ravel(),
        "dtype": zeros.view(">i4"),
        "read-only": np.broadcast_to(zeros, zeros.shape),
        "mask": np.ma.masked_array(zeros),
        "not memoryview": zeros.data,
    }
    for cause, out in wrong.items():
        with pytest.raises(twopart.InputError, match=cause):
            twopart.decompress_array(blob, out=out)
    assert not zeros.any()


def checkpoint(tensors, **more):
    """A .safetensors file of `tensors`, each its dtype's code, its shape and its bytes."""
    header, data = dict(more), b""
    for name, (code, shape, own) in tensors.items():
        offsets = [len(data), len(data := data + own)]
        header[name] = {"dtype": code, "shape": shape, "data_offsets": offsets}
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


WEIGHTS = {
    "volume": ("I32", VOLUME.shape, VOLUME.tobytes()),
    "bias": ("BF16", (2,), b"\x80\x3f\x00\xc0"),
    "none": ("F32", (0, 3), b""),
    "scale": ("F8_E4M3", (), b"\x38"),
    "mask": ("BOOL", (3,), b"\1\0\1"),
    "packed": ("F4", (2,), b"\0"),
}


def test_tensors(tmp_path, decoded):
    path = written(tmp_path / "a.2p", checkpoint(WEIGHTS, __metadata__={"format": "pt"}))
    with twopart.open_tensors(path) as tensors:
        assert list(tensors) == list(WEIGHTS) and tensors.metadata == {"format": "pt"}
        with tensors["bias"] as bias:
            assert (bias.dtype.name, bias[:].tolist()) == ("bfloat16", [1, -2])
        assert decoded == [0, 20]
        assert tensors["scale"][()] == 1 and tensors["none"][:].shape == (0, 3)
        same(tensors["mask"][:], np.array([True, False, True]))
        same(pickle.loads(pickle.dumps(tensors))["volume"][3, ::-2], VOLUME[3, ::-2])
        assert "packed" in tensors and tensors.get("missing") is None
        with pytest.raises(twopart.InputError, match="F4"):
            tensors["packed"]
    with pytest.raises(ValueError, match="closed"):
        bias[0]


def test_what_is_not_a_whole_checkpoint():
    for data, cause in [(b"", "not compressed from"), (checkpoint(WEIGHTS)[:-2], "'mask'")]:
        with pytest.raises(twopart.InputError, match=cause):
            twopart.open_tensors(io.BytesIO(packed(data)))


def test_tensors_without_ml_dtypes(piped):
    written(Path("a.2p"), checkpoint(WEIGHTS))
    script = (
        "import sys, twopart; sys.modules['ml_dtypes'] = None\n"
        "tensors = twopart.open_tensors('a.2p'); print(tensors['mask'][0]); tensors['bias']"
    )
    result = piped(program=("-c", script))
    assert result.text == "True\n" and "install ml_dtypes" in result.err
