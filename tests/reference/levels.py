"""Levels: the exact fraction that each bin stands for."""

from fractions import Fraction
from functools import cache

from .basics import require

PI = 0x3243F6A8885A308D313198A2E03707344A4093822299F31D0


def sine_squared(n, d):
    """S(n, d): sin^2(pi n / 2d) * 2^128."""
    angle = PI * n // d
    square = angle * angle >> 192
    cosine = term = 2**192
    i = 0
    while term:
        i += 2
        term = (term * square >> 192) // (i * (i - 1))
        cosine += term if i % 4 == 0 else -term
    return (2**192 - cosine + 2**64) >> 65


def uniform(k, bins):
    require(1 <= k <= bins, "k is from 1 to K")
    return Fraction(2 * k - 1, 2 * bins)


@cache
def jeffreys(k, bins):
    require(1 <= k <= bins, "k is from 1 to K")
    return Fraction(sine_squared(2 * k - 1, 2 * bins), 2**128)


def default_bins(n):
    return 2 ** (n.bit_length() // 2)


def scaled(level, places):
    """floor(level * 2^places)."""
    return (level.numerator << places) // level.denominator
