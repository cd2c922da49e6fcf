"""Chooses the pipeline of a segment, from the winners of each round."""

import math

from twopart.encoder import constants, propose
from twopart.encoder.first_round import first_round, trees_after_all
from twopart.encoder.label_round import label_round
from twopart.encoder.plan import Candidate, Code
from twopart.encoder.price import Effort
from twopart.encoder.race import race
from twopart.encoder.ranking import PRICE, Priced, on_whole
from twopart.encoder.repeat_round import block_sorted, from_sorting, with_repeats
from twopart.encoder.span import Span


def finished(ranked: list[Priced], size: int, effort: Effort) -> tuple[Candidate, Code]:
    """The cheapest, once finished. A rival with much still to learn is finished too."""
    best, code = ranked[0], ranked[0].fit.finish()
    price = effort.price(code.cost, size)
    hopes = [own.price - constants.LAST_DOUBT * own.fit.cost.doubt for own in ranked[1:]]
    if min(hopes, default=math.inf) < price * (1 - constants.MATERIAL):
        rival = ranked[1 + hopes.index(min(hopes))]
        other = rival.fit.finish()
        if effort.price(other.cost, size) < price:
            return rival.candidate, other
    return best.candidate, code


def _raced(span: Span, plain: list[Priced], known: list[Priced], effort: Effort) -> list[Priced]:
    """The `plain` models with the best trees and numeric models, some of which may be `known`."""
    ranked = sorted(plain + race(span, first_round(span, effort).ranked, effort, known), key=PRICE)
    if trees := trees_after_all(span, effort, ranked[0]):
        ranked += race(span, trees, effort)
    return ranked


def _likeliest_trees(span: Span, effort: Effort) -> tuple[list[Priced], float]:
    """The first round's best trees on the whole span, and about the best that a race may find.

    They set the pace for a block sort, so there are none unless one promises much.
    """
    field = first_round(span, effort)
    if field.are_numbers or effort.budget > constants.ONE_LOOK:
        return [], 0
    favourite = field.ranked[0]
    trees = [own for own in field.ranked if not propose.is_numeric(own.candidate)][:1]
    if from_sorting(span, favourite)(0) > constants.SORT_LEAD:
        for own in on_whole((own.candidate for own in trees), span, effort):
            return [own], (own.price - own.fit.cost.doubt) * favourite.price / trees[0].price
    return [], 0


def _ranked(span: Span, plain: list[Priced], effort: Effort) -> list[Priced]:
    """All candidates but the boundary model. If a block sort is far ahead, there is no race."""
    trees, least = _likeliest_trees(span, effort)
    sort = block_sorted(span, trees[0], effort) if trees else []
    is_decided = sort and sort[0].price < (1 - constants.SORT_LEAD) * least
    ranked = plain + trees if is_decided else _raced(span, plain, trees, effort)
    best = min(ranked, key=PRICE)
    others = [*propose.distant_candidates(span, best.candidate)]
    others += propose.for_noise(span, best.candidate, best.fit.cost)
    ranked = sorted(ranked + on_whole(others, span, effort), key=PRICE)
    best = ranked[0]
    are_numbers = propose.is_on_tokens(best.candidate) and first_round(span, effort).are_numbers
    if are_numbers and not propose.repeats_much(span, best.candidate, best.fit.cost):
        return ranked
    return with_repeats(span, ranked, sort if trees else block_sorted(span, best, effort), effort)


def select(span: Span, effort: Effort, plain: bool = True) -> tuple[Candidate, Code]:
    """The cheapest candidate for a span. `plain` lets in the models that use no context."""
    ranked = on_whole(propose.PLAIN * plain, span, effort)
    if plain and span.looks_independent:
        return finished(ranked, len(span), effort)
    labels = label_round(span, effort)
    outlined = on_whole(labels.candidates, span, effort)
    if outlined and labels.is_clear:
        return finished(sorted(ranked + outlined, key=PRICE), len(span), effort)
    ranked = _ranked(span, ranked, effort)
    # Trees gain more by being finished than boundaries do, so the two are compared only then.
    codes = (finished(own, len(span), effort) for own in (ranked, outlined) if own)
    return min(codes, key=lambda own: effort.price(own[1].cost, len(span)))
