"""Cuts a frame where the data changes kind, if the cut repays a second part one."""

import math
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from twopart.encoder import constants, hints
from twopart.encoder.detect.changes import Changes, Cut
from twopart.encoder.detect.labels import change_shares, has_few_cracks, rows_line_up, voxels_of
from twopart.encoder.families import FAMILIES, LOCAL, lzma, plain, trees
from twopart.encoder.plan import Candidate
from twopart.encoder.price import MATERIAL, Effort
from twopart.encoder.select import proposed
from twopart.encoder.span import Span
from twopart.encoder.trials import budgets, priced, terms_for
from twopart.stream import Stream

_CLEAR_CUT = 0.05
"""A cut that gains this share of its two sides needs no check on excerpts."""
_SEGMENT_BITS = 200
"""A segment's header and the fixed fields of its part one, with a margin."""


def _proposed(frame: Span, changes: Changes | None) -> tuple[Span, list[Cut]]:
    """The frame with any hints found on the way, and the cuts that they and `changes` suggest."""
    known, seen = list(frame.frame_hints), changes.cuts() if changes else []
    for cut in seen:
        assert changes
        place, reach = frame.origin + cut.place, int(changes.block_size)
        found = hints.of_headers(frame.frame, frame.origin, range(place - reach, place + reach))
        known += [hint for hint in found if hint not in known]
    ends = {end - frame.origin for hint in known for end in (hint.start, hint.stop)}
    cuts = [Cut(end, math.inf, 0, False) for end in ends]
    for cut in seen:
        # A hint has the exact place of a change that is seen nearby, and the two make it certain.
        near = [end for end in ends if abs(end - cut.place) < constants.BLOCK_BYTES // 2]
        cuts += [Cut(end, math.inf, 1, False) for end in near]
        if not near and not frame.repeats.spans(cut.place):
            cuts.append(cut)
    kept, shortest = [Cut(0, math.inf, 0, False)], constants.SHORTEST_SEGMENT
    for cut in sorted(cuts):
        if kept[-1].place + shortest <= cut.place <= len(frame) - shortest:
            kept.append(cut)
        elif cut.place < (last := kept[-1]).place + shortest:
            kept[-1] = last._replace(
                gain=max(last.gain, cut.gain), share=max(last.share, cut.share)
            )
    if len(known) > len(frame.frame_hints):
        frame = replace(frame, frame_hints=known, whole=frame)
    return frame, kept[1:]


class _Pair(NamedTuple):
    """Neighbours that may be cut apart."""

    left: Span
    right: Span
    effort: Effort

    def right_repeats_earlier(self) -> bool:
        """Then matches will take most of it, and it has no use for a model of its own."""
        found = self.right.repeats.savings(8)
        if found.n_anchors < constants.SIGNIFICANT:  # It is runs, which have no anchors.
            return False
        return found.among(found.sources < self.right.first).total() > constants.LONG_REPEAT

    def _needed(self, right_bits: float) -> float:
        """The gain that pays for a cut. Matches can reach across one, but a block sort cannot."""
        found = self.right.repeats.savings(right_bits / len(self.right))
        sources = found.sources
        across = (
            (found.shares < constants.LONG_REPEAT)
            & (sources < self.right.first)
            & (sources >= self.left.first)
        )
        return right_bits * found.among(across).total() + _SEGMENT_BITS

    def on_excerpts(self, candidates: list[Candidate], wary: bool = True) -> tuple[bool, float]:
        """Whether they cost less apart; and the lesser side's share of their cost.

        If `wary`, the gain must be more than a shared model might yet make up on all the data.
        """
        left, right, effort = self
        rivals = [*dict.fromkeys(candidates), plain.STORED, plain.BERNOULLI]
        budget = 2 * budgets(left.between(left.first, right.stop), effort)[0]
        layouts = [candidate.layout for candidate in rivals]
        # Each price is of the same bytes, so that how they differ from the rest drops out.
        excerpts = [span.excerpt(budget, layouts) for span in (left, right)]
        (ours, theirs), window = (
            (own.data[0] for own in excerpts),
            min(own.window for own in excerpts),
        )
        cycle = math.lcm(*(own.cycle for own in layouts))
        ours = ours[: len(ours) - (len(ours) - len(left)) % cycle]
        both = np.concatenate((ours, theirs))
        scale, prices = 2 * (len(left) + len(right)) / len(both), []
        for span, data in ((left, ours), (right, theirs), (left, both)):
            own = 2 * budget * len(data) // len(both) + 1
            stream = Stream.of_bytes(data)._replace(window=window)
            terms = terms_for(span, stream, effort, own)._replace(
                scale=scale, size=round(scale * len(data))
            )
            best = priced(rivals, stream, terms)[0]
            prices.append(best.price / scale)
        # The loss from sharing a model grows with both sides, so the lesser scale gives its least.
        scales = np.array([len(left) / len(ours), len(right) / len(theirs)])
        doubt = MATERIAL * prices[2] + best.fit.cost.doubt / scale / 2
        gain = (prices[2] - wary * doubt - prices[0] - prices[1]) * scales.min()
        apart = scales * prices[:2]
        return gain > self._needed(apart[1]), apart.min() / apart.sum()

    def as_wholes(self) -> bool:
        """The same, on all their bytes. Like data has large trees and far lags to lose by a cut."""
        left, right, effort = self
        both = left.between(left.first, right.stop)
        likeliest = _likeliest(left, effort) + _likeliest(right, effort)
        rivals = [*dict.fromkeys(map(_anywhere, likeliest)), trees.on_bytes()]
        ours, theirs, joint = (
            priced(
                rivals,
                span.stream,
                terms_for(
                    span, span.stream, effort, effort.budget * len(span) // len(both) // 2 + 1
                ),
            )[0]
            for span in (left, right, both)
        )
        gain = joint.price - joint.fit.cost.doubt / 2 - ours.price - theirs.price
        return gain > self._needed(theirs.price)


def _anywhere(candidate: Candidate) -> Candidate:
    """The candidate for any span of its file: it keeps its alignment, but skips no header."""
    layout = candidate.layout
    return candidate._replace(layout=layout._replace(first=layout.first % layout.cycle))


def _likeliest(span: Span, effort: Effort) -> list[Candidate]:
    """The best local candidate that an excerpt can price, if it is not plain."""
    if span.looks_independent:
        return []
    field = proposed(span, effort, LOCAL)
    sampled = (entry.candidate for entry in field.ranked if not entry.candidate.needs_whole)
    return [next(each for each in sampled if not field.family_of[each].sees_repeats)]


def _suits_lzma(span: Span, effort: Effort) -> bool:
    field = proposed(span, effort, FAMILIES[: FAMILIES.index(lzma.FAMILY) + 1])
    return field.family_of[min(field.ranked, key=lambda entry: entry.expected).candidate].learns


def _are_one_volume(frame: Span, pair: _Pair) -> bool:
    """Whether the frame is clearly labels, and its layout suits both sides.

    Blank and busy slices then share a model at no cost, where a cut would part a slice from the
    one before.
    """
    if not (layout := frame.label_layout):
        return False
    field = proposed(frame, pair.effort, LOCAL)
    if not field.local.candidate.needs_whole or field.unexplained > MATERIAL:
        return False
    for side in (pair.left, pair.right):
        if side.start + len(side) > layout.first + constants.BLOCK_BYTES:
            shares = change_shares(voxels_of(side.data, side.start, layout))
            if not (has_few_cracks(shares) and rows_line_up(shares)):
                return False
    return True


def _are_alike(one: Candidate, other: Candidate) -> bool:
    ours, theirs = (own.layout for own in (one, other))
    near_rows = abs(ours.geometry.row - theirs.geometry.row) <= 2 * ours.geometry.channels
    return one.plan == other.plan and ours.element.width == theirs.element.width and near_rows


def _repays(pair: _Pair, cut: Cut, frame: Span) -> bool:
    """On ever more evidence: under the frame's likeliest plan, under each side's, and in full."""
    if _are_one_volume(frame, pair):
        return False
    shorter = min(len(pair.left), len(pair.right))
    is_plain_to_see = cut.share > _CLEAR_CUT and shorter >= constants.BLOCK_BYTES
    if cut.gain < math.inf and not is_plain_to_see:
        gains, share = pair.on_excerpts(_likeliest(frame, pair.effort))
        if not gains and (cut.same_code or share < constants.SLIGHT):
            return False
    if _suits_lzma(pair.left, pair.effort) and _suits_lzma(pair.right, pair.effort):
        return False
    likeliest = _likeliest(pair.left, pair.effort) + _likeliest(pair.right, pair.effort)
    are_alike = len(likeliest) == 2 and _are_alike(*likeliest)
    if not (is_plain_to_see or pair.on_excerpts(likeliest, are_alike or cut.same_code)[0]):
        return False
    return not are_alike or pair.as_wholes()


def segments(frame: Span, effort: Effort) -> tuple[list[Span], float]:
    """Cuts are tried from the strongest down, until more have failed to pay than have paid.

    Those that hints suggest come first, between the longest pieces first, and are counted apart.
    It also returns the frame's bits a byte under the codes of `Changes`.
    """
    is_long = len(frame) >= Changes.SHORTEST
    changes = Changes(frame.data, next(iter(frame.declared), None)) if is_long else None
    frame, cuts = _proposed(frame, changes)
    piece = cache(frame.between)
    bounds, kept = [0, *(cut.place for cut in cuts), len(frame)], [0, len(frame)]
    gaps = np.diff(bounds)
    shorter = dict(zip(cuts, np.minimum(gaps[:-1], gaps[1:]).tolist(), strict=True))
    # By whether a hint suggested them. Hints get one more: an array has a cut at each end.
    failures = {True: -1, False: 0}
    for cut in sorted(cuts, key=lambda cut: (-cut.gain, -shorter[cut])):
        index, is_hinted = bounds.index(cut.place), cut.gain == math.inf
        left, right = piece(bounds[index - 1], cut.place), piece(cut.place, bounds[index + 1])
        pair, paid = _Pair(left, right, effort), len(kept) - 2
        is_tried = (
            failures[is_hinted] <= paid < constants.BLOCKS and not pair.right_repeats_earlier()
        )
        if is_tried and _repays(pair, cut, frame):
            kept.append(cut.place)
        else:
            del bounds[index]
            failures[is_hinted] += is_tried
    return [
        piece(first, stop) for first, stop in pairwise(sorted(kept))
    ], changes.rate if changes else 0.0
