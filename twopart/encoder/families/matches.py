"""Long matches, with the bytes between them under the best other model."""

from functools import partial
from typing import NamedTuple

from twopart.encoder.constants import LONG_REPEAT, SLIGHT, WORTH_MATCHING
from twopart.encoder.detect.repeats import long_runs
from twopart.encoder.families import adaptive, plain, sort, trees
from twopart.encoder.families.family import Family, Field
from twopart.encoder.layout import Layout
from twopart.encoder.plan import Candidate, Code, Fit, Then, Trial
from twopart.encoder.price import Cost
from twopart.encoder.trials import priced
from twopart.stream import Stream

_LOST_ROWS = 0.03
"""The share that an image loses, once matches have broken its rows."""
_LONGEST_PERIOD = 64
"""Bytes. A row that is no longer is more likely a period, which one match can copy."""
_COPIES_IN_A_SORT = 0.2
"""A block sort does better alone, unless a greater share than this is in long exact copies."""
_AFTER_A_SORT = 0.4
"""Repeated bytes cost this much of the average already, once they have been sorted."""
_FEW_LITERALS = 1 / 32
"""Of the span. The adaptive model codes so few in about the time that matching took."""
_NOISE_BITS = 7.8
"""A byte. At this rate the best model has found no elements worth keeping aligned."""
_LEAST_LITERAL_BITS = 2
"""Once matches have taken most of the data, a novel byte that is left costs at least this."""


def _has_rows(field: Field) -> bool:
    layout = field.leader.candidate.layout
    return layout.geometry.row * layout.element.width > 8 * _LONGEST_PERIOD


def _has_long_runs(field: Field) -> bool:
    """Between them the bits may be independent, and a match is the quickest way to decode one."""
    layout = field.leader.candidate.layout
    is_array = layout.kind and (layout.element.width > 8 or layout.geometry.row)
    return not (is_array or _has_rows(field)) and long_runs(field.span.data)[1] > WORTH_MATCHING


def _is_mostly_copies(field: Field) -> bool:
    span = field.span
    if span.has_copies:
        return bool(field.unexplained or not field.leader.candidate.needs_whole)
    if not field.unexplained or (_has_rows(field) and field.repeated() < _LOST_ROWS):
        return False
    bare = span.repeats.savings(8)
    return bool(bare.total() > 0.5 and bare.shares.mean() > LONG_REPEAT)


def _from_matches(field: Field) -> float:
    """The share that they save, beyond what they cost."""
    if _is_mostly_copies(field):
        return 1.0
    saved = max(max(each.total(least=LONG_REPEAT), each.total() / 2) for each in field.savings)
    return saved - (_LOST_ROWS if _has_rows(field) else WORTH_MATCHING)


def _promise(field: Field) -> float:
    if field.span.looks_independent:
        return 0.0
    if field.family_of[field.leader.candidate].sees_repeats:
        return field.span.repeats.copied() - _COPIES_IN_A_SORT
    return 1.0 if _has_long_runs(field) else _from_matches(field)


class _NearTie(NamedTuple):
    """Estimates that are this close do not decide: each fit is finished."""

    cost: Cost
    fits: list[Fit]
    trial: Trial

    def finish(self) -> Code:
        codes = (fit.finish() for fit in self.fits)
        return min(codes, key=lambda code: self.trial.price(code.cost))


def _fit_literals(rivals: list[Candidate], stream: Stream, trial: Trial) -> Fit | None:
    """Unless they are few, the literals are much like the span, so its `rivals` are tried."""
    if not stream.length:
        return plain.STORED.plan(stream, trial)
    if stream.length < _FEW_LITERALS * trial.size:
        rivals = [*rivals, adaptive.ADAPTIVE]
    # Their elements keep their alignment.
    moved = [
        each._replace(layout=each.layout._replace(first=each.layout.head(trial.start)))
        for each in rivals
    ]
    terms = trial._replace(start=0, steps={})
    best, *others = priced([plain.STORED, plain.BERNOULLI, *moved], stream, terms)
    close = [entry.fit for entry in others if entry.price < (1 + SLIGHT) * best.price]
    return _NearTie(best.fit.cost, [best.fit, *close[:1]], terms)


def _likeliest_for_literals(field: Field) -> list[Candidate]:
    """Trees that look far back are left out, since matches take what those would see."""
    found = []
    for _, candidate, _ in field.entries:
        family = field.family_of[candidate]
        looks_far_back = family is trees.FAMILY and candidate.needs_whole
        if not (family is plain.FAMILY or family.learns or looks_far_back or candidate in found):
            found.append(candidate)
    return found[:2]


def _candidates(field: Field) -> list[Candidate]:
    from twopart.encoder.fit.matches import Terms, fit_matches

    span, (_, best, fit), found = field.span, field.leader, field.savings[0]
    bits_a_byte, cycle = fit.cost.bits / len(span), best.layout.cycle
    likeliest = _likeliest_for_literals(field)
    if field.family_of[best].sees_repeats:
        bits_a_byte, likeliest = _AFTER_A_SORT * bits_a_byte, [sort.candidate()]
    rate = bits_a_byte / span.novelty
    if _is_mostly_copies(field):
        rate, likeliest = max(rate, _LEAST_LITERAL_BITS), [*likeliest, field.local.candidate]
    elif _from_matches(field) <= 0:
        likeliest = []
    if span.repeats.savings(8).total() > LONG_REPEAT or fit.cost.bits > _NOISE_BITS * len(span):
        cycle = 1  # Otherwise, matches of whole elements keep the literals aligned.
    terms = Terms(
        oldest=0 if (found.sources < span.first)[found.shares > 0].any() else span.first,
        novel_bits=max(rate, 1e-3),
        run_bits=rate if _has_long_runs(field) else 0.0,
        cycle=cycle,
        stride=1 if span.has_copies else cycle,  # A copy may lie at any distance.
    )
    fitter = partial(fit_matches, span.frame[: span.stop], terms, best.layout.first)
    return [Candidate(Layout(), Then(fitter, (partial(_fit_literals, likeliest),)))]


FAMILY = Family(_promise, _candidates, sees_repeats=True, is_asked_last=True)
