"""Grows the tree from cells to contexts by description length, and quantises its tables.

Counts have a row of `size` tokens for each cell.
"""

import math
from typing import NamedTuple

import numpy as np

from twopart.entropy.token_tables import ESCAPE, TOKENS
from twopart.jit.kernel import F32, I32, I64, inline, reordering
from twopart.jit.logarithm import log2
from twopart.jit.words import at, put
from twopart.models.numeric.step import BUCKETS, FLAGS
from twopart.models.numeric.tables import ALL_CELLS, CELLS, LEAF, MAX_CONTEXTS, QUESTIONS, branches

FINEST_TABLE = 8192.0
"""The most counts that a table's roots add up to. The coder's 12 bits show no more."""
SUM_ROWS = FLAGS + BUCKETS + 1
_f32 = np.float32
_ALL = FLAGS
"""The row of sums for a whole node: its bucket is 0 or more."""
_NONE = FLAGS + BUCKETS
"""A row of zeros."""


class Counts(NamedTuple):
    tokens: I32
    by_cell: I32
    size: int
    sums: F32
    """Room for SUM_ROWS."""
    entry_bits: float
    """What each token in a table costs,"""
    leaf_bits: float
    """and what the table itself does."""


@reordering
def length(counts: Counts, row: int, less: int, entry_bits: float) -> float:
    """Of the tokens in one row of the sums, less those in another; and of their table."""
    total = bits = _f32(0)
    for token in range(counts.size):
        count = at(counts.sums, row * counts.size + token) - at(
            counts.sums, less * counts.size + token
        )
        total += count
        bits += min(count, _f32(1)) * _f32(entry_bits) - count * log2(count + _f32(1e-9))
    return float(bits) + float(total) * math.log2(float(total) + 1e-9)


@inline
def _add_row(counts: Counts, cell: int, row: int) -> None:
    for token in range(counts.size):
        place = row * counts.size + token
        put(
            counts.sums,
            place,
            at(counts.sums, place) + _f32(at(counts.tokens, cell * counts.size + token)),
        )


@inline
def add_up(counts: Counts, cells: int) -> None:
    """Give the sums a row for each flag, and for each bucket with those above it; then zeros."""
    sums, size = counts.sums, counts.size
    sums[: SUM_ROWS * size] = 0
    for cell in range(CELLS):
        if (cells >> (16 + (cell >> FLAGS))) & (cells >> (cell & 15)) & 1 and at(
            counts.by_cell, cell
        ):
            for flag in range(FLAGS + 1):
                if flag == FLAGS or (cell >> flag) & 1:
                    _add_row(counts, cell, flag if flag < FLAGS else _ALL + (cell >> FLAGS))
    for row in range(_NONE - 2, _ALL - 1, -1):
        own, above = sums[row * size :], sums[(row + 1) * size :]
        for token in range(size):
            put(own, token, at(own, token) + at(above, token))


@inline
def split_length(counts: Counts, question: int) -> float:
    """Of the node in the sums, if it asks a `question`; or as a leaf."""
    row = question - (question <= FLAGS) if question else _NONE
    total = 0.0
    for side in range(2 if question else 1):
        total += length(counts, row if side else _ALL, _NONE if side else row, counts.entry_bits)
    return total


@inline
def length_by_bucket(counts: Counts) -> float:
    """Of the node in the sums, with a table for each bucket."""
    total = 0.0
    for row in range(_ALL, _NONE):
        total += length(counts, row, row + 1, counts.entry_bits / 2)
    return total


@inline
def grow(counts: Counts, leaf_bits: float, stack: I64, tree: I64, leaves: F32, gains: F32) -> int:
    """Fill `tree` and, with a row of counts for each, `leaves`. `stack` is room.

    `gains` gets the bits that all splits save, and then what those on each flag save beyond their
    cost. Returns how many leaves there are, or 0 if too many.
    """
    stack[0], height, nodes, found, gains[:] = ALL_CELLS, 1, 0, 0, 0
    while height:
        cells, best, most, whole = stack[height - 1], LEAF, leaf_bits, 0.0
        add_up(counts, cells)
        for question in range(QUESTIONS + 1):
            no, yes = branches(cells, max(question, 1))
            if question == LEAF or min(no >> 16, no & 0xFFFF, yes >> 16, yes & 0xFFFF):
                bits = split_length(counts, question)
                whole = bits if question == LEAF else whole
                best, most = (question, whole - bits) if whole - bits > most else (best, most)
        tree[nodes], nodes = best, nodes + 1
        if best == LEAF:
            for token in range(counts.size):
                put(
                    leaves, found * counts.size + token, at(counts.sums, _ALL * counts.size + token)
                )
            found, height = found + 1, height - 1
        elif found + height == MAX_CONTEXTS:
            return 0
        else:
            stack[height], stack[height - 1] = branches(cells, best)
            height, gains[0] = height + 1, gains[0] + most
            if best <= FLAGS:
                gains[best] += most - counts.leaf_bits
    return found


@inline
def take_roots(leaf: F32, roots: I64) -> None:
    """Fill one table's `roots`. A root's standard error is ½, for which steps of √3 are best."""
    share, seen = min(1 / 3, FINEST_TABLE / (leaf.sum() + 1)), 0
    roots[:TOKENS] = 0
    for token in range(len(leaf)):
        count = at(leaf, token)
        put(roots, token, max(int(math.sqrt(max(count, 0) * share) + 0.5), count > 0))
        seen |= at(roots, token)
    # Rounded sums can split off a leaf with no counts, and a table needs at least one token.
    roots[ESCAPE] |= seen == 0
