"""Files of many frames: lanes, threads, seeking and joining."""

import io
from itertools import pairwise

import numpy as np
import pytest
from bitarray import bitarray

import twopart
from twopart.container.frame import Frame
from twopart.container.reader import read_content
from twopart.entropy.fields import Cursor


def coin(n_bytes, theta, seed=0):
    draws = np.random.default_rng(seed).integers(0, 1 << 16, 8 * n_bytes, np.uint16)
    return np.packbits(draws < theta * 65536).tobytes()


@pytest.mark.parametrize("theta", [0.5, 0.3, 0.04, 0.02, 0.002, 0.9, 0.99])
def test_lanes_stay_near_the_entropy(theta):
    data = coin(3_000_001, theta)
    blob = twopart.compress(data, model="bernoulli")
    ledger = twopart.analyze(data, model="bernoulli")
    assert twopart.decompress(blob) == data
    assert not ledger.one_stream
    assert ledger.total_bits == 8 * len(blob) <= 1.001 * ledger.ideal_body_bits + 256


def test_lanes_on_clustered_bits():
    data = coin(1 << 20, 0.05) + bytes(3 << 20) + b"\xff" * 999
    ledger = twopart.analyze(data, model="bernoulli")
    assert ledger.total_bits <= 1.001 * ledger.ideal_body_bits + 256
    assert twopart.decompress(twopart.compress(data, model="bernoulli")) == data


@pytest.mark.parametrize("size", [0, 1, 127, 128, 20_000, 1 << 20])
def test_framing_is_small(size):
    noise = coin(size, 0.5)
    assert len(twopart.compress(noise)) <= size + 20
    assert twopart.analyze(noise, bins=2**32 - 1).framing_bits <= 160


@pytest.mark.parametrize("endian", ["big", "little"])
@pytest.mark.parametrize("n_bits", [0, 1, 8, 4001])
def test_bitarrays(endian, n_bits):
    bits = bitarray(coin(600, 0.2), endian)[:n_bits]
    blob = twopart.compress(bits, frame_size=100)
    back = twopart.decompress_bits(blob)
    assert (back, back.endian) == (bits, endian)
    assert twopart.decompress(blob) == bits.tobytes()
    assert bytes(memoryview(back)) == bits.tobytes()
    assert twopart.decompress_bits(blob + blob) == bits + bits


@pytest.fixture(scope="module")
def changing():
    ramp = (np.arange(60_000) // 7 % 300).astype("<u2").tobytes()
    return coin(90_000, 0.1) + ramp + coin(30_001, 0.5) + ramp


def test_threads_do_not_change_the_bytes(changing):
    blobs = {twopart.compress(changing, frame_size=16_384, threads=n) for n in (1, 2, 7)}
    assert len(blobs) == 1
    assert twopart.decompress(blobs.pop(), threads=3) == changing


def test_frames_dropped_repeated_or_swapped():
    blob = twopart.compress(coin(4000, 0.5), frame_size=1000)
    cursor = Cursor(blob)
    content, cuts = read_content(cursor), [cursor.position]
    for _ in range(4):
        Frame.read(cursor, content, 0, None)
        cuts.append(cursor.position)
    parts = [blob[a:b] for a, b in pairwise(cuts)]
    for order in ("023", "123", "012", "3", "01123", "0113", "1023", "0213", "01233"):
        edited = blob[: cuts[0]] + b"".join(parts[int(n)] for n in order) + blob[cuts[-1] :]
        with pytest.raises(twopart.CorruptDataError):
            twopart.decompress(edited)


@pytest.mark.parametrize("files", [1, 3])
def test_seeking_reads_what_a_plain_file_would(changing, files):
    sink = io.BytesIO()
    for _ in range(files):
        with twopart.open(sink, "wb", frame_size=10_000) as file:
            for start in range(0, len(changing), 7777):
                file.write(changing[start : start + 7777])
    assert sink.getvalue() == files * twopart.compress(changing, frame_size=10_000)
    plain, rng = io.BytesIO(files * changing), np.random.default_rng(0)
    with twopart.open(io.BytesIO(sink.getvalue())) as file:
        for _ in range(60):
            whence = int(rng.integers(3))
            target = int(rng.integers(files * len(changing) + 5000))
            offset = target - (0, plain.tell(), files * len(changing))[whence]
            assert file.seek(offset, whence) == plain.seek(min(target, files * len(changing)))
            for size in rng.integers(0, 25_000, 2):
                assert file.read(size) == plain.read(size)
            assert file.readline() == plain.readline()
        file.seek(5)
        assert file.read() == plain.getvalue()[5:]


def test_seeking_decodes_only_what_it_needs():
    data = coin(50_000, 0.5)
    blob = bytearray(twopart.compress(data, frame_size=10_000))
    blob[15_000] ^= 1
    blob[35_000] ^= 1
    with twopart.open(io.BytesIO(blob)) as file:
        file.seek(20_000)
        assert file.read(10_000) == data[20_000:30_000]
        for _ in range(2):
            with pytest.raises(twopart.CorruptDataError):
                file.read(1)
        file.seek(0)
        assert file.read(99) == data[:99]


@pytest.mark.parametrize("files_before", [0, 1])
@pytest.mark.parametrize("frame", [1, 3, 5])
def test_an_error_names_the_frame_and_its_bytes(files_before, frame):
    data = coin(45_000, 0.5)
    sound = twopart.compress(data, frame_size=10_000)
    blob = bytearray(sound)
    blob[10_000 * frame - 9000] ^= 1
    start, stop = 10_000 * (frame - 1), min(10_000 * frame, len(data))
    before = files_before * len(data)
    named = f"frame {frame + 5 * files_before}, which holds bytes {before + start}:{before + stop} "
    with pytest.raises(twopart.CorruptDataError, match=named):
        twopart.decompress(files_before * sound + blob)
    with twopart.open(io.BytesIO(blob)) as file:
        assert file.read(start) == data[:start]
        if stop < len(data):
            file.seek(stop)
            assert file.read() == data[stop:]


def test_text_and_append_modes(tmp_path):
    path = tmp_path / "notes.2p"
    for mode, line in (("wt", "één\n"), ("at", "twee\n")):
        with twopart.open(path, mode, encoding="utf-8") as file:
            file.write(line)
    with twopart.open(path, "rt", encoding="utf-8") as file:
        assert list(file) == ["één\n", "twee\n"]
    with pytest.raises(FileExistsError):
        twopart.open(path, "xb")


def test_max_size():
    blob = twopart.compress(bytes(1000))
    assert twopart.decompress(blob, max_size=1000) == bytes(1000)
    with pytest.raises(twopart.LimitError, match="max_size"):
        twopart.decompress(blob, max_size=999)


@pytest.mark.parametrize(
    "options",
    [
        {"bins": 0},
        {"bins": 2**32 + 1},
        {"bins": 2.5},
        {"bins": np.array([4, 8])},
        {"model": "lz"},
        {"effort": 4},
    ],
)
def test_bad_options(options):
    with pytest.raises(twopart.OptionError, match=next(iter(options))):
        twopart.compress(b"", **options)


def test_gaps_that_are_denser_than_their_level():
    data = coin(1 << 20, 0.08) + bytes(9000) + coin(1 << 20, 0.08, 1)
    assert twopart.decompress(twopart.compress(data, bins=5, quantizer="jeffreys")) == data
