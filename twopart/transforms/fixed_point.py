"""Splits each float into a fixed-point number and the bits too small for it, as WavPack does.

A float's bits follow its logarithm, so a smooth field that crosses zero is not smooth in them. In
fixed point it is. The unit is the last place of the largest floats, so those leave nothing over.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.errors import CorruptDataError
from twopart.immutable import value_type
from twopart.jit.kernel import (
    U8,
    ConstU8,
    ConstVaried,
    Varied,
    Word,
    inline,
    kernel_for,
)
from twopart.jit.words import (
    ONE,
    ZERO,
    at,
    i64,
    item_size,
    leading_zeros,
    load_word,
    put,
    store_word,
    u64,
)
from twopart.stream import BYTE, Element, Stream
from twopart.transforms.base import Transform, require_input
from twopart.transforms.grids import float_fields

_WHOLE = -1
"""Marks a float that is tiny, huge or a NaN. All of its bits go with those left over."""
_SPARE = 8
"""Zero bytes after the bits left over, so that any of them can be read with a whole word."""


@inline
def _append(rest: U8, position: int, pending: Word, bits: Word, count: int) -> tuple[int, Word]:
    """Up to 56 bits, lowest first. `pending` is the byte that `position` is in."""
    pending |= bits << (position & 7)
    store_word(rest, position >> 3, pending)
    return position + count, pending >> (((position & 7) + count) & 56)


@kernel_for("u4 i4", "u8 i8")
def _split(
    values: ConstVaried, top: int, has_fill: bool, fill: Word, numbers: Varied, rest: U8
) -> int:
    """Give `numbers` the `values` in fixed point, and `rest` what is left. Returns its bits.

    `top` is the greatest exponent field that fixed point holds. If it `has_fill`, `fill` becomes
    the most negative number.
    """
    fraction, width, position, pending = (
        float_fields(item_size(values))[0],
        8 * item_size(values),
        0,
        ZERO,
    )
    for place in range(len(values)):
        bits = u64(at(values, place))
        exponent, sign = (
            i64(bits << (65 - width) >> (65 - width + fraction)),
            -i64(bits >> (width - 1)),
        )
        digits, below = (bits & ((ONE << fraction) - ONE)) | (ONE << fraction), top - exponent
        if has_fill and bits == fill:
            put(numbers, place, -1 << (width - 1))
        elif 0 <= below <= fraction and exponent:
            put(numbers, place, i64(digits >> below) ^ sign)
            position, pending = _append(
                rest, position, pending, digits & ((ONE << below) - ONE), below
            )
        else:
            put(numbers, place, _WHOLE if bits else 0)
            for shift in range(0, width if bits else 0, 32):
                position, pending = _append(
                    rest, position, pending, u64(np.uint32(bits >> shift)), 32
                )
    store_word(rest, (position + 7) >> 3, ZERO)
    return position


@inline
def _peek(rest: ConstU8, position: int) -> Word:
    return load_word(rest, min(position >> 3, len(rest) - _SPARE)) >> (position & 7)


@kernel_for("i4 u4", "i8 u8")
def _join(numbers: ConstVaried, top: int, fill: Word, rest: ConstU8, out: Varied) -> int:
    """Fill `out` from `numbers` and `rest`, with `top` as for `_split`. Returns the bits read.

    Any number that is too large for a float's digits stands for `fill`.
    """
    fraction, width, position = float_fields(item_size(out))[0], 8 * item_size(out), 0
    for place in range(len(out)):
        number = i64(at(numbers, place))
        digits = u64(number ^ (number >> 63))
        below = leading_zeros(digits) - (63 - fraction)
        if u64(below) <= u64(fraction):
            bits = (digits << below) | (_peek(rest, position) & ((ONE << below) - ONE))
            bits += (u64(top - below - 1) << fraction) + (u64(number >> 63) << (width - 1))
            position += below
        elif number == _WHOLE:
            bits = u64(np.uint32(_peek(rest, position))) | (_peek(rest, position + 32) << 32)
            position += width
        else:
            bits = fill if number else ZERO
        put(out, place, bits)
    return position


class Sizes(NamedTuple):
    top: int
    """The exponent field of the largest floats."""
    rest: int = 0
    """The bytes left over."""


@value_type
class FixedPoint(Transform[Sizes]):
    NAME = "fixed point"
    SUITS_RECORDS = False

    fill: int | None

    @classmethod
    def read(cls, reader: ColumnReader, element: Element) -> Self:
        require_input(element.width >= 32)
        (has_fill,) = reader.numbers(the_fill_flag=1)
        return cls(reader.numbers(the_fill_value=(1 << element.width) - 1)[0] if has_fill else None)

    def write(self, writer: ColumnWriter) -> None:
        writer.column([self.fill is not None])
        writer.column([] if self.fill is None else [self.fill])

    def outputs(self, element: Element) -> Sequence[Element]:
        return Element(element.width, True), BYTE

    def growth(self, element: Element) -> Sequence[int]:
        return 1, 8

    def read_side(self, reader: ColumnReader, length: int) -> Sizes:
        return Sizes(*reader.numbers(the_top_exponent=2047, the_bytes_left_over=8 * length))

    def write_side(self, writer: ColumnWriter, side: Sizes) -> None:
        writer.column(side)

    def lengths(self, side: Sizes, length: int) -> Sequence[int]:
        return length, side.rest + _SPARE

    def forward(self, stream: Stream, side: Sizes) -> tuple[Sizes, Sequence[Stream]]:
        numbers, rest = self.room(side._replace(rest=stream.data.size + _SPARE), stream)
        fill = self.fill is not None, u64(self.fill or 0)
        bits = _split(
            stream.native().ravel(), side.top, *fill, numbers.numbers(True).ravel(), rest.data[0]
        )
        side = side._replace(rest=(bits + 7) // 8)
        return side, (numbers, Stream.of_bytes(rest.data[0, : side.rest + _SPARE]))

    def inverse(self, side: Sizes, streams: Sequence[Stream], out: Stream) -> None:
        numbers, rest = streams[0].numbers(True).ravel(), streams[1].data[0]
        with out.filled_natively() as values:
            bits = _join(numbers, side.top, u64(self.fill or 0), rest, values)
        if (bits + 7) // 8 != side.rest:
            raise CorruptDataError("damaged: the floats' low bits are not as many as declared")

    def describe(self, side: Sizes, element: Element) -> list[str]:
        return ["floats in fixed point, and their lower bits"]
