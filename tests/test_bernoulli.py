"""The Bernoulli codeword: the worked case, and a body within 2 bits of the ideal."""

import math
from fractions import Fraction

import naive
import numpy as np
import pytest
from bitarray import bitarray

import twopart
from twopart.entropy.range_coder import Reader, Writer
from twopart.models.bernoulli import model as bernoulli
from twopart.models.bernoulli.serial import CoinReader, CoinWriter
from twopart.theory.quantizers import QUANTIZERS, Quantizer, sin_squared, sin_squared_table


def bits_of(values):
    bits = bitarray()
    bits.pack(np.asarray(values, bool).tobytes())
    return bits


def coin(n_bits, theta, seed=0):
    return bits_of(np.random.default_rng(seed).random(n_bits) < theta)


def check_promise(bits, **options):
    ledger = twopart.analyze(bits, raw=True, **options)
    codeword = twopart.compress(bits, raw=True, **options)
    level, ones = Quantizer(ledger.quantizer, ledger.bins).level(ledger.bin_index), bits.count()
    ideal = -ones * math.log2(level) - (len(bits) - ones) * math.log2(1 - level)
    assert ledger.ideal_body_bits == pytest.approx(ideal, abs=1e-4)
    assert ideal - 0.01 <= ledger.body_bits <= ideal + 2.01
    assert ledger.header_bits == math.ceil(math.log2(ledger.bins))
    assert ledger.total_bits == 8 * len(codeword)
    code = bitarray(codeword)[: ledger.header_bits + ledger.body_bits]
    assert int("0" + code[: ledger.header_bits].to01(), 2) == ledger.bin_index - 1
    for following in ("", "0" * 99, "1" * 99, coin(99, 0.5).to01()):
        assert twopart.decompress_raw(code + bitarray(following), len(bits), **options) == bits
    framed = twopart.analyze(bits, model="bernoulli", **options)
    assert (framed.header_bits, framed.body_bits) == (ledger.header_bits, ledger.body_bits)


def test_worked_case():
    ledger = twopart.analyze(bitarray("10000" * 200), bins=50)
    assert (ledger.bin_index, ledger.level, ledger.header_bits) == (11, 0.21, 6)
    assert round(ledger.ideal_body_bits, 2) == 722.37
    assert round(ledger.entropy_bits, 2) == 721.93
    assert round(ledger.ideal_redundancy_bits, 2) == 6.08
    assert ledger.body_bits in (723, 724)


@pytest.mark.parametrize("seed", range(8))
def test_promise_on_random_cases(seed):
    rng = np.random.default_rng(seed)
    for case in range(40):
        theta = 10 ** rng.uniform(-4, 0)
        bits = coin(int(10 ** rng.uniform(0, 5)), rng.choice([theta, 1 - theta]), case)
        bins = [None, int(2 ** rng.uniform(0, 32))][case % 2]
        check_promise(bits, bins=bins, quantizer=str(rng.choice(QUANTIZERS)))


HARD = {
    **{f"{n} bits": lambda n=n: coin(n, 0.4) for n in (0, 1, 7, 9)},
    "zeros": lambda: bitarray(100_003),
    "ones": lambda: ~bitarray(100_003),
    "on an edge": lambda: bitarray("01" * 3000),
    "burst at the end": lambda: coin(4_000_000, 1e-5) + ~bitarray(3001),
    **{
        f"whole bytes at {theta}": lambda theta=theta: bits_of(
            np.repeat(np.random.default_rng(1).random(1 << 20) < theta, 8)
        )
        for theta in (0.3, 0.05, 0.009, 0.001, 0.99)
    },
}


@pytest.mark.parametrize("quantizer", QUANTIZERS)
@pytest.mark.parametrize("name", HARD)
def test_promise_on_hard_cases(name, quantizer):
    bits = HARD[name]()
    for bins in (None, 1, 2, 3, 2**32):
        check_promise(bits, bins=bins, quantizer=quantizer)


@pytest.mark.parametrize("level", [Fraction(3, 10), Fraction(1, 1000)])
@pytest.mark.parametrize("point", [b"\x80" + bytes(300), b"\x7f" + b"\xff" * 300])
def test_long_carry_chains(level, point):
    """Data decoded from a point next to ½ keeps the interval astride it for 300 bytes."""
    point = np.frombuffer(point + np.random.default_rng(0).bytes(40_000), np.uint8)
    data = np.empty(30_000, np.uint8)
    CoinReader(Reader(point), level, 8 * len(data)).read(data)
    writer = Writer()
    coder, drained = CoinWriter(writer, level, 8 * len(data)), []
    for piece in np.split(data, 1000):
        coder.write(piece)
        drained.append(writer.drain())
    code = b"".join(drained) + writer.finish()[0].tobytes()
    assert code[:301] == point[:301].tobytes()


def test_length_agrees_with_exact_arithmetic():
    for seed, theta in enumerate((0.5, 0.3, 0.02, 0.002, 0.97)):
        bits = coin(1501, theta, seed)
        ledger = twopart.analyze(bits, bins=500)
        one = 2 * ledger.bin_index - 1
        exact = naive.encode(bits, one, 1000)
        assert naive.decode(exact, len(bits), one, 1000) == bits.tolist()
        assert abs(len(exact) - ledger.body_bits) <= 1


def test_codeword_longer_than_one_piece():
    for theta in (0.3, 0.001):
        bits = coin(20_000_003, theta)
        assert twopart.decompress_raw(twopart.compress(bits, raw=True), len(bits)) == bits


def test_an_edge_belongs_to_the_bin_above():
    assert Quantizer("uniform", 50).bin_index(200, 1000) == 11
    assert Quantizer("uniform", 50).bin_index(199, 1000) == 10
    for ones, k in ((999, 2), (1000, 3), (1999, 3), (2000, 4), (3000, 5), (4000, 6)):
        assert Quantizer("jeffreys", 6).bin_index(ones, 4000) == k


def test_fixed_point_sine():
    table = sin_squared_table(8192)
    assert table == [sin_squared(j, 8192) for j in range(8192)]
    exact = np.sin(np.pi / 2 * np.arange(8192) / 8192) ** 2
    assert np.allclose([value / 2**128 for value in table], exact, rtol=1e-13, atol=0)


def test_bad_codewords():
    with pytest.raises(twopart.CorruptDataError, match="bin 4 of only 3"):
        twopart.decompress_raw(b"\xff\xff", 8, bins=3)
    with pytest.raises(twopart.CorruptDataError, match="truncated"):
        twopart.decompress_raw(twopart.compress(coin(9000, 0.3), raw=True)[:-5], 9000)


def test_a_streamed_codeword_whose_ones_are_all_in_one_piece(monkeypatch):
    monkeypatch.setattr(bernoulli, "PIECE", 256)
    data = b"\xff" * 256 + bytes(4 << 20)
    codeword = np.frombuffer(twopart.compress(data, raw=True, quantizer="jeffreys"), np.uint8)
    quantizer = bernoulli.quantizer_for(8 * len(data), None, "jeffreys")
    pieces = bernoulli.read_codeword(np.array_split(codeword, 200), 8 * len(data), quantizer)
    assert b"".join(pieces) == data
