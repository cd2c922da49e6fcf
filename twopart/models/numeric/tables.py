"""The context tree, and for each of its leaves a table of tokens.

A token's probability is sent as its quantised square root. A root's standard error is the same for
rare and for common tokens, so equal steps suit them all, as Jeffreys' bins do for a bit.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from twopart.entropy.columns import ColumnReader, ColumnWriter, zigzag
from twopart.entropy.rans_lanes import PRECISION, SLOTS
from twopart.errors import CorruptDataError
from twopart.jit.kernel import I64, U8, U32, brief_kernel, inline
from twopart.jit.vectors import load, store
from twopart.jit.words import trailing_zeros
from twopart.models.numeric.coder import BY_ESCAPE
from twopart.models.numeric.step import BUCKETS, FLAGS
from twopart.models.numeric.tokens import ESCAPE, TOKENS

MAX_CONTEXTS = 64
MAX_ROOT = 1 << 12
CELLS = BUCKETS << FLAGS
LEAF = 0
QUESTIONS = FLAGS + BUCKETS - 1
"""Nodes 1 to 4 ask for a flag. Node 4 + b asks whether the bucket is b or more."""
ALL_CELLS = (1 << 32) - 1
"""A node's cells are a set of buckets, in the high 16 bits, times a set of flag values."""
_WITHOUT_FLAG = (0x5555, 0x3333, 0x0F0F, 0x00FF)


@inline
def branches(cells: int, question: int) -> tuple[int, int]:
    """The cells that answer no, and yes."""
    if question <= FLAGS:
        no = _WITHOUT_FLAG[question - 1]
        return cells & (no | 0xFFFF0000), cells & ~no
    yes = -1 << (16 + question - FLAGS)
    return cells & ~yes, cells & (yes | 0xFFFF)


@brief_kernel
def _expand(tree: I64, stack: I64, contexts: U8) -> bool:
    """Give `contexts` the leaf of `tree` for each cell. False unless the nodes are one whole tree.

    `stack` is room for the nodes.
    """
    stack[0], height, leaf = ALL_CELLS, 1, 0
    for node in tree:
        if not height:
            return False
        cells = stack[height - 1]
        if node != LEAF:
            stack[height], stack[height - 1] = branches(cells, node)
            height += 1
            continue
        buckets = cells >> 16
        while buckets:
            for flags in range(1 << FLAGS):
                if (cells >> flags) & 1:
                    contexts[(trailing_zeros(buckets) << FLAGS) + flags] = leaf
            buckets &= buckets - 1
        height, leaf = height - 1, leaf + 1
    return not height


@brief_kernel
def _accumulate(changes: I64, pairs: I64, roots: I64) -> bool:
    """Give the zeroed `roots` the sums of the `changes`, for tables of so many `pairs`.

    False if a root is out of range, or a table has none.
    """
    done = 0
    for table in range(len(pairs)):
        even = odd = seen = 0
        for place in range(TOKENS * table, TOKENS * table + 2 * pairs[table], 2):
            first, second = changes[done], changes[done + 1]
            even += (first >> 1) ^ -(first & 1)
            odd += ((first >> 1) ^ -(first & 1)) + ((second >> 1) ^ -(second & 1))
            roots[place], roots[place + 1], seen, done = even, odd, seen | even | odd, done + 2
        if not 0 < seen < MAX_ROOT:
            return False
    return True


@brief_kernel
def _apportion(roots: I64, intervals: U32) -> None:
    """Share each context's slots out by the squares of its `roots`; see `Tables.intervals`.

    The fill, the escape and each token with a root get one slot, and the rest go in proportion.
    `intervals` gets the result.
    """
    for first in range(0, len(roots), TOKENS):
        total = used = 0
        for token in range(TOKENS):
            total += roots[first + token] ** 2
            used += token <= ESCAPE or roots[first + token] > 0
        start = below = taken = 0
        for token in range(TOKENS):
            if token > ESCAPE and not roots[first + token]:
                intervals[first + token] = intervals[first + ESCAPE]
                continue
            below, taken = below + roots[first + token] ** 2, taken + 1
            end = taken + below * (SLOTS - used) // total
            intervals[first + token] = BY_ESCAPE * (token == ESCAPE) | start
            intervals[first + token] |= (end - start) << PRECISION
            start = end


@brief_kernel
def _list_slots(intervals: U32, counting: U32, slots: U32) -> None:
    """Fill `slots`, and a vector more, from `intervals`. `counting` is 0, 1, 2 …"""
    for index in range(len(intervals)):
        interval, token = intervals[index], index % TOKENS
        if token == ESCAPE or interval < BY_ESCAPE:
            width = (interval >> PRECISION) & (SLOTS - 1)
            first = index // TOKENS * SLOTS + (interval & (SLOTS - 1))
            entries = load(counting, 0) + (((token << PRECISION) | width) << PRECISION)
            for offset in range(0, width, len(counting)):
                store(slots, first + offset, entries + offset)


_COUNTING = np.arange(16, dtype=np.uint32)


@dataclass(frozen=True, eq=False)
class Tables:
    tree: I64
    """In preorder, with the branch for no first."""
    roots: I64
    """By context, pair of tokens, and sign."""

    @classmethod
    def read(cls, reader: ColumnReader, most_pairs: int) -> Self:
        (splits,) = reader.numbers(the_number_of_splits=MAX_CONTEXTS - 1)
        tree = reader.column("a node", 2 * splits + 1, QUESTIONS)
        pairs = reader.column("the size of a table", splits + 1, most_pairs - 1) + 1
        changes = reader.column("a change of root", 2 * sum(pairs.tolist()), 4 * MAX_ROOT)
        roots = np.zeros((splits + 1, TOKENS // 2, 2), np.int64)
        if not _accumulate(changes, pairs, roots.ravel()):
            raise CorruptDataError("damaged: a table of tokens is out of range")
        tables = cls(tree, roots)
        tables.contexts  # noqa: B018 (It checks the tree.)
        return tables

    def write(self, writer: ColumnWriter) -> None:
        """A root is sent as a second difference: from the pair before, and from the other sign."""
        writer.column([len(self.roots) - 1])
        writer.column(self.tree)
        pairs = TOKENS // 2 - (self.roots.max(axis=2) > 0)[:, ::-1].argmax(axis=1)
        writer.column(pairs - 1)
        changes = np.diff(self.roots, axis=1, prepend=0)[np.arange(TOKENS // 2) < pairs[:, None]]
        changes[:, 1] -= changes[:, 0]
        writer.column(zigzag(changes.ravel()))

    @cached_property
    def contexts(self) -> U8:
        """For each cell."""
        contexts = np.empty(CELLS, np.uint8)
        if not _expand(self.tree, np.empty(len(self.tree) + 1, np.int64), contexts):
            raise CorruptDataError("damaged: the nodes are not one tree")
        return contexts

    @cached_property
    def intervals(self) -> U32:
        """For each context and token: its width over its start, in 12 bits each."""
        intervals = np.empty(self.roots.size, np.uint32)
        _apportion(self.roots.ravel(), intervals)
        return intervals

    @cached_property
    def slots(self) -> U32:
        """For each context and slot: its token, that token's width, and how far into that it is."""
        slots = np.empty(len(self.roots) * SLOTS + len(_COUNTING), np.uint32)
        _list_slots(self.intervals, _COUNTING, slots)
        return slots
