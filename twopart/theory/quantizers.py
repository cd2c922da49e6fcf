"""Quantisers: which bin θ̂ falls in, and its level. In integers, so that all machines agree."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

QUANTIZERS = ("uniform", "jeffreys")
MAX_BINS = 1 << 32

LEVEL_BITS = 128
_WORKING_BITS = 192
_PI = 0x3_243F6A88_85A308D3_13198A2E_03707344_A4093822_299F31D0  # ⌊π·2¹⁹²⌋


def default_bins(n_bits: int) -> int:
    """The power of two near √N."""
    return 1 << (n_bits.bit_length() // 2)


def header_bits(bins: int) -> int:
    """⌈log₂K⌉."""
    return (bins - 1).bit_length()


def _cos(numerator: int, denominator: int) -> int:
    """cos(π·numerator/denominator) with 192 fraction bits, by Taylor's series."""
    angle = _PI * numerator // denominator
    square = (angle * angle) >> _WORKING_BITS
    total = term = 1 << _WORKING_BITS
    order = 0
    while term:
        order += 2
        term = ((term * square) >> _WORKING_BITS) // (order * (order - 1))
        total += term if order % 4 == 0 else -term
    return total


def _haversine(cosine: int) -> int:
    """(1 − cos)/2, rounded to LEVEL_BITS. Rounding makes ¼, ½ and ¾ exact."""
    dropped = _WORKING_BITS + 1 - LEVEL_BITS
    return ((1 << _WORKING_BITS) - cosine + (1 << (dropped - 1))) >> dropped


@lru_cache(maxsize=4096)
def sin_squared(numerator: int, denominator: int) -> int:
    """The normative sin²(π/2 · numerator/denominator), with LEVEL_BITS fraction bits."""
    return _haversine(_cos(numerator, denominator))


def sin_squared_table(denominator: int) -> list[int]:
    """`sin_squared` for every numerator below `denominator`, by Chebyshev's recurrence."""
    step = _cos(1, denominator)
    cosines = [1 << _WORKING_BITS, step]
    while len(cosines) < denominator:
        cosines.append(((step * cosines[-1]) >> (_WORKING_BITS - 1)) - cosines[-2])
    return [_haversine(cosine) for cosine in cosines]


@dataclass(frozen=True)
class Quantizer:
    """K bins over [0, 1], numbered from 1. An edge belongs to the bin above it."""

    name: str
    bins: int

    def bin_index(self, ones: int, n_bits: int) -> int:
        """k for θ̂ = ones / n_bits."""
        if n_bits == 0:
            return 1
        if self.name == "uniform":
            return min(ones * self.bins // n_bits, self.bins - 1) + 1
        # Floats only guess; the integer edges decide.
        angle = math.atan2(math.sqrt(ones), math.sqrt(n_bits - ones))
        k = max(int(angle * 2 / math.pi * self.bins - 0.01) + 1, 1)
        while k < self.bins and sin_squared(k, self.bins) * n_bits <= (ones << LEVEL_BITS):
            k += 1
        return k

    def level(self, k: int) -> Fraction:
        """r_k."""
        if self.name == "uniform":
            return Fraction(2 * k - 1, 2 * self.bins)
        return Fraction(sin_squared(2 * k - 1, 2 * self.bins), 1 << LEVEL_BITS)
