"""Bits as a text of 0s and 1s, read and written a chunk at a time."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from twopart.errors import InputError

_CHUNK = 1 << 16
_LONGEST_FLOAT = 100
_WIDE_SPACES = "\x85\xa0\u2028\u2029\u202f\ufeff"
_SEPARATORS = b"\n\t\v\f,;\"'[]"
_TO_SPACES = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))
# -0.0 is what rounding a small negative number leaves.
_FLOAT = re.compile(rb" (?:(1)(?:\.0*)?(?:[eE][+-]?0+)?|-?0(?:\.0*)?(?:[eE][+-]?\d+)?) ")
# R starts each line with the index of its first value: [1] 0 0 1. No list has a bare value there.
_R_INDEX = re.compile(rb"""\[[1-9]\d{0,18}\](?=[ \t]{1,40}["']?[-\d])""")
_UNFINISHED_R_INDEX = re.compile(rb"""\[\d{0,19}(\][ \t]{0,40}["']?)?\Z""")
_LONGEST_R_INDEX = 62


class _Fault(Exception):
    """What is wrong with a chunk, and at which byte."""

    def __init__(self, cause: str, position: int) -> None:
        self.cause, self.position = cause, position


def _plain_digits(words: bytes) -> bytes:
    """The digits of `words`, which has a space at each end. A float is one digit.

    A text spells its floats in few ways, so the loop runs once a spelling, not once a number.
    """
    rest = words
    while stray := rest.translate(None, b"01 ")[:1]:
        at = rest.index(stray)
        word = rest[rest.rindex(b" ", 0, at) : rest.index(b" ", at) + 1]
        match = _FLOAT.fullmatch(word)
        if not match or len(word) > _LONGEST_FLOAT:
            offset = word.index(stray)
            excerpt = word[max(offset - 12, 0) : offset + 24].strip().decode(errors="ignore")
            raise _Fault(f"{excerpt!r} is not 0 or 1", words.index(word))
        digit = b" 1 " if match[1] else b" 0 "
        # Twice, since neighbours share the space between them.
        rest = rest.replace(word, digit).replace(word, digit)
    return rest.translate(None, b" ")


def _whole_words(words: bytes) -> int:
    """How much of `words` can be read without seeing what follows."""
    end = words.rfind(b" ") + 1
    if len(words) - end <= _LONGEST_FLOAT:
        return end
    # Too long for a float. Two digits of a run are held back, so its end cannot pass for one.
    return len(words) if words[end:].translate(None, b"01") else len(words) - 2


def _before_r_index(chunk: bytes) -> int:
    """How much of `chunk` comes before what may yet turn out to be one of R's indices."""
    match = _UNFINISHED_R_INDEX.search(chunk, max(len(chunk) - _LONGEST_R_INDEX, 0))
    return match.start() if match else len(chunk)


class _Brackets:
    """Requires that all digits are in brackets, or none. Otherwise some of them are labels."""

    def __init__(self) -> None:
        self._depth = 0
        self._digits_are_inside: bool | None = None

    def check(self, text: bytes) -> None:
        characters = np.frombuffer(text, np.uint8)
        if b"[" in text or b"]" in text:
            steps = (characters == ord("[")).astype(np.int8) - (characters == ord("]"))
            depths = self._depth + np.cumsum(steps)
            self._depth = int(depths[-1])
        else:
            depths = np.full(1, self._depth)
        is_digit = (characters == ord("0")) | (characters == ord("1"))
        is_inside = np.broadcast_to(depths > 0, len(text))
        if self._digits_are_inside is None and is_digit.any():
            self._digits_are_inside = bool(is_inside[is_digit.argmax()])
        is_odd = is_digit & (is_inside != bool(self._digits_are_inside))
        if is_odd.any():
            cause = "some digits are in brackets and some are not; remove those that are labels"
            raise _Fault(cause, int(is_odd.argmax()))


def _read_chunk(text: io.TextIOWrapper) -> bytes:
    chunk = text.read(_CHUNK)
    for space in _WIDE_SPACES:
        chunk = chunk.replace(space, " ")
    return chunk.encode()


def _read_digits(source: io.RawIOBase) -> Iterator[bytes]:
    buffered = io.BufferedReader(source)
    # Windows saves "Unicode" text as UTF-16.
    text = io.TextIOWrapper(buffered, json.detect_encoding(buffered.peek(4)[:4]), errors="replace")
    line, held, delimiters = 1, b"", set[int]()
    brackets = _Brackets()
    try:
        while chunk := held + (fresh := _read_chunk(text)):
            chunk = _R_INDEX.sub(lambda index: b" " * len(index[0]), chunk)
            words = chunk.translate(_TO_SPACES)
            end = min(_whole_words(words), _before_r_index(chunk)) if fresh else len(words)
            digits = _plain_digits(b" %b " % words[:end])
            brackets.check(chunk[:end])
            new = [mark for mark in b",;" if mark not in delimiters and mark in chunk]
            delimiters.update(new)
            if len(delimiters) > 1:
                cause = "with both commas and semicolons, 1,0 could be one number or two"
                raise _Fault(cause, max(map(chunk.index, new)))
            yield digits
            line, held = line + chunk.count(b"\n"), chunk[end:]
    except _Fault as fault:
        line += chunk.count(b"\n", 0, fault.position)
        raise InputError(f"line {line}: {fault.cause}") from None
    finally:
        text.detach().detach()  # Or they would close `source`.


def _packed(digits: bytes) -> memoryview:
    return np.packbits(np.frombuffer(digits, np.uint8) == ord("1")).data


def pack_digits(source: io.RawIOBase, sink: io.RawIOBase) -> int:
    """Write the digits of a text as bits, most significant first, and return their number."""
    n_bits, pending = 0, b""
    for digits in _read_digits(source):
        n_bits += len(digits)
        pending += digits
        whole = len(pending) & ~7
        sink.write(_packed(pending[:whole]))
        pending = pending[whole:]
    sink.write(_packed(pending))
    return n_bits


def holds_only_digits(source: io.RawIOBase) -> bool:
    """Whether `pack_digits` would accept this text and find a digit in it."""
    try:
        return sum(map(len, _read_digits(source))) > 0
    except InputError:
        return False


class DigitWriter(io.RawIOBase):
    """Writes packed bits as digits. `write` drops whatever follows the first `n_bits`."""

    def __init__(self, sink: io.RawIOBase, n_bits: int) -> None:
        self._sink = sink
        self._left = n_bits

    def write_bits(self, packed: Any, n_bits: int) -> None:
        for start in range(0, n_bits, 8 * _CHUNK):
            chunk = np.frombuffer(packed, np.uint8)[start // 8 :][:_CHUNK]
            digits = np.unpackbits(chunk)[: n_bits - start] + ord("0")
            self._sink.write(digits.data)

    def write(self, data: Any) -> int:
        n_bits = min(8 * len(data), self._left)
        self.write_bits(data, n_bits)
        self._left -= n_bits
        return len(data)
