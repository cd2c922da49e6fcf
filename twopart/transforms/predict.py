"""Replaces each element by how far it is from a linear prediction, in zigzag order.

The prediction is the element at the first lag, plus weighted differences between it and the
elements at the other lags. So a constant region is predicted exactly, whatever the weights.
"""

from dataclasses import dataclass

import numpy as np

from twopart.entropy.bitstring import Strings
from twopart.entropy.columns import ColumnReader, ColumnWriter, unzigzag, zigzag
from twopart.jit.kernel import I64, U64, kernel
from twopart.jit.words import ONES, ZERO, at, i64, put, u64

FRACTION_BITS = 12
MAX_WEIGHT = 1 << 20
MAX_LAGS = 32
MAX_LAG = 1 << 22
MAX_CHANNELS = 64


@kernel
def _run(
    words: U64,
    n_bits: int,
    first_word: int,
    number: int,
    stride: int,
    width: int,
    signed: bool,
    lags: I64,
    weights: I64,
    past: I64,
    undo: bool,
) -> None:
    """In place. `past` is a ring of the latest elements, a power of two longer than any lag."""
    spare, ring, others = 64 - width, len(past) - 1, len(lags) - 1
    for string in range(number):
        for slot in range(len(past)):
            put(past, slot, 0)
        index = row = 0
        for word in range((n_bits + 63) >> 6):
            old, new = at(words, first_word + string * stride + word), ZERO
            for shift in range(0, min(64, n_bits - 64 * word), width):
                base, total = at(past, (index - lags[0]) & ring), 1 << (FRACTION_BITS - 1)
                for lag in range(others, 0, -1):
                    total += at(weights, row + lag - 1) * (
                        at(past, (index - at(lags, lag)) & ring) - base
                    )
                guess, given = base + (total >> FRACTION_BITS), (old << shift) >> spare
                if undo:
                    value = result = guess + (i64(given >> 1) ^ -(i64(given) & 1))
                else:
                    value = i64(given)
                    error = ((value - guess) << spare) >> spare
                    result = (error << 1) ^ (error >> 63)
                new |= (u64(result) << spare) >> shift
                put(
                    past,
                    index & ring,
                    (value << spare) >> spare if signed else value & (ONES >> spare),
                )
                index += 1
                row = row + others if row + others < len(weights) else 0
            put(words, first_word + string * stride + word, new)


@dataclass(frozen=True)
class Predictor:
    signed: bool
    lags: I64
    weights: I64
    """A row for each channel, of a weight for each lag but the first, times 2¹²."""

    def run(self, words: U64, strings: Strings, width: int, undo: bool = False) -> None:
        lags = np.minimum(self.lags, strings.n_bits // width + 1)  # Further back is zeros too.
        past = np.empty(1 << int(lags.max()).bit_length(), np.int64)
        _run(words, *strings, width, self.signed, lags, self.weights.ravel(), past, undo)

    def write(self, writer: ColumnWriter) -> None:
        writer.column((self.signed, len(self.weights) - 1, len(self.lags) - 1))
        writer.column(self.lags - 1)
        writer.column(zigzag(self.weights.ravel()))

    @classmethod
    def read(cls, reader: ColumnReader) -> "Predictor":
        signed, channels, others = reader.numbers(
            the_sign_flag=1,
            the_number_of_channels=MAX_CHANNELS - 1,
            the_number_of_lags=MAX_LAGS - 1,
        )
        lags = reader.column("a lag", others + 1, MAX_LAG - 1) + 1
        weights = unzigzag(reader.column("a weight", (channels + 1) * others, 2 * MAX_WEIGHT))
        return cls(bool(signed), lags, weights.reshape(channels + 1, others))
