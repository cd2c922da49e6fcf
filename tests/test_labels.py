"""Label maps and volumes: the boundary model, how the search finds them, and their frames."""

import io
import tracemalloc

import numpy as np
import pytest
import reference
import zarr
from shapes import cells, field, same

import twopart
from twopart.codecs.zarr import TwopartCodec
from twopart.container.reader import frames
from twopart.entropy.fields import Cursor
from twopart.models.boundaries.walk import Volume, most_decisions

VOLUME = cells((12, 70, 90), 60, depth=4)


def size(data, model="boundaries", **options):
    """Of the file, once it has been read back."""
    blob = twopart.compress(data, **options)
    assert twopart.decompress(blob) == (data if isinstance(data, bytes) else data.tobytes())
    assert twopart.analyze(data, **options).model == model
    return len(blob)


def frame_ends(blob):
    return np.cumsum([own.size for own in frames(Cursor(blob))]).tolist()


@pytest.fixture(scope="module")
def usual():
    return size(VOLUME)


@pytest.mark.parametrize("dtype", ["i1", "<u2", ">u2", "<i4", ">u4", "<u8", ">i8", "<f4"])
def test_any_dtype_costs_little_more_than_its_labels(dtype, usual):
    names = np.frombuffer(np.random.default_rng(0).bytes(8 * 60), dtype)
    if names.itemsize == 1:
        names = np.arange(-30, 30).astype(dtype)
    assert size(names[VOLUME]) < 1.05 * usual + 60 * (names.itemsize + 2)


def test_it_is_much_smaller_than_trees(usual, monkeypatch):
    monkeypatch.setattr("twopart.encoder.span.label_layout", lambda *_: None)
    assert usual < 0.7 * len(twopart.compress(VOLUME))


def test_the_body_is_within_two_bits_of_its_ideal():
    ledger = twopart.analyze(VOLUME)
    assert 0 <= ledger.body_bits - ledger.ideal_body_bits <= 2.01


@pytest.mark.parametrize("axes", [(2, 1, 0), (1, 0, 2), (1, 2, 0)])
def test_the_order_of_the_axes_hardly_matters(axes, usual):
    turned = VOLUME.transpose(axes)
    assert same(twopart.decompress_array(twopart.compress(turned)), turned)
    assert size(turned) < 1.1 * usual


@pytest.mark.parametrize("dtype", ["u1", ">u2", "<u4", "<u8"])
@pytest.mark.parametrize("header", [0, 3, 352])
def test_it_is_found_in_plain_bytes(dtype, header):
    names = np.random.default_rng(1).permutation(256).astype(dtype)
    volume = (names * (np.iinfo(dtype).max // 256 | 1)).astype(dtype)[VOLUME]
    data = bytes(header) + volume.tobytes() + b"end"
    assert "rows of 90" in twopart.analyze(data).found[0]
    assert size(data) < 1.25 * size(volume)


def test_a_wrong_shape_costs_little():
    blobs = cells((8, 200, 300), 150, depth=4)
    blobs[blobs > 12] = 0
    assert size(blobs.reshape(-1, 125)) < 1.1 * size(blobs)


def test_it_is_found_in_a_fortran_npy_file(usual):
    np.save(file := io.BytesIO(), np.asfortranarray(VOLUME.T))
    assert size(file.getvalue()) < usual + 128


def test_a_colour_is_a_label():
    labels = cells((200, 300), 80)
    colours = np.random.default_rng(2).integers(0, 256, (80, 3), np.uint8)[labels]
    for data in (colours, colours.tobytes()):
        assert size(data) < 1.1 * size(labels) + 80 * 4


def test_more_labels_than_a_palette_holds():
    rng = np.random.default_rng(3)
    y, x = np.ogrid[:1350, :1350]
    tiles = 271 * ((y + x // 5 % 5) // 5) + x // 5
    volume = rng.integers(0, 2**64, tiles.max() + 1, np.uint64)[tiles]
    count = len(np.unique(tiles))
    assert count > 1 << 16 and size(volume) < 9 * count


@pytest.mark.parametrize("seed", range(12))
def test_the_reference_reads_any_shape(seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 2, 5]), *rng.choice([31, 63, 64, 65, 129], 2)
    volume = cells(shape, int(rng.integers(8, 40)), seed).astype(rng.choice(["<u2", ">u4", "u8"]))
    data = volume.transpose(rng.permutation(3)) * 77
    reference.paths_taken.clear()
    assert reference.read_files(twopart.compress(data)) == data.tobytes()
    assert "tag 8" in reference.paths_taken


def test_print_and_copies_are_left_to_other_models():
    rng = np.random.default_rng(0)
    letters = field((30, 12, 9)) + rng.normal(0, 0.4, (30, 12, 9)) > 1
    page = np.hstack(np.hstack(letters[rng.integers(30, size=(40, 60))])).astype(np.uint8)
    assert twopart.analyze(page).model == "context"
    once = cells((100, 600), 150)
    panned = np.stack([np.roll(once, 7 * step, 1) for step in range(12)])
    for copies in (np.tile(once, (12, 1)), np.tile(once, (1, 12)), panned):
        assert len(twopart.compress(copies)) < 4 * size(once)


def test_maps_on_a_short_last_axis_are_not_one_colour():
    maps = np.stack([cells((150, 200), 40, seed) for seed in range(4)])
    assert size(maps.transpose(1, 2, 0)) < 1.05 * size(maps)


def test_a_slice_of_noise_is_cut_out():
    volume = cells((8, 200, 200), 60, depth=4)
    volume[3] = 128 + 20 * field((200, 200)) + np.random.default_rng(0).normal(0, 2, (200, 200))
    models = [segment.model for segment in twopart.analyze(volume).segments]
    assert models == ["boundaries", "numeric", "boundaries"]


HOSTILE = {
    "noise": lambda shape: np.random.default_rng(0).integers(0, 3, shape, np.uint32),
    "chequerboard": lambda shape: np.indices(shape).sum(0, np.uint32) % 2,
    "own IDs": lambda shape: np.random.default_rng(0).integers(0, 2**32, shape, np.uint32),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_volumes_round_trip_in_bounded_memory(name):
    """Also where a frame or a record meets a boundary model that was fitted to other data."""
    calm, hostile = VOLUME.astype(np.uint32), HOSTILE[name](VOLUME.shape)
    model = twopart.fit([calm, calm[::-1]])
    assert "outlines" in repr(model)

    def round_trips():
        assert same(model.decode(model.encode(hostile)), hostile)
        for data in (hostile, np.concatenate((calm, hostile, calm))):
            blob = twopart.compress(data, frame_size=calm.nbytes, threads=1)
            assert same(twopart.decompress_array(blob), data)

    round_trips()
    tracemalloc.start()
    round_trips()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * calm.nbytes + (32 << 20)


@pytest.mark.parametrize("name", HOSTILE)
def test_the_walk_gives_up_on_hostile_volumes(name):
    voxels = HOSTILE[name](VOLUME.shape).ravel().astype(np.uint16)
    assert Volume.of(voxels, 90, 70).decisions() is None
    assert len(Volume.of(VOLUME.ravel(), 90, 70).decisions()) < most_decisions(VOLUME) / 2


def test_frames_end_on_a_slice_however_the_bytes_arrive():
    volume = VOLUME.astype("<u4")
    np.save(file := io.BytesIO(), volume)
    data, area = file.getvalue(), volume[0].nbytes
    options = {"frame_size": int(5.5 * area)}
    blob = twopart.compress(data, **options)
    assert frame_ends(blob) == [128 + 4 * area, 128 + 8 * area, 128 + 12 * area]
    assert frame_ends(twopart.compress(volume.tobytes(), **options))[0] == 5 * area
    for step in (1000, area, len(data)):
        with twopart.open(sink := io.BytesIO(), "wb", **options) as writer:
            for first in range(0, len(data), step):
                writer.write(data[first : first + step])
        assert sink.getvalue() == blob
    with twopart.open(io.BytesIO(blob)) as reader:
        reader.seek(128 + 4 * area - 9)
        assert reader.read(99) == data[128 + 4 * area - 9 :][:99]


def test_frames_of_wide_labels_hold_as_many_slices_as_narrow_ones(monkeypatch, usual):
    monkeypatch.setattr("twopart.options.DEFAULT_FRAME_SIZE", 6 * VOLUME[0].size + 99)
    for dtype in ("u1", "<u2", "<u4"):
        volume = VOLUME.astype(dtype)
        assert frame_ends(twopart.compress(volume)) == [volume.nbytes // 2, volume.nbytes]
        assert size(volume) < 1.15 * usual


@pytest.mark.parametrize("fitted", [False, True])
def test_zarr_chunks(fitted):
    names = np.random.default_rng(4).integers(0, 2**64, 40, np.uint64)
    volume = names[cells((40, 100, 100), 40)]
    model = twopart.fit([volume[:32, :64, :64], volume[8:, 36:, 36:]]) if fitted else None
    store = {}
    how = {"chunks": (32, 64, 64), "serializer": TwopartCodec(model=model), "compressors": None}
    zarr.create_array(store, data=volume, **how)
    assert same(zarr.open_array(store)[:], volume)
    stored = sum(len(chunk) for key, chunk in store.items() if key.startswith("c/"))
    assert stored < 1.7 * size(volume)


def test_a_fitted_model_takes_other_labels_and_other_depths():
    model = twopart.fit([VOLUME.astype("u4"), VOLUME[::-1].astype("u4")])
    other = 1000 + cells((19, 70, 90), 90, seed=5, depth=4).astype("u4")
    for record in (other, other[:12], other[:1]):
        coded = model.encode(record)
        assert same(model.decode(coded), record)
        assert coded[0] & 3 < 2 and len(coded) < 1.1 * len(twopart.compress(record))
