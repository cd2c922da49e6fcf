"""The encoder's options and their limits. Light enough for `--help` to import."""

import operator
from contextlib import suppress
from dataclasses import dataclass

from twopart.errors import OptionError
from twopart.theory.quantizers import MAX_BINS, QUANTIZERS

MODELS = ("auto", "bernoulli", "categorical", "context", "stored")
DEFAULT_FRAME_SIZE = 8 << 20
MAX_FRAME_SIZE = 64 << 20
DEFAULT_MAX_SIZE = 4 << 30
MAX_RAW_BITS = 1 << 40
MAX_THREADS = 1024
MAX_SWEPT_BITS, MAX_SWEPT_BINS = 10**7, 1 << 20


def whole_number(name: str, value: int, least: int, most: int) -> int:
    """`value` as a Python int, or an OptionError that names it."""
    with suppress(TypeError):
        if least <= (number := operator.index(value)) <= most:
            return number
    raise OptionError(f"{name} must be a whole number from {least} to {most}, not {value!r}")


def _one_of(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise OptionError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


@dataclass
class Options:
    """Checked on creation. `bins`, `quantizer` and `raw` each imply the Bernoulli model.

    The categorical model takes `bins` and `quantizer` too.
    """

    model: str = "auto"
    bins: int | None = None
    quantizer: str | None = None
    effort: int = 2
    frame_size: int | None = None
    threads: int | None = None
    raw: bool = False

    def __post_init__(self) -> None:
        _one_of("model", self.model, MODELS)
        self.effort = whole_number("effort", self.effort, 1, 3)
        if self.frame_size is not None:
            self.frame_size = whole_number("frame size", self.frame_size, 1, MAX_FRAME_SIZE)
        if self.threads is not None:
            self.threads = whole_number("threads", self.threads, 1, MAX_THREADS)
        if self.bins is not None:
            self.bins = whole_number("bins", self.bins, 1, MAX_BINS)
        if self.quantizer is not None:
            _one_of("quantizer", self.quantizer, QUANTIZERS)
        if self.model == "categorical":
            if self.raw:
                raise OptionError("raw needs model bernoulli, not categorical")
        elif self.raw or self.bins is not None or self.quantizer is not None:
            if self.model not in ("auto", "bernoulli"):
                raise OptionError(f"bins, quantizer and raw need model bernoulli, not {self.model}")
            self.model = "bernoulli"

    @property
    def usual_frame_size(self) -> int:
        """The categorical code is the theory's, so it stays in one stream for as long as it can."""
        return self.frame_size or (
            MAX_FRAME_SIZE if self.model == "categorical" else DEFAULT_FRAME_SIZE
        )
