"""Markov chains of bits, which greedy growth can miss or blur.

Where a bit depends on the parity of earlier ones, no single tap shows any gain; and a lag beyond a
chain's order may hint at the state better than any one lag within it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from twopart.coders.flats import Marks
from twopart.coders.odds import tap_at
from twopart.models.context.counts import Sample
from twopart.models.search.growth import Growth, grow

_MAX_ORDER = 10
_SAMPLED = 1 << 15
_LEAF_BITS = 5


def _length(counts: NDArray[Any]) -> float:
    """Of a full tree whose leaves have these zeros and ones."""
    totals = counts.sum(axis=0)
    data = -(counts * np.log2(np.maximum(counts, 1) / np.maximum(totals, 1))).sum()
    return float(data + (np.log2(totals[totals > 0]) / 2 + _LEAF_BITS).sum())


def as_chain(growth: Growth, size: int) -> Growth:
    """The best chain's tree in place of this one, if it is no longer."""
    source = growth.source
    if source.width > 1 or not growth.trees or not growth.taps[0]:
        return growth
    sample = Sample(*source, 1, Marks(), min(size, _SAMPLED))
    taps = tuple(map(tap_at, range(1, _MAX_ORDER + 1)))
    rows, weights = sample.rows(0, taps)
    cells = (rows >> np.uint64(63 - _MAX_ORDER) | rows).astype(np.uint16)
    counts, lengths = np.bincount(cells, weights, 2 << _MAX_ORDER).reshape(2, -1), []
    for _ in range(_MAX_ORDER + 1):
        lengths.append(_length(counts))
        counts = counts.reshape(2, min(2, counts.shape[1]), -1).sum(axis=1)
    order = _MAX_ORDER - int(np.argmin(lengths))
    if not order or min(lengths) * sample.scale > 1.04 * growth.bits:
        return growth
    # More elements may show an order or two more than the sample did.
    taps = taps[: order + 2 * (size > _SAMPLED)]
    chain = grow(source, 1, {0: taps}, set(), size, (), in_order=True)
    slow = growth.marks.n_flat and source.elements > _SAMPLED << 5
    return chain if chain.bits <= growth.bits * (0.99 if slow else 1) + 2 * len(taps) else growth
