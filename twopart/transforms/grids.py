"""The three maps from an index to an element that a lattice may use, in integers alone.

A grid is a few 64-bit words. The kernels take a list of them, each with the place where it ends.
"""

from enum import IntEnum
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twopart.jit.kernel import I64, U64, ConstVaried, Varied, Word, inline, kernel_for
from twopart.jit.words import (
    ONE,
    ZERO,
    at,
    choose,
    funnel,
    i64,
    item_size,
    leading_zeros,
    put,
    trailing_zeros,
    u64,
)

Grid = tuple[int, ...]
_Wide = tuple[Word, Word]
"""128 bits, the low half first."""
EXPONENT_BIAS = 2048


class Kind(IntEnum):
    INTEGERS = 0
    """offset + k · step. Its words are the step and the offset."""
    SCALED = 1
    """The float nearest (k · A + B) · 2^E. Its words are E + 2048, and A and B, low half first."""
    NARROW = 2
    """The float that has the value of the narrower float whose bits are k. It has no words."""

    @property
    def words(self) -> int:
        return (2, 5, 0)[self]

    def allows(self, index_width: int, element_width: int) -> bool:
        if self == Kind.NARROW:
            return 16 <= index_width < element_width
        return index_width <= element_width and (self == Kind.INTEGERS or element_width >= 32)


def scaled_grid(scale: Fraction, offset: Fraction, reach: int) -> Grid:
    """As exact as 128 bits allow, for indices within ±`reach`."""
    largest = scale * reach + abs(offset)
    exponent = largest.numerator.bit_length() - largest.denominator.bit_length() - 125
    a, b = (round(own / Fraction(2) ** exponent) for own in (scale, offset))
    zeros = ((a | b) & -(a | b)).bit_length() - 1
    a, b = a >> zeros, (b >> zeros) % 2**128
    return exponent + zeros + EXPONENT_BIAS, a % 2**64, a >> 64, b % 2**64, b >> 64


def scale_of(grid: Grid) -> Fraction:
    return (grid[1] + (grid[2] << 64)) * Fraction(2) ** (grid[0] - EXPONENT_BIAS)


@inline
def float_fields(size: int) -> tuple[int, int]:
    """The bits of an IEEE float's fraction, and its exponent's bias."""
    return (52, 1023) if size == 8 else (23, 127) if size == 4 else (10, 15)


@inline
def _multiply_add(half: Word, a: _Wide, b: _Wide) -> _Wide:
    """The low 32 bits of `half`, times a, plus b: by half-word products, as vector units have."""
    times = u64(np.uint32(half))
    lowest = times * u64(np.uint32(a[0])) + u64(np.uint32(b[0]))
    middle = times * (a[0] >> 32) + (b[0] >> 32) + (lowest >> 32)
    return (middle << 32) | u64(np.uint32(lowest)), times * a[1] + b[1] + (middle >> 32)


@inline
def _rounded(number: _Wide, exponent: Word, size: int) -> Word:
    """To nearest, ties to even. An exponent that is out of range wraps round."""
    low, high = number
    sign = u64(i64(high) >> 63)
    low, high = (low ^ sign) - sign, (high ^ sign) + (sign & u64(low == ZERO))
    top, rest = choose(high != ZERO, high, low), choose(high != ZERO, low, ZERO)
    zeros, (fraction, bias) = leading_zeros(top | ONE), float_fields(size)
    digits = funnel(top, rest, zeros) | u64((rest << zeros) != ZERO)
    kept, dropped = digits >> (63 - fraction), digits << (fraction + 1)
    kept += u64((dropped | (kept & ONE)) > u64(1 << 63))
    power = i64(exponent) - EXPONENT_BIAS + 63 + 64 * (high != ZERO) - zeros + bias
    return choose(
        top != ZERO, ((u64(power - 1) << fraction) + kept) ^ (sign << (8 * size - 1)), ZERO
    )


@inline
def _widened(bits: Word, narrow: int, size: int) -> Word:
    (few, small), (fraction, bias) = float_fields(narrow), float_fields(size)
    magnitude = bits & ((ONE << (8 * narrow - 1)) - ONE)
    # A subnormal number becomes a normal one, and an infinity or NaN keeps the top exponent.
    zeros = max(leading_zeros(magnitude | ONE) - (63 - few), 0)
    raised = (bias - small) * (2 if i64(magnitude >> few) > 2 * small else 1) - zeros
    wide = (magnitude << (fraction - few + zeros)) + (u64(raised) << fraction)
    return (wide if magnitude else ZERO) | (((bits >> (8 * narrow - 1)) & ONE) << (8 * size - 1))


def _variants(kind: Kind, form: str) -> list[str]:
    """Every lattice of this kind that the format allows, whether or not the search makes it."""
    return [
        form.format(sign=sign, index=index, element=element)
        for sign, index, element in product("iu", (1, 2, 4, 8), (1, 2, 4, 8))
        if kind.allows(8 * index, 8 * element)
    ]


@inline
def _is_fill(indices: ConstVaried, index: int) -> bool:
    """Whether `index` is the one furthest from zero, which stands for the fill value."""
    known = np.iinfo(indices.dtype)
    return index == (i64(known.min) if known.min else i64(known.max))


@kernel_for(*_variants(Kind.INTEGERS, "{sign}{index} u{element}"))
def _integers(
    indices: ConstVaried, ends: I64, grids: U64, has_fill: bool, fill: Word, out: Varied
) -> None:
    """Fill `out` from `indices`, under `grids` with these `ends`.

    If it `has_fill`, the index furthest from zero stands for `fill`.
    """
    for piece in range(len(ends)):
        step, offset = grids[2 * piece], grids[2 * piece + 1]
        for place in range(ends[piece - 1] if piece else 0, ends[piece]):
            index = i64(at(indices, place))
            put(
                out,
                place,
                fill if has_fill & _is_fill(indices, index) else offset + u64(index) * step,
            )


@kernel_for(*_variants(Kind.SCALED, "{sign}{index} u{element}"))
def _floats(
    indices: ConstVaried, ends: I64, grids: U64, has_fill: bool, fill: Word, out: Varied
) -> None:
    """Fill `out` from `indices`, under `grids` with these `ends`.

    If it `has_fill`, the index furthest from zero stands for `fill`.
    """
    is_wide = item_size(indices) == 8
    for piece in range(len(ends)):
        own = grids[5 * piece :]
        exponent, a, b = own[0], (own[1], own[2]), (own[3], own[4])
        raised = a[0] << 32, funnel(a[1], a[0], 32)
        # Read as unsigned, a negative index is too large by 2³², or by 2⁶⁴ if it is wide.
        excess = (ZERO, a[0]) if is_wide else raised
        less = b[0] - excess[0], b[1] - excess[1] - u64(b[0] < excess[0])
        for place in range(ends[piece - 1] if piece else 0, ends[piece]):
            index = i64(at(indices, place))
            number = choose(index < 0, less[0], b[0]), choose(index < 0, less[1], b[1])
            number = _multiply_add(u64(index), a, number)
            number = _multiply_add(u64(index) >> 32, raised, number) if is_wide else number
            bits = _rounded(number, exponent, item_size(out))
            put(out, place, choose(has_fill & _is_fill(indices, index), fill, bits))


@kernel_for(*_variants(Kind.NARROW, "{sign}{index} u{element}"))
def _widen(indices: ConstVaried, has_fill: bool, fill: Word, out: Varied) -> None:
    """Fill `out` from `indices`.

    If it `has_fill`, the index furthest from zero stands for `fill`.
    """
    for place in range(len(out)):
        index = i64(at(indices, place))
        put(
            out,
            place,
            fill
            if has_fill & _is_fill(indices, index)
            else _widened(u64(index), item_size(indices), item_size(out)),
        )


def elements(
    kind: Kind, indices: NDArray[Any], ends: I64, grids: U64, fill: int | None, out: NDArray[Any]
) -> None:
    """`out` is unsigned, and both arrays have this machine's byte order."""
    rest = fill is not None, u64(fill or 0), out
    if kind == Kind.NARROW:
        _widen(indices, *rest)
    else:
        (_floats if kind else _integers)(indices, ends, grids.ravel(), *rest)


@kernel_for(*_variants(Kind.INTEGERS, "{sign}{element} {sign}{index}"))
def _divide(values: ConstVaried, ends: I64, grids: U64, out: Varied) -> None:
    """Give `out` the index of each of `values` that is on one of `grids`, with these `ends`.

    An exact quotient is a product with the divisor's inverse modulo 2⁶⁴, found by Newton's method.
    """
    for piece in range(len(ends)):
        zeros, offset = trailing_zeros(grids[2 * piece]), grids[2 * piece + 1]
        odd = inverse = grids[2 * piece] >> zeros
        for _ in range(5):
            inverse *= u64(2) - odd * inverse
        for place in range(ends[piece - 1] if piece else 0, ends[piece]):
            put(out, place, u64(i64(u64(i64(at(values, place))) - offset) >> zeros) * inverse)


@kernel_for(*_variants(Kind.SCALED, "f{element} {sign}{index}"))
def _nearest(values: ConstVaried, ends: I64, grids: U64, out: Varied) -> None:
    """Give `out` the index nearest each of the float `values`, under `grids` with these `ends`."""
    for piece in range(len(ends)):
        own = grids[5 * piece :]
        unit = 2.0 ** float(i64(own[0]) - EXPONENT_BIAS)
        scale = (float(own[1]) + float(own[2]) * 2.0**64) * unit
        offset = (float(i64(own[3])) + float(i64(own[4]) + (i64(own[3]) < 0)) * 2.0**64) * unit
        for place in range(ends[piece - 1] if piece else 0, ends[piece]):
            index = np.rint((at(values, place) - offset) * (1 / scale))
            put(out, place, i64(index if abs(index) < 2.0**62 else 0.0))


def indices(kind: Kind, values: NDArray[Any], ends: I64, grids: U64, out: NDArray[Any]) -> None:
    """The encoder's side, which may use floats. A value that is on no grid gets any index."""
    if kind == Kind.INTEGERS:
        _divide(values.view(f"{out.dtype.kind}{values.itemsize}"), ends, grids.ravel(), out)
    elif kind == Kind.SCALED:
        _nearest(values.view(f"f{values.itemsize}"), ends, grids.ravel(), out)
    else:
        with np.errstate(all="ignore"):
            out.view(f"f{out.itemsize}")[:] = values.view(f"f{values.itemsize}")
