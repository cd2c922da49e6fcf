"""Minimum description length: of the models allowed, the one whose two parts are shortest."""

import math
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from twopart.entropy.fields import Cursor
from twopart.entropy.gaps import count_ones
from twopart.errors import CorruptDataError
from twopart.jit.kernel import U8, ConstU8
from twopart.models import hypothesis
from twopart.models.bernoulli import model as bernoulli
from twopart.models.bernoulli.model import Bin, quantizer_for
from twopart.models.hint import Hint
from twopart.models.hypothesis import Latest
from twopart.models.payload import Account, Kind, Payload
from twopart.models.search.effort import EFFORTS
from twopart.models.search.frame import Search
from twopart.models.search.relay import Relay
from twopart.options import Options
from twopart.theory.ledger import Ledger
from twopart.theory.quantizers import QUANTIZERS

ONE_STREAM_BYTES = 1 << 20
"""A whole input of up to this size keeps its Bernoulli body in one stream."""
_FEWEST_BYTES = 16
_SHORTFALL = 0.01
"""No Bernoulli body is further under its ideal length than this."""
_SIZE = attrgetter("size")


def max_payload(size: int) -> int:
    """The longest payload allowed for a frame of `size` bytes."""
    return 2 * size + 4096


class _Frame(NamedTuple):
    data: ConstU8
    n_bits: int
    start: int
    last: bool

    def bernoulli(self, ones: int, chosen: Bin) -> Payload:
        one_stream = self.last and not self.start and len(self.data) <= ONE_STREAM_BYTES
        return bernoulli.encode(self.data, self.n_bits, ones, chosen, one_stream)


class Chooser:
    """Makes the job that codes each frame of one file, in order."""

    def __init__(self, options: Options, hint: Hint | None) -> None:
        self._options, self._hint = options, hint
        self._relay: Relay | None = None

    def job(self, data: ConstU8, n_bits: int, start: int, last: bool) -> Callable[[], Payload]:
        frame = _Frame(data, n_bits, start, last)
        if self._options.model == "stored":
            return partial(Payload, Kind.STORED, 0, [data])
        if self._options.model == "bernoulli":
            return partial(self._bernoulli, frame)
        if not start:
            self._hint = self._hint or Hint.of_npy(data)
        self._relay = Relay(self._relay)
        return partial(
            self._auto if self._options.model == "auto" else self._context, frame, self._relay
        )

    def _bernoulli(self, frame: _Frame) -> Payload:
        ones = count_ones(frame.data)
        quantizer = quantizer_for(frame.n_bits, self._options.bins, self._options.quantizer)
        return frame.bernoulli(ones, Bin.fitted(quantizer, ones, frame.n_bits))

    def _search(self, frame: _Frame) -> Search:
        return Search(frame.data, self._hint, frame.start, EFFORTS[self._options.effort])

    def _context(self, frame: _Frame, relay: Relay) -> Payload:
        with relay:
            candidate = relay.candidate(self._search(frame), math.inf)
            assert candidate, "there is no ceiling to miss"
            coded = candidate.coded()
            payload = coded.payload(coded.hypothesis is relay.sent())
            if payload.size > max_payload(len(frame.data)):
                return Payload(Kind.STORED, 0, [frame.data])
            relay.send(coded.hypothesis)
            return payload

    def _auto(self, frame: _Frame, relay: Relay) -> Payload:
        data, n_bits = frame.data, frame.n_bits
        with relay:
            ones, best = count_ones(data), Payload(Kind.STORED, 0, [data])
            bins = [
                Bin.fitted(quantizer_for(n_bits, None, name), ones, n_bits) for name in QUANTIZERS
            ]
            lengths = {chosen: chosen.ideal_bits(ones, n_bits) for chosen in bins}
            ceiling = min(n_bits, *lengths.values())
            search = (
                self._search(frame) if len(data) >= _FEWEST_BYTES and 0 < ones < n_bits else None
            )
            search = None if search and search.is_noise() else search
            # Even a fit that loses saves the next frame a search.
            candidate = relay.candidate(search, ceiling if frame.last else math.inf)
            coded = candidate.coded() if candidate and candidate.bits < ceiling else None
            if coded:
                best = min(best, coded.payload(coded.hypothesis is relay.sent()), key=_SIZE)
            for chosen in sorted(bins, key=lengths.__getitem__):
                if lengths[chosen] <= 8 * (best.size - 1) + _SHORTFALL:
                    best = min(best, frame.bernoulli(ones, chosen), key=_SIZE)
            if coded and best.kind == Kind.CONTEXT:
                relay.send(coded.hypothesis)
            return best


def decode(
    kind: Kind, variant: int, payload: ConstU8, latest: Latest | None, out: U8, n_bits: int
) -> Account:
    """Fill `out` from one frame's payload."""
    if kind == Kind.BERNOULLI:
        return bernoulli.decode(variant, Cursor(payload), out, n_bits)
    if kind == Kind.CONTEXT:
        return hypothesis.decode(variant, payload, None, out, n_bits)
    if kind == Kind.CONTEXT_AGAIN:
        if latest is None:
            raise CorruptDataError("damaged: a frame reuses a model that no frame brought")
        return hypothesis.decode(variant, payload, latest.hypothesis, out, n_bits)
    out[:] = payload
    return lambda: Ledger("stored", n_bits, count_ones(out), 0, n_bits, 0, float(n_bits))
