"""Which element each lane codes at each step, and where its neighbours are.

Lane l takes rows l, l + L, l + 2L … and runs a few steps behind the lane before, as in HEVC's
wavefronts. So the rows above an element, and any slice before it, are always known. Data without
rows is cut into one stretch for each lane.

A *history* holds what the lanes have coded, a step at a time. Each neighbour of a whole group is
then one load, at a fixed offset. The first group is repeated after the last, for loads that wrap.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from twopart.jit.groups import GROUP, TILE, load_row, read_elements, transpose, write_elements
from twopart.jit.kernel import I64, U64, ConstU8, Varied, brief_kernel, inline
from twopart.jit.vectors import store
from twopart.jit.words import ONE, at, item_size, prefetch, put, trailing_zeros
from twopart.models.numeric.settings import Record, Settings, settings

MAX_LANES = 4 * GROUP
LONGEST_STRETCH = 1 << 16
"""The limit when there are fewer lanes than a group, since they cost as much as a whole one."""
PADDING = 3
"""Pixels between a lane's rows: one right of a row, then two left of the next. None is coded."""


@inline
def suits_rows(lanes: int, row: int, channels: int) -> bool:
    """Whether each lane can stay two pixels behind the one before."""
    return lanes % GROUP == 0 and row % channels == 0 and row // channels + PADDING >= 2 * lanes


@brief_kernel
def _mark(settings: Settings, masks: U64) -> None:
    """Fill in the zeroed `masks` for the wavefront in `settings`; see `masks_of`."""
    s = settings[0]
    groups = (s.lanes + GROUP - 1) // GROUP
    for first in range(0, s.length, s.row):
        band, lane = divmod(first // s.row, s.lanes)
        begin, bit = band * s.period + lane * s.skew, ONE << (lane % GROUP)
        end = begin + min(s.row, s.length - first)
        # A bit is toggled where it changes, and carried on from there below.
        masks[begin * groups + lane // GROUP] ^= bit
        masks[end * groups + lane // GROUP] ^= bit | (bit << GROUP)
        masks[(end + s.channels) * groups + lane // GROUP] ^= bit << GROUP
    for index in range(groups, len(masks)):
        put(masks, index, at(masks, index) ^ at(masks, index - groups))


@inline
def locate(s: Record, lags: I64, steps: int, offsets: I64) -> int:
    """Give `offsets`, for each group, where each of `lags` is in a history.

    Returns how many steps back they reach. A lag that reaches back past all the `steps` finds only
    the starting value, so it is cut short.
    """
    slack, depth = s.period - s.skew * s.lanes, 0
    for index in range(len(offsets)):
        group, lag = index // len(lags), lags[index % len(lags)]
        up = (lag + s.row // 2) // s.row if s.skew else 0
        up -= lag > 0 and lag - up * (s.row - s.skew) <= 0
        bands, lane = divmod(GROUP * group - up, s.lanes)
        back = lag - up * (s.row - s.skew) - bands * slack
        if back > steps + slack:
            back, lane = steps + slack, 0
        offsets[index], depth = lane - GROUP * group - back * s.stride, max(depth, back)
    return max(depth, slack) if s.skew else depth


class Wavefront(NamedTuple):
    length: int
    lanes: int
    channels: int
    row: int
    period: int
    skew: int

    @property
    def breadth(self) -> int:
        """The lanes, in whole groups."""
        return max(self.lanes, GROUP)

    @property
    def stride(self) -> int:
        return self.lanes + GROUP * bool(self.skew)

    @property
    def steps(self) -> int:
        return TILE * tiles_for(self, self.length)

    @property
    def fields(self) -> dict[str, Any]:
        """Of the kernels' settings."""
        again = self.lanes - (self.period - self.skew * self.lanes) * self.stride
        return self._asdict() | {"stride": self.stride, "again": again % 2**64}


@inline
def wavefront_of(length: int, lanes: int, channels: int, row: int) -> Wavefront:
    if lanes < GROUP and length > lanes * LONGEST_STRETCH:
        lanes = GROUP
    if 0 < row * lanes <= length:
        period = row + PADDING * channels
        return Wavefront(
            length, lanes, channels, row, period, period // lanes // channels * channels
        )
    # An odd number of tiles, so that the stretches do not crowd into a few sets of the cache.
    stretch = (-(-length // (lanes * channels * TILE)) | 1) * channels * TILE
    return Wavefront(length, lanes, channels, stretch, stretch, 0)


@inline
def tiles_for(front: Wavefront, count: int) -> int:
    """The tiles of steps that it takes to code the first `count` elements."""
    band, lane = divmod(max(count - 1, 0) // front.row, front.lanes)
    return -(-(band * front.period + lane * front.skew + min(front.row, count)) // TILE)


@lru_cache(maxsize=4)
def masks_of(front: Wavefront) -> U64:
    """Two masks of lanes in one word, for each step and group. Frames and chunks share them.

    The low half has the lanes that code an element. The high half has those in the pixel of
    padding just right of a row.
    """
    masks = np.zeros((front.steps + front.channels + 1) * front.breadth // GROUP, np.uint64)
    _mark(settings(**front.fields), masks)
    return masks


@inline
def start_rows(s: Record, rows: I64) -> None:
    """Give `rows`, for each lane, what `move_tiles` keeps of its row."""
    for lane in range(s.lanes):
        rows[3 * lane], rows[3 * lane + 1] = 0, lane * (s.row - s.skew)
        rows[3 * lane + 2] = lane * s.skew


@inline
def _move(
    tiles: Varied, place: int, data: ConstU8, index: int, size: int, mask: int, out: bool
) -> None:
    if out:
        write_elements(data, index, size, mask, load_row(tiles, place))
    else:
        store(tiles, place, read_elements(data, index, size, mask, load_row(tiles, place)))


@inline
def _move_whole(
    step: int,
    rows: I64,
    first: int,
    stop: int,
    tiles: Varied,
    turned: int,
    data: ConstU8,
    size: int,
    out: bool,
) -> int:
    """Move the lanes that stay within their rows. Returns a mask of the others."""
    others = 0
    for lane in range(first, stop):
        if step <= at(rows, 3 * lane) - TILE:
            place, index = turned + TILE * (lane - first), at(rows, 3 * lane + 1) + step
            _move(tiles, place, data, index, size, (1 << TILE) - 1, out)
            # There are more streams than the CPU will follow by itself.
            prefetch(data, (index + 2 * TILE) * size)
        else:
            others |= 1 << (lane - first)
    return others


@inline
def move_tiles(s: Record, step: int, rows: I64, tiles: Varied, data: ConstU8, out: bool) -> None:
    """Read into `tiles` the elements of 16 steps, or write them `out` to `data`.

    `tiles` has a row of lanes for each step, and then room for one tile with a row for each lane.
    For each lane, `rows` has: the step at which its row ends, or 0 if that has not begun; an
    element's index less its step; and the step at which the row begins.
    """
    breadth = max(s.lanes, GROUP)
    turned = TILE * breadth
    for first in range(0, s.lanes, TILE):
        if out:
            transpose(tiles, first, breadth, turned, TILE)
        stop = min(first + TILE, s.lanes)
        if item_size(tiles) == 8 or s.size == 4:
            others = _move_whole(
                step, rows, first, stop, tiles, turned, data, item_size(tiles), out
            )
        elif s.size == 2:
            others = _move_whole(step, rows, first, stop, tiles, turned, data, 2, out)
        else:
            others = _move_whole(step, rows, first, stop, tiles, turned, data, 1, out)
        while others:
            lane = first + trailing_zeros(others)
            origin, begin = at(rows, 3 * lane + 1), at(rows, 3 * lane + 2)
            end = min(begin + s.row, s.length - origin)
            low, high = max(begin - step, 0), min(end - step, TILE)
            if low < high:
                place = turned + TILE * (lane - first)
                _move(tiles, place, data, origin + step, s.size, (1 << high) - (1 << low), out)
            if begin < end <= step + TILE:
                put(rows, 3 * lane + 1, origin + s.lanes * s.row - s.period)
                put(rows, 3 * lane + 2, begin + s.period)
            else:
                put(rows, 3 * lane, end * (begin <= step + TILE))
                others &= others - 1
        if not out:
            transpose(tiles, turned, TILE, first, breadth)
