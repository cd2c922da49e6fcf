"""Part one of a context model: each plane's taps, its tree, and a Jeffreys bin for each leaf."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from itertools import accumulate, pairwise

import numpy as np

from twopart.coders import odds
from twopart.coders.fields import within
from twopart.coders.flats import Flats
from twopart.coders.integers import ColumnReader, ColumnWriter
from twopart.coders.odds import FAIR, MODELLED, ROW, TABLE, ZEROS, Odds, Taps
from twopart.errors import CorruptDataError
from twopart.jit.kernel import F64, I64, U32
from twopart.models.bernoulli import Bin
from twopart.models.context import tables
from twopart.models.context.tables import MAX_TAPS
from twopart.theory.quantizers import LEVEL_BITS, Quantizer, sin_squared_table

MAX_DISTANCE = 1 << 29
MAX_PERIOD = 1 << odds.PHASE_TAPS
MAX_SPLITS = 1 << 17
MAX_LOG_BINS = 12
MAX_FLAT_LOG_BINS = 16
MAX_FLAT_DISTANCES = 64


@cache
def leaf_levels() -> tuple[U32, F64]:
    """Every level a leaf can have, times 2³² and as a float. `level_index` finds one."""
    exact = sin_squared_table(2 << MAX_LOG_BINS)
    scaled = np.array([level >> LEVEL_BITS - 32 for level in exact], np.uint32)
    return scaled, np.array(exact, np.float64) / 2.0**LEVEL_BITS


def level_index(log_bins: I64, bin_index: I64) -> I64:
    """`bin_index` is k − 1."""
    return 2 * bin_index + 1 << MAX_LOG_BINS - log_bins


@dataclass
class Forest:
    period: int
    kinds: list[int]
    taps: list[Taps]
    splits: list[int]
    """In each plane's tree. A plane that is not modelled counts as one leaf with K = 1."""
    questions: I64
    """The trees in preorder, zeros first: 0 for a leaf, else 1 + the index of its plane's tap."""
    log_bins: I64
    bin_index: I64
    flat: Bin | None
    """The level of a break, if flat elements are skipped."""
    flat_lags: tuple[int, ...]
    """In elements, ascending from 1: those that must be alike for an element to be flat."""

    @property
    def width(self) -> int:
        return len(self.kinds)

    @property
    def n_leaves(self) -> int:
        return sum(self.splits) + self.kinds.count(MODELLED)

    @property
    def most_taps(self) -> int:
        return max(map(len, self.taps))

    @property
    def reach(self) -> int:
        """Bits back to the furthest that a tap reads."""
        return max(0, odds.distance_of(max(max(own, default=0) for own in self.taps)))

    @cached_property
    def roots(self) -> list[int]:
        """Each plane's first node, then the number of nodes."""
        return [0, *accumulate(2 * splits + 1 for splits in self.splits)]

    @cached_property
    def coin(self) -> Fraction | None:
        """The level, if this is the Bernoulli model: one plane, one leaf, no flats."""
        if self.kinds != [MODELLED] or self.splits[0] or self.flat:
            return None
        return Quantizer("jeffreys", 1 << int(self.log_bins[0])).level(int(self.bin_index[0]) + 1)

    @cached_property
    def flats(self) -> Flats | None:
        return Flats(np.array(self.flat_lags) * self.width, self.flat.level) if self.flat else None

    @cached_property
    def node_levels(self) -> I64:
        """For each node that is a leaf, the index of its level."""
        indices = np.zeros(len(self.questions), np.int64)
        indices[self.questions == 0] = level_index(self.log_bins, self.bin_index)
        # These leaves are not sent, so the encoder must use the ½ that the decoder will.
        unsent = [
            root for root, kind in zip(self.roots, self.kinds, strict=False) if kind != MODELLED
        ]
        indices[unsent] = 1 << MAX_LOG_BINS
        return indices

    @cached_property
    def _linked(self) -> tuple[I64, I64, I64]:
        """Nodes, how often each is reached, and the roots."""
        uses, roots = np.zeros(len(self.questions), np.int64), np.array(self.roots)
        uses[self.questions == 0] = 4 << 2 * self.log_bins  # K is about half the root of a count.
        return tables.link(self.questions, roots, self._n_taps, uses), uses, roots[:-1]

    @property
    def _n_taps(self) -> I64:
        return np.array([len(own) for own in self.taps])

    @property
    def nodes(self) -> I64:
        return self._linked[0]

    def _chained(self, scarcity: int) -> Odds:
        planes, taps, windows = odds.lay_out(self.kinds, self.taps)
        (nodes, uses, roots), levels = self._linked, leaf_levels()[0][self.node_levels]
        table, planes[TABLE::ROW] = tables.chained(nodes, uses >> scarcity, roots, levels)
        return Odds(self.width, self.period, planes, taps, windows, table)

    @cached_property
    def stream_odds(self) -> Odds:
        return self._chained(0)

    @cached_property
    def tail_odds(self) -> Odds:
        """The same odds in small tables, for the few bits that lanes leave over."""
        return self._chained(7)

    @cached_property
    def lane_odds(self) -> Odds:
        """Only for a forest with few enough taps."""
        planes, taps, windows = odds.lay_out(self.kinds, self.taps)
        levels = leaf_levels()[0][self.node_levels] >> np.uint32(16)
        table, planes[TABLE::ROW] = tables.flat(*self._linked, self._n_taps, levels)
        return Odds(self.width, self.period, planes, taps, windows, table.astype(np.uint16))

    def write(self, writer: ColumnWriter) -> None:
        writer.column((self.period - 1, len(self.flat_lags)))
        if self.flat:
            writer.column((self.flat.header_bits, self.flat.k - 1))
            writer.column([b - a - 1 for a, b in pairwise(self.flat_lags)])
        writer.column(self.kinds)
        modelled = [plane for plane, kind in enumerate(self.kinds) if kind == MODELLED]
        writer.column([len(self.taps[plane]) for plane in modelled])
        writer.column([self.splits[plane] for plane in modelled])
        writer.column([b - a - 1 for own in self.taps for a, b in pairwise((-1, *own))])
        plane_of, sent = _node_planes(self.kinds, self.splits)
        split = self.questions > 0
        writer.column(split[sent])
        writer.column(self.questions[split] - 1, plane_of[split])
        log_bins, index = self.log_bins[sent[~split]], self.bin_index[sent[~split]]
        writer.column(log_bins)
        upper = index << 1 >> log_bins
        branch = _after_split(split)[sent & ~split]
        writer.column(upper[log_bins > 0], branch[log_bins > 0])
        folded = np.where(upper, (1 << log_bins) - 1 - index, index)
        writer.column(folded[log_bins > 1], log_bins[log_bins > 1])

    @classmethod
    def read(cls, reader: ColumnReader, width: int) -> "Forest":
        period, n_lags = reader.numbers(
            the_period=MAX_PERIOD - 1, the_number_of_flat_lags=MAX_FLAT_DISTANCES
        )
        flat = None
        flat_lags: tuple[int, ...] = ()
        if n_lags:
            log, header = reader.numbers(log_K=MAX_FLAT_LOG_BINS, a_bin=1 << MAX_FLAT_LOG_BINS)
            flat = Bin.received(Quantizer("jeffreys", 1 << log), header)
            steps = (reader.column("a flat lag", n_lags - 1, MAX_DISTANCE) + 1).tolist()
            flat_lags = tuple(accumulate(steps, initial=1))
        kinds = reader.column("the kind of a plane", width, max(ZEROS, FAIR, MODELLED))
        modelled = kinds == MODELLED
        n_taps, splits = np.zeros((2, width), np.int64)
        n_taps[modelled] = reader.column("the number of taps", modelled.sum(), MAX_TAPS)
        splits[modelled] = reader.column("the size of a tree", modelled.sum(), MAX_SPLITS)
        within("the size of the trees", splits.sum(), MAX_SPLITS)
        steps = (reader.column("a tap", n_taps.sum(), MAX_DISTANCE) + 1).tolist()
        bounds = pairwise([0, *accumulate(n_taps.tolist())])
        taps = [tuple(accumulate(steps[a:b], initial=-1))[1:] for a, b in bounds]
        within("a tap", max(own[-1] if own else 0 for own in taps), MAX_DISTANCE)
        plane_of, sent = _node_planes(kinds.tolist(), splits.tolist())
        split = np.zeros(len(sent), bool)
        split[sent] = reader.column("the shape of a tree", np.count_nonzero(sent), 1)
        questions = np.zeros(len(sent), np.int64)
        asked = plane_of[split]
        questions[split] = 1 + reader.column("a tree's tap", len(asked), MAX_TAPS, asked)
        sent_leaves = sent[~split]
        log_bins, upper, folded = np.zeros((3, len(sent_leaves)), np.int64)
        log_bins[sent_leaves] = reader.column("log₂K", np.count_nonzero(sent_leaves), MAX_LOG_BINS)
        branch, sizes = _after_split(split)[~split][log_bins > 0], log_bins[log_bins > 1]
        upper[log_bins > 0] = reader.column("a leaf's half", len(branch), 1, branch)
        folded[log_bins > 1] = reader.column("a leaf's bin", len(sizes), 1 << MAX_LOG_BINS, sizes)
        if (folded << 1 >> log_bins).any():
            raise CorruptDataError("damaged: a leaf's bin is out of range")
        index = np.where(upper, (1 << log_bins) - 1 - folded, folded)
        shape = (period + 1, kinds.tolist(), taps, splits.tolist(), questions)
        forest = cls(*shape, log_bins, index, flat, flat_lags)
        _ = forest.nodes  # Linking refuses what is not a tree, before anything relies on it.
        return forest


def _node_planes(kinds: list[int], splits: list[int]) -> tuple[I64, np.ndarray]:
    """Each node's plane, and whether that plane is modelled, so that the node is sent."""
    plane_of = np.repeat(np.arange(len(kinds)), [2 * count + 1 for count in splits])
    return plane_of, np.equal(kinds, MODELLED)[plane_of]


def _after_split(split: np.ndarray) -> np.ndarray:
    """Whether each node is a first child. First children tend to have the lower levels."""
    return np.concatenate(([False], split[:-1]))
