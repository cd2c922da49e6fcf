"""The one-stream decoder for elements of one bit; serial.py has the encoder and the general case.

Taps more than 64 bits back are already known for a whole word, so they are read 64 at a time.
"""

import numpy as np

from twopart.coders.bitstring import window
from twopart.coders.gaps import take_step
from twopart.coders.odds import PHASE_TAPS, TABLE, TABLED, probability
from twopart.coders.stream import end_reading, take_bit
from twopart.jit.kernel import I64, U32, U64, ConstU8, inline, kernel
from twopart.jit.vectors import splat, store, where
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
    u64,
)


@inline
def _read_far(words: U64, last: int, taps: I64, first_far: int, far: U32) -> None:
    """Entry j of `far` gets the context of bit `last` − j; entry 64 + j, its bits from 32 up."""
    for low in range(0, len(taps), 32):
        a = b = c = d = splat(np.uint32(0))
        for index in range(max(low, first_far), min(low + 32, len(taps))):
            ones, bit = window(words, last - at(taps, index) + PHASE_TAPS - 1), 1 << index - low
            a, b = where(ones, a | bit, a), where(ones >> 16, b | bit, b)
            c, d = where(ones >> 32, c | bit, c), where(ones >> 48, d | bit, d)
        for quarter, contexts in enumerate((a, b, c, d)):
            store(far, 2 * low + 16 * quarter, contexts)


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
    far: U32,
) -> None:
    phase_taps, near_taps, near_shift = windows[1], windows[4], windows[5]
    root = planes[TABLED], planes[TABLE]
    first_far, near, n_near = len(taps), ZERO, 0
    while first_far and taps[first_far - 1] >= PHASE_TAPS + 64:
        first_far -= 1
    while n_near < len(distances) and distances[n_near] <= 64:
        near |= ONE << distances[n_near] - 1
        n_near += 1
    for string in range(len(ends)):
        first = first_word + string * stride
        coder = byteswap(load_word(data, ends[string])), ONES, ends[string]
        latest, quiet, breaking = words[first - 1], 0, False
        for word in range(first, first + (n_bits + 63 >> 6)):
            # Where the far distances rule out a flat zero, and a flat one.
            not_zeros = not_ones = ZERO if len(distances) else ONES
            for index in range(n_near, len(distances)):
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
                    _read_far(words, 64 * word + 63, taps, first_far, far)
                    ready = True
                context = u64(at(far, 63 - place)) | u64(at(far, 127 - place)) << 32
                if phase_taps:
                    phase = np.uint32(64 * (word - first) + place) % np.uint32(period)
                    context |= extract_bits(phase, phase_taps)
                context |= extract_bits(latest, near_taps) << (near_shift & 63)
                coder, bit = take_bit(coder, data, probability(context, *root, table))
                latest, place = latest << 1 | u64(bit), place + 1
            words[word] = latest << 64 - end
        ends[string] = -1 if breaking else end_reading(coder, data)
