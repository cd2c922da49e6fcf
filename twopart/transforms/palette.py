"""Replaces each element by its rank among the distinct values, in as few bits as will do."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.errors import CorruptDataError
from twopart.immutable import cached, immutable
from twopart.jit.hash_table import empty_slots, slot_of
from twopart.jit.kernel import (
    I32,
    U8,
    U64,
    ConstU8,
    ConstVaried,
    Varied,
    kernel,
    kernel_for,
)
from twopart.jit.words import at, i64, load_unsigned, put
from twopart.stream import Element, Order, Stream
from twopart.transforms.base import Transform, require_input
from twopart.wording import counted

MAX_COLOURS = 1 << 16


@kernel
def _enter(values: U64, slots: I32) -> None:
    """Enter the distinct `values` in the empty hash table `slots`."""
    for index in range(len(values)):
        slots[slot_of(values[index], slots, values)] = index + 1


@kernel
def _rank(
    data: ConstU8, size: int, length: int, values: U64, slots: I32, width: int, out: U8
) -> bool:
    """Give `out` the index in `values` of each element, in `width` bits. False if one is missing.

    `data` holds records of `length` elements of `size` bytes, and each starts a new byte of `out`.
    `slots` is the hash table of `values`, which are as a little-endian load sees them.
    """
    filled = 0
    for first in range(0, len(data), size * length):
        pending = 0
        for index in range(length):
            value = load_unsigned(data, first + size * index, size)
            rank = at(slots, slot_of(value, slots, values)) - 1
            if rank < 0:
                return False
            if width == 16:
                put(out, filled + 2 * index, rank)
                put(out, filled + 2 * index + 1, rank >> 8)
            else:
                pending = (pending << width) | rank
                put(out, filled + (index * width >> 3), pending << ((-(index + 1) * width) & 7))
        filled += (length * width + 7) >> 3
    return True


@kernel_for("u1", "u2", "u1 u2 u2", "u1 u4 u4", "u1 u8 u8", "u2 u4 u4", "u2 u8 u8")
def look_up(indices: ConstVaried, table: ConstVaried, out: Varied) -> None:
    """Fill `out` with the entries of `table` at `indices`. One past its end gives the last."""
    for place in range(len(out)):
        put(out, place, at(table, min(i64(at(indices, place)), len(table) - 1)))


@immutable
class Palette(Transform[None]):
    NAME = "palette"

    ordinals: U64
    """Its colours as `order` maps them to unsigned integers, ascending."""
    element: Element
    order: Order = Order.UNSIGNED

    @classmethod
    def read(cls, reader: ColumnReader, element: Element) -> Self:
        (order,) = reader.numbers(the_order_of_the_palette=Order.FLOAT)
        return cls.read_colours(reader, element, Order(order))

    @classmethod
    def read_colours(
        cls, reader: ColumnReader, element: Element, order: Order = Order.UNSIGNED
    ) -> Self:
        require_input(element.width >= 8)
        (last,) = reader.numbers(the_size_of_the_palette=MAX_COLOURS - 1)
        ordinals = np.cumsum(reader.words(last + 1) + np.uint64(1)) - np.uint64(1)
        if int(ordinals[-1]) >> element.width or (ordinals[1:] <= ordinals[:-1]).any():
            raise CorruptDataError("damaged: the palette's values are out of range")
        return cls(ordinals, element, order)

    def write(self, writer: ColumnWriter) -> None:
        writer.column([self.order])
        writer.column([len(self.ordinals) - 1])
        writer.column(np.diff(self.ordinals, prepend=np.uint64(2**64 - 1)) - np.uint64(1))

    @cached
    def colours(self) -> U64:
        return self.order.stored(self.ordinals, self.element.width)

    @cached
    def rank(self) -> Element:
        """Of 1, 2, 4, 8 or 16 bits."""
        width = 1 << (max(len(self.colours) - 1, 1).bit_length() - 1).bit_length()
        return Element(width, width > 8)

    def outputs(self, element: Element) -> Sequence[Element]:
        return (self.rank,)

    @cached
    def _table(self) -> tuple[U64, I32]:
        stored = self.colours.astype(self.element.dtype).view(f"<u{self.element.size}")
        values, slots = stored.astype(np.uint64), empty_slots(len(stored))
        _enter(values, slots)
        return values, slots

    def forward(self, stream: Stream, side: None) -> tuple[None, Sequence[Stream]] | None:
        ranks = Stream.empty(stream.records, self.rank, stream.length)
        given = (stream.data.ravel(), self.element.size, max(stream.length, 1), *self._table)
        return (None, (ranks,)) if _rank(*given, self.rank.width, ranks.data.ravel()) else None

    def inverse(self, side: None, streams: Sequence[Stream], out: Stream) -> None:
        """A rank past the palette's end gives its last colour."""
        colours, (ranks,) = self.colours.astype(self.element.dtype), streams
        width = self.rank.width
        if width >= 8:
            native = f"u{self.element.size}"
            look_up(ranks.native().ravel(), colours.view(native), out.data.ravel().view(native))
            return
        shifts = np.arange(8 - width, -1, -width)
        by_byte = colours.take(
            (np.arange(256)[:, None] >> shifts) & ((1 << width) - 1), mode="clip"
        )
        whole, loose = divmod(out.length, len(shifts))
        rows = out.values[:, : out.length - loose].reshape(out.records, whole, len(shifts))
        by_byte.take(ranks.data[:, :whole], axis=0, out=rows, mode="clip")
        if loose:
            out.values[:, -loose:] = by_byte[ranks.data[:, whole], :loose]

    def describe(self, side: None, element: Element) -> list[str]:
        return [f"a palette of {counted(len(self.colours), 'value')}"]
