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
from twopart.jit.kernel import F64, ConstU8
from twopart.stream import BYTE, MAX_CHANNELS, Element

_SMOOTH = 0.9
"""Neighbours differ in under this share of the bits that strangers do, where rows would matter."""
_TRUE_ROW = 0.25
"""A declared row must gain this share of what the element before does, or other rows are sought."""
_WIDTH_CONTRAST = 0.01
"""The least contrast for an element size: that of a float with only its exponent to go by."""
_LEAST_BUSY = 0.1
"""If fewer of the elements than this differ from the one before, trees are left to it."""
_ROW_WORDS = 2048
"""Those that are compared, to tell one length of row from the next."""
_NO_LAGS = np.empty(0)
_BYTES_A_PLACE = 4096
"""Under a hint, a small input affords one more compared word for so many bytes."""


def _geometry(totals: F64, channels: int, strides: Sequence[int] = (), period: int = 0) -> Geometry:
    """For elements smaller than a byte, `period` is how many make a byte."""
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
        if halves - whole > _WIDTH_CONTRAST * halves + halves**0.5:
            sizes.append(size)
    return sizes


def top_aligned(rows: NDArray[Any], element: Element) -> NDArray[np.uint64]:
    """The elements in rows of bytes, each in the top of a word."""
    digits = rows.reshape(len(rows), rows.shape[1] // element.size, element.size)
    words = np.zeros((*digits.shape[:2], 8), np.uint8)
    words[..., -element.size :] = digits[..., :: 1 if element.little_endian else -1]
    return words.view(np.uint64)[..., 0]


def _misplaced_zeros(values: NDArray[np.uint64], size: int) -> int:
    """Top bytes that are zero above a sign, and so are really the next element's lowest."""
    largest = np.sort(values, axis=None)[-1 - values.size // constants.OFF_THE_GRID :][:1]
    zeros = (64 - int(largest.sum()).bit_length()) // 8
    if not 0 < zeros < size - 1:
        return 0
    top = (values << (8 * zeros)) >> 56
    return zeros * bool(np.count_nonzero(top == 255) * constants.OFF_THE_GRID > top.size)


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
        values = top_aligned(strips[::4, head : head + usable], element)
        steps = (values[:, channels:] - values[:, :-channels]).view(np.int64) >> (
            64 - element.width
        )
        steps = steps.astype(np.float32)
        head = (head - way * _misplaced_zeros(values, size)) % size
        found.append((float(np.log2(1 + np.abs(steps)).sum()), element, head))
    least = min(found)[0]
    return [
        (element, head)
        for bits, element, head in found
        if bits <= least * (1 + constants.SLIGHT * (2 + element.little_endian))
    ]


def _lowest_bit_first(strips: NDArray[Any]) -> bool:
    """Whether a byte's top bit says more about the next byte's bottom bit than the reverse."""
    high, low = (bits - np.float32(bits.mean()) for bits in (strips >> 7, strips & 1))
    forward, backward = (high[:, :-1] * low[:, 1:]).sum(), (low[:, :-1] * high[:, 1:]).sum()
    chance = np.sqrt(high.size * high.var() * low.var())
    return bool(abs(forward) - abs(backward) > constants.SIGNIFICANT * chance)


def _of_bits(data: ConstU8, by_byte: F64, little: bool, hints: Sequence[Hint]) -> list[Layout]:
    """Single bits, and pairs of them, as in packed genotypes."""
    totals = differences(data, 1, constants.LAG_REACH // 16, constants.LAG_PLACES, little)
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


def _hinted(hint: Hint, element: Element, data: ConstU8, first: int, quickly: bool) -> list[Layout]:
    """A short last axis is channels. One that is a little longer may be channels or a row."""
    has_rows = max(hint.strides, default=0) > MAX_CHANNELS
    totals = _NO_LAGS
    if not (quickly and has_rows):
        count = (
            min(constants.LAG_PLACES // 2, len(data) // _BYTES_A_PLACE + 32)
            if quickly
            else constants.LAG_PLACES
        )
        totals = differences(data, element.width, constants.LAG_REACH, count)
    last_axis = hint.strides[0] if hint.strides else lags.channels(totals)
    choices = [last_axis] * (last_axis <= MAX_CHANNELS)
    choices += [1] * (bool(hint.strides) and last_axis > 2 * lags.MOST_COLOURS)
    found = [
        Layout(element, _geometry(totals, own, hint.strides), kind=hint.kind) for own in choices
    ]
    return [own._replace(first=first + (hint.first - first) % own.cycle) for own in found]


def covers(one: Layout, other: Layout) -> bool:
    """Whether `one` makes `other` redundant: they match, with rows at most a pixel apart."""
    ours, theirs = one.geometry, other.geometry
    aligned = not (one.first - other.first) % one.element.size
    same_rows = abs(ours.row - theirs.row) <= ours.channels * bool(ours.row and theirs.row)
    same_channels = ours.channels == theirs.channels
    return one.element == other.element and aligned and same_channels and same_rows


def past_headers(start: int, hints: Sequence[Hint]) -> int:
    """The place after any header that opens the data. That is loose bytes under any layout."""
    opening = start + 2 * constants.SHORTEST_SEGMENT
    return max([start, *(hint.first for hint in hints if hint.start < opening)])


def hinted_layouts(
    data: ConstU8, start: int, hints: Sequence[Hint], quickly: bool = False
) -> list[Layout]:
    """Of whole bytes, for those at `start` in a file. To do it `quickly`, lags are sought on a
    smaller sample, and not at all beside declared rows."""
    first = past_headers(start, hints)
    return [
        layout
        for hint in hints
        if hint.element and hint.element.width >= 8
        for layout in _hinted(hint, hint.element, data[first - start :], first, quickly)
    ]


def _has_false_rows(layout: Layout, data: ConstU8) -> bool:
    """Whether elements are like the one before, but barely more like the one above than others."""
    row, cycle = layout.geometry.row * layout.element.size, layout.cycle
    aside = row + row // cycle // 3 * cycle
    if len(data) < constants.FEWEST_ROWS * aside + 8:
        return False
    before, above, other = (
        lags.bits_apart(data, lag, aside, _ROW_WORDS // 4) for lag in (cycle, row, aside)
    )
    is_smooth = before < _SMOOTH * other
    return bool(is_smooth and other - above < _TRUE_ROW * (other - before))


def confirmed(hinted: list[Layout], data: ConstU8) -> list[Layout]:
    """The `hinted` layouts with any likely rival, if the data seems to be such numbers.

    It is not if it is mostly runs, if its rows are false, or if the nearest lags show elements of
    another size.
    """
    sizes, layout = _element_sizes(differences(data, 8, 8, constants.LAG_PLACES)), hinted[0]
    (width, little_endian), (channels, row, far_lags, _) = layout.element, layout.geometry
    strips, lag = strips_of(data), layout.cycle
    if (
        np.count_nonzero(strips[:, lag:] != strips[:, :-lag]) * width
        < 8 * _LEAST_BUSY * strips.size
    ):
        return []
    if layout.geometry.row > MAX_CHANNELS and _has_false_rows(layout, data):
        return []
    if width == 8:
        return hinted if row and all(layout.cycle % size == 0 for size in sizes) else []
    if width == 24:  # No lag shows that size apart from three channels of bytes.
        return hinted
    if width // 8 not in sizes or layout.cycle % max(sizes):
        return []
    if width // 16 not in sizes or channels > 1 or layout.kind == "f":
        return hinted
    halves = Geometry(2, 2 * row, tuple(2 * lag for lag in far_lags), 2)
    return [*hinted, Layout(Element(width // 2, little_endian), halves, layout.first)]


def _with_exact_row(layout: Layout, data: ConstU8) -> Layout:
    """In a smooth image, the few words that lags are found from cannot tell a row to the pixel."""
    (channels, row, _, _), size = layout.geometry, layout.element.width // 8
    rows = [row + channels * aside for aside in (0, -1, 1, -2, 2)]
    if not size or row <= 8 * channels or len(data) < constants.FEWEST_ROWS * size * rows[-1]:
        return layout
    best = min(
        rows, key=lambda each: lags.bits_apart(data, size * each, size * rows[-1], _ROW_WORDS)
    )
    return layout._replace(geometry=layout.geometry._replace(row=best))


def detect_layouts(data: ConstU8, start: int, hints: Sequence[Hint]) -> list[Layout]:
    """For the bytes at `start` in a file. What a hint says comes first, and so wins a tie."""
    found, first = hinted_layouts(data, start, hints), past_headers(start, hints)
    data = data[first - start :]
    by_byte, strips = (
        differences(data, 8, constants.LAG_REACH, constants.LAG_PLACES),
        strips_of(data),
    )
    channels = lags.channels(by_byte)
    found.append(Layout(BYTE, _geometry(by_byte, channels), first))
    # What looks like a short record of bytes may as well be one or two numbers.
    sizes = {*_element_sizes(by_byte), *(size for size in (2, 4) if channels in (size, 2 * size))}
    for size in (*sorted(sizes)[-2:], *[3] * (channels % 3 == 0)):
        totals = by_byte[::size]
        geometry = _geometry(totals, lags.channels(totals))
        readings = _readings(strips, size, geometry.channels)
        found += [Layout(element, geometry, first + head) for element, head in readings]
    of_bits = _of_bits(data, by_byte, _lowest_bit_first(strips), hints)
    found += [layout._replace(first=first) for layout in of_bits]
    distinct: list[Layout] = []
    for layout in (layout if layout.kind else _with_exact_row(layout, data) for layout in found):
        if not any(covers(other, layout) for other in distinct):
            distinct.append(layout)
    return distinct
