"""The Bernoulli payload, and the raw codeword."""

from fractions import Fraction

from . import levels
from .basics import Fields, number, require, saw
from .coin import rare_side, read_coin
from .exact import Gaps, Stream
from .lanes import FAIR, MODELLED, ZEROS, Body
from .levels import scaled

JEFFREYS, K_GIVEN, LANED = 1, 2, 4


def read_raw_codeword(data, n_bits, bins=None, quantizer="uniform"):
    """(the bits, the codeword's length in bits). Anything may follow the codeword."""
    saw("raw codeword")
    require(n_bits <= 2**40, "a raw codeword has at most 2^40 bits")
    level_of = levels.jeffreys if quantizer == "jeffreys" else levels.uniform
    bits, stream = read_codeword(data, n_bits, bins or levels.default_bins(n_bits), level_of)
    return bits, stream.end()


def read_codeword(data, n, bins, level_of):
    stream = Stream(data, literal_bits=(bins - 1).bit_length())
    return read_coin(stream, n, level_of(stream.literal + 1, bins)), stream


def read_bernoulli(payload, n, variant):
    require(variant < 8, "a Bernoulli variant is under 8")
    saw(f"bernoulli: variant {variant}")
    fields = Fields(payload)
    bins = fields.integer(4) + 1 if variant & K_GIVEN else levels.default_bins(n)
    level_of = levels.jeffreys if variant & JEFFREYS else levels.uniform
    if variant & LANED:
        h = (bins - 1).bit_length()
        level = level_of(fields.integer(-(-h // 8), "big") + 1, bins)
        read_lanes = read_dense if rare_side(level)[1] >= Fraction(1, 32) else read_sparse
        bits, tail = read_lanes(fields, n, level)
        stream = Stream(tail)
        bits += read_coin(stream, n - len(bits), level)
    else:
        bits, stream = read_codeword(fields.rest(), n, bins, level_of)
    stream.end_of_data()
    return bits


def read_dense(fields, n, level):
    body = Body(fields.rest())
    require(body.lanes * body.steps <= n, "the lanes lie within the frame")
    fair = scaled(level, 32) == 2**31
    saw("dense lanes: fair" if fair else "dense lanes: modelled")
    p = scaled(level, 16)
    lanes, tail = body.read([FAIR if fair else MODELLED], lambda _: p)
    # Lane l is bit l mod 8 of its byte from the lowest, which is read last.
    return [lanes[i ^ 7][step] for step in range(body.steps) for i in range(body.lanes)], tail


def read_sparse(fields, n, level):
    d = fields.varint()
    require(d <= 32, "a gap has at most 32 digits")
    width = 16 if d <= 16 else 32
    body = Body(fields.rest())
    require(body.lanes * body.steps <= 2 * n, "the lanes have at most 2N bits")
    require(body.steps % 64 == 0 and body.steps >= 512, "lanes are 8 whole words or more")
    rare, r = rare_side(level)
    saw(f"sparse lanes: width {width}")
    saw(f"sparse lanes: rare {rare}")
    probabilities = Gaps(r).d

    def kind(j):
        if j >= d:
            return ZEROS
        return FAIR if 2**31 - (probabilities[j] >> 32) < 2**25 else MODELLED

    lanes, tail = body.read(
        [kind(j) for j in reversed(range(width))],
        lambda before: probabilities[width - 1 - len(before) % width] >> 48,
    )
    bits = []
    for lane in lanes:
        for start in range(0, body.steps, width):
            gap = number(lane[start : start + width])
            require(len(bits) + gap < n, "the gaps fit in the frame")
            bits += [1 - rare] * gap + [rare]
    return bits[: len(bits) // 8 * 8], tail
