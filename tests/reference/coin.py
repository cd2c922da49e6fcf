"""A coin: n bits under one level."""

from bisect import bisect_right
from fractions import Fraction
from math import comb

from .basics import digits, saw
from .exact import Gaps
from .levels import scaled

ESCAPE = None


def rare_side(level):
    """(the rare bit, its probability r)."""
    return (0, 1 - level) if level > Fraction(1, 2) else (1, level)


def read_coin(stream, n, level):
    rare, r = rare_side(level)
    if r < Fraction(1, 128):
        return read_by_gaps(stream, n, rare, r)
    return read_by_bytes(stream, n, rare, r, level)


def read_by_gaps(stream, n, rare, r):
    gaps = Gaps(r)
    bits = []
    while len(bits) < n:
        saw(f"coin: gaps, rare {rare}")
        m = min(gaps.order, (n - len(bits)).bit_length() - 1)
        usual, event = gaps.step(stream, m)
        bits += [1 - rare] * usual + [rare] * event
    return bits


def read_by_bytes(stream, n, rare, r, level):
    tiers = list(make_tiers(rare, r))
    bits = []
    for _ in range(n // 8):
        saw(f"coin: bytes, rare {rare}")
        bits += digits(read_byte(stream, tiers), 8)
    for _ in range(n % 8):
        saw("coin: last bits")
        bits.append(stream.bit(scaled(level, 64)))
    return bits


def make_tiers(rare, r):
    """Each tier is a list of (start, width, byte or ESCAPE)."""
    weight = [r**c * (1 - r) ** (8 - c) for c in range(9)]
    in_order = range(256) if rare else range(255, -1, -1)

    def weight_from(f):
        return sum(comb(8, c) * weight[c] for c in range(f, 9))

    f = 0
    while f < 9:
        total = weight_from(f)
        taken = [c for c in range(f, 9) if weight[c] * 2**20 >= total]
        f = max(taken) + 1
        groups = [(weight_from(f), [ESCAPE])]
        for c in reversed(taken):
            groups.append((weight[c], [b for b in in_order if digits(b, 8).count(rare) == c]))
        tier, start = [], 0
        for each, symbols in groups:
            width = min(scaled(each / total, 64), 2**64 - 1)
            for symbol in symbols:
                tier.append((start, width, symbol))
                start += width
        yield tier


def read_byte(stream, tiers):
    for depth, tier in enumerate(tiers):
        span = stream.span
        index = bisect_right(tier, stream.code, key=lambda entry: span * entry[0] >> 64) - 1
        start, width, symbol = tier[index]
        stream.narrow(span * start >> 64, span * width >> 64)
        if symbol is not ESCAPE:
            break
        saw(f"coin: escape {depth + 1}")
    return symbol
