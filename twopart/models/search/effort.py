"""What each effort level spends."""

from typing import NamedTuple


class Effort(NamedTuple):
    trial_bits: int
    """Sampled when layouts and transforms are compared."""
    survey_bits: int
    """Sampled when taps are chosen."""
    rounds: int
    taps: int
    """The most a plane may have in one stream. More make for slower look-ups."""
    counted_bits: int
    """The most that the final trees are grown from."""
    lane_loss: float
    """The share of its length that a body may give up to be coded on lanes."""
    one_stream_bits: int
    """A frame of up to this many bits does not run on lanes."""
    ruled_bytes: int
    """Data of up to this size gets one plan, by rule."""
    lags: int
    """The most that a predictor may have."""
    flat_price: float
    """Bits that may be given up to skip coding one bit of a flat region."""

    def survey_size(self, width: int) -> int:
        """Elements. Wide ones have many planes to pay for, but each plane still needs a sample."""
        return int(self.survey_bits / width**0.7 / 2)


EFFORTS = {
    1: Effort(1 << 14, 1 << 16, 1, 12, 1 << 20, 0.03, 0, 1 << 12, 6, 0.02),
    2: Effort(1 << 16, 1 << 18, 1, 24, 1 << 23, 0.012, 0, 1 << 12, 20, 0.005),
    3: Effort(1 << 19, 1 << 23, 3, 63, 1 << 26, 0.002, 1 << 23, 0, 32, 0.0),
}
