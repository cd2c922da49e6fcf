"""The search has no cliffs: properties over seeded mixtures, and inputs that invite one."""

import io
import lzma
import platform
import sqlite3
import subprocess
import sys
import threading
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import reference
import zstandard
from mixtures import (
    KINDS,
    SAMPLES,
    labels,
    log,
    noise,
    npy,
    photograph,
    pick,
    prose,
    signal,
    some_bytes,
    timestamps,
)
from shapes import field

import twopart
from benchmarks.regret import regret
from twopart.encoder import reuse, segment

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
    (_, first), (_, second) = some_bytes(rng), some_bytes(rng)
    joined, bound = size(first + second), 1.03 * (size(first) + size(second)) + 256
    assert joined <= 1.01 * everyday(first + second)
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
    assert longer < 1.1 * shorter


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


@pytest.mark.parametrize("seed", SEEDS)
def test_the_choice_is_nearly_the_best_of_all_candidates(seed):
    rng = np.random.default_rng(seed)
    assert regret(pick(rng, *KINDS)(rng, int(rng.integers(10_000, 150_000)))) < 1.06


def database(rng):
    with closing(sqlite3.connect(":memory:")) as connection:
        names = made(prose, 20_000).split()
        rows = [
            (int(rng.integers(500)), names[rank % len(names)], rank / 100)
            for rank in rng.zipf(1.3, 9000).tolist()
        ]
        connection.execute("create table sales (id integer primary key, shop, item, price)")
        connection.execute("create index by_item on sales (item)")
        connection.executemany("insert into sales values (null, ?, ?, ?)", rows)
        return connection.serialize()


def machine_code(rng):
    return Path(np.random._generator.__file__).read_bytes()[:400_000]


@pytest.mark.parametrize("kind", [database, machine_code, *KINDS], ids=lambda kind: kind.__name__)
def test_never_much_longer_than_xz(kind):
    data = made(kind, 200_000) if kind in KINDS else kind(np.random.default_rng(0))
    assert size(data) <= 1.02 * len(lzma.compress(data))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the filter is for x86")
def test_machine_code_gains_from_the_branch_filter_and_has_no_ideal_length():
    data = machine_code(None)
    ledger = twopart.analyze(data)
    assert ledger.total_bits // 8 < 0.99 * len(lzma.compress(data))
    assert ledger.ideal_body_bits is None and "no ideal length" in str(ledger)
    assert reference.read_files(twopart.compress(data, effort=1)) == data


@pytest.mark.parametrize(
    "kind", [signal, photograph, timestamps, labels], ids=lambda kind: kind.__name__
)
def test_a_chunk_of_an_array_is_not_offered_to_slower_families(kind):
    """Those are imported only when they are tried."""
    program = (
        "import sys, numpy as np, mixtures, twopart\n"
        f"twopart.compress(mixtures.{kind.__name__}(np.random.default_rng(0), 1 << 18))\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output(
        [sys.executable, "-c", program], cwd=Path(__file__).parent, text=True
    )
    slower = "context.model", "block_sort", "lzma", "matches"
    assert not {f"twopart.encoder.fit.{name}" for name in slower} & set(loaded.split())


def test_a_near_tie_on_a_sample_is_settled_on_the_whole():
    rng = np.random.default_rng(0)
    for seed in range(6):
        picture = photograph(np.random.default_rng(seed), 400_000)
        top, left = rng.integers(40, size=2)
        assert regret(np.ascontiguousarray(picture[top:, left:])) < 1.02


def test_a_palette_that_suits_the_sample_and_not_the_rest_gives_way():
    rng = np.random.default_rng(0)
    values = rng.choice(rng.integers(1 << 31, size=50), 300_000).astype("<u4")
    values[5000:36_000] = rng.integers(1 << 31, size=31_000)
    values[-100_000:-50_000] = rng.integers(1 << 31, size=50_000)
    assert size(values) < 1.02 * len(lzma.compress(values.tobytes()))


def test_a_long_signal_is_fitted_on_more_points():
    """Blurred noise has a long memory, and changes of loudness mislead a fit on few strips."""
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(1600, 1000)) * 10 ** rng.uniform(1, 3, (1600, 1))
    sound = np.convolve(noise.ravel(), np.hanning(7)).astype(np.int16)
    assert size(sound) < 0.99 * sum(size(part) for part in np.array_split(sound, 16))


def test_a_leader_that_more_data_refutes_puts_no_other_family_off():
    """Pairs of these tokens fit a palette in a small excerpt, but not in all of the data."""
    tokens = (np.random.default_rng(0).zipf(1.25, 1_000_000) % 50_000).astype("<u2")
    assert size(tokens.view(">u4").reshape(-1, 100)) < 1.02 * size(tokens)
