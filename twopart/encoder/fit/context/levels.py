"""Quantises grown trees into a forest."""

from collections.abc import Sequence

import numpy as np

from twopart.encoder.fit.context.growth import Growth
from twopart.entropy.probability_table import MODELLED, PHASE_OFFSETS, Template
from twopart.jit.kernel import I64
from twopart.models.bernoulli.model import Bin
from twopart.models.context.forest import MAX_BREAK_LOG_BINS, Forest
from twopart.models.context.trees import MAX_LOG_BINS, Trees, leaf_levels, level_index
from twopart.theory.quantizers import Quantizer, default_bins

_BIN_PRIOR = 0.6
"""The weight of a bin's own length in choosing it. Part one learns, so it is less than 1."""
_LEAVES_TO_LEARN = 48
"""With fewer leaves, part one cannot learn which bins are common."""
_BINS_TRIED = np.arange(-3, 2)[:, None]


def _quantised(totals: I64, ones: I64) -> tuple[I64, I64]:
    """For each leaf, the log₂K near ½·log₂(its count) that is shortest, and k − 1.

    Part one learns which bins are common. So where leaves are many, each is chosen again at the
    prices that the others' choices set.
    """
    log_bins = np.clip(np.frexp(totals)[1] // 2 + _BINS_TRIED, 0, MAX_LOG_BINS)
    angle = np.arctan2(np.sqrt(ones), np.sqrt(totals - ones)) * (2 / np.pi)
    last = (1 << log_bins) - 1
    index = np.minimum((angle * (last + 1)).astype(np.int64), last)
    levels = leaf_levels()[1][level_index(log_bins, index)]
    lengths = -ones * np.log2(levels) - (totals - ones) * np.log2(1 - levels)
    folded, leaves = np.minimum(index, last - index), np.arange(len(totals))
    best = (lengths + _BIN_PRIOR * (np.log2(folded + 1) + log_bins)).argmin(axis=0)
    if len(totals) >= _LEAVES_TO_LEARN:
        # Bins of one K and one bit length are counted together, and share that count evenly.
        size = np.frexp(folded)[1]
        cells = 16 * log_bins + size
        lengths += np.maximum(size - 1, 0) + (log_bins > 0)
        for _ in range(4):
            counts = np.bincount(cells[best, leaves], minlength=16 * (MAX_LOG_BINS + 1))
            best = (lengths - np.log2(counts + 0.2)[cells]).argmin(axis=0)
    return log_bins[best, leaves], index[best, leaves]


def trees_of(kinds: list[int], offered: I64, grown: Sequence[I64]) -> Trees:
    """Each plane has a row of `offered` offsets, and a tree as `grow_tree` gives it."""
    templates: list[Template] = [()] * len(kinds)
    columns = [np.zeros((3, 1), np.int64)] * len(kinds)
    for plane in (plane for plane, kind in enumerate(kinds) if kind == MODELLED):
        columns[plane] = tree = grown[plane].T.copy()
        asked = np.bincount(tree[0]) > 0
        templates[plane] = tuple(offered[plane, : len(asked) - 1][asked[1:]].tolist())
        tree[0] = (np.cumsum(asked) - 1)[tree[0]]
    questions, totals, ones = np.concatenate(columns, axis=1)
    splits, leaves = [own.shape[1] // 2 for own in columns], questions == 0
    return Trees(kinds, templates, splits, questions, *_quantised(totals[leaves], ones[leaves]))


def forest_of(growth: Growth) -> Forest:
    grown = [growth.tree(plane) for plane in range(growth.source.width)]
    trees, marks = trees_of(growth.kinds.tolist(), growth.templates, grown), growth.marks
    break_bin = None
    if marks.n_in_run:
        bins = min(default_bins(marks.n_in_run), 1 << MAX_BREAK_LOG_BINS)
        break_bin = Bin.fitted(Quantizer("jeffreys", bins), marks.n_breaks, marks.n_in_run)
    phased = any(own and own[0] < PHASE_OFFSETS for own in trees.templates)
    return Forest(trees, growth.period if phased else 1, break_bin, growth.run_lags)
