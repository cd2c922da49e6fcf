"""A predictor, a scale and tables of tokens; and a body of rANS on lanes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from twopart.entropy import rans_lanes
from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.entropy.fields import Piece
from twopart.entropy.rans_lanes import PRECISION
from twopart.entropy.token_tables import TOKENS, lengths_of
from twopart.immutable import immutable
from twopart.jit.groups import GROUP, TILE
from twopart.jit.scratch import borrowed
from twopart.models.base import Account, Body, Model
from twopart.models.numeric import coder
from twopart.models.numeric.residuals import Counts, Residuals, Scan
from twopart.models.numeric.tables import Tables
from twopart.stream import Element, Stream
from twopart.theory.ledger import Ledger
from twopart.wording import counted


@immutable
class Numeric(Model):
    scan: Scan
    tables: Tables

    @classmethod
    def read(cls, reader: ColumnReader, element: Element) -> Self:
        scan = Scan.read(reader, element)
        return cls(scan, Tables.read(reader, scan.tokens.pairs(element.width)))

    def write(self, writer: ColumnWriter) -> None:
        self.scan.write(writer)
        self.tables.write(writer)

    def in_one_stream(self) -> "Numeric":
        return replace(self, scan=replace(self.scan, lanes=1, row=0))

    def ideal_bits(self, counts: Counts) -> float:
        """Of tokens with these `counts` in each cell: −log₂ of their shares, and their raw bits."""
        tokens, cells = np.flatnonzero(counts.by_token), np.flatnonzero(counts.by_cell)
        width, intervals = self.scan.element.width, self.tables.intervals.reshape(-1, TOKENS)
        raw = self.scan.tokens.raw_lengths(width)[tokens]
        lengths = lengths_of(intervals[:, tokens], raw, width)
        return float((counts.cells[cells][:, tokens] * lengths[self.tables.contexts[cells]]).sum())

    def encode(self, stream: Stream) -> list[Body]:
        """A fit leaves its wavefront and residuals in `stream.derived`."""
        front, tables = self.scan.wavefront(stream.length), self.tables
        # Each element takes at most an escape and its own bits.
        room = stream.length * (stream.element.width + PRECISION + 1) // 16 + 2 * GROUP
        entries = borrowed("entries", TILE * front.breadth, np.uint32)
        shared = tables.contexts, tables.intervals, entries
        bodies: list[Body] = []
        is_known = stream.derived and stream.derived[0] == front
        every: Iterable[Residuals] = (
            stream.derived[1:] if is_known else self.scan.residuals(stream.data, stream.length)
        )
        for residuals in every:
            states, pile = rans_lanes.first_states(front.lanes), borrowed("pile", room, np.uint16)
            top = coder.encode(*residuals, *shared, states, pile)
            bodies.append([pile[:top].tobytes(), states[: front.lanes].tobytes()])
        return bodies

    def decode(self, bodies: Sequence[Piece], out: Stream) -> Account:
        scan, tables, front = self.scan, self.tables, self.scan.wavefront(out.length)
        entries = borrowed("entries", front.breadth, np.uint32)
        shared = *scan.prepare(front), front.steps, tables.contexts, tables.slots, entries
        for body, data in zip(bodies, out.data, strict=True):
            pile, top, states = rans_lanes.opened(np.frombuffer(body, np.uint8), front.lanes)
            rans_lanes.check_closed(coder.decode(*shared, pile, top, states, data), states)

        def account() -> Ledger:
            ideal = self.ideal_bits(next(scan.residuals(out.data, out.length)).counts())
            return Ledger("numeric", out.n_bits, 0, 0, 8 * len(bodies[0]), 0, ideal)

        return account

    def describe(self, element: Element) -> list[str]:
        linear, contexts = self.scan.linear, len(self.tables.roots)
        phrases = [f"{linear.channels} channels"] * (linear.channels > 1)
        if self.scan.fill is not None:
            phrases.append("a fill value stepped over")
        clues = f"predicted from {counted(len(linear.lags), 'earlier one')}"
        clues = clues if len(linear.lags) else "coded as it is"
        return [*phrases, f"each value {clues}, in {counted(contexts, 'context')}"]
