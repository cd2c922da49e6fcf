"""Fits candidates to a span or an excerpt of it, and orders them by price."""

from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

from twopart.encoder.plan import Candidate, Fit, Trial
from twopart.encoder.price import Effort
from twopart.encoder.span import Span
from twopart.stream import Stream

PRICE = attrgetter("price")


class Priced(NamedTuple):
    price: float
    candidate: Candidate
    fit: Fit


def priced(
    candidates: Iterable[Candidate],
    span: Span,
    stream: Stream,
    effort: Effort,
    budget: int,
    scale: float = 0,
    steps: dict[object, object] | None = None,
) -> list[Priced]:
    """Those that apply, cheapest first. `stream` is the span's, or an excerpt of it.

    Prices are for `scale` times the stream: by default, for the span.
    """
    scale = scale or (1.0 if stream is span.stream else len(span) / stream.data.size)
    steps = {} if steps is None else steps
    found, size = [], span.stands_for or round(scale * stream.data.size)
    how = effort, budget, span.start, size, scale, steps, stream.window, span.ARE_RECORDS
    for candidate in candidates:
        trial = Trial(candidate.layout, *how)
        if fit := candidate.plan(stream, trial):
            found.append(Priced(trial.price(fit.cost), candidate, fit))
    return sorted(found, key=PRICE)


def on_whole(candidates: Iterable[Candidate], span: Span, effort: Effort) -> list[Priced]:
    """The same on all of the span, with the last round's sample."""
    return priced(candidates, span, span.stream, effort, effort.budget)
