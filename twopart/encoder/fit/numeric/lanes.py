"""Chooses the wavefront. More lanes are quicker, but each starts without its neighbours."""

import numpy as np

from twopart.encoder.fit.numeric.weights import (
    NS_A_TAP,
    Fitted,
    bits_lost,
    is_missed,
    reach_at_first,
)
from twopart.encoder.price import LANE_WASTE, NS_A_RECORD
from twopart.jit.groups import GROUP, TILE
from twopart.jit.kernel import F64, I64, inline
from twopart.models.numeric.predictor import MAX_LAG
from twopart.models.numeric.settings import Record
from twopart.models.numeric.wavefront import (
    MAX_LANES,
    Wavefront,
    suits_rows,
    tiles_for,
    wavefront_of,
)

STATE_BITS = 24
"""A lane starts from 16 bits, and ends in a word that is on average half used."""
_NS_A_GROUP = 33.0
"""A step of 32 lanes."""
_WIDE_WORDS = 1.6
"""The step takes this many times as long on 64-bit elements."""
_NS_A_WAIT = 28.0
"""The wait between steps, which all groups of lanes share."""
_MOST_LOST = 0.035
"""The share that more lanes may lose, however much time they save."""
_BLIND_SCALE = 0.2
"""Bits lost on each element of a stretch's first row, whose scale has no row above."""
_OPTIONS = 2 * MAX_LANES.bit_length()
"""Each power of two in lanes, on stretches and on rows."""


@inline
def nanoseconds(front: Wavefront, width: int, taps: int) -> float:
    """Roughly, to decode one record."""
    a_group = (_NS_A_GROUP + NS_A_TAP * taps) * (_WIDE_WORDS if width == 64 else 1.0)
    a_step = _NS_A_WAIT + max(front.lanes // GROUP, 1) * a_group
    return NS_A_RECORD + TILE * tiles_for(front, front.length) * a_step


@inline
def choose_lanes(task: Record, fitted: Fitted, barred: I64, room: F64, found: Record) -> None:
    """Give `found` the cheapest wavefront and what it costs. `barred` and `room` are scratch."""
    channels, row, bits, plain = task.channels, task.row, found.bits, found.plain_bits
    many = task.scale if task.records > 1 else 1.0
    length, records = round(task.length * task.scale / many), task.records * many
    lags = fitted.lags[: found.taps]
    reach = max(lags) if len(lags) else 0
    # A body is to stay within 1% of its ideal length.
    most = LANE_WASTE * bits * length / STATE_BITS + 2
    has_rows = most >= GROUP and 0 < row <= min(length // GROUP, MAX_LAG)
    has_rows = has_rows and suits_rows(GROUP, row, channels)
    # What missing neighbours cost barely changes with the number of lanes.
    a_stretch = min(reach, 3 * channels) * (plain - bits + 2)
    all_rows = (length / max(row, 1) * channels + row) * max(
        min(plain, found.step_bits) - bits, 0.0
    )
    for case in range((3 if has_rows else 1) if len(lags) > 1 else 0):
        front = wavefront_of(length, GROUP, channels, row if case else 0)
        for term in range(len(lags)):
            is_far = lags[term] > reach_at_first(front, reach)
            barred[term] = is_missed(front, lags[term]) if case == 2 else is_far
        lost = bits_lost(fitted, barred, room) * (length if case == 2 else min(reach, length))
        a_stretch, all_rows = a_stretch + lost * (case == 0), all_rows + lost * (case > 0)
    least_lost = least_price = np.inf
    for turn in range(2 * _OPTIONS):  # The first round finds only the least that is lost.
        lanes, on_rows = 1 << (turn % _OPTIONS // 2), turn % 2 > 0
        if lanes > most or (
            on_rows
            and not (has_rows and row <= length // lanes and suits_rows(lanes, row, channels))
        ):
            continue
        front, lost = wavefront_of(length, lanes, channels, row if on_rows else 0), all_rows
        if not on_rows:
            lost = min(a_stretch, front.row * (plain - bits + 1))
            lost = front.lanes * (lost + _BLIND_SCALE * min(row, front.row))
        least_lost = min(least_lost, lost)
        lane_bits = records * (lost + front.lanes * STATE_BITS)
        time = records * nanoseconds(front, 8 * task.size, len(lags))
        price = lane_bits + task.time_share * bits * records * length * time
        if (
            turn >= _OPTIONS
            and lost <= least_lost + _MOST_LOST * bits * length
            and price < least_price
        ):
            least_price, found.lane_bits, found.nanoseconds = price, lane_bits, time
            found.lanes, found.row = front.lanes, row if on_rows else 0
    found.lanes = max(found.lanes, 1)
