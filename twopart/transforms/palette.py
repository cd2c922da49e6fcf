"""Replaces each element by its rank among the distinct values, in as few bits as will do."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.errors import CorruptDataError
from twopart.jit.kernel import U8, U64, ConstU8, kernel
from twopart.jit.words import at, put

MAX_COLOURS = 1 << 16
_TABLED = 2
"""Elements of up to this many bytes are looked up by value; wider ones are searched for by run."""


def _run_starts(elements: NDArray[Any]) -> NDArray[np.intp]:
    return np.flatnonzero(np.concatenate(([True], elements[1:] != elements[:-1])))


@kernel
def _note_values(data: ConstU8, size: int, present: U8) -> None:
    for place in range(0, len(data), size):
        put(present, at(data, place) | (at(data, place + size - 1) << (8 * (size - 1))), 1)


@kernel
def _pack(ranks: ConstU8, width: int, out: U8) -> None:
    byte = 0
    for place in range(len(ranks)):
        byte = (byte << width) | at(ranks, place)
        put(out, (place * width) >> 3, byte << ((-(place + 1) * width) & 7))


@dataclass(frozen=True)
class Palette:
    colours: U64
    """Ascending."""

    @classmethod
    def of(cls, elements: NDArray[Any]) -> "Palette | None":
        if elements.itemsize <= _TABLED:
            present = np.zeros(1 << (8 * elements.itemsize), np.uint8)
            _note_values(elements.view(np.uint8), elements.itemsize, present)
            stored = np.flatnonzero(present).astype(f"<u{elements.itemsize}")
            colours = np.sort(stored.view(elements.dtype))
        else:
            ordered = np.sort(elements[_run_starts(elements)])
            colours = ordered[_run_starts(ordered)]
        return cls(colours.astype(np.uint64)) if len(colours) <= MAX_COLOURS else None

    @cached_property
    def width(self) -> int:
        """Bits in a rank: 1, 2, 4, 8 or 16."""
        return 1 << (max(len(self.colours) - 1, 1).bit_length() - 1).bit_length()

    def ranks(self, elements: NDArray[Any]) -> NDArray[Any] | None:
        """None if an element is not in the palette."""
        count = len(self.colours)
        dtype = np.min_scalar_type(count)
        if elements.itemsize <= _TABLED:
            table = np.full(1 << (8 * elements.itemsize), count, dtype)
            table[self.colours] = np.arange(count)
            ranks = table[elements]
            known = ranks.max(initial=0) < count
        else:
            starts = _run_starts(elements)[: len(elements)]
            heads = elements[starts]
            ranks = np.searchsorted(self.colours[:-1], heads).astype(dtype)
            known = np.array_equal(self.colours[ranks], heads)
            ranks = np.repeat(ranks, np.diff(starts, append=len(elements)))
        return (
            ranks.astype(np.uint8 if self.width <= 8 else np.uint16, copy=False) if known else None
        )

    def packed(self, ranks: NDArray[Any]) -> ConstU8:
        """Most significant bit first."""
        if self.width >= 8:
            return ranks.astype(f">u{self.width // 8}", copy=False).view(np.uint8)
        if self.width == 1:
            return np.packbits(ranks)
        out = np.empty((len(ranks) * self.width + 7) // 8, np.uint8)
        _pack(ranks, self.width, out)
        return out

    def paint(self, packed: ConstU8, elements: NDArray[Any]) -> None:
        """Inverse of `ranks` and `packed`. A rank past the palette's end gives its last colour."""
        colours = self.colours.astype(elements.dtype)
        if self.width >= 8:
            colours.take(packed.view(f">u{self.width // 8}"), out=elements, mode="clip")
            return
        shifts = np.arange(8 - self.width, -1, -self.width)
        by_byte = colours.take(
            (np.arange(256)[:, None] >> shifts) & ((1 << self.width) - 1), mode="clip"
        )
        whole, loose = divmod(len(elements), len(shifts))
        rows = elements[: len(elements) - loose].reshape(whole, len(shifts))
        by_byte.take(packed[:whole], axis=0, out=rows, mode="clip")
        if loose:
            elements[-loose:] = by_byte[packed[whole], :loose]

    def write(self, writer: ColumnWriter) -> None:
        writer.column([len(self.colours) - 1])
        writer.column(np.diff(self.colours, prepend=np.uint64(2**64 - 1)) - np.uint64(1))

    @classmethod
    def read(cls, reader: ColumnReader, width: int) -> "Palette":
        (last,) = reader.numbers(the_size_of_the_palette=MAX_COLOURS - 1)
        colours = np.cumsum(reader.words(last + 1) + np.uint64(1)) - np.uint64(1)
        if int(colours[-1]) >> width or (colours[1:] <= colours[:-1]).any():
            raise CorruptDataError("damaged: the palette's values are out of range")
        return cls(colours)
