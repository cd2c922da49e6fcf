"""Grows a tree greedily, each node asking about its own best offset, and prunes it by MDL."""

from typing import NamedTuple

import numpy as np

from twopart.jit.kernel import F32, F64, I64, U32, U64, inline, kernel
from twopart.jit.scratch import aligned
from twopart.jit.vectors import load, splat, store, where
from twopart.jit.words import ONE, at, bits_of_float, float_of_bits, i64, put

_TALLY = 128
"""A node's tally: for each bit of a row, the weight of rows that have it; then of ones that do."""
_ONES = 63
_DEPTH = 65
_LEAF_BITS = 3.0
# A level of the stack: its rows, their weight, its node, and how many of its children are done.
_FIRST, _MIDDLE, _END, _TOTAL, _NODE, _DONE, _FRAME = range(7)
_f32 = np.float32


class Tree(NamedTuple):
    """Arrays have an entry for each node, in preorder."""

    questions: I64
    totals: I64
    ones: I64
    gains: F64
    """Bits of part two saved by each split."""
    bits: float
    """Estimated length of both parts."""


@inline
def _log2(x: _f32) -> _f32:
    """Good to a few parts in 10⁶, also next to x = 1, and plain enough to be vectorised."""
    exponent = np.int32(bits_of_float(x) - 0x3F3504F3) >> 23
    mantissa = float_of_bits(bits_of_float(x) - (exponent << 23))
    z = (mantissa - _f32(1)) / (mantissa + _f32(1))
    series = _f32(2.885390) + z * z * (_f32(0.961471) + z * z * _f32(0.598979))
    return _f32(_f32(np.int32(exponent)) + z * series)


@inline
def _entropy(ones: _f32, total: _f32) -> _f32:
    tiny = _f32(1e-9)
    share = _f32(1) / (total + tiny)
    zeros = total - ones
    return -(ones * _log2(ones * share + tiny) + zeros * _log2(zeros * share + tiny))


@inline
def _tally(rows: U64, weights: U32, first: int, end: int, tallies: U32, start: int) -> None:
    a = b = c = d = e = f = g = h = splat(np.uint32(0))
    for index in range(first, end):
        row, weight = at(rows, index), splat(at(weights, index))
        ones = weight & (i64(row) >> 63)
        a, e = where(row, a + weight, a), where(row, e + ones, e)
        b, f = where(row >> 16, b + weight, b), where(row >> 16, f + ones, f)
        c, g = where(row >> 32, c + weight, c), where(row >> 32, g + ones, g)
        d, h = where(row >> 48, d + weight, d), where(row >> 48, h + ones, h)
    for sums in (a, b, c, d, e, f, g, h):
        store(tallies, start, sums)
        start += 16


@kernel
def _grow(
    rows: U64,
    weights: U32,
    total: int,
    n_offsets: int,
    split_bits: float,
    in_order: bool,
    stack: I64,
    lengths: F64,
    tallies: U32,
    scores: F32,
    tree: I64,
    gains: F64,
) -> int:
    """Depth first. Returns the number of nodes; `lengths[0]` is the tree's estimated length.

    At depth d, `lengths` holds the node's length as a leaf and as a split, and `tallies` holds the
    node's tally and that of its sibling to come.
    """
    stack[_FIRST], stack[_END], stack[_TOTAL], stack[_DONE] = 0, len(rows), total, -1
    depth = n_nodes = 0
    counted, first, end = 0, 0, len(rows)
    while depth >= 0:
        top, own = _FRAME * depth, 2 * _TALLY * depth
        if counted >= 0:
            # Only the smaller child is counted; its sibling's tally is what is left.
            _tally(rows, weights, first, end, tallies, counted)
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
            precision = _log2(_f32(min(ones, total - ones) + 1)) + _log2(_f32(total + 1))
            lengths[2 * depth], lengths[2 * depth + 1] = entropy + _LEAF_BITS + precision / 4, 1e30
            tree[3 * node], tree[3 * node + 1], tree[3 * node + 2] = 0, total, ones
            best = 0
            if (
                entropy > split_bits + _LEAF_BITS
                and n_offsets
                and n_nodes + 2 * _DEPTH < len(gains)
            ):
                for offset in range((n_offsets + 15) & -16):
                    have = _f32(np.int32(at(tallies, own + offset)))
                    both = _f32(np.int32(at(tallies, own + 64 + offset)))
                    others = _entropy(_f32(ones) - both, _f32(total) - have)
                    put(scores, offset, _entropy(both, have) + others)
                for offset in range(1, n_offsets):
                    best = offset if at(scores, offset) < at(scores, best) else best
                if in_order:
                    best = 0
                    while best < n_offsets - 1 and not 0 < tallies[own + best] < total:
                        best += 1
                gains[node] = entropy - scores[best]
                # A split that does not pay for itself is tried, since those below it may.
                promising = in_order or gains[node] > (split_bits + _LEAF_BITS) / 2
                if promising and 0 < tallies[own + best] < total:
                    tree[3 * node], lengths[2 * depth + 1] = best + 1, split_bits
            if tree[3 * node]:
                first = middle = stack[top + _FIRST]
                end = stack[top + _END]
                for index in range(first, end):
                    row, weight = at(rows, index), at(weights, index)
                    put(rows, index, at(rows, middle))
                    put(weights, index, at(weights, middle))
                    put(rows, middle, row)
                    put(weights, middle, weight)
                    middle += i64((~row >> best) & ONE)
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


class Grower:
    """Holds the kernel's scratch space from one plane to the next."""

    def __init__(self, in_order: bool) -> None:
        """With `in_order`, every node asks about the next offset, whatever it gains, until
        pruned."""
        self._in_order = in_order
        self._scratch = (
            np.empty(_FRAME * _DEPTH, np.int64),
            np.empty(2 * _DEPTH),
            aligned(2 * _TALLY * _DEPTH, np.uint32),
            np.empty(64, np.float32),
        )

    def grow(self, rows: U64, weights: U32, total: int, n_offsets: int, max_splits: int) -> Tree:
        """`total` is the sum of the weights. Reorders the rows."""
        room = 2 * min(max_splits, len(rows) + _DEPTH)
        tree, gains = np.empty(3 * room, np.int64), np.empty(room)
        split_bits = 1.0 if self._in_order else n_offsets.bit_length() + 1.0
        count = _grow(
            rows, weights, total, n_offsets, split_bits, self._in_order, *self._scratch, tree, gains
        )
        end = 3 * count
        return Tree(
            tree[0:end:3], tree[1:end:3], tree[2:end:3], gains[:count], float(self._scratch[1][0])
        )
