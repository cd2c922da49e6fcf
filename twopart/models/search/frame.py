"""The search for one frame: copies, a plan or a block sort, and then a forest."""

from functools import cache
from operator import attrgetter
from typing import NamedTuple

from twopart.entropy.probability_table import FAIR, MODELLED, ZEROS, Template
from twopart.jit.kernel import I64, ConstU8
from twopart.models.context import body
from twopart.models.context.counts import Sample
from twopart.models.context.forest import Forest
from twopart.models.hint import Hint
from twopart.models.hypothesis import Coded, Particulars
from twopart.models.pipeline import Pipeline
from twopart.models.repeats.probe import Repeats
from twopart.models.search.effort import Effort
from twopart.models.search.final import Fit, as_fit, finish, regrown
from twopart.models.search.growth import Growth, Source, grow
from twopart.models.search.offsets import survey
from twopart.models.search.plans import Plan, best_plan, own_bits
from twopart.models.search.small import plan_by_rule
from twopart.models.search.structure import Layout, Structure
from twopart.theory.lengths import ideal_body_bits
from twopart.transforms.lz import Copies

_BYTES = Plan(Layout(8), Pipeline(8))
_SORTED = Plan(Layout(8), Pipeline(8, sorts=True))
_WORTH_A_LOOK = 0.02
"""The saving that the probe must promise before repeats are tried."""
_CLEAR_SAVING = 0.15
_SHORTEST_UNSORTED, _SHORTEST_SORTED = 12, 48
"""The shortest new copy worth making. A block sort finds short repeats by itself."""
_SOME, _MOSTLY = 0.005, 0.9
"""Shares of the data in long repeats."""
_SORTS_WELL = 0.8
_FEWEST_SORTED = 1500
_FEWEST_CHECKED = 1 << 14
_HOPELESS = 1.05
_PREAMBLE_BITS, _BITS_A_PLANE = 24, 8
"""Of part one, beyond what a `Growth` counts."""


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


def _transformed(plan: Plan, data: ConstU8) -> tuple[Source, Particulars]:
    made = plan.source(data)
    assert made, "a palette holds every value that it was fitted to"
    return made[0], _particulars(plan, data, made[1])


def _survey(plan: Plan, data: ConstU8, effort: Effort) -> _Surveyed:
    source, particulars = _transformed(plan, data)
    growth = survey(source, plan.layout.geometry, effort.survey_size(source.width), effort.rounds)
    return _Surveyed(plan, growth, particulars)


def _bits_under(forest: Forest, source: Source, size: int) -> float:
    """The length of part two, estimated from about `size` elements."""
    marks = body.marks_of(source.words, source.strings, forest)
    sample = Sample(*source, forest.period, marks, size)
    breaks = (
        ideal_body_bits(marks.n_breaks, marks.n_in_run, forest.break_bin.level)
        if forest.break_bin
        else 0
    )
    return sample.ideal_bits(forest) * sample.scale + breaks


class Search:
    """One frame's data, and the first quick looks at it."""

    def __init__(self, data: ConstU8, hint: Hint | None, start: int, effort: Effort) -> None:
        self._data, self._hint, self._effort = data, hint, effort
        self.size, self.start = len(data), start
        self._structure, self._repeats = Structure(data), Repeats.of(data)

    def repeats(self, bits: float | None = None) -> bool:
        """Whether repeats promise to shorten a code of this length."""
        # A sort finds the shorter repeats too, which the probe cannot see.
        rate = self._structure.bits_a_byte if bits is None else 1.4 * bits / max(self.size, 1)
        return self._repeats.saving(min(rate / self._structure.novelty, 8)) > _WORTH_A_LOOK

    @property
    def repetition(self) -> float:
        """Changes when the data's repeats do, even if its contexts do not."""
        return self._repeats.saving(4)

    def is_noise(self) -> bool:
        return not self.repeats() and self._structure.looks_like_noise()

    def _hinted(self) -> tuple[Hint | None, int]:
        """The hint, if an element starts in this frame, and where the first whole record does."""
        hint = self._hint
        if not hint:
            return None, 0
        first = (*hint.strides, 1)[0]
        record = max(hint.width // 8, 1) * (first if first <= 8 and hint.width > 1 else 1)
        head = max(hint.start - self.start, (hint.start - self.start) % record)
        return (hint, head) if head < len(self._data) else (None, 0)

    def _direct(self) -> _Surveyed:
        layouts = self._structure.layouts(*self._hinted())
        return _survey(best_plan(self._data, layouts, self._effort), self._data, self._effort)

    def _by_rule(self, ceiling: float) -> Candidate | None:
        data, copies, structure, hinted = self._data, None, self._structure, self._hinted()
        saving = self._repeats.saving(structure.bits_a_byte)
        if saving > _CLEAR_SAVING:
            found, literals = Copies.find(data, _SHORTEST_UNSORTED)
            if found.bits < found.copied * structure.bits_a_byte / 2:
                data, copies, structure, hinted = literals, found, Structure(literals), (None, 0)
        plan = plan_by_rule(structure.likeliest(*hinted), data)
        if plan == _BYTES and saving > _WORTH_A_LOOK and len(data) > _FEWEST_SORTED:
            plan = _SORTED
        source, particulars = _transformed(plan, data)
        growth = survey(source, plan.layout.geometry, source.elements + 1, final=True, hasty=True)
        bits = growth.bits + (copies.bits if copies else 0)
        if bits + _PREAMBLE_BITS > ceiling:
            return None
        fit = as_fit(plan, growth, False, self._effort)
        return Candidate(fit, source, particulars._replace(copies=copies), bits)

    def _uncopied(self, direct: _Surveyed) -> _Surveyed:
        if not self.repeats(direct.bits):
            return direct
        return min(direct, _survey(_SORTED, self._data, self._effort), key=attrgetter("bits"))

    def _copied(self, sorts: bool) -> _Surveyed | None:
        copies, literals = Copies.find(
            self._data, _SHORTEST_SORTED if sorts else _SHORTEST_UNSORTED
        )
        if not len(copies.skips):
            return None
        if sorts and len(literals) > len(self._data) // 4:
            best = _survey(_SORTED, literals, self._effort)
        else:
            rest = Search(literals, None, 0, self._effort)
            best = rest._uncopied(rest._direct())
        return best._replace(particulars=best.particulars._replace(copies=copies))

    def _surveyed(self) -> _Surveyed:
        direct = self._direct()
        if not self.repeats(direct.bits):
            return direct
        long, with_copies = self._repeats.long, cache(self._copied)
        # Where nearly all is copies, sorting it whole would be slow and gain nothing.
        if long > _MOSTLY and (copied := with_copies(False)) and copied.bits < direct.bits / 8:
            return copied
        best = self._uncopied(direct)
        sorts = bool(best.bits < _SORTS_WELL * direct.bits)
        copied = with_copies(sorts) if long > _SOME * (2 if sorts else 1) else None
        return copied if copied and copied.bits < best.bits else best

    def best(self, ceiling: float) -> Candidate | None:
        """None if it would clearly be longer than `ceiling` bits."""
        if len(self._data) <= self._effort.ruled_bytes:
            return self._by_rule(ceiling)
        best = self._surveyed()
        if best.bits > _HOPELESS * ceiling:
            return None
        fit = finish(best.plan, best.growth, self._effort)
        bits = fit.bits + best.bits - best.growth.bits
        return Candidate(fit, best.growth.source, best.particulars, bits)

    def again(self, latest: Fit, start: int) -> Candidate | None:
        """This frame under the fit of the frame at `start`, regrown if it no longer suits.

        None if the transforms do not apply.
        """
        layout, pipeline = latest.plan
        if pipeline.sorts and not self.repeats():
            return None
        record = max(layout.width * layout.geometry.period // 8, 1)
        plan = Plan(layout._replace(head=(start + layout.head - self.start) % record), pipeline)
        made, forest = plan.source(self._data), latest.hypothesis.forest
        if made is None:
            return None
        source, particulars = made[0], _particulars(plan, self._data, made[1])
        size = min(2 * self._effort.trial_bits, max(self.size, _FEWEST_CHECKED)) // source.width
        offsets = {
            plane: forest.templates[plane]
            for plane, kind in enumerate(forest.kinds)
            if kind == MODELLED
        }
        fair = {plane for plane, kind in enumerate(forest.kinds) if kind == FAIR}
        live = source.live() if ZEROS in forest.kinds else ()
        asleep = [plane for plane, kind in enumerate(forest.kinds) if kind == ZEROS]
        # A number that outgrows its planes once will soon use those in between too.
        highest = next((plane for plane in asleep if live[plane]), source.width)
        woken: dict[int, Template] = {
            plane: () for plane in asleep if plane >= highest and any(live[plane:])
        }
        growth = grow(source, forest.period, offsets | woken, fair, size, forest.run_lags)
        unsent = _PREAMBLE_BITS + _BITS_A_PLANE * source.width + own_bits(pipeline)
        if not woken and (bits := _bits_under(forest, source, size)) <= growth.bits + unsent:
            return Candidate(latest, source, particulars, bits)
        laned = latest.loss_a_lane is not None
        fit = regrown(latest.plan, growth, offsets | woken, forest.run_lags, laned, self._effort)
        return Candidate(fit, source, particulars, fit.bits)
