"""Grows a tree for each plane of a bit string, and estimates what they will cost."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twopart.encoder import constants
from twopart.encoder.fit.context.tree import DEPTH, WEIGHT_SHIFT, grow_tree, tree_scratch
from twopart.encoder.fit.neighbours import NO_OFFSET
from twopart.entropy.bitstring import LEAD, Strings
from twopart.entropy.probability_table import FAIR, MAX_WINDOW_WORDS, MODELLED, fill_windows
from twopart.immutable import cached
from twopart.jit.kernel import F64, I64, U8, U32, U64, inline, kernel
from twopart.jit.scratch import borrowed
from twopart.jit.words import at, i64, leading_zeros, popcount, put, u64
from twopart.models.context.counts import Sample, row_at
from twopart.models.context.run_mode import Marks, mark
from twopart.models.context.tables import MAX_TEMPLATE
from twopart.models.context.trees import MAX_SPLITS
from twopart.stream import Stream
from twopart.theory.lengths import entropy_bits

_NEARLY_FAIR = 0.998
"""A plane that takes this many bits for each of its own is stored, which is far quicker."""
_FAIR_RUN = 3
"""After this many fair planes the rest are a number's noise, and get a smaller sample."""
_RUN_SHARE = 0.125
"""Run mode pays if more elements than this are in runs, and fewer of those break."""
_LANE_FLOOR = 1.05e-3
"""The bits that 16-bit lanes spend on a bit that is certain."""

Lags = tuple[int, ...]

_MERGED_TEMPLATE = 20
"""Up to this many offsets, a table of every row is small enough to merge equal rows in."""
# A plane's row of results: its nodes' end, its bits, and what lanes would lose to rounding.
_END, _BITS, _ROUNDING, _RESULTS = range(4)


@inline
def _merge(rows: U64, seen: U32) -> int:
    """Move the distinct rows to the front, each with its count. `seen` is zeros, and stays so."""
    distinct = 0
    for row in rows:
        cell = i64((row << 1) | (row >> 63))
        put(rows, distinct, row)
        distinct += at(seen, cell) == 0
        put(seen, cell, at(seen, cell) + 1)
    for index in range(distinct):
        cell = i64((rows[index] << 1) | (rows[index] >> 63))
        rows[index] |= u64(at(seen, cell)) << WEIGHT_SHIFT
        put(seen, cell, 0)
    return distinct


@kernel
def _grow_planes(
    words: U64,
    places: I64,
    templates: I64,
    in_order: bool,
    offset_bits: float,
    kinds: I64,
    results: F64,
    gains: F64,
    nodes: I64,
    node_gains: F64,
    rows: U64,
    seen: U32,
    windows: U64,
    stack: I64,
    lengths: F64,
    tallies: U32,
    octets: U8,
) -> None:
    """Grow a tree for each plane that `kinds` calls modelled, or mark it fair if none gains.

    The rows are those of `words` at a `Sample`'s `places`, under the plane's row of `templates`.
    Naming an offset costs `offset_bits`. `results` gets a row for each plane, `gains` what each
    offset saves, and `nodes` the trees. `in_order`, `node_gains`, `stack`, `lengths`, `tallies` and
    `octets` are as `grow_tree` takes them. `rows` and `windows` are scratch space, and
    `seen` is zeros.
    """
    width, done, fair_run = len(kinds), 0, 0
    for plane in range(width):
        template, size = templates[MAX_TEMPLATE * plane :], 0
        while size < MAX_TEMPLATE and template[size] != NO_OFFSET:
            size += 1
        end = fill_windows(template[:size], windows)
        room = 2 * (MAX_SPLITS - done // 2) // (width - plane)
        tree, tree_gains = nodes[3 * done :], node_gains[: min(room, len(node_gains))]
        # Below several fair planes the next is likely fair too, so a few rows are tried first.
        step = 8 if fair_run >= _FAIR_RUN and len(places) > 256 else 1
        while kinds[plane] == MODELLED:
            total = count = len(places) // step
            for index in range(count):
                put(rows, index, row_at(words, at(places, step * index), plane, windows, 0, end))
            weighted = size < 62 and (2 << size) <= len(seen)
            if weighted:
                count = _merge(rows[:count], seen)
            split_bits = 1.0 if in_order else 65.0 - leading_zeros(size)
            how = (size, split_bits, in_order, stack, lengths, tallies, octets)
            n_nodes = grow_tree(rows, weighted, count, total, *how, tree, tree_gains)
            asked = 0
            for node in range(n_nodes):
                asked |= 1 << tree[3 * node]
            bits = lengths[0] + (popcount(asked) - 1) * offset_bits
            if width > 1 and bits > _NEARLY_FAIR * total > 0:
                kinds[plane] = FAIR
            elif step == 1:
                for node in range(n_nodes):
                    question, own, ones = tree[3 * node], tree[3 * node + 1], tree[3 * node + 2]
                    if question:
                        gains[MAX_TEMPLATE * plane + question - 1] += tree_gains[node]
                    else:
                        rarity = min(ones, own - ones) / max(own, 1)
                        lost = _LANE_FLOOR * own / (1 + 3 * rarity / _LANE_FLOOR)
                        results[_RESULTS * plane + _ROUNDING] += lost
                results[_RESULTS * plane + _BITS] = bits
                done += n_nodes
                break
            step = 1
        fair_run = fair_run + 1 if kinds[plane] == FAIR else 0
        results[_RESULTS * plane + _END] = done


class Source(NamedTuple):
    """Bit strings to be modelled."""

    words: U64
    strings: Strings
    width: int

    @classmethod
    def of(cls, stream: Stream) -> "Source":
        strings = stream.strings(stream.n_bits + 64)
        return cls(stream.to_words(strings), strings, stream.element.width)

    @property
    def elements(self) -> int:
        return self.strings.number * self.strings.n_bits // self.width

    def live(self) -> tuple[bool, ...]:
        """Whether each plane holds a one."""
        seen = f"{np.bitwise_or.reduce(self.words):064b}"
        return tuple("1" in seen[plane :: self.width] for plane in range(self.width))

    def has_runs(self) -> bool:
        """Whether enough words open with 16 bits, or an element, like those just before them."""
        step, width = (len(self.words) >> 9) | 1, np.uint64(self.width)
        words, before = self.words[LEAD:-LEAD:step], self.words[LEAD - 1 : -LEAD - 1 : step]
        unlike = words ^ ((words >> width) | (before << (64 - width)))
        alike = len(words) - np.count_nonzero(unlike >> np.uint64(64 - max(self.width, 16)))
        return int(alike) > _RUN_SHARE * len(words)

    def marks(self, lags: Lags) -> Marks:
        """Empty unless enough elements are in runs, and those are seldom broken."""
        marks = mark(*self, np.array(lags) * self.width) if lags else Marks()
        many = marks.n_in_run > _RUN_SHARE * self.elements
        return marks if many and marks.n_breaks < _RUN_SHARE * marks.n_in_run else Marks()


@dataclass
class Growth:
    """A tree for each modelled plane. Bits and gains are estimates for the whole source."""

    source: Source
    period: int
    run_lags: Lags
    marks: Marks
    coded: int
    """The elements whose bits are coded, rather than skipped in a run."""
    scale: float
    """How many of those each sampled one stands for."""
    kinds: I64
    templates: I64
    """A row for each plane, ascending and padded."""
    gains: F64
    """The bits that each of those offsets saves."""
    _results: F64
    _nodes: I64

    @cached
    def plane_bits(self) -> F64:
        return np.where(self.kinds == FAIR, self.coded, self._results[:, _BITS] * self.scale)

    @cached
    def bits(self) -> float:
        """Of both parts."""
        breaks = entropy_bits(self.marks.n_breaks, self.marks.n_in_run)
        # A trial takes every lag as a run lag, but only a few will be kept.
        naming = constants.OFFSET_BITS * min(len(self.run_lags), constants.GROWTH)
        return float(self.plane_bits.sum()) + breaks + naming

    @property
    def n_leaves(self) -> int:
        return int(self._results[-1, _END] + np.count_nonzero(self.kinds == MODELLED)) // 2

    def tree(self, plane: int) -> I64:
        """A row (question, total, ones) for each node."""
        first, end = (self._results[own, _END] if own >= 0 else 0 for own in (plane - 1, plane))
        return self._nodes[3 * int(first) : 3 * int(end)].reshape(-1, 3)

    @property
    def rounding_loss(self) -> float:
        """The bits that 16-bit lanes would lose on nearly certain bits."""
        in_runs = self.marks.n_in_run * np.count_nonzero(self.kinds == MODELLED)
        return float(self._results[:, _ROUNDING].sum() * self.scale + _LANE_FLOOR * in_runs)


def grow(
    source: Source,
    period: int,
    kinds: I64,
    templates: I64,
    run_lags: Lags,
    size: int,
    in_order: bool = False,
    excerpts: float = 1.0,
) -> Growth:
    """From about `size` elements. The offsets will serve so many `excerpts` like the source."""
    marks, width = source.marks(run_lags), source.width
    sample = Sample(*source, period, marks, size)
    count, kinds, templates = len(sample.places), kinds.copy(), np.sort(templates, axis=1)
    results, gains = np.zeros((width, _RESULTS)), np.zeros((width, MAX_TEMPLATE))
    room = 2 * min(MAX_SPLITS, count + DEPTH)
    nodes = borrowed("nodes", 3 * min(room * width, 2 * MAX_SPLITS), np.int64)
    node_gains = np.empty(room)
    mergeable = min(_MERGED_TEMPLATE, count.bit_length() + 2)
    merges = templates[kinds == MODELLED, mergeable].max(initial=0) == NO_OFFSET
    offset_bits = constants.OFFSET_BITS / sample.scale / excerpts
    rows, seen = np.empty(2 * count + 16, np.uint64), np.zeros((2 << mergeable) * merges, np.uint32)
    _grow_planes(
        source.words,
        sample.places,
        templates.ravel(),
        in_order,
        offset_bits,
        kinds,
        results.ravel(),
        gains.ravel(),
        nodes,
        node_gains,
        rows,
        seen,
        np.empty(MAX_WINDOW_WORDS, np.uint64),
        *tree_scratch(),
    )
    return Growth(
        source=source,
        period=period,
        run_lags=run_lags if marks.n_in_run else (),
        marks=marks,
        coded=sample.population,
        scale=sample.scale,
        kinds=kinds,
        templates=templates,
        gains=gains * sample.scale,
        _results=results,
        _nodes=nodes[: 3 * int(results[-1, _END])].copy(),
    )
