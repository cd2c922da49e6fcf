"""The block sort has nothing to fit."""

from twopart.encoder import constants
from twopart.encoder.plan import Step, Trial, applied
from twopart.stream import Stream
from twopart.transforms.bwt import BlockSort


def fit_block_sort(stream: Stream, trial: Trial) -> Step | None:
    return applied(BlockSort(), constants.NS_A_SORTED_BYTE, stream, trial)
