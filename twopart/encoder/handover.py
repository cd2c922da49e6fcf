"""How each frame of a file hands its pipeline to the next.

A frame waits for what it is handed, so the bytes are the same on any number of threads. A fit is
handed on before its body is coded, so that bodies are coded side by side.
"""

from concurrent.futures import Future
from types import TracebackType
from typing import NamedTuple

from twopart.container.pipeline import Pipeline
from twopart.encoder import constants
from twopart.encoder.layout import Layout
from twopart.encoder.plan import Code

SHARING_BYTES = 64 << 10
"""Frames share a pipeline only if they lie within one block of this size.

Damage to the frame that holds a pipeline loses every frame that shares it. So larger frames each
send their own, and for smaller ones, where that would cost much, the loss stays within the block.
"""


class Incumbent(NamedTuple):
    """The latest pipeline, and the range of data on which no search has beaten it."""

    layout: Layout
    code: Code
    least: tuple[float, ...]
    most: tuple[float, ...]
    """`least` and `most` bound each measure of that data. `reuse` defines the measures."""

    def holds_for(self, measures: tuple[float, ...]) -> bool:
        bounds = zip(self.least, measures, self.most, strict=True)
        drift = 1 + constants.DRIFT
        return all(least / drift <= own <= most * drift for least, own, most in bounds)


class Handover:
    """One frame's link in the chain. Leaving the `with` block always releases the next frame."""

    def __init__(
        self, before: "Handover | None", may_share: bool = True, is_last: bool = True
    ) -> None:
        """Unless it `may_share`, a frame that keeps the pipeline before it sends that again."""
        self.is_last = is_last
        """Whether no frame follows."""
        self._incumbent: Future[Incumbent | None] = Future()
        self._sent: Future[Pipeline | None] = Future()
        self._incumbent_before = before._incumbent if before else None
        self._sent_before = before._sent if before and may_share else None

    def __enter__(self) -> "Handover":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if not self._incumbent.done():
            self.hand_on(None if error else self.incumbent())
        if not self._sent.done():
            self.send(None if error else self.sent())

    def incumbent(self) -> Incumbent | None:
        return self._incumbent_before.result() if self._incumbent_before else None

    def hand_on(self, incumbent: Incumbent | None) -> None:
        self._incumbent.set_result(incumbent)

    def sent(self) -> Pipeline | None:
        """The pipeline that this frame may use without sending it."""
        return self._sent_before.result() if self._sent_before else None

    def send(self, pipeline: Pipeline | None) -> None:
        self._sent.set_result(pipeline)
