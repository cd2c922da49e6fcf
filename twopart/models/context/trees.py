"""A context tree for each plane: the offsets it asks about, and a Jeffreys bin for each leaf."""

from dataclasses import dataclass
from functools import cache
from itertools import accumulate, pairwise

import numpy as np

from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.entropy.fields import within
from twopart.entropy.probability_table import FAIR, MODELLED, ZEROS, Template
from twopart.errors import CorruptDataError
from twopart.immutable import cached
from twopart.jit.kernel import F64, I64, U32
from twopart.models.context import tables
from twopart.models.context.tables import MAX_TEMPLATE
from twopart.theory.quantizers import LEVEL_BITS, sin_squared_table

MAX_SPLITS = 1 << 17
MAX_LOG_BINS = 12


@cache
def leaf_levels() -> tuple[U32, F64]:
    """Every level a leaf can have, times 2³² and as a float. `level_index` finds one."""
    exact = sin_squared_table(2 << MAX_LOG_BINS)
    scaled = np.array([level >> (LEVEL_BITS - 32) for level in exact], np.uint32)
    return scaled, np.array(exact, np.float64) / 2.0**LEVEL_BITS


def level_index(log_bins: I64, bin_index: I64) -> I64:
    """`bin_index` is k − 1."""
    return (2 * bin_index + 1) << (MAX_LOG_BINS - log_bins)


@dataclass
class Trees:
    kinds: list[int]
    templates: list[Template]
    splits: list[int]
    """In each plane's tree. A plane that is not modelled counts as one leaf with K = 1."""
    questions: I64
    """The trees in preorder, with the branch for 0 first.

    A leaf is 0. A split is 1 + the index of its offset in its plane's template.
    """
    log_bins: I64
    bin_index: I64

    @property
    def width(self) -> int:
        return len(self.kinds)

    @property
    def n_leaves(self) -> int:
        return sum(self.splits) + self.kinds.count(MODELLED)

    @cached
    def roots(self) -> list[int]:
        """Each plane's first node, then the number of nodes."""
        return [0, *accumulate(2 * splits + 1 for splits in self.splits)]

    @cached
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

    @cached
    def linked(self) -> tuple[I64, I64, I64]:
        """Nodes, how often each is reached, and the roots."""
        uses, roots = np.zeros(len(self.questions), np.int64), np.array(self.roots)
        uses[self.questions == 0] = 4 << (2 * self.log_bins)  # K is about half the root of a count.
        return tables.link(self.questions, roots, self.n_offsets, uses), uses, roots[:-1]

    @property
    def n_offsets(self) -> I64:
        return np.array([len(own) for own in self.templates])

    @property
    def nodes(self) -> I64:
        return self.linked[0]

    @property
    def probabilities(self) -> U32:
        """For each node that is a leaf, P(one)·2³²."""
        return leaf_levels()[0][self.node_levels]

    def ideal_bits(self, counts: F64) -> float:
        """−log₂ P of the zeros and the ones that `counts` has, in turn, for each node."""
        leaves = self.questions == 0
        levels, (zeros, ones) = leaf_levels()[1], counts.reshape(-1, 2)[leaves].T
        index = self.node_levels[leaves]
        logs = ones * np.log2(levels[index]) + zeros * np.log2(levels[len(levels) - index])
        return -float(logs.sum())

    def write(self, writer: ColumnWriter) -> None:
        writer.column(self.kinds)
        modelled = [plane for plane, kind in enumerate(self.kinds) if kind == MODELLED]
        writer.column([len(self.templates[plane]) for plane in modelled])
        writer.column([self.splits[plane] for plane in modelled])
        writer.column([b - a - 1 for own in self.templates for a, b in pairwise((-1, *own))])
        plane_of, sent = _node_planes(self.kinds, self.splits)
        split = self.questions > 0
        writer.column(split[sent])
        writer.column(self.questions[split] - 1, plane_of[split])
        log_bins, index = self.log_bins[sent[~split]], self.bin_index[sent[~split]]
        writer.column(log_bins)
        upper = (index << 1) >> log_bins
        branch = _after_split(split)[sent & ~split]
        writer.column(upper[log_bins > 0], branch[log_bins > 0])
        folded = np.where(upper, (1 << log_bins) - 1 - index, index)
        writer.column(folded[log_bins > 1], log_bins[log_bins > 1])

    @classmethod
    def read(cls, reader: ColumnReader, width: int, last_offset: int) -> "Trees":
        kinds = reader.column("the kind of a plane", width, max(ZEROS, FAIR, MODELLED))
        modelled = kinds == MODELLED
        n_offsets, splits = np.zeros((2, width), np.int64)
        n_offsets[modelled] = reader.column("the number of offsets", modelled.sum(), MAX_TEMPLATE)
        splits[modelled] = reader.column("the size of a tree", modelled.sum(), MAX_SPLITS)
        within("the size of the trees", splits.sum(), MAX_SPLITS)
        steps = (reader.column("an offset", n_offsets.sum(), last_offset) + 1).tolist()
        bounds = pairwise([0, *accumulate(n_offsets.tolist())])
        offsets = [tuple(accumulate(steps[a:b], initial=-1))[1:] for a, b in bounds]
        within("an offset", max(own[-1] if own else 0 for own in offsets), last_offset)
        plane_of, sent = _node_planes(kinds.tolist(), splits.tolist())
        split = np.zeros(len(sent), bool)
        split[sent] = reader.column("the shape of a tree", np.count_nonzero(sent), 1)
        questions = np.zeros(len(sent), np.int64)
        asked = plane_of[split]
        questions[split] = 1 + reader.column("a tree's offset", len(asked), MAX_TEMPLATE, asked)
        sent_leaves = sent[~split]
        log_bins, upper, folded = np.zeros((3, len(sent_leaves)), np.int64)
        log_bins[sent_leaves] = reader.column("log₂K", np.count_nonzero(sent_leaves), MAX_LOG_BINS)
        branch, sizes = _after_split(split)[~split][log_bins > 0], log_bins[log_bins > 1]
        upper[log_bins > 0] = reader.column("a leaf's half", len(branch), 1, branch)
        folded[log_bins > 1] = reader.column("a leaf's bin", len(sizes), 1 << MAX_LOG_BINS, sizes)
        if ((folded << 1) >> log_bins).any():
            raise CorruptDataError("damaged: a leaf's bin is out of range")
        index = np.where(upper, (1 << log_bins) - 1 - folded, folded)
        trees = cls(kinds.tolist(), offsets, splits.tolist(), questions, log_bins, index)
        _ = trees.nodes  # Linking refuses what is not a tree, before anything relies on it.
        return trees


def _node_planes(kinds: list[int], splits: list[int]) -> tuple[I64, np.ndarray]:
    """Each node's plane, and whether that plane is modelled, so that the node is sent."""
    plane_of = np.repeat(np.arange(len(kinds)), [2 * count + 1 for count in splits])
    return plane_of, np.equal(kinds, MODELLED)[plane_of]


def _after_split(split: np.ndarray) -> np.ndarray:
    """Whether each node is a first child. First children tend to have the lower levels."""
    return np.concatenate(([False], split[:-1]))
