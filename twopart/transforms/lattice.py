"""Replaces each element offset + k · step by k: whole minutes held as nanoseconds, say.

A float's bits are an integer too, so this also drops the zeros under a float32 held in a float64.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.errors import CorruptDataError
from twopart.stream import Element, Stream
from twopart.transforms.base import Transform, require_input
from twopart.wording import counted


@dataclass(frozen=True)
class Lattice(Transform[None]):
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

    def forward(self, stream: Stream, side: None) -> tuple[None, Sequence[Stream]] | None:
        (indices,) = self.room(None, stream)
        values = stream.numbers(self.signed)
        np.floor_divide(values, self.step, out=indices.numbers(self.signed), casting="unsafe")
        restored = Stream.empty(stream.records, stream.element, stream.length)
        self.inverse(None, (indices,), restored)
        return (None, (indices,)) if np.array_equal(restored.values, stream.values) else None

    def inverse(self, side: None, streams: Sequence[Stream], out: Stream) -> None:
        values = out.numbers(self.signed)
        np.multiply(streams[0].numbers(self.signed), self.step, out=values, dtype=values.dtype.type)
        if self.offset:
            values += self.offset

    def describe(self, side: None, element: Element) -> list[str]:
        if self.offset or self.step.bit_count() > 1:
            return [f"values in steps of {self.step:,}"]
        return [f"values whose lowest {counted(self.step.bit_length() - 1, 'bit')} can be left out"]
