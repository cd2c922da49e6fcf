"""How far the search's choice is from the best of all its candidates, each priced on the whole."""

from typing import Any

from twopart.api.inputs import packed
from twopart.encoder.families import FAMILIES
from twopart.encoder.hints.finder import Finder
from twopart.encoder.price import Effort
from twopart.encoder.select import proposed, select
from twopart.encoder.span import Span
from twopart.encoder.trials import on_whole

_WORTH_FINISHING = 1.1
"""A candidate that is expected to cost this many times the best cannot become it."""


def regret(data: Any) -> float:
    """The default's price over the least, for one segment. Every family is asked for candidates."""
    source, effort = packed(data), Effort.of(2)
    hints = Finder(source.content).hints_for(source.data, 0)
    chosen = effort.price(select(Span.of(source.data, 0, hints), effort)[1].cost, len(source.data))
    span, thorough = Span.of(source.data, 0, hints), effort._replace(tries_all=True)
    field = proposed(span, thorough)
    last = field.on_whole(on_whole(field.family_of, span, thorough))
    for family in FAMILIES:
        if family.is_asked_last:
            last.ask(family)
    least = chosen
    for entry in last.ranked:
        if entry.expected < _WORTH_FINISHING * least:
            least = min(least, effort.price(entry.fit.finish().cost, len(span)))
    return chosen / least
