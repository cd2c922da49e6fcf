"""A sample of short strips of elements, and what it shows of their order and their fill value."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twopart.encoder import constants
from twopart.encoder.detect.strips import jittered
from twopart.jit.kernel import (
    I64,
    U64,
    UNSIGNED,
    ConstVaried,
    Word,
    brief_kernel,
    inline,
    kernel_for,
)
from twopart.jit.words import ONE, ZERO, at, byteswap, item_size, leading_zeros, put, u64
from twopart.stream import Order, Stream

STRIP = 16
"""Consecutive elements of one channel."""
_ORDERS = (Order.UNSIGNED, Order.SIGNED, Order.FLOAT)


@inline
def ordinal_at(data: ConstVaried, index: int, source: tuple[bool, Word, Word]) -> Word:
    """`source` says whether elements are big-endian, and has the flips of their `Order`."""
    (is_big_endian, negative, positive), width = source, 8 * item_size(data)
    stored = byteswap(at(data, index)) >> (64 - width) if is_big_endian else u64(at(data, index))
    return stored ^ (negative if stored >> (width - 1) else positive)


@kernel_for(*UNSIGNED, nogil=False)
def _read(data: ConstVaried, is_big_endian: bool, places: I64, step: int, values: U64) -> None:
    """Give `values` the strips that start at `places` in `data`, with elements `step` apart.

    `is_big_endian` gives the elements' byte order.
    """
    for index in range(len(values)):
        place = at(places, index // STRIP) + index % STRIP * step
        put(values, index, ordinal_at(data, place, (is_big_endian, ZERO, ZERO)))


@brief_kernel
def _roughness(ordinals: U64, fill: U64) -> int:
    """The summed bit lengths of the steps between `ordinals`, but for those to or from a `fill`."""
    total, skipped = 0, fill[0] if len(fill) else ZERO
    for index in range(1, len(ordinals)):
        low, high = (
            min(at(ordinals, index - 1), at(ordinals, index)),
            max(at(ordinals, index - 1), at(ordinals, index)),
        )
        is_counted = (index % STRIP > 0) & (
            (len(fill) == 0) | ((low != skipped) & (high != skipped))
        )
        total += (64 - leading_zeros(high - low)) * is_counted
    return total


@brief_kernel
def _find_fill(values: U64, ranked: U64) -> int:
    """The index in `ranked` of a value that stands for missing data, or −1.

    `ranked` is the strips' `values`, sorted, and may have more at its ends. A fill value is an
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
        own, others = high - low, len(ranked) - (high - low)
        if others < STRIP:
            return -1
        again = same = 0
        for place in range(1, len(values)):
            is_same = place % STRIP > 0 and at(values, place) == at(values, place - 1)
            again, same = again + (is_same and at(values, place) == fill), same + is_same
        first = high if not low else 0
        spread = float(ranked[first + others - 1 - others // 16] - ranked[first + others // 16])
        if own < 3:  # Heavy tails have lone values too, but not so far out.
            spread = constants.GROWTH * float(ranked[first + others - 3] - ranked[first + 2])
        is_far = (not low and ranked[high] - fill > constants.FAR_FILL * spread + ONE) or (
            high == len(ranked) and fill - ranked[low - 1] > constants.FAR_FILL * spread + ONE
        )
        is_common = min(own, others / 4) > constants.COMMON_FILL * second
        runs_on = (
            2 * again > own > STRIP // 2 + len(values) // 128
            and again * others > 2 * (same - again) * own
        )
        if is_far or is_common or runs_on:
            return index
    return -1


class Reading(NamedTuple):
    """How to take elements as numbers."""

    order: Order
    middle: int
    """The median, as an ordinal."""
    fill: int | None
    """As stored."""


class Strips(NamedTuple):
    stream: Stream
    channels: int
    places: I64
    """A row for each channel, of where its strips start, counted across records."""
    values: U64
    """Of a row of strips, as stored. These take the channels in turn."""

    @classmethod
    def of(
        cls, stream: Stream, channels: int, reach: int, points: int, window: int = 0
    ) -> "Strips | None":
        """Up to so many `points` in each channel, with `reach` elements before each.

        Those lie in the same record, and in the same `window` of so many elements if there are any.
        """
        length = min(window or stream.length, stream.length)
        pieces = (stream.length + channels) // (length or 1) if window else stream.records
        # The first few may be a header, and as neighbours they would sway a fit.
        first = -(-(reach + min(length // 64, constants.SHORTEST_SEGMENT)) // channels)
        usable = (length // channels - first - bool(window)) // STRIP
        count = min(-(-points // STRIP), usable * pieces)
        if count < 1:
            return None
        # Each channel has places of its own, so that together they cover more of the stream.
        spread = jittered(count * channels) * (usable * pieces)
        piece, strip = np.divmod(spread.astype(np.int64).reshape(count, channels).T.copy(), usable)
        places = piece * length + (first + STRIP * strip) * channels + np.arange(channels)[:, None]
        mixed = places[np.arange(count) % channels, np.arange(count)]
        _read(*source_of(stream), mixed, channels, values := np.empty(count * STRIP, np.uint64))
        return cls(stream, channels, places, values)

    def busy(self) -> float:
        """The share of elements that differ from the one before."""
        values = self.values.reshape(-1, STRIP)
        return np.count_nonzero(values[:, 1:] != values[:, :-1]) / (values.size - len(values))

    def _smoothest(self, fill: U64) -> Order:
        """The order under which neighbours differ least."""
        width = self.stream.element.width
        if not int(self.values.max()) >> (width - 1):
            return Order.UNSIGNED
        return min(
            _ORDERS,
            key=lambda own: _roughness(own.ordinals(self.values, width), own.ordinals(fill, width)),
        )

    def _extremes(self) -> U64:
        """Of the whole stream, under any order."""
        width, signed = self.stream.element.width, self.stream.numbers(True)
        found = [int(own) % (1 << width) for own in (signed.min(), signed.max())]
        found.append(int(self.stream.values.max()) if found[0] >> (width - 1) else found[1])
        return np.array(found, np.uint64)

    def reading(self, thorough: bool = False) -> Reading:
        """If `thorough`, all the stream is searched for a rare fill value: a missed one is dear."""
        width, order = self.stream.element.width, self._smoothest(self.values[:0])
        seen = np.concatenate((self.values, self._extremes())) if thorough else self.values
        ranked = np.sort(ordinals := order.ordinals(seen, width))
        if (index := _find_fill(ordinals[: len(self.values)], ranked)) < 0:
            return Reading(order, int(ranked[len(ranked) // 2]), None)
        order = self._smoothest(fill := order.stored(ranked[index : index + 1], width))
        others = np.sort(order.ordinals(seen[seen != fill], width))
        return Reading(order, int(others[len(others) // 2]), int(fill[0]))


def source_of(stream: Stream) -> tuple[NDArray[Any], bool]:
    """Its elements as they lie, and whether they are big-endian."""
    return stream.data.ravel().view(f"u{stream.element.size}"), not stream.element.little_endian


def reading_of(stream: Stream) -> Reading:
    strips = Strips.of(stream, 1, 0, constants.GRID_SAMPLE)
    return strips.reading() if strips else Reading(Order.UNSIGNED, 0, None)
