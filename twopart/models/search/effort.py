"""What each effort level spends."""

from typing import NamedTuple


class Effort(NamedTuple):
    trial_bits: int
    """Sampled when layouts and transforms are compared."""
    survey_bits: int
    """Sampled when taps are chosen."""
    rounds: int
    taps: int
    """The most a plane may have in one stream. Past 16, trees are partly walked, which is slower."""
    counted_bits: int
    """The most that the final trees are grown from."""
    lane_loss: float
    """The share of its length that a body may give up to be coded on lanes."""
    lags: int
    """The most that a predictor may have."""
    flat_price: float
    """Bits that may be given up to skip coding one bit of a flat region."""


EFFORTS = {
    1: Effort(1 << 14, 1 << 16, 1, 12, 1 << 20, 0.03, 6, 0.01),
    2: Effort(1 << 16, 1 << 18, 1, 32, 1 << 23, 0.012, 20, 0.002),
    3: Effort(1 << 19, 1 << 23, 3, 63, 1 << 26, 0.002, 32, 0.0),
}
