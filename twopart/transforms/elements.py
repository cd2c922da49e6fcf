"""Reads bytes as elements of another width. Bytes left over at either end are side information."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.errors import CorruptDataError
from twopart.jit.kernel import ConstU8
from twopart.stream import Element, Stream
from twopart.transforms.base import Transform, require_input

MAX_ROW = 1 << 29


class LooseBytes(NamedTuple):
    head: ConstU8
    """Before the first element."""
    tail: ConstU8
    """After the last, and too few for another."""


_NONE = LooseBytes(np.empty(0, np.uint8), np.empty(0, np.uint8))


@dataclass(frozen=True, eq=False)
class Elements(Transform[LooseBytes | None]):
    element: Element
    row: int = 0
    """Elements in a row, if rows were found. Only for telling the user."""

    @classmethod
    def read(cls, reader: ColumnReader, element: Element) -> Self:
        log_width, little_endian = reader.numbers(the_width=6, the_order=1)
        (row,) = reader.numbers(the_length_of_a_row=MAX_ROW)
        return cls(Element(1 << log_width, bool(little_endian)), row)

    def write(self, writer: ColumnWriter) -> None:
        writer.column((self.element.width.bit_length() - 1, self.element.little_endian))
        writer.column([self.row])

    def outputs(self, element: Element) -> Sequence[Element]:
        require_input(element.width == 8)
        return (self.element,)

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

    def room(self, side: LooseBytes | None, out: Stream) -> Sequence[Stream]:
        """A view of `out`, so that nothing is copied."""
        head, tail = map(len, side or _NONE)
        middle = out.data[:, head : out.length - tail]
        return (Stream(middle, self.element, self.lengths(side, out.length)[0]),)

    def forward(
        self, stream: Stream, side: LooseBytes | None
    ) -> tuple[LooseBytes | None, Sequence[Stream]] | None:
        if side is None and stream.length % self.element.size:
            return None
        return side, self.room(side, stream)

    def inverse(self, side: LooseBytes | None, streams: Sequence[Stream], out: Stream) -> None:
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
