"""Quantises grown trees into a forest."""

import numpy as np

from twopart.entropy.probability_table import FAIR, MODELLED, PHASE_OFFSETS, ZEROS, Template
from twopart.jit.kernel import I64
from twopart.models.bernoulli.model import Bin
from twopart.models.context.forest import (
    MAX_BREAK_LOG_BINS,
    MAX_LOG_BINS,
    Forest,
    leaf_levels,
    level_index,
)
from twopart.models.search.growth import Growth
from twopart.theory.quantizers import Quantizer, default_bins

_BINS_TRIED = np.arange(-3, 2)[:, None]
_ENOUGH_TO_LEARN = 48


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
    best = (lengths + 0.7 * np.log2(folded + 1) + 0.5 * log_bins).argmin(axis=0)
    if len(totals) >= _ENOUGH_TO_LEARN:
        # Bins of one K and one bit length are counted together, and share that count evenly.
        size = np.frexp(folded)[1]
        cells = 16 * log_bins + size
        lengths += np.maximum(size - 1, 0) + (log_bins > 0)
        for _ in range(4):
            counts = np.bincount(cells[best, leaves], minlength=16 * (MAX_LOG_BINS + 1))
            best = (lengths - np.log2(counts + 0.2)[cells]).argmin(axis=0)
    return log_bins[best, leaves], index[best, leaves]


def forest_of(growth: Growth) -> Forest:
    width, marks = growth.source.width, growth.marks
    kinds = [FAIR if plane in growth.fair else ZEROS for plane in range(width)]
    offsets: list[Template] = [()] * width
    columns = [np.zeros((3, 1), np.int64)] * width
    for plane, tree in growth.trees.items():
        asked = np.bincount(tree.questions) > 0
        kinds[plane] = MODELLED
        offsets[plane] = tuple(
            np.compress(asked[1:], growth.offsets[plane][: len(asked) - 1]).tolist()
        )
        columns[plane] = np.stack(((np.cumsum(asked) - 1)[tree.questions], tree.totals, tree.ones))
    questions, totals, ones = np.concatenate(columns, axis=1)
    flat = None
    if marks.n_in_run:
        bins = min(default_bins(marks.n_in_run), 1 << MAX_BREAK_LOG_BINS)
        flat = Bin.fitted(Quantizer("jeffreys", bins), marks.n_breaks, marks.n_in_run)
    phased = any(own and own[0] < PHASE_OFFSETS for own in offsets)
    shape = (growth.period if phased else 1, kinds, offsets, [own.shape[1] // 2 for own in columns])
    return Forest(
        *shape,
        questions,
        *_quantised(totals[questions == 0], ones[questions == 0]),
        flat,
        growth.run_lags,
    )
