"""The ready-made model, and its stored bytes."""

import math
import struct
import zlib
from bisect import bisect_right
from itertools import accumulate

import numpy as np
import pytest
import xxhash

from twopart import CorruptDataError, InputError, LimitError, TwopartError
from twopart.bitsback import analyze_rows, compress_rows, decompress_rows

M = 1 << 24


def draw(n_rows, width, spread=0.5):
    rng = np.random.default_rng(width)
    return rng.random((n_rows, width)) < rng.beta(spread, spread, (n_rows, 1))


def starts_of(weights):
    spare = M - len(weights)
    return [w * spare // sum(weights) + z for z, w in enumerate([0, *accumulate(weights)])]


def cost(f):
    log = f.bit_length() - 1
    m = f * 2 ** (62 - log)
    for _ in range(32):
        m = m * m // 2**62
        log, m = 2 * log + m // 2**63, m // 2 ** (m // 2**63)
    return 24 * 2**32 - log


def plain_decode(blob):
    """Written from docs/bitsback.md, and sharing nothing with the package."""
    assert blob[:7] == b"2pB\x01\x01\x00\x02"
    assert zlib.crc32(blob[:-4]).to_bytes(4, "little") == blob[-4:]
    n_rows, width, last = struct.unpack_from("<IIB", blob, 7)
    angles, weights = zip(*struct.iter_unpack("<HH", blob[16 : 20 + 4 * last]), strict=True)
    words = [word for (word,) in struct.iter_unpack("<I", blob[20 + 4 * last : -44])]
    heads = list(struct.unpack("<4Q", blob[-44:-12]))

    def rot(q):
        return q * 0x9E3779B97F4A7C15 % 2**64 // 2**40

    def pop(starts):
        h = heads.pop()
        slot = (h + rot(h // M)) % M
        s = bisect_right(starts, slot) - 1
        h = h // M * (starts[s + 1] - starts[s]) + slot - starts[s]
        heads.insert(0, h if h >= 2**32 else h * 2**32 + words.pop())
        return s

    def push(starts, s):
        h, size = heads.pop(0), starts[s + 1] - starts[s]
        if h >= size * 2**40:
            words.append(h % 2**32)
            h //= 2**32
        heads.append(h // size * M + (starts[s] + h % size - rot(h // size)) % M)

    prior, rows = starts_of(weights), []
    rates = [math.sin(math.pi / 2 * angle / 65535) ** 2 for angle in angles]
    slots = [min(max(int(rate * M + 1e-7), 1), M - 1) for rate in rates]
    for _ in range(n_rows):
        z = pop(prior)
        rows.append([1 - pop([0, slots[z], M]) for _ in range(width)])
        j = sum(rows[-1])
        c = [
            cost(prior[y + 1] - prior[y]) + j * cost(n) + (width - j) * cost(M - n)
            for y, n in enumerate(slots)
        ]
        excess = [(each - min(c)) // 2**24 for each in c]
        push(starts_of([int(2 ** (30 - e % 256 / 256)) >> e // 256 for e in excess]), z)
    assert heads == [2**32 + i * M for i in range(4)] and not any(words)
    assert (
        xxhash.xxh3_64_intdigest(b"".join(map(bytes, rows))).to_bytes(8, "little") == blob[-12:-4]
    )
    return np.array(rows, bool)


@pytest.mark.parametrize("shape", [(400, 12), (60, 300), (50, 1), (1, 9)])
def test_the_documented_layout_is_the_one_written(shape):
    rows = draw(*shape)
    assert np.array_equal(plain_decode(compress_rows(rows)), rows)


FROZEN_ROWS = np.arange(24) * 7 % 24 < np.array([[0, 1, 3, 11, 12, 13, 22, 24] * 4]).T
FROZEN = bytes.fromhex(
    "32704201010002200000001800000002c526cafffa7fffff7fde95aa5f58e1eadb22994bf0b0e5955b8587e9e290"
    "2f9d09c422756369c8528684b7ce0210c5ebb6edb2b0c561889fb87f2945f08e18b699c6fb9fd8020a0057b876eb"
    "0700000072128a484e0e0300f294fc2a7b2a090025cf2a79052e883c05401755"
)


def test_version_1_stays_readable():
    assert np.array_equal(decompress_rows(FROZEN), FROZEN_ROWS)
    assert np.array_equal(plain_decode(FROZEN), FROZEN_ROWS)


@pytest.mark.parametrize("shape", [(0, 0), (0, 5), (5, 0), (1, 1), (300_000, 7), (3, 1_100_000)])
def test_round_trip(shape):
    rows = draw(*shape)
    decoded = decompress_rows(compress_rows(rows))
    assert decoded.dtype == bool and np.array_equal(decoded, rows)


@pytest.mark.parametrize(("width", "spread"), [(8, 0.5), (32, 2), (200, 0.5)])
def test_the_length_is_that_of_the_true_source(width, spread):
    rows = draw(10_000, width, spread)

    def log_beta(a, b):
        return (math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)) / math.log(2)

    true = sum(
        log_beta(spread, spread) - log_beta(spread + j, spread + width - j) for j in rows.sum(1)
    )
    ledger = analyze_rows(rows)
    assert ledger.net_bits == pytest.approx(ledger.neg_elbo_bits, rel=1e-4)
    assert ledger.net_bits + ledger.model_bits == pytest.approx(true, rel=0.004)
    assert ledger.returned_bits > 3000
    assert ledger.total_bits == 8 * len(compress_rows(rows))


def test_constant_rows_are_all_but_free():
    assert len(compress_rows(np.zeros((10_000, 100), bool))) == 64
    either = np.repeat(draw(10_000, 1), 100, axis=1)
    assert analyze_rows(either).net_bits <= 10_002


def test_every_way_to_hold_the_rows_gives_the_same_bytes():
    rows = draw(50, 10)
    bright = (rows * np.uint8(255)).view(bool)
    for same in (np.asfortranarray(rows), rows.astype(int).tolist(), rows * 1.0, bright):
        assert compress_rows(same) == compress_rows(rows)


def test_every_flip_truncation_and_addition_is_an_error():
    number, size = int.from_bytes(FROZEN), len(FROZEN)
    flips = [(number ^ 1 << bit).to_bytes(size) for bit in range(8 * size)]
    for damaged in (*flips, *(FROZEN[:n] for n in range(size)), FROZEN + b"\0"):
        with pytest.raises(CorruptDataError):
            decompress_rows(damaged)


def resealed(body):
    return bytes(body) + zlib.crc32(body).to_bytes(4, "little")


def test_damage_behind_a_good_crc_never_gives_other_data():
    rng, refused = np.random.default_rng(0), 0
    for _ in range(1500):
        body = bytearray(FROZEN[:-4])
        place = rng.integers(len(body))
        body[place : place + rng.choice([1, 1, 1, 5, 200])] = rng.bytes(1)
        try:
            assert np.array_equal(decompress_rows(resealed(body), max_size=1 << 20), FROZEN_ROWS)
        except TwopartError:
            refused += 1
    assert refused > 1400


@pytest.mark.parametrize("shape", [(2**32 - 1, 2**24), (2**31, 3)])
def test_a_huge_declared_size_is_refused(shape):
    with pytest.raises(LimitError, match="max_size"):
        decompress_rows(resealed(FROZEN[:7] + struct.pack("<II", *shape) + FROZEN[15:-4]))


def test_bad_input_is_named():
    with pytest.raises(InputError, match="2 dimensions"):
        compress_rows(np.zeros(5, bool))
    with pytest.raises(InputError, match=r"not 2 at \[0, 1\]"):
        compress_rows([[0, 2]])
    with pytest.raises(LimitError, match="a row"):
        compress_rows(np.broadcast_to(False, (1, M + 1)))
    with pytest.raises(CorruptDataError, match="newer twopart"):
        decompress_rows(resealed(b"2pB\x02" + FROZEN[4:-4]))
    with pytest.raises(InputError, match="must be bytes"):
        decompress_rows("rows.bin")
