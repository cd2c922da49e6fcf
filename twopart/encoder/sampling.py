"""The one way to sample: cut the data into equal parts, and take one place in each."""

import numpy as np

from twopart.jit.kernel import I64, U8, ConstU8, brief_kernel, inline
from twopart.jit.words import at, put

_GOLDEN_16 = 40503
"""2¹⁶/φ. Its multiples spread evenly, so the places fall in step with no period of the data."""
_CHOICES, _PROBES = 4, 64
_BUSY_PROBES = 13
"""A window in which so many of the probes find a change is as telling as any."""


@inline
def spot(index: int, count: int, room: int) -> int:
    """Place number `index` of `count`, from 0 up to `room`. They ascend."""
    within_part = (((index + 1) * _GOLDEN_16) & 0xFFFF) / 0x10000
    return int((index + within_part) * room / count)


@brief_kernel
def _list_spots(room: int, places: I64) -> None:
    """Fill `places` with as many spots, from 0 up to `room`."""
    for index in range(len(places)):
        put(places, index, spot(index, len(places), room))


def spots(count: int, room: int) -> I64:
    _list_spots(room, places := np.empty(count, np.int64))
    return places


@brief_kernel
def take_windows(data: ConstU8, size: int, unit: int, out: U8) -> None:
    """Fill `out` with windows of `size` bytes of `data`, which start on multiples of `unit`.

    Every model codes runs well, so a window of runs gives way to a busier one from the same part.
    """
    count = len(out) // size
    for window in range(count):
        start, most = 0, -1
        for turn in range(_CHOICES):
            number = window * _CHOICES + (turn + _CHOICES // 2) % _CHOICES
            first, changes = spot(number, count * _CHOICES, len(data) - size) // unit * unit, 0
            for probe in range(_PROBES):
                place = first + 8 + spot(probe, _PROBES, size - 8)
                changes += at(data, place) != at(data, place - 8)
            if min(changes, _BUSY_PROBES) > most:
                start, most = first, min(changes, _BUSY_PROBES)
        source, target = data[start:], out[window * size :]
        for index in range(size):
            put(target, index, at(source, index))
