"""Bits under context odds in one stream, skipping flat regions.

The kernels take many strings at a stride, each its own code, so that a batch is one call.
"""

from fractions import Fraction

import numpy as np

from twopart.coders import bilevel
from twopart.coders.bitstring import Strings, top_bits, window
from twopart.coders.bitstring import windows as word_windows
from twopart.coders.flats import Flats, Marks
from twopart.coders.gaps import gap_odds, put_step, take_step
from twopart.coders.odds import (
    END_WINDOW,
    FIRST_WINDOW,
    KIND,
    ROW,
    SCRATCH_WORDS,
    TABLE,
    ZEROS,
    Odds,
    context_of,
    probability,
    word_contexts,
)
from twopart.coders.stream import WINDOW, end_reading, end_writing, put_bit, take_bit
from twopart.jit.kernel import I64, U8, U64, ConstU8, Word, inline, kernel
from twopart.jit.scratch import own_words
from twopart.jit.vectors import splat, store, where
from twopart.jit.words import (
    ONE,
    ONES,
    ZERO,
    at,
    byteswap,
    funnel,
    i64,
    leading_zeros,
    load_word,
    popcount,
    put,
    trailing_zeros,
    u64,
)

_ROOM = 1024
"""Bytes: more than a word's bits and one step can take."""


@inline
def _phase(index: int, period: int) -> int:
    return (
        index if index < period else i64(np.uint32(index) % np.uint32(period)) if period > 1 else 0
    )


@kernel
def _encode(
    words: U64,
    n_bits: int,
    first_word: int,
    stride: int,
    period: int,
    planes: I64,
    windows: U64,
    table: U64,
    odds: U64,
    order: int,
    flat: U64,
    coded: U64,
    breaks: I64,
    out: U8,
    ends: I64,
    taps: I64,
    contexts: U64,
) -> bool:
    """Sets the bit of `out[WINDOW:]` where each code ends. False if `out` is too small."""
    width, used = len(planes) // ROW, 0
    n_words, tops, log_width = (n_bits + 63) >> 6, top_bits(width), trailing_zeros(width)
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
        for word in range(first, first + n_words + 1):
            beyond = 64 * (word - first + 1) - n_bits
            flats = at(flat, word) if len(flat) and beyond < 64 else ZERO
            left = at(coded, word) if len(flat) else tops & ONES << min(max(beyond, 0), 63)
            if beyond >= 64:  # A mark past the end brings out the last flat elements' steps.
                left = ONE
            elif width == 1 and left & ~flats:
                phase, first_tap = 64 * (word - first) % period, popcount(windows[1])
                word_contexts(words, word, phase, period, windows[1], taps, first_tap, contexts)
            if coder[3] + _ROOM > len(out):
                return False
            while left:
                top = 63 - leading_zeros(left)
                left ^= ONE << top
                while covered < passed + popcount(flats >> top):
                    if coder[3] + _ROOM > len(out):
                        return False
                    gap = at(breaks, n_breaks) - covered
                    coder = put_step(coder, out, odds, order, gap)
                    covered += min(gap + 1, 1 << order)
                    n_breaks += gap >> order == 0
                if beyond >= 64:
                    break
                if width == 1:
                    if planes[KIND] != ZEROS and not flats >> top & ONE:
                        p_one = probability(at(contexts, top), u64(planes[TABLE]), table)
                        coder = put_bit(coder, out, at(words, word) >> top & ONE != ZERO, p_one)
                    continue
                start = 64 * word + 63 - top
                phase = _phase(start - 64 * first >> log_width, period)
                ahead = at(words, word) << 63 - top
                latest = funnel(at(words, word - 1), at(words, word), 63 - top)
                for row in range(0, len(planes), ROW):
                    if at(planes, row + KIND) != ZEROS:
                        own = at(planes, row + FIRST_WINDOW), at(planes, row + END_WINDOW)
                        context = context_of(words, start, latest, phase, windows, *own)
                        p_one = probability(context, u64(at(planes, row + TABLE)), table)
                        coder = put_bit(coder, out, ahead >> 63 != ZERO, p_one)
                    latest, ahead, start = funnel(latest, ahead, 1), ahead << 1, start + 1
            passed += popcount(flats)
        ends[string] = end_writing(coder, out)
        used = (ends[string] + 7) >> 3
    return True


@inline
def _flat_until(words: U64, position: int, repeated: Word, distances: I64, ahead: U64) -> int:
    """Fill eight words from `position` with the repeated element. Returns the first bit of them
    that a distance finds unlike it; `ahead` gets all such bits."""
    word, unset = position >> 6, ONES >> (position & 63)
    kept = at(words, word) & ~unset
    store(words, word, where(1, splat(kept | repeated & unset), repeated))
    unlike = splat(ZERO)
    for index in range(1, len(distances)):
        unlike |= word_windows(words, word, at(distances, index)) ^ repeated
    unlike = where(1, unlike & unset, unlike)
    store(ahead, 0, unlike)
    first = trailing_zeros((unlike != 0) | u64(128))
    return i64(64 * (word + first) + leading_zeros(at(ahead, first)))


@kernel
def _decode(
    words: U64,
    n_bits: int,
    first_word: int,
    stride: int,
    period: int,
    planes: I64,
    windows: U64,
    table: U64,
    distances: I64,
    odds: U64,
    order: int,
    data: ConstU8,
    ends: I64,
    ahead: U64,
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
        quiet, breaking, known = 0, False, -1
        while position < first + n_bits and coder[2] < len(data):  # Damage may end the code early.
            before = latest & element
            repeated = before * spread
            # While the element stays the same, `ahead` still shows what is not flat in this word.
            if (
                len(distances)
                and (latest ^ repeated) & near == ZERO
                and (known != position >> 6 or leading_zeros(ahead[0] << (position & 63)) >= width)
            ):
                known, end = position >> 6, _flat_until(words, position, repeated, distances, ahead)
                run, start = min(end, first + n_bits) - position >> log_width, position
                while run and (quiet or not breaking):
                    if not quiet:
                        coder, quiet = take_step(coder, data, odds, order)
                        breaking = quiet >> order == 0
                    taken = min(run, quiet)
                    run, quiet, position = (
                        run - taken,
                        quiet - taken,
                        position + (taken << log_width),
                    )
                breaking &= not run
                moved = position - start
                latest = funnel(latest, repeated, moved) if moved < 64 else repeated
                if moved and not run:
                    continue
            phase = _phase(position - first >> log_width, period)
            row = 0
            while row < len(planes):
                # Most bits repeat the element before. As a branch, that lets the CPU look ahead.
                while row < len(planes):
                    bit, expected = False, latest >> width - 1 & ONE
                    if at(planes, row + KIND) != ZEROS:
                        own = at(planes, row + FIRST_WINDOW), at(planes, row + END_WINDOW)
                        context = context_of(words, position, latest, phase, windows, *own)
                        p_one = probability(context, u64(at(planes, row + TABLE)), table)
                        coder, bit = take_bit(coder, data, p_one)
                    latest, row, position = latest << 1 | expected, row + ROW, position + 1
                    if u64(bit) != expected:
                        latest ^= ONE
                        break
            put(words, position - 1 >> 6, latest << (-position & 63))
            known = known if latest & element == before else -1
        words[position >> 6] &= ~(ONES >> (position & 63))
        store(words, (position >> 6) + 1, splat(ZERO))
        ends[string] = -1 if breaking else end_reading(coder, data)


_NO_FLATS = Flats(np.empty(0, np.int64), Fraction(1, 2))


def encode(
    words: U64, strings: Strings, odds: Odds, flats: Flats | None, marks: Marks
) -> tuple[U8, I64]:
    """The codes, each padded to a byte, and the bit where each ends."""
    place = (strings.n_bits, strings.first_word, strings.stride)
    gaps, order = gap_odds((flats or _NO_FLATS).level)
    given = (words, *place, odds.period, odds.planes, odds.windows, odds.table, gaps, order)
    breaks, ends = np.empty(marks.n_breaks + 1, np.int64), np.empty(strings.number, np.int64)
    size = strings.number * (strings.n_bits // 7 + 2) + 2048
    while True:
        out = np.empty(size, np.uint8)
        out[:WINDOW] = 0
        if _encode(
            *given, marks.flat, marks.coded, breaks, out, ends, odds.taps, own_words(SCRATCH_WORDS)
        ):
            return out[WINDOW : WINDOW + (ends[-1] + 7) // 8], ends
        size *= 4


def decode(
    words: U64, strings: Strings, odds: Odds, flats: Flats | None, data: ConstU8, starts: I64
) -> I64:
    """Fill in the strings from codes at `starts` in padded `data`.

    Returns the bit where each code ends; -1 if it is damaged.
    """
    distances, level = flats or _NO_FLATS
    place, ends = (strings.n_bits, strings.first_word, strings.stride), starts.copy()
    model = (odds.period, odds.planes, odds.windows, odds.table, distances, *gap_odds(level))
    given, scratch = (words, *place, *model, data, ends), own_words(SCRATCH_WORDS)
    if odds.width == 1 and odds.planes[KIND] != ZEROS:
        bilevel.decode(*given, odds.taps, scratch)
    else:
        _decode(*given, scratch)
    return ends
