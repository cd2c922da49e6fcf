"""The numeric model is fitted on short strips of one channel's elements."""

from typing import NamedTuple

from twopart.encoder.hints.hint import LOOSE_BYTES
from twopart.encoder.sampling import spot
from twopart.jit.kernel import I64, U64, ConstU8, Word, inline
from twopart.jit.words import at, byteswap, choose, load_unsigned, put, u64

STRIP = 16
"""Consecutive elements of one channel."""


class Source(NamedTuple):
    """A stream's elements, as they lie."""

    data: ConstU8
    size: int
    is_big_endian: bool
    channels: int


class Strips(NamedTuple):
    """Where strips may lie. A *piece* is a record, or a window of an excerpt."""

    piece_length: int
    first: int
    """The elements of each channel that open a piece, and are left out."""
    in_a_piece: int
    in_all: int


@inline
def strips_in(length: int, records: int, window: int, channels: int, reach: int) -> Strips:
    """Each has `reach` elements before it, in its record and in its `window` if there are any."""
    piece_length = min(window, length) if window else length
    pieces = (length + channels) // max(piece_length, 1) if window else records
    # The first few may be a header, and as neighbours they would sway a fit.
    first = -(-(reach + min(piece_length // 64, LOOSE_BYTES)) // channels)
    in_a_piece = max((piece_length // channels - first - (window > 0)) // STRIP, 0)
    return Strips(piece_length, first, in_a_piece, in_a_piece * pieces)


@inline
def strip_place(strips: Strips, index: int, count: int, channel: int, channels: int) -> int:
    """Of a channel's strip number `index` of `count`. Each channel has places of its own."""
    number = spot(index * channels + channel, count * channels, strips.in_all)
    piece, strip = divmod(number, strips.in_a_piece)
    return piece * strips.piece_length + (strips.first + STRIP * strip) * channels + channel


@inline
def _read(source: Source, size: int, places: I64, lag: int, values: U64) -> None:
    step = size * source.channels
    for strip in range(len(places)):
        first = size * (at(places, strip) - lag)
        for index in range(STRIP):
            put(
                values,
                STRIP * strip + index,
                load_unsigned(source.data, first + index * step, size),
            )


@inline
def read_strips(source: Source, places: I64, lag: int, values: U64) -> None:
    """Give `values` the elements that lie `lag` before those of the strips at `places`."""
    # With a constant size, each loop is a plain load.
    if source.size == 1:
        _read(source, 1, places, lag, values)
    elif source.size == 2:
        _read(source, 2, places, lag, values)
    elif source.size == 4:
        _read(source, 4, places, lag, values)
    else:
        _read(source, 8, places, lag, values)
    for index in range(len(values) if source.is_big_endian else 0):
        put(values, index, byteswap(at(values, index)) >> (64 - 8 * source.size))


@inline
def element_at(source: Source, place: int) -> Word:
    value = load_unsigned(source.data, source.size * place, source.size)
    return byteswap(value) >> (64 - 8 * source.size) if source.is_big_endian else value


@inline
def ordinal(stored: Word, order: int, width: int) -> Word:
    """`Order.ordinals` for one element, under any order but MAGNITUDE."""
    top = u64(order > 0) << (width - 1)
    return stored ^ choose((order == 2) & (stored >= top), top | (top - u64(1)), top)
