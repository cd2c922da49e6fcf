"""What an element is expected to be, and how far off that is likely to be."""

from dataclasses import field
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np

from twopart.entropy.columns import ColumnReader, ColumnWriter, unzigzag, zigzag
from twopart.errors import CorruptDataError
from twopart.immutable import immutable
from twopart.jit.kernel import I64, inline
from twopart.models.numeric.settings import Record
from twopart.models.numeric.step import BUCKETS, FLAGS, SCALE_TAPS
from twopart.stream import MAX_CHANNELS

MAX_TAPS = 64
MAX_LAG = 1 << 22
MAX_WEIGHT = 1 << 24
MAX_FRACTION_BITS = 20
MAX_GAIN = 6
MAX_MEMORY = 6


@immutable
class Linear:
    """x at the first lag + (bias + Σ weight · (x at its lag − start)) / 2^fraction_bits."""

    start: int
    """A typical value, which also stands for elements before the first."""
    biases: I64
    """For each channel."""
    lags: I64 = field(default_factory=lambda: np.empty(0, np.int64))
    """With none, the start takes the place of the first."""
    weights: I64 = field(default_factory=lambda: np.empty((1, 0), np.int64))
    """A row for each channel."""
    fraction_bits: int = 0
    opening: int = 0
    """Tiles of steps at the start, where far neighbours are missing. If there are any, the biases
    and weights for them follow the others."""

    @property
    def channels(self) -> int:
        return len(self.biases) // (1 + bool(self.opening))

    @classmethod
    def read(cls, reader: ColumnReader, width: int) -> Self:
        others, taps, fraction_bits, opening = reader.numbers(
            the_number_of_channels=MAX_CHANNELS - 1,
            the_number_of_taps=MAX_TAPS,
            the_precision_of_weights=MAX_FRACTION_BITS,
            the_length_of_the_opening=MAX_LAG,
        )
        rows = (others + 1) * (1 + bool(opening))
        words = reader.words(rows + 1)
        if int(words[0]) >> width:
            raise CorruptDataError("damaged: the predictor's start is out of range")
        biases = (words[1:] >> 1).view(np.int64) ^ -(words[1:] & 1).view(np.int64)
        lags = reader.column("a lag", taps, MAX_LAG - 1) + 1
        weights = unzigzag(reader.column("a weight", rows * taps, 2 * MAX_WEIGHT))
        weights = weights.reshape(rows, taps)
        weights[:, :1] -= weights[:, 1:].sum(axis=1, keepdims=True)
        return cls(int(words[0]), biases, lags, weights, fraction_bits, opening)

    def write(self, writer: ColumnWriter) -> None:
        """The first weight is sent as the sum of them all, which is usually near zero."""
        writer.column((self.channels - 1, len(self.lags), self.fraction_bits, self.opening))
        biases = self.biases.tolist()
        writer.column([self.start, *((bias << 1) ^ (bias >> 63) for bias in biases)])
        writer.column(self.lags - 1)
        weights = self.weights.copy()
        weights[:, :1] = weights.sum(axis=1, keepdims=True)
        writer.column(zigzag(weights.ravel()))


class Clue(IntEnum):
    """What a flag says: of a neighbour's token, or of the element's own prediction."""

    NEGATIVE = 0
    EXACT = 1
    FILLED = 2
    QUARTER = 3
    """The second bit of the fraction that the prediction drops,"""
    HALF = 4
    """and the first."""
    FALLING = 5
    """The weighted sum is negative."""


class Flag(NamedTuple):
    clue: Clue
    neighbour: int = 0
    """Which of the scale's neighbours it describes; 0 for a clue from the prediction."""


FLAG_CODES = [
    Flag(clue, neighbour)
    for clue in Clue
    for neighbour in range(SCALE_TAPS if clue < Clue.QUARTER else 1)
]
"""Every flag, in the order of the numbers by which part one names them."""
_QUARTER, _FIRST_OWN_CODE = Clue.QUARTER.value, FLAG_CODES.index(Flag(Clue.QUARTER))


class Scale(NamedTuple):
    """A weighted mean of four neighbours' errors, and some flags. Together they pick a context."""

    lags: tuple[int, ...]
    weights: tuple[int, ...]
    """In sixteenths."""
    flags: tuple[Flag, ...] = ()
    gain: int = 0
    """A token counts 2^gain times, so that small ones keep their precision."""
    memory: int = 0
    """An element's error is its scale, moved 2^−memory of the way to its token."""
    floor: int = 0
    """Where the first bucket starts, in 256ths of the scale's range."""
    bucket: int = 16
    """The size of each, in the same unit."""

    @classmethod
    def read(cls, reader: ColumnReader) -> Self:
        n_flags, gain, memory, floor, others = reader.numbers(
            the_number_of_flags=FLAGS,
            the_gain_of_errors=MAX_GAIN,
            the_memory_of_errors=MAX_MEMORY,
            the_floor_of_the_scale=255,
            the_size_of_a_bucket=15,
        )
        fields = reader.column("a lag", 2 * SCALE_TAPS + n_flags, MAX_LAG - 1).tolist()
        lags = tuple(lag + 1 for lag in fields[:SCALE_TAPS])
        weights, codes = fields[SCALE_TAPS : 2 * SCALE_TAPS], fields[2 * SCALE_TAPS :]
        if sum(weights) > 16 or max(codes, default=0) >= len(FLAG_CODES):
            raise CorruptDataError("damaged: the scale's weights or flags are out of range")
        flags = tuple(FLAG_CODES[code] for code in codes)
        return cls(lags, tuple(weights), flags, gain, memory, floor, others + 1)

    def write(self, writer: ColumnWriter) -> None:
        writer.column((len(self.flags), self.gain, self.memory, self.floor, self.bucket - 1))
        codes = map(FLAG_CODES.index, self.flags)
        writer.column([*(lag - 1 for lag in self.lags), *self.weights, *codes])

    def settings(self) -> dict[str, Any]:
        codes = map(FLAG_CODES.index, self.flags)
        return {
            "scale_weights": [min(weight << 12, 0xFFFF) for weight in self.weights],
            "flags": sum((code + 1) << (4 * place) for place, code in enumerate(codes)),
            "gain": 8 + self.gain,
            "largest_token": 255 >> self.gain,
            "memory": self.memory,
            "floor": self.floor,
            "bucket": self.bucket,
        }


@inline
def complete_scale(s: Record) -> None:
    """Work out the settings that follow from `flags`, `floor`, `bucket` and `scale_weights`."""
    s.lowest_scale, s.zoom = s.floor << 8, 256 // s.bucket
    s.first_error = min(s.floor + BUCKETS // 2 * s.bucket, 255) << 8
    s.if_negative = s.if_exact = s.if_filled = s.if_quarter = s.if_half = s.if_falling = 0
    s.has_scale = s.flags
    for neighbour in range(SCALE_TAPS):
        s.flags_from[neighbour] = 0
        s.has_scale |= s.scale_weights[neighbour]
    for place in range(FLAGS):
        code, bit = ((s.flags >> (4 * place)) & 15) - 1, 1 << place
        clue = code // SCALE_TAPS if code < _FIRST_OWN_CODE else code - _FIRST_OWN_CODE + _QUARTER
        if 0 <= code < _FIRST_OWN_CODE:
            s.flags_from[code % SCALE_TAPS] |= bit
        s.if_negative |= bit * (clue == Clue.NEGATIVE.value)
        s.if_exact |= bit * (clue == Clue.EXACT.value)
        s.if_filled |= bit * (clue == Clue.FILLED.value)
        s.if_quarter |= bit * (clue == Clue.QUARTER.value)
        s.if_half |= bit * (clue == Clue.HALF.value)
        s.if_falling |= bit * (clue == Clue.FALLING.value)
    s.has_own_flags = s.if_quarter | s.if_half | s.if_falling
