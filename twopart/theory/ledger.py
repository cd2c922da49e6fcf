"""The account of every bit: measured lengths beside theoretical ones."""

import math
from collections import Counter
from dataclasses import asdict, dataclass, field, replace

from twopart.theory.lengths import entropy_bits

_MAX_FINDINGS = 8
_MAX_SEGMENTS = 1000
_FIELDS = (
    *("model", "n_bits", "ones", "theta_hat", "entropy_bits"),
    *("header_bits", "body_bits", "framing_bits", "total_bits"),
    *("ideal_body_bits", "redundancy_bits"),
    *("quantizer", "bins", "bin_index", "level", "ideal_redundancy_bits"),
    *("frames", "one_stream", "transforms", "found", "n_segments"),
)


@dataclass(frozen=True)
class SegmentLedger:
    """A stretch of the data that has a model to itself."""

    start: int
    stop: int
    """It holds bytes `start` to `stop` − 1 of the original."""
    model: str
    header_bits: int
    body_bits: int
    found: str


@dataclass(frozen=True)
class Ledger:
    """Where the bits of a file went. The ledgers of its frames add up with `+`.

    `header_bits`, `body_bits` and `framing_bits` are measured from what was written;
    `ideal_body_bits` comes from the formula and the true levels.
    """

    model: str
    n_bits: int
    ones: int
    header_bits: int
    body_bits: int
    framing_bits: int
    ideal_body_bits: float
    frames: int = 1
    one_stream: bool = False
    """Whether this is a single Bernoulli stream, whose body is within 2 bits of the ideal."""
    quantizer: str | None = None
    bins: int | None = None
    bin_index: int | None = None
    level: float | None = None
    transforms: dict[str, int] = field(default_factory=dict)
    """Each transform used, with its share of `header_bits`."""
    found: tuple[str, ...] = ()
    """The structure in words, a line for each of the first few models."""
    n_segments: int = 0
    segments: tuple[SegmentLedger, ...] = ()
    """The first thousand."""

    @property
    def theta_hat(self) -> float:
        return self.ones / self.n_bits if self.n_bits else 0.0

    @property
    def entropy_bits(self) -> float:
        return entropy_bits(self.ones, self.n_bits)

    @property
    def total_bits(self) -> int:
        return self.header_bits + self.body_bits + self.framing_bits

    @property
    def redundancy_bits(self) -> float:
        return self.header_bits + self.body_bits - self.entropy_bits

    @property
    def ideal_redundancy_bits(self) -> float | None:
        """The theory's R, with log₂K unrounded."""
        if self.bins is None:
            return None
        return math.log2(self.bins) + self.ideal_body_bits - self.entropy_bits

    def as_dict(self) -> dict[str, object]:
        """Every field, stored or derived, ready for JSON."""
        fields = {name: getattr(self, name) for name in _FIELDS}
        return fields | {"segments": [asdict(segment) for segment in self.segments]}

    def framed(self, total_bytes: int) -> "Ledger":
        """This ledger for a file of `total_bytes`: what is not header or body is framing."""
        return replace(self, framing_bits=8 * total_bytes - self.header_bits - self.body_bits)

    def __add__(self, other: "Ledger") -> "Ledger":
        transforms = Counter(self.transforms)
        transforms.update(other.transforms)
        return Ledger(
            model=self.model if self.model == other.model else "mixed",
            n_bits=self.n_bits + other.n_bits,
            ones=self.ones + other.ones,
            header_bits=self.header_bits + other.header_bits,
            body_bits=self.body_bits + other.body_bits,
            framing_bits=self.framing_bits + other.framing_bits,
            ideal_body_bits=self.ideal_body_bits + other.ideal_body_bits,
            frames=self.frames + other.frames,
            transforms=dict(transforms),
            found=tuple(dict.fromkeys(self.found + other.found))[:_MAX_FINDINGS],
            n_segments=self.n_segments + other.n_segments,
            segments=(self.segments + other.segments)[:_MAX_SEGMENTS],
        )
