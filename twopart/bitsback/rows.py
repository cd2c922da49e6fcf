"""The ready-made model: each row of a bool array has a hidden rate, drawn from a mixture.

The posterior over a row's rate is the exact one, worked out in integers from its count of ones.
Every choice of rate then has the same net cost, so the stack needs no stirring between rows.
"""

import math
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from twopart.bitsback.container import ROWS, Ledger, Sealed, account, header, seal
from twopart.bitsback.mixture import COST_BITS, Mixture, fit
from twopart.entropy.arguments import Bits, as_numbers, as_plain_bits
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
from twopart.jit.kernel import I64, U8, U32, ConstU8, inline, kernel
from twopart.jit.words import u64
from twopart.options import DEFAULT_MAX_SIZE

MAX_WIDTH = 1 << 24
"""A row's cost, at up to 24 bits a bit, then fits an int64 with its 32 fraction bits."""
_BLOCK = 1 << 20
"""Bits coded by one call of a kernel."""

_POWERS = np.array(
    [reduce(lambda n, _: math.isqrt(n), range(8), 1 << (30 * 256 - i)) for i in range(256)]
)
"""⌊2^(30 − i/256)⌋: eight square roots make a 256th root."""


@inline
def _posterior(costs: I64, ones: int, width: int, starts: I64) -> None:
    """Fill `starts` with r(z|x) ∝ q(z)·θ^ones·(1 − θ)^zeros."""
    size = len(starts) - 1
    least = 1 << 62
    for z in range(size):
        starts[z] = costs[3 * z] + ones * costs[3 * z + 1] + (width - ones) * costs[3 * z + 2]
        least = min(least, starts[z])
    total = 0
    for z in range(size):
        excess = (starts[z] - least) >> (COST_BITS - 8)
        starts[z] = total
        total += _POWERS[excess & 255] >> min(excess >> 8, 31)
    for z in range(size):
        starts[z] = u64(starts[z] * (SLOTS - size)) // u64(total) + u64(z)
    starts[size] = SLOTS


@kernel
def _push_rows(
    state: I64,
    words: U32,
    bits: ConstU8,
    width: int,
    prior: I64,
    rates: I64,
    costs: I64,
    posterior: I64,
) -> None:
    """Bits-back code `bits`, a byte each, in rows of `width`, last row first.

    A row pops its rate z from the posterior, then pushes its bits and z. `prior`, `rates` and
    `costs` are `Mixture.tables`, and `posterior` is room for a table like `prior`. `state` and
    `words` are a `RansStack`'s.
    """
    coder = resume(state)
    for first in range(len(bits) - width, -1, -width):
        row = bits[first : first + width]
        ones = 0
        for i in range(width):
            ones += row[i]
        _posterior(costs, ones, width, posterior)
        coder, z = pop_symbol(coder, words, posterior)
        pause_popping(state, coder)
        for i in range(width - 1, -1, -1):
            coder = push_bit(coder, words, row[i] != 0, u64(rates[z]))
        coder = push_symbol(coder, words, prior, z)
        pause_pushing(state, coder)


@kernel
def _pop_rows(
    state: I64, words: U32, bits: U8, width: int, prior: I64, rates: I64, costs: I64, posterior: I64
) -> None:
    """Pop rows of `width` into `bits`, giving back the bits that chose each rate z.

    `prior`, `rates` and `costs` are `Mixture.tables`, and `posterior` is room for a table like
    `prior`. `state` and `words` are a `RansStack`'s.
    """
    coder = resume(state)
    for first in range(0, len(bits), width):
        row = bits[first : first + width]
        coder, z = pop_symbol(coder, words, prior)
        ones = 0
        for i in range(width):
            coder, bit = pop_bit(coder, words, u64(rates[z]))
            row[i] = bit
            ones += bit
        pause_popping(state, coder)
        _posterior(costs, ones, width, posterior)
        coder = push_symbol(coder, words, posterior, z)
        pause_pushing(state, coder)


def _blocks(rows: Bits) -> list[U8]:
    """Flat views of whole rows."""
    if rows.size == 0:
        return []
    step = max(_BLOCK // rows.shape[1], 1)
    return [rows[i : i + step].ravel().view(np.uint8) for i in range(0, len(rows), step)]


def _encode(data: ArrayLike) -> tuple[bytes, Ledger]:
    array = as_numbers("rows", data)
    if array.ndim != 2:
        raise InputError(f"rows must be an array of 2 dimensions, not of shape {array.shape}")
    width = array.shape[1]
    if width > MAX_WIDTH:
        raise LimitError(f"a row may have at most {MAX_WIDTH} bits, not {width}")
    rows = as_plain_bits("a bit", array)
    start, blocks = header(ROWS, rows), _blocks(rows)

    histogram = np.zeros(width + 1, np.int64)
    for block in blocks:
        np.add.at(histogram, block.reshape(-1, width).sum(1, np.uint32), 1)
    ones = np.flatnonzero(histogram)
    mixture = fit(ones, histogram[ones], width)

    rans, (prior, rates, costs) = RansStack(), mixture.tables()
    for block in reversed(blocks):
        words = rans.room(len(block) + len(block) // width)
        _push_rows(rans.state, words, block, width, prior, rates, costs, np.empty_like(prior))
    model = mixture.to_bytes()
    blob = seal(start + model, rans, rows)
    # Under the exact posterior, −ELBO is −log₂q(x).
    neg_elbo = mixture.marginal_bits(ones, histogram[ones], width)
    return blob, account(blob, len(rows), rans, 8 * len(model), neg_elbo)


def compress_rows(rows: ArrayLike) -> bytes:
    """Code a 2-D array of bits whose rows each have their own rate of ones."""
    return _encode(rows)[0]


def analyze_rows(rows: ArrayLike) -> Ledger:
    """The ledger of what `compress_rows` writes."""
    return _encode(rows)[1]


def decompress_rows(blob: bytes, *, max_size: int = DEFAULT_MAX_SIZE) -> Bits:
    """The rows as bools, if there are at most `max_size` of those."""
    sealed = Sealed(blob, ROWS, max_size)
    if len(sealed.shape) != 2 or sealed.dtype != np.bool_ or sealed.shape[1] > MAX_WIDTH:
        raise CorruptDataError("damaged: the header does not describe rows of bits")
    width = sealed.shape[1]
    mixture, stack = Mixture.read(sealed.payload, width)
    rans, (prior, rates, costs) = RansStack(), mixture.tables()
    rans.load(stack)
    rows = np.empty(sealed.shape, np.bool_)
    for block in _blocks(rows):
        words = rans.room(len(block) // width)
        _pop_rows(rans.state, words, block, width, prior, rates, costs, np.empty_like(prior))
        if rans.borrowed_bits:
            raise CorruptDataError("damaged: the stack ends before the rows do")
    if not sealed.holds(rows, rans):
        raise CorruptDataError("damaged: the rows do not match their checksum")
    return rows
