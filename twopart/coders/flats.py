"""Flat regions, which a one-stream code skips.

An element is *flat* if the elements at all of some given lags equal the one just before it. A flat
element is one Bernoulli event, coded by gaps: whether it *breaks* the run by differing too. Only a
break, and any element that is not flat, has its bits coded.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from twopart.coders.bitstring import LEAD, Strings, top_bits, windows
from twopart.jit.kernel import I64, U64, kernel
from twopart.jit.vectors import load, splat, store
from twopart.jit.words import ONES, ZERO, at, popcount, put

_NO_WORDS = np.empty(0, np.uint64)


class Flats(NamedTuple):
    distances: I64
    """In bits, ascending; the first is one element."""
    level: Fraction
    """The probability of a break."""


class Marks(NamedTuple):
    """Bit strings like the data's, with an element's first bit set if it is so. Empty: no flats."""

    flat: U64 = _NO_WORDS
    coded: U64 = _NO_WORDS
    n_flat: int = 0
    n_breaks: int = 0


@kernel
def _mark(words: U64, width: int, distances: I64, among: U64, flat: U64, coded: U64) -> None:
    tops = top_bits(width)
    for word in range(LEAD, len(words) - LEAD, 8):
        before, unlike = windows(words, word, width), splat(ZERO)
        for distance in distances:
            unlike |= windows(words, word, distance) ^ before
        if len(among):
            unlike |= load(among, word) & tops ^ tops
        changed = load(words, word) ^ before | unlike
        # Adding to an element's lower bits carries into its first bit if any of them is set.
        store(flat, word, ((unlike & ~tops) + ~tops | unlike) & tops ^ tops)
        store(coded, word, ((changed & ~tops) + ~tops | changed) & tops)


@kernel
def _trim(flat: U64, coded: U64, n_bits: int, number: int, stride: int, counts: I64) -> None:
    """Clear the marks outside the strings, and count the rest."""
    for string in range(number):
        first = LEAD + string * stride
        end = first + stride if string < number - 1 else len(flat)
        last = first + (n_bits >> 6)
        flat[last] &= ~(ONES >> (n_bits & 63))
        coded[last] &= ~(ONES >> (n_bits & 63))
        for word in range(last + 1, end):
            put(flat, word, ZERO)
            put(coded, word, ZERO)
    n_flat = n_breaks = 0
    for word in range(LEAD, len(flat)):
        n_flat += popcount(at(flat, word))
        n_breaks += popcount(at(flat, word) & at(coded, word))
    counts[0], counts[1] = n_flat, n_breaks


def mark(
    words: U64, strings: Strings, width: int, distances: I64, among: Marks | None = None
) -> Marks:
    """With `among`, only elements that are flat there can be flat."""
    flat, coded, counts = np.empty_like(words), np.empty_like(words), np.empty(2, np.int64)
    _mark(words, width, distances, among.flat if among else _NO_WORDS, flat, coded)
    _trim(flat, coded, strings.n_bits, strings.number, strings.stride, counts)
    return Marks(flat, coded, *counts.tolist())
