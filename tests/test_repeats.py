"""Copies and the block sort."""

import lzma
import zlib

import numpy as np
import pytest

import twopart
from twopart.encoder.fit.matches import Terms, fit_matches
from twopart.encoder.layout import Layout
from twopart.encoder.plan import Trial
from twopart.encoder.price import Effort
from twopart.stream import Stream
from twopart.transforms.bwt import BlockSort


def prose(size, seed=0):
    rng = np.random.default_rng(seed)
    words = [bytes(rng.integers(97, 123, n, np.uint8)) for n in rng.integers(2, 11, 900)]
    return b" ".join(words[rank % 900] for rank in rng.zipf(1.2, size // 4))[:size]


def fibonacci(size):
    a, b = b"a", b"ab"
    while len(b) < size:
        a, b = b, b + a
    return b[:size]


def naive_sort(data):
    order = sorted(range(len(data) + 1), key=lambda start: data[start:])
    recent, ranks = list(range(256)), []
    for byte in (data[start - 1] for start in order if start):
        ranks.append(recent.index(byte))
        recent.insert(0, recent.pop(ranks[-1]))
    return ranks, order.index(0)


CASES = {
    "one byte": b"x",
    "one value": b"x" * 70_000,
    "short period": b"abc" * 30_001,
    "fibonacci": fibonacci(50_000),
    "prose": prose(100_000),
    "noise": np.random.default_rng(0).bytes(40_000),
}


def as_stream(data):
    return Stream.of_bytes(np.frombuffer(data, np.uint8))


def undone(transform, side, streams, length):
    out = Stream.of_bytes(np.empty(length, np.uint8))
    transform.inverse(side, streams, out)
    return out.data.tobytes()


@pytest.mark.parametrize("name", CASES)
def test_block_sort(name):
    data, sort = CASES[name], BlockSort()
    rows, (ranks,) = sort.forward(as_stream(data[:3000]), None)
    assert (ranks.data[0].tolist(), rows[0]) == naive_sort(data[:3000])
    assert undone(sort, *sort.forward(as_stream(data), None), len(data)) == data


def test_block_sort_of_more_rows_than_fit_beside_a_byte():
    data, sort = (b"zyx\xff\x01" * (1 << 22))[: (1 << 24) + 5], BlockSort()
    assert undone(sort, *sort.forward(as_stream(data), None), len(data)) == data


@pytest.mark.parametrize(("bits_a_literal", "cycle"), [(8, 1), (1, 1), (4, 6)])
@pytest.mark.parametrize("name", [name for name in CASES if name != "one byte"])
def test_matches(name, bits_a_literal, cycle):
    data = 2 * CASES[name]
    stream, trial = as_stream(data), Trial(Layout(), Effort.of(2), 1, 0, len(data), 1, {})
    terms = Terms(0, bits_a_literal, bits_a_literal, cycle, stride=1)
    step = fit_matches(stream.data[0], terms, 0, stream, trial)
    assert undone(step.transform, step.side, step.streams, len(data)) == data
    assert step.streams[0].length <= len(data) // 2 + 48
    assert not (step.side.matches.lengths[:-1] % cycle).any()


@pytest.mark.parametrize(
    ("data", "transform"),
    [(prose(1_100_000), "block sort"), (CASES["noise"] * 16, "copies")],
    ids=["prose", "repeated noise"],
)
def test_repeats_are_paid_for_in_part_one(data, transform):
    blob, ledger = twopart.compress(data), twopart.analyze(data)
    assert twopart.decompress(blob) == data
    assert 0 < ledger.transforms[transform] < ledger.header_bits
    assert ledger.total_bits == 8 * len(blob)
    assert len(blob) <= min(len(zlib.compress(data, 9)), 1.05 * len(lzma.compress(data)))


def test_repeats_are_rejected_where_they_do_not_pay():
    assert twopart.analyze(CASES["noise"]).model == "stored"
    letters = np.random.default_rng(0).choice(list(b"acgt"), 200_000).astype(np.uint8).tobytes()
    assert not {"copies", "block sort"} & set(twopart.analyze(letters).transforms)


def test_small_frames_of_text():
    data = prose(200_000)
    blob = twopart.compress(data, frame_size=20_000)
    assert twopart.decompress(blob) == data
    pieces = [data[start : start + 20_000] for start in range(0, len(data), 20_000)]
    assert len(blob) < sum(len(zlib.compress(piece, 9)) for piece in pieces)


def test_a_frame_with_repeats_does_not_settle_for_the_model_before():
    letters = np.random.default_rng(0).integers(97, 113, 45_000, np.uint8).tobytes()
    data = letters[:40_000] + letters[40_000:] * 8
    assert len(twopart.compress(data, frame_size=40_000)) < 0.51 * len(letters)
