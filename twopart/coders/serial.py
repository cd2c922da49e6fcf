"""Bits under context odds in one stream, skipping flat regions.

An element is *flat* if the elements at all of the given distances equal the one just before it. A
flat element is one Bernoulli event, coded by gaps: whether it *breaks* the run by differing too.
Only a break, and any element that is not flat, has its bits coded.

The kernels take `count` strings at a stride, each its own code, so that a batch is one call.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from twopart.coders.bitstring import LEAD, top_bits, window
from twopart.coders.gaps import gap_odds, put_step, take_step
from twopart.coders.odds import (
    END_WINDOW,
    FIRST_WINDOW,
    KIND,
    ROW,
    ZEROS,
    Odds,
    context_of,
    probability,
)
from twopart.coders.stream import WINDOW, end_reading, end_writing, put_bit, take_bit
from twopart.jit.kernel import I64, U8, U32, U64, ConstU8, Word, inline, kernel
from twopart.jit.vectors import Vector, load, splat, store
from twopart.jit.words import (
    ONE,
    ONES,
    ZERO,
    at,
    byteswap,
    funnel,
    leading_zeros,
    load_word,
    popcount,
    put,
    trailing_zeros,
    u64,
)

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


class Strings(NamedTuple):
    """Where the strings lie in `words`. Zeros, or their own past, lie as far back as taps reach."""

    n_bits: int
    first_word: int = LEAD
    number: int = 1
    stride: int = 0


@inline
def _windows(words: U64, word: int, distance: int) -> Vector:
    """Eight words from `word` on, as they were `distance` bits earlier."""
    first = max(64 * word - distance, 0)
    later = load(words, (first >> 6) + 1) >> 1 >> (~first & 63)
    return load(words, first >> 6) << (first & 63) | later


@kernel
def _mark(words: U64, width: int, distances: I64, flat: U64, coded: U64) -> None:
    tops = top_bits(width)
    for word in range(LEAD, len(words) - LEAD, 8):
        before, unlike = _windows(words, word, width), splat(ZERO)
        for distance in distances:
            unlike |= _windows(words, word, distance) ^ before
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


def mark(words: U64, strings: Strings, width: int, distances: I64) -> Marks:
    flat, coded, counts = np.empty_like(words), np.empty_like(words), np.empty(2, np.int64)
    _mark(words, width, distances, flat, coded)
    _trim(flat, coded, strings.n_bits, strings.number, strings.stride, counts)
    return Marks(flat, coded, *counts.tolist())


@kernel
def _encode(
    words: U64,
    n_bits: int,
    first_word: int,
    stride: int,
    period: int,
    planes: I64,
    windows: U64,
    table: U32,
    nodes: U32,
    flat: U64,
    coded: U64,
    odds: U64,
    order: int,
    breaks: I64,
    out: U8,
    ends: I64,
) -> bool:
    """Sets the bit of `out[WINDOW:]` where each code ends. False if `out` is too small."""
    width, used = len(planes) // ROW, 0
    n_words, tops = (n_bits + 63) >> 6, top_bits(width)
    for string in range(len(ends)):
        first = first_word + string * stride
        n_breaks = n_flat = 0
        for word in range(first, first + n_words if len(flat) else 0):
            left = at(flat, word) & at(coded, word)
            while left:
                top = 63 - leading_zeros(left)
                put(breaks, n_breaks, n_flat + popcount(at(flat, word) >> top) - 1)
                n_breaks += 1
                left ^= ONE << top
            n_flat += popcount(at(flat, word))
        breaks[n_breaks] = 1 << 62
        coder = ZERO, ONES, byteswap(load_word(out, used)), used
        n_breaks = passed = covered = 0
        # One word more, with one mark in it, brings out the steps over the last flat elements.
        for word in range(first, first + n_words + 1):
            beyond = 64 * (word - first + 1) - n_bits
            flats = at(flat, word) if len(flat) and beyond < 64 else ZERO
            left = at(coded, word) if len(flat) else tops & ONES << min(max(beyond, 0), 63)
            if beyond >= 64:
                left = ONE
            while left:
                top = 63 - leading_zeros(left)
                left ^= ONE << top
                while True:
                    if coder[3] + 1024 > len(out):
                        return False
                    if covered >= passed + popcount(flats >> top):
                        break
                    gap = at(breaks, n_breaks) - covered
                    coder = put_step(coder, out, odds, order, gap)
                    covered += min(gap + 1, 1 << order)
                    n_breaks += gap >> order == 0
                if beyond >= 64 or (width == 1 and flats >> top & ONE):
                    continue
                start = 64 * word + 63 - top
                phase = (start - 64 * first) // width % period if period > 1 else 0
                for plane in range(width):
                    row, position = ROW * plane, start + plane
                    if at(planes, row + KIND) != ZEROS:
                        latest = window(words, position - 1)
                        own = at(planes, row + FIRST_WINDOW), at(planes, row + END_WINDOW)
                        context = context_of(words, position, latest, phase, windows, *own)
                        bit = at(words, word) >> top - plane & ONE != ZERO
                        coder = put_bit(
                            coder, out, bit, probability(context, planes, row, table, nodes)
                        )
            passed += popcount(flats)
        ends[string] = end_writing(coder, out)
        used = (ends[string] + 7) >> 3
    return True


@inline
def _unlike(words: U64, position: int, repeated: Word, distances: I64) -> Word:
    """Where this word stops being flat, if it goes on from `position` with the repeated element."""
    word, ahead = position >> 6, ONES >> (position & 63)
    put(words, word, at(words, word) & ~ahead | repeated & ahead)
    unlike = ZERO
    for index in range(1, len(distances)):
        unlike |= window(words, 64 * word + 63 - at(distances, index)) ^ repeated
    return unlike


@kernel
def _decode(
    words: U64,
    n_bits: int,
    first_word: int,
    stride: int,
    period: int,
    planes: I64,
    windows: U64,
    table: U32,
    nodes: U32,
    distances: I64,
    odds: U64,
    order: int,
    data: ConstU8,
    ends: I64,
) -> None:
    """`ends` gives the byte where each code starts, and gets the bit where it ends, or -1."""
    width = len(planes) // ROW
    element, spread = ONES >> 64 - width, top_bits(width) >> width - 1
    near, log_width = ZERO, trailing_zeros(width)
    for distance in distances:
        near |= element << distance - width if distance <= 64 else ZERO
    for string in range(len(ends)):
        first = 64 * (first_word + string * stride)
        coder = byteswap(load_word(data, ends[string])), ONES, ends[string]
        position, latest = first, window(words, first - 1)
        quiet, breaking, known, unlike = 0, False, -1, ZERO
        while position < first + n_bits:
            before = latest & element
            repeated, broken = before * spread, False
            if len(distances) and (latest ^ repeated) & near == ZERO:
                if known != position >> 6:
                    known, unlike = position >> 6, _unlike(words, position, repeated, distances)
                room = min(64 - (position & 63), first + n_bits - position)
                run = min(leading_zeros(unlike << (position & 63)), room) >> log_width
                if run and not quiet and not breaking:
                    coder, quiet = take_step(coder, data, odds, order)
                    breaking = quiet >> order == 0
                if run and quiet:
                    run = min(run, quiet)
                    quiet -= run
                    position += run << log_width
                    latest = funnel(latest, repeated, run << log_width)
                    latest = repeated if run << log_width == 64 else latest
                    put(words, position - 1 >> 6, latest << (-position & 63))
                    continue
                broken = run > 0
                breaking &= not broken
            phase = (position - first >> log_width) % period if period > 1 else 0
            for row in range(0, len(planes), ROW):
                if broken and width == 1:
                    bit = before == ZERO
                elif at(planes, row + KIND) == ZEROS:
                    bit = False
                else:
                    own = at(planes, row + FIRST_WINDOW), at(planes, row + END_WINDOW)
                    context = context_of(words, position, latest, phase, windows, *own)
                    coder, bit = take_bit(
                        coder, data, probability(context, planes, row, table, nodes)
                    )
                latest = latest << 1 | u64(bit)
                put(words, position >> 6, latest << (~position & 63))
                position += 1
            known = known if latest & element == before else -1
        ends[string] = -1 if breaking else end_reading(coder, data)


_NO_FLATS = Flats(np.empty(0, np.int64), Fraction(1, 2))


def encode(
    words: U64, strings: Strings, odds: Odds, flats: Flats | None, marks: Marks
) -> tuple[U8, I64]:
    """The codes, each padded to a byte, and the bit where each ends."""
    model = (odds.period, odds.planes, odds.windows, odds.table, odds.nodes)
    runs = (marks.flat, marks.coded, *gap_odds((flats or _NO_FLATS).level))
    breaks, ends = np.empty(marks.n_breaks + 1, np.int64), np.empty(strings.number, np.int64)
    place = (strings.n_bits, strings.first_word, strings.stride)
    size = strings.number * (strings.n_bits // 7 + 2) + 2048
    while True:
        out = np.empty(size, np.uint8)
        out[:WINDOW] = 0
        if _encode(words, *place, *model, *runs, breaks, out, ends):
            return out[WINDOW : WINDOW + (ends[-1] + 7) // 8], ends
        size *= 4


def decode(
    words: U64, strings: Strings, odds: Odds, flats: Flats | None, data: ConstU8, starts: I64
) -> I64:
    """Fill in the strings from codes at `starts` in padded `data`.

    Returns the bit where each code ends; -1 if it is damaged.
    """
    model = (odds.period, odds.planes, odds.windows, odds.table, odds.nodes)
    distances, level = flats or _NO_FLATS
    place, ends = (strings.n_bits, strings.first_word, strings.stride), starts.copy()
    _decode(words, *place, *model, distances, *gap_odds(level), data, ends)
    return ends
