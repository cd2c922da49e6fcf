"""What the encoder and the decoder both work out for a group of lanes, at each step.

There are two histories. `values` has the elements, mapped to unsigned integers in order of size.
`errors` has a running mean of the tokens in its high 12 bits, and four flags in its low ones.
"""

from typing import NamedTuple

import numpy as np

from twopart.entropy.token_tables import FILL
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
from twopart.jit.words import at, item_size, put, u64
from twopart.models.numeric.settings import Record
from twopart.models.numeric.tokens import ZERO_TOKEN

BUCKETS = 16
FLAGS = 4
SCALE_TAPS = 4
PADS = 2
"""The pixel to the left, and the one above and to the right."""
FIRST_TAP = PADS + SCALE_TAPS
TAPS_AT_ONCE = 4
"""The predictor's taps are made up to a multiple of this, with weights of zero."""
_LANES = u64((1 << GROUP) - 1)


class Group(NamedTuple):
    """Some lanes at one step."""

    offsets: I64
    first: int
    """Where `offsets` lists its neighbours: those of padding, of the scale, and the taps."""
    values: Varied
    errors: U16
    place: int
    """In both histories."""


@inline
def _value(group: Group, neighbour: int) -> Vector:
    return load_group(group.values, group.place + at(group.offsets, group.first + neighbour))


@inline
def _error(group: Group, neighbour: int) -> Vector:
    return load_group(group.errors, group.place + at(group.offsets, group.first + neighbour))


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
def weights_at(s: Record, step: int, channel: int) -> int:
    """Where a channel's weights start, with its bias."""
    first: int = (channel + s.channels * (step < s.opening)) * s.listed
    return first


@inline
def predict(s: Record, group: Group, weights: Varied, own: int) -> tuple[Vector, Vector]:
    """The prediction, and the weighted sum behind it. The channel's weights start at `own`."""
    total, tap = splat_group(at(weights, own)), FIRST_TAP
    # A loop with a count would be unrolled again, at a cost that so few turns do not repay.
    while at(group.offsets, group.first + tap):
        for each in range(tap, tap + TAPS_AT_ONCE):
            total += _value(group, each) * at(weights, own + each)
        tap += TAPS_AT_ONCE
    guess = signed_shift(total, s.fraction_bits)
    return guess + _value(group, FIRST_TAP) if tap > FIRST_TAP else guess + s.start, total


@inline
def clues_of(s: Record, total: Vector) -> Vector:
    """What a weighted sum tells: bit 0 is the clue QUARTER, bit 1 HALF, and bit 2 FALLING."""
    falling = shorts(signed_shift(total, 8 * item_size(total) - 1)) & 4
    return (shorts((total << 2) >> s.fraction_bits) & 3) | falling


@inline
def flags_of(s: Record, clues: Vector) -> Vector:
    """The flags that an element's own `clues` set."""
    quarter, half, falling = clues & 1, (clues >> 1) & 1, clues >> 2
    return (quarter * s.if_quarter) | (half * s.if_half) | (falling * s.if_falling)


@inline
def scale_and_cell(s: Record, group: Group, flags: Vector) -> tuple[Vector, Vector]:
    """The scale, and the *cell* that the context tree asks about: bucket << FLAGS | flags."""
    scale = zeros = splat_group(np.uint16(0))
    for tap in range(SCALE_TAPS):
        error = _error(group, PADS + tap)
        scale += mulhi16(error, zeros + s.scale_weights[tap])
        flags |= error & s.flags_from[tap]
    bucket = mulhi16(maximum(scale, s.lowest_scale) - s.lowest_scale, zeros + s.zoom)
    return scale, (minimum(bucket, BUCKETS - 1) << FLAGS) | flags


@inline
def _keep(s: Record, group: Group, history: Varied, masks: Word, vector: Vector) -> None:
    """Store `vector` in `history`. Lanes that the wavefront's `masks` pad copy a neighbour."""
    if s.skew > 0 and masks != _LANES:
        left = load_group(history, group.place + at(group.offsets, group.first))
        above = load_group(history, group.place + at(group.offsets, group.first + 1))
        vector = where(masks, vector, where(masks >> GROUP, left, above))
    store(history, group.place, vector)
    if s.skew > 0 and group.first == 0:
        store(history, group.place + s.again, vector)


@inline
def keep_value(
    s: Record, group: Group, masks: Word, token: Vector, guess: Vector, value: Vector
) -> None:
    """A stand-in takes the place of a fill value, so that predictions step over it."""
    if s.has_fill > 0 or (token < FILL + 1) > 0:
        a, b = _value(group, PADS), _value(group, PADS + 1)
        value = where(
            token != FILL, value, guess & s.ones if s.bridges else (a & b) + ((a ^ b) >> 1)
        )
    _keep(s, group, group.values, masks, value)


@inline
def keep_error(s: Record, group: Group, masks: Word, token: Vector, scale: Vector) -> None:
    size = minimum((token - ZERO_TOKEN) & 255, s.largest_token) << s.gain
    error = (scale - (scale >> s.memory) + (size >> s.memory)) & -(1 << FLAGS)
    error = where(token & 1 > 0, error | s.if_negative, error)
    error = where(token != ZERO_TOKEN, error, error | s.if_exact)
    error = where(token != FILL, error, (scale & -(1 << FLAGS)) | s.if_filled)
    _keep(s, group, group.errors, masks, error)


@inline
def clear(s: Record, history: Varied, before_the_first: int) -> int:
    """Start a history. Returns the place of the first step."""
    here: int = s.depth * s.stride
    for place in range(here + GROUP):
        put(history, place, before_the_first)
    return here


@inline
def with_room(s: Record, history: Varied, here: int) -> int:
    """The place of the next step, after sliding the history back if a tile would not fit."""
    kept: int = s.depth * s.stride
    if here + TILE * s.stride + GROUP <= len(history):
        return here
    for place in range(0, kept, GROUP):
        store(history, place, load_group(history, here - kept + place))
    return kept


@inline
def zigzag(s: Record, difference: Vector) -> Vector:
    """Modulo 2^width: 0, −1, 1, −2 … become 0, 1, 2, 3 …"""
    return where(difference & s.ones > s.half, (difference << 1) ^ -1, difference << 1) & s.ones
