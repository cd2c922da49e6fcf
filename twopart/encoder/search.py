"""The search of a frame: its parts, their segments, and a code for each."""

from collections.abc import Sequence
from functools import partial
from itertools import chain

from twopart.container.workers import in_order
from twopart.encoder import reuse
from twopart.encoder.families import FAMILIES, LOCAL, WITH_CONTEXT, lzma
from twopart.encoder.families.family import Family
from twopart.encoder.handover import Handover
from twopart.encoder.plan import Code
from twopart.encoder.price import FELT_BYTES, MATERIAL, Effort
from twopart.encoder.select import finalists, proposed
from twopart.encoder.span import Span
from twopart.encoder.tensors import Part, parts_of
from twopart.encoder.trials import on_whole

_SMALL_BYTES = 1 << 16
"""Up to this size the default search costs no more than effort 1's, so effort 1 uses it."""
_REPETITIVE = 0.02
"""The share that repeats promise in a frame that is likely to be sorted."""
_Choice = list[tuple[Span, Code]]
"""One way to code a part: its segments, each with a code."""


def _is_one_array(span: Span, effort: Effort) -> bool:
    """Whether a hint covers it, and a model that follows its changes explains all of it."""
    return span.is_hinted and proposed(span, effort, LOCAL).unexplained <= MATERIAL


def _uncut_if_cheaper(choice: _Choice, whole: Span, effort: Effort) -> _Choice:
    """LZMA follows changes by itself, and finds the repeats that cuts would part."""
    if lzma.FAMILY.promise(proposed(whole, effort, LOCAL)) <= MATERIAL:
        return choice
    if lzma.candidate(whole) not in (entry.candidate for entry in finalists(whole, effort)[0]):
        return choice
    (uncut,) = on_whole([lzma.candidate(whole)], whole, effort)
    price = sum(effort.price(code.cost, len(span)) for span, code in choice)
    return [(whole, uncut.fit.finish())] if uncut.price < price else choice


def _search(
    whole: Span, effort: Effort, families: Sequence[Family], handover: Handover, threads: int | None
) -> _Choice:
    spans, rate = [whole], 0.0
    if not _is_one_array(whole, effort):
        from twopart.encoder.segment import segments

        spans, rate = segments(whole, effort)
    # A large repetitive frame's time is mostly its block sort, so it searches afresh and at once.
    is_repetitive = (
        len(whole) >= FELT_BYTES and rate and whole.repeats.savings(rate).total() > _REPETITIVE
    )
    incumbent = None if is_repetitive else handover.incumbent()
    choose = partial(reuse.choose, simple_rate=rate, effort=effort, families=families)
    # After a cut the data is known to have changed, so only the first segment has an incumbent.
    jobs = (
        (
            partial(
                choose,
                span,
                None if rank else incumbent,
                is_last=handover.is_last or span is not spans[-1],
            ),
            len(span),
            span is spans[-1],
        )
        for rank, span in enumerate(spans)
    )
    codes, incumbents = zip(*in_order(jobs, threads), strict=True)
    handover.hand_on(incumbents[-1])
    choice = list(zip(spans, codes, strict=True))
    return _uncut_if_cheaper(choice, whole, effort) if len(choice) > 1 else choice


def _searches(
    part: Part, levels: list[int], plain: bool, handover: Handover, threads: int | None
) -> list[_Choice]:
    """The part's segments at each level. Only the first search takes part in model reuse."""
    if part.candidate:
        handover.hand_on(None)
        (found,) = on_whole([part.candidate], part.span, Effort.of(levels[0]))
        return [[(part.span, found.fit.finish())]] * len(levels)
    families = FAMILIES if plain else WITH_CONTEXT
    return [
        _search(
            part.span, Effort.of(level), families, Handover(None) if rank else handover, threads
        )
        for rank, level in enumerate(levels)
    ]


def _levels(effort: int, size: int) -> list[int]:
    """The efforts to search at. The highest repeats the lower ones, which cost little beside it."""
    least = 2 if size <= _SMALL_BYTES else 1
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
