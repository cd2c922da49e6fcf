"""The probability of each bit given earlier ones, in the form that the coders' kernels read.

Bits come in elements of `width` bits; bit j of each element is plane j. A plane has offsets, and
its context is the number whose bit i is what offset i reads. Offset t < PHASE_OFFSETS reads bit t
of the element's index mod `period`; offset t ≥ PHASE_OFFSETS reads the bit t − PHASE_OFFSETS + 1
places back.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twopart.entropy.bitstring import window
from twopart.jit.kernel import I64, U64, Word, brief_kernel, inline
from twopart.jit.vectors import load, splat, store, where, widen
from twopart.jit.words import ONE, ZERO, at, extract_bits, i64, put, u64

PHASE_OFFSETS = 16

ZEROS, FAIR, MODELLED = range(3)
"""Kinds of plane: all zeros and not coded; probability ½; a probability for each context."""

# A plane's row in `ProbabilityTable.planes`.
KIND, TABLE, FIRST_OFFSET, END_OFFSET, FIRST_WINDOW, END_WINDOW, ROW = range(7)

SCRATCH_WORDS = 88
"""Room for `word_contexts`, which uses 72, and for the one-stream coders' own vectors."""
MAX_WINDOW_WORDS = 3 * 66
MASK_BITS = u64(2**32 - 1)

Template = tuple[int, ...]


def offset_at(distance: int) -> int:
    return distance + PHASE_OFFSETS - 1


def distance_of(offset: int) -> int:
    """Positive for an offset that reads a bit; not for one that reads the phase."""
    return offset - PHASE_OFFSETS + 1


class ProbabilityTable(NamedTuple):
    width: int
    period: int
    planes: I64
    offsets: I64
    windows: U64
    table: NDArray[Any]
    """For lanes: from a plane's TABLE on, P(one)·2¹⁶ for each context.

    For one stream, TABLE is the first of a chain of entries. An entry is, from the top, a start (26
    bits), a shift (6) and a mask (32): the bits of the shifted context under the mask, added to the
    start, number the next entry. With a mask of 0 the entry is P(one)·2⁶⁴.
    """


@inline
def fill_windows(template: I64, windows: U64) -> int:
    """List triples (distance, mask, first context bit) that read a template 64 bits at a time.

    The first reads the phase and the second the latest 64 bits, even if no offset needs them.
    Returns the number of words filled, at most MAX_WINDOW_WORDS.
    """
    windows[0], windows[1], windows[2], windows[3], windows[4], windows[5] = 0, 0, 0, 1, 0, 0
    last = 3
    for index in range(len(template)):
        distance = template[index] - PHASE_OFFSETS + 1
        if distance <= 0:
            windows[1] |= ONE << template[index]
            windows[5] += ONE
            continue
        if distance >= i64(windows[last]) + 64:
            last += 3
            windows[last], windows[last + 1], windows[last + 2] = distance, 0, index
        windows[last + 1] |= ONE << (distance - i64(windows[last]))
    return last + 3


@brief_kernel
def _fill_planes(offsets: I64, planes: I64, windows: U64) -> int:
    """Fill `windows`, and note in `planes` which belong to each. Returns the words filled.

    `planes` already says which of `offsets` are each plane's template.
    """
    filled = 0
    for row in range(0, len(planes), ROW):
        planes[row + FIRST_WINDOW] = filled
        template = offsets[planes[row + FIRST_OFFSET] : planes[row + END_OFFSET]]
        filled += fill_windows(template, windows[filled:])
        planes[row + END_WINDOW] = filled
    return filled


def lay_out(kinds: Sequence[int], templates: Sequence[Template]) -> tuple[I64, I64, U64]:
    """`planes`, `offsets` and `windows` of a `ProbabilityTable`; TABLE is left for the caller."""
    bounds = pairwise([0, *accumulate(map(len, templates))])
    rows = [(kind, 0, *own, 0, 0) for kind, own in zip(kinds, bounds, strict=True)]
    planes = np.array(rows, np.int64).ravel()
    offsets = np.array([offset for template in templates for offset in template], np.int64)
    windows = np.empty(6 * len(kinds) + 3 * len(offsets), np.uint64)
    return planes, offsets, windows[: _fill_planes(offsets, planes, windows)]


def independent(probabilities: Sequence[int | None]) -> ProbabilityTable:
    """For lanes, planes with no offsets: each has P(one)·2³², or None to be all zeros."""
    kinds = [ZEROS if p is None else FAIR if p == (1 << 31) else MODELLED for p in probabilities]
    planes, offsets, windows = lay_out(kinds, [()] * len(kinds))
    planes[TABLE::ROW] = range(len(kinds))
    table = np.array([(p or 0) >> 16 for p in probabilities], np.uint16)
    return ProbabilityTable(len(kinds), 1, planes, offsets, windows, table)


@inline
def context_of(
    words: U64, position: int, latest: Word, phase: int, windows: U64, first: int, end: int
) -> Word:
    """The context of the bit at `position`; `latest` is the 64 bits before it."""
    context = extract_bits(phase, at(windows, first + 1))
    entry = first + 6
    while entry < end:
        bits = window(words, position - i64(at(windows, entry)))
        context |= extract_bits(bits, at(windows, entry + 1)) << (at(windows, entry + 2) & u64(63))
        entry += 3
    near = extract_bits(latest, at(windows, first + 4))
    return context | (near << (at(windows, first + 5) & u64(63)))


@inline
def word_contexts(
    words: U64,
    word: int,
    phase: int,
    period: int,
    phase_offsets: Word,
    offsets: I64,
    first: int,
    out: U64,
) -> None:
    """For elements of one bit, all 64 contexts of a word at once: entry j is that of its bit j,
    from the lowest. Of the offsets that read bits, those before `first` are left out."""
    for place in range(0, 64, 8):
        store(out, place, splat(ZERO))
    for place in range(63 if phase_offsets else -1, -1, -1):
        put(out, place, extract_bits(phase, phase_offsets))
        phase = phase + 1 if phase + 1 < period else 0
    for low in range(first, len(offsets), 8):
        read = splat(np.uint8(0))
        for index in range(min(low + 8, len(offsets)) - 1, low - 1, -1):
            read += read
            read = where(
                window(words, 64 * word + 62 + PHASE_OFFSETS - at(offsets, index)), read - 255, read
            )
        store(out, 64, read)
        for part in range(8):
            store(out, 8 * part, load(out, 8 * part) | (widen(out, 64 + part) << low))


@inline
def probability(context: Word, entry: Word, table: U64) -> Word:
    """P(one)·2⁶⁴, from a plane's first entry on."""
    while entry & MASK_BITS:
        chosen = extract_bits(context >> ((entry >> 32) & u64(63)), entry & MASK_BITS)
        entry = at(table, i64((entry >> 38) + chosen))
    return entry
