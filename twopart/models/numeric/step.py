"""What the encoder and the decoder both work out for a group of lanes, at each step.

There are two histories. `values` has the elements, mapped to unsigned integers in order of size.
`errors` has a running mean of the tokens in 12 bits, over four flags that describe the element.

A group's neighbours are listed in `offsets` from `first` on: two that padding copies, four for the
scale, and then the predictor's taps.
"""

from twopart.jit.groups import (
    GROUP,
    TILE,
    load_group,
    reverse_bytes,
    shorts,
    signed_shift,
    splat_group,
)
from twopart.jit.kernel import I64, U16, Varied, Word, inline
from twopart.jit.vectors import Vector, maximum, minimum, mulhi16, store, where
from twopart.jit.words import at, put, u64
from twopart.models.numeric.settings import Record
from twopart.models.numeric.tokens import FILL, ZERO_TOKEN

BUCKETS = 16
FLAGS = 4
SCALE_TAPS = 4
PADS = 2
"""The pixel to the left, and the one above and to the right."""
FIRST_TAP = PADS + SCALE_TAPS
TAPS_AT_ONCE = 4
"""The predictor's taps are made up to a multiple of this, with weights of zero."""
_LANES = u64((1 << GROUP) - 1)


@inline
def ordinal(s: Record, stored: Vector) -> Vector:
    if s.is_big_endian:
        stored = reverse_bytes(stored) >> ((-s.width) & 31)
    if s.rotates:
        return ((stored << 1) | (stored >> (s.width - 1))) & s.ones
    return where(stored > s.half, stored ^ s.flip_negative, stored ^ s.flip_positive)


@inline
def stored_form(s: Record, value: Vector) -> Vector:
    """Inverse of `ordinal`, but for bits above the element's."""
    if s.rotates:
        value = (value >> 1) | (value << (s.width - 1))
    else:
        value = where(value > s.half, value ^ s.flip_positive, value ^ s.flip_negative)
    return reverse_bytes(value) >> ((-s.width) & 31) if s.is_big_endian else value


@inline
def weighted_sum(
    s: Record, offsets: I64, first: int, weights: Varied, own: int, values: Varied, here: int
) -> Vector:
    """The channel's `weights` start at `own`, with its bias."""
    total, tap = splat_group(at(weights, own)), FIRST_TAP
    # A loop with a count would be unrolled again, at a cost that so few turns do not repay.
    while at(offsets, first + tap):
        for each in range(tap, tap + TAPS_AT_ONCE):
            total += load_group(values, here + at(offsets, first + each)) * at(weights, own + each)
        tap += TAPS_AT_ONCE
    return total


@inline
def prediction(
    s: Record, offsets: I64, first: int, values: Varied, here: int, total: Vector
) -> Vector:
    change, base = signed_shift(total, s.fraction_bits), at(offsets, first + FIRST_TAP)
    return change + load_group(values, here + base) if base else change + s.start


@inline
def scale_and_flags(
    s: Record, offsets: I64, first: int, errors: U16, here: int
) -> tuple[Vector, Vector]:
    scale = flags = load_group(errors, here) & 0
    for tap in range(SCALE_TAPS):
        error = load_group(errors, here + at(offsets, first + PADS + tap))
        scale += mulhi16(error, (error & 0) + s.scale_weights[tap])
        flags |= error & s.flags_from[tap]
    return scale, flags


@inline
def own_flags(s: Record, total: Vector) -> Vector:
    fraction = shorts((total << 2) >> s.fraction_bits)
    flags = where((total << 1) >> 1 != total, (fraction & 0) + s.if_falling, 0)
    flags = where(fraction & 2 > 0, flags | s.if_half, flags)
    return where(fraction & 1 > 0, flags | s.if_quarter, flags)


@inline
def cell_of(s: Record, scale: Vector, flags: Vector) -> Vector:
    """What the context tree asks about: the scale's bucket, over the flags."""
    bucket = mulhi16(maximum(scale, s.floor) - s.floor, (scale & 0) + s.zoom)
    return (minimum(bucket, BUCKETS - 1) << FLAGS) | flags


@inline
def error_of(s: Record, scale: Vector, token: Vector) -> Vector:
    size = minimum((token - ZERO_TOKEN) & 255, s.largest_token) << s.gain
    error = (scale - (scale >> s.memory) + (size >> s.memory)) & -(1 << FLAGS)
    error = where(token & 1 > 0, error | s.if_negative, error)
    error = where(token != ZERO_TOKEN, error, error | s.if_exact)
    return where(token != FILL, error, (scale & -(1 << FLAGS)) | s.if_filled)


@inline
def remember(
    s: Record,
    offsets: I64,
    first: int,
    values: Varied,
    errors: U16,
    here: int,
    masks: Word,
    token: Vector,
    guess: Vector,
    value: Vector,
    error: Vector,
) -> None:
    """Add a group to the histories.

    Stand-ins take the place of a fill value and of padding, so that predictions step over them.
    """
    if s.has_fill > 0 or (token < FILL + 1) > 0:
        a = load_group(values, here + at(offsets, first + PADS))
        b = load_group(values, here + at(offsets, first + PADS + 1))
        stand_in = guess & s.ones if s.bridges else (a & b) + ((a ^ b) >> 1)
        value = where(token != FILL, value, stand_in)
    if s.skew > 0 and masks != _LANES:
        left, above = here + at(offsets, first), here + at(offsets, first + 1)
        copied = where(masks >> GROUP, load_group(values, left), load_group(values, above))
        other = where(masks >> GROUP, load_group(errors, left), load_group(errors, above))
        value, error = where(masks, value, copied), where(masks, error, other)
    store(values, here, value)
    store(errors, here, error)
    if s.skew > 0 and first == 0:
        store(values, here + s.again, value)
        store(errors, here + s.again, error)


@inline
def clear(s: Record, values: Varied, errors: U16) -> int:
    """Start the histories. Returns the place of the first step."""
    here: int = s.depth * s.stride
    for place in range(here + GROUP):
        put(values, place, s.start)
        put(errors, place, s.first_error)
    return here


@inline
def with_room(s: Record, values: Varied, errors: U16, here: int) -> int:
    """The place of the next step, after sliding the histories back if a tile would not fit."""
    kept: int = s.depth * s.stride
    if here + TILE * s.stride + GROUP <= len(values):
        return here
    for place in range(0, kept, GROUP):
        store(values, place, load_group(values, here - kept + place))
        store(errors, place, load_group(errors, here - kept + place))
    return kept


@inline
def zigzag(s: Record, difference: Vector) -> Vector:
    """Modulo 2^width: 0, −1, 1, −2 … become 0, 1, 2, 3 …"""
    return where(difference & s.ones > s.half, (difference << 1) ^ -1, difference << 1) & s.ones
