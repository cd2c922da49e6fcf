"""A segment: a stretch of a frame, coded under one pipeline."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import reduce
from operator import add
from typing import NamedTuple

from twopart.container.part_one import Brought, Latest, limit_side_information
from twopart.container.pipeline import Pipeline, Sides
from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.entropy.fields import Cursor, from_the_future, varint
from twopart.entropy.gaps import count_ones
from twopart.errors import CorruptDataError
from twopart.jit.kernel import U8, ConstU8
from twopart.models.base import Account, Body, Model
from twopart.models.bernoulli.model import N_VARIANTS, Bernoulli
from twopart.models.stored import Stored
from twopart.options import MAX_FRAME_SIZE
from twopart.stream import BIT, BYTE, Stream
from twopart.theory.ledger import Ledger


class Kind(IntEnum):
    """What a payload starts with. The textbook codes and storing need no part one to name them."""

    STORED = 0
    PIPELINE = 1
    LATEST_PIPELINE = 2
    TOSSES = 3
    SYMBOLS = 4
    BERNOULLI = 8
    """Plus its variant."""


class Ending(IntEnum):
    """What a segment is the last of."""

    NOTHING = 0
    FRAME = 1
    FILE = 2
    RAGGED_FILE = 3
    """One whose last byte has unused bits."""


def max_payload(size: int) -> int:
    """The longest payload allowed for a segment of `size` bytes."""
    return 2 * size + 4096


class Coded(NamedTuple):
    """A segment whose part two is written.

    Part one is written by `packed`, once it is known which pipeline the decoder will already have.
    """

    n_bits: int
    pipeline: Pipeline
    sides: Sides
    body: Body

    @property
    def is_plain(self) -> bool:
        return isinstance(self.pipeline.stage, Stored | Bernoulli)

    def packed(self, latest: Pipeline | None) -> "Packed":
        """`latest` is the last pipeline that the file has brought."""
        if isinstance(self.pipeline.stage, Bernoulli):
            return Packed(Kind.BERNOULLI + self.pipeline.stage.variant, self.n_bits, self.body)
        if self.is_plain:
            return Packed(Kind.STORED, self.n_bits, self.body)
        writer, kind = ColumnWriter(), Kind.LATEST_PIPELINE
        if not latest or latest.stages != self.pipeline.stages:
            kind = Kind.PIPELINE
            self.pipeline.write(writer)
        self.pipeline.write_sides(writer, self.sides)
        return Packed(kind, self.n_bits, [writer.finish()[0], *self.body])


class Packed(NamedTuple):
    kind: int
    n_bits: int
    payload: Body

    def header(self, ending: Ending) -> bytes:
        padding = -self.n_bits % 8
        fields = bytes([(self.kind << 2) | (Ending.RAGGED_FILE if padding else ending)])
        fields += varint((self.n_bits + 7) // 8) + bytes([padding] if padding else [])
        return fields if self.kind == Kind.STORED else fields + varint(self.payload_size)

    @property
    def payload_size(self) -> int:
        return sum(map(len, self.payload))

    @property
    def size(self) -> int:
        """In the file."""
        return len(self.header(Ending.FILE)) + self.payload_size


ReadSides = Callable[[Pipeline, ColumnReader, int, dict[str, int]], tuple[Pipeline, Sides]]
"""Reads the rest of part one for a segment of so many bytes, and notes each transform's bits.

It returns the pipeline too, since in version 1 the rest may add to that.
"""


def _read_sides(
    pipeline: Pipeline, reader: ColumnReader, size: int, costs: dict[str, int]
) -> tuple[Pipeline, Sides]:
    return pipeline, pipeline.read_sides(reader, size, costs)


@dataclass
class Segment:
    """A segment that has been read but not yet decoded."""

    n_bits: int
    payload: ConstU8
    opening: Model | Kind | ReadSides
    """How to decode it: a plain segment's model, TOSSES or SYMBOLS, or a reader of its sides."""
    brings: Brought | None = None
    reuses: Brought | None = None

    @classmethod
    def read(cls, cursor: Cursor, latest: Latest, room: int) -> tuple["Segment", bytes]:
        """The segment, of at most `room` bytes, and its header."""
        kind, ending = divmod(cursor.byte(), 4)
        if kind not in tuple(Kind) and kind - Kind.BERNOULLI not in range(N_VARIANTS):
            raise from_the_future(f"a segment of kind {kind}")
        n_bits, payload = read_payload(
            cursor, kind == Kind.STORED, ending == Ending.RAGGED_FILE, room
        )
        header = Packed(kind, n_bits, [payload]).header(Ending(ending))
        if kind == Kind.STORED or kind >= Kind.BERNOULLI:
            model = Bernoulli(kind - Kind.BERNOULLI) if kind else Stored()
            return cls(n_bits, payload, model), header
        if kind in (Kind.TOSSES, Kind.SYMBOLS):
            return cls(n_bits, payload, Kind(kind)), header
        if kind == Kind.LATEST_PIPELINE:
            return cls(n_bits, payload, _read_sides, reuses=latest()), header
        brought = Brought(payload, Pipeline.read, (n_bits + 7) // 8)
        return cls(n_bits, payload, _read_sides, brought), header

    @property
    def size(self) -> int:
        return (self.n_bits + 7) // 8

    def _pipeline(self, reader: ColumnReader, costs: dict[str, int]) -> Pipeline:
        if self.brings:
            return self.brings.read(reader, costs)
        if not self.reuses:
            raise CorruptDataError("damaged: a model is reused that nothing has brought")
        return self.reuses.pipeline

    def decode(self, history: ConstU8, out: U8) -> Account:
        """Fill `out`. `history` is the frame's bytes before it."""
        if isinstance(model := self.opening, Model):
            plain = model.decode([self.payload], Stream(out[None], BIT, self.n_bits))
            return lambda: replace(own := plain(), found=own.found or tuple(model.describe(BIT)))
        if isinstance(model, Kind):
            from twopart.container.symbols import decode_symbols, decode_tosses

            decode = decode_tosses if model == Kind.TOSSES else decode_symbols
            return decode(self.payload, out, self.n_bits)
        costs: dict[str, int] = {}
        reader = ColumnReader(self.payload)
        pipeline = self._pipeline(reader, costs)
        limit_side_information(reader, len(out))
        pipeline, sides = model(pipeline, reader, len(out), costs)
        header_bits = reader.finish()
        part_two = self.payload[(header_bits + 7) // 8 :]
        accounts = pipeline.decode(sides, [part_two], Stream(out[None], BYTE, len(out), history))

        def account() -> Ledger:
            parts = reduce(add, (each() for each in accounts))
            return Ledger(
                *(parts.model, self.n_bits, count_ones(out), header_bits + parts.header_bits),
                *(parts.body_bits, 0, parts.ideal_body_bits),
                transforms=costs,
                found=("; ".join(pipeline.describe(iter(sides))),),
            )

        return account


def read_payload(
    cursor: Cursor, stored: bool, ragged: bool, room: int = MAX_FRAME_SIZE
) -> tuple[int, ConstU8]:
    """The fields after a segment's first byte: its length in bits, and its payload."""
    size = cursor.varint("the size of a frame", room)
    padding = cursor.byte() if ragged else 0
    if ragged and not (size and 0 < padding < 8):
        raise CorruptDataError("damaged: the padding is not part of a byte")
    length = size if stored else cursor.varint("the size of a payload", max_payload(size))
    return 8 * size - padding, cursor.array(length)
