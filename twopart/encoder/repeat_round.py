"""Whether a block sort or LZ does better than the models that look only at neighbours."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from twopart.encoder import constants, propose
from twopart.encoder.first_round import first_budget
from twopart.encoder.plan import Candidate, Fit, Trial
from twopart.encoder.price import Effort
from twopart.encoder.race import still_in
from twopart.encoder.ranking import PRICE, Priced, on_whole, priced
from twopart.encoder.span import Span
from twopart.encoder.text_round import adaptive
from twopart.stream import Stream


def _keeps_up(
    rival: Callable[[Span], Candidate],
    further: Callable[[int], float],
    span: Span,
    best: Priced,
    effort: Effort,
) -> bool:
    """Whether a slow rival, which gains from repeats, keeps up with the best on growing pieces.

    `further` gives the share that it may gain from repeats that are more than so far apart.
    """
    size = max(min(constants.FIRST_PIECE, len(span) // 8), constants.WINDOW_BYTES)
    # A try on a large span is slow, so it is worth a sample that misleads less often.
    more = min(max(len(span) // constants.FELT_BYTES, 1), 2 * constants.GROWTH)
    while constants.GROWTH * size <= len(span):
        piece, hope = span.middle(size), further(size)
        how = piece, piece.stream, effort, more * first_budget(span, effort), len(span) / len(piece)
        ours, theirs = (priced([own], *how) for own in (best.candidate, rival(piece)))
        behind = 1 - ours[0].price / theirs[0].price if ours and theirs else 0
        if behind < -constants.MATERIAL:
            return True
        # The larger the piece's share, the less a try on the whole adds, so the less is asked.
        if hope - behind < constants.WORTH_A_TRY - size / len(span) / 2:
            return False
        if hope > constants.GROWTH * behind + constants.DRIFT:
            break
        size *= constants.GROWTH
    return True


def from_sorting(span: Span, local: Priced) -> Callable[[int], float]:
    """The share that a sort may gain over `local`, from short repeats more than so far apart."""
    hoped = propose.savings(span, local.candidate, local.fit.cost, constants.SORT_OPTIMISM)
    return lambda apart: max(own.total(~own.are_long & (own.distances > apart)) for own in hoped)


def block_sorted(span: Span, local: Priced, effort: Effort) -> list[Priced]:
    """The block sort, unless it promises too little or falls behind `local` on pieces."""
    hope = from_sorting(span, local)
    is_tried = hope(0) > constants.WORTH_A_SORT and _keeps_up(
        lambda _: propose.SORTED, hope, span, local, effort
    )
    return on_whole([propose.SORTED] * is_tried, span, effort)


def _fit_literals(
    span: Span, likeliest: list[Candidate], may_sort: bool, stream: Stream, trial: Trial
) -> Fit | None:
    """The literals of a span are much like it, so only its `likeliest` candidates are tried."""
    if not stream.length:
        return propose.PLAIN[0].plan(stream, trial)
    literals, effort = replace(Span.of(stream.data[0]), stands_for=len(span)), trial.effort
    how = literals, literals.stream, effort, trial.budget, trial.scale
    if likeliest == [propose.SORTED]:
        return priced(propose.PLAIN + likeliest, *how)[0].fit
    rivals = [propose.rebased(own, trial.start) for own in likeliest]
    rivals = [*dict.fromkeys([*rivals, propose.BYTES])]
    if not trial.is_whole:
        return priced(propose.PLAIN + rivals, *how)[0].fit
    budget = constants.GROWTH * first_budget(literals, effort)
    excerpt = literals.excerpt(budget, [own.layout for own in rivals])
    sampled = priced(rivals, literals, excerpt, effort, budget)
    reserves = [own.candidate for own in sampled[1:]]
    some = priced(still_in(sampled, 0), *how) or priced(reserves, *how)
    local = min(priced(propose.PLAIN, *how) + some, key=PRICE)
    return min([local, *(block_sorted(literals, local, effort) if may_sort else ())], key=PRICE).fit


def with_repeats(
    span: Span, ranked: list[Priced], sort: list[Priced], effort: Effort
) -> list[Priced]:
    """The local candidates as `ranked`, with the `sort` if it was tried, and LZ if it may gain."""
    local = ranked[0]
    likeliest = [own.candidate for own in ranked if own.candidate not in propose.PLAIN][:2]
    # Matches take the repeats that a sort gains from, so one that lost would lose on the literals.
    may_sort = all(own.price < local.price for own in sort)
    ranked = sorted(ranked + sort, key=PRICE)
    for beside in propose.matching(span, local[1:], ranked[0][1:], effort):
        own = [propose.SORTED] if beside.is_sorted else likeliest
        rival = partial(beside.candidate, partial(_fit_literals, span, own, may_sort))
        if span.has_copies or _keeps_up(rival, beside.promise, span, ranked[0], effort):
            ranked = sorted(ranked + on_whole([rival(span)], span, effort), key=PRICE)
        if beside.is_quick:
            break
    # The adaptive model gains from short repeats, as a sort does.
    sorts = from_sorting(span, local)(0) > constants.WORTH_A_SORT
    return sorted(ranked + adaptive(span, effort), key=PRICE) if sorts else ranked
