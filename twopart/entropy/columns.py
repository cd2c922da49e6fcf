"""Columns of unsigned integers on the exact coder, each column learning its own statistics.

An integer is its bit length in unary, then the bits under its leading one. Each unary digit, and
each of the first five bits after it, has a pair of counts; the rest are fair.
"""

import sys
from collections.abc import Sequence
from operator import gt
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from twopart.entropy.fields import within
from twopart.entropy.range_coder import (
    HALF,
    WINDOW,
    Reader,
    Writer,
    Writing,
    pause_reading,
    pause_writing,
    put_bit,
    resume_reading,
    resume_writing,
    take_bit,
)
from twopart.errors import CorruptDataError
from twopart.jit.kernel import I64, U8, U16, U64, ConstU8, Word, brief_kernel, inline, kernel
from twopart.jit.words import ONE, ZERO, at, i64, leading_zeros, put, u64

_LEARNED = 5
"""How many bits under the leading one have counts."""
_CELLS = 65 << _LEARNED
"""Per context. A bit length's cell 0 is its unary digit; the others are a tree of prefixes."""
_MEMORY = 1024
"""Counts are halved when they add up to this."""
_MOST_VALUES_PER_BYTE = 1 << 14
"""No byte of code holds this many values, since no decision is likelier than 1 − 2⁻¹¹."""
_SHORT_COLUMN = 48
"""Up to this length, an array is quicker to gather as a list."""
_OVERRUN = "damaged: part one runs past the end of its segment"
_NO_CONTEXTS = np.empty(0, np.int64)

Column = Sequence[int] | NDArray[Any]


@inline
def _estimate(counts: U16, cell: int) -> Word:
    """Krichevsky and Trofimov's (ones + ½) / (total + 1)."""
    zeros, ones = u64(at(counts, 2 * cell)), u64(at(counts, 2 * cell + 1))
    return (((ones << 32) + u64(1 << 31)) // (zeros + ones + ONE)) << 32


@inline
def _learn(counts: U16, cell: int, bit: bool) -> None:
    """Count `bit` in `cell`, and forget the past by halves."""
    put(counts, 2 * cell + bit, at(counts, 2 * cell + bit) + 1)
    if at(counts, 2 * cell) + at(counts, 2 * cell + 1) == _MEMORY:
        put(counts, 2 * cell, at(counts, 2 * cell) >> 1)
        put(counts, 2 * cell + 1, at(counts, 2 * cell + 1) >> 1)


@inline
def _put_column(coder: Writing, out: U8, values: U64, contexts: I64, counts: U16) -> Writing:
    """Adaptive Elias gamma coding."""
    for cell in range(len(counts)):
        put(counts, cell, 0)
    for index in range(len(values)):
        value, base = at(values, index), _CELLS * at(contexts, index) if len(contexts) else 0
        length = 64 - leading_zeros(value)
        unary = min(length + 1, 64)
        for digit in range(unary + max(length - 1, 0)):
            below = length - 1 - (digit - unary)
            if digit < unary:
                bit, cell = digit < length, base + (digit << _LEARNED)
            else:
                bit = ((value >> (below - 1)) & ONE) != ZERO
                cell = base + (length << _LEARNED) + i64(value >> below)
            learned = digit - unary < _LEARNED
            coder = put_bit(coder, out, bit, _estimate(counts, cell) if learned else HALF)
            if learned:
                _learn(counts, cell, bit)
    return coder


@kernel
def _put_columns(
    state: U64, out: U8, values: U64, columns: I64, contexts: I64, counts: U16
) -> None:
    """Code `values`. `columns` has the length of each column, and whether it has `contexts`.

    A value's context says which part of `counts` it learns in. `state` and `out` are a `Writer`'s.
    """
    coder, first, first_context = resume_writing(state), 0, 0
    for column in range(0, len(columns), 2):
        length, has_contexts = columns[column], columns[column + 1]
        its_contexts, last = contexts[first_context : first_context + length * has_contexts], 0
        for context in its_contexts:
            last = max(last, context)
        its_counts = counts[: 2 * _CELLS * (last + 1)]
        coder = _put_column(coder, out, values[first : first + length], its_contexts, its_counts)
        first, first_context = first + length, first_context + len(its_contexts)
    pause_writing(state, coder)


@brief_kernel
def _take_column(
    state: U64, data: ConstU8, end: int, values: U64, contexts: I64, counts: U16
) -> int:
    """Fill `values`, and return the greatest, capped at 2⁶².

    `contexts` is empty, or says for each value which part of `counts` it learns in. `state` and
    `data` are a `Reader`'s. If the code runs past `end`, it returns −1 and leaves the state alone.
    """
    coder, greatest = resume_reading(state), ZERO
    for cell in range(len(counts)):
        put(counts, cell, 0)
    for index in range(len(values)):
        base = _CELLS * at(contexts, index) if len(contexts) else 0
        length, value = 0, ZERO
        while length < 64:
            coder, bit = take_bit(coder, data, _estimate(counts, base + (length << _LEARNED)))
            _learn(counts, base + (length << _LEARNED), bit)
            if not bit:
                break
            length, value = length + 1, ONE
        for digit in range(length - 1):
            cell = base + (length << _LEARNED) + i64(value)
            coder, bit = take_bit(
                coder, data, _estimate(counts, cell) if digit < _LEARNED else HALF
            )
            if digit < _LEARNED:
                _learn(counts, cell, bit)
            value = (value << 1) | u64(bit)
        put(values, index, value)
        greatest = max(greatest, value)
        if coder[2] > end:
            return -1
    pause_reading(state, coder)
    return i64(min(greatest, u64(1 << 62)))


def _statistics(contexts: NDArray[Any]) -> tuple[I64, U16]:
    return contexts.astype(np.int64), np.empty(2 * _CELLS * (int(contexts.max()) + 1), np.uint16)


def _one_context() -> tuple[I64, U16]:
    return _NO_CONTEXTS, np.empty(2 * _CELLS, np.uint16)


def zigzag(values: I64) -> I64:
    """0, −1, 1, −2 … become 0, 1, 2, 3 …"""
    return (values << 1) ^ (values >> 63)


def unzigzag(values: I64) -> I64:
    return (values >> 1) ^ -(values & 1)


class ColumnWriter:
    """Gathers columns, and codes them all in one call when their length or bytes are asked for."""

    def __init__(self) -> None:
        self._writer = Writer()
        self._arrays: list[NDArray[Any]] = []
        self._numbers: list[int] = []
        """The values that follow those in `_arrays`."""
        self._columns: list[int] = []
        self._contexts: list[NDArray[Any]] = []

    def column(self, values: Column, contexts: NDArray[Any] | None = None) -> None:
        """Values with the same context, a small number, share statistics."""
        if not (length := len(values)):
            return
        self._columns += length, contexts is not None
        if contexts is not None:
            self._contexts.append(contexts)
        if not isinstance(values, np.ndarray):
            self._numbers += values
        elif length <= _SHORT_COLUMN:
            self._numbers += values.tolist()
        else:
            self._arrays += np.array(self._numbers, np.uint64), values
            self._numbers = []

    def _caught_up(self) -> Writer:
        if not self._columns:
            return self._writer
        values, longest = np.array(self._numbers, np.uint64), 64
        if self._arrays:
            values = np.concatenate((*self._arrays, values), dtype=np.uint64, casting="unsafe")
            longest = int(values.max()).bit_length() if len(values) > 4096 else longest
        statistics = (
            _statistics(np.concatenate(self._contexts)) if self._contexts else _one_context()
        )
        # Learning keeps a long run of decisions under 2 bits each.
        room = self._writer.room(len(values) * (longest // 2 + 2) + 128 * len(self._columns))
        _put_columns(self._writer.state, room, values, np.array(self._columns), *statistics)
        self._arrays, self._numbers, self._columns, self._contexts = [], [], [], []
        return self._writer

    @property
    def bits(self) -> int:
        """Whole bits decided so far."""
        return self._caught_up().bits

    def finish(self) -> tuple[U8, int]:
        """The bytes, zero-padded, and the length of the code in bits."""
        return self._caught_up().finish()


class ColumnReader(Reader):
    """Reads from a copy of only as much of `data` as its columns have needed."""

    def __init__(self, data: ConstU8) -> None:
        self._all, self._plain = data, _one_context()
        self._values_read, self._most_values, self._counted = 0, sys.maxsize, ""
        super().__init__(data[:4096])

    def limit_values(self, name: str, most: int) -> None:
        """Refuse over `most` values from here on. A few bytes of code can stand for thousands."""
        self._values_read, self._most_values, self._counted = 0, most, name

    def _take(self, count: int, contexts: NDArray[Any] | None) -> tuple[U64, int]:
        """The values, and what `_take_column` gives for the greatest."""
        if count > _MOST_VALUES_PER_BYTE * (len(self._all) + 1):
            raise CorruptDataError(_OVERRUN)
        self._values_read = within(self._counted, self._values_read + count, self._most_values)
        values = np.empty(count, np.uint64)
        statistics = self._plain if contexts is None or not count else _statistics(contexts)
        while True:
            is_all = self.size == len(self._all)
            end = self.size if is_all else self.size - WINDOW
            if (greatest := _take_column(self.state, self.data, end, values, *statistics)) >= 0:
                return values, greatest
            if is_all:
                raise CorruptDataError(_OVERRUN)
            self._load(self._all[: 8 * self.size + 8 * count])

    def words(self, count: int, contexts: NDArray[Any] | None = None) -> U64:
        return self._take(count, contexts)[0]

    def column(
        self, name: str, count: SupportsIndex, limit: int, contexts: NDArray[Any] | None = None
    ) -> I64:
        values, greatest = self._take(int(count), contexts)
        if greatest > limit and len(values):
            within(name, int(values.max()), limit)
        return values.view(np.int64)

    def numbers(self, **limits: int) -> list[int]:
        """One column of a few numbers, each with a name and a limit."""
        values: list[int] = self._take(len(limits), None)[0].tolist()
        if any(map(gt, values, limits.values())):
            for (name, limit), value in zip(limits.items(), values, strict=True):
                within(name.replace("_", " "), value, limit)
        return values

    def charge(self, costs: dict[str, int], name: str | None, since: int) -> None:
        """Add to `costs[name]` the bits read since `self.bits` was `since`, if there is a name."""
        if name:
            costs[name] = costs.get(name, 0) + self.bits - since
