"""The one-stream decoder for elements of one bit; serial.py has the encoder and the general case.

Taps more than 64 bits back are already known for a whole word, so they are read 64 at a time.
"""

import numpy as np

from twopart.coders.bitstring import window
from twopart.coders.bitstring import windows as word_windows
from twopart.coders.gaps import take_step
from twopart.coders.odds import PHASE_TAPS, TABLE, probability
from twopart.coders.stream import end_reading, take_bit
from twopart.jit.kernel import I64, U8, U64, ConstU8, inline, kernel
from twopart.jit.vectors import load, splat, store, where, widen
from twopart.jit.words import (
    ONE,
    ONES,
    ZERO,
    at,
    byteswap,
    extract_bits,
    funnel,
    leading_zeros,
    load_word,
    put,
    u64,
)


@inline
def _read_far(words: U64, last: int, taps: I64, first_far: int, far: U64, eight: U8) -> None:
    """Add to `far[j]` what the far taps of bit `last` − j read."""
    for low in range(first_far, len(taps), 8):
        read = splat(np.uint8(0))
        for index in range(min(low + 8, len(taps)) - 1, low - 1, -1):
            read += read
            read = where(window(words, last - at(taps, index) + PHASE_TAPS - 1), read - 255, read)
        store(eight, 0, read)
        for place in range(0, 64, 8):
            store(far, place, load(far, place) | widen(eight, place) << low)


@kernel
def decode(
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
    taps: I64,
    far: U64,
    eight: U8,
) -> None:
    phase_taps, near_taps, near_shift = windows[1], windows[4], windows[5]
    root = u64(planes[TABLE])
    first_far, near, n_near = len(taps), ZERO, 0
    while first_far and taps[first_far - 1] >= PHASE_TAPS + 64:
        first_far -= 1
    while n_near < len(distances) and distances[n_near] <= 64:
        near |= ONE << distances[n_near] - 1
        n_near += 1
    n_close = n_near  # Past these, a distance is known for eight words ahead.
    while n_close < len(distances) and distances[n_close] < 512:
        n_close += 1
    for string in range(len(ends)):
        first = first_word + string * stride
        coder = byteswap(load_word(data, ends[string])), ONES, ends[string]
        latest, quiet, breaking = words[first - 1], 0, False
        for word in range(first, first + (n_bits + 63 >> 6)):
            # Where the far distances rule out a flat zero, and a flat one.
            lane = word - first & 7
            if not lane:
                some = splat(ZERO if len(distances) else ONES)
                every = some ^ ONES
                for index in range(n_close, len(distances)):
                    bits8 = word_windows(words, word, at(distances, index))
                    some, every = some | bits8, every & bits8
                store(far, 64, some)
                store(far, 72, every)
            not_zeros, not_ones = at(far, 64 + lane), ~at(far, 72 + lane)
            for index in range(n_near, n_close):
                bits = window(words, 64 * word + 63 - at(distances, index))
                not_zeros, not_ones = not_zeros | bits, not_ones | ~bits
            place, end, ready = 0, min(64, n_bits - 64 * (word - first)), False
            while place < end:
                repeated = ZERO - (latest & ONE)
                unlike = (not_zeros & ~repeated | not_ones & repeated) << place
                if unlike >> 63 | (latest ^ repeated) & near == ZERO:
                    for index in range(1, n_near):
                        unlike |= (latest ^ repeated) << 64 - at(distances, index)
                    if not quiet and not breaking:
                        coder, quiet = take_step(coder, data, odds, order)
                        breaking = quiet >> order == 0
                    run = min(min(leading_zeros(unlike), end - place), quiet)
                    if run:
                        latest = funnel(latest, repeated, run) if run < 64 else repeated
                        place, quiet = place + run, quiet - run
                    else:
                        latest, place, breaking = latest << 1 | ~latest & ONE, place + 1, False
                    continue
                if not ready:
                    for entry in range(0, 64, 8):
                        store(far, entry, splat(ZERO))
                    phase = 64 * (word - first) % period if phase_taps else 0
                    for entry in range(63 if phase_taps else -1, -1, -1):
                        put(far, entry, extract_bits(phase, phase_taps))
                        phase = phase + 1 if phase + 1 < period else 0
                    _read_far(words, 64 * word + 63, taps, first_far, far, eight)
                    ready = True
                # No element is flat while the far distances rule out both kinds.
                stop = min(place + max(leading_zeros(~((not_zeros & not_ones) << place)), 1), end)
                while place < stop:
                    context = at(far, 63 - place) | extract_bits(latest, near_taps) << (
                        near_shift & 63
                    )
                    coder, bit = take_bit(coder, data, probability(context, root, table))
                    # As a branch, this lets the CPU look up the next bits before this one is known.
                    latest, place = latest << 1 | repeated & ONE, place + 1
                    if bit != (repeated != ZERO):
                        latest ^= ONE
                        break
            words[word] = latest << 64 - end
        ends[string] = -1 if breaking else end_reading(coder, data)
