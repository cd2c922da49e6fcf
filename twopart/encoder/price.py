"""The one cost by which everything is chosen: part one + part two + λ · decoding time."""

import math
from typing import NamedTuple, TypeVar, cast

from twopart.container.pipeline import Stage, read_stage, write_stage
from twopart.encoder import constants
from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.immutable import value_type
from twopart.stream import Element

_Stage = TypeVar("_Stage", bound=Stage)


@value_type
class Cost:
    bits: float = 0.0
    """Of both parts."""
    nanoseconds: float = 0.0
    """To decode."""
    doubt: float = 0.0
    """By about how many bits the estimate may fall, once the fit has seen all the data."""

    def __add__(self, other: "Cost") -> "Cost":
        time = self.nanoseconds + other.nanoseconds
        return Cost(self.bits + other.bits, time, self.doubt + other.doubt)


def _felt(size: int) -> float:
    """How much users mind a slow pace on `size` bytes, rising smoothly from 0 to 1."""
    share = (size - constants.UNFELT_BYTES) / (constants.FELT_BYTES - constants.UNFELT_BYTES)
    return min(max(share, 0.0), 1.0) ** 2


class Effort(NamedTuple):
    budget: int
    """The size of the sample on which the last candidates are compared."""
    time_share: float
    """The share of a code's length that one nanosecond of decoding a byte is worth."""
    is_felt: bool = False
    """Whether the frame is so large that users wait for it, however short each segment is."""

    @classmethod
    def of(cls, level: int, frame_size: int = 0) -> "Effort":
        is_felt = frame_size >= constants.FELT_BYTES
        return cls(constants.BUDGETS[level], constants.TIME_SHARES[level], is_felt)

    def time_price(self, bits: float, size: int) -> float:
        """λ, in bits a nanosecond, for `size` bytes that take about `bits`.

        It follows the code's own rate, so that a given speed costs any data the same share of its
        length. It falls for small inputs, which nobody waits for.
        """
        size_weight = math.sqrt(min(size / constants.FELT_BYTES, 1))
        return self.time_share * size_weight * bits / max(size, 1)

    def price(self, cost: Cost, size: int) -> float:
        """Where users wait, the time beyond a sluggish pace counts several times over."""
        excess = max(cost.nanoseconds - constants.SLUGGISH * size, 0)
        time = cost.nanoseconds + constants.IMPATIENCE * (self.is_felt or _felt(size)) * excess
        return cost.bits + self.time_price(cost.bits, size) * time


def sent(stage: _Stage, element: Element, parse: bool = True) -> tuple[_Stage, int]:
    """What a decoder makes of a stage's part one, and the bits that it takes.

    Data is only ever coded under what this returns, so encoder and decoder cannot differ. A trial
    whose output is thrown away need not `parse`.
    """
    writer = ColumnWriter()
    write_stage(writer, stage)
    bits = writer.bits
    if parse:
        stage = cast(_Stage, read_stage(ColumnReader(writer.finish()[0]), element, {}))
    return stage, bits
