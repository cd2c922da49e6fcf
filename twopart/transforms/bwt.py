"""Block sorting: the Burrows–Wheeler transform, then move-to-front.

Row 0 is the empty suffix, and the others follow in order. The output is the byte before each row's
suffix, leaving out the row of the whole block. The inverse is a chain of cache misses, so the row
is sent for every 2^s-th suffix, and all those chains are followed at once.
"""

from collections.abc import Sequence

import numpy as np

from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.immutable import immutable
from twopart.jit.kernel import I32, I64, U8, U32, ConstU8, Word, inline, kernel
from twopart.jit.words import ONES, at, i64, load_word, put, store_word, trailing_zeros, u64
from twopart.stream import BYTE, Element, Stream
from twopart.transforms.base import Transform, require_input
from twopart.transforms.suffix_array import suffix_array

_LOW_BITS, _HIGH_BITS = u64(0x0101010101010101), u64(0x8080808080808080)


def _spacing(size: int) -> int:
    """log₂ of the bytes in a chain: at most 32 chains, and none under 16 KiB but the last."""
    return max(14, size.bit_length() - 5)


def _n_chains(size: int) -> int:
    return -(-size >> _spacing(size))


@inline
def _promote(front: Word, recent: U8, rank: int, byte: Word) -> Word:
    """Move `byte` from `rank` to the front of the list, whose first 8 places are in `front`."""
    if rank >= 8:
        store_word(recent, 0, front)
        while rank >= 16:
            rank -= 8
            store_word(recent, rank + 1, load_word(recent, rank))
        moved = ONES >> (8 * (15 - rank))
        second = load_word(recent, 8)
        store_word(recent, 8, (second & ~moved) | (((second << 8) | (front >> 56)) & moved))
        rank = 7
    moved = ONES >> (8 * (7 - rank))
    return (front & ~moved) | (((front << 8) | byte) & moved)


@inline
def _matches(word: Word, byte: Word) -> Word:
    """Its lowest set bit, if any, is in the first byte of `word` that equals `byte`."""
    unlike = word ^ (byte * _LOW_BITS)
    return (unlike - _LOW_BITS) & ~unlike & _HIGH_BITS


@kernel
def _forward(data: ConstU8, suffixes: I32, spacing: int, recent: U8, rows: I64, out: U8) -> None:
    """Give `out` the move-to-front ranks of the BWT of `data`, whose suffix array is `suffixes`.

    `rows` gets the row of every 2^`spacing`-th suffix. `recent` is the list, from 0 to 255.
    """
    out[0], filled = data[len(data) - 1], 1
    for row in range(len(data)):
        start = at(suffixes, row)
        if ((start >> spacing) << spacing) == start:
            rows[start >> spacing] = row + 1
        if start:
            put(out, filled, at(data, start - 1))
            filled += 1
    front = load_word(recent, 0)
    for index in range(len(out)):
        byte, rank = u64(at(out, index)), 0
        found = _matches(front, byte)
        while not found:
            rank += 8
            found = _matches(load_word(recent, rank), byte)
        rank += trailing_zeros(found) >> 3
        front = _promote(front, recent, rank, byte)
        put(out, index, rank)


@kernel
def _inverse(
    ranks: U8, spacing: int, recent: U8, rows: I64, counts: I64, links: U32, out: U8
) -> None:
    """Give `out` the block whose move-to-front ranks are `ranks`, which are overwritten.

    `rows` has the row of every 2^`spacing`-th suffix, and `recent` is the list, from 0 to 255.
    `counts` is 256 zeros, and `links` is room for a word a row.
    """
    size, whole, front = len(ranks), rows[0], load_word(recent, 0)
    for index in range(size):
        rank = i64(at(ranks, index))
        byte = (front >> (8 * rank)) & u64(255) if rank < 8 else u64(at(recent, rank))
        front = _promote(front, recent, rank, byte)
        put(ranks, index, byte)
        put(counts, byte, at(counts, byte) + 1)
    row = 1
    for value in range(256):
        counts[value], row = row, row + counts[value]
    # A link is the row of the suffix one shorter; the byte dropped rides above it if there is room.
    packs = size < (1 << 24)
    links[0] = 0
    for index in range(size):
        byte = at(ranks, index)
        put(links, at(counts, byte), (index + (index >= whole)) | (i64(byte) << 24 if packs else 0))
        put(counts, byte, at(counts, byte) + 1)
    for step in range(min(1 << spacing, size)):
        for chain in range(((size - step - 1) >> spacing) + 1):
            link = i64(at(links, at(rows, chain)))
            byte = u64(link >> 24 if packs else at(ranks, link - (link >= whole)))
            put(rows, chain, link & 0xFFFFFF if packs else link)
            put(out, (chain << spacing) + step, byte)


@immutable
class BlockSort(Transform[I64 | None]):
    """Its side information is the row where each chain starts."""

    NAME = "block sort"
    SUITS_RECORDS = False

    def outputs(self, element: Element) -> Sequence[Element]:
        require_input(element.width == 8)
        return (BYTE,)

    def work(self, element: Element) -> int:
        return 128

    def read_side(self, reader: ColumnReader, length: int) -> I64:
        return reader.column("a sorted row", _n_chains(length), length - 1) + 1

    def write_side(self, writer: ColumnWriter, side: I64 | None) -> None:
        assert side is not None
        writer.column(side - 1)

    def forward(self, stream: Stream, side: I64 | None) -> tuple[I64, Sequence[Stream]]:
        (ranks,), data = self.room(None, stream), stream.data[0]
        rows, recent = np.empty(_n_chains(len(data)), np.int64), np.arange(256, dtype=np.uint8)
        if len(data):
            _forward(data, suffix_array(data), _spacing(len(data)), recent, rows, ranks.data[0])
        return rows, (ranks,)

    def inverse(self, side: I64 | None, streams: Sequence[Stream], out: Stream) -> None:
        assert side is not None
        if size := out.length:
            recent, links = np.arange(256, dtype=np.uint8), np.empty(size + 1, np.uint32)
            ranks, counts = streams[0].data[0].copy(), np.zeros(256, np.int64)
            _inverse(ranks, _spacing(size), recent, side.copy(), counts, links, out.data[0])

    def describe(self, side: I64 | None, element: Element) -> list[str]:
        return ["block sorted (Burrows–Wheeler)"]
