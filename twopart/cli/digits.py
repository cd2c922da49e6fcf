"""Bits as a text of 0s and 1s, read and written a chunk at a time."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from bitarray import bitarray

from twopart.errors import InputError

_CHUNK = 1 << 16
_LONGEST_FLOAT = 100
_SEPARATORS = "\n\t\v\f,;\"'[]\x85\xa0\u2028\u2029\u202f\ufeff"
_TO_SPACES = str.maketrans(dict.fromkeys(_SEPARATORS, " "))
_WITHOUT_DIGITS = str.maketrans("", "", "01 ")
# -0.0 is what rounding a small negative number leaves.
_FLOAT = re.compile(r" (?:-(?=0[.eE]))?([01])(?:\.0*)?(?:[eE][+-]?0{1,3})? ")


class _Fault(Exception):
    """What is wrong with a chunk, and at which character."""

    def __init__(self, cause: str, position: int) -> None:
        self.cause, self.position = cause, position


def _plain_digits(words: str) -> str:
    """The digits of `words`, which has a space at each end. A float is one digit.

    A text spells its floats in few ways, so the loop runs once a spelling, not once a number.
    """
    rest = words
    while stray := rest.translate(_WITHOUT_DIGITS)[:1]:
        at = rest.index(stray)
        word = rest[rest.rindex(" ", 0, at) : rest.index(" ", at) + 1]
        match = _FLOAT.fullmatch(word)
        if not match or len(word) > _LONGEST_FLOAT:
            offset = word.index(stray)
            excerpt = word[max(offset - 12, 0) : offset + 24].strip(" ")
            raise _Fault(f"{excerpt!r} is not 0 or 1", words.index(word))
        # Twice, since neighbours share the space between them.
        rest = rest.replace(word, f" {match[1]} ").replace(word, f" {match[1]} ")
    return rest


def _whole_words(words: str) -> int:
    """How much of `words` can be read without seeing what follows."""
    end = words.rfind(" ") + 1
    if len(words) - end <= _LONGEST_FLOAT:
        return end
    # Too long for a float. A run of digits may be cut if what is left still cannot start one.
    return len(words) if words[end:].translate(_WITHOUT_DIGITS) else len(words) - 2


def _read_digits(source: io.RawIOBase) -> Iterator[bitarray]:
    buffered = io.BufferedReader(source)
    # Windows saves "Unicode" text as UTF-16.
    text = io.TextIOWrapper(buffered, json.detect_encoding(buffered.peek(4)[:4]), errors="replace")
    line, held, delimiters = 1, "", set[str]()
    try:
        while chunk := held + (fresh := text.read(_CHUNK)):
            words = chunk.translate(_TO_SPACES)
            end = _whole_words(words) if fresh else len(words)
            digits = _plain_digits(f" {words[:end]} ")
            new = [mark for mark in ",;" if mark in chunk and mark not in delimiters]
            delimiters.update(new)
            if len(delimiters) > 1:
                cause = "with both commas and semicolons, 1,0 could be one number or two"
                raise _Fault(cause, max(map(chunk.index, new)))
            yield bitarray(digits, endian="big")
            line, held = line + chunk.count("\n"), chunk[end:]
    except _Fault as fault:
        line += chunk.count("\n", 0, fault.position)
        raise InputError(f"line {line}: {fault.cause}") from None
    finally:
        text.detach().detach()  # Or they would close `source`.


def pack_digits(source: io.RawIOBase, sink: io.RawIOBase) -> int:
    """Write the digits of a text as bits, most significant first, and return their number."""
    n_bits, bits = 0, bitarray(endian="big")
    for more in _read_digits(source):
        n_bits += len(more)
        bits += more
        whole = len(bits) & ~7
        sink.write(bits[:whole].tobytes())
        del bits[:whole]
    sink.write(bits.tobytes())
    return n_bits


def holds_only_digits(source: io.RawIOBase) -> bool:
    """Whether `pack_digits` would accept this text and find a digit in it."""
    try:
        return sum(map(len, _read_digits(source))) > 0
    except InputError:
        return False


class DigitWriter(io.RawIOBase):
    """Writes packed bits as one line of digits.

    The last byte is held back, since only the end of the decoding tells how much of it is padding.
    """

    def __init__(self, sink: io.RawIOBase) -> None:
        self._sink = sink
        self._held = b""
        self._written = 0

    def write(self, data: Any) -> int:
        packed = memoryview(data).cast("B")
        for start in range(0, len(packed), _CHUNK):
            chunk = self._held + packed[start : start + _CHUNK]
            self._spell(chunk, 8 * (len(chunk) - 1))
            self._held = chunk[-1:]
        return len(packed)

    def finish(self, n_bits: int) -> None:
        """End the text at `n_bits` digits."""
        self._spell(self._held, n_bits - self._written)
        self._sink.write(b"\n")

    def _spell(self, packed: bytes, n_bits: int) -> None:
        bits = np.unpackbits(np.frombuffer(packed, np.uint8), count=n_bits)
        self._sink.write((bits + ord("0")).data)
        self._written += n_bits
