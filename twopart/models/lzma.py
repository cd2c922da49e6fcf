"""LZMA, from the standard library. It gives no probabilities, and so has no ideal length."""

import lzma
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.entropy.fields import Piece
from twopart.errors import CorruptDataError
from twopart.immutable import value_type
from twopart.models.base import Account, Body, Model
from twopart.stream import Element, Stream
from twopart.theory.ledger import Ledger

_SMALLEST_DICTIONARY = 4096
_LARGEST_SEARCHED = 8 << 20
"""The encoder's dictionary, as under xz -6. It takes twelve times that in memory."""


@value_type
class Lzma(Model):
    filters_branches: bool
    """Whether the offsets of x86's calls and jumps are first made absolute, so that they repeat."""

    @classmethod
    def read(cls, reader: ColumnReader, element: Element) -> Self:
        if element.width != 8:
            raise CorruptDataError("damaged: LZMA is given elements that are not bytes")
        return cls(bool(reader.numbers(the_branch_filter=1)[0]))

    def write(self, writer: ColumnWriter) -> None:
        writer.column([self.filters_branches])

    def _filters(self, reach: int) -> list[dict[str, Any]]:
        last = {"id": lzma.FILTER_LZMA2, "preset": 6, "dict_size": max(reach, _SMALLEST_DICTIONARY)}
        return [{"id": lzma.FILTER_X86}, last] if self.filters_branches else [last]

    def encode(self, stream: Stream) -> list[Body]:
        if stream.derived is not None:
            return [[stream.derived]]
        filters = self._filters(min(stream.length, _LARGEST_SEARCHED))
        return [[lzma.compress(row.data, lzma.FORMAT_RAW, filters=filters)] for row in stream.data]

    def decode(self, bodies: Sequence[Piece], out: Stream) -> Account:
        for body, row in zip(bodies, out.data, strict=True):
            decoder = lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=self._filters(out.length))
            try:
                # One byte more than is due, so that the decoder goes on to the stream's end.
                decoded = decoder.decompress(memoryview(body), out.length + 1)  # type: ignore[arg-type]
            except lzma.LZMAError:
                raise CorruptDataError("damaged: a body is not a sound LZMA stream") from None
            if len(decoded) != out.length or not decoder.eof or decoder.unused_data:
                raise CorruptDataError("damaged: an LZMA stream does not end with its segment")
            row[:] = np.frombuffer(decoded, np.uint8)
        return lambda: Ledger("lzma", out.n_bits, 0, 0, 8 * len(bodies[0]), 0, None)

    def describe(self, element: Element) -> list[str]:
        phrases = ["x86 calls made absolute"] if self.filters_branches else []
        return [*phrases, "coded by LZMA, which has no ideal length"]
