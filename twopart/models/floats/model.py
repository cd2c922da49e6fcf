"""Tables of tokens; and a body of blocks, and then rANS on lanes."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from twopart.entropy import rans_lanes, token_tables
from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.entropy.fields import Piece
from twopart.entropy.rans_lanes import PRECISION
from twopart.entropy.token_tables import FILL, MAX_PAIRS, TOKENS
from twopart.errors import CorruptDataError
from twopart.immutable import cached, immutable
from twopart.jit.kernel import I32, I64, U32
from twopart.jit.scratch import borrowed
from twopart.models.base import Account, Body, Model
from twopart.models.floats import coder
from twopart.models.floats.blocks import BLOCK, MAX_TOP, Blocks
from twopart.models.floats.coder import LANES
from twopart.stream import Element, Stream
from twopart.theory.ledger import Ledger
from twopart.wording import counted

MAX_TABLES = 32
MAX_HEAD_BITS = 14
"""The sign included. A float64 needs this many: 1 + 11 of exponent + 2 of mantissa."""


def _parts(values: NDArray[Any], blocks: Blocks) -> Iterator[tuple[NDArray[Any], int, Blocks]]:
    """The whole blocks; then a copy of what is left, with room for a block. Each with its count."""
    whole, left = divmod(len(values), BLOCK)
    yield values[: BLOCK * whole], BLOCK * whole, blocks
    if left:
        yield np.resize(values[-left:], BLOCK), left, Blocks(*(own[whole:] for own in blocks))


def token_counts(
    values: NDArray[Any], raw_bits: int, blocks: Blocks, n_rows: int, spacing: int = 1
) -> I32:
    """The tokens of one step in every `spacing`, counted in the row of each block's table."""
    counts, entries = np.zeros((n_rows, TOKENS), np.int32), borrowed("entries", LANES, np.uint32)
    for some, count, (tops, rows, _) in _parts(values, blocks):
        coder.count_tokens(some, count, raw_bits, tops, rows, spacing, entries, counts.ravel())
    return counts


@immutable
class Floats(Model):
    raw_bits: int
    """The bits of a float below its head."""
    roots: I64
    """By table, pair of tokens, and sign."""

    @classmethod
    def read(cls, reader: ColumnReader, element: Element) -> Self:
        raw_bits, tables = reader.numbers(the_raw_bits=63, the_number_of_tables=MAX_TABLES - 1)
        if element.width < 16 or not 2 <= element.width - raw_bits <= MAX_HEAD_BITS:
            raise CorruptDataError("damaged: the float model's head does not suit its elements")
        return cls(raw_bits, token_tables.read_roots(reader, tables + 1, MAX_PAIRS))

    def write(self, writer: ColumnWriter) -> None:
        writer.column((self.raw_bits, len(self.roots) - 1))
        token_tables.write_roots(writer, self.roots)

    @cached
    def _intervals(self) -> U32:
        return token_tables.intervals_of(self.roots)

    @cached
    def _slots(self) -> U32:
        return token_tables.slots_of(self._intervals)

    def ideal_bits(self, values: NDArray[Any], blocks: Blocks, spacing: int = 1) -> float:
        """−log₂ of their tokens' shares, and their raw bits."""
        pairs, rows = np.unique(blocks.tables * 64 + blocks.zero_bits, return_inverse=True)
        counts = token_counts(
            values, self.raw_bits, blocks._replace(tables=rows), len(pairs), spacing
        )
        intervals = self._intervals.reshape(-1, TOKENS)[pairs // 64]
        raw = (self.raw_bits - pairs[:, None] % 64) * (np.arange(TOKENS) != FILL)
        lengths = token_tables.lengths_of(intervals, raw, 8 * values.itemsize)
        return float((counts * lengths).sum() * len(values) / max(counts.sum(), 1))

    def encode(self, stream: Stream) -> list[Body] | None:
        """Only a stream for which a fit has chosen the blocks' scales and tables."""
        if not (blocks := stream.derived):
            return None
        writer, states = ColumnWriter(), rans_lanes.first_states(LANES)
        blocks.write(writer)
        # Each element takes at most an escape and its own bits.
        room = stream.length * (stream.element.width + PRECISION + 1) // 16 + 2 * LANES
        pile, top = borrowed("pile", room, np.uint16), 0
        shared = self._intervals, borrowed("entries", LANES, np.uint32), pile
        for some, count, (tops, tables, zeros) in reversed([*_parts(stream.native()[0], blocks)]):
            top = coder.encode(
                some, count, self.raw_bits, tops, tables, zeros, *shared, top, states
            )
        return [[writer.finish()[0], pile[:top].tobytes(), states.tobytes()]]

    def _decode(self, body: Piece, values: NDArray[Any]) -> tuple[Blocks, int]:
        """Its blocks, and the bytes that they take."""
        data = np.frombuffer(body, np.uint8)
        reader, limits = ColumnReader(data), (MAX_TOP, len(self.roots) - 1, self.raw_bits)
        blocks = Blocks.read(reader, -(-len(values) // BLOCK), limits)
        size = (reader.finish() + 7) // 8
        pile, top, states = rans_lanes.opened(data[size:], LANES)
        shared = self._slots, borrowed("entries", LANES, np.uint32), pile
        for room, count, (tops, tables, zeros) in _parts(values, blocks):
            top = coder.decode(
                room, count, self.raw_bits, tops, tables, zeros, *shared, top, states
            )
        if left := len(values) % BLOCK:
            values[-left:] = room[:left]
        rans_lanes.check_closed(top, states)
        return blocks, size

    def decode(self, bodies: Sequence[Piece], out: Stream) -> Account:
        with out.filled_natively() as values:
            (blocks, size), *_ = map(self._decode, bodies, values.reshape(out.records, out.length))

        def account() -> Ledger:
            ideal = self.ideal_bits(out.native()[0], blocks)
            return Ledger("floats", out.n_bits, 0, 8 * size, 8 * (len(bodies[0]) - size), 0, ideal)

        return account

    def describe(self, element: Element) -> list[str]:
        tables = counted(len(self.roots), "table")
        return [f"each float's sign and size beside its block's, in {tables}; the rest stored"]
