"""What a model makes of one frame."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from twopart.entropy.fields import Piece
from twopart.theory.ledger import Ledger

Account = Callable[[], Ledger]
"""Makes the ledger of a frame just decoded; left until asked for, since it reads the data again."""


class Kind(IntEnum):
    STORED = 0
    BERNOULLI = 1
    CONTEXT = 2
    CONTEXT_AGAIN = 3


class Payload(NamedTuple):
    kind: Kind
    variant: int
    """Four bits that the frame's flags carry for the model."""
    pieces: list[Piece]

    @property
    def size(self) -> int:
        return sum(map(len, self.pieces))
