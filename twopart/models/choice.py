"""Minimum description length: of the models allowed, the one whose two parts are shortest."""

from collections.abc import Callable
from functools import partial

from twopart.coders.fields import Cursor
from twopart.coders.gaps import count_ones
from twopart.errors import CorruptDataError
from twopart.jit.kernel import U8, ConstU8
from twopart.models import bernoulli
from twopart.models.bernoulli import Bin, quantizer_for
from twopart.models.hint import Hint
from twopart.models.payload import Account, Kind, Payload
from twopart.options import Options
from twopart.theory.ledger import Ledger
from twopart.theory.quantizers import QUANTIZERS

ONE_STREAM_BYTES = 1 << 20
"""A whole input of up to this size keeps its Bernoulli body in one stream."""


def max_payload(size: int) -> int:
    """The longest payload allowed for a frame of `size` bytes."""
    return 2 * size + 4096


class Latest:
    """The payload that brought the latest context model."""

    def __init__(self, payload: ConstU8) -> None:
        self.payload = payload


class Chooser:
    """Makes the job that codes each frame of one file, in order."""

    def __init__(self, options: Options, hint: Hint | None) -> None:
        self._options = options

    def job(self, data: ConstU8, n_bits: int, start: int, last: bool) -> Callable[[], Payload]:
        return partial(encode, data, n_bits, last and not start, self._options)


def encode(data: ConstU8, n_bits: int, whole: bool, options: Options) -> Payload:
    """Code one frame. `whole` says that it is the only one."""
    best = Payload(Kind.STORED, 0, [data])
    if options.model == "stored":
        return best
    ones, one_stream = count_ones(data), whole and len(data) <= ONE_STREAM_BYTES
    if options.model == "bernoulli":
        chosen = Bin.fitted(quantizer_for(n_bits, options.bins, options.quantizer), ones, n_bits)
        return bernoulli.encode(data, n_bits, ones, chosen, one_stream)
    for name in QUANTIZERS:
        chosen = Bin.fitted(quantizer_for(n_bits, None, name), ones, n_bits)
        if chosen.ideal_bits(ones, n_bits) < 8 * best.size:
            best = min(
                best, bernoulli.encode(data, n_bits, ones, chosen, one_stream), key=lambda p: p.size
            )
    return best


def decode(
    kind: Kind, variant: int, payload: ConstU8, latest: Latest | None, out: U8, n_bits: int
) -> Account:
    """Fill `out` from one frame's payload."""
    if kind == Kind.BERNOULLI:
        return bernoulli.decode(variant, Cursor(payload), out, n_bits)
    if kind != Kind.STORED:
        raise CorruptDataError("damaged: unknown model")
    out[:] = payload
    return lambda: Ledger("stored", n_bits, count_ones(out), 0, n_bits, 0, float(n_bits))
