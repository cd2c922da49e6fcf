"""Brings another axis of an array to the front."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.immutable import immutable
from twopart.jit.kernel import UNSIGNED, ConstVaried, Varied, kernel_for
from twopart.jit.words import at, put
from twopart.stream import Element, Stream
from twopart.transforms.base import Transform, require_input

_LONGEST = 1 << 26
_TILE = 64


@kernel_for(*UNSIGNED)
def _transpose(source: ConstVaried, rows: int, columns: int, tile: Varied, out: Varied) -> None:
    """`source` starts with `rows` of `columns` items, and `out` gets them by columns.

    They pass through a square `tile`, as rows that are a power of two apart evict each other.
    """
    for top in range(0, rows, _TILE):
        for left in range(0, columns, _TILE):
            height, width = min(rows - top, _TILE), min(columns - left, _TILE)
            for y in range(height):
                for x in range(width):
                    put(tile, _TILE * y + x, at(source, (top + y) * columns + left + x))
            for x in range(width):
                for y in range(height):
                    put(out, (left + x) * rows + top + y, at(tile, _TILE * y + x))


@immutable
class Transpose(Transform[None]):
    """From the shape (any, `axis`, `block`) to (`axis`, any, `block`). What is left over stays."""

    axis: int
    block: int

    @classmethod
    def read(cls, reader: ColumnReader, element: Element) -> Self:
        axis, block = reader.numbers(
            the_length_of_an_axis=_LONGEST - 1, the_size_of_a_block=_LONGEST - 1
        )
        return cls(axis + 1, block + 1)

    def write(self, writer: ColumnWriter) -> None:
        writer.column((self.axis - 1, self.block - 1))

    def outputs(self, element: Element) -> Sequence[Element]:
        require_input(element.width >= 8)
        return (element,)

    def _move(self, source: Stream, out: Stream, back: bool) -> None:
        rows, left = divmod(source.length, self.axis * self.block)
        shape = (self.axis, rows) if back else (rows, self.axis)
        ours, theirs = (own.data.view(f"u{source.element.size}") for own in (source, out))
        for record, room in zip(ours, theirs, strict=True):
            if self.block == 1:
                _transpose(record, *shape, np.empty(_TILE**2, ours.dtype), room)
            else:
                blocks = record[: source.length - left].reshape(*shape, self.block).swapaxes(0, 1)
                room[: blocks.size].reshape(blocks.shape)[:] = blocks
        theirs[:, source.length - left :] = ours[:, source.length - left :]

    def forward(self, stream: Stream, side: None) -> tuple[None, Sequence[Stream]]:
        (room,) = self.room(side, stream)
        self._move(stream, room, back=False)
        return None, (room,)

    def inverse(self, side: None, streams: Sequence[Stream], out: Stream) -> None:
        self._move(streams[0], out, back=True)

    def describe(self, side: None, element: Element) -> list[str]:
        return [f"the axis of length {self.axis} moved to the front"]
