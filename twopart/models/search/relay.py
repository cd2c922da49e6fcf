"""How each frame of a file hands its model to the next.

A frame waits for what it is handed, so the bytes are the same on any number of threads. The fit is
handed on before the body is coded, so that bodies are coded side by side.
"""

from concurrent.futures import Future
from types import TracebackType
from typing import NamedTuple

from twopart.models.hypothesis import Hypothesis
from twopart.models.search.final import Fit
from twopart.models.search.frame import Candidate, Search

_ALONE_BYTES = 1 << 20
"""A frame this large with repeats in it searches without waiting for the frame before."""
_DRIFT = 0.12
"""A fit is searched for afresh when the code's length has moved by this share."""


class _Known(NamedTuple):
    fit: Fit
    start: int
    repetition: float
    """These are of the frame that it was searched for in."""
    least: float
    most: float
    """The range of bits a byte over which searches have found nothing better."""


class Relay:
    """One frame's part. Leaving the `with` block releases the next frame, come what may."""

    def __init__(self, before: "Relay | None") -> None:
        self._known: Future[_Known | None] = Future()
        self._sent: Future[Hypothesis | None] = Future()
        self._known_before = before._known if before else None
        self._sent_before = before._sent if before else None

    def __enter__(self) -> "Relay":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if not self._known.done():
            self._known.set_result(None if error else self._latest())
        if not self._sent.done():
            self._sent.set_result(None if error else self.sent())

    def _latest(self) -> _Known | None:
        return self._known_before.result() if self._known_before else None

    def sent(self) -> Hypothesis | None:
        """The hypothesis that the decoder will hold when it comes to this frame."""
        return self._sent_before.result() if self._sent_before else None

    def send(self, hypothesis: Hypothesis) -> None:
        self._sent.set_result(hypothesis)

    def candidate(self, search: Search | None, ceiling: float) -> Candidate | None:
        """The latest fit while it suits, else the best that a search finds."""
        candidate, known = self._choose(search, ceiling) if search else (None, None)
        self._known.set_result(known or self._latest())
        return candidate

    def _choose(self, search: Search, ceiling: float) -> tuple[Candidate | None, _Known | None]:
        size = max(search.size, 1)
        known = None if size >= _ALONE_BYTES and search.repeats() else self._latest()
        again = search.again(known.fit, known.start) if known else None
        if known and again:
            rate = again.bits / size
            steady = (1 - _DRIFT) * known.least <= rate <= (1 + _DRIFT) * known.most
            if steady and search.repetition < known.repetition + _DRIFT / 2:
                return again, known._replace(fit=again.fit)
        fresh = search.best(ceiling)
        if known and again and (fresh is None or again.bits <= fresh.bits):
            repetition = max(known.repetition, search.repetition)
            rates = min(known.least, rate), max(known.most, rate)
            return again, _Known(again.fit, known.start, repetition, *rates)
        if fresh is None or fresh.particulars.copies:
            return fresh, None
        return fresh, _Known(
            fresh.fit, search.start, search.repetition, fresh.bits / size, fresh.bits / size
        )
