"""The terms from which a linear predictor is fitted.

The target is an element less its first neighbour. The terms are the other neighbours less the
first; then the first less a typical value; and a constant, which is 0 where the target is a fill.
"""

from typing import NamedTuple

from twopart.encoder.fit.numeric.strips import STRIP, Source, element_at, ordinal, read_strips
from twopart.jit.kernel import F64, I64, U64, Word, inline
from twopart.jit.words import at, i64, put

_BESIDE_A_FILL = 0.03
"""The weight of a point with a fill value among its neighbours, which it cannot use."""


class Numbers(NamedTuple):
    """A `Reading`, as kernels take it."""

    order: int
    middle: Word
    has_fill: bool
    fill: Word


@inline
def _find_bases(
    source: Source, numbers: Numbers, places: I64, lags: I64, targets: U64, bases: U64, trust: F64
) -> None:
    """Turn `bases` from first neighbours into the ordinal of the first that is not the fill."""
    width, order = 8 * source.size, numbers.order
    for point in range(len(bases)):
        put(bases, point, ordinal(at(bases, point), order, width))
        put(trust, point, 1.0)
    fill = ordinal(numbers.fill, order, width)
    for point in range(len(bases) if numbers.has_fill else 0):
        if at(bases, point) == fill:
            put(bases, point, numbers.middle)
            put(trust, point, _BESIDE_A_FILL)
            place = at(places, point // STRIP) + point % STRIP * source.channels
            for lag in lags[: len(lags) * (at(targets, point) != numbers.fill)]:
                value = element_at(source, place - lag)
                if value != numbers.fill:
                    put(bases, point, ordinal(value, order, width))
                    break


@inline
def gather(
    source: Source, numbers: Numbers, places: I64, lags: I64, rows: U64, terms: F64, trust: F64
) -> None:
    """Give `terms` a row for the target and for each term, over the strips at `places`.

    `trust` gets 1 for a point with no fill among its neighbours, and else little. `rows` is room
    for three rows, and its first is left with the targets as they are stored.
    """
    points, size, width = len(trust), len(lags) + 2, 8 * source.size
    targets, bases, values = rows[:points], rows[points : 2 * points], rows[2 * points : 3 * points]
    levels, present = terms[(size - 2) * points :], terms[(size - 1) * points :]
    for term in range(-1, len(lags)):
        row = bases if term < 0 else values if term else targets
        read_strips(source, places, lags[max(term, 0)] if term else 0, row)
        if term < 0:
            continue
        if term == 0:
            _find_bases(source, numbers, places, lags, targets, bases, trust)
            for point in range(points):
                is_there = not (numbers.has_fill & (at(targets, point) == numbers.fill))
                put(levels, point, i64(at(bases, point) - numbers.middle) * is_there)
                put(present, point, is_there)
        own = terms[term * points :]
        for point in range(points):
            put(own, point, i64(ordinal(at(row, point), numbers.order, width) - at(bases, point)))
        for point in range(points if numbers.has_fill else 0):
            is_fill = at(row, point) == numbers.fill
            put(own, point, 0.0 if is_fill else at(own, point) * at(present, point))
            put(trust, point, _BESIDE_A_FILL if is_fill else at(trust, point))
