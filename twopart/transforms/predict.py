"""Replaces each element by how far it is from a linear prediction, in zigzag order.

The prediction is the element at the first lag, plus weighted differences between it and the
elements at the other lags. So a constant region is predicted exactly, whatever the weights.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from twopart.entropy.columns import ColumnReader, ColumnWriter, unzigzag, zigzag
from twopart.immutable import cached, immutable
from twopart.jit.kernel import I64, U64, Word, inline, kernel
from twopart.jit.vectors import load, splat, store
from twopart.jit.words import ONES, ZERO, at, i64, put, u64
from twopart.stream import MAX_CHANNELS, Element, Stream
from twopart.transforms.base import Transform
from twopart.wording import counted

FRACTION_BITS = 12
MAX_WEIGHT = 1 << 20
MAX_LAGS = 32
MAX_LAG = 1 << 22
_BLOCK = 64
"""Elements that fill whole words, at any width."""
_VECTOR = 8
"""Elements whose sums are formed together."""


@inline
def _extended(value: int, spare: int, signed: bool) -> int:
    """The number that the low 64 − `spare` bits of `value` stand for."""
    return (value << spare) >> spare if signed else i64(u64(value) & (ONES >> spare))


@inline
def _element(words: U64, first: int, index: int, width: int) -> Word:
    """Element `index` of the bit string that starts at word `first`."""
    return (at(words, first + (index * width >> 6)) << (index * width & 63)) >> (64 - width)


@kernel
def _run(
    words: U64,
    n_bits: int,
    first_word: int,
    number: int,
    stride: int,
    width: int,
    signed: bool,
    base_lag: int,
    lags: I64,
    weights: I64,
    past: I64,
    sums: I64,
    undo: bool,
) -> None:
    """Turn elements of `width` bits into residuals, in place, or if `undo` back again.

    There are `number` strings of `n_bits` in `words`, from `first_word` on and `stride` apart, and
    they are two's complement if `signed`. A prediction is the element `base_lag` back, plus a
    weighted sum of those at the ascending `lags`. `weights` has a row for each lag, which lists the
    channels' weights over and over, for a block and one round more. `past` is room for twice the
    longest lag and some blocks, and `sums` for one vector.
    """
    spare, count, row = 64 - width, n_bits // width, len(weights) // len(lags)
    reach = lags[len(lags) - 1]
    # When undoing, an element is known only once it has been reached, so near lags go one by one.
    near = 0
    while undo and near < len(lags) and lags[near] < _VECTOR:
        near += 1
    for string in range(number):
        first, here = first_word + string * stride, reach
        for place in range(reach):
            put(past, place, 0)
        for start in range(0, count, _BLOCK):
            if here + _BLOCK > len(past):
                for place in range(reach):
                    put(past, place, at(past, here - reach + place))
                here = reach
            size, channel = min(_BLOCK, count - start), start % (row - _BLOCK)
            for index in range(0 if undo else size):
                value = i64(_element(words, first, start + index, width))
                put(past, here + index, _extended(value, spare, signed))
            packed = ZERO
            for index in range(size):
                if not index % _VECTOR:
                    total = splat(1 << (FRACTION_BITS - 1))
                    for lag in range(len(lags) - 1, near - 1, -1):
                        earlier = load(past, here + index - at(lags, lag))
                        total += load(weights, lag * row + channel + index) * earlier
                    store(sums, 0, total)
                whole = at(sums, index % _VECTOR)
                for lag in range(near - 1, -1, -1):
                    weight = at(weights, lag * row + channel + index)
                    whole += weight * at(past, here + index - at(lags, lag))
                guess = at(past, here + index - base_lag) + (whole >> FRACTION_BITS)
                if undo:
                    residual = _element(words, first, start + index, width)
                    result = guess + (i64(residual >> 1) ^ -(i64(residual) & 1))
                    put(past, here + index, _extended(result, spare, signed))
                else:
                    error = ((at(past, here + index) - guess) << spare) >> spare
                    result = (error << 1) ^ (error >> 63)
                packed |= (u64(result) << spare) >> (index * width & 63)
                if not ((index + 1) * width & 63) or index == size - 1:
                    put(words, first + ((start + index) * width >> 6), packed)
                    packed = ZERO
            here += _BLOCK


@immutable
class Predictor(Transform[None]):
    NAME = "prediction"

    signed: bool
    lags: I64
    weights: I64
    """A row for each channel, of a weight for each lag but the first, times 2¹²."""

    @classmethod
    def read(cls, reader: ColumnReader, element: Element) -> Self:
        signed, channels, others = reader.numbers(
            the_sign_flag=1,
            the_number_of_channels=MAX_CHANNELS - 1,
            the_number_of_lags=MAX_LAGS - 1,
        )
        lags = reader.column("a lag", others + 1, MAX_LAG - 1) + 1
        weights = unzigzag(reader.column("a weight", (channels + 1) * others, 2 * MAX_WEIGHT))
        return cls(bool(signed), lags, weights.reshape(channels + 1, others))

    def write(self, writer: ColumnWriter) -> None:
        writer.column((self.signed, len(self.weights) - 1, len(self.lags) - 1))
        writer.column(self.lags - 1)
        writer.column(zigzag(self.weights.ravel()))

    def work(self, element: Element) -> int:
        return 8 + 4 * len(self.lags)

    @cached
    def _terms(self) -> tuple[I64, I64]:
        """As `_run` takes them. The first lag's weight makes each channel's add up to zero."""
        order, channels = np.argsort(self.lags), len(self.weights)
        weights = np.concatenate((-self.weights.sum(1, keepdims=True), self.weights), 1).T[order]
        return self.lags[order], weights[:, np.arange(_BLOCK + channels) % channels].ravel()

    def _apply(self, source: Stream, target: Stream, undo: bool) -> None:
        strings, (lags, weights) = source.strings(), self._terms
        words, beyond = source.to_words(strings), source.length + 1  # Further back is zeros too.
        lags, base_lag = np.minimum(lags, beyond), min(int(self.lags[0]), beyond)
        past, sums = np.empty(2 * lags[-1] + 32 * _BLOCK, np.int64), np.empty(_VECTOR, np.int64)
        width = source.element.width
        _run(words, *strings, width, self.signed, base_lag, lags, weights, past, sums, undo)
        target.fill(words, strings)

    def forward(self, stream: Stream, side: None) -> tuple[None, Sequence[Stream]]:
        (residuals,) = self.room(None, stream)
        self._apply(stream, residuals, undo=False)
        return None, (residuals,)

    def inverse(self, side: None, streams: Sequence[Stream], out: Stream) -> None:
        self._apply(streams[0], out, undo=True)

    def describe(self, side: None, element: Element) -> list[str]:
        if len(self.lags) > 1:
            return [f"each value predicted from {counted(len(self.lags), 'earlier one')}"]
        lag = int(self.lags[0])
        places = "" if lag == 1 else f" {lag:,} places"
        return [f"each value as its difference from the one{places} before it"]
