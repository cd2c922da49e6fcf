"""What a family of models offers the search, and what the search shows it."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from twopart.encoder.detect.repeats import Savings
from twopart.encoder.fit.elements import fit_elements
from twopart.encoder.fit.plain import fit_bernoulli, fit_stored
from twopart.encoder.layout import Layout
from twopart.encoder.plan import Candidate, Steps, chain, model_fit
from twopart.encoder.price import MATERIAL
from twopart.encoder.span import Span
from twopart.encoder.trials import Priced, Sample
from twopart.stream import BYTE

_UNSEEN_LAG = 0.25
"""The share that a lag may gain, if it is too long for an excerpt's window to show."""
_FEWEST_REPEATS = 0.004
"""With a smaller share in long repeats, there are too few short ones to look for."""


class Family(NamedTuple):
    promise: Callable[["Field"], float]
    """The share of the leader's price that it could save at best. It is quick to work out."""
    candidates: Callable[["Field"], Iterable[Candidate]]
    sees_repeats: bool = False
    """Whether it gains from repeats that are further apart than an excerpt shows."""
    learns: bool = False
    """Whether it learns as it codes, so that its price is that of really coding the data."""
    is_asked_last: bool = False
    """Whether it builds on the best of the others, once those are priced on the whole."""
    are_kin: Callable[[Priced, Priced], bool] | None = None
    """Whether two of its candidates are estimated from the same elements."""


class Field:
    """The candidates so far, and their prices on the first sample."""

    def __init__(self, span: Span, sample: Sample) -> None:
        self.span, self.sample = span, sample
        self.family_of: dict[Candidate, Family] = {}
        self.ranked: list[Priced] = []
        self.asked = 0
        """How many families have had their turn."""
        self.is_on_whole = False
        self._first: Field | None = None
        self._savings: dict[tuple[Candidate, float], list[Savings]] = {}

    def ask(self, family: Family) -> None:
        if self.ranked and not self.sample.effort.tries_all and family.promise(self) <= MATERIAL:
            return
        if candidates := [*family.candidates(self)]:
            self.family_of = dict.fromkeys(candidates, family) | self.family_of
            known = [
                entry.candidate for entry in self.ranked if self.is_on_whole or self._first is None
            ]
            self.ranked = self.sample.ranked([*known, *candidates])
            self.is_on_whole = self._first is not None

    def on_whole(self, whole: list[Priced]) -> "Field":
        """For the families that are asked last. With nothing `whole`, it ranks as this does."""
        last = Field(self.span, Sample(self.span, self.sample.effort, self.sample.effort.budget))
        last.family_of, last._savings, last._first = self.family_of, self._savings, self
        last.ranked, last.is_on_whole = whole or self.ranked, bool(whole)
        return last

    @property
    def leader(self) -> Priced:
        return self.ranked[0]

    @property
    def entries(self) -> list[Priced]:
        """Those that are ranked here, and then all as the first sample ranked them."""
        return self.ranked + (self._first.ranked if self._first else [])

    @property
    def local(self) -> Priced:
        """The best that sees no repeats."""
        return next(
            entry for entry in self.entries if not self.family_of[entry.candidate].sees_repeats
        )

    @property
    def unexplained(self) -> float:
        """The share that a model with other contexts might save. Most fits cannot tell: it is 1."""
        if not self.ranked:
            return 1.0
        if self.local.candidate.plan in (fit_stored, fit_bernoulli):
            return float(not self.span.looks_independent)
        fit: Any = model_fit(self.local.fit)
        candidate = self.local.candidate
        declared = (layout.element for layout in self.span.declared)
        is_trusted = candidate.needs_whole or candidate.layout.element in declared
        return float(getattr(fit, "unexplained", 1.0)) if is_trusted else 1.0

    @property
    def savings(self) -> list[Savings]:
        """What long repeats would save over the best local model, and then short ones if any."""
        span, (_, candidate, fit) = self.span, self.local
        if (key := (candidate, fit.cost.bits)) not in self._savings:
            layout, rate = candidate.layout, fit.cost.bits / len(span)
            against = rate, layout.cycle, layout.geometry.row * layout.element.width // 8
            found = self._savings[key] = [span.repeats.savings(*against)]
            if found[0].total() > _FEWEST_REPEATS or self.unexplained == 1:
                found.append(span.short_repeats.savings(*against))
        return self._savings[key]

    def repeated(self, further_than: int = 0) -> float:
        """The share that repeats would save over the best local model."""
        return max(each.total(further_than) for each in self.savings)

    def unseen(self, candidate: Candidate, sample: Sample) -> float:
        """The share that a candidate may gain from what lies beyond the sample's windows."""
        if not (window := sample.stream.window):
            return 0.0
        if self.family_of[candidate].sees_repeats:
            return self.repeated(window)
        _, row, lags, _ = candidate.layout.geometry
        return _UNSEEN_LAG * (max((row, *lags)) * candidate.layout.element.width > 8 * window)


def on_elements(span: Span, layout: Layout, indices: Steps, *rest: Any) -> Candidate:
    """The layout's elements, turned into `indices` by those fitters, and then the `rest`."""
    are_bytes = layout.element == BYTE and not layout.geometry.row and layout.first <= span.start
    steps = (*indices, *rest) if are_bytes else (fit_elements, *indices, *rest)
    return Candidate(layout, chain(*steps), indices)
