"""Model reuse: a frame tries the pipeline of the one before, and searches only if that fails."""

from collections.abc import Sequence
from functools import partial

from twopart.encoder.families.family import Family
from twopart.encoder.handover import Incumbent
from twopart.encoder.plan import Candidate, Code
from twopart.encoder.price import Effort
from twopart.encoder.select import select
from twopart.encoder.span import Span
from twopart.encoder.trials import priced, terms_for


def _measures(span: Span, code: Code, simple_rate: float) -> tuple[float, ...]:
    """Three signs that the data has changed kind. Each catches changes that the others miss."""
    return (
        code.cost.bits / len(span),
        simple_rate,
        0.5 + span.repeats.savings(code.cost.bits / len(span)).total(),
    )


def choose(
    span: Span,
    incumbent: Incumbent | None,
    simple_rate: float,
    effort: Effort,
    families: Sequence[Family],
    is_last: bool,
) -> tuple[Code, Incumbent | None]:
    """The code for a span, and the next incumbent. A search is made only if the data has changed.

    `simple_rate` is the frame's bits a byte under the codes of `Changes`.
    """
    again = None
    if incumbent:
        rivals = [Candidate(incumbent.layout, plan) for plan in incumbent.code.reuse]
        budget = effort.budget // 2 + 1
        if ranked := priced(rivals, span.stream, terms_for(span, span.stream, effort, budget)):
            again = ranked[0].fit.finish()
            measures = _measures(span, again, simple_rate)
            if incumbent.holds_for(measures):
                return again, incumbent._replace(code=_without_data(again))
        span = span.also_as(incumbent.layout)
    best, code = select(span, effort, families)
    price = partial(effort.price, size=len(span))
    if incumbent and again and price(again.cost) <= price(code.cost):
        least = tuple(map(min, incumbent.least, measures))
        most = tuple(map(max, incumbent.most, measures))
        return again, Incumbent(incumbent.layout, _without_data(again), least, most)
    if not code.reuse:
        return code, incumbent
    if is_last:  # Measuring takes time, and no frame will ask.
        return code, None
    measures = _measures(span, code, simple_rate)
    return code, Incumbent(best.layout, _without_data(code), measures, measures)


def _without_data(code: Code) -> Code:
    return code._replace(sides=[], streams=[])
