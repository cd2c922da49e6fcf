"""The one cost by which everything is chosen: part one + part two + λ · decoding time."""

import math
from typing import NamedTuple, TypeVar, cast

from twopart.container.pipeline import Stage, read_stage, write_stage
from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.stream import Element

MATERIAL = 0.003
"""A gain of a smaller share does not repay another fit."""
FELT_BYTES = 1 << 20
"""Below this size any decoder takes milliseconds, so time is worth less."""
NS_A_RECORD = 10000.0
"""Setting a model up for a record."""
NS_A_NUMBER = 80.0
"""Reading one number from part one."""
NS_A_LOOK_UP = 1.0
"""Turning an index into its value in a palette or a lattice."""
LANE_WASTE = 0.007
"""The most of a code that lanes may waste, which keeps a body within 1% of its ideal length."""

_Stage = TypeVar("_Stage", bound=Stage)


class Cost(NamedTuple):
    bits: float = 0.0
    """Of both parts."""
    nanoseconds: float = 0.0
    """To decode."""
    doubt: float = 0.0
    """By about how many bits the estimate will fall, once the fit has seen all the data."""

    def __add__(self, other: "Cost") -> "Cost":  # type: ignore[override]
        time = self.nanoseconds + other.nanoseconds
        return Cost(self.bits + other.bits, time, self.doubt + other.doubt)


class Effort(NamedTuple):
    budget: int
    """The size of the sample on which the winner is fitted, in bits of one plane."""
    time_share: float
    """The share of a code's length that one nanosecond of decoding a byte is worth."""
    tries_all: bool = False
    """Whether every family is priced, however little it promises."""

    @classmethod
    def of(cls, level: int) -> "Effort":
        return _EFFORTS[level]

    def time_price(self, bits: float, size: int) -> float:
        """λ, in bits a nanosecond, for `size` bytes that take about `bits`.

        It follows the code's own rate, so that a given speed costs any data the same share of its
        length. It falls for small inputs, which nobody waits for.
        """
        size_weight = math.sqrt(size / FELT_BYTES) if size < FELT_BYTES else 1
        return self.time_share * size_weight * bits / (size or 1)

    def price(self, cost: Cost, size: int) -> float:
        return cost.bits + self.time_price(cost.bits, size) * cost.nanoseconds


_EFFORTS = {1: Effort(1 << 15, 4e-3), 2: Effort(1 << 17, 1.2e-3), 3: Effort(1 << 21, 1e-6, True)}
"""The default's tables still fit in the cache, and it pays about 1% for lanes on bytes."""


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
