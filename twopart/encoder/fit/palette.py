"""Lists a stream's distinct values."""

import math

import numpy as np

from twopart.encoder import constants
from twopart.encoder.plan import Step, Trial, applied
from twopart.encoder.price import Cost
from twopart.jit.kernel import I32, U64, ConstU8, kernel
from twopart.jit.words import at, load_unsigned, put
from twopart.stream import Stream
from twopart.transforms.palette import MAX_COLOURS, Palette, empty_slots, slot_of


@kernel
def _tally(data: ConstU8, size: int, slots: I32, values: U64, counts: I32) -> int:
    """List in `values` the distinct elements of `size` bytes in `data`, and count each in `counts`.

    `slots` is an empty hash table. Returns how many there are, or 0 if `values` cannot hold them.
    """
    found = 0
    for place in range(0, len(data), size):
        value = load_unsigned(data, place, size)
        slot = slot_of(value, slots, values)
        if not at(slots, slot):
            if found == len(values):
                return 0
            values[found], counts[found], slots[slot] = value, 0, found + 1
            found += 1
        if at(counts, at(slots, slot) - 1) < 3:
            put(counts, at(slots, slot) - 1, at(counts, at(slots, slot) - 1) + 1)
    return found


def fit_palette(stream: Stream, trial: Trial) -> Step | None:
    """None unless ranks have fewer bit planes in use than the values do."""
    element, count = stream.element, stream.records * stream.length
    if element.width < 8:
        return None
    most = min(MAX_COLOURS, 1 << (element.width - 1), count)
    values, counts = np.empty(most, np.uint64), np.empty(most, np.int32)
    found = _tally(stream.data.ravel(), element.size, empty_slots(most // 4), values, counts)
    if not found:
        return None
    # Chao's estimate of the values that the excerpt has missed, from those seen once and twice.
    once, twice = np.bincount(counts[:found], minlength=3)[1:3].tolist()
    whole = found + min(once * (once - 1) / (2 * twice + 2), once * (trial.scale - 1))
    colours = np.sort(values[:found].astype(f"<u{element.size}").view(element.dtype))
    palette, planes = (
        Palette(colours.astype(np.uint64), element),
        int(np.bitwise_or.reduce(colours)),
    )
    narrower = palette.rank.width < element.width or 2 * whole < 2 ** planes.bit_count()
    is_finalist = trial.budget == trial.effort.budget
    if not (narrower or is_finalist) or whole > min(MAX_COLOURS, count * trial.scale / 2):
        return None
    step = applied(palette, constants.NS_A_LOOK_UP, stream, trial)
    assert step, "a palette holds every value that it was fitted to"
    wider_ranks = Cost(once * trial.scale * math.log2(whole / found))
    return step._replace(
        parameter_bits=step.parameter_bits * whole / found, cost=step.cost + wider_ranks
    )
