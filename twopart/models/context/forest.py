"""Part one of a context model: its trees, the period that they may ask about, and its run mode."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, pairwise

import numpy as np

from twopart.entropy import probability_table
from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.entropy.probability_table import DEPTH, MODELLED, ROW, TABLE, ProbabilityTable
from twopart.immutable import cached
from twopart.models.bernoulli.model import Bin
from twopart.models.context import tables
from twopart.models.context.run_mode import RunMode
from twopart.models.context.trees import Trees
from twopart.theory.quantizers import Quantizer

MAX_DISTANCE = 1 << 29
MAX_PERIOD = 1 << probability_table.PHASE_OFFSETS
MAX_BREAK_LOG_BINS = 16
MAX_RUN_LAGS = 64


@dataclass
class Forest:
    trees: Trees
    period: int
    break_bin: Bin | None
    """The level of a break, if there is a run mode."""
    run_lags: tuple[int, ...]
    """In elements, ascending from 1: those that must be alike for an element to be in a run."""

    @property
    def width(self) -> int:
        return self.trees.width

    @property
    def largest_template(self) -> int:
        return max(map(len, self.trees.templates))

    @property
    def reach(self) -> int:
        """Bits back to the furthest that an offset reads."""
        return max(
            0,
            probability_table.distance_of(max(max(own, default=0) for own in self.trees.templates)),
        )

    @cached
    def coin(self) -> Fraction | None:
        """The level, if this is the Bernoulli model: one plane, one leaf, no run mode."""
        if self.trees.kinds != [MODELLED] or self.trees.splits[0] or self.break_bin:
            return None
        return Quantizer("jeffreys", 1 << int(self.trees.log_bins[0])).level(
            int(self.trees.bin_index[0]) + 1
        )

    @cached
    def run_mode(self) -> RunMode | None:
        return (
            RunMode(np.array(self.run_lags) * self.width, self.break_bin.level)
            if self.break_bin
            else None
        )

    def _chained(self, log_rarity: int) -> ProbabilityTable:
        """Tables sized for 2^`log_rarity` times fewer look-ups than the trees were fitted to."""
        planes, offsets, windows = probability_table.lay_out(self.trees.kinds, self.trees.templates)
        (nodes, uses, roots), levels = self.trees.linked, self.trees.probabilities
        table, planes[TABLE::ROW], planes[DEPTH::ROW] = tables.chained(
            nodes, uses >> log_rarity, roots, levels
        )
        return ProbabilityTable(self.width, self.period, planes, offsets, windows, table)

    @cached
    def serial_table(self) -> ProbabilityTable:
        return self._chained(0)

    @cached
    def tail_table(self) -> ProbabilityTable:
        """The same probabilities in small tables, for the few bits that lanes leave over."""
        return self._chained(7)

    @cached
    def lane_table(self) -> ProbabilityTable:
        """Only for a forest with few enough offsets."""
        planes, offsets, windows = probability_table.lay_out(self.trees.kinds, self.trees.templates)
        levels = self.trees.probabilities >> np.uint32(16)
        table, planes[TABLE::ROW] = tables.direct(*self.trees.linked, self.trees.n_offsets, levels)
        return ProbabilityTable(
            self.width, self.period, planes, offsets, windows, table.astype(np.uint16)
        )

    def write(self, writer: ColumnWriter) -> None:
        writer.column((self.period - 1, len(self.run_lags)))
        if self.break_bin:
            writer.column((self.break_bin.header_bits, self.break_bin.k - 1))
            writer.column([b - a - 1 for a, b in pairwise(self.run_lags)])
        self.trees.write(writer)

    @classmethod
    def read(cls, reader: ColumnReader, width: int) -> "Forest":
        period, n_lags = reader.numbers(
            the_period=MAX_PERIOD - 1, the_number_of_run_lags=MAX_RUN_LAGS
        )
        break_bin = None
        run_lags: tuple[int, ...] = ()
        if n_lags:
            log, header = reader.numbers(log_K=MAX_BREAK_LOG_BINS, a_bin=1 << MAX_BREAK_LOG_BINS)
            break_bin = Bin.received(Quantizer("jeffreys", 1 << log), header)
            steps = (reader.column("a run lag", n_lags - 1, MAX_DISTANCE) + 1).tolist()
            run_lags = tuple(accumulate(steps, initial=1))
        return cls(Trees.read(reader, width, MAX_DISTANCE), period + 1, break_bin, run_lags)
