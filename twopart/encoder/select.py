"""The one loop that chooses a span's pipeline.

Each family of models proposes candidates, unless even its hopes are no better than the best so far.
They are priced on a small sample. Those that come close go on to a larger one, and then to the
whole. A near tie keeps both, and never decides.
"""

import math
import weakref
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from twopart.encoder.families import FAMILIES
from twopart.encoder.families.family import Family, Field
from twopart.encoder.plan import Candidate, Code
from twopart.encoder.price import MATERIAL, Effort
from twopart.encoder.span import Span
from twopart.encoder.trials import Priced, Sample, budgets, on_whole

_SAMPLING_ERROR = 0.12
"""The share by which a winner may trail on the first sample. It falls as the sample grows."""
_LEAST_SAVED = 0.02
"""Even where the best saves nothing, the sample may be wrong about this share."""
_PLAINLY_AHEAD = 0.3
"""A model that learns as it codes looks better on any sample by up to this share."""
_SHORT_SPAN = 2
"""In budgets: the bytes up to which a numeric fit takes little longer than on a sample."""
_MOST_CLOSE = 3
"""Of one family, those that go on from the first sample. One fewer goes on from the next."""
_WORST_EXCERPT = 1.2
"""A price on the whole is seldom more than this many times that on a fair excerpt."""
_BUSIEST_EXCERPT = 4
"""An excerpt of sparse data costs up to this many times its share, since runs are passed over."""
_ROUGHEST_SAMPLE = 1.6
"""A sample that is drawn from all of sparse data costs up to this many times its share."""
_GAIN_BESIDE_A_SORT = 0.7
"""From a sample to the whole, a model that learns gains what a block sort does to this power."""
_LONGER_LEARNING = 0.03
"""The share that a model which learns as it codes may gain on the whole, beyond its repeats."""


def proposed(span: Span, effort: Effort, families: Sequence[Family] = FAMILIES) -> Field:
    """The candidates of every family that might win, as the first sample ranks them."""
    if (key := (Field, effort, families[0], len(span.unsuited))) not in span.remembered:
        # In a cycle, the span's buffers would last until the collector ran.
        same: Span = weakref.proxy(span)
        span.remembered[key] = Field(same, Sample(same, effort, budgets(span, effort)[0]))
    field: Field = span.remembered[key]
    for family in families[field.asked :]:  # A shorter table may have been asked already.
        field.asked += 1
        if not family.is_asked_last:
            field.ask(family)
    return field


def _may_catch_up(entry: Priced, rival: Priced, field: Field, sample: Sample) -> bool:
    ours, theirs = field.family_of[entry.candidate], field.family_of[rival.candidate]
    # Where little is saved, as on noise, there is little to be wrong about.
    saved = max(1 - rival.price / (8 * len(field.span)), _LEAST_SAVED)
    # Within a family, the sample misleads about both candidates alike.
    is_alike = ours is theirs or bool(ours.are_kin and theirs.are_kin)
    sureness: float = (sample.budget / field.sample.budget) ** (1.5 if is_alike else 0.5)
    error = _SAMPLING_ERROR * min(2 * saved, 1) / sureness
    if ours.are_kin and theirs.are_kin and ours.are_kin(entry, rival):
        error /= 4
    if theirs.learns > ours.learns:
        error = _PLAINLY_AHEAD
    elif ours.learns > theirs.learns:
        error = 0.0
    unseen = field.unseen(entry.candidate, sample) - field.unseen(rival.candidate, sample)
    return entry.expected * (1 - error - max(unseen, 0) + MATERIAL) < rival.expected


def _close(ranked: list[Priced], field: Field, sample: Sample) -> list[Priced]:
    """Those that more of the data may yet show to be the best, by enough to matter."""
    leaders: dict[bool, Priced] = {}
    for entry in ranked:
        if not entry.candidate.needs_whole:
            leaders.setdefault(field.family_of[entry.candidate].learns, entry)
    close, counts, most = [], Counter[Family](), _MOST_CLOSE - (sample is not field.sample)
    known = min((entry.price for entry in ranked if entry.candidate.needs_whole), default=math.inf)
    bound = known * (_BUSIEST_EXCERPT if sample.stream.window else _ROUGHEST_SAMPLE)
    for entry in (entry for entry in ranked if entry.expected < bound):
        rivals = (
            rival for rival in leaders.values() if rival is not entry and entry is not ranked[0]
        )
        if entry.candidate.needs_whole or all(
            _may_catch_up(entry, rival, field, sample) for rival in rivals
        ):
            counts[family := field.family_of[entry.candidate]] += 1
            if counts[family] <= most:
                close.append(entry)
    return close


def _are_quick_on_whole(close: list[Priced], field: Field) -> bool:
    """Whether they are numeric fits that a larger sample would hardly speed up, or tell apart."""
    tests = [field.family_of[entry.candidate].are_kin for entry in close]
    is_short = len(field.span) <= _SHORT_SPAN * field.sample.effort.budget
    return all(
        are_kin and (is_short or are_kin(entry, close[0]))
        for are_kin, entry in zip(tests, close, strict=True)
    )


def finalists(
    span: Span, effort: Effort, families: Sequence[Family] = FAMILIES
) -> tuple[list[Priced], Sample]:
    """The candidates that no sample can tell from the best, and the last sample that tried."""
    field = proposed(span, effort, families)
    close, sample = _close(field.ranked, field, field.sample), field.sample
    for budget in budgets(span, effort)[1:]:
        sampled = [entry for entry in close if not entry.candidate.needs_whole]
        if len(sampled) > 1 and not _are_quick_on_whole(sampled, field):
            sample = Sample(span, effort, budget)
            ranked = sample.ranked(entry.candidate for entry in close)
            if close[0].candidate not in (entry.candidate for entry in ranked):
                span.unsuited.add(close[0].candidate)
                return finalists(span, effort, families)
            close = _close(ranked, field, sample)
    return close, sample


class _Finished(NamedTuple):
    price: float
    candidate: Candidate
    code: Code


def _fitted_in_full(close: list[Priced], field: Field, families: Sequence[Family]) -> list[Priced]:
    """The finalists that send their parameters, and the families that only the whole can price."""
    span, effort = field.span, field.sample.effort
    tried = [entry.candidate for entry in close if not field.family_of[entry.candidate].learns]
    whole = on_whole(tried, span, effort)
    # An excerpt can flatter a candidate: its palette or its grid may not suit the rest.
    for entry in field.ranked if tried else ():
        if whole and _WORST_EXCERPT * entry.price > whole[0].price:
            break
        if entry.candidate not in tried and not field.family_of[entry.candidate].learns:
            whole = on_whole(tried := [*tried, entry.candidate], span, effort)
            if whole and whole[0].candidate != entry.candidate:
                break
    last = field.on_whole(whole)
    for family in families:
        if family.is_asked_last:
            last.ask(family)
    return last.ranked if last.is_on_whole else []


def _hoped_for(
    entry: Priced, best: _Finished, close: list[Priced], field: Field, sample: Sample
) -> float:
    """The least that a model which learns as it codes is likely to cost on the whole."""
    if not sample.stream.window:
        return entry.price
    for rival in close:
        if rival.candidate == best.candidate and field.family_of[rival.candidate].sees_repeats:
            gain: float = (best.price / rival.expected) ** _GAIN_BESIDE_A_SORT
            return entry.price * gain
    return entry.price * (1 - _LONGER_LEARNING - field.unseen(entry.candidate, sample))


def select(
    span: Span, effort: Effort, families: Sequence[Family] = FAMILIES
) -> tuple[Candidate, Code]:
    """The cheapest candidate for a span, and its code."""
    close, sample = finalists(span, effort, families)
    field, leader = proposed(span, effort, families), close[0].candidate
    # A leader that the whole refutes may have put other families off, so all are asked again.
    if not field.family_of[leader].learns and not on_whole([leader], span, effort):
        span.unsuited.add(leader)
        return select(span, effort, families)
    best: _Finished | None = None

    def finish(entry: Priced) -> _Finished:
        code = entry.fit.finish()
        finished = _Finished(effort.price(code.cost, len(span)), entry.candidate, code)
        return best if best and best.price <= finished.price else finished

    for entry in _fitted_in_full(close, field, families):
        if not best or entry.expected < (1 - MATERIAL) * best.price:
            best = finish(entry)
    # These can be priced only by coding all the data, which is slow, so they come last.
    for entry in close:
        if field.family_of[entry.candidate].learns and (
            not best
            or effort.tries_all
            or _hoped_for(entry, best, close, field, sample) < best.price
        ):
            best = finish(on_whole([entry.candidate], span, effort)[0])
    assert best, "storing applies to any data, and trees to any but none"
    return best.candidate, best.code
