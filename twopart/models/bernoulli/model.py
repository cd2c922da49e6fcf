"""The Bernoulli two-part code: a bin index, then every bit under that bin's level."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import field, replace
from fractions import Fraction
from typing import Self

import numpy as np

from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.entropy.fields import Cursor, Piece
from twopart.entropy.gaps import count_ones
from twopart.entropy.range_coder import Reader, Writer
from twopart.errors import CorruptDataError
from twopart.immutable import cached, value_type
from twopart.jit.kernel import U8, ConstU8
from twopart.models.base import Account, Body, Model
from twopart.models.bernoulli import laned
from twopart.models.bernoulli.serial import CoinReader, CoinWriter
from twopart.stream import Element, Stream
from twopart.theory.ledger import Ledger
from twopart.theory.lengths import ideal_body_bits
from twopart.theory.quantizers import Quantizer, default_bins, header_bits

JEFFREYS, OWN_BINS, LANED = 1, 2, 4
"""The bits of a variant."""
N_VARIANTS = 8
PIECE = 1 << 20
"""Bytes of a raw codeword's data that are handled at a time."""


def quantizer_for(n_bits: int, bins: int | None, name: str | None) -> Quantizer:
    return Quantizer(name or "uniform", bins or default_bins(n_bits))


@value_type
class Bin:
    """Part one."""

    quantizer: Quantizer
    k: int

    @classmethod
    def fitted(cls, quantizer: Quantizer, ones: int, n_bits: int) -> "Bin":
        return cls(quantizer, quantizer.bin_index(ones, n_bits))

    @classmethod
    def received(cls, quantizer: Quantizer, header: int) -> "Bin":
        if header >= quantizer.bins:
            raise CorruptDataError(f"damaged: bin {header + 1} of only {quantizer.bins}")
        return cls(quantizer, header + 1)

    @cached
    def level(self) -> Fraction:
        return self.quantizer.level(self.k)

    @property
    def header_bits(self) -> int:
        return header_bits(self.quantizer.bins)

    def ideal_bits(self, ones: int, n_bits: int) -> float:
        return self.header_bits + ideal_body_bits(ones, n_bits, self.level)

    def ledger(self, ones: int, n_bits: int, body_bits: int, one_stream: bool) -> Ledger:
        name, bins, level = self.quantizer.name, self.quantizer.bins, float(self.level)
        return Ledger(
            *("bernoulli", n_bits, ones, self.header_bits, body_bits, 0),
            ideal_body_bits=ideal_body_bits(ones, n_bits, self.level),
            one_stream=one_stream,
            quantizer=name,
            bins=bins,
            bin_index=self.k,
            level=level,
            ideal_header_bits=math.log2(bins),
            found=(f"independent bits; {name} bin {self.k:,} of {bins:,}",),
        )


class CodewordWriter:
    """The bare codeword: the header, and at the very next bit the body, as one stream."""

    def __init__(self, chosen: Bin, n_bits: int) -> None:
        self.stream = Writer(chosen.k - 1, chosen.header_bits)
        self.write = CoinWriter(self.stream, chosen.level, n_bits).write


def read_codeword(pieces: Iterable[ConstU8], n_bits: int, quantizer: Quantizer) -> Iterator[U8]:
    """Decode a bare codeword in bounded memory. Anything may follow it."""
    source = iter(pieces)
    reader = Reader(next(source, np.empty(0, np.uint8)), header_bits(quantizer.bins))
    level = Bin.received(quantizer, reader.prefix).level
    coin = CoinReader(reader, level, n_bits)
    # Every bit of a piece may be the rare kind, and a gap that starts in it may end beyond it.
    longest = PIECE * (int(1 / min(level, 1 - level)).bit_length() + 1) + 64
    for start in range(0, n_bits, 8 * PIECE):
        out = np.empty((min(n_bits - start, 8 * PIECE) + 7) // 8, np.uint8)
        while reader.unread < longest and (more := next(source, None)) is not None:
            reader.feed(more)
        coin.read(out)
        if reader.unread < 0:
            break
        yield out
    reader.finish()


@value_type
class Bernoulli(Model):
    """Its bin index opens each body, so that one stream is the bare codeword of the theory."""

    variant: int = 0
    bins: int | None = field(default=None, compare=False)
    """For encoding with OWN_BINS. A body carries it too."""

    @classmethod
    def of(cls, quantizer: Quantizer, n_bits: int, on_lanes: bool) -> "Bernoulli":
        own_bins = quantizer.bins != default_bins(n_bits)
        variant = JEFFREYS * (quantizer.name == "jeffreys") | OWN_BINS * own_bins | LANED * on_lanes
        return cls(variant, quantizer.bins if own_bins else None)

    @classmethod
    def read(cls, reader: ColumnReader, element: Element) -> Self:
        return cls(*reader.numbers(the_variant=N_VARIANTS - 1))

    def write(self, writer: ColumnWriter) -> None:
        writer.column([self.variant])

    def in_one_stream(self) -> "Bernoulli":
        return replace(self, variant=self.variant & ~LANED)

    def _quantizer(self, n_bits: int, bins: int | None) -> Quantizer:
        return quantizer_for(n_bits, bins, "jeffreys" if self.variant & JEFFREYS else None)

    def encode(self, stream: Stream, ones: int | None = None) -> list[Body] | None:
        """`ones` is the number in a lone record, if the caller has counted them."""
        bodies = [self._encode(row, stream.n_bits, ones) for row in stream.data]
        return bodies if all(bodies) else None

    def _encode(self, data: ConstU8, n_bits: int, ones: int | None) -> Body:
        quantizer = self._quantizer(n_bits, self.bins)
        ones = count_ones(data) if ones is None else ones
        chosen = Bin.fitted(quantizer, ones, n_bits)
        fields: Body = [(quantizer.bins - 1).to_bytes(4, "little")] * bool(self.variant & OWN_BINS)
        if self.variant & LANED:
            pieces = laned.encode(data, n_bits, ones, chosen.level)
            header = (chosen.k - 1).to_bytes((chosen.header_bits + 7) // 8)
            return [*fields, header, *pieces] if pieces else []
        codeword = CodewordWriter(chosen, n_bits)
        codeword.write(data, ones)
        return [*fields, codeword.stream.finish()[0]]

    def decode(self, bodies: Sequence[Piece], out: Stream) -> Account:
        pairs = zip(bodies, out.data, strict=True)
        return [self._decode(Cursor(body), row, out.n_bits) for body, row in pairs][0]  # noqa: RUF015

    def _decode(self, cursor: Cursor, out: U8, n_bits: int) -> Account:
        bins = int.from_bytes(cursor.take(4), "little") + 1 if self.variant & OWN_BINS else None
        quantizer = self._quantizer(n_bits, bins)
        length = header_bits(quantizer.bins)
        if self.variant & LANED:
            chosen = Bin.received(quantizer, int.from_bytes(cursor.take((length + 7) // 8)))
            body_bits = laned.decode(cursor, out, n_bits, chosen.level)
        else:
            reader = Reader(cursor.rest(), length)
            chosen = Bin.received(quantizer, reader.prefix)
            CoinReader(reader, chosen.level, n_bits).read(out)
            body_bits = reader.finish_last() - length
        return lambda: chosen.ledger(count_ones(out), n_bits, body_bits, not self.variant & LANED)

    def describe(self, element: Element) -> list[str]:
        return ["independent bits"]
