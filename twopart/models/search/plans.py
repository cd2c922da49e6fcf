"""Chooses a layout and its transforms by trying each on an excerpt."""

from collections.abc import Iterator
from dataclasses import replace
from math import lcm
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twopart.entropy.bitstring import Strings
from twopart.jit.kernel import I64, ConstU8
from twopart.models.pipeline import Pipeline
from twopart.models.search.effort import Effort
from twopart.models.search.growth import Source
from twopart.models.search.offsets import survey
from twopart.models.search.regression import fit_predictor
from twopart.models.search.structure import Layout
from twopart.transforms.palette import Palette
from twopart.transforms.predict import MAX_LAG, Predictor

_EXCERPT_PIECES, _EXCERPT_PIECE, _EXCERPT_ROWS = 4, 1 << 15, 16
_FEWEST_ELEMENTS = 1024
_IN_THE_RUNNING = 1.1
_FINALISTS = 3
_BIG_ENDIAN = 1.005


class Plan(NamedTuple):
    layout: Layout
    pipeline: Pipeline

    def aligned(self, data: ConstU8) -> ConstU8:
        """The whole elements."""
        data = data[self.layout.head :]
        return data[: len(data) - len(data) % self.pipeline.element_bytes]

    def source(self, data: ConstU8) -> tuple[Source, I64] | None:
        aligned, pipeline = self.aligned(data), self.pipeline
        transformed = pipeline.forward(aligned)
        if transformed is None:
            return None
        strings = Strings(pipeline.coded_bits(len(aligned)))
        return Source(transformed[0], strings, pipeline.coded_width), transformed[1]


def _excerpt(data: ConstU8, layouts: list[Layout]) -> tuple[ConstU8, float]:
    """A few pieces, each many rows long, in which every layout keeps its alignment and phase."""
    row = max(layout.geometry.row * layout.width // 8 for layout in layouts)
    unit = lcm(8, *(layout.geometry.period * max(layout.width // 8, 1) for layout in layouts))
    piece = -(-max(_EXCERPT_PIECE, _EXCERPT_ROWS * row) // unit) * unit
    if len(data) < 2 * _EXCERPT_PIECES * piece:
        return data, 1.0
    spacing = len(data) // _EXCERPT_PIECES // unit * unit
    first = (spacing - piece) // 2 // unit * unit
    starts = range(first, _EXCERPT_PIECES * spacing, spacing)
    excerpt = np.concatenate([data[start : start + piece] for start in starts])
    return excerpt, len(data) / len(excerpt)


def _predictors(plan: Plan, data: ConstU8, points: int, effort: Effort) -> Predictor | None:
    elements, kind = plan.pipeline.elements(plan.aligned(data)), plan.layout.kind
    if plan.pipeline.palette:
        elements, kind = plan.pipeline.palette.ranks(elements), "u"  # type: ignore[assignment]
    return fit_predictor(elements, plan.layout.geometry, kind, points, effort.lags)


def distinct(ordered: NDArray[Any]) -> int:
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def _plans(layout: Layout, data: ConstU8, effort: Effort) -> Iterator[Plan]:
    plain = Plan(layout, Pipeline(layout.width, layout.little_endian))
    elements = plain.pipeline.elements(plain.aligned(data))
    if layout.width < 8 or len(elements) < 32:
        yield plain
        return
    bases = [plain]
    spacing = (len(elements) // 2048) | 1
    some = np.sort(elements[::spacing])
    if distinct(some) < min(len(some) // 2, 1 << (layout.width - 1)):
        palette, planes = Palette.of(elements), int(np.bitwise_or.reduce(elements)).bit_count()
        if palette and (palette.width < layout.width or len(palette.colours) < (1 << (planes - 1))):
            bases.append(Plan(layout, replace(plain.pipeline, palette=palette)))
            if 4 * palette.width < planes and len(palette.colours) < len(elements) // 16:
                del bases[0]  # So many fewer planes are sure to win.
    yield from bases
    predicts = False
    for base in bases:
        if base.pipeline.coded_width >= 8 and (predictor := _predictors(base, data, 1024, effort)):
            predicts = True
            yield Plan(layout, replace(base.pipeline, predictor=predictor))
    channels, row = layout.geometry[:2]
    for lag in (lag for lag in (row, channels) if 0 < lag < min(len(elements), MAX_LAG)):
        later, earlier = elements[lag:][::spacing], elements[:-lag][::spacing]
        steps = np.sort(later - earlier)
        # A plain difference keeps what weights would blur: repeats, few step sizes, low zeros.
        few = distinct(steps) < distinct(some) / 8 or np.count_nonzero(steps) < len(steps) / 2
        if few or (predicts and not np.bitwise_or.reduce(some) & 1):
            copying = Predictor(False, np.array([lag]), np.empty((1, 0), np.int64))
            yield Plan(layout, replace(bases[-1].pipeline, predictor=copying))


def own_bits(pipeline: Pipeline) -> float:
    """About what the transforms add to part one."""
    bits = 0.0
    if pipeline.palette:
        bits += np.log2(np.diff(pipeline.palette.colours).astype(float)).sum() + pipeline.width
        bits += 2 * len(pipeline.palette.colours)
    if pipeline.predictor:
        bits += 12 * len(pipeline.predictor.lags) + 15 * pipeline.predictor.weights.size
    return bits


def trial(plan: Plan, source: Source, scale: float, sampled_bits: int) -> float:
    """The estimated length of data `scale` times as long as `source`."""
    size = max(sampled_bits // source.width, _FEWEST_ELEMENTS)
    bits = survey(source, plan.layout.geometry, size, hasty=True).bits * scale + own_bits(
        plan.pipeline
    )
    # A byte's shift makes either byte order look much like the other; most data is little-endian.
    return bits * (_BIG_ENDIAN if plan.layout.width > 8 and not plan.layout.little_endian else 1)


def best_plan(data: ConstU8, layouts: list[Layout], effort: Effort) -> Plan:
    excerpt, scale = _excerpt(data, layouts)
    plans = [plan for layout in layouts for plan in _plans(layout, excerpt, effort)]
    if len(plans) > 1:
        entrants = [(plan, made[0]) for plan in plans if (made := plan.source(excerpt))]
        for sampled_bits in (effort.trial_bits // 4, effort.trial_bits * 2):
            lengths = [trial(plan, source, scale, sampled_bits) for plan, source in entrants]
            ranks = sorted(range(len(lengths)), key=lengths.__getitem__)[:_FINALISTS]
            near = _IN_THE_RUNNING * min(lengths)
            entrants = [entrants[rank] for rank in ranks if lengths[rank] <= near]
            if len(entrants) == 1 or 8 * len(excerpt) <= sampled_bits:
                break
        plans = [entrants[0][0]]
    return _refitted(plans[0], data, scale, effort)


def _refitted(plan: Plan, data: ConstU8, scale: float, effort: Effort) -> Plan:
    """With its transforms fitted to all the data."""
    layout, pipeline = plan
    if pipeline.palette and scale > 1:
        pipeline = replace(pipeline, palette=Palette.of(pipeline.elements(plan.aligned(data))))
    if pipeline.predictor and pipeline.predictor.weights.size and len(data) > (1 << 13):
        points = min(effort.trial_bits // 8, len(data) // 32)
        predictor = _predictors(Plan(layout, pipeline), data, points, effort)
        pipeline = replace(pipeline, predictor=predictor or pipeline.predictor)
    return Plan(layout, pipeline)
