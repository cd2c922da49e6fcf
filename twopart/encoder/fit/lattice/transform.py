"""Fits a lattice: one grid for a whole stream if it can, and else a grid for each stretch."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from twopart.encoder import constants
from twopart.encoder.fit.lattice.floats import narrow_lattice, scaled_lattice
from twopart.encoder.fit.lattice.integers import integer_lattice
from twopart.encoder.fit.numeric.reading import reading_of
from twopart.encoder.fit.numeric.strips import ordinal
from twopart.encoder.plan import ChooseSide, Step, Trial, applied
from twopart.encoder.price import NS_A_LOOK_UP, NS_A_NUMBER, Cost
from twopart.jit.kernel import ConstVaried, Varied, kernel_for
from twopart.jit.words import at, choose, item_size, u64
from twopart.stream import Order, Stream
from twopart.transforms.grids import Kind, scale_of
from twopart.transforms.lattice import MAX_CHANGES, Lattice, Listed, Side

_FAR_OFF_THE_GRID = 1024
"""Times the sample's range: values further out are exceptions, so that indices stay narrow."""
_SHORTEST_GRID = 512
"""Elements. A grid that holds for fewer does not repay its step and offset."""

_Finder = Callable[[NDArray[Any], Any, int | None], Lattice | None]
"""Takes a sample, a function that gives the bounds of all the data, and the fill value."""
_ORDERS = {"u": Order.UNSIGNED, "i": Order.SIGNED, "f": Order.FLOAT}
_BURST = 8
"""A grid has ended where this many of twice as many elements are off it."""


@kernel_for("u2", "u4", "u8")
def _widen(values: ConstVaried, order: int, limits: Varied, found: Varied) -> None:
    """Widen the two bounds in `found` to those of `values` that lie strictly within `limits`.

    Both are ordinals under this `order`.
    """
    least, most, low, high, inner = found[0], found[1], limits[0], limits[1], found[0]
    for place in range(len(values)):
        # Elements of their own width are compared more at a time than words are.
        value = values.dtype.type(ordinal(u64(at(values, place)), order, 8 * item_size(values)))
        value = choose((low < value) & (value < high), value, inner)
        least, most = min(least, value), max(most, value)
    found[0], found[1] = least, most


def bounds(values: NDArray[Any], fill: int | None, sample: NDArray[Any]) -> NDArray[Any]:
    """The least and greatest of `values` in the sample's dtype, but for fill and outliers."""
    order, width = _ORDERS[sample.dtype.kind], 8 * values.itemsize
    low, high = np.sort(sample)[[len(sample) // 16, -1 - len(sample) // 16]].tolist()
    reach = _FAR_OFF_THE_GRID * ((high - low) or abs(high) + 1)
    known: Any = (np.finfo if order == Order.FLOAT else np.iinfo)(sample.dtype)
    limits = max(low - reach, type(low)(known.min)), min(high + reach, type(low)(known.max))
    stored = np.array([low, high, *limits], sample.dtype).view(values.dtype).astype(np.uint64)
    ordinals = order.ordinals(np.append(stored, np.uint64(fill or 0)), width)
    found, within, hole = ordinals[:2], ordinals[2:4], ordinals[4]
    if fill is not None and not found[0] <= hole <= found[1]:
        within[int(hole > found[1])] = hole.clip(*within)
    _widen(values, order, within.astype(values.dtype), found := found.astype(values.dtype))
    return order.stored(found.astype(np.uint64), width).astype(values.dtype).view(sample.dtype)


def _found(find: _Finder, values: NDArray[Any], fill: int | None) -> Lattice | None:
    sample = values[:: (len(values) // constants.GRID_SAMPLE) | 1]
    sample = sample.copy() if fill is None else sample[sample != values.dtype.type(fill)]
    with np.errstate(all="ignore"):
        return find(sample, partial(bounds, values, fill), fill) if len(sample) else None


def _extent(lattice: Lattice, values: NDArray[Any], guess: int) -> int:
    """How many of the first `values` keep to the grid."""
    done = 0
    while done < len(values):
        some = values[done : done + guess + 4 * _BURST]
        wrong = lattice.misses(some)
        if len(bursts := np.flatnonzero(wrong[_BURST:] - wrong[:-_BURST] < 2 * _BURST)):
            return done + int(wrong[bursts[0]])
        done, guess = done + guess, 2 * guess
    return len(values)


def _changes(find: _Finder, first: Lattice, stream: Stream, _: Trial) -> Side:
    """Empty unless every stretch has a grid, and they are not too short."""
    values = stream.native().ravel()
    places, words, shortest = [0], list[int](), _SHORTEST_GRID
    lattice, length = first, 4 * shortest
    while True:
        length = _extent(lattice, values[places[-1] :], length)
        if (place := places[-1] + length) >= len(values) - 2 * _BURST:
            break
        if len(places) > min(constants.GROWTH + place // (2 * shortest), MAX_CHANGES):
            return Side()
        # A grid is sought a little further on, in case this is a header or the seam of an excerpt.
        later = values[place + 2 * _BURST :][:shortest]
        if not (found := _found(find, later, first.fill)) or (len(places) > 1 and not length):
            return Side()
        lattice, length = replace(first, grid=found.grid), max(length, shortest)
        places.append(place)
        words += found.grid
    return Side(Listed(np.array(places[1:], np.int64), np.array(words, np.uint64)))


def _bits_saved(lattice: Lattice, values: NDArray[Any]) -> float:
    """On each element, by leaving out what lies between the grid's points."""
    if lattice.kind == Kind.INTEGERS:
        return math.log2(lattice.grid[0])
    floats = np.finfo(f"f{values.itemsize}")
    if lattice.kind == Kind.NARROW:
        # One bit is a bonus: the indices are still floats, so a grid or fixed point may follow.
        return float(1 + floats.nmant - np.finfo(f"f{lattice.width // 8}").nmant)
    sizes = np.abs(values[:: len(values) // 64 + 1].view(floats.dtype))
    exponents = np.frexp(sizes[(sizes > 0) & (sizes < 1e30)])[1]
    exponent = float(exponents.sum()) / max(len(exponents), 1)
    return math.log2(scale_of(lattice.grid)) + floats.nmant + 1 - exponent


def _step(lattice: Lattice, stream: Stream, trial: Trial, choose_side: ChooseSide) -> Step | None:
    """Apply the lattice. Of its side information, only the exceptions are scaled with the data."""
    step = applied(lattice, NS_A_LOOK_UP, stream, trial, choose_side)
    if not (step and step.side and (count := len(step.side.exceptions.places))):
        return step
    word_bits = float(np.log2(step.side.exceptions.words + 1.0).mean())
    each = math.log2(math.e * stream.length / count) + word_bits
    more = Cost(each * count * (trial.scale - 1), 2 * NS_A_NUMBER * count * trial.scale)
    return step._replace(cost=step.cost + more)


def fit_lattice(stream: Stream, trial: Trial) -> Step | None:
    """The grid that leaves out the most bits, or if that fits badly a grid for each stretch."""
    if stream.element.width < 16 or not stream.length:
        return None
    reading, finders = reading_of(stream, trial), list[_Finder]()
    if stream.element.width >= 32 and trial.layout.kind not in ("i", "u"):
        finders += scaled_lattice, narrow_lattice
    if reading.may_have_a_step:
        finders.insert(bool(finders), integer_lattice)
    if not finders:
        return None
    values, fill = stream.native().ravel(), reading.fill
    steps: list[Step | None] = []
    if found := [own for find in finders if (own := _found(find, values, fill))]:
        side = None if trial.for_records else Side()
        best = max(found, key=partial(_bits_saved, values=values))
        steps.append(_step(best, stream, trial, lambda *_: side))

    def side_bits(step: Step) -> float:
        return step.cost.bits / (len(values) * trial.scale)

    fits_well = any(own and side_bits(own) < constants.GAP_BITS for own in steps)
    if not (trial.for_records or fits_well):
        for find in (find for find in finders if find is not narrow_lattice):
            if lattice := _found(find, values[:_SHORTEST_GRID], fill):
                first = replace(lattice, signed=True, width=min(32, stream.element.width))
                steps.append(_step(first, stream, trial, partial(_changes, find, first)))
                break
    return max(
        filter(None, steps),
        key=lambda own: _bits_saved(cast(Lattice, own.transform), values) - side_bits(own),
        default=None,
    )
