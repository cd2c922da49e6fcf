"""Context models: what they find by themselves, and that their ledgers hold."""

import io
from dataclasses import replace

import numpy as np
import pytest

import twopart
from twopart.container.reader import frames
from twopart.encoder.families import trees
from twopart.entropy.fields import Cursor
from twopart.models.context.forest import Forest
from twopart.models.numeric.predictor import Linear


def field(shape, seed=0, smooth=6):
    """Smooth noise of unit variance."""
    noise = np.random.default_rng(seed).normal(size=shape)
    squares = sum(np.square(axis) for axis in np.ix_(*map(np.fft.fftfreq, shape)))
    values = np.fft.ifftn(np.fft.fftn(noise) * np.exp(-20 * smooth**2 * squares)).real
    return values / values.std()


def walk(count, dtype, seed=0):
    return np.cumsum(np.random.default_rng(seed).integers(-40, 41, count)).astype(dtype)


def checked(data, **options):
    """The ledger, once the round trip and the ledger's own promises hold."""
    blob, ledger = twopart.compress(data, **options), twopart.analyze(data, **options)
    assert twopart.decompress(blob) == (data if isinstance(data, bytes) else data.tobytes())
    assert ledger.total_bits == 8 * len(blob)
    assert (ledger.ideal_body_bits is None) == any(own.model == "lzma" for own in ledger.segments)
    if ledger.ideal_body_bits is not None:
        assert ledger.body_bits <= 1.01 * ledger.ideal_body_bits + 128 * ledger.frames
        assert ledger.body_bits >= 0.99 * ledger.ideal_body_bits - 128 * ledger.frames
    assert sum(ledger.transforms.values()) <= ledger.header_bits
    return ledger


@pytest.mark.parametrize("effort", [1, 2, 3])
def test_finds_rows_of_bits_that_are_not_whole_bytes(effort):
    data = np.packbits(field((400, 523)) > 0.5).tobytes()
    ledger = checked(data, effort=effort)
    assert "rows of 523 bits" in ledger.found[0]
    assert ledger.total_bits < twopart.analyze(data, model="bernoulli").total_bits / 6


def test_finds_lowest_bit_first():
    picture = field((300, 512)) > 0
    usual, reversed_ = (
        checked(np.packbits(picture, bitorder=o).tobytes()) for o in ("big", "little")
    )
    assert "lowest bit" in reversed_.found[0]
    assert reversed_.total_bits < 1.05 * usual.total_bits


@pytest.mark.parametrize("dtype", ["<i2", ">i2", "<i4", ">i4", "<i8", ">i8"])
@pytest.mark.parametrize("head", [0, 3])
def test_finds_width_order_and_alignment(dtype, head):
    values = (field((60_000,), smooth=20) * 6000).astype(dtype)
    ledger = checked(b"x" * head + values.tobytes())
    order = {"<": "little", ">": "big"}[dtype[0]]
    assert f"{8 * values.itemsize}-bit {order}-endian" in ledger.found[0]
    assert ledger.model == "numeric"
    assert ledger.total_bits < 1.1 * checked(values).total_bits


def test_finds_the_period_of_records():
    records = np.zeros(20_000, "u1, <u2, S8")
    records["f0"] = np.random.default_rng(0).integers(0, 256, len(records))
    records["f1"], records["f2"] = 7, b"constant"
    assert checked(records.tobytes()).total_bits < 1.05 * 8 * len(records)


def test_a_npy_header_is_a_hint():
    array = np.asfortranarray((field((150, 211)) * 900).astype(">i2"))
    file = io.BytesIO()
    np.save(file, array)
    assert "big-endian elements; rows of 150" in checked(file.getvalue()).found[0]


@pytest.mark.parametrize("descr", ["'<M8[s/0]'", "'O'", "'<i4", "[('a', '<i2', (-1,))]", "'<U0'"])
def test_a_strange_npy_header_is_just_bytes(descr):
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': (9,), }}".ljust(117) + "\n"
    checked(b"\x93NUMPY\x01\x00\x76\x00" + header.encode() + bytes(range(99)))


def test_wide_labels_cost_what_small_ones_do():
    labels = np.stack([field((256, 256), seed, 10) for seed in range(9)]).argmax(axis=0)
    names = np.random.default_rng(0).integers(0, 2**64, 9, np.uint64)
    small, wide = checked(labels.astype(np.uint8)), checked(names[labels])
    assert wide.total_bits < 1.1 * small.total_bits + 9 * 128


def test_weights_run_on_lanes_near_their_entropy():
    weights = np.random.default_rng(0).normal(0, 0.1, 1_500_000).astype(np.float32)
    halves = (weights.view(np.uint32) >> 16).astype(np.uint16)
    counts = np.unique(halves, return_counts=True)[1]
    assert checked(halves.tobytes()).total_bits < 1.004 * -(counts @ np.log2(counts / len(halves)))


@pytest.mark.parametrize("order", [1, 2, 4])
def test_finds_a_parity_source(order):
    """No single earlier bit says anything about the next."""
    bits = [1] * order
    for flip in np.random.default_rng(order).random(80_000) < 0.2:
        bits.append((sum(bits[-order:]) + flip) % 2)
    found = checked(np.array(bits, bool)).found[0]
    bits_before = "bit" if order == 1 else f"{order} bits"
    assert f"from the {bits_before} before it, in {2**order} contexts" in found


def test_frames_reuse_a_model_until_the_data_changes():
    picture = np.packbits(field((1024, 1024), smooth=3) > 0).tobytes()
    data = picture + walk(65_536, "<i2").tobytes()
    brings = [bool(own.brings) for own in frames(Cursor(twopart.compress(data, frame_size=16_384)))]
    # The first of every four frames starts a new 64 KiB, and so must bring its own.
    assert all(brings[::4]) and sum(brings) - len(brings[::4]) <= 4
    assert checked(data, frame_size=16_384).frames == 16


def test_frames_that_cut_elements_keep_their_alignment():
    values = walk(100_000, "<i4")
    assert checked(values, frame_size=50_001).total_bits < 1.03 * checked(values).total_bits


def random_case(rng):
    count = int(10 ** rng.uniform(0, 4.7))
    dtype = rng.choice(["u1", "<i2", ">u2", "<i4", "<f4", ">f8", "<u8"])
    values = [
        lambda: walk(count, dtype, rng.integers(99)),
        lambda: rng.integers(0, 2 ** rng.integers(1, 8), count).astype(dtype),
        lambda: np.repeat(rng.integers(0, 99, count), rng.geometric(0.05, count))[:count].astype(
            dtype
        ),
        lambda: np.packbits(rng.random(8 * count) < 10 ** rng.uniform(-4, 0)),
        lambda: np.resize(rng.integers(0, 256, rng.integers(1, 300), np.uint8), count),
        lambda: np.packbits(field((count // 50 + 1, int(rng.integers(9, 700))), smooth=2) > 1),
    ][rng.integers(6)]()
    return rng.bytes(rng.integers(4)) + values.tobytes()


@pytest.mark.parametrize("seed", range(6))
def test_random_cases(seed):
    rng = np.random.default_rng(seed)
    for _ in range(25):
        data = random_case(rng)
        size = int(rng.choice([1 << 23, len(data) // 3 + 1]))
        options = {"effort": int(rng.integers(1, 4)), "frame_size": size}
        checked(data, model="context", **options)
        lengths = [twopart.compress(data, model=m, **options) for m in ("bernoulli", "stored")]
        assert checked(data, **options).total_bits <= 8 * min(map(len, lengths))


def test_a_stored_plane_is_coded_at_a_half_whatever_bin_it_was_given(monkeypatch):
    """Its leaf is not in part one, so the decoder cannot know of any other level."""

    def two_bins(totals, ones):
        return np.ones_like(totals), (2 * ones > totals).astype(np.int64)

    monkeypatch.setattr("twopart.encoder.fit.context.levels._quantised", two_bins)
    monkeypatch.setattr("twopart.encoder.search.WITH_CONTEXT", (trees.FAMILY,))
    assert (
        "stored"
        in checked(
            np.random.default_rng(0).integers(0, 256, 3000, np.uint8) & 0x8F, model="context"
        ).found[0]
    )


def test_data_is_coded_under_part_one_as_it_was_written(monkeypatch):
    """Here the writer loses a leaf's precision. That may cost bits, but never the data."""
    write, data = Forest.write, np.packbits(field((200, 300)) > 0).tobytes()
    exact = checked(data)

    def wrongly(forest, writer):
        kept = np.minimum(forest.trees.log_bins, 1)
        index = forest.trees.bin_index >> forest.trees.log_bins - kept
        write(replace(forest, trees=replace(forest.trees, log_bins=kept, bin_index=index)), writer)

    monkeypatch.setattr(Forest, "write", wrongly)
    assert checked(data, model="context").body_bits > exact.body_bits


def test_data_is_coded_as_part_one_was_written(monkeypatch):
    """Here the writer loses a predictor's biases."""
    write, data = Linear.write, (field((60_000,), smooth=20) * 6000).astype("<i2")
    exact = checked(data)

    def wrongly(linear, writer):
        write(
            replace(linear, biases=np.full_like(linear.biases, 1 << linear.fraction_bits)), writer
        )

    monkeypatch.setattr(Linear, "write", wrongly)
    rough = checked(data)
    assert rough.model == "numeric" and rough.body_bits != exact.body_bits
