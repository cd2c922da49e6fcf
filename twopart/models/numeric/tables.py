"""The context tree, and for each of its leaves a table of tokens."""

from typing import Self

import numpy as np

from twopart.entropy import token_tables
from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.errors import CorruptDataError
from twopart.immutable import cached, immutable
from twopart.jit.kernel import I64, U8, U32, brief_kernel, inline
from twopart.jit.words import trailing_zeros
from twopart.models.numeric.step import BUCKETS, FLAGS

MAX_CONTEXTS = 64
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


@immutable
class Tables:
    tree: I64
    """In preorder, with the branch for no first."""
    roots: I64
    """By context, pair of tokens, and sign."""

    @classmethod
    def read(cls, reader: ColumnReader, most_pairs: int) -> Self:
        (splits,) = reader.numbers(the_number_of_splits=MAX_CONTEXTS - 1)
        tree = reader.column("a node", 2 * splits + 1, QUESTIONS)
        tables = cls(tree, token_tables.read_roots(reader, splits + 1, most_pairs))
        tables.contexts  # noqa: B018 (It checks the tree.)
        return tables

    def write(self, writer: ColumnWriter) -> None:
        writer.column([len(self.roots) - 1])
        writer.column(self.tree)
        token_tables.write_roots(writer, self.roots)

    @cached
    def contexts(self) -> U8:
        """The context of each cell, which is the number of its leaf."""
        contexts = np.empty(CELLS, np.uint8)
        if not _expand(self.tree, np.empty(len(self.tree) + 1, np.int64), contexts):
            raise CorruptDataError("damaged: the nodes are not one tree")
        return contexts

    @cached
    def intervals(self) -> U32:
        return token_tables.intervals_of(self.roots)

    @cached
    def slots(self) -> U32:
        return token_tables.slots_of(self.intervals)
