"""Prices candidates on a span, or on an excerpt that stands for it. A span remembers the prices."""

import math
from collections.abc import Iterable
from operator import attrgetter
from typing import Any, NamedTuple

from twopart.encoder.constants import GROWTH
from twopart.encoder.layout import Layout
from twopart.encoder.plan import Candidate, Fit, Trial
from twopart.encoder.price import Effort
from twopart.encoder.span import Span
from twopart.stream import Stream

_LEARNED_A_DOUBT = 4
"""A fit that has many parameters for its sample also gains most from more: this times its doubt,"""
_MOST_LEARNED = 0.4
"""up to this share of its price."""


class Priced(NamedTuple):
    price: float
    candidate: Candidate
    fit: Fit

    @property
    def expected(self) -> float:
        """Its price once it has been fitted to all the data."""
        return self.price - min(_LEARNED_A_DOUBT * self.fit.cost.doubt, _MOST_LEARNED * self.price)


PRICE = attrgetter("price")


def _priced(candidate: Candidate, stream: Stream, terms: Trial) -> Priced | None:
    fit = candidate.plan(stream, Trial(candidate.layout, *terms[1:]))
    return Priced(terms.price(fit.cost), candidate, fit) if fit else None


def priced(candidates: Iterable[Candidate], stream: Stream, terms: Trial) -> list[Priced]:
    """Those that apply, cheapest first. Each is fitted on these `terms`, with its own layout."""
    found = (_priced(candidate, stream, terms) for candidate in candidates)
    return sorted(filter(None, found), key=PRICE)


def terms_for(
    span: Span, stream: Stream, effort: Effort, budget: int, steps: dict[Any, Any] | None = None
) -> Trial:
    """For a `stream` that stands for all of the span."""
    scale = 1.0 if stream is span.stream else len(span) / stream.data.size
    sizes = budget, span.start, len(span), scale
    return Trial(
        Layout(), effort, *sizes, {} if steps is None else steps, stream.window, span.ARE_RECORDS
    )


def budgets(span: Span, effort: Effort) -> list[int]:
    """Of the samples that come before the whole. They grow with the input, from nearly nothing."""
    last = min(effort.budget, 8 * len(span))
    first = min(effort.budget, math.isqrt(effort.budget * last)) // GROWTH**2 + 1
    return [first, GROWTH * first] if 2 * GROWTH * first < last else [first]


class Sample:
    """One excerpt of a span, on which prices can be compared."""

    def __init__(self, span: Span, effort: Effort, budget: int) -> None:
        self.span, self.effort, self.budget = span, effort, budget
        self._layouts: dict[Layout, None] = {}
        self.stream = span.stream

    def _known(self, candidate: Candidate) -> Priced | None:
        span, effort = self.span, self.effort
        stream, budget = (
            (span.stream, effort.budget) if candidate.needs_whole else (self.stream, self.budget)
        )
        if (key := (candidate, id(stream), effort, budget)) not in span.remembered:
            steps = span.remembered.setdefault((id(stream), effort), {})
            span.remembered[key] = _priced(
                candidate, stream, terms_for(span, stream, effort, budget, steps)
            )
        found: Priced | None = span.remembered[key]
        return found

    def ranked(self, candidates: Iterable[Candidate]) -> list[Priced]:
        """Cheapest first. A new layout may need another excerpt, so only one call's are alike."""
        candidates = dict.fromkeys(each for each in candidates if each not in self.span.unsuited)
        if self.budget < self.effort.budget:
            known = len(self._layouts)
            self._layouts.update((each.layout, None) for each in candidates if not each.needs_whole)
            if len(self._layouts) > known:
                self.stream = self.span.excerpt(self.budget, [*self._layouts])
        return sorted(filter(None, map(self._known, candidates)), key=PRICE)


def on_whole(candidates: Iterable[Candidate], span: Span, effort: Effort) -> list[Priced]:
    """On all of the span, with the effort's whole budget. These fits can be finished."""
    return Sample(span, effort, effort.budget).ranked(candidates)
