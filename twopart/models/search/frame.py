"""The search for one frame: copies, a plan or a block sort, and then a forest."""

from dataclasses import dataclass
from typing import NamedTuple

from twopart.coders import lanes
from twopart.coders.odds import FAIR, MODELLED, ZEROS, Taps
from twopart.coders.slices import GROUP
from twopart.jit.kernel import I64, ConstU8
from twopart.models.context import body
from twopart.models.context.counts import Sample
from twopart.models.hint import Hint
from twopart.models.hypothesis import Coded, Hypothesis, Particulars
from twopart.models.pipeline import Pipeline
from twopart.models.repeats.copies import Copies
from twopart.models.repeats.probe import Repeats
from twopart.models.search import fit
from twopart.models.search.effort import Effort
from twopart.models.search.fit import Growth, Lags, Source
from twopart.models.search.plans import Plan, best_plan
from twopart.models.search.structure import Layout, Structure
from twopart.theory.lengths import ideal_body_bits

_SORTED = Plan(Layout(8), Pipeline(8, sorts=True))
_WORTH_A_LOOK = 0.02
"""The saving that the probe must promise before repeats are tried."""
_ROUNDING_LOSS = 0.0065
"""With under 0.3% for the lanes' states, this keeps a body within 1% of its ideal length."""
_BYTES_A_LANE = 700
_BITS_A_COPY = 36


@dataclass(frozen=True, eq=False)
class Fit:
    """A hypothesis, and what the encoder knows of it besides."""

    plan: Plan
    hypothesis: Hypothesis
    rate: float
    """Estimated bits for each bit that it models."""
    loss_a_lane: float | None
    """Bits; None if it is not to run on lanes."""
    effort: Effort

    def n_lanes(self, n_bits: int) -> int:
        if self.loss_a_lane is None:
            return 0
        bits, forest = self.rate * n_bits, self.hypothesis.forest
        # The first lanes buy the most speed, so they may cost more.
        affordable = max(self.effort.lane_loss * bits / self.loss_a_lane / 3, GROUP)
        most = int(min(affordable, bits / 8 / _BYTES_A_LANE, lanes.MAX_LANES)) // GROUP * GROUP
        steps = {count: body.lane_steps(n_bits, count, forest) for count in range(most, 0, -GROUP)}
        return next((count for count in steps if count * steps[count] > 0.97 * n_bits), 0)


class Candidate(NamedTuple):
    """A frame transformed, and the fit to code it under."""

    fit: Fit
    source: Source
    particulars: Particulars
    bits: float

    def coded(self) -> Coded:
        words, n_bits, forest = (
            self.source.words,
            self.source.strings.n_bits,
            self.fit.hypothesis.forest,
        )
        n_lanes = self.fit.n_lanes(n_bits)
        laned = body.encode_lanes(words, n_bits, forest, n_lanes) if n_lanes else None
        pieces = laned or [body.encode_stream(words, n_bits, forest)]
        return Coded(self.fit.hypothesis, self.particulars, bool(laned), pieces)


class _Surveyed(NamedTuple):
    plan: Plan
    growth: Growth
    particulars: Particulars

    @property
    def bits(self) -> float:
        copies = self.particulars.copies
        return self.growth.bits + (copies.bits if copies else 0)


def _particulars(plan: Plan, data: ConstU8, rows: I64) -> Particulars:
    head = data[: plan.layout.head]
    return Particulars(None, head, data[len(head) + len(plan.aligned(data)) :], rows)


def _survey(plan: Plan, data: ConstU8, effort: Effort) -> _Surveyed:
    made = plan.source(data)
    assert made, "a palette holds every value that it was fitted to"
    source, rows = made
    size = int(effort.survey_bits / source.width**0.7 / 2)
    growth = fit.survey(source, plan.layout.geometry, size, effort.rounds)
    return _Surveyed(plan, growth, _particulars(plan, data, rows))


def _suits_lanes(growth: Growth, effort: Effort) -> bool:
    return (
        growth.bits > 8 * _BYTES_A_LANE * GROUP
        and growth.rounding_loss() < min(_ROUNDING_LOSS, effort.lane_loss) * growth.bits
        and GROUP * growth.loss_a_lane() < effort.lane_loss * growth.bits
    )


def _finished(
    plan: Plan, earlier: Growth, taps: dict[int, Taps], lags: Lags, laned: bool, effort: Effort
) -> tuple[Fit, float]:
    """Grow the final trees, from enough elements that their levels are all but exact."""
    source = earlier.source
    wanted = 2000 * earlier.n_leaves * source.elements / max(earlier.bits, 1)
    size = int(min(wanted, effort.counted_bits / max(len(taps), 4))) + 4096
    growth = fit.grow(source, earlier.period, taps, earlier.fair, size, lags)
    laned = laned and growth.rounding_loss() < _ROUNDING_LOSS * growth.bits
    hypothesis = Hypothesis(plan.pipeline, fit.forest_of(growth), plan.layout.geometry.row)
    rate = growth.bits / max(source.strings.n_bits, 1)
    return Fit(plan, hypothesis, rate, growth.loss_a_lane() if laned else None, effort), growth.bits


def _candidate(surveyed: _Surveyed, effort: Effort) -> Candidate:
    plan, growth, particulars = surveyed
    laned = _suits_lanes(growth, effort)
    if laned and effort.taps > 2 * lanes.MAX_TAPS:
        left = (growth.gains(plane).most_common()[lanes.MAX_TAPS :] for plane in growth.trees)
        laned = sum(gain for own in left for _, gain in own) < effort.lane_loss * growth.bits
    most = min(effort.taps, lanes.MAX_TAPS) if laned else effort.taps
    # Speed is bought only where there is enough data for it to be felt.
    size = min(growth.source.strings.n_bits / (1 << 26), 1)
    taps = fit.best_taps(growth, most, laned * size * effort.lane_loss / 4 * growth.bits)
    found, bits = _finished(
        plan,
        growth,
        taps,
        () if laned else fit.flat_lags(growth, effort.flat_price),
        laned,
        effort,
    )
    return Candidate(found, growth.source, particulars, bits + surveyed.bits - growth.bits)


class Search:
    """One frame's data, and the first quick looks at it."""

    def __init__(self, data: ConstU8, hint: Hint | None, start: int, effort: Effort) -> None:
        self._data, self._hint, self._start, self._effort = data, hint, start, effort
        self._structure, self._repeats = Structure(data), Repeats.of(data)

    def repeats(self, bits: float | None = None) -> bool:
        """Whether repeats promise to shorten a code of this length."""
        rate = self._structure.bits_a_byte if bits is None else bits / max(len(self._data), 1)
        return self._repeats.saving(min(rate / self._structure.novelty, 8)) > _WORTH_A_LOOK

    def is_noise(self) -> bool:
        return not self.repeats() and self._structure.looks_like_noise()

    def _direct(self) -> _Surveyed:
        hint, head = self._hint, 0
        if hint:
            record = max(hint.width // 8, 1) * min((*hint.strides, 1)[0], 8)
            head = max(hint.start - self._start, (hint.start - self._start) % record)
        layouts = self._structure.layouts(hint if head < len(self._data) else None, head)
        return _survey(best_plan(self._data, layouts, self._effort), self._data, self._effort)

    def _uncopied(self, direct: _Surveyed) -> _Surveyed:
        if not self.repeats(direct.bits):
            return direct
        return min(direct, _survey(_SORTED, self._data, self._effort), key=lambda own: own.bits)

    def _copied(self, least: int) -> _Surveyed | None:
        copies, literals = Copies.find(self._data, least)
        if not len(copies.skips):
            return None
        rest = Search(literals, None, 0, self._effort)
        best = rest._uncopied(rest._direct())
        return best._replace(particulars=best.particulars._replace(copies=copies))

    def best(self) -> Candidate:
        direct = self._direct()
        best = self._uncopied(direct)
        unsorted = not best.plan.pipeline.sorts
        if self._repeats.long > (0.005 if unsorted else 0.3) and self.repeats(direct.bits):
            copied = self._copied(12 if unsorted else 64)
            best = copied if copied and copied.bits < best.bits else best
        return _candidate(best, self._effort)

    def again(self, latest: Fit, start: int) -> Candidate | None:
        """This frame under the fit of the frame at `start`, its trees regrown if they no longer suit.

        None if the transforms do not apply.
        """
        layout, pipeline = latest.plan
        if pipeline.sorts and not self.repeats():
            return None
        record = max(layout.width * layout.geometry.period // 8, 1)
        plan = Plan(layout._replace(head=(start + layout.head - self._start) % record), pipeline)
        made, forest = plan.source(self._data), latest.hypothesis.forest
        if made is None:
            return None
        source, particulars = made[0], _particulars(plan, self._data, made[1])
        if ZEROS in forest.kinds and any(
            live and kind == ZEROS for live, kind in zip(source.live(), forest.kinds, strict=True)
        ):
            return None
        size = self._effort.trial_bits * 2 // source.width
        marks = body.marks_of(source.words, source.strings, forest)
        sample = Sample(*source, forest.period, marks, size)
        bits = sample.ideal_bits(forest) * sample.scale
        if forest.flat:
            bits += ideal_body_bits(marks.n_breaks, marks.n_flat, forest.flat.level)
        taps = {
            plane: forest.taps[plane] for plane, kind in enumerate(forest.kinds) if kind == MODELLED
        }
        fair = {plane for plane, kind in enumerate(forest.kinds) if kind == FAIR}
        regrown = fit.grow(source, forest.period, taps, fair, size, forest.flat_lags)
        if bits <= regrown.bits:
            return Candidate(latest, source, particulars, bits)
        laned = latest.loss_a_lane is not None
        found, bits = _finished(latest.plan, regrown, taps, forest.flat_lags, laned, self._effort)
        return Candidate(found, source, particulars, bits)
