"""Model reuse: how each frame of a file hands its pipeline to the next.

A frame waits for what it is handed, so the bytes are the same on any number of threads. A fit is
handed on before its body is coded, so that bodies are coded side by side.
"""

from concurrent.futures import Future
from functools import partial
from types import TracebackType
from typing import NamedTuple

from twopart.container.pipeline import Pipeline
from twopart.encoder import constants
from twopart.encoder.layout import Layout
from twopart.encoder.plan import Candidate, Code
from twopart.encoder.price import Effort
from twopart.encoder.ranking import priced
from twopart.encoder.select import select
from twopart.encoder.span import Span


class Incumbent(NamedTuple):
    """The latest pipeline, and the data that searches have found nothing better for."""

    layout: Layout
    code: Code
    least: tuple[float, ...]
    most: tuple[float, ...]
    """The range of each of that data's measures."""

    def holds_for(self, measures: tuple[float, ...]) -> bool:
        bounds = zip(self.least, measures, self.most, strict=True)
        drift = 1 + constants.DRIFT
        return all(least / drift <= own <= most * drift for least, own, most in bounds)


def _measures(span: Span, code: Code, simple_rate: float) -> tuple[float, ...]:
    """Each moves when the data changes kind, even where the others cannot see it."""
    return (
        code.cost.bits / len(span),
        simple_rate,
        0.5 + span.repeats.savings(code.cost.bits / len(span)).total(),
    )


def choose(
    span: Span, incumbent: Incumbent | None, simple_rate: float, effort: Effort, plain: bool
) -> tuple[Code, Incumbent | None]:
    """The code for a span, and the next incumbent. A search is made only if the data has changed.

    `simple_rate` is the frame's bits a byte under the codes of `Changes`.
    """
    again = None
    if incumbent:
        rivals = [Candidate(incumbent.layout, plan) for plan in incumbent.code.reuse]
        budget = min(effort.budget, len(span)) // 2 + 1
        if ranked := priced(rivals, span, span.stream, effort, budget):
            again = ranked[0].fit.finish()
            measures = _measures(span, again, simple_rate)
            if incumbent.holds_for(measures):
                return again, incumbent._replace(code=_without_data(again))
        span = span.also_as(incumbent.layout)
    best, code = select(span, effort, plain)
    price = partial(effort.price, size=len(span))
    if incumbent and again and price(again.cost) <= price(code.cost):
        least = tuple(map(min, incumbent.least, measures))
        most = tuple(map(max, incumbent.most, measures))
        return again, Incumbent(incumbent.layout, _without_data(again), least, most)
    if not code.reuse:
        return code, incumbent
    measures = _measures(span, code, simple_rate)
    return code, Incumbent(best.layout, _without_data(code), measures, measures)


def _without_data(code: Code) -> Code:
    return code._replace(sides=[], streams=[])


class Handover:
    """One frame's part. Leaving the `with` block releases the next frame, come what may."""

    def __init__(self, before: "Handover | None") -> None:
        self._incumbent: Future[Incumbent | None] = Future()
        self._sent: Future[Pipeline | None] = Future()
        self._incumbent_before = before._incumbent if before else None
        self._sent_before = before._sent if before else None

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
        """The pipeline that the decoder will hold when it comes to this frame."""
        return self._sent_before.result() if self._sent_before else None

    def send(self, pipeline: Pipeline | None) -> None:
        self._sent.set_result(pipeline)
