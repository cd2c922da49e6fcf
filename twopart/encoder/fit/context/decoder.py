"""Prices grown trees under each way of decoding them: in one stream, or on lanes."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twopart.encoder import constants
from twopart.encoder.fit.context.growth import Growth
from twopart.encoder.plan import Trial
from twopart.encoder.price import LANE_WASTE, Cost
from twopart.entropy.lane_contexts import MAX_LANE_TEMPLATE, MAX_LANES, SMALL_TEMPLATE
from twopart.entropy.probability_table import FAIR, MODELLED, offset_at
from twopart.jit.groups import GROUP
from twopart.jit.kernel import F64, I64
from twopart.models.context.tables import MAX_TEMPLATE

_NS_AN_OFFSET = 0.6
"""What each context bit adds to a step of the range coder."""
_NS_A_STEP = 15.0
"""The wait between steps of the lanes, which all lanes share."""
_OVERSTATED_GAIN = 3.5
"""An offset's summed gains over the loss from dropping it, as others tell much the same."""
_BYTES_A_LANE = 700
"""Of code. A lane wastes up to two, so this keeps the waste under 0.3%."""


class Decoder(NamedTuple):
    """What to keep of a growth, and how to run it."""

    cost: Cost
    kinds: I64
    kept: NDArray[np.bool_]
    """Which offsets of each template."""
    lanes: int


def nanoseconds(kinds: I64, sizes: I64, elements: float, coded: float, lanes: int) -> float:
    """To decode planes with templates of these `sizes`. One stream takes only the `coded`
    elements."""
    sizes, fair = sizes[kinds == MODELLED], np.count_nonzero(kinds == FAIR)
    moving = constants.NS_A_BIT_MOVED * len(kinds) * elements
    if lanes:
        each = np.where(
            sizes > SMALL_TEMPLATE, constants.NS_A_LANED_BIT[1], constants.NS_A_LANED_BIT[0]
        )
        return moving + elements * float(each.sum() + len(sizes) * _NS_A_STEP / lanes)
    steps = constants.NS_A_SERIAL_BIT * (len(sizes) + fair / 2)
    if len(kinds) == 1 and not sizes.any() and coded == elements:
        steps /= 8  # Independent bits are coded a byte at a time.
    return moving + coded * float(steps + _NS_AN_OFFSET * sizes.sum())


def most_lanes(bits: float) -> int:
    """For a record of this length. Each wastes up to two bytes, which the ledger would show."""
    return int(min(bits / 8 / _BYTES_A_LANE, MAX_LANES)) // GROUP * GROUP


def _losses(growth: Growth, scale: float, in_order: bool) -> F64:
    """The bits lost by dropping each offset."""
    if in_order:  # In a parity, only the last offset shows the gain of them all.
        gains, overstated = np.maximum.accumulate(growth.gains[:, ::-1], axis=1)[:, ::-1], 1.0
    else:  # Context bits are correlated, so the summed gains of splits overstate the loss.
        gains, overstated = growth.gains, _OVERSTATED_GAIN
    return np.maximum(gains * scale - constants.OFFSET_BITS, 0) / overstated


def _in_one_stream(growth: Growth, losses: F64, trial: Trial) -> Decoder:
    coded = growth.coded * trial.scale
    kept = losses > trial.time_price(growth.bits * trial.scale) * _NS_AN_OFFSET * coded
    elements = growth.source.elements * trial.scale
    time = nanoseconds(growth.kinds, kept.sum(axis=1), elements, coded, 0)
    bits = growth.bits * trial.scale + float(losses[~kept].sum())
    return Decoder(Cost(bits, time), growth.kinds, kept, 0)


def _on_lanes(growth: Growth, losses: F64, trial: Trial) -> Decoder | None:
    source, price = growth.source, trial.time_price(growth.bits * trial.scale)
    bits, rounding = growth.bits * trial.scale, growth.rounding_loss * trial.scale
    most = most_lanes(bits / source.strings.number)
    if not most or rounding > LANE_WASTE * bits:
        return None
    # Each plane is stored, or has a small template, or a large one: whichever is cheapest.
    elements, order = source.elements * trial.scale, np.argsort(-losses, axis=1, kind="stable")
    planes = np.arange(source.width)
    dropped = losses[planes[:, None], order][:, ::-1].cumsum(axis=1)[:, ::-1]
    stored = elements - growth.plane_bits * trial.scale
    lost = np.stack((stored, dropped[:, SMALL_TEMPLATE], dropped[:, MAX_LANE_TEMPLATE]))
    choice = (lost + price * elements * np.array([0, *constants.NS_A_LANED_BIT])[:, None]).argmin(0)
    modelled = growth.kinds == MODELLED
    kinds = np.where(modelled & (choice == 0), FAIR, growth.kinds)
    sizes = np.array([0, SMALL_TEMPLATE, MAX_LANE_TEMPLATE])[choice]
    kept = np.zeros(losses.shape, bool)
    kept[planes[:, None], order] = np.arange(MAX_TEMPLATE) < sizes[:, None]
    kept &= losses > 0
    # A lane costs its state, and the gain of offsets that at first read only zeros.
    distances = np.maximum(growth.templates[kept] - offset_at(0), 0)
    unseen = float((growth.gains[kept] * distances).sum()) / source.strings.n_bits
    a_lane = 8 * source.strings.number + unseen
    steps = elements * np.count_nonzero(kinds == MODELLED)
    best = math.sqrt(price * _NS_A_STEP * steps / a_lane)
    lanes = min(max(round(best / GROUP), 1) * GROUP, most)
    bits += np.count_nonzero(growth.kinds == FAIR) * (elements - growth.coded * trial.scale)
    bits += float(lost[choice, planes][modelled].sum()) + rounding + lanes * a_lane
    time = nanoseconds(kinds, kept.sum(axis=1), elements, elements, lanes)
    return Decoder(Cost(bits, time), kinds, kept, lanes)


def decoders(growth: Growth, trial: Trial, in_order: bool) -> list[Decoder]:
    """Those that can run it, cheapest first."""
    losses = _losses(growth, trial.scale, in_order)
    found = filter(None, (own(growth, losses, trial) for own in (_in_one_stream, _on_lanes)))
    return sorted(found, key=lambda decoder: trial.price(decoder.cost))
