"""Lists a stream's distinct values."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twopart.encoder import constants
from twopart.encoder.fit.numeric.reading import reading_of
from twopart.encoder.plan import Step, Trial, applied
from twopart.encoder.price import NS_A_LOOK_UP, Cost
from twopart.jit.hash_table import empty_slots, slot_of
from twopart.jit.kernel import I32, U8, U64, ConstU8, kernel
from twopart.jit.words import at, load_unsigned, put
from twopart.stream import Order, Stream
from twopart.transforms.palette import MAX_COLOURS, Palette

_COMMON = 8
"""Counts stop here. A gap beside a value seen this often is real, and not due to sampling."""


@kernel
def _tally(data: ConstU8, size: int, slots: I32, values: U64, counts: I32, halves: U8) -> int:
    """List in `values` the distinct elements of `size` bytes in `data`, and count each in `counts`.

    `halves` gets bit 0 for one that is in the first half of the data, and bit 1 for the second.
    `slots` is an empty hash table. Returns how many there are, or 0 if `values` cannot hold them.
    """
    found = 0
    for place in range(0, len(data), size):
        value = load_unsigned(data, place, size)
        slot = slot_of(value, slots, values)
        if not at(slots, slot):
            if found == len(values):
                return 0
            values[found], counts[found], halves[found], slots[slot] = value, 0, 0, found + 1
            found += 1
        index = at(slots, slot) - 1
        if at(counts, index) < _COMMON:
            put(counts, index, at(counts, index) + 1)
        if 2 * place < len(data) or at(halves, index) < 2:
            put(halves, index, at(halves, index) | (1 + (2 * place >= len(data))))
    return found


def _has_gaps(colours: NDArray[Any], counts: I32) -> bool:
    """Whether ranks are closer together than the values are, where the values are common."""
    gaps = np.diff(colours)[counts[:-1] >= min(counts.max(), _COMMON)]
    return not len(gaps) or bool(np.log2(gaps.astype(float)).mean() > constants.GAP_BITS)


def fit_palette(
    stream: Stream, trial: Trial, for_gaps: bool = False, most: int = MAX_COLOURS
) -> Step | None:
    """None unless ranks use fewer bit planes than values; or, `for_gaps`, close their gaps."""
    element, count = stream.element, stream.records * stream.length
    if element.width < 8 or (
        for_gaps and not trial.is_final and not reading_of(stream, trial).may_have_gaps
    ):
        return None
    most = min(most, 1 << (element.width - (not for_gaps)))
    most = min(most, int(count * min(trial.scale / 2, 0.9)) + 1)
    values, counts = np.empty(most, np.uint64), np.empty(most, np.int32)
    halves, slots = np.empty(most, np.uint8), empty_slots(most // 4)
    found = _tally(stream.data.ravel(), element.size, slots, values, counts, halves)
    if not found:
        return None
    # The values that the excerpt has missed: by Chao's estimate, from those seen once and twice; or
    # by Lincoln and Petersen's, from those that its halves share.
    once, twice = np.bincount(counts[:found], minlength=3)[1:3].tolist()
    early, late, both = np.bincount(halves[:found], minlength=4)[1:].tolist()
    missed = max(
        min(once * (once - 1) / (2 * twice + 2), once * (trial.scale - 1)),
        early * late / (both + 1),
    )
    whole = min(found + missed, found * trial.scale, 2.0**element.width)
    if whole > min(MAX_COLOURS, count * trial.scale / 2):
        return None
    colours = values[:found].astype(f"<u{element.size}").view(element.dtype).astype(np.uint64)
    order = reading_of(stream, trial).order if for_gaps else Order.UNSIGNED
    planes = int(np.bitwise_or.reduce(colours))
    ranks = np.argsort(ordinals := order.ordinals(colours, element.width))
    palette = Palette(ordinals[ranks], element, order)
    narrower = palette.rank.width < element.width or 2 * whole < 2 ** planes.bit_count()
    if not (
        trial.is_final or (_has_gaps(palette.ordinals, counts[ranks]) if for_gaps else narrower)
    ):
        return None
    step = applied(palette, NS_A_LOOK_UP, stream, trial)
    assert step, "a palette holds every value that it was fitted to"
    wider_ranks = Cost(once * trial.scale * math.log2(whole / found))
    return step._replace(
        parameter_bits=step.parameter_bits * whole / found, cost=step.cost + wider_ranks
    )


fit_sparse_palette = partial(fit_palette, for_gaps=True)


def fit_tiny_palette(stream: Stream, trial: Trial) -> Step | None:
    """None unless ranks take less than a byte, which only trees can code."""
    return fit_palette(stream, trial, most=16)
