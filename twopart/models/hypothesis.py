"""A context frame's payload. Part one: the hypothesis, unless it is the latest again, then what is
particular to the frame. Part two: the transformed bits under the hypothesis's forest.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.entropy.fields import Cursor, Piece
from twopart.entropy.gaps import count_ones
from twopart.entropy.probability_table import FAIR
from twopart.errors import CorruptDataError
from twopart.jit.kernel import I64, U8, ConstU8
from twopart.models.context import body
from twopart.models.context.forest import Forest
from twopart.models.payload import Account, Kind, Payload
from twopart.models.pipeline import NO_ROWS, Pipeline
from twopart.theory.ledger import Ledger
from twopart.transforms import bwt
from twopart.transforms.lz import SHORTEST, Copies

LANED = 1
"""The bit of a payload's variant."""
MAX_ROW = 1 << 29


def _count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


@dataclass(frozen=True, eq=False)
class Hypothesis:
    pipeline: Pipeline
    forest: Forest
    row: int = 0
    """Elements in a row, if rows were found. Only for telling the user."""

    def write(self, writer: ColumnWriter) -> None:
        self.pipeline.write(writer)
        writer.column([self.row])
        self.forest.write(writer)

    @classmethod
    def read(cls, reader: ColumnReader, costs: dict[str, int]) -> "Hypothesis":
        pipeline = Pipeline.read(reader, costs)
        (row,) = reader.numbers(the_length_of_a_row=MAX_ROW)
        return cls(pipeline, Forest.read(reader, pipeline.coded_width), row)

    def as_received(self) -> "Hypothesis":
        """What a decoder makes of its part one. Data is only ever coded under this."""
        writer = ColumnWriter()
        self.write(writer)
        return Hypothesis.read(ColumnReader(writer.finish()[0]), {})

    def in_words(self) -> list[str]:
        pipeline, forest = self.pipeline, self.forest
        unit = {1: "bit", 8: "byte"}.get(pipeline.width, "element")
        order = "little" if pipeline.little_endian else "big"
        fair = forest.kinds.count(FAIR)
        reach = forest.reach
        found = (
            pipeline.width > 8 and f"{pipeline.width}-bit {order}-endian elements",
            1 < pipeline.width < 8 and f"{pipeline.width}-bit elements",
            pipeline.width < 8 and pipeline.little_endian and "lowest bit of each byte first",
            pipeline.sorts and "block sorted",
            self.row and f"rows of {self.row} {unit}s",
            forest.period > 1 and f"a period of {forest.period} {unit}s",
            pipeline.palette and f"a palette of {_count(len(pipeline.palette.colours), 'value')}",
            pipeline.predictor
            and f"predicted from {_count(len(pipeline.predictor.lags), 'neighbour')}",
            fair and f"{_count(fair, 'bit plane')} stored",
            "up to " * (forest.width > 1)
            + _count(forest.largest_template, "context bit")
            + f", the furthest {reach:,} back" * (reach > 0),
            _count(forest.n_leaves, "leaf", "leaves"),
        )
        return [phrase for phrase in found if isinstance(phrase, str)]


class Particulars(NamedTuple):
    """What part one says of this frame alone."""

    copies: Copies | None
    head: ConstU8
    """Bytes before the first element."""
    tail: ConstU8
    rows: I64

    def write(self, writer: ColumnWriter) -> None:
        writer.column((len(self.copies.skips) if self.copies else 0, len(self.head)))
        if self.copies:
            self.copies.write(writer)
        writer.column(np.concatenate((self.head, self.tail)))
        writer.column(self.rows - 1)

    @classmethod
    def read(
        cls, reader: ColumnReader, pipeline: Pipeline, size: int, costs: dict[str, int]
    ) -> "Particulars":
        n_copies, n_head = reader.numbers(the_number_of_copies=size // SHORTEST, the_head=size)
        copies, rows = None, NO_ROWS
        if n_copies:
            with reader.charged(costs, "copies"):
                copies = Copies.read(reader, n_copies, size)
            size -= copies.copied
        if n_head > size:
            raise CorruptDataError("damaged: the elements start after the frame's end")
        n_loose = n_head + (size - n_head) % pipeline.element_bytes
        loose = reader.column("a byte", n_loose, 255).astype(np.uint8)
        if pipeline.sorts:
            with reader.charged(costs, "block sort"):
                n_chains = bwt.n_chains(size - n_loose)
                rows = reader.column("a sorted row", n_chains, size - n_loose - 1) + 1
        return cls(copies, loose[:n_head], loose[n_head:], rows)


class Coded(NamedTuple):
    """A frame whose part two is written. Part one waits for what the decoder will already hold."""

    hypothesis: Hypothesis
    particulars: Particulars
    laned: bool
    body: list[Piece]

    def payload(self, again: bool) -> Payload:
        writer = ColumnWriter()
        if not again:
            self.hypothesis.write(writer)
        self.particulars.write(writer)
        kind = Kind.CONTEXT_AGAIN if again else Kind.CONTEXT
        return Payload(kind, LANED * self.laned, [writer.finish()[0], *self.body])


class Latest:
    """The hypothesis that a frame brought, read when a later frame first needs it."""

    def __init__(self, payload: ConstU8) -> None:
        self._payload = payload

    @cached_property
    def hypothesis(self) -> Hypothesis:
        return Hypothesis.read(ColumnReader(self._payload), {})


def decode(
    variant: int, payload: ConstU8, known: Hypothesis | None, out: U8, n_bits: int
) -> Account:
    costs: dict[str, int] = {}
    reader = ColumnReader(payload)
    hypothesis = known or Hypothesis.read(reader, costs)
    pipeline = hypothesis.pipeline
    copies, head, tail, rows = Particulars.read(reader, pipeline, len(out), costs)
    header_bits = reader.finish()
    literals = np.empty(len(out) - copies.copied, np.uint8) if copies else out
    end = len(literals) - len(tail)
    literals[: len(head)], literals[end:] = head, tail
    cursor, coded_bits = (
        Cursor(payload[(header_bits + 7) // 8 :]),
        pipeline.coded_bits(end - len(head)),
    )
    words, body_bits, ideal = body.decode(
        cursor, bool(variant & LANED), coded_bits, hypothesis.forest
    )
    pipeline.inverse(words, rows, literals[len(head) : end])
    if copies:
        copies.expand(literals, out)

    def account() -> Ledger:
        found = [_count(len(copies.skips), "copy", "copies")] if copies else []
        return Ledger(
            *("context", n_bits, count_ones(out), header_bits, body_bits, 0, ideal(words)),
            transforms=costs,
            found=("; ".join(found + hypothesis.in_words()),),
        )

    return account
