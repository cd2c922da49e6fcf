"""The one-stream decoder for elements of one bit; serial.py has the encoder and the general case.

Template more than 64 bits back are already known for a whole word, so they are read 64 at a time.
"""

from twopart.entropy.bitstring import window
from twopart.entropy.bitstring import windows as word_windows
from twopart.entropy.gaps import take_step
from twopart.entropy.probability_table import (
    PHASE_OFFSETS,
    SCRATCH_WORDS,
    TABLE,
    probability,
    word_contexts,
)
from twopart.entropy.range_coder import end_reading, take_bit
from twopart.jit.kernel import I64, U64, ConstU8, kernel
from twopart.jit.vectors import splat, store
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

_SOME, _EVERY = SCRATCH_WORDS - 16, SCRATCH_WORDS - 8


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
    probabilities: U64,
    order: int,
    data: ConstU8,
    ends: I64,
    offsets: I64,
    far: U64,
) -> None:
    """Decode bit strings of one-bit elements.

    The strings have `n_bits` each, and lie in `words` from `first_word` on, `stride` words apart.
    `period`, `planes`, `offsets`, `windows` and `table` are a `ProbabilityTable`'s. `distances` are
    the run lags in bits, and `probabilities` and `order` code the gaps between breaks. `ends` gives
    the byte of `data` where each code starts, and gets the bit where it ends, or -1. `far` is
    scratch space.
    """
    phase_offsets, near_offsets, near_shift = windows[1], windows[4], windows[5]
    root = u64(planes[TABLE])
    first_far, near, n_near = len(offsets), ZERO, 0
    while first_far and offsets[first_far - 1] >= PHASE_OFFSETS + 64:
        first_far -= 1
    while n_near < len(distances) and distances[n_near] <= 64:
        near |= ONE << (distances[n_near] - 1)
        n_near += 1
    n_close = n_near  # Past these, a distance is known for eight words ahead.
    while n_close < len(distances) and distances[n_close] < 512:
        n_close += 1
    for string in range(len(ends)):
        first = first_word + string * stride
        coder = byteswap(load_word(data, ends[string])), ONES, ends[string]
        latest, unbroken, breaking = words[first - 1], 0, False
        for word in range(first, first + ((n_bits + 63) >> 6)):
            # Where the far distances rule out a run of zeros, and a run of ones.
            if coder[2] >= len(data):  # Damage has ended the code early.
                break
            lane = (word - first) & 7
            if not lane:
                some = splat(ZERO if len(distances) else ONES)
                every = some ^ ONES
                for index in range(n_close, len(distances)):
                    bits8 = word_windows(words, word, at(distances, index))
                    some, every = some | bits8, every & bits8
                store(far, _SOME, some)
                store(far, _EVERY, every)
            not_zeros, not_ones = at(far, _SOME + lane), ~at(far, _EVERY + lane)
            for index in range(n_near, n_close):
                bits = window(words, 64 * word + 63 - at(distances, index))
                not_zeros, not_ones = not_zeros | bits, not_ones | ~bits
            place, end, ready = 0, min(64, n_bits - 64 * (word - first)), False
            while place < end:
                repeated = ZERO - (latest & ONE)
                unlike = ((not_zeros & ~repeated) | (not_ones & repeated)) << place
                if ((unlike >> 63) | ((latest ^ repeated) & near)) == ZERO:
                    for index in range(1, n_near):
                        unlike |= (latest ^ repeated) << (64 - at(distances, index))
                    if not unbroken and not breaking:
                        coder, unbroken = take_step(coder, data, probabilities, order)
                        breaking = (unbroken >> order) == 0
                    run = min(min(leading_zeros(unlike), end - place), unbroken)
                    if run:
                        latest = funnel(latest, repeated, run) if run < 64 else repeated
                        place, unbroken = place + run, unbroken - run
                    else:
                        latest, place, breaking = (latest << 1) | (~latest & ONE), place + 1, False
                    continue
                if not ready:
                    phase = 64 * (word - first) % period
                    word_contexts(
                        words, word, phase, period, phase_offsets, offsets, first_far, far
                    )
                    ready = True
                # No element is in a run while the far distances rule out both kinds.
                stop = min(place + max(leading_zeros(~((not_zeros & not_ones) << place)), 1), end)
                while place < stop:
                    context = at(far, 63 - place) | (
                        extract_bits(latest, near_offsets) << (near_shift & 63)
                    )
                    coder, bit = take_bit(coder, data, probability(context, root, table))
                    # As a branch, this lets the CPU look up the next bits before this one is known.
                    latest, place = (latest << 1) | (repeated & ONE), place + 1
                    if bit != (repeated != ZERO):
                        latest ^= ONE
                        break
            words[word] = latest << (64 - end)
        ends[string] = -1 if breaking else end_reading(coder, data)
