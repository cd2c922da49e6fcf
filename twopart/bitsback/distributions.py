"""Distributions over arrays of independent symbols, and the stack they are pushed on.

Every symbol keeps at least one slot, so even one of probability 0 can be pushed, for 24 bits.
Parameters are checked as they become tables, on which alone the kernels' safety rests.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from twopart.entropy.arguments import (
    Floats,
    as_bits,
    as_floats,
    as_numbers,
    own_floats,
    refusal,
    spread,
)
from twopart.entropy.rans import (
    SLOTS,
    RansStack,
    pause_popping,
    pause_pushing,
    pop_bit,
    pop_symbol,
    push_bit,
    push_symbol,
    resume,
)
from twopart.errors import CorruptDataError, InputError, LimitError
from twopart.jit.kernel import I64, U8, U32, ConstF64, ConstU8, kernel
from twopart.jit.words import at, i64, u64
from twopart.options import whole_number
from twopart.theory.redundancy import bit_information

MAX_SYMBOLS = 1 << 16
"""The slots kept for improbable symbols then cost under 0.006 bits a symbol."""
_SUM_TOLERANCE = 0.01

Shape = tuple[int, ...]
Symbols = NDArray[Any]


def as_shape(shape: int | Shape) -> Shape:
    sides = shape if isinstance(shape, tuple | list) else (shape,)
    return tuple(whole_number("a side of shape", side, 0, (1 << 32) - 1) for side in sides)


class Distribution(ABC):
    """One distribution for each element of an array of `shape`, which broadcasts as in numpy."""

    shape: Shape

    @abstractmethod
    def information(self, symbols: ArrayLike) -> float:
        """−log₂ of the probability of `symbols`, from the formula and not the coder's slots."""

    @abstractmethod
    def sample(self, rng: np.random.Generator, shape: Shape) -> Symbols:
        """A draw that owes nothing to any stack."""

    @abstractmethod
    def _push(self, rans: RansStack, symbols: ArrayLike) -> None:
        """Last symbol first, so that they pop in order."""

    @abstractmethod
    def _pop(self, rans: RansStack, shape: Shape) -> Symbols: ...

    def _flat(self, parameter: NDArray[Any], shape: Shape) -> NDArray[Any]:
        """A parameter for each symbol."""
        if parameter.shape == shape:
            return parameter.ravel()
        if not parameter.shape:
            return parameter.repeat(math.prod(shape))
        return spread(f"the {type(self).__name__} distribution", parameter, shape).flatten()


def checked(name: str, distribution: object) -> Distribution:
    if not isinstance(distribution, Distribution):
        kind = type(distribution).__name__
        raise InputError(f"the {name} must be a Bernoulli, Categorical or Gaussian, not {kind}")
    return distribution


class Stack(RansStack):
    """Last in, first out. `push` and `pop` undo each other exactly, in either order.

    Popping more than the stack holds is an error unless it may `borrow`, as the encoder of a
    bits-back chain must at its start. What it borrows counts towards `initial_bits`.
    """

    def __init__(self, *, borrow: bool = False) -> None:
        super().__init__()
        self._borrow = borrow

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> "Stack":
        """The stack that `to_bytes` saved. It does not borrow."""
        stack = cls()
        stack.load(data)
        return stack

    def push(self, symbols: ArrayLike, distribution: Distribution) -> None:
        checked("distribution", distribution)._push(self, symbols)

    def pop(self, distribution: Distribution, shape: int | Shape | None = None) -> Symbols:
        """An array of `shape`, by default the distribution's own."""
        checked("distribution", distribution)
        before = self.state.copy()
        symbols = distribution._pop(self, distribution.shape if shape is None else as_shape(shape))
        if not self._borrow and self.borrowed_bits:
            self.state = before
            raise CorruptDataError("the stack has too few bits for this pop, and may not borrow")
        return symbols


@kernel
def _slots_of_ones(p: ConstF64, ones: U32) -> bool:
    """Give `ones` the slots that a one owns under each of `p`. False if one is no probability."""
    valid = 0
    for i in range(len(p)):
        valid += (p[i] >= 0) & (p[i] <= 1)
        ones[i] = np.int32(min(max(p[i] * SLOTS + 0.5, 1.0), SLOTS - 1.0))
    return valid == len(p)


@kernel
def _push_bits(state: I64, words: U32, bits: ConstU8, ones: U32) -> None:
    """Push `bits`, last first; `ones` has the slots that a one owns at each.

    `state` and `words` are a `RansStack`'s.
    """
    coder = resume(state)
    for i in range(len(bits) - 1, -1, -1):
        coder = push_bit(coder, words, at(bits, i) != 0, u64(at(ones, i)))
    pause_pushing(state, coder)


@kernel
def _pop_bits(state: I64, words: U32, bits: U8, ones: U32) -> None:
    """Pop into `bits`; `ones` has the slots that a one owns at each.

    `state` and `words` are a `RansStack`'s.
    """
    coder = resume(state)
    for i in range(len(bits)):
        coder, bits[i] = pop_bit(coder, words, u64(at(ones, i)))
    pause_popping(state, coder)


class Bernoulli(Distribution):
    """Bits, each a one with probability `p`. They pop as bools."""

    def __init__(self, p: ArrayLike) -> None:
        self._p = p = as_numbers("a probability", p).astype(np.float64, copy=False)
        self.shape, self._ones = p.shape, np.empty(p.shape, np.uint32)
        if not _slots_of_ones(p.ravel(), self._ones.ravel()):
            as_floats("a probability", p)  # Raises, and names the culprit.

    def information(self, symbols: ArrayLike) -> float:
        bits = as_bits("a bit", symbols)
        return bit_information(bits.ravel(), self._flat(self._p, bits.shape))

    def sample(self, rng: np.random.Generator, shape: Shape) -> Symbols:
        p = self._flat(self._p, shape)
        return (rng.random(len(p)) < p).reshape(shape)

    def _push(self, rans: RansStack, symbols: ArrayLike) -> None:
        bits = as_bits("a bit", symbols)
        ones = self._flat(self._ones, bits.shape)
        _push_bits(rans.state, rans.room(len(ones)), bits.ravel().view(np.uint8), ones)

    def _pop(self, rans: RansStack, shape: Shape) -> Symbols:
        ones = self._flat(self._ones, shape)
        bits = np.empty(len(ones), np.uint8)
        _pop_bits(rans.state, rans.words, bits, ones)
        return bits.view(np.bool_).reshape(shape)


@kernel
def _count_below(symbols: I64, size: int) -> int:
    """How many of `symbols` are from 0 to `size` − 1."""
    count = 0
    for i in range(len(symbols)):
        count += u64(symbols[i]) < u64(size)
    return count


def as_symbols(values: ArrayLike, size: int) -> NDArray[np.int64]:
    """A new array of whole numbers below `size`."""
    array = as_numbers("a symbol", values)
    if array.dtype.kind != "f":
        symbols = array.astype(np.int64, order="C")
        if _count_below(symbols.ravel(), size) == symbols.size:
            return symbols
    good = np.isin(array, np.arange(size))
    if not good.all():
        raise refusal("a symbol", f"a whole number from 0 to {size - 1}", array, good)
    return array.astype(np.int64, order="C")


@kernel
def _tabulate(p: ConstF64, size: int, starts: I64) -> int:
    """For each row of `size` probabilities in `p`, give `starts` the first slot of each symbol, and
    the end.

    Returns a row that does not sum to 1, or −1.
    """
    for row in range(len(p) // size):
        total = 0.0
        for symbol in range(size):
            total += p[row * size + symbol]
        if not abs(total - 1) <= _SUM_TOLERANCE:
            return row
        table, below, scale = starts[row * (size + 1) :], 0.0, (SLOTS - size) / total
        for symbol in range(size):
            table[symbol] = i64(below * scale + 0.5) + symbol
            below += p[row * size + symbol]
        table[size] = SLOTS
    return -1


@kernel
def _push_symbols(state: I64, words: U32, symbols: I64, rows: I64, starts: I64, size: int) -> None:
    """Push `symbols`, last first, each under the table that `rows` numbers for it.

    `starts` holds the tables, of `size` + 1 entries each. `state` and `words` are a `RansStack`'s.
    """
    coder = resume(state)
    for i in range(len(symbols) - 1, -1, -1):
        coder = push_symbol(coder, words, starts[rows[i] * (size + 1) :], symbols[i])
    pause_pushing(state, coder)


@kernel
def _pop_symbols(state: I64, words: U32, symbols: I64, rows: I64, starts: I64, size: int) -> None:
    """Pop into `symbols`, each under the table that `rows` numbers for it.

    `starts` holds the tables, of `size` + 1 entries each. `state` and `words` are a `RansStack`'s.
    """
    coder = resume(state)
    for i in range(len(symbols)):
        first = rows[i] * (size + 1)
        coder, symbols[i] = pop_symbol(coder, words, starts[first : first + size + 1])
    pause_popping(state, coder)


class Categorical(Distribution):
    """Symbols from 0 to K − 1, with their K probabilities along the last axis of `p`."""

    def __init__(self, p: ArrayLike) -> None:
        p = own_floats("a probability", p)
        if p.ndim == 0 or p.shape[-1] == 0:
            raise InputError("Categorical needs an axis of probabilities, one for each symbol")
        self.shape, self._size = p.shape[:-1], p.shape[-1]
        if self._size > MAX_SYMBOLS:
            raise LimitError(f"Categorical takes at most {MAX_SYMBOLS} symbols, not {self._size}")
        self._p: Floats = p.reshape(-1, self._size)
        self._rows = np.arange(len(self._p)).reshape(self.shape)
        self._starts = np.empty(len(self._p) * (self._size + 1), np.int64)
        if (row := _tabulate(self._p.ravel(), self._size, self._starts)) >= 0:
            total = self._p[row].sum()
            raise InputError(f"probabilities must sum to 1 along the last axis, not to {total:g}")

    def information(self, symbols: ArrayLike) -> float:
        symbols = as_symbols(symbols, self._size)
        rows = self._flat(self._rows, symbols.shape)
        with np.errstate(divide="ignore"):
            return float(np.log2(self._p.sum(1)[rows] / self._p[rows, symbols.ravel()]).sum())

    def sample(self, rng: np.random.Generator, shape: Shape) -> Symbols:
        up_to = self._p.cumsum(1)[self._flat(self._rows, shape)]
        draws = rng.random((len(up_to), 1)) * up_to[:, -1:]
        return np.reshape((up_to[:, :-1] <= draws).sum(1), shape)

    def _push(self, rans: RansStack, symbols: ArrayLike) -> None:
        symbols = as_symbols(symbols, self._size)
        rows = self._flat(self._rows, symbols.shape)
        words = rans.room(len(rows))
        _push_symbols(rans.state, words, symbols.ravel(), rows, self._starts, self._size)

    def _pop(self, rans: RansStack, shape: Shape) -> Symbols:
        rows = self._flat(self._rows, shape)
        symbols = np.empty(len(rows), np.int64)
        _pop_symbols(rans.state, rans.words, symbols, rows, self._starts, self._size)
        return symbols.reshape(shape)


class Uniform(Categorical):
    """An array of `shape` symbols, each as likely as any other from 0 to `size` − 1."""

    def __init__(self, size: int, shape: int | Shape = ()) -> None:
        size = whole_number("size", size, 1, MAX_SYMBOLS)
        super().__init__(np.full(size, 1 / size))
        self.shape = as_shape(shape)
        self._rows = np.zeros(self.shape, np.int64)
