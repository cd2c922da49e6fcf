"""A forest of context trees, and whether its part two runs on lanes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from twopart.entropy import bitstring
from twopart.entropy.bitstring import LEAD
from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.entropy.fields import Cursor, Piece
from twopart.entropy.lane_contexts import MAX_LANES
from twopart.entropy.probability_table import FAIR, ZEROS, distance_of
from twopart.immutable import cached, immutable
from twopart.jit.groups import GROUP
from twopart.jit.kernel import U64
from twopart.models.base import Account, Body, Model
from twopart.models.context import body
from twopart.models.context.forest import Forest
from twopart.stream import Element, Stream
from twopart.theory.ledger import Ledger
from twopart.wording import counted

_BATCH_BITS = 1 << 22
"""Records share a bit string, and a kernel call, up to this length."""


@immutable
class ContextModel(Model):
    forest: Forest
    lanes: int = 0
    """The most that a body is to run on; 0 for one stream."""

    @classmethod
    def read(cls, reader: ColumnReader, element: Element) -> Self:
        (groups,) = reader.numbers(the_number_of_lane_groups=MAX_LANES // GROUP)
        return cls(Forest.read(reader, element.width), GROUP * groups)

    def write(self, writer: ColumnWriter) -> None:
        writer.column([self.lanes // GROUP])
        self.forest.write(writer)

    def work(self, element: Element) -> int:
        offsets = sum(map(len, self.forest.trees.templates))
        return super().work(element) + offsets + len(self.forest.run_lags) // 8

    def in_one_stream(self) -> "ContextModel":
        return replace(self, lanes=0) if self.lanes else self

    @cached
    def _reach(self) -> int:
        """The bits of zeros that must lie before a record."""
        forest = self.forest
        return max(forest.reach, forest.width * max(forest.run_lags, default=1))

    @cached
    def _zero_planes(self) -> np.uint64:
        digits = "".join(str(int(kind == ZEROS)) for kind in self.forest.trees.kinds)
        return np.uint64(int(digits * (64 // len(digits)), 2))

    def can_code(self, words: U64) -> bool:
        """Whether the planes that it leaves out hold only zeros."""
        return not (self._zero_planes and np.bitwise_or.reduce(words) & self._zero_planes)

    def _batches(self, stream: Stream) -> list[Stream]:
        alone = self.lanes or self.forest.coin
        step = 1 if alone else max(_BATCH_BITS // (stream.n_bits + self._reach + 64 * LEAD), 1)
        if step >= stream.records:
            return [stream]
        firsts = range(0, stream.records, step)
        return [stream._replace(data=stream.data[first : first + step]) for first in firsts]

    def encode(self, stream: Stream) -> list[Body] | None:
        bodies: list[Body] = []
        for batch in self._batches(stream):
            strings = batch.strings(self._reach)
            words = batch.to_words(strings)
            if not self.can_code(words):
                return None
            if not self.lanes:
                bodies += [[code] for code in body.encode_serial(words, strings, self.forest)]
            elif pieces := body.encode_lanes(words, strings.n_bits, self.forest, self.lanes):
                bodies.append(pieces)
            else:
                return None
        return bodies

    def decode(self, bodies: Sequence[Piece], out: Stream) -> Account:
        done = 0
        for batch in self._batches(out):
            account = self._decode(bodies[done : done + batch.records], batch)
            done += batch.records
        return account

    def _decode(self, bodies: Sequence[Piece], out: Stream) -> Account:
        strings, forest, n_bits = out.strings(self._reach), self.forest, out.n_bits
        if self.lanes:
            words, length, steps, n_lanes = body.decode_lanes(Cursor(bodies[0]), n_bits, forest)
        else:
            words, steps, n_lanes = bitstring.blank(64 * out.records * strings.stride), 0, 0
            length = body.decode_serial(bodies, words, strings, forest)
        out.fill(words, strings)

        def account() -> Ledger:
            ideal = body.ideal_bits(words, n_bits, forest, steps, n_lanes)
            return Ledger("context", n_bits, 0, 0, length, 0, ideal)

        return account

    def describe(self, element: Element) -> list[str]:
        forest = self.forest
        earlier = max(
            sum(distance_of(offset) > 0 for offset in own) for own in forest.trees.templates
        )
        clues = []
        if earlier:
            some = "up to " * (forest.width > 1) + f"{earlier} of "
            bits = "bit" if forest.reach == 1 else f"{forest.reach:,} bits"
            clues.append(f"{some * (earlier < forest.reach)}the {bits} before it")
        if forest.period > 1:
            clues.append(f"its place in a cycle of {counted(forest.period, element.noun)}")
        if clues:
            contexts = counted(forest.trees.n_leaves, "context")
            phrases = [f"each bit predicted from {' and '.join(clues)}, in {contexts}"]
        else:
            phrases = [
                "independent bits" + ", with a probability for each place" * (element.width > 1)
            ]
        if fair := forest.trees.kinds.count(FAIR):
            phrases.append(f"{fair} of every {forest.width} bits stored as they are")
        return phrases + ["runs of one value skipped"] * bool(forest.break_bin)
