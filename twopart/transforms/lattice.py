"""Replaces each element offset + k · step by k: whole minutes held as nanoseconds, say.

A float's bits are an integer too, so this also drops the zeros under a float32 held in a float64.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.errors import CorruptDataError
from twopart.jit.kernel import I64, U64
from twopart.stream import Element, Stream
from twopart.transforms.base import Transform, require_input
from twopart.wording import counted

MOST_EXCEPTIONS = 8
"""The encoder lists at most one element in this many."""


class Exceptions(NamedTuple):
    """Elements that are not on the lattice. Their indices are coded, and then ignored."""

    places: I64 = np.empty(0, np.int64)
    """Ascending."""
    values: U64 = np.empty(0, np.uint64)


@dataclass(frozen=True)
class Lattice(Transform[Exceptions | None]):
    NAME = "lattice"

    signed: bool
    width: int
    """Of k."""
    step: int
    offset: int
    """Less than the step."""

    @classmethod
    def read(cls, reader: ColumnReader, element: Element) -> Self:
        signed, log_size = reader.numbers(the_sign_flag=1, the_width=3)
        step, offset = reader.words(2).tolist()
        require_input(8 << log_size <= element.width)
        if not offset < step < 1 << (element.width - signed):
            raise CorruptDataError("damaged: the lattice's step or offset is out of range")
        return cls(bool(signed), 8 << log_size, step, offset)

    def write(self, writer: ColumnWriter) -> None:
        writer.column((self.signed, self.width.bit_length() - 4))
        writer.column((self.step, self.offset))

    def outputs(self, element: Element) -> Sequence[Element]:
        return (Element(self.width, self.width > 8),)

    def read_side(self, reader: ColumnReader, length: int) -> Exceptions:
        (count,) = reader.numbers(the_number_of_exceptions=length)
        places = np.cumsum(reader.column("the gap before an exception", count, length) + 1) - 1
        if count and places[-1] >= length:
            raise CorruptDataError("damaged: an exception lies past the last element")
        return Exceptions(places, reader.words(count))

    def write_side(self, writer: ColumnWriter, side: Exceptions | None) -> None:
        places, values = side or Exceptions()
        writer.column([len(places)])
        writer.column(np.diff(places, prepend=-1) - 1)
        writer.column(values)

    def forward(
        self, stream: Stream, side: Exceptions | None
    ) -> tuple[Exceptions | None, Sequence[Stream]] | None:
        """It finds the exceptions itself. If `side` is None, there may be none."""
        (indices,) = self.room(None, stream)
        values = stream.numbers(self.signed)
        np.floor_divide(values, self.step, out=indices.numbers(self.signed), casting="unsafe")
        restored = Stream.empty(stream.records, stream.element, stream.length)
        self.inverse(None, (indices,), restored)
        places = np.flatnonzero(restored.values != stream.values)
        if len(places) > (0 if side is None else stream.length // MOST_EXCEPTIONS):
            return None
        if not len(places):
            return side, (indices,)
        # An exception takes the index just before its run, or at the start just after it.
        lead = np.count_nonzero(places == np.arange(len(places)))
        starts = np.maximum.accumulate(np.where(np.diff(places, prepend=-2) > 1, places, 0))
        indices.values[0, places] = indices.values[0, np.where(starts, starts - 1, lead)]
        return Exceptions(places, stream.values[0, places].astype(np.uint64)), (indices,)

    def inverse(self, side: Exceptions | None, streams: Sequence[Stream], out: Stream) -> None:
        values = out.numbers(self.signed)
        np.multiply(streams[0].numbers(self.signed), self.step, out=values, dtype=values.dtype.type)
        if self.offset:
            values += self.offset
        if side is not None:
            out.values[0, side.places] = side.values

    def describe(self, side: Exceptions | None, element: Element) -> list[str]:
        if self.offset or self.step.bit_count() > 1:
            return [f"values in steps of {self.step:,}"]
        return [f"values whose lowest {counted(self.step.bit_length() - 1, 'bit')} can be left out"]
