"""A segment's hypothesis: tagged transforms, each handing its streams on, down to tagged models."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache
from importlib import import_module
from itertools import count
from typing import Any, cast

from twopart import models, transforms
from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.entropy.fields import Cursor, Piece, from_the_future, varint, within
from twopart.immutable import cached, immutable
from twopart.models.base import Account, Body, Model
from twopart.stream import BYTE, Element, Stream
from twopart.transforms.base import Transform

MAX_STAGES = 32
MAX_WORK = 832
"""The most work that decoding a byte may take. Reading one earlier bit or element is about 1.

The encoder's slowest pipeline, trees of 63 offsets on the differences of 24-bit samples, counts
under 800.
"""

Stage = Transform[Any] | Model
Sides = list[Any]
"""The side information of a pipeline's transforms, in preorder."""


@cache
def _tag_of(kind: type) -> int:
    """Models have the even numbers, and transforms the odd."""
    is_transform, name = issubclass(kind, Transform), f"{kind.__module__}.{kind.__name__}"
    table = transforms.TAGS if is_transform else models.TAGS
    return next(2 * tag + is_transform for tag, own in table.items() if own == name)


@cache
def _imported(name: str) -> type[Stage]:
    module, _, kind = name.rpartition(".")
    return cast(type[Stage], getattr(import_module(module), kind))


def write_stage(writer: ColumnWriter, stage: Stage) -> None:
    writer.column([_tag_of(type(stage))])
    stage.write(writer)


def read_stage(reader: ColumnReader, element: Element, costs: dict[str, int]) -> Stage:
    """Notes in `costs` the bits that a transform takes."""
    tag, is_transform = divmod(int(reader.words(1)[0]), 2)
    name = transforms.TAGS.get(tag) if is_transform else models.TAGS.get(tag)
    if name is None:
        raise from_the_future(f"{'transform' if is_transform else 'model'} {tag}")
    kind = _imported(name)
    since, stage = reader.bits, kind.read(reader, element)
    reader.charge(costs, getattr(kind, "NAME", None), since)
    return stage


@immutable
class Pipeline:
    stage: Stage
    branches: tuple["Pipeline", ...] = ()
    """One for each stream that a transform hands on."""

    @classmethod
    def chain(cls, *stages: Stage) -> "Pipeline":
        return cls(stages[0], (cls.chain(*stages[1:]),) if stages[1:] else ())

    @classmethod
    def read(cls, reader: ColumnReader, costs: dict[str, int]) -> "Pipeline":
        """Read a pipeline whose input is bytes. Notes in `costs` the bits of each transform."""
        numbers, forks = count(1), count(1)

        def read_from(element: Element) -> Pipeline:
            within("the number of transforms and models", next(numbers), MAX_STAGES)
            stage = read_stage(reader, element, costs)
            outputs = stage.outputs(element) if isinstance(stage, Transform) else ()
            if len(outputs) > 1:  # Each may hand on more than it takes, so nesting has no bound.
                within("the number of transforms with two streams", next(forks), 1)
            return cls(stage, tuple(map(read_from, outputs)))

        pipeline = read_from(BYTE)
        within("the work for each byte", math.ceil(pipeline.work(BYTE)), MAX_WORK)
        return pipeline

    def work(self, element: Element) -> Fraction | int:
        """The cost of decoding one element of its input, in the units of MAX_WORK."""
        work: Fraction | int = self.stage.work(element)
        if isinstance(self.stage, Transform):
            handed_on = self.branches, self.stage.outputs(element), self.stage.growth(element)
            for branch, own, growth in zip(*handed_on, strict=True):
                work += growth * branch.work(own)
        return work

    def write(self, writer: ColumnWriter) -> None:
        for stage in self.stages:
            write_stage(writer, stage)

    @cached
    def stages(self) -> tuple[Stage, ...]:
        """In preorder."""
        return (self.stage, *(stage for branch in self.branches for stage in branch.stages))

    @cached
    def transforms(self) -> list[Transform[Any]]:
        return [stage for stage in self.stages if isinstance(stage, Transform)]

    @cached
    def models(self) -> list[Model]:
        return [stage for stage in self.stages if isinstance(stage, Model)]

    def in_one_stream(self) -> "Pipeline":
        """The same without lanes."""
        if isinstance(self.stage, Model):
            return Pipeline(self.stage.in_one_stream())
        return replace(self, branches=tuple(branch.in_one_stream() for branch in self.branches))

    def read_sides(self, reader: ColumnReader, length: int, costs: dict[str, int]) -> Sides:
        """For a stream of `length` elements."""
        if isinstance(self.stage, Model):
            return []
        since, sides = reader.bits, [self.stage.read_side(reader, length)]
        reader.charge(costs, self.stage.NAME, since)
        for branch, own in zip(self.branches, self.stage.lengths(sides[0], length), strict=True):
            sides += branch.read_sides(reader, own, costs)
        return sides

    def write_sides(self, writer: ColumnWriter, sides: Sides) -> None:
        for transform, side in zip(self.transforms, sides, strict=True):
            transform.write_side(writer, side)

    def forward(self, records: Stream) -> list[Stream] | None:
        """The stream of each model, with no side information; None if a transform refuses."""
        if isinstance(self.stage, Model):
            return [records]
        if not (made := self.stage.forward(records, None)):
            return None
        streams = [branch.forward(own) for branch, own in zip(self.branches, made[1], strict=True)]
        return [own for some in streams for own in some or ()] if all(streams) else None

    def encode(self, streams: Sequence[Stream]) -> list[Body] | None:
        """Each record's part two: the models' bodies in order, all but the last after its size."""
        coded = [model.encode(own) for model, own in zip(self.models, streams, strict=True)]
        *sized, last = coded
        if last is None or None in sized:
            return None
        for bodies in reversed(sized):
            pairs = zip(bodies or (), last, strict=True)
            last = [[varint(sum(map(len, body))), *body, *rest] for body, rest in pairs]
        return last

    def decode(self, sides: Sides, part_twos: Sequence[Piece], out: Stream) -> list[Account]:
        """Fill `out`, a record from each part two. Returns the account of each model."""
        bodies = [part_twos]
        if len(self.models) > 1:
            cursors = [Cursor(part_two) for part_two in part_twos]
            bodies = [
                [cursor.array(cursor.varint("the size of a body", 1 << 32)) for cursor in cursors]
                for _ in self.models[1:]
            ]
            bodies.append([cursor.rest() for cursor in cursors])
        return self._decode(iter(sides), iter(bodies), out)

    def _decode(
        self, sides: Iterator[Any], bodies: Iterator[Sequence[Piece]], out: Stream
    ) -> list[Account]:
        if isinstance(self.stage, Model):
            return [self.stage.decode(next(bodies), out)]
        side = next(sides)
        streams = self.stage.room(side, out)
        pairs = zip(self.branches, streams, strict=True)
        accounts = [each for branch, own in pairs for each in branch._decode(sides, bodies, own)]
        self.stage.inverse(side, streams, out)
        return accounts

    def describe(self, sides: Iterator[Any], element: Element = BYTE) -> list[str]:
        """Phrases that tell a user what each stage does."""
        if isinstance(self.stage, Model):
            return self.stage.describe(element)
        phrases = self.stage.describe(next(sides, None), element)
        for branch, own in zip(self.branches, self.stage.outputs(element), strict=True):
            phrases += branch.describe(sides, own)
        return phrases
