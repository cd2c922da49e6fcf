import math

import numpy as np
import pytest
from bitarray import bitarray

from twopart import CorruptDataError, InputError, OptionError, arithmetic


def coded(bits, p):
    encoder = arithmetic.Encoder()
    encoder.put_many(bits, p)
    return encoder.finish()


def draw(seed, n_bits):
    rng = np.random.default_rng(seed)
    p = rng.beta(*[(1, 1), (0.1, 0.1), (1, 500), (500, 1)][seed % 4], n_bits).clip(1e-9, 1 - 1e-9)
    return rng.random(n_bits) < p, p


@pytest.mark.parametrize("n_bits", [0, 1, 2, 9, 1000, 200_000])
@pytest.mark.parametrize("seed", range(8))
def test_round_trip_within_two_bits(seed, n_bits):
    bits, p = draw(seed, n_bits)
    code, length = coded(bits, p)
    ideal = math.fsum(-np.log2(np.where(bits, p, 1 - p)))
    assert arithmetic.ideal_bits(bits, p) == pytest.approx(ideal)
    assert ideal - 0.01 <= length <= ideal + 2.01
    assert code == arithmetic.encode(bits, p)
    assert len(code) == (length + 7) // 8
    for junk in (b"", b"\xff" * 9):
        assert np.array_equal(arithmetic.decode(code + junk, p), bits)


@pytest.mark.parametrize("seed", range(4))
def test_steps_and_arrays_share_one_bitstream(seed):
    bits, p = draw(seed, 5000)
    encoder = arithmetic.Encoder()
    for i, (bit, each) in enumerate(zip(bits, p, strict=True)):
        encoder.put(bit, each)
        if i % 7 == 0:
            encoder.finish()  # Looking must not disturb it.
    code, length = encoder.finish()
    assert (code, length) == coded(bits, p)
    decoder = arithmetic.Decoder(code)
    assert [decoder.take(each) for each in p[:100]] == bits[:100].tolist()
    assert np.array_equal(decoder.take_many(p[100:]), bits[100:])
    assert decoder.finish() == length


def test_a_carry_through_many_bytes():
    """Decoding a half, then encoding what came out, keeps the interval astride that half."""
    p = np.random.default_rng(0).uniform(0.2, 0.8, 2000)
    start = arithmetic.Decoder(b"\x80" + bytes(400)).take_many(p)
    firsts = set()
    for last in (0, 1):
        bits, both = np.append(start, [last] * 40), np.append(p, [0.5] * 40)
        code = arithmetic.encode(bits, both)
        firsts.add(code[:100])
        assert np.array_equal(arithmetic.decode(code, both), bits)
    assert firsts == {b"\x80" + bytes(99), b"\x7f" + b"\xff" * 99}


def test_one_p_is_an_array_of_that_p():
    bits = draw(0, 100_000)[0]
    code = arithmetic.encode(bits, 0.3)
    assert code == arithmetic.encode(bits, np.full(len(bits), 0.3))
    assert np.array_equal(arithmetic.decode(code, 0.3, len(bits)), bits)


def test_the_wrong_p_costs_entropy_plus_divergence():
    n_bits, true, wrong = 100_000, 0.1, 0.3
    bits = np.random.default_rng(0).permutation(n_bits) < true * n_bits
    entropy = -true * math.log2(true) - (1 - true) * math.log2(1 - true)
    divergence = true * math.log2(true / wrong) + (1 - true) * math.log2((1 - true) / (1 - wrong))
    assert 0 <= coded(bits, wrong)[1] - n_bits * (entropy + divergence) <= 2


def test_certain_and_impossible_bits():
    p = np.tile([0.0, 1.0, 5e-324], 100)
    assert coded(p == 1, p)[1] <= 2
    assert arithmetic.ideal_bits(p == 1, p) == pytest.approx(0)
    code, length = coded(p != 1, p)
    assert length <= 64 * len(p) + 2
    assert np.array_equal(arithmetic.decode(code, p), p != 1)
    assert arithmetic.ideal_bits(p != 1, p) == math.inf


def test_every_way_to_hold_the_bits_gives_one_code():
    bits, p = (array.reshape(6, 7) for array in draw(0, 42))
    code, flat = arithmetic.encode(bits, p), bits.ravel().tolist()
    assert np.array_equal(arithmetic.decode(code, p), bits)
    bright = (bits * np.uint8(255)).view(bool)
    for same in (np.asfortranarray(bits), bits.astype(np.float32), bits.astype(">i2"), bright):
        assert arithmetic.encode(same, np.asfortranarray(p)) == code
    for same in (flat, bitarray(flat), bitarray(flat, endian="little")):
        assert arithmetic.encode(same, p.ravel().tolist()) == code
    assert arithmetic.encode(bits, p[0]) == arithmetic.encode(bits, np.tile(p[0], (6, 1)))


@pytest.mark.parametrize(
    ("bits", "p", "words"),
    [
        ([0, 1], [0.5, math.nan], r"not nan at \[1\]"),
        ([0, 1], -0.1, "from 0 to 1, not -0.1"),
        ([0, 1], [0.5, 1.5], "not 1.5"),
        ([0, 2], 0.5, r"0 or 1, not 2 at \[1\]"),
        ([0, 1], [0.5] * 3, r"shape \(3,\)"),
        (b"\x00\x01", 0.5, "not bytes"),
        ([0, 1], None, "not NoneType"),
        ([[0], [0, 1]], 0.5, "rectangular"),
    ],
)
def test_bad_input_is_named_and_codes_nothing(bits, p, words):
    encoder = arithmetic.Encoder()
    with pytest.raises(InputError, match=words):
        encoder.put_many(bits, p)
    assert encoder.finish() == (b"", 0)


@pytest.mark.parametrize(("bit", "p"), [(2, 0.5), ("1", 0.5), (1, math.nan), (1, 2), ([1, 0], 0.5)])
def test_a_bad_step_is_refused(bit, p):
    with pytest.raises(InputError):
        arithmetic.Encoder().put(bit, p)


def test_decoding_needs_a_length_and_enough_code():
    bits, p = draw(0, 1000)
    code = arithmetic.encode(bits, p)
    with pytest.raises(InputError, match="n_bits"):
        arithmetic.decode(code, 0.5)
    with pytest.raises(OptionError, match="n_bits"):
        arithmetic.decode(code, 0.5, -1)
    with pytest.raises(CorruptDataError, match="truncated"):
        arithmetic.decode(code[:10], p)
    with pytest.raises(CorruptDataError, match="truncated"):
        arithmetic.decode(code, 0.5, 1 << 30)
