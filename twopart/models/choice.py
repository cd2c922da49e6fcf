"""Minimum description length: of the models allowed, the one whose two parts are shortest."""

import math
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from twopart.coders.fields import Cursor
from twopart.coders.gaps import count_ones
from twopart.errors import CorruptDataError
from twopart.jit.kernel import U8, ConstU8
from twopart.models import bernoulli, hypothesis
from twopart.models.bernoulli import Bin, quantizer_for
from twopart.models.hint import Hint
from twopart.models.hypothesis import Hypothesis, Latest
from twopart.models.payload import Account, Kind, Payload
from twopart.models.search.effort import EFFORTS
from twopart.models.search.final import Fit
from twopart.models.search.frame import Candidate, Search
from twopart.options import Options
from twopart.theory.ledger import Ledger
from twopart.theory.quantizers import QUANTIZERS

ONE_STREAM_BYTES = 1 << 20
"""A whole input of up to this size keeps its Bernoulli body in one stream."""
_ALONE_BYTES = 1 << 20
"""A frame this large with repeats in it searches without waiting for the frame before."""
_FEWEST_BYTES = 16
_DRIFT = 0.12
"""A fit is searched for afresh when the code's length has moved by this share."""


def max_payload(size: int) -> int:
    """The longest payload allowed for a frame of `size` bytes."""
    return 2 * size + 4096


class _Known(NamedTuple):
    fit: Fit
    start: int
    """Of the frame that it was searched for in."""
    rates: tuple[float, float]
    """The least and most bits a byte at which a search found nothing better."""


@dataclass
class _Link:
    """What a frame hands the next: early, so that it can be coded meanwhile, then late.

    Each frame waits for these, so its bytes are the same on any number of threads.
    """

    known: "Future[_Known | None]" = field(default_factory=Future)
    sent: "Future[Hypothesis | None]" = field(default_factory=Future)


class Chooser:
    """Makes the job that codes each frame of one file, in order."""

    def __init__(self, options: Options, hint: Hint | None) -> None:
        self._options, self._hint = options, hint
        self._link: _Link | None = None

    def job(self, data: ConstU8, n_bits: int, start: int, last: bool) -> Callable[[], Payload]:
        if not start:
            self._hint = self._hint or Hint.of_npy(data)
        before, self._link = self._link, _Link()
        one_stream = last and not start and len(data) <= ONE_STREAM_BYTES
        return partial(self._encode, data, n_bits, start, one_stream, before, self._link)

    def _encode(
        self,
        data: ConstU8,
        n_bits: int,
        start: int,
        one_stream: bool,
        before: _Link | None,
        link: _Link,
    ) -> Payload:
        options, best = self._options, Payload(Kind.STORED, 0, [data])
        if options.model == "stored":
            return best
        ones = count_ones(data)
        if options.model == "bernoulli":
            quantizer = quantizer_for(n_bits, options.bins, options.quantizer)
            return bernoulli.encode(
                data, n_bits, ones, Bin.fitted(quantizer, ones, n_bits), one_stream
            )
        bins = [Bin.fitted(quantizer_for(n_bits, None, name), ones, n_bits) for name in QUANTIZERS]
        lengths = {chosen: chosen.ideal_bits(ones, n_bits) for chosen in bins}
        forced = options.model == "context"
        ceiling = math.inf if forced else min(n_bits, *lengths.values())
        try:
            wanted = forced or (len(data) >= _FEWEST_BYTES and 0 < ones < n_bits)
            candidate, known = (
                self._search(data, start, before, ceiling) if wanted else (None, None)
            )
            link.known.set_result(known or (before.known.result() if before else None))
            coded = None
            if candidate and candidate.bits < ceiling:
                coded = candidate.coded()
            sent = before.sent.result() if before else None
            if coded:
                payload = coded.payload(coded.hypothesis is sent)
                if payload.size < (max_payload(len(data)) if forced else best.size):
                    best = payload
            for chosen in sorted(bins, key=lengths.__getitem__) if not forced else ():
                # Lanes can undercut the ideal length, by under a thousandth.
                if lengths[chosen] * (1 if one_stream else 0.999) < 8 * best.size - 7:
                    payload = bernoulli.encode(data, n_bits, ones, chosen, one_stream)
                    best = min(best, payload, key=attrgetter("size"))
            link.sent.set_result(coded.hypothesis if coded and best.kind == Kind.CONTEXT else sent)
        except BaseException as error:
            for future in (link.known, link.sent):
                if not future.done():
                    future.set_exception(error)
            raise
        return best

    def _search(
        self, data: ConstU8, start: int, before: _Link | None, ceiling: float
    ) -> tuple[Candidate | None, _Known | None]:
        search = Search(data, self._hint, start, EFFORTS[self._options.effort])
        if self._options.model == "auto" and search.is_noise():
            return None, None
        alone = len(data) >= _ALONE_BYTES and search.repeats()
        known = before.known.result() if before and not alone else None
        again = known and search.again(known.fit, known.start)
        if known and again:
            rate, (least, most) = again.bits / len(data), known.rates
            if (1 - _DRIFT) * least <= rate <= (1 + _DRIFT) * most:
                return again, known._replace(fit=again.fit)
        fresh = search.best(ceiling)
        if fresh is None:
            return None, None
        if known and again and again.bits <= fresh.bits:
            return again, _Known(again.fit, known.start, (min(least, rate), max(most, rate)))
        rate = fresh.bits / max(len(data), 1)
        return fresh, None if fresh.particulars.copies else _Known(fresh.fit, start, (rate, rate))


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
