"""The block sort has nothing to fit."""

from twopart.encoder.plan import Step, Trial, applied
from twopart.stream import Stream
from twopart.transforms.bwt import BlockSort

_NS_A_SORTED_BYTE = 5.0
"""Undoing the block sort, which is mostly cache misses."""


def fit_block_sort(stream: Stream, trial: Trial) -> Step | None:
    return applied(BlockSort(), _NS_A_SORTED_BYTE, stream, trial)
