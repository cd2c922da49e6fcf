"""What a sample of residuals would cost, and the tokens that suit them."""

from typing import NamedTuple

import numpy as np

from twopart.encoder.fit.numeric.strips import STRIP
from twopart.entropy.token_tables import MAX_PAIRS
from twopart.jit.kernel import F64, I32, inline, reordering
from twopart.jit.logarithm import log2
from twopart.jit.words import at, leading_zeros, put, u64
from twopart.models.numeric.tokens import MAX_MANTISSA_BITS

_OCTAVES = 65
_LEAVES = 2 << MAX_MANTISSA_BITS
"""In an octave: by sign, and then by the bits under the leading one."""
_DOUBT = 6.0
"""Bits that a finer model may gain on a sample by chance."""
_FLAT_LOSS = 0.003
"""Bits an element that may be lost by leaving low bits raw, which shortens the tables."""
_ROUGH_OCTAVE_BITS = 1.5
"""About the entropy of an error's octave, given its scale."""
_QUIET = 3
"""Running means under this many octaves each have counts of their own. The others share theirs."""
# Where each table starts among the counts.
_RELATIVE = _OCTAVES
_FINE = _RELATIVE + (_QUIET + 1) * 2 * _OCTAVES
COUNTS = _FINE + _OCTAVES * _LEAVES
GAINS = _OCTAVES * (MAX_MANTISSA_BITS + 1)
_NEWEST_SHARES = np.array([0, 256, 128, 85, 64])
"""In 256ths, by the number of points seen: the weight of the newest in a running mean."""
_f32 = np.float32


@inline
def _entropy(counts: I32, first: int, size: int) -> float:
    """The total bits of `size` counts from `first` on, with the Miller-Madow correction."""
    total, bits = 0, 0.0
    for index in range(first, first + size):
        if at(counts, index):
            total += at(counts, index)
            bits += 0.72 - at(counts, index) * log2(_f32(at(counts, index)))
    return bits - 0.72 + total * float(log2(_f32(total))) if total else 0.0


@inline
def _saved(zeros: int, ones: int) -> float:
    """The bits saved over a fair coin, if each bit is predicted from all the others."""
    total = zeros + ones
    if total < 2:
        return 0.0
    bits = zeros * log2(_f32(zeros + 1)) + ones * log2(_f32(ones + 1))
    return total + bits - total * log2(_f32(total + 3))  # type: ignore[return-value]


@inline
def _tally(errors: F64, present: F64, width: int, counts: I32) -> float:
    """Add the errors to `counts`. Returns the bits that it takes to say which are `present`."""
    changes = holes = mean = seen = 0
    modulus = 2.0 * (u64(1) << (width - 1))
    for point in range(len(errors)):
        seen *= point % STRIP > 0
        changes += point % STRIP > 0 and at(present, point) != at(present, point - 1)
        if not at(present, point):
            holes += 1
            continue
        error = np.floor(at(errors, point) + 0.5)
        if abs(error) >= modulus / 2:
            error -= modulus * np.floor(error / modulus + 0.5)
        magnitude = u64(min(abs(error + 0.5), 9e18))
        octave = 64 - leading_zeros(magnitude)
        below = (magnitude << (64 - max(octave, 1)) << 1) >> (64 - MAX_MANTISSA_BITS)
        cell = _FINE + octave * _LEAVES + (error < 0) * (_LEAVES // 2) + int(below)
        put(counts, cell, at(counts, cell) + 1)
        put(counts, octave, at(counts, octave) + 1)
        if seen > 1:
            near = (mean + 128) >> 8
            cell = _RELATIVE + (2 * min(near, _QUIET) + 1) * _OCTAVES + octave - near
            put(counts, cell, at(counts, cell) + 1)
        seen = min(seen + 1, 4)
        mean += ((256 * octave - mean) * at(_NEWEST_SHARES, seen)) >> 8
    events = min(changes, holes, len(errors) - holes)
    return events * (log2(_f32(len(errors) / (events + 1e-9))) + 1.44)  # type: ignore[return-value]


class Estimate(NamedTuple):
    bits: float
    """For each element."""
    raw_bits: int
    mantissa_bits: int
    """Like `raw_bits`, of the tokens that suit them best."""
    top: int
    """The bit length that nearly all magnitudes stay within."""
    mask_bits: float
    """Of `bits`, those that say where the fills are."""


@reordering
def rough_bits(errors: F64, present: F64) -> float:
    """For each element, if errors were uniform within an octave and their scale were known."""
    total = _f32(0)
    for point in range(len(errors)):
        total += log2(_f32(1 + 2 * abs(at(errors, point)))) * _f32(at(present, point))
    return float(total) / len(errors) + _ROUGH_OCTAVE_BITS


@inline
def estimate(errors: F64, present: F64, width: int, counts: I32, gains: F64) -> Estimate:
    """For `errors`, where they are `present`, in elements of this `width`.

    They come in strips, so that a running mean can stand in for the scale. `counts` and `gains` are
    room for COUNTS and GAINS.
    """
    counts[:COUNTS], gains[:GAINS] = 0, 0.0
    mask = _tally(errors, present, width, counts)
    total, raw, relative, counted = counts[:_OCTAVES].sum(), 0.0, 0.0, 0
    for first in range(_RELATIVE, _FINE, 2 * _OCTAVES):
        relative += _entropy(counts, first, 2 * _OCTAVES)
        counted += counts[first : first + 2 * _OCTAVES].sum()
    coarse = min(_entropy(counts, 0, _OCTAVES), relative * total / counted if counted else np.inf)
    # Low bits are raw while the density is flat over them.
    flat, below, exact, top, above = 0, 0, 0.0, 0, total
    for octave in range(_OCTAVES):
        count = counts[octave]
        if not count:
            continue
        raw, top = raw + count * max(octave, 1), octave if 200 * above > total else top
        below, above = below + count, above - count
        exact += count * (max(octave - 1, 0) - log2(_f32(count)))
        if below * (octave - log2(_f32(below))) - exact < _FLAT_LOSS * total + _DOUBT:
            flat = octave
        first = _FINE + octave * _LEAVES
        for depth in range(MAX_MANTISSA_BITS, -1, -1):
            for node in range(1 << depth):
                zeros, ones = at(counts, first + 2 * node), at(counts, first + 2 * node + 1)
                put(counts, first + node, zeros + ones)
                if depth < max(octave, 1):
                    gains[octave * (MAX_MANTISSA_BITS + 1) + depth] += _saved(zeros, ones)
    best, tokens = -np.inf, (0, 0)
    for choice in range(2 * (MAX_MANTISSA_BITS + 1)):
        mantissa_bits = choice >> 1
        # The greatest octave that has tokens, but for the raw bits.
        reach = ((MAX_PAIRS - 1) >> mantissa_bits) + mantissa_bits - 1
        reach += mantissa_bits == MAX_MANTISSA_BITS
        # An octave's values may differ in how common they are, however flat the octaves are.
        raw_bits, gain = max(0 if choice & 1 else flat - 2, top - reach, 0), -_DOUBT * (choice & 1)
        for octave in range(_OCTAVES if raw_bits <= flat else 0):
            if octave > raw_bits + reach:
                gain -= counts[octave] * (width - octave)
            for depth in range(
                min(mantissa_bits, max(octave - raw_bits - 1, 0)) + 1 if counts[octave] else 0
            ):
                gain += gains[octave * (MAX_MANTISSA_BITS + 1) + depth]
        if raw_bits <= flat and gain > best:
            best, tokens = gain, (raw_bits, mantissa_bits)
    return Estimate(
        (mask + coarse + raw - max(best, 0.0)) / len(errors),
        tokens[0],
        tokens[1],
        top,
        mask / len(errors),
    )
