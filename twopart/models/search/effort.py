"""What each effort level spends."""

from typing import Any, NamedTuple


class Effort(NamedTuple):
    trial_bits: int
    """Sampled when layouts and transforms are compared."""
    survey_bits: int
    """Sampled when offsets are chosen."""
    rounds: int
    offsets: int
    """The most a plane may have in one stream. More make for slower look-ups."""
    record_offsets: int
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


_LEVELS: dict[str, Any] = {
    "trial_bits": (1 << 14, 1 << 16, 1 << 19),
    "survey_bits": (1 << 16, 1 << 18, 1 << 23),
    "rounds": (1, 1, 3),
    "offsets": (12, 24, 63),
    "record_offsets": (10, 12, 63),
    "counted_bits": (1 << 20, 1 << 23, 1 << 26),
    "lane_loss": (0.03, 0.012, 0.002),
    "one_stream_bits": (0, 0, 1 << 23),
    "ruled_bytes": (1 << 12, 1 << 12, 0),
    "lags": (6, 20, 32),
    "flat_price": (0.02, 0.005, 0.0),
}
EFFORTS = {
    level: Effort(**{name: values[level - 1] for name, values in _LEVELS.items()})
    for level in (1, 2, 3)
}
