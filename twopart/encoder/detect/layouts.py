"""Guesses at element width, byte order, alignment, channels and rows, from the lags alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twopart.encoder import constants
from twopart.encoder.detect import lags
from twopart.encoder.detect.lags import differences, prominent_lags
from twopart.encoder.detect.strips import strips_of
from twopart.encoder.hints.hint import Hint
from twopart.encoder.layout import Geometry, Layout
from twopart.entropy import bitstring
from twopart.jit.kernel import F64, U64, ConstU8
from twopart.stream import BYTE, Element


def _geometry(totals: F64, channels: int, strides: Sequence[int] = (), period: int = 0) -> Geometry:
    """Elements smaller than a byte have a `period`: as many as make one."""
    peaks = [channels * lag for lag in prominent_lags(totals[::channels].copy(), constants.LAGS)]
    # Trees see the last few bytes anyway, so a lag within them is no row.
    peaks = [lag for lag in peaks if lag >= 4 * period]
    found = list(dict.fromkeys([*(stride for stride in strides if stride > channels), *peaks]))
    row = found[0] if found else 0
    # The first few rows up are neighbours anyway.
    others = tuple(lag for lag in found[1:] if min(lag % row, -lag % row) > 2 or lag > 8 * row)
    return Geometry(channels, row, others[: constants.LAGS], period or channels)


def _element_sizes(totals: F64) -> list[int]:
    """Sizes at whose multiples the data is more alike than halfway between them."""
    near, sizes = totals[:33].tolist(), []
    for size in (2, 4, 8) if len(near) > 32 else ():
        whole, halves = (sum(near[first::size]) * size / 32 for first in (size, size // 2))
        if halves - whole > constants.WIDTH_CONTRAST * halves + halves**0.5:
            sizes.append(size)
    return sizes


def _readings(strips: NDArray[Any], size: int, channels: int) -> list[tuple[Element, int]]:
    """(element, head). Low bytes change more often than the high bytes beside them.

    That places the elements for either byte order. The right one makes neighbours differ least.
    """
    changed = (strips[:, size:] != strips[:, :-size]).view(np.int8)
    usable = (changed.shape[1] - size) // size * size
    turns = changed[:, size : size + usable] - changed[:, size - 1 : size - 1 + usable]
    found = []
    for way in (1, -1):
        head = int((turns == way).sum(0).reshape(-1, size).sum(0).argmax())
        element = Element(8 * size, way == 1)
        values = strips[::4, head : head + usable].view(element.dtype)
        steps = (values[:, channels:] - values[:, :-channels]).view(f"i{size}").astype(np.float32)
        found.append((float(np.log2(1 + np.abs(steps)).sum()), element, head))
    least = min(found)[0]
    return [
        (element, head)
        for bits, element, head in found
        if bits <= least * (1 + constants.SLIGHT * element.little_endian)
    ]


def _lowest_bit_first(strips: NDArray[Any]) -> bool:
    """Whether a byte's top bit says more about the next byte's bottom bit than the reverse."""
    high, low = (bits - np.float32(bits.mean()) for bits in (strips >> 7, strips & 1))
    forward, backward = (high[:, :-1] * low[:, 1:]).sum(), (low[:, :-1] * high[:, 1:]).sum()
    chance = np.sqrt(high.size * high.var() * low.var())
    return bool(abs(forward) - abs(backward) > constants.SIGNIFICANT * chance)


def _of_bits(words: U64, by_byte: F64, little: bool, hints: Sequence[Hint]) -> list[Layout]:
    """Single bits, and pairs of them, as in packed genotypes."""
    totals = differences(words, 1, constants.LAG_REACH // 16, constants.LAG_PLACES)
    geometry = _geometry(totals, 1, period=8)
    if not geometry.row:  # A row longer than was measured may be whole bytes.
        geometry = geometry._replace(row=8 * sum(prominent_lags(by_byte, 1)))
    found = [
        Layout(Element(1), _geometry(totals, 1, hint.strides, 8))
        for hint in hints
        if hint.strides and hint.element == Element(1)
    ]
    found.append(Layout(Element(1, little), geometry))
    if _element_sizes(totals)[:1] == [2]:
        found.append(Layout(Element(2, little), _geometry(totals[::2], 1, period=4)))
    return found


def _hinted(hint: Hint, element: Element, by_byte: F64, first: int) -> Layout:
    totals, last_axis = by_byte[:: element.size], (*hint.strides, 1)[0]
    channels = last_axis if last_axis <= 2 * lags.MOST_COLOURS else 1
    channels = channels if hint.strides else lags.channels(totals)
    layout = Layout(element, _geometry(totals, channels, hint.strides), kind=hint.kind)
    return layout._replace(first=first + (hint.first - first) % layout.cycle)


def covers(one: Layout, other: Layout) -> bool:
    """Whether `one` offers all the neighbours that `other` does, but for a step aside."""
    ours, theirs = one.geometry, other.geometry
    aligned = not (one.first - other.first) % one.element.size
    same_rows = abs(ours.row - theirs.row) <= ours.channels * bool(ours.row and theirs.row)
    same_channels = ours.channels == theirs.channels
    return one.element == other.element and aligned and same_channels and same_rows


def detect_layouts(data: ConstU8, start: int, hints: Sequence[Hint]) -> list[Layout]:
    """For the bytes at `start` in a file. What a hint says comes first, and so wins a tie."""
    # A header that opens the data is loose bytes under any layout.
    opening = constants.SHORTEST_SEGMENT
    first = max([start, *(hint.first for hint in hints if hint.start < start + 2 * opening)])
    data = data[first - start :]
    words, strips = bitstring.from_bytes(data), strips_of(data)
    by_byte = differences(words, 8, constants.LAG_REACH, constants.LAG_PLACES)
    found = [
        _hinted(hint, hint.element, by_byte, first)
        for hint in hints
        if hint.element and hint.element.width >= 8
    ]
    channels = lags.channels(by_byte)
    found.append(Layout(BYTE, _geometry(by_byte, channels), first))
    # What looks like a short record of bytes may as well be one or two numbers.
    sizes = {*_element_sizes(by_byte), *(size for size in (2, 4) if channels in (size, 2 * size))}
    for size in sorted(sizes)[-2:]:
        totals = by_byte[::size]
        geometry = _geometry(totals, lags.channels(totals))
        readings = _readings(strips, size, geometry.channels)
        found += [Layout(element, geometry, first + head) for element, head in readings]
    if little := _lowest_bit_first(strips):
        words = bitstring.from_bytes(data, bitstring.order_of(1, little))
    found += [layout._replace(first=first) for layout in _of_bits(words, by_byte, little, hints)]
    distinct: list[Layout] = []
    for layout in found:
        if not any(covers(other, layout) for other in distinct):
            distinct.append(layout)
    return distinct
