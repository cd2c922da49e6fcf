"""How to take elements as numbers: their order, a typical one, and any value for missing data."""

from typing import NamedTuple

import numpy as np

from twopart.encoder.fit.numeric.strips import (
    STRIP,
    Source,
    ordinal,
    read_strips,
    strip_place,
    strips_in,
)
from twopart.encoder.plan import Trial
from twopart.jit.kernel import I64, U64, ConstU8, Word, inline, kernel
from twopart.jit.sorting import sort
from twopart.jit.words import ONE, ZERO, at, leading_zeros, put, u64
from twopart.stream import Order, Stream

_FAR_FILL = 2.0
"""A value that is this many times the others' spread away from them stands for missing data."""
_COMMON_FILL = 8
"""So does one that is this many times as common as any other."""
_LONE_SPREAD = 4
"""Heavy tails have lone values too, so one that is seen only twice must lie this much further."""
_EQUAL_TO_ADJACENT = 0.6
"""Where every value can occur, there are half as many equal pairs as adjacent ones."""
_POINTS = 512
_ORDER, _MIDDLE, _HAS_FILL, _FILL, _CHANGES, _EQUAL_PAIRS, _ADJACENT_PAIRS, _STEPPED, _RESULTS = (
    range(9)
)
_NO_EXTREMES = np.empty(0, np.uint64)


@inline
def _smoothest(values: U64, width: int, has_fill: bool, fill: Word) -> int:
    """The order under which the steps between neighbours, but for the fill, are shortest."""
    best, least, seen = 0, 1 << 62, ZERO
    for value in values:
        seen |= value
    for order in range(3 if seen >> (width - 1) else 0):
        total = 0
        for index in range(1, len(values)):
            before, now = at(values, index - 1), at(values, index)
            is_counted = (index % STRIP > 0) & (not (has_fill & ((before == fill) | (now == fill))))
            before, now = ordinal(before, order, width), ordinal(now, order, width)
            total += (64 - leading_zeros(max(before, now) - min(before, now))) * is_counted
        if total < least:
            best, least = order, total
    return best


@inline
def _find_fill(ordinals: U64, ranked: U64) -> int:
    """The index in `ranked` of a value that stands for missing data, or −1.

    `ranked` is the strips' `ordinals`, sorted, and may have more at its ends. A fill value is an
    extreme or the mode. It lies far from the rest, or is much commoner, or comes in longer runs.
    """
    mode = longest = second = run = 0
    for index in range(len(ranked)):
        run = run + 1 if index and at(ranked, index) == at(ranked, index - 1) else 1
        if index + 1 == len(ranked) or at(ranked, index + 1) != at(ranked, index):
            mode, second = index if run > longest else mode, max(second, min(run, longest))
            longest = max(longest, run)
    for index in (mode, len(ranked) - 1, 0):
        fill, low, high = ranked[index], index, index + 1
        while low and ranked[low - 1] == fill:
            low -= 1
        while high < len(ranked) and ranked[high] == fill:
            high += 1
        count, others = high - low, len(ranked) - (high - low)
        if others < STRIP:
            return -1
        again = same = 0
        for place in range(1, len(ordinals)):
            is_same = (place % STRIP > 0) & (at(ordinals, place) == at(ordinals, place - 1))
            again, same = again + (is_same & (at(ordinals, place) == fill)), same + is_same
        first = high if not low else 0
        spread = float(ranked[first + others - 1 - others // 16] - ranked[first + others // 16])
        if count < 3:
            spread = _LONE_SPREAD * float(ranked[first + others - 3] - ranked[first + 2])
        is_far = (not low and ranked[high] - fill > _FAR_FILL * spread + 1) or (
            high == len(ranked) and fill - ranked[low - 1] > _FAR_FILL * spread + 1
        )
        is_common = min(count, others / 4) > _COMMON_FILL * second
        runs_on = (
            2 * again > count > STRIP // 2 + len(ordinals) // 128
            and again * others > 2 * (same - again) * count
        )
        if is_far or is_common or runs_on:
            return index
    return -1


@inline
def _pairs(ranked: U64) -> tuple[int, int]:
    """How many pairs of the `ranked` values are equal, and how many differ by one."""
    equal = adjacent = run = below = 0
    for index in range(1, len(ranked)):
        gap = at(ranked, index) - at(ranked, index - 1)
        below = below if gap == ZERO else (run + 1) * (gap == ONE)
        run = (run + 1) * (gap == ZERO)
        equal, adjacent = equal + run, adjacent + below
    return equal, adjacent


@inline
def _stepped(values: U64, flip: Word, has_fill: bool, fill: Word) -> bool:
    """Whether in most strips, of a few, the differences share a divisor.

    `flip` is the top bit if they are signed, and else 0.
    """
    balance = 0
    for first in range(0, len(values), STRIP * (len(values) // (8 * STRIP) | 1)):
        divisor, anchor = ZERO, fill
        for value in values[first : first + STRIP]:
            if divisor != ONE and not (has_fill and value == fill):
                anchor = value if anchor == fill else anchor
                rest = max(value ^ flip, anchor ^ flip) - min(value ^ flip, anchor ^ flip)
                while rest:
                    divisor, rest = rest, divisor % rest
        balance += 1 if divisor == ONE else -1
    return balance <= 0 or len(values) < 8 * STRIP


@inline
def _stored(value: Word, order: int, width: int) -> Word:
    """Inverse of `ordinal`."""
    top = u64(order > 0) << (width - 1)
    return value ^ (top | (top - u64(1)) if order == 2 and value < top else top)


@kernel
def _take_reading(
    data: ConstU8,
    size: int,
    is_big_endian: bool,
    channels: int,
    length: int,
    records: int,
    extremes: U64,
    places: I64,
    room: U64,
) -> int:
    """Read `data`: so many `records` of `length` elements of this `size`, in so many `channels`.

    `is_big_endian` gives their byte order, and `extremes` are values that the strips may miss.
    `places` is room for the strips. `room` gets the results and then the strips' values, and is
    room for four times those. Returns the number of values.
    """
    source, width = Source(data, size, is_big_endian, channels), 8 * size
    strips = strips_in(length, records, 0, channels, 0)
    places = places[: min(len(places), strips.in_all * channels)]
    for index in range(len(places)):
        places[index] = strip_place(strips, index, len(places), index % channels, channels)
    count = STRIP * len(places)
    if not count:
        return 0
    seen = count + len(extremes)
    values, rest = room[_RESULTS : _RESULTS + count], room[_RESULTS + count :]
    ordinals, ranked = rest[:count], rest[count : count + seen]
    read_strips(source, places, 0, values)
    order, changes = _smoothest(values, width, False, ZERO), 0
    for index in range(count):
        put(ordinals, index, ordinal(at(values, index), order, width))
        put(ranked, index, at(ordinals, index))
    for index in range(1, count):
        changes += (index % STRIP > 0) & (at(values, index) != at(values, index - 1))
    for index in range(len(extremes)):
        ranked[count + index] = ordinal(extremes[index], order, width)
    sort(ranked, rest[count + seen :])
    at_fill, others = _find_fill(ordinals, ranked), 0
    fill = ranked[max(at_fill, 0)]
    for value in ranked:
        put(ranked, others, value)
        others += (at_fill < 0) | (value != fill)
    room[_EQUAL_PAIRS], room[_ADJACENT_PAIRS] = _pairs(ranked[:others])
    fill, middle = _stored(fill, order, width), _stored(ranked[others // 2], order, width)
    room[_STEPPED] = False
    for flip in (ZERO, ONE << (width - 1)):
        room[_STEPPED] |= u64(_stepped(values, flip, at_fill >= 0, fill))
    if at_fill >= 0:
        order = _smoothest(values, width, True, fill)
    room[_ORDER], room[_MIDDLE], room[_CHANGES] = order, ordinal(middle, order, width), changes
    room[_HAS_FILL], room[_FILL] = at_fill >= 0, fill
    return count


class Reading(NamedTuple):
    order: Order
    middle: int
    """The median, as an ordinal."""
    fill: int | None
    """As stored."""
    busy: float
    """The share of the elements that differ from the one before."""
    may_have_gaps: bool
    """Whether equal values are commoner, beside adjacent ones, than if every value could occur."""
    may_have_a_step: bool
    values: U64
    """Those of some strips, as stored."""


def _extremes(stream: Stream) -> U64:
    """Of the whole stream, under any order."""
    width, signed = stream.element.width, stream.numbers(True)
    found = [int(signed.min()) % (1 << width), int(signed.max()) % (1 << width)]
    found.append(int(stream.values.max()) if found[0] >> (width - 1) else found[1])
    return np.array(found, np.uint64)


def _reading(stream: Stream, channels: int, is_thorough: bool) -> Reading:
    element, points = stream.element, _POINTS << is_thorough
    is_searched = is_thorough and element.width > 8 and stream.length
    extremes = _extremes(stream) if is_searched else _NO_EXTREMES
    room, places = np.empty(4 * points + 32, np.uint64), np.empty(points // STRIP, np.int64)
    source = stream.data.ravel(), element.size, not element.little_endian, channels
    count = _take_reading(*source, stream.length, stream.records, extremes, places, room)
    if not count:
        return Reading(Order.UNSIGNED, 0, None, 0.0, True, True, _NO_EXTREMES)
    order, middle, has_fill, fill, changes, equal, adjacent, stepped = room[:_RESULTS].tolist()
    busy, values = changes / (count - count // STRIP), room[_RESULTS : _RESULTS + count]
    may_have_gaps = equal > _EQUAL_TO_ADJACENT * adjacent
    return Reading(
        Order(order), middle, fill if has_fill else None, busy, may_have_gaps, bool(stepped), values
    )


def reading_of(stream: Stream, trial: Trial) -> Reading:
    """A final trial searches all the stream for a rare fill value, since a missed one is dear."""
    channels = trial.layout.geometry.channels
    if (key := (Reading, id(stream.data), channels, trial.is_final)) not in trial.steps:
        trial.steps[key] = _reading(stream, channels, trial.is_final), stream
    found: Reading = trial.steps[key][0]
    return found
