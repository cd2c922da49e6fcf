"""How far a tensor of floats is from noise, which is all that the float model can see."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twopart.encoder import constants
from twopart.jit.kernel import F64, U64, ConstVaried, kernel_for
from twopart.jit.words import GOLDEN, ZERO, at, i64, item_size, put, u64
from twopart.theory.lengths import entropy_bits

_REPEATED_FLOATS = 0.3
"""With this share repeated among 256 neighbours, floats have been quantised. bfloat16 has 0.1."""
_REPEATED_WIDE = 0.02
"""So have wide floats, if this share of a few thousand repeat."""
_FLOAT_PREDICTION = 0.25
"""The share of a correlation's gain that a predictor gets, on floats that straddle zero."""
_STRIPS, _STRIP = 16, 256
_ASIDE = 5
"""Columns. A float this far beside the one above shares its row's scale, but not its column's."""
_COUNT, _REPEATED, _SIGNS, _SIGNS_ABOVE, _SIZES_ABOVE, _SIZES_ASIDE = range(6)
_ZEROS, _ZERO_EDGES, _SUMS = range(6, 9)


@kernel_for("u2", "u4", "u8")
def _compare(values: ConstVaried, row: int, seen: U64, sums: F64) -> None:
    """Compare strips of `values` with the float before and a `row` up, and add to `sums`.

    Zeros are only counted. `seen` is an empty hash table.
    """
    sign, first = 8 * item_size(values) - 1, row + _ASIDE
    spacing, mask = max((len(values) - first) // _STRIPS, _STRIP), ~(u64(1) << sign)
    for start in range(first, len(values), spacing):
        for place in range(start, min(start + _STRIP, len(values))):
            value, above = u64(at(values, place)), u64(at(values, place - row))
            aside = u64(at(values, place - first))
            sums[_ZERO_EDGES] += (value == ZERO) != (at(values, place - 1) == 0)
            if value == ZERO:
                sums[_ZEROS] += 1
                continue
            # Only a repeat within the strip counts, since 16 bits soon repeat by chance.
            key = value ^ (u64(start) * GOLDEN)
            slot = i64((key * GOLDEN) >> 40) & (len(seen) - 1)
            sums[_COUNT] += 1
            sums[_REPEATED] += at(seen, slot) == key
            put(seen, slot, key)
            sums[_SIGNS] += i64((value ^ u64(at(values, place - 1))) >> sign)
            sums[_SIGNS_ABOVE] += i64((value ^ above) >> sign)
            sums[_SIZES_ABOVE] += abs(i64(value & mask) - i64(above & mask)) * (above != ZERO)
            sums[_SIZES_ASIDE] += abs(i64(value & mask) - i64(aside & mask)) * (aside != ZERO)


def _has_a_palette(values: NDArray[Any]) -> bool:
    """Whether wide floats repeat, other than for having only as many bits as narrow ones."""
    if values.itemsize == 2 or len(values) < _STRIPS * _STRIP:
        return False
    some = np.sort(values[:: len(values) // (_STRIPS * _STRIP)])
    repeats = np.count_nonzero((some[1:] == some[:-1]) & (some[1:] & 0xFFF != 0))
    return bool(repeats > _REPEATED_WIDE * len(some))


def structure(values: NDArray[Any], row: int) -> float:
    """About the share of their bits that another model may save, up to 1. `row` is 2 or more."""
    sums = np.zeros(_SUMS)
    _compare(values, row if 2 * row < len(values) else 2, np.zeros(4 * _STRIP, np.uint64), sums)
    count, repeated, *unlike_signs, above, aside, zeros, edges = sums.tolist()
    if not count or repeated > _REPEATED_FLOATS * count or _has_a_palette(values):
        return 1.0
    chance = 2 / math.sqrt(count)
    # Sheppard's formula gives the correlation of Gaussians from how often their signs differ.
    angle = math.pi * max(max(abs(own / count - 0.5) for own in unlike_signs) - chance / 2, 0)
    predicted = -math.log2(math.cos(angle))
    # Floats that are correlated are alike in size for that reason too.
    by_column = max(1 - above / (aside + 1) - chance - predicted, 0)
    total = int(count + zeros)
    by_runs = max(entropy_bits(int(zeros), total) - entropy_bits(int(edges), total), 0) / count
    saved = _FLOAT_PREDICTION * predicted + by_column + by_runs
    return min(saved / (8 * values.itemsize), 1.0)


def exponent_bits(values: NDArray[Any]) -> int:
    """The exponent's width, for floats given as integers. 16-bit ones are told by their steps.

    Sizes of noise differ by an octave or two, which is 2⁷ steps of a bfloat16 and 2¹⁰ of a float16.
    """
    if values.itemsize > 2:
        return int(np.finfo(f"f{values.itemsize}").nexp)
    sizes = values[:: len(values) // constants.GRID_SAMPLE | 1] & 0x7FFF
    steps = np.abs(np.diff(sizes[sizes > 0].astype(int)))
    return 5 if np.count_nonzero(steps > 640) > len(steps) / 2 else 8
