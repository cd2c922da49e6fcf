"""Successive halving: candidates are priced on ever larger samples, and the dearest drop out."""

import math
from collections.abc import Sequence

from twopart.encoder import constants, propose
from twopart.encoder.first_round import first_budget, is_thin
from twopart.encoder.plan import Candidate
from twopart.encoder.price import Effort
from twopart.encoder.ranking import PRICE, Priced, on_whole, priced
from twopart.encoder.span import Span


def _sampling_key(candidate: Candidate) -> tuple[int, int]:
    """What decides the elements that a numeric candidate samples."""
    return candidate.layout.element.width, candidate.layout.geometry.channels


def still_in(ranked: list[Priced], error: float) -> list[Candidate]:
    """The cheapest few that a larger sample may yet show to be the best, by enough to matter."""
    best, *others = ranked
    bound = best.price * (1 + error - constants.MATERIAL)
    close = [own for own in others if own.price - own.fit.cost.doubt < bound]
    if propose.is_numeric(best.candidate):
        # Estimates from the same points err alike, so they are told apart sooner.
        near = best.price * (1 + error / constants.GROWTH - constants.MATERIAL)
        alike = [
            own
            for own in close
            if _sampling_key(own.candidate) == _sampling_key(best.candidate)
            and propose.is_numeric(own.candidate)
        ]
        close = [own for own in close if own.price < near or not any(own is each for each in alike)]
    return [
        own.candidate
        for own in (best, *close[: constants.GROWTH - 1 if error > constants.SLIGHT else 1])
    ]


def _other_model(
    rounds: list[list[Priced]], finalists: list[Candidate], span: Span
) -> list[Candidate]:
    """If the finalists are all trees or all numeric, the best of the other kind, if it came close.

    The two kinds of estimate err in different ways.
    """
    kinds = set(map(propose.is_numeric, finalists))
    near = [
        own.candidate
        for ranked in reversed(rounds)
        for own in ranked
        if own.price < ranked[0].price * (1 + constants.DRIFT) or is_thin(ranked[0], span)
    ]
    return [own for own in near if propose.is_numeric(own) not in kinds][:1]


def _with_long_lag(
    ranked: list[Priced], finalists: list[Candidate], window: int
) -> list[Candidate]:
    """The best candidate with a lag too long for an excerpt's window, unless a finalist has it."""

    def unseen(candidate: Candidate) -> set[int]:
        (_, row, lags, _), width = candidate.layout.geometry, candidate.layout.element.width
        return {lag * width for lag in (row, *lags) if lag * width > 8 * window}

    covered = set[int]().union(*map(unseen, finalists))
    near = [own for own in ranked if own.price < ranked[0].price * (1 + constants.UNSEEN_LAG)]
    return [own.candidate for own in near if unseen(own.candidate) - covered][:1]


def race(
    span: Span, candidates: list[Priced], effort: Effort, known: Sequence[Priced] = ()
) -> list[Priced]:
    """The last few of the local `candidates`, as the first round ranks them, on the whole span.

    Those that are `known` have been priced on it already, and are among them.
    """
    budget = first_budget(span, effort)
    racing = still_in(candidates, constants.SAMPLING_ERROR / math.sqrt(budget))
    window = span.window(budget, [own.candidate.layout for own in candidates])
    last, rounds = min(effort.budget, 8 * len(span)), [candidates]
    while len(racing) > 1 and 2 * (budget := budget * constants.GROWTH) < last:
        excerpt = span.excerpt(budget, [own.layout for own in racing])
        if ranked := priced(racing, span, excerpt, effort, budget):
            rounds.append(ranked)
            # A short code turns on a few splits and weights, which the next round may change.
            racing = still_in(ranked, constants.SAMPLING_ERROR / math.sqrt(4 * ranked[0].price + 1))
    racing += _with_long_lag(candidates, racing, window)
    racing += _other_model(rounds, racing, span)
    done = [own.candidate for own in known]
    finalists = on_whole((own for own in racing if own not in done), span, effort)
    finalists = sorted([*known, *finalists], key=PRICE)
    # A palette or a grid may suit an excerpt and not the whole. Then the others race again.
    others = [own for own in candidates if own.candidate not in racing + done]
    found = finalists[0].price if finalists else math.inf
    if others and others[0].price < found and constants.SURPRISE * rounds[-1][0].price < found:
        finalists += race(span, others, effort)
    return sorted(finalists, key=PRICE) or on_whole([propose.BYTES], span, effort)
