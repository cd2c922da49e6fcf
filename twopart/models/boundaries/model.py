"""Part one of the boundary model: the size of a slice, and a tree for each kind of decision."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.entropy.fields import Cursor, Piece, within
from twopart.entropy.probability_table import MODELLED
from twopart.entropy.range_coder import Writer, padded, pause_writing, put_bit, resume_writing
from twopart.errors import CorruptDataError
from twopart.immutable import cached, immutable
from twopart.jit.kernel import F64, I64, U8, U64, kernel
from twopart.jit.words import ZERO, at, extract_bits, i64, put
from twopart.models.base import Account, Body, Model
from twopart.models.boundaries.decisions import CONTEXT_BITS, PLANES, plane_of, probability_in
from twopart.models.boundaries.walk import Volume
from twopart.models.context import tables
from twopart.models.context.trees import Trees
from twopart.stream import Element, Stream
from twopart.theory.ledger import Ledger
from twopart.wording import counted

MAX_AREA = 1 << 22
"""Voxels in a slice. The walk's memory follows this."""
_DECISION_BYTES = 4
"""The most code that a decision can take, since no level is as small as 2⁻³²."""
_BATCH = 1 << 16
_USE_WEIGHT = 8
"""A look-up delays the next move, so each counts this many times when tables are sized."""


@kernel
def _code(decisions: U64, table: U64, planes: I64, state: U64, out: U8) -> None:
    """Code `decisions` under a `Channel`'s `table` and `planes`.

    `state` and `out` are a `Writer`'s.
    """
    coder = resume_writing(state)
    for decision in decisions:
        p_one = probability_in(plane_of(decision), decision, table, planes)
        coder = put_bit(coder, out, (decision >> 63) != ZERO, p_one)
    pause_writing(state, coder)


@kernel
def _count_leaves(decisions: U64, templates: I64, nodes: I64, roots: I64, counts: F64) -> None:
    """Add to `counts` the zeros and ones of `decisions` that reach each leaf of `nodes`.

    Each plane has a mask in `templates`, and a node in `roots`.
    """
    for decision in decisions:
        context = extract_bits(decision, at(templates, plane_of(decision)))
        cell = 2 * tables.leaf_of(context, nodes, at(roots, plane_of(decision))) + i64(
            decision >> 63
        )
        put(counts, cell, at(counts, cell) + 1)


def decisions_of(stream: Stream, width: int, height: int) -> Iterator[U64 | None]:
    """Each record's decisions; None where it has too many, or is shorter than a row."""
    for voxels in stream.native():
        yield Volume.of(voxels, width, height).decisions() if stream.length >= width else None


@immutable
class Boundaries(Model):
    width: int
    height: int
    trees: Trees

    @classmethod
    def read(cls, reader: ColumnReader, element: Element) -> Self:
        width, height = reader.numbers(the_width_of_a_slice=MAX_AREA, its_height=MAX_AREA)
        within("the size of a slice", (width + 2) * (height + 2), MAX_AREA)
        trees = Trees.read(reader, PLANES, CONTEXT_BITS - 1)
        if element.width < 8 or trees.kinds != [MODELLED] * PLANES:
            raise CorruptDataError("damaged: the boundary model's parts do not go together")
        return cls(width + 2, height + 2, trees)

    def write(self, writer: ColumnWriter) -> None:
        writer.column((self.width - 2, self.height - 2))
        self.trees.write(writer)

    @cached
    def _templates(self) -> I64:
        return np.array([sum(1 << bit for bit in own) for own in self.trees.templates])

    @cached
    def _table(self) -> tuple[U64, I64]:
        """The last two parts of a `Channel`."""
        nodes, uses, roots = self.trees.linked
        table, *planes = tables.chained(nodes, uses * _USE_WEIGHT, roots, self.trees.probabilities)
        return table, np.stack((self._templates, *planes), axis=1).ravel()

    def ideal_bits(self, decisions: U64) -> float:
        nodes, _, roots = self.trees.linked
        counts = np.zeros(len(nodes))
        _count_leaves(decisions, self._templates, nodes, roots, counts)
        return self.trees.ideal_bits(counts)

    def encode(self, stream: Stream) -> list[Body] | None:
        bodies: list[Body] = []
        for decisions in stream.derived or decisions_of(stream, self.width, self.height):
            if decisions is None:
                return None
            writer = Writer()
            for first in range(0, len(decisions), _BATCH):
                some = decisions[first : first + _BATCH]
                _code(some, *self._table, writer.state, writer.room(_DECISION_BYTES * len(some)))
            bodies.append([writer.finish()[0]])
        return bodies

    def _decode(self, body: Piece, voxels: NDArray[Any]) -> int:
        volume = Volume.of(voxels, self.width, self.height)
        bits = volume.decode(padded(Cursor(body).rest()), *self._table)
        if bits < 0 or (bits + 7) // 8 != len(body):
            raise CorruptDataError("damaged: the boundaries' code does not end properly")
        if volume.voxels is not voxels:
            voxels[:] = volume.voxels[: len(voxels)]
        return bits

    def decode(self, bodies: Sequence[Piece], out: Stream) -> Account:
        if out.length < self.width:
            raise CorruptDataError("damaged: the boundary model has less than a row to decode")
        with out.filled_natively() as values:
            bits = list(map(self._decode, bodies, values.reshape(out.records, out.length)))

        def account() -> Ledger:
            if (decisions := next(decisions_of(out, self.width, self.height))) is None:
                raise CorruptDataError("damaged: more boundaries than the model can code")
            return Ledger("boundaries", out.n_bits, 0, 0, bits[0], 0, self.ideal_bits(decisions))

        return account

    def describe(self, element: Element) -> list[str]:
        contexts = counted(self.trees.n_leaves, "context")
        return [
            f"slices of {self.height} rows",
            f"their regions' outlines and labels, in {contexts}",
        ]
