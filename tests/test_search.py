"""The search has no cliffs: properties over seeded mixtures, and inputs that invite one."""

import io
import threading
import zlib

import numpy as np
import pytest
import zstandard
from mixtures import KINDS, SAMPLES, log, noise, npy, photograph, pick, prose, signal, some_bytes
from shapes import field

import twopart
from twopart.encoder import constants, propose, reuse, segment, select
from twopart.encoder.price import Cost, Effort

SEEDS = range(24)


def size(data, **options):
    blob = twopart.compress(data, **options)
    assert twopart.decompress(blob) == (data if isinstance(data, bytes) else data.tobytes())
    return len(blob)


def everyday(data):
    return min(len(zstandard.compress(data, 3)), len(zlib.compress(data, 9, 31)))


def made(kind, length, seed=0):
    return kind(np.random.default_rng(seed), length).tobytes()[:length]


each_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)


@each_kind
@pytest.mark.parametrize("length", [1 << 16, 300_000])
def test_never_much_longer_than_zstd_or_gzip(kind, length):
    data = made(kind, length, seed=length)
    assert size(data) <= 1.01 * everyday(data)


@pytest.mark.parametrize("seed", SEEDS)
def test_joined_inputs_cost_little_more_than_apart(seed):
    rng = np.random.default_rng(seed)
    (one, first), (other, second) = some_bytes(rng), some_bytes(rng)
    joined, bound = size(first + second), 1.03 * (size(first) + size(second)) + 256
    assert joined <= 1.01 * everyday(first + second)
    if "log" in (one, other) and bound < joined < 1.1 * bound:
        pytest.xfail("a log's large trees vary by up to 10% with the sample they are grown on")
    assert joined <= bound


@pytest.mark.parametrize("seed", SEEDS)
def test_a_higher_effort_is_no_longer(seed):
    _, data = some_bytes(np.random.default_rng(seed), 1000, 1 << 18)
    low, default, high = (size(data, effort=effort) for effort in (1, 2, 3))
    assert default <= 1.005 * low and high <= min(low, default)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_dtype_shape_or_header_does_no_harm(seed):
    """Every other one is wrong. Each may take its own bytes."""
    rng = np.random.default_rng(seed)
    array = pick(rng, *KINDS)(rng, int(rng.integers(20_000, 300_000)))
    if seed % 2:
        dtype, row = np.dtype(pick(rng, "u1", "<i2", ">u2", "<f4", "<u8")), rng.integers(2, 300)
        count = array.nbytes // dtype.itemsize // row * row
        array = np.frombuffer(array.tobytes(), dtype, count).reshape(-1, row)
    bound = 1.01 * size(array.tobytes())
    assert size(array) <= bound + size(array[:0]) - size(b"") + 2
    assert size(npy(array)) <= bound + len(npy(array)) - array.nbytes


@each_kind
@pytest.mark.parametrize("length", [4096, 8188, 1 << 16])
def test_eight_more_bytes_change_little(kind, length):
    data = made(kind, length + 8)
    shorter, longer = sorted((size(data[:length]), size(data)))
    # Past 64 KiB a text gives up the adaptive model, for one that decodes several times as fast.
    assert longer < (1.25 if length == 1 << 16 and kind in (prose, log) else 1.1) * shorter


@each_kind
@pytest.mark.parametrize("length", [9, 700, 70_000])
def test_auto_is_never_longer_than_a_plain_model(kind, length):
    data = made(kind, length)
    assert size(data) <= min(size(data, model=model) for model in ("stored", "bernoulli"))


@pytest.mark.parametrize("seed", range(8))
def test_auto_is_no_longer_than_bernoulli_if_the_frame_size_cuts_an_element(seed):
    array = np.packbits(np.random.default_rng(seed).random(1 << 18) < 0.1).view("<i8")
    assert size(array, frame_size=8191) <= size(array, frame_size=8191, model="bernoulli")


def test_noise_beside_a_constant_costs_only_the_noise():
    rng = np.random.default_rng(0)
    assert size(rng.bytes(50_000).ljust(1_000_000, b"\xcc")) < 50_100
    assert size(rng.bytes(1 << 20) + bytes(1 << 20)) < 1_049_000


def test_joined_files_get_a_segment_each():
    mask, signal = ((SAMPLES / name).read_bytes() for name in ("mask.pbm", "signal.npy"))
    ledger = twopart.analyze(mask + signal)
    assert [own.stop for own in ledger.segments] == [len(mask), len(mask + signal)]
    assert sum(own.header_bits for own in ledger.segments) == ledger.header_bits
    assert sum(own.body_bits for own in ledger.segments) == ledger.body_bits
    assert ledger.total_bits // 8 < 1.01 * (size(mask) + size(signal))


def test_the_segments_of_a_lone_frame_are_searched_on_threads_to_the_same_bytes(monkeypatch):
    data = b"".join(made(kind, 40_000) for kind in (signal, prose, photograph, log))
    names, choose = set(), reuse.choose

    def noting_the_thread(*given, **named):
        names.add(threading.current_thread().name)
        return choose(*given, **named)

    monkeypatch.setattr(reuse, "choose", noting_the_thread)
    alone = twopart.compress(data, threads=1)
    assert "twopart" not in names
    assert twopart.compress(data, threads=3) == alone
    assert "twopart" in names


def test_a_hint_ends_with_its_array():
    data = made(signal, 400_000)
    assert size(npy(np.arange(5.0)) + data) < 1.01 * size(data) + 168


def test_a_packed_mask_is_seen_through_a_wide_dtype():
    mask = np.packbits(field((1024, 1024)) > 0.5)
    assert size(mask.view(np.uint64)) < 1.01 * size(mask.tobytes())


def test_small_inputs_get_the_same_search():
    sine = (np.sin(np.arange(2048) / 20) * 9000).astype(">i2").tobytes()
    assert "16-bit big-endian" in twopart.analyze(sine).found[0]
    assert size(made(photograph, 4096)) < 0.6 * 4096


def test_decimals_beat_zstd_at_any_size():
    values = np.round(np.random.default_rng(0).normal(20, 5, 1 << 20), 2)
    assert size(values) < 0.66 * len(zstandard.compress(values.tobytes(), 3))


def test_noisy_copies_are_coded_from_one_long_lag():
    rng = np.random.default_rng(0)
    bits = rng.random(1 << 20) < 0.5
    readouts = np.packbits(bits ^ (rng.random((4, len(bits))) < 0.025))
    assert size(readouts.tobytes()) < 241_000


@pytest.mark.parametrize("shape", [(2, 600_000_000), (2, 10**20), (2, 2**62, 50)])
def test_a_header_may_give_rows_longer_than_a_frame(shape):
    header = io.BytesIO()
    fields = {"descr": "<i2", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    data = (np.sin(np.arange(20_000) / 9) * 999 + field((20_000,))).astype("<i2").tobytes()
    assert size(header.getvalue() + data) < 1.1 * size(b"?" + header.getvalue()[1:] + data)


def test_the_search_gives_up_on_cuts_between_many_small_arrays(monkeypatch):
    tried = []
    monkeypatch.setattr(segment, "_repays", lambda pair, cut, frame: tried.append(cut))
    size(b"".join(npy(noise(np.random.default_rng(step), 800)) for step in range(60)))
    assert 0 < len(tried) < 5


def test_the_search_goes_on_if_none_of_the_likeliest_trees_applies(monkeypatch):
    array = (field((40, 300)) * 99).astype("<i2")
    usual = size(array)
    monkeypatch.setattr(propose, "likeliest_trees", lambda *_: [])
    assert size(array) < 1.05 * usual


def surcharge(size, frame_size, pace):
    """The price of decoding time, over what it would be with no impatience."""
    cost, effort = Cost(4.0 * size, pace * constants.SLUGGISH * size), Effort.of(2, frame_size)
    return (
        (effort.price(cost, size) - cost.bits)
        / cost.nanoseconds
        / effort.time_price(cost.bits, size)
    )


def test_a_slow_pace_costs_gradually_more_as_the_input_grows():
    sizes = range(10_000, 2 * constants.FELT_BYTES, 10_000)
    assert [surcharge(own, own, 1) for own in sizes] == pytest.approx([1] * len(sizes))
    slow = [surcharge(own, own, 2) for own in sizes]
    assert (slow[0], slow[-1]) == pytest.approx((1, 1 + constants.IMPATIENCE / 2))
    assert np.abs(np.diff(slow)).max() < 0.15


def test_a_short_segment_of_a_large_frame_pays_for_a_slow_pace_in_full():
    large = constants.FELT_BYTES
    assert surcharge(10_000, large, 2) == pytest.approx(surcharge(large, large, 2))


def test_trees_do_not_race_where_a_block_sort_is_far_ahead(monkeypatch):
    text, raced, race = prose(np.random.default_rng(0), 200_000), [], select.race
    monkeypatch.setattr(select, "race", lambda *given: raced.append(given) or race(*given))
    usual = size(text)
    assert not raced
    monkeypatch.setattr(constants, "SORT_LEAD", 1)
    assert usual <= 1.003 * size(text)
    assert raced
