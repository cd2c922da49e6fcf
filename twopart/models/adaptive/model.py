"""The adaptive model's part one, which is only the number of bits that a byte uses."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.entropy.fields import Piece, within
from twopart.errors import CorruptDataError
from twopart.immutable import value_type
from twopart.models.adaptive import coder
from twopart.models.base import Account, Body, Model
from twopart.stream import Element, Stream
from twopart.theory.ledger import Ledger

LONGEST = 1 << 20
"""Bytes. A decoder takes some hundred nanoseconds over each."""


@value_type
class Adaptive(Model):
    width: int
    """The bits above these are zeros, and are not coded."""

    @classmethod
    def read(cls, reader: ColumnReader, element: Element) -> Self:
        if element.width != 8:
            raise CorruptDataError(
                "damaged: the adaptive model is given elements that are not bytes"
            )
        return cls(8 - reader.numbers(the_number_of_unused_bits=7)[0])

    def write(self, writer: ColumnWriter) -> None:
        writer.column([8 - self.width])

    def work(self, element: Element) -> int:
        return 32 * self.width

    def encode(self, stream: Stream) -> list[Body] | None:
        if stream.derived is not None:
            return [[stream.derived]]
        if stream.length > LONGEST or int(stream.data.max(initial=0)) >> self.width:
            return None
        return [[coder.encode(row, self.width)] for row in stream.data]

    def decode(self, bodies: Sequence[Piece], out: Stream) -> Account:
        within("the size of a stream under the adaptive model", out.length, LONGEST)
        (length, ideal), *_ = (
            coder.decode(np.frombuffer(body, np.uint8), self.width, row)
            for body, row in zip(bodies, out.data, strict=True)
        )
        return lambda: Ledger("adaptive", out.n_bits, 0, 0, length, 0, ideal)

    def describe(self, element: Element) -> list[str]:
        return ["each byte predicted from the bytes, word and line before it, learning as it goes"]
