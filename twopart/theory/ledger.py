"""The account of every bit: measured lengths beside theoretical ones."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from twopart.theory.lengths import entropy_bits, symbol_entropy_bits
from twopart.theory.table import findings, model_name, table

_MAX_FINDINGS = 8
_MAX_SEGMENTS = 1000
_FIELDS = (
    *("model", "n_bits", "ones", "theta_hat", "entropy_bits"),
    *("header_bits", "body_bits", "framing_bits", "total_bits"),
    *("ideal_body_bits", "redundancy_bits"),
    *("quantizer", "bins", "bin_index", "level", "ideal_redundancy_bits"),
    *("frames", "one_stream", "transforms", "found", "n_segments"),
    *("n_symbols", "alphabet_size"),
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
    ideal_body_bits: float | None
    """None if any of the data is coded by LZMA, which gives no probabilities."""
    frames: int = 1
    one_stream: bool = False
    """Whether it is one stream of a textbook code, whose body is within 2 bits of the ideal."""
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
    """Only the first _MAX_SEGMENTS of the `n_segments`."""
    ideal_header_bits: float | None = None
    """For one textbook code: log₂K unrounded, summed over its parameters."""
    counts: Mapping[bytes, int] | None = field(default=None, repr=False)
    """Under the categorical model: how often each symbol occurs, by its bytes."""
    as_bytes: tuple[int, int] | None = field(default=None, repr=False)
    """If each element was coded as one toss, `n_bits` and `ones` count tosses.

    This is then the same two counts for the data's raw bits, to add to ledgers that count bits.
    """

    @property
    def is_bernoulli(self) -> bool:
        return self.model == "bernoulli" and not self.transforms

    @property
    def n_symbols(self) -> int | None:
        return None if self.counts is None else sum(self.counts.values())

    @property
    def alphabet_size(self) -> int | None:
        return None if self.counts is None else len(self.counts)

    @property
    def theta_hat(self) -> float:
        return self.ones / self.n_bits if self.n_bits else 0.0

    @property
    def entropy_bits(self) -> float:
        if self.counts is not None:
            return symbol_entropy_bits(self.counts.values())
        return entropy_bits(self.ones, self.n_bits)

    @property
    def total_bits(self) -> int:
        return self.header_bits + self.body_bits + self.framing_bits

    @property
    def redundancy_bits(self) -> float:
        return self.header_bits + self.body_bits - self.entropy_bits

    @property
    def ideal_redundancy_bits(self) -> float | None:
        """The theory's R, with log₂K unrounded, and for an alphabet that is already known."""
        if self.ideal_header_bits is None or self.ideal_body_bits is None:
            return None
        return self.ideal_header_bits + self.ideal_body_bits - self.entropy_bits

    def as_dict(self) -> dict[str, object]:
        """Every field, stored or derived, ready for JSON."""
        fields = {name: getattr(self, name) for name in _FIELDS}
        return fields | {"segments": [asdict(segment) for segment in self.segments]}

    def __str__(self) -> str:
        return "\n".join([*table({model_name(self): self}), "", *(findings(self) or self.found)])

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        """What a notebook shows."""
        printer.text(str(self))

    def framed(self, total_bytes: int) -> "Ledger":
        """This ledger for a file of `total_bytes`: what is not header or body is framing."""
        return replace(self, framing_bits=8 * total_bytes - self.header_bits - self.body_bits)

    def __add__(self, other: "Ledger") -> "Ledger":
        transforms = Counter(self.transforms)
        transforms.update(other.transforms)
        both, counts, as_bytes = (self, other), None, None
        if self.counts is not None and other.counts is not None:
            counts = dict(Counter(self.counts) + Counter(other.counts))
        n_bits, ones = map(
            sum, zip(*(own.as_bytes or (own.n_bits, own.ones) for own in both), strict=True)
        )
        if self.as_bytes and other.as_bytes:  # Tosses are not added to bits.
            as_bytes, n_bits, ones = (
                (n_bits, ones),
                self.n_bits + other.n_bits,
                self.ones + other.ones,
            )
        ours, theirs = self.ideal_body_bits, other.ideal_body_bits
        return Ledger(
            model=self.model if self.model == other.model else "mixed",
            n_bits=n_bits,
            ones=ones,
            header_bits=self.header_bits + other.header_bits,
            body_bits=self.body_bits + other.body_bits,
            framing_bits=self.framing_bits + other.framing_bits,
            ideal_body_bits=None if ours is None or theirs is None else ours + theirs,
            frames=self.frames + other.frames,
            transforms=dict(transforms),
            found=tuple(dict.fromkeys(self.found + other.found))[:_MAX_FINDINGS],
            n_segments=self.n_segments + other.n_segments,
            segments=(self.segments + other.segments)[:_MAX_SEGMENTS],
            counts=counts,
            as_bytes=as_bytes,
        )
