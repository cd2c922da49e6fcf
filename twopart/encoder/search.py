"""The search of a frame: its parts, their segments, and a code for each."""

from functools import partial
from itertools import chain
from typing import NamedTuple

from twopart.container.workers import in_order
from twopart.encoder import constants, reuse
from twopart.encoder.detect.changes import Changes
from twopart.encoder.handover import Handover
from twopart.encoder.label_round import is_declared_volume
from twopart.encoder.plan import Code
from twopart.encoder.price import Effort
from twopart.encoder.ranking import on_whole
from twopart.encoder.segment import segments
from twopart.encoder.span import Span
from twopart.encoder.tensors import Part, parts_of


class _Searched(NamedTuple):
    """A part of a frame that needs a search."""

    span: Span
    changes: Changes | None

    @classmethod
    def of(cls, span: Span, effort: Effort) -> "_Searched":
        if len(span) < Changes.SHORTEST or is_declared_volume(span, effort):
            return cls(span, None)
        return cls(span, Changes(span.data, next(iter(span.declared), None)))


def _search(
    part: _Searched, level: int, plain: bool, handover: Handover, threads: int | None
) -> list[tuple[Span, Code]]:
    (whole, changes), effort = part, Effort.of(level, len(part.span.frame))
    rate, spans = changes.rate if changes else 0.0, segments(whole, changes, effort)
    # A large repetitive frame's time is mostly its block sort, so it searches afresh and at once.
    repetitive = len(whole) >= constants.FELT_BYTES and whole.repeats.savings(rate).total()
    incumbent = None if repetitive > constants.WORTH_A_SORT else handover.incumbent()
    # After a cut the data is known to have changed, so only the first segment has an incumbent.
    choose = partial(reuse.choose, simple_rate=rate, effort=effort, plain=plain)
    jobs = (
        (partial(choose, span, None if rank else incumbent), len(span), span is spans[-1])
        for rank, span in enumerate(spans)
    )
    codes, incumbents = zip(*in_order(jobs, threads), strict=True)
    handover.hand_on(incumbents[-1])
    return list(zip(spans, codes, strict=True))


def _searches(
    part: Part, levels: list[int], plain: bool, handover: Handover, threads: int | None
) -> list[list[tuple[Span, Code]]]:
    """The part's segments at each level. Only the first search takes part in model reuse."""
    span, effort = part.span, Effort.of(levels[0], len(part.span.frame))
    if part.candidate:
        handover.hand_on(None)
        (found,) = on_whole([part.candidate], span, effort)
        return [[(span, found.fit.finish())]] * len(levels)
    searched = _Searched.of(span, effort)
    return [
        _search(searched, level, plain, Handover(None) if rank else handover, threads)
        for rank, level in enumerate(levels)
    ]


def _levels(effort: int, size: int) -> list[int]:
    """The efforts to search at. The highest repeats the lower ones, which cost little beside it."""
    least = 2 if size <= constants.SMALL_BYTES else 1
    return list(range(effort, least - 1, -1)) if effort == 3 else [max(effort, least)]


def search(
    whole: Span, effort: int, plain: bool, handover: Handover, threads: int | None
) -> list[list[tuple[Span, Code]]]:
    """The frame's segments at each level of effort. `plain` lets in the models with no context.

    The segments are searched side by side, on so many `threads`.
    """
    parts, levels = parts_of(whole) if effort < 3 else [Part(whole)], _levels(effort, len(whole))
    by_part = [
        _searches(part, levels, plain, Handover(None) if rank else handover, threads)
        for rank, part in enumerate(parts)
    ]
    return [[*chain(*own)] for own in zip(*by_part, strict=True)]
