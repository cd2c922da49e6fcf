"""Grows one context tree from a sample of rows."""

import numpy as np

from twopart.jit.kernel import F64, I64, U8, U32, U64, Word, inline
from twopart.jit.logarithm import log2
from twopart.jit.scratch import borrowed
from twopart.jit.vectors import load, pack_words, splat, store, where
from twopart.jit.words import ONE, ZERO, at, bits_of_float, i64, popcount, put, u64

_LEAF_BITS = 3.0
"""What a leaf costs in part one, beside the ½·log₂n bits of its level."""
_TALLY = 128
"""A node's tally: for each bit of a row, the weight of rows that have it; then of ones that do."""
_ONES = 63
DEPTH = 65
WEIGHT_SHIFT = 31
"""A weighted row has few context bits, and its weight from this bit up to the top one."""
# A level of the stack: its rows, their weight, its node, and how many of its children are done.
_FIRST, _MIDDLE, _END, _TOTAL, _NODE, _DONE, _FRAME = range(7)
_f32 = np.float32


@inline
def _entropy(ones: _f32, total: _f32) -> _f32:
    """The bits that `total` bits take at their own share of `ones`."""
    tiny = _f32(1e-9)
    share = _f32(1) / (total + tiny)
    zeros = total - ones
    return -(ones * log2(ones * share + tiny) + zeros * log2(zeros * share + tiny))


@inline
def _split_entropy(tallies: U32, cell: int, ones: int, total: int) -> _f32:
    """The bits that a node's rows take once split by the offset whose tally is at `cell`."""
    have, both = _f32(np.int32(at(tallies, cell))), _f32(np.int32(at(tallies, cell + 64)))
    return _f32(_entropy(both, have) + _entropy(_f32(ones) - both, _f32(total) - have))


@inline
def _tally_weighted(rows: U64, first: int, end: int, tallies: U32, start: int) -> None:
    """Give `tallies`, from `start`, the tally of `rows` `first` to `end`, which are weighted."""
    a = b = c = d = e = splat(np.uint32(0))
    for index in range(first, end):
        row = at(rows, index)
        weight = splat(np.uint32((row << 1) >> (WEIGHT_SHIFT + 1)))
        ones = weight & (i64(row) >> 63)
        a, c, e = where(row, a + weight, a), where(row, c + ones, c), e + ones
        b, d = where(row >> 16, b + weight, b), where(row >> 16, d + ones, d)
    for sums in (a, b, e, e, c, d, e, e):
        store(tallies, start, sums)
        start += 16


@inline
def _tally(rows: U64, first: int, end: int, tallies: U32, start: int, octets: U8) -> None:
    """The same for rows that count once each. They are counted in `octets` until those are full."""
    for part in range(0, _TALLY, 16):
        store(tallies, start + part, splat(np.uint32(0)))
    for batch in range(first, end, 255):
        have = both = splat(np.uint8(0))
        for index in range(batch, min(batch + 255, end)):
            row = at(rows, index)
            have, both = (
                where(row, have + 1, have),
                where(row & u64(i64(row) >> 63), both + 1, both),
            )
        store(octets, 0, have)
        store(octets, 64, both)
        for cell in range(_TALLY):
            put(tallies, start + cell, at(tallies, start + cell) + at(octets, cell))


@inline
def _partition(rows: U64, first: int, end: int, bit: Word) -> int:
    """Move the rows with `bit` after the others, and return where they start.

    They wait in the second half of `rows`.
    """
    middle, spare, whole = first, len(rows) // 2, first + (end - first) // 8 * 8
    for index in range(first, whole, 8):
        some = load(rows, index)
        have = (some & bit) != 0
        pack_words(rows, middle, some, ~have)
        pack_words(rows, spare, some, have)
        middle, spare = middle + 8 - popcount(have), spare + popcount(have)
    for index in range(whole, end):
        row = at(rows, index)
        put(rows, middle, row)
        put(rows, spare, row)
        middle, spare = middle + ((row & bit) == ZERO), spare + ((row & bit) != ZERO)
    spare, last = len(rows) // 2 - middle, middle + (end - middle) // 8 * 8
    for index in range(middle, last, 8):
        store(rows, index, load(rows, spare + index))
    for index in range(last, end):
        put(rows, index, at(rows, spare + index))
    return middle


@inline
def grow_tree(
    rows: U64,
    weighted: bool,
    count: int,
    total: int,
    n_offsets: int,
    split_bits: float,
    in_order: bool,
    stack: I64,
    lengths: F64,
    tallies: U32,
    octets: U8,
    tree: I64,
    gains: F64,
) -> int:
    """Grow a tree depth first, each node asking about its own best offset, and prune it by MDL.

    There are `count` `rows`, in an array over twice as long. If `weighted` they stand for `total`.
    They have `n_offsets` context bits, and a split costs `split_bits`. If `in_order`, every node
    asks about the next offset, whatever it gains. `tree` gets (question, total, ones) for each node
    in preorder, and `gains` the bits of part two that each split saves. Returns the number of
    nodes, and leaves the length of both parts in `lengths[0]`.

    At depth d, `lengths` holds the node's length as a leaf and as a split, and `tallies` holds the
    node's tally and that of its sibling to come. `stack` and `octets` are scratch space.
    """
    stack[_FIRST], stack[_END], stack[_TOTAL], stack[_DONE] = 0, count, total, -1
    depth = n_nodes = 0
    counted, first, end = 0, 0, count
    while depth >= 0:
        top, own = _FRAME * depth, 2 * _TALLY * depth
        if counted >= 0:
            # Only the smaller child is counted; its sibling's tally is what is left.
            if weighted:
                _tally_weighted(rows, first, end, tallies, counted)
            else:
                _tally(rows, first, end, tallies, counted, octets)
            for part in range(0, _TALLY if depth else 0, 16):
                rest = load(tallies, own - 2 * _TALLY + part) - load(tallies, counted + part)
                store(tallies, (counted ^ _TALLY) + part, rest)
            counted = -1
        stack[top + _DONE] += 1
        done, total = stack[top + _DONE], stack[top + _TOTAL]
        if done == 0:
            node = stack[top + _NODE] = n_nodes
            n_nodes += 1
            ones = i64(tallies[own + _ONES])
            entropy = _entropy(_f32(ones), _f32(total))
            precision = log2(_f32(min(ones, total - ones) + 1)) + log2(_f32(total + 1))
            lengths[2 * depth], lengths[2 * depth + 1] = (
                entropy + _LEAF_BITS + precision / 4,
                1e30,
            )
            tree[3 * node], tree[3 * node + 1], tree[3 * node + 2] = 0, total, ones
            best = 0
            if entropy > split_bits + _LEAF_BITS and n_offsets and n_nodes + 2 * DEPTH < len(gains):
                # Floats that are not negative order as their bit patterns do. With the offset in
                # the low 6 bits, one integer minimum finds the best offset.
                least = np.int32(2**31 - 1)
                for offset in range((n_offsets + 15) & -16):
                    bits = bits_of_float(_split_entropy(tallies, own + offset, ones, total))
                    # Padding is priced out by arithmetic, as a condition would stop vectorising.
                    floor = np.int32(np.int32(n_offsets - 1 - offset) >> 31) & (2**31 - 64)
                    least = min(least, np.int32((max(bits, np.int32(floor)) & -64) | offset))
                best = int(least & 63)
                if in_order:
                    best = 0
                    while best < n_offsets - 1 and not 0 < tallies[own + best] < total:
                        best += 1
                gains[node] = entropy - _split_entropy(tallies, own + best, ones, total)
                # A split that does not pay for itself is tried, since those below it may.
                promising = in_order or gains[node] > (split_bits + _LEAF_BITS) / 2
                if promising and 0 < tallies[own + best] < total:
                    tree[3 * node], lengths[2 * depth + 1] = best + 1, split_bits
            if tree[3 * node]:
                first, end = stack[top + _FIRST], stack[top + _END]
                middle = _partition(rows, first, end, ONE << best)
                stack[top + _MIDDLE], below = middle, top + _FRAME
                stack[below + _FIRST], stack[below + _END], stack[below + _DONE] = first, middle, -1
                stack[below + _TOTAL] = total - tallies[own + best]
                counted = own + 2 * _TALLY
                if middle - first < end - middle:
                    end = middle
                else:
                    first, counted = middle, counted + _TALLY
                depth += 1
                continue
        elif done == 1:
            below = top + _FRAME
            stack[below + _FIRST], stack[below + _END] = stack[top + _MIDDLE], stack[top + _END]
            stack[below + _TOTAL], stack[below + _DONE] = total - stack[below + _TOTAL], -1
            for part in range(own + 2 * _TALLY, own + 3 * _TALLY, 16):
                store(tallies, part, load(tallies, part + _TALLY))
            depth += 1
            continue
        if lengths[2 * depth] <= lengths[2 * depth + 1]:
            n_nodes = stack[top + _NODE] + 1
            tree[3 * n_nodes - 3], gains[n_nodes - 1] = 0, 0.0
        lengths[2 * depth] = min(lengths[2 * depth], lengths[2 * depth + 1])
        depth -= 1
        if depth >= 0:
            lengths[2 * depth + 1] += lengths[2 * depth + 2]
    return n_nodes


def tree_scratch() -> tuple[I64, F64, U32, U8]:
    """`stack`, `lengths`, `tallies` and `octets` for `grow_tree`."""
    stack, tallies = (
        np.empty(_FRAME * DEPTH, np.int64),
        borrowed("tallies", 2 * _TALLY * DEPTH, np.uint32),
    )
    return stack, np.empty(2 * DEPTH), tallies, np.empty(_TALLY, np.uint8)
