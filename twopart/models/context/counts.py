"""Samples of a bit string as rows: a context in the low bits of a word, the bit itself on top."""

import numpy as np

from twopart.entropy.bitstring import ORIGIN, Strings, top_bits, window
from twopart.entropy.probability_table import FAIR, MODELLED, Template, context_of, windows_of
from twopart.jit.kernel import F64, I64, U32, U64, kernel
from twopart.jit.words import GOLDEN, ONE, ONES, at, i64, leading_zeros, mulhi, put, u64
from twopart.models.context.forest import Forest, leaf_levels
from twopart.models.context.run_mode import Marks
from twopart.models.context.tables import leaf_of

_MERGED_TEMPLATE = 20


@kernel
def _select(
    in_run: U64,
    coded: U64,
    width: int,
    n_bits: int,
    first_word: int,
    number: int,
    stride: int,
    spacing: float,
    places: I64,
) -> int:
    """Visit about every `spacing`-th word, and list the coded elements in it."""
    count, tops, n_words = 0, top_bits(width), (n_bits + 63) >> 6
    for visit in range(int(number * n_words / spacing + 0.999)):
        # A place within each stretch of words, so that samples fall in step with no row length.
        first, end = int(visit * spacing), min(int((visit + 1) * spacing), number * n_words)
        chosen = first + i64(mulhi(u64(visit) * GOLDEN, end - first))
        if first < end:
            string = chosen // n_words if number > 1 else 0
            index = chosen - string * n_words
            word = first_word + string * stride + index
            left = at(coded, word) if len(coded) else tops
            if width == 1 and len(in_run):  # A bit that breaks a run is known.
                left &= ~at(in_run, word)
            left &= ONES << max(64 * index + 64 - n_bits, 0)
            while left and count < len(places):
                skip = leading_zeros(left)
                put(places, count, 64 * word + skip)
                left ^= ONE << (63 - skip)
                count += 1
    return count


@kernel
def _rows(
    words: U64, places: I64, phases: I64, plane: int, windows: U64, rows: U64, weights: U32
) -> None:
    for index in range(len(places)):
        position, phase = at(places, index) + plane, at(phases, index) if len(phases) else 0
        latest = window(words, position - 1)
        context = context_of(words, position, latest, phase, windows, 0, len(windows))
        put(rows, index, context | ((at(words, position >> 6) >> (~position & 63)) << 63))
        put(weights, index, 1)


@kernel
def _merge(rows: U64, weights: U32, seen: U32) -> int:
    distinct = 0
    for row in rows:
        cell = i64((row << 1) | (row >> 63))
        put(rows, distinct, row)
        distinct += at(seen, cell) == 0
        put(seen, cell, at(seen, cell) + 1)
    for index in range(distinct):
        put(weights, index, at(seen, i64((rows[index] << 1) | (rows[index] >> 63))))
    return distinct


@kernel
def _count_leaves(rows: U64, weights: U32, nodes: I64, root: int, counts: F64) -> None:
    for index in range(len(rows)):
        counts[2 * leaf_of(rows[index], nodes, root) + i64(rows[index] >> 63)] += weights[index]


class Sample:
    """About `size` of the elements whose bits are coded; all of them if `size` is None."""

    def __init__(
        self, words: U64, strings: Strings, width: int, period: int, marks: Marks, size: int | None
    ) -> None:
        self.words, self.width = words, width
        elements = strings.number * strings.n_bits // width
        self.population = elements - marks.n_in_run + (marks.n_breaks if width > 1 else 0)
        places = np.empty(elements if size is None else min(elements, 2 * size + 64), np.int64)
        spacing = 1.0 if size is None else max(self.population / size, 1.0)
        self.places = places[: _select(marks.in_run, marks.coded, width, *strings, spacing, places)]
        self.scale = max(self.population, 1) / max(len(self.places), 1)
        """How many elements each sampled one stands for."""
        self._phases = places[:0]
        if period > 1:
            offsets = self.places - ORIGIN
            offsets = offsets % (64 * strings.stride) if strings.stride else offsets
            self._phases = (offsets >> (width.bit_length() - 1)) % period

    def rows(self, plane: int, offsets: Template) -> tuple[U64, U32]:
        """Rows and their weights; equal rows are merged if the contexts are few."""
        count = len(self.places)
        rows, weights = np.empty(count, np.uint64), np.empty(count, np.uint32)
        windows = np.array(windows_of(offsets), np.uint64)
        _rows(self.words, self.places, self._phases, plane, windows, rows, weights)
        if len(offsets) <= min(_MERGED_TEMPLATE, count.bit_length() + 2):
            count = _merge(rows, weights, np.zeros(2 << len(offsets), np.uint32))
        return rows[:count], weights[:count]

    def ideal_bits(self, forest: Forest) -> float:
        """−log₂ P(the sampled elements' bits), from the true levels."""
        nodes, counts = forest.nodes, np.zeros(2 * len(forest.questions))
        for plane, kind in enumerate(forest.kinds):
            if kind == MODELLED:
                _count_leaves(
                    *self.rows(plane, forest.templates[plane]), nodes, forest.roots[plane], counts
                )
        leaves = forest.questions == 0
        levels, (zeros, ones) = leaf_levels()[1], counts.reshape(-1, 2)[leaves].T
        index = forest.node_levels[leaves]
        modelled = ones * np.log2(levels[index]) + zeros * np.log2(levels[len(levels) - index])
        return forest.kinds.count(FAIR) * len(self.places) - float(modelled.sum())
