import json
import pickle
import threading

import numcodecs
import numpy as np
import pytest
import xarray
import zarr
import zarr.codecs.numcodecs
from shapes import field, labels, mask, same
from zarr.abc.codec import ArrayArrayCodec

import twopart
from twopart import CorruptDataError, InputError, LimitError, OptionError
from twopart.codecs.numcodecs import Twopart
from twopart.codecs.zarr import TwopartCodec

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")

SHAPE, CHUNKS = (70, 50), (32, 24)  # Chunks overhang both edges.


def tiles(data, shape=CHUNKS):
    windows = np.lib.stride_tricks.sliding_window_view(data, shape)[::8, ::8]
    return windows.reshape(-1, *shape)


def write(path, data, codec=None, chunks=CHUNKS, **options):
    codec = TwopartCodec() if codec is None else codec
    options = {"serializer": codec, "compressors": None} | options
    array = zarr.create_array(path, shape=data.shape, dtype=data.dtype, chunks=chunks, **options)
    array[...] = data
    return array


def read(path):
    return zarr.open_array(path, mode="r")[...]


def chunk_bytes(path):
    return sum(file.stat().st_size for file in (path / "c").rglob("*") if file.is_file())


@pytest.fixture(scope="module")
def model():
    return twopart.fit(tiles(labels((128, 128), 1)))


@pytest.fixture(params=["own models", "fitted"])
def settings(request, model):
    return {"model": model} if request.param == "fitted" else {}


DTYPES = ["?", "u1", "<i2", ">i2", ">u8", "f2", ">f8", "c8", ">c16", "M8[s]", ">m8[ms]", "S3", "U2"]


@pytest.mark.parametrize("fit", [False, True])
@pytest.mark.parametrize("dtype", [*DTYPES, "u1,<i4", ">i2,>f4"])
def test_every_dtype_of_a_fixed_size(tmp_path, dtype, fit):
    data = labels(SHAPE).astype(dtype)
    codec = TwopartCodec(model=twopart.fit(tiles(data)) if fit else None)
    written = write(tmp_path, data, codec)
    assert np.array_equal(written[...], data)
    assert np.array_equal(read(tmp_path), data)
    assert chunk_bytes(tmp_path) < data.nbytes / 2
    # Opened anew, it has the machine's byte order, and must write what the first one reads.
    zarr.open_array(tmp_path)[5:40] = data[5:40] = data[:35].copy()
    assert np.array_equal(written[...], data)


def test_a_model_of_either_byte_order_is_used(tmp_path):
    data = (30 * field((64, 48))).astype("<i2")
    for order in "<>":
        fitted = twopart.fit(tiles(data.astype(order + "i2")))
        write(tmp_path / order, data, TwopartCodec(model=fitted))
        record = fitted.encode(data[:32, :24].astype(order + "i2"))
        assert (tmp_path / order / "c/0/0").read_bytes() == record


@pytest.mark.parametrize(
    "layout",
    [
        {"config": {"order": "F"}},
        {"filters": [zarr.codecs.TransposeCodec(order=(1, 0))]},
        {"shards": (64, 48)},
        {"compressors": "auto"},
        {"fill_value": 200},
        {"chunks": (100, 100)},
    ],
    ids=lambda layout: next(iter(layout)),
)
def test_layouts_and_partial_writes(tmp_path, settings, layout):
    data = np.asfortranarray(labels(SHAPE))
    array = write(tmp_path, data, TwopartCodec(**settings), **layout)
    array[30:35, ::3] = data[30:35, ::3] = 77
    array[:32, :24] = data[:32, :24] = array.fill_value
    assert np.array_equal(read(tmp_path), data)
    assert np.array_equal(pickle.loads(pickle.dumps(array))[3:66:2, 20], data[3:66:2, 20])


FILTERS = {
    "transpose": [("f4", {"order": (1, 0)})],
    "numcodecs.bitround": [(dtype, {"keepbits": 7}) for dtype in ("f2", "f4", "f8")],
    "numcodecs.delta": [
        ("i4", {"dtype": "i4"}),
        ("i4", {"dtype": "i4", "astype": "i2"}),
        ("f4", {"dtype": "i4"}),
    ],
    "numcodecs.fixedscaleoffset": [
        ("f8", {"offset": 3, "scale": 10}),
        ("f8", {"offset": 3, "scale": 10, "astype": "i2"}),
    ],
    "numcodecs.quantize": [("f4", {"digits": 1})],
    "numcodecs.packbits": [("?", {})],
    "numcodecs.astype": [
        ("f8", {"encode_dtype": "f4", "decode_dtype": "f8"}),
        ("f4", {"encode_dtype": "i2", "decode_dtype": "f4"}),
    ],
}


def test_the_list_of_filters_is_complete():
    modules = [zarr.codecs, zarr.codecs.numcodecs]
    found = {own for module in modules for own in vars(module).values() if isinstance(own, type)}
    shipped = {
        own for own in found if issubclass(own, ArrayArrayCodec) and own.__name__[0] != "_"
    } - {ArrayArrayCodec}
    assert shipped == set(map(zarr.registry.get_codec_class, FILTERS))


@pytest.mark.filterwarnings("ignore:Numcodecs codecs")
@pytest.mark.parametrize(
    ("name", "dtype", "configuration"),
    [(name, *case) for name, cases in FILTERS.items() for case in cases],
)
def test_a_filter_gives_what_it_does_under_the_default_serializer(
    settings, name, dtype, configuration
):
    data = (30 * field(SHAPE)).clip(0).astype(dtype)

    def through(serializer):
        filters = [zarr.registry.get_codec_class(name)(**configuration)]
        return write({}, data, serializer, filters=filters)[...]

    assert same(through(TwopartCodec(**settings)), through("auto"))


@pytest.mark.filterwarnings("ignore:Numcodecs codecs")
def test_a_filter_that_gives_fewer_bytes_than_it_declares_is_refused():
    """Under the default serializer it is written, and can never be read."""
    filters = [zarr.registry.get_codec_class("numcodecs.quantize")(digits=1, astype="f4")]
    with pytest.raises(InputError, match=r"gave float32.*declares float64"):
        write({}, field(SHAPE), filters=filters)


@pytest.mark.filterwarnings("ignore:Numcodecs codecs")
def test_rounded_floats_stay_floats():
    data = np.array([1, 2.5, 273.25, -4], "f4")
    filters = [zarr.registry.get_codec_class("numcodecs.bitround")(keepbits=12)]
    assert same(write({}, data, chunks=(4,), filters=filters)[:], data)


@pytest.mark.parametrize("shape", [(), (1,), (0, 4), (3, 1, 5, 2)])
def test_odd_shapes(tmp_path, settings, shape):
    data = np.full(shape, 7, np.uint8)
    write(tmp_path, data, TwopartCodec(**settings), chunks=tuple(max(n, 1) for n in shape))
    assert np.array_equal(read(tmp_path), data)


def test_a_fitted_model_beats_own_models_which_beat_the_default(tmp_path, model):
    data = labels((128, 96))
    write(tmp_path / "fitted", data, TwopartCodec(model=model))
    write(tmp_path / "own", data)
    write(tmp_path / "default", data, "auto", compressors="auto")
    fitted, own, default = (chunk_bytes(tmp_path / name) for name in ("fitted", "own", "default"))
    assert fitted < own < default


@pytest.mark.parametrize("effort", [1, 2, 3])
def test_a_chunk_is_the_file_that_compress_writes(tmp_path, effort):
    data = labels((128, 128))
    write(tmp_path, data, {"name": "twopart", "configuration": {"effort": effort}}, data.shape)
    assert (tmp_path / "c/0/0").read_bytes() == twopart.compress(data, effort=effort)
    codecs = json.loads((tmp_path / "zarr.json").read_text())["codecs"]
    assert codecs == [{"name": "twopart", "configuration": {"effort": effort}}]


def test_a_model_is_parsed_once_and_kept_out_of_reprs(tmp_path, model):
    codec = TwopartCodec(model=model)
    write(tmp_path, labels(SHAPE), codec)
    opened = zarr.open_array(tmp_path).serializer
    assert opened == codec != TwopartCodec() and hash(opened) == hash(codec)
    assert opened.fitted is pickle.loads(pickle.dumps(codec)).fitted
    assert opened.fitted == model
    assert codec.model not in repr(codec)


@pytest.mark.parametrize(
    "other",
    [
        labels((24, 32)),
        labels((31, 24)),
        labels((33, 24)),
        labels(CHUNKS).view(np.int8),
        bytes(32 * 24),
        np.zeros((4000, 24), np.uint8),
    ],
    ids=["transposed", "short", "long", "dtype", "bytes", "huge"],
)
def test_a_sound_chunk_of_another_array_is_an_error(tmp_path, settings, other):
    write(tmp_path, labels(SHAPE), TwopartCodec(**settings))
    encode = settings["model"].encode if settings else twopart.compress
    (tmp_path / "c/0/0").write_bytes(encode(other))
    with pytest.raises(CorruptDataError, match=r"not the uint8 \(32, 24\)") as caught:
        read(tmp_path)
    refused_unread = isinstance(caught.value.__cause__, LimitError)
    assert refused_unread == (memoryview(other).nbytes > 32 * 24)


def test_a_damaged_chunk_is_an_error(tmp_path, settings):
    write(tmp_path, labels(SHAPE), TwopartCodec(**settings))
    chunk = tmp_path / "c/1/1"
    sound = chunk.read_bytes()
    for damaged in (b"", sound[:-1], sound[:30] + bytes([sound[30] ^ 4]) + sound[31:]):
        chunk.write_bytes(damaged)
        with pytest.raises(CorruptDataError):
            read(tmp_path)


@pytest.mark.parametrize(
    ("configuration", "error", "words"),
    [
        ({"effort": 9}, OptionError, "effort"),
        ({"level": 3}, OptionError, "no setting 'level'"),
        ({"model": 3}, OptionError, "twopart.fit"),
        ({"model": "not base64!"}, CorruptDataError, "base64"),
        ({"model": "AAAA"}, CorruptDataError, "not a twopart model"),
    ],
)
def test_bad_settings_are_named(configuration, error, words):
    with pytest.raises(error, match=words):
        TwopartCodec.from_dict({"name": "twopart", "configuration": configuration})
    with pytest.raises(error, match=words):
        numcodecs.get_codec({"id": "twopart", **configuration})


def test_strings_of_any_length_are_refused():
    with pytest.raises(InputError, match="fixed size"):
        zarr.create_array({}, shape=(3,), dtype=str, serializer=TwopartCodec())


def test_chunks_are_decoded_side_by_side(tmp_path, monkeypatch):
    data = mask((512, 1024))
    write(tmp_path, data, chunks=(512, 512))
    both, decompress = threading.Barrier(2), twopart.decompress_array

    def once_both_have_started(*arguments, **options):
        both.wait(30)
        return decompress(*arguments, **options)

    monkeypatch.setattr(twopart, "decompress_array", once_both_have_started)
    assert np.array_equal(read(tmp_path), data)


@pytest.mark.parametrize("shards", [None, (64, 48)])
def test_xarray(tmp_path, settings, shards):
    arrays = {"labels": labels(SHAPE), "mask": mask(SHAPE), "height": field(SHAPE)}
    dataset = xarray.Dataset({name: (("y", "x"), data) for name, data in arrays.items()})
    own = {"serializer": TwopartCodec(**settings), "compressors": None, "chunks": CHUNKS}
    encoding = {name: own | {"shards": shards} for name in arrays}
    dataset.to_zarr(tmp_path / "a", encoding=encoding, consolidated=False)
    opened = xarray.open_zarr(tmp_path / "a", consolidated=False, chunks=None)
    assert opened.identical(dataset)
    opened.to_zarr(tmp_path / "b", consolidated=False)
    assert zarr.open_array(tmp_path / "b/labels").serializer == own["serializer"]
    assert np.array_equal(read(tmp_path / "b/labels"), arrays["labels"])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "M8[s]", "u1,>i4"])
def test_zarr_v2(tmp_path, settings, dtype, order):
    data = labels(SHAPE).astype(dtype)
    write(tmp_path, data, "auto", compressors=Twopart(**settings), zarr_format=2, order=order)
    assert same(np.ascontiguousarray(read(tmp_path)), data)


def test_numcodecs_gives_back_bytes_in_the_order_of_memory(settings):
    codec, data = Twopart(**settings), labels(CHUNKS)
    assert numcodecs.get_codec(json.loads(json.dumps(codec.get_config()))) == codec
    assert pickle.loads(pickle.dumps(codec)) == codec
    for array in (data, data.T, data.astype(">f4"), data > 2, (data * 51).view(bool)):
        for buffer in (array, memoryview(array), array.tobytes("A")):
            code = codec.encode(buffer)
            assert bytes(codec.decode(code)) == array.tobytes("A")
            out = np.empty_like(array)
            codec.decode(code, out)
            assert same(out, array)
    assert codec.decode(codec.encode(b"")) == b""


def test_numcodecs_refuses_what_does_not_fit(settings):
    codec = Twopart(**settings)
    code = codec.encode(labels(CHUNKS))
    with pytest.raises(LimitError):
        codec.decode(code, bytearray(767))
    with pytest.raises(CorruptDataError, match="768 bytes"):
        codec.decode(code, bytearray(769))
    with pytest.raises(InputError, match="objects"):
        codec.encode(np.array([None]))
    with pytest.raises(InputError, match="objects"):
        codec.encode(memoryview(np.array([None])))


STRANGER = """
import sys, numpy, zarr
zarr.create_array({}, data=numpy.arange(9))[...]
assert "twopart" not in sys.modules
zarr.open_array("v3"), zarr.open_array("v2")
assert "twopart.jit.library" not in sys.modules
for name in ("v3", "v2", "fitted"):
    array = zarr.open_array(name)
    array[...] = array[...] + 1
"""


def test_a_process_that_never_imports_twopart(folder, piped, model):
    data = labels(SHAPE)
    write(folder / "v3", data, shards=(64, 48))
    write(folder / "v2", data, "auto", compressors=Twopart(), zarr_format=2)
    write(folder / "fitted", data, TwopartCodec(model=model))
    result = piped(program=("-c", STRANGER))
    assert result.status == 0, result.err
    assert all(same(read(folder / name), data + 1) for name in ("v3", "v2", "fitted"))
