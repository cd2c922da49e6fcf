"""The exact arithmetic coder, under probabilities of your own.

`p` is always the probability of a one: a single number, or one for each bit. There is one
bitstream, so a code may be written at once and read step by step, or the other way round. It is
bare: it holds neither the number of bits nor a checksum.
"""

import math
from collections.abc import Iterator
from copy import deepcopy

import numpy as np
from bitarray import bitarray
from numpy.typing import ArrayLike

from twopart.entropy.arguments import Bits, Floats, as_bits, as_floats, spread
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
from twopart.errors import InputError
from twopart.jit.kernel import U8, U64, ConstF64, ConstU8, Word, inline, kernel
from twopart.jit.words import ONES, u64
from twopart.options import MAX_RAW_BITS, whole_number
from twopart.theory.redundancy import bit_information

__all__ = ["Decoder", "Encoder", "decode", "encode", "ideal_bits"]

_BLOCK = 1 << 16


@inline
def _fraction(p: float) -> Word:
    """p·2⁶⁴. Scaling by a power of two is exact, so every machine agrees."""
    return u64(p * 2.0**64) if p < 1 else ONES


@kernel
def _put_one(state: U64, out: U8, bit: bool, p: float) -> None:
    """Code `bit`, which is a one with probability `p`. `state` and `out` are a `Writer`'s."""
    pause_writing(state, put_bit(resume_writing(state), out, bit, _fraction(p)))


@kernel
def _put_many(state: U64, out: U8, bits: ConstU8, p: ConstF64) -> None:
    """Code `bits`, a byte each, under their probabilities `p`. `state` and `out` are a
    `Writer`'s."""
    coder = resume_writing(state)
    for i in range(len(bits)):
        coder = put_bit(coder, out, bits[i] != 0, _fraction(p[i]))
    pause_writing(state, coder)


@kernel
def _take_one(state: U64, data: ConstU8, p: float) -> bool:
    """Decode a bit that is a one with probability `p`. `state` and `data` are a `Reader`'s."""
    coder, bit = take_bit(resume_reading(state), data, _fraction(p))
    pause_reading(state, coder)
    return bit


@kernel
def _take_many(state: U64, data: ConstU8, bits: U8, p: ConstF64) -> None:
    """Fill `bits`, a byte each, under their probabilities `p`. `state` and `data` are a
    `Reader`'s."""
    coder = resume_reading(state)
    for i in range(len(bits)):
        coder, bits[i] = take_bit(coder, data, _fraction(p[i]))
    pause_reading(state, coder)


def _blocks(bits: Bits, p: Floats) -> Iterator[tuple[U8, Floats]]:
    """Runs of bits in C order, each with its probabilities. A single p is never spread in full."""
    flat, each = bits.ravel().view(np.uint8), spread("p", p, bits.shape).reshape(-1)
    for start in range(0, len(flat), _BLOCK):
        yield flat[start : start + _BLOCK], np.ascontiguousarray(each[start : start + _BLOCK])


def _one_probability(p: float) -> float:
    if isinstance(p, float) and 0 <= p <= 1:
        return p
    return float(spread("p", as_floats("p", p), ()))


class Encoder:
    """Writes a code step by step, so that each p may depend on the bits before it."""

    def __init__(self) -> None:
        self._writer = Writer()

    def put(self, bit: int, p: float) -> None:
        """Code one bit."""
        if not (isinstance(bit, int | np.integer | np.bool_) and bit in (0, 1)):
            bit = bool(spread("a bit", as_bits("a bit", bit), ()))
        _put_one(self._writer.state, self._writer.room(WINDOW), bool(bit), _one_probability(p))

    def put_many(self, bits: ArrayLike | bitarray, p: ArrayLike) -> None:
        """Code an array of bits. If the input is refused, none of it has been coded."""
        for block, each in _blocks(as_bits("a bit", bits), as_floats("p", p)):
            _put_many(self._writer.state, self._writer.room(WINDOW * len(block)), block, each)

    def finish(self) -> tuple[bytes, int]:
        """The code so far, zero-padded to a byte, and its length in bits. Coding may go on."""
        code, length = deepcopy(self._writer).finish()  # Finishing carries into the buffer.
        return code.tobytes(), length


class Decoder:
    """Reads a code step by step, given the same probabilities. Anything may follow the code."""

    def __init__(self, code: bytes) -> None:
        if not isinstance(code, bytes | bytearray | memoryview):
            raise InputError(f"the code must be bytes, not {type(code).__name__}")
        self._reader = Reader(np.frombuffer(bytes(code), np.uint8))

    def take(self, p: float) -> int:
        """Decode one bit."""
        return int(_take_one(self._reader.state, self._reader.data, _one_probability(p)))

    def take_many(self, p: ArrayLike, n_bits: int | None = None) -> Bits:
        """Decode `n_bits`, or by default a bit for each element of `p`, in its shape."""
        p = as_floats("p", p)
        if n_bits is None and p.ndim == 0:
            raise InputError("with a single p, n_bits must say how many bits to decode")
        shape = p.shape if n_bits is None else whole_number("n_bits", n_bits, 0, MAX_RAW_BITS)
        bits = np.empty(shape, np.bool_)
        for block, each in _blocks(bits, p):
            _take_many(self._reader.state, self._reader.data, block, each)
            if self._reader.unread < 0:
                self.finish()  # Raises, without decoding the rest from nothing.
        return bits

    def finish(self) -> int:
        """The length in bits of the code read. An error if it does not end here."""
        return self._reader.finish()


def encode(bits: ArrayLike | bitarray, p: ArrayLike) -> bytes:
    """The code for `bits`: under 2 bits over `ideal_bits`, then zeros to fill a byte."""
    encoder = Encoder()
    encoder.put_many(bits, p)
    return encoder.finish()[0]


def decode(code: bytes, p: ArrayLike, n_bits: int | None = None) -> Bits:
    """The bits that `encode` was given, as bools. A single `p` needs `n_bits`."""
    decoder = Decoder(code)
    bits = decoder.take_many(p, n_bits)
    decoder.finish()
    return bits


def ideal_bits(bits: ArrayLike | bitarray, p: ArrayLike) -> float:
    """−log₂ of the probability of `bits`, from the formula. Infinite if that is 0."""
    blocks = _blocks(as_bits("a bit", bits), as_floats("p", p))
    return math.fsum(bit_information(block.view(np.bool_), each) for block, each in blocks)
