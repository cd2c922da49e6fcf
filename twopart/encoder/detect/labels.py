"""Finds label maps and volumes: elements that seldom differ from their neighbours on two axes.

Nearly all that such data tells is at its *changes*, where an element differs from the one before.
A boundary goes on in the next row and the next slice, so the same change comes again at those lags.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twopart.encoder import constants
from twopart.encoder.detect.layouts import covers, past_headers, top_aligned
from twopart.encoder.detect.strips import strips_of
from twopart.encoder.hints.hint import Hint
from twopart.encoder.layout import Geometry, Layout
from twopart.encoder.price import MATERIAL
from twopart.jit.kernel import F64, I64, U16, ConstU8, kernel
from twopart.jit.vectors import load
from twopart.jit.words import at, put, trailing_zeros
from twopart.stream import Element

_FEWEST_LABEL_BYTES = 1024
"""In less, the boundary model cannot repay its nine trees."""
_MOST_CRACKS = 0.5
"""For each voxel. With more, regions are a few voxels each, and trees are smaller and quicker."""
_CHANGES = 256
"""Changes from which rows and slices are found. They show a lag at which 5% come again."""
_LONE_RUNS = 0.55
"""With this share of runs of one element, data is packed bits or numbers under a mask. Labels
with thin lines between them come to a half."""
_CONTINUED = 0.12
"""The least share of the changes that come again in the next row. Most slant away."""
_LONGEST_LABEL_ROW = 1 << 14
_TALLEST_SLICE = 1 << 12
"""The most that are sought without a hint, in elements and in rows. The time grows with them."""
_DIVISOR_BIAS = 0.3
"""How many more matches a lag is credited with, if the data is a whole number of it."""
_FIRST_AXIS_BIAS = 1.15
"""Slices on the first axis may have this many times the cracks, as they need no transposing."""
_CONTOUR_START = 12
"""Starting a contour costs as much as this many moves, which tells against thin slices."""
_TOGETHER = 0.5
"""One byte of a label takes part in more of its changes than this. With fewer, it is several."""
_SIZES = (1, 2, 3, 4, 8)
_CYCLE = math.lcm(*_SIZES)
"""Bytes this far apart have the same place in their elements, whatever the size."""
_GROUP = 8
"""Changes that are taken one after another, to show the runs between them."""
_ASIDE = 4
"""Boundaries slant, so the lags this near to a row or a slice have many matches too."""
_SEAM_COLUMNS = 16


@kernel
def _find_changes(data: ConstU8, lag: int, spacing: int, places: I64) -> int:
    """List in `places` bytes of `data` that differ from the one `lag` before, at most one a `lag`.

    Only the first `_GROUP` in each `spacing` bytes are taken. Returns how many there are.
    """
    count = 0
    for first in range(2 * _CYCLE, len(data), spacing):
        place, stop = first, min(first + spacing, len(data) - 2 * 64)
        most = min(count + _GROUP, len(places))
        while place < stop and count < most:
            unlike = load(data, place) != load(data, place - lag)
            place += trailing_zeros(unlike)
            if unlike:
                put(places, count, place)
                count, place = count + 1, place + lag
    return count


@kernel
def _count_matches(data: ConstU8, size: int, places: I64, step: int, counts: U16) -> None:
    """Add to `counts` how many of the changes at `places` come again, at each multiple of `step`.

    A change is a byte of `data`, and the one `size` before it.
    """
    for place in places:
        now, before = at(data, place), at(data, place - size)
        reach = min(len(counts), (len(data) - 1 - place) // step + 1)
        if step == 1:  # On its own, this loop is vectorised.
            for lag in range(reach):
                same = (at(data, place + lag) == now) & (at(data, place + lag - size) == before)
                put(counts, lag, at(counts, lag) + same)
        else:
            for lag in range(reach):
                later = place + lag * step
                same = (at(data, later) == now) & (at(data, later - size) == before)
                put(counts, lag, at(counts, lag) + same)


def _changes(data: ConstU8, lag: int, count: int) -> I64:
    places = np.empty(count, np.int64)
    return places[: _find_changes(data, lag, len(data) * _GROUP // count + 64, places)]


def _matches(data: ConstU8, size: int, places: I64, step: int, reach: int) -> F64:
    """The share of the changes that come again, by lag."""
    counts = np.zeros(reach, np.uint16)
    _count_matches(data, size, places, step, counts)
    return counts[:: size if step == 1 else 1] / len(places)


def _unlike(strips: NDArray[Any]) -> list[int]:
    """For each size, the bytes that differ from those an element before."""
    later = strips[:, 8:]
    return [int(np.count_nonzero(later != strips[:, 8 - size : -size])) for size in _SIZES]


def _has_runs(places: I64, size: int) -> bool:
    """Whether changes are enough to go by, and have runs of several elements between them."""
    lone = np.count_nonzero(2 * np.diff(places) < 3 * size)
    return bool(lone < _LONE_RUNS * (len(places) - _GROUP))


def _is_one_label(data: ConstU8, size: int, places: I64) -> bool:
    """Whether an element's bytes change together, and are not several maps interleaved."""
    near = places[:, None] // size * size + np.arange(size)
    changed = data[near] != data[near - size]
    return bool(changed.sum(axis=0).max() > _TOGETHER * len(places))


def _peak(shares: F64, first: int, total: int) -> int:
    """The best of some lags from `first` on. One that divides the `total` is likelier."""
    divides = total % np.arange(first, first + len(shares)) == 0
    return first + int((shares * (1 + _DIVISOR_BIAS * divides)).argmax())


def _row(data: ConstU8, size: int, places: I64) -> int:
    """In elements; 0 if there is none."""
    reach = min(len(data) // constants.FEWEST_ROWS, size * _LONGEST_LABEL_ROW)
    shares = _matches(data, size, places, 1, reach)
    shares[0] = 0
    if shares.max() < _CONTINUED + 2 * shares.mean():
        return 0
    # A slice may be within reach too, and have more matches than the row. Within the first few
    # elements they show a pixel's channels, or a record's fields.
    first = int(np.argmax(2 * shares > shares.max() + shares.mean()))
    return _peak(shares[first:][:_ASIDE], first, len(data) // size) if first > 2 * _ASIDE else 0


def _height(data: ConstU8, size: int, places: I64, row: int) -> int:
    """The rows in a slice, at which matches come back after they have faded; or 0."""
    step, rows = row * size, len(data) // (row * size)
    shares = _matches(data, size, places, step, min(rows // 2, _TALLEST_SLICE) + _ASIDE)
    rises = shares - np.minimum.accumulate(shares)
    if rises.max() < constants.SIGNIFICANT * math.sqrt((shares.mean() + 0.005) / len(places)):
        return 0
    first = max(int(np.argmax(rises > constants.NEAR_EQUAL * rises.max())) - _ASIDE, 2)
    places = _changes(data, size, constants.GROWTH**2 * _CHANGES)
    shares = _matches(data, size, places, step, first + 4 * _ASIDE)[first:]
    # Shapes drift from slice to slice, but the seam between two slices recurs exactly.
    columns = data[: rows * step].reshape(rows, row, size)[:, :: row // _SEAM_COLUMNS + 1]
    seams = np.flatnonzero((columns[1:] != columns[:-1]).any(axis=2).mean(axis=1) > 0.5)
    recur = np.isin(seams[:, None] + np.arange(first, first + len(shares)), seams).sum(axis=0)
    return _peak(shares * (1 + recur / (len(seams) + 1)), first, rows)


def _reading(strips: NDArray[Any], size: int) -> tuple[Element, int]:
    """(element, head). The right head has the fewest changes, and the right order small labels."""
    found: list[tuple[int, int, int, Element, int]] = []
    for head in range(size):
        for element in (Element(8 * size, size > 1), Element(8 * size)):
            values = top_aligned(strips[:, head : head - _CYCLE], element) >> (64 - element.width)
            changes = int(np.count_nonzero(values[:, 1:] != values[:, :-1]))
            found.append(
                (changes, np.frexp(values.max(axis=1))[1].sum(), len(found), element, head)
            )
    *_, element, head = min(found)
    return element, head


def _detected(data: ConstU8, first: int) -> Iterator[Layout]:
    strips = strips_of(data)
    if min(_unlike(strips)) > _MOST_CRACKS / 2 * strips.size:
        return
    places = _changes(data, _CYCLE, _CHANGES) // _CYCLE * _CYCLE
    strips = data[places[::2, None] + np.arange(-2 * _CYCLE, 3 * _CYCLE)]
    size = _SIZES[int(np.argmin(_unlike(strips)))]
    places = _changes(data, size, _CHANGES)
    if not (_has_runs(places, size) and _is_one_label(data, size, places)):
        return
    if row := _row(data, size, places):
        height, (element, head) = _height(data, size, places, row), _reading(strips, size)
        yield Layout(element, Geometry(1, row, (row * height,) if height else ()), first + head)


def _hinted(hint: Hint, data: ConstU8, first: int) -> Iterator[Layout]:
    if not hint.element or hint.element.width < 8 or not hint.strides:
        return
    element, strides = hint.element, hint.strides
    pixel = element.size * strides[0]
    if strides[1:] and pixel in _SIZES:  # Its colour may be its label.
        data = data[(hint.first - first) % pixel :]
        if _is_one_label(data, pixel, _changes(data, pixel, _CHANGES)):
            element = Element(8 * pixel, True)
            strides = tuple(own // strides[0] for own in strides[1:])
    start = first + (hint.first - first) % element.size
    yield Layout(element, Geometry(1, strides[0], strides[1:2]), start, hint.kind)


def volume_of(voxels: NDArray[Any], geometry: Geometry) -> NDArray[Any]:
    """The whole slices at the start of `voxels`. With fewer than two, its rows are one slice."""
    _, row, lags, _ = geometry
    area = lags[0] if lags and 2 * lags[0] <= len(voxels) else len(voxels) // row * row
    shape = len(voxels) // max(area, 1), area // row, row
    return voxels[: math.prod(shape)].reshape(shape)


def voxels_of(data: ConstU8, start: int, layout: Layout) -> NDArray[Any]:
    """The volume in the bytes at `start` in a file, with a dtype that serves to compare voxels."""
    size, data = layout.element.size, data[layout.head(start) :]
    voxels = data[: len(data) // size * size].view("V3" if size == 3 else f"u{size}")
    return volume_of(voxels, layout.geometry)


def change_shares(volume: NDArray[Any]) -> F64:
    """On each axis, about the share of the voxels that differ from the one before."""
    depth, height, width = volume.shape
    if min(height, width) < 2:
        return np.ones(3)
    rows, step = volume.reshape(-1, width), math.isqrt(volume.size // constants.BLOCK_BYTES) + 1
    while math.gcd(step, height) > 1:
        step += 1
    back = height if depth > 1 else 1
    some = rows[back::step]
    across, down = some[:, 1:] != some[:, :-1], some != rows[back - 1 : -1 : step]
    counts = map(np.count_nonzero, (some != rows[:-back:step], down, across))
    shares: F64 = np.fromiter(counts, float) / some.size
    shares[0] = shares[0] if depth > 1 else 1
    return shares


def slice_axis(shares: F64, shape: tuple[int, ...]) -> int:
    """The axis to slice across that leaves the fewest cracks and contours in a slice."""
    per_crack = 1 + _CONTOUR_START / np.maximum(shape, 1)
    planes = (1, 2), (0, 2), (0, 1)
    costs = np.array([shares[a] * per_crack[b] + shares[b] * per_crack[a] for a, b in planes])
    return int((costs / (_FIRST_AXIS_BIAS, 1, 1)).argmin()) if shape[0] > 1 else 0


def has_few_cracks(shares: F64) -> bool:
    return bool(shares.sum() - shares.max() <= _MOST_CRACKS)


def rows_line_up(shares: F64) -> bool:
    """A row of the wrong length shows as far more changes on both other axes than across."""
    return bool(shares[:2].min() <= constants.GROWTH * shares[2] + MATERIAL)


def label_layout(data: ConstU8, start: int, hints: Sequence[Hint]) -> Layout | None:
    """For the bytes at `start` in a file, if they may be labels. Its only lag is a slice."""
    first = past_headers(start, hints)
    own, doubted = data[first - start :], None
    if len(own) < _FEWEST_LABEL_BYTES:
        return None
    hinted = (_hinted(hint, own, first) for hint in reversed(hints))
    for layout in chain(*hinted, _detected(own, first)):
        volume, size = voxels_of(data, start, layout), layout.element.size
        shares = change_shares(volume)
        if not has_few_cracks(shares) or (doubted and covers(doubted, layout)):
            continue
        is_turned = slice_axis(shares, volume.shape) == 2
        if is_turned or _has_runs(_changes(own, size, _CHANGES), size):
            if rows_line_up(shares):
                return layout
            doubted = doubted or layout
    return doubted
