"""Reads bytes as elements of another width. Bytes left over at either end are side information."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np

from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.errors import CorruptDataError
from twopart.immutable import immutable
from twopart.jit.kernel import I32, U8, ConstU8, kernel
from twopart.jit.words import at, put
from twopart.stream import Element, Stream
from twopart.transforms.base import Transform, require_input

MAX_ROW = 1 << 29
_WIDTHS = (1, 2, 4, 8, 16, 32, 64, 24)
_WIDENED = Element(32, True)
"""What 24-bit samples are handed on as, with their signs extended."""


@kernel
def _widen(samples: ConstU8, is_little_endian: bool, out: I32) -> None:
    """Give `out` the `samples` of three bytes, whose order is `is_little_endian`."""
    for index in range(len(out)):
        a, b, c = at(samples, 3 * index), at(samples, 3 * index + 1), at(samples, 3 * index + 2)
        low, high = (a, c) if is_little_endian else (c, a)
        put(out, index, (np.int8(high) << 16) | (b << 8) | low)


@kernel
def _narrow(values: I32, is_little_endian: bool, out: U8) -> None:
    """Inverse of `_widen`: `out` gets three bytes of each of `values`, by `is_little_endian`."""
    for index in range(len(values)):
        value = at(values, index)
        put(out, 3 * index, value if is_little_endian else value >> 16)
        put(out, 3 * index + 1, value >> 8)
        put(out, 3 * index + 2, value >> 16 if is_little_endian else value)


class LooseBytes(NamedTuple):
    head: ConstU8
    """Before the first element."""
    tail: ConstU8
    """After the last, and too few for another."""


_NONE = LooseBytes(np.empty(0, np.uint8), np.empty(0, np.uint8))


@immutable
class Elements(Transform[LooseBytes | None]):
    element: Element
    row: int = 0
    """Elements in a row, if rows were found. Only for telling the user."""

    @classmethod
    def read(cls, reader: ColumnReader, element: Element) -> Self:
        code, little_endian = reader.numbers(the_width=len(_WIDTHS) - 1, the_order=1)
        (row,) = reader.numbers(the_length_of_a_row=MAX_ROW)
        return cls(Element(_WIDTHS[code], bool(little_endian)), row)

    def write(self, writer: ColumnWriter) -> None:
        writer.column((_WIDTHS.index(self.element.width), self.element.little_endian))
        writer.column([self.row])

    def outputs(self, element: Element) -> Sequence[Element]:
        require_input(element.width == 8)
        return (_WIDENED if self.element.width == 24 else self.element,)

    def growth(self, element: Element) -> Sequence[Fraction]:
        return (Fraction(8, self.element.width),)

    def split(self, data: ConstU8, head: int) -> LooseBytes:
        """The loose bytes of `data`, if its first element is at `head`."""
        tail = max(len(data) - head, 0) % self.element.size
        return LooseBytes(data[:head], data[len(data) - tail :])

    def read_side(self, reader: ColumnReader, length: int) -> LooseBytes:
        return self.read_loose(reader, reader.numbers(the_head=length)[0], length)

    def read_loose(self, reader: ColumnReader, head: int, length: int) -> LooseBytes:
        if head > length:
            raise CorruptDataError("damaged: the elements start after the segment's end")
        loose = reader.column("a byte", head + (length - head) % self.element.size, 255)
        return LooseBytes(loose[:head].astype(np.uint8), loose[head:].astype(np.uint8))

    def write_side(self, writer: ColumnWriter, side: LooseBytes | None) -> None:
        loose = side or _NONE
        writer.column([len(loose.head)])
        writer.column(np.concatenate(loose))

    def lengths(self, side: LooseBytes | None, length: int) -> Sequence[int]:
        count, spare = divmod(8 * (length - sum(map(len, side or _NONE))), self.element.width)
        if spare:
            raise CorruptDataError("damaged: a record is not a whole number of elements")
        return (count,)

    def _middle(self, side: LooseBytes | None, stream: Stream) -> U8:
        head, tail = map(len, side or _NONE)
        return stream.data[:, head : stream.length - tail]

    def room(self, side: LooseBytes | None, out: Stream) -> Sequence[Stream]:
        """A view of `out` where possible, so that nothing is copied."""
        if self.element.width == 24:
            return super().room(side, out)
        return (Stream(self._middle(side, out), self.element, self.lengths(side, out.length)[0]),)

    def forward(
        self, stream: Stream, side: LooseBytes | None
    ) -> tuple[LooseBytes | None, Sequence[Stream]] | None:
        if side is None and stream.length % self.element.size:
            return None
        (room,) = self.room(side, stream)
        if self.element.width == 24:
            samples = self._middle(side, stream).ravel()
            _widen(samples, self.element.little_endian, room.numbers(True).ravel())
        return side, (room,)

    def inverse(self, side: LooseBytes | None, streams: Sequence[Stream], out: Stream) -> None:
        if self.element.width == 24:
            samples = self._middle(side, out).ravel()
            _narrow(streams[0].numbers(True).ravel(), self.element.little_endian, samples)
        if side:
            out.data[:, : len(side.head)] = side.head
            out.data[:, out.length - len(side.tail) :] = side.tail

    def describe(self, side: LooseBytes | None, element: Element) -> list[str]:
        width, little_endian = self.element
        phrases = []
        if width > 8:
            phrases.append(f"{width}-bit {'little' if little_endian else 'big'}-endian elements")
        elif 1 < width < 8:
            phrases.append(f"{width}-bit elements")
        if width < 8 and little_endian:
            phrases.append("lowest bit of each byte first")
        return phrases + [f"rows of {self.row} {self.element.noun}s"] * bool(self.row)
