"""The model under which every bit costs one bit."""

from collections.abc import Sequence

import numpy as np

from twopart.entropy.fields import Piece
from twopart.entropy.gaps import count_ones
from twopart.errors import CorruptDataError
from twopart.immutable import value_type
from twopart.models.base import Account, Body, Model
from twopart.stream import Element, Stream
from twopart.theory.ledger import Ledger


@value_type
class Stored(Model):
    def encode(self, stream: Stream) -> list[Body]:
        return [[row] for row in stream.data]

    def decode(self, bodies: Sequence[Piece], out: Stream) -> Account:
        for body, row in zip(bodies, out.data, strict=True):
            if len(body) != len(row):
                raise CorruptDataError("damaged: stored bytes are not as many as declared")
            row[:] = np.frombuffer(body, np.uint8)
        n_bits = out.n_bits
        return lambda: Ledger(
            "stored", n_bits, count_ones(out.data[0]), 0, n_bits, 0, float(n_bits)
        )

    def describe(self, element: Element) -> list[str]:
        return ["stored as it is"]
