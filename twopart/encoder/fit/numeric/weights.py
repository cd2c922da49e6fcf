"""Keeps the taps that pay, and rounds their weights."""

import math
from typing import NamedTuple

from twopart.encoder.fit.numeric.least_squares import loss_without, prune, quantise, stride_of
from twopart.jit.groups import GROUP, TILE
from twopart.jit.kernel import F64, I64, inline
from twopart.jit.words import at, put
from twopart.models.numeric.predictor import MAX_FRACTION_BITS, MAX_LAG, MAX_TAPS
from twopart.models.numeric.settings import Record
from twopart.models.numeric.wavefront import PADDING, Wavefront, tiles_for, wavefront_of

WEIGHT_BITS = 16
"""What a weight costs in part one."""
NS_A_TAP = 1.0
"""What each tap adds to a step of 32 lanes."""
_WEIGHT_MARGIN = 6
"""Fraction bits beyond those that the weights gain. Nothing makes up for the last rounded."""
_NEAR_ROWS = 8
"""Taps from further back than this many rows need a long history, and count as far."""
_FAR_TAPS = 8
"""Far taps must together gain as much as this many near ones."""
_FAR_ASIDE = 32
"""A tap that is more than a row over this to one side falls off too many rows' ends."""
_BLIND_ELEMENTS = 64
"""With fewer elements that lack their far neighbours, an opening's weights do not pay."""
_WILD_STEP = 6
"""A step with this many bits more than the mean is an outlier, whose weighted sum may overflow."""
_SAMPLED_CHANNELS = 4


class Fitted(NamedTuple):
    matrices: F64
    """One from `regress` for each channel."""
    size: int
    points: int
    overfit: float
    """The bits an element by which the sample flatters the fit. New data loses as much."""
    lags: I64


@inline
def is_missed(front: Wavefront, lag: int) -> bool:
    """Whether a wavefront often cannot give a lag.

    Its lane is not there yet, or it is so far to one side that it falls off the end of its row.
    """
    up = (lag + front.row // 2) // front.row
    left, aside = lag - up * front.row, max(PADDING * front.channels, front.row // _FAR_ASIDE)
    return front.skew > 0 and (left <= -up * front.skew or abs(left) > aside)


@inline
def reach_at_first(front: Wavefront, reach: int) -> int:
    """The longest lag that an opening uses: in a stretch the nearest, and in rows not a slice."""
    return max(reach // 2, _NEAR_ROWS * front.row) if front.skew else PADDING * front.channels


@inline
def bits_lost(fitted: Fitted, barred: I64, room: F64) -> float:
    """For an element, without the `barred` taps; less what those gain by chance."""
    count, area = barred[: fitted.size - 2].sum(), fitted.size * stride_of(fitted.size)
    channels, total = len(fitted.matrices) // area, 0.0
    step = -(-channels // _SAMPLED_CHANNELS)
    for channel in range(0, channels if count else 0, step):
        total += loss_without(fitted.matrices[channel * area :], fitted.size, barred, room)
    loss = total / -(-channels // step) - fitted.overfit * count / fitted.size
    return loss if loss > 0 else 0.0


@inline
def _fraction_bits(task: Record, fitted: Fitted, kept: I64, found: Record) -> int:
    """Enough that rounding moves a weight less than its standard error does, if the sum fits."""
    size, matrices, doubt = fitted.size, fitted.matrices, 1.0
    for first in range(0, len(matrices), size * stride_of(size)):
        for term in range(1, size - 2):
            own = abs(matrices[first + term * (stride_of(size) + 1)] * matrices[first])
            doubt = own if kept[term] and own < doubt else doubt
    count = min(task.records * task.length / task.channels, 4.0 * fitted.points)
    needed = math.ceil(math.log2(count / max(doubt, 1e-30)) / 2)
    needed = max(needed, int(found.step_bits - found.weighted_bits) + _WEIGHT_MARGIN)
    # The weighted sum must fit in a word, even for a step twice as large as most.
    room = max(8 * task.size, 32) - 3 - min(found.step_top, int(found.step_bits) + _WILD_STEP)
    return int(max(min(needed, room, MAX_FRACTION_BITS), 0))


@inline
def choose_weights(task: Record, fitted: Fitted, integers: I64, room: F64, found: Record) -> None:
    """Prune and round the fit, and complete `found`.

    `integers` gets rows of `fitted.size`: a one for each lag that is kept; two rows of scratch; and
    for each channel, then for each channel's opening, a weight for each lag, and last the bias.
    """
    size, lags, channels, count = (
        fitted.size,
        fitted.lags,
        task.channels,
        task.records * task.length,
    )
    kept, opening_kept, barred = integers[:size], integers[size : 2 * size], integers[2 * size :]
    front = wavefront_of(task.length, found.lanes, channels, found.row)
    least = max(WEIGHT_BITS * channels / count, 1 / fitted.points)
    tap_bits = task.time_share * found.bits * count * NS_A_TAP / GROUP
    kept[:] = 1
    # A long history is slow, and needs an opening, so far taps must gain more, together.
    for term in range(size - 2):
        barred[term] = lags[term] > _NEAR_ROWS * max(task.row, channels * MAX_TAPS)
    are_far_barred = bits_lost(fitted, barred, room) < _FAR_TAPS * tap_bits + least
    for term in range(size - 2):
        barred[term] = (barred[term] and are_far_barred) or is_missed(front, lags[term])
    area, matrices, worth = size * stride_of(size), fitted.matrices, tap_bits + least
    for is_opening in range(2):
        prune(matrices, worth, MAX_TAPS, barred, kept)
        if not is_opening:
            found.fraction_bits = _fraction_bits(task, fitted, kept, found)
        for channel in range(channels):
            weights = integers[(3 + is_opening * channels + channel) * size :][:size]
            for entry in range(area):
                put(room, entry, at(matrices, channel * area + entry))
            quantise(room, kept, 0.5**found.fraction_bits, least / 2, weights)
            # The terms are differences from the first neighbour, which so gets what is left.
            weights[0] = weights[size - 2] - weights[1 : size - 2].sum()
            weights[size - 1] += (1 << found.fraction_bits) >> 1
        if is_opening:
            break
        reach = 0
        for term in range(size):
            opening_kept[term] = kept[term]
            reach = max(reach, lags[term] * kept[term]) if term < size - 2 else reach
        for term in range(size - 2):
            barred[term] = lags[term] > reach_at_first(front, reach)
        starts_blind = front.skew > 0 or front.lanes * reach > _BLIND_ELEMENTS * channels
        if not (starts_blind and reach > reach_at_first(front, reach)):
            break
        found.opening = min(tiles_for(front, reach) if front.skew else -(-reach // TILE), MAX_LAG)
        kept, worth = opening_kept, 0.0
