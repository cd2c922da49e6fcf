"""Markov chains of bits, which greedy growth can miss or blur.

Where a bit depends on the parity of earlier ones, no single offset shows any gain; and a lag beyond
a chain's order may hint at the state better than any one lag within it.
"""

import numpy as np

from twopart.entropy.probability_table import offset_at
from twopart.jit.kernel import F64, U32, U64
from twopart.models.context.counts import Sample
from twopart.models.context.run_mode import Marks
from twopart.models.search.growth import Growth, grow

_MAX_ORDER = 10
_SAMPLED = 1 << 15
_FEW_FLATS = 1 << 20
_LEAF_BITS = 5
_CONTEXTS = 1 << _MAX_ORDER
_SIZES = 1 << np.arange(_MAX_ORDER + 1)


def _lengths(rows: U64, weights: U32) -> F64:
    """For each order, of the full tree. Order m's contexts are at 2^m and after, as in a heap."""
    cells = ((rows >> np.uint64(62 - _MAX_ORDER)) | rows | np.uint64(_CONTEXTS)).astype(np.uint16)
    counts = np.bincount(cells, weights, 4 * _CONTEXTS).reshape(2, -1)
    for size in _SIZES[-2::-1].tolist():
        np.add(
            counts[:, 2 * size : 3 * size],
            counts[:, 3 * size : 4 * size],
            counts[:, size : 2 * size],
        )
    totals = counts[0] + counts[1]
    bits = (totals + 0.5) * np.log2(np.maximum(totals, 1)) + _LEAF_BITS * (totals > 0)
    return np.add.reduceat(bits - (counts * np.log2(np.maximum(counts, 1))).sum(axis=0), _SIZES)


def as_chain(growth: Growth, size: int) -> Growth:
    """The best chain's tree in place of this one, if it is no longer."""
    source = growth.source
    if source.width > 1 or not growth.trees or not growth.offsets[0]:
        return growth
    sample = Sample(*source, 1, Marks(), min(size, _SAMPLED))
    offsets = tuple(map(offset_at, range(1, _MAX_ORDER + 1)))
    lengths = _lengths(*sample.rows(0, offsets))
    order = int(lengths.argmin())
    if not order or lengths[order] * sample.scale > 1.04 * growth.bits:
        return growth
    # More elements may show an order or two more than the sample did.
    offsets = offsets[: order + 2 * (sample.scale > 1.1)]
    chain = grow(source, 1, {0: offsets}, set(), size, (), in_order=True)
    # A chain skips no flats, so where that is slow it must be clearly shorter.
    slow = growth.marks.n_in_run > _FEW_FLATS
    return chain if chain.bits <= growth.bits * (0.96 if slow else 1) + 2 * len(offsets) else growth
