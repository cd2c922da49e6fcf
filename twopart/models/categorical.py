"""The two-part code for an alphabet of A symbols, which are numbered from 0.

The alphabet is halved again and again, down to single symbols. Each of the A − 1 *splits* is a
coin, which shows a one for its upper half, and whose rate is quantised as in the Bernoulli code. A
split is numbered by the first symbol of its upper half.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from twopart.entropy.fields import Cursor
from twopart.entropy.range_coder import (
    WINDOW,
    Reader,
    Writer,
    pause_reading,
    pause_writing,
    put_bit,
    resume_reading,
    resume_writing,
    take_bit,
)
from twopart.immutable import cached, value_type
from twopart.jit.kernel import I64, U8, U16, U64, ConstU8, kernel
from twopart.jit.words import at, choose, put
from twopart.models.bernoulli.model import Bin, quantizer_for
from twopart.theory.lengths import ideal_body_bits
from twopart.theory.quantizers import Quantizer, header_bits

MAX_SYMBOLS = 1 << 16


@kernel
def _put(state: U64, out: U8, symbols: U16, levels: U64) -> None:
    """Code `symbols`, where each split has a one with probability `levels` / 2⁶⁴.

    `state` and `out` are a `Writer`'s.
    """
    coder = resume_writing(state)
    for place in range(len(symbols)):
        first, stop = 0, len(levels)
        while stop - first > 1:
            split = (first + stop) >> 1
            is_upper = at(symbols, place) >= split
            coder = put_bit(coder, out, is_upper, at(levels, split))
            first, stop = choose(is_upper, split, first), choose(is_upper, stop, split)
    pause_writing(state, coder)


@kernel
def _take(state: U64, data: ConstU8, symbols: U16, levels: U64, counts: I64) -> None:
    """Fill `symbols` under `levels`, and add to their `counts`.

    `state` and `data` are a `Reader`'s.
    """
    coder = resume_reading(state)
    for place in range(len(symbols)):
        first, stop = 0, len(levels)
        while stop - first > 1:
            split = (first + stop) >> 1
            coder, is_upper = take_bit(coder, data, at(levels, split))
            first, stop = choose(is_upper, split, first), choose(is_upper, stop, split)
        put(symbols, place, first)
        put(counts, first, at(counts, first) + 1)
    pause_reading(state, coder)


class Split(NamedTuple):
    first: int
    middle: int
    stop: int
    bin: Bin


def _tosses(below: list[int], first: int, middle: int, stop: int) -> tuple[int, int]:
    """A split's ones and tosses, from how many symbols of the data are `below` each symbol."""
    return below[stop] - below[middle], below[stop] - below[first]


@value_type
class Categorical:
    """Part one, but for the alphabet's values."""

    size: int
    splits: list[Split]
    """In preorder, with the lower half first."""

    @classmethod
    def _grown(
        cls,
        size: int,
        count: int,
        bins: int | None,
        name: str,
        bin_of: Callable[[Quantizer, int, int, int], Bin],
    ) -> "Categorical":
        """Unless `bins` is given, a split's K suits the tosses that the splits above it predict."""
        splits, waiting = [], [(0, size, count)]
        while waiting:
            first, stop, expected = waiting.pop()
            if stop - first > 1:
                middle = (first + stop) // 2
                own = bin_of(quantizer_for(expected, bins, name), first, middle, stop)
                upper = expected * own.level.numerator // own.level.denominator
                waiting += [(middle, stop, upper), (first, middle, expected - upper)]
                splits.append(Split(first, middle, stop, own))
        return cls(size, splits)

    @classmethod
    def fitted(cls, counts: I64, bins: int | None, name: str) -> "Categorical":
        below = [0, *counts.cumsum().tolist()]

        def bin_of(quantizer: Quantizer, *ends: int) -> Bin:
            return Bin.fitted(quantizer, *_tosses(below, *ends))

        return cls._grown(len(counts), below[-1], bins, name, bin_of)

    @classmethod
    def read(
        cls, cursor: Cursor, size: int, count: int, bins: int | None, name: str
    ) -> "Categorical":
        """Mirror of `indices`, for `count` symbols."""
        held = n_held = 0

        def bin_of(quantizer: Quantizer, *_: int) -> Bin:
            nonlocal held, n_held
            n_held -= header_bits(quantizer.bins)
            while n_held < 0:
                held, n_held = (held << 8) | cursor.byte(), n_held + 8
            index, held = divmod(held, 1 << n_held)
            return Bin.received(quantizer, index)

        return cls._grown(size, count, bins, name, bin_of)

    def indices(self) -> bytes:
        """Each bin's index in ⌈log₂K⌉ bits, and then zeros to fill a byte."""
        digits = "".join(f"{own.k - 1 + (1 << own.header_bits):b}"[1:] for *_, own in self.splits)
        return (int(f"0{digits}", 2) << (-len(digits) % 8)).to_bytes((len(digits) + 7) // 8)

    @property
    def header_bits(self) -> int:
        return sum(own.bin.header_bits for own in self.splits)

    @property
    def ideal_header_bits(self) -> float:
        return math.fsum(math.log2(own.bin.quantizer.bins) for own in self.splits)

    def ideal_body_bits(self, counts: I64) -> float:
        below = [0, *counts.cumsum().tolist()]
        return math.fsum(
            ideal_body_bits(*_tosses(below, *own[:3]), own.bin.level) for own in self.splits
        )

    @cached
    def _levels(self) -> U64:
        levels = np.zeros(self.size, np.uint64)
        for _, middle, _, own in self.splits:
            levels[middle] = (own.level.numerator << 64) // own.level.denominator
        return levels

    def encode(self, pieces: Iterable[U16]) -> U8:
        writer = Writer()
        for symbols in pieces:
            room = writer.room(WINDOW * header_bits(self.size) * len(symbols))
            _put(writer.state, room, symbols, self._levels)
        return writer.finish()[0]

    def decode(self, reader: Reader, lengths: Iterable[int], counts: I64) -> Iterator[U16]:
        """Pieces of these `lengths`. Each symbol is added to `counts`."""
        for length in lengths:
            symbols = np.empty(length, np.uint16)
            _take(reader.state, reader.data, symbols, self._levels, counts)
            if reader.unread < 0:
                reader.finish()  # Raises, without decoding the rest from nothing.
            yield symbols
