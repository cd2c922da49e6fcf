"""Fits one hypothesis to many records."""

import numpy as np

from twopart.jit.kernel import ConstU8
from twopart.models.batch import Batch
from twopart.models.hint import Hint
from twopart.models.search.effort import Effort
from twopart.models.search.final import Fit, finish
from twopart.models.search.growth import Source
from twopart.models.search.offsets import survey
from twopart.models.search.plans import best_plan
from twopart.models.search.structure import Layout, Structure

_PLACED = 4096
"""In records of up to this many elements, trees may ask where in its record an element is."""
_SMALL_BITS = 1 << 13
"""Records this small are coded by the million, so a bit gets one look-up in one table."""


def _within_records(layout: Layout, size: int) -> Layout:
    """A record knows nothing of the one before it."""
    count, geometry = 8 * size // layout.width, layout.geometry
    lags = tuple(lag for lag in (geometry.row, *geometry.lags) if 0 < lag < count) or (0,)
    channels = 1 if count % geometry.channels else geometry.channels
    return layout._replace(
        geometry=geometry._replace(channels=channels, row=lags[0], lags=lags[1:], period=channels)
    )


def fit_records(records: list[ConstU8], hint: Hint | None, effort: Effort) -> Fit:
    """Records of several lengths are fitted as if they were one."""
    sizes, joined = set(map(len, records)), np.concatenate(records)
    number = len(records) if len(sizes) == 1 else 1
    layouts = [
        _within_records(layout, max(sizes))
        for layout in Structure(joined).layouts(hint, 0)
        if not layout.head and not any(8 * size % layout.width for size in sizes)
    ]
    # Part one is sent once, so plans are compared on enough data for large trees to show.
    plan = best_plan(joined, layouts, effort._replace(trial_bits=16 * effort.trial_bits))
    size, geometry = len(joined) // number, plan.layout.geometry
    count = 8 * size // plan.layout.width
    if number > 1 and count <= _PLACED:
        geometry = geometry._replace(period=count)
    batch = Batch(plan.pipeline, size, number, plan.pipeline.coded_bits(size) + 64)
    words = batch.forward(joined.reshape(number, size))
    assert words is not None, "a palette holds every value that it was fitted to"
    source = Source(words, batch.strings, plan.pipeline.coded_width)
    growth = survey(source, geometry, 4 * effort.survey_size(source.width), effort.rounds)
    if batch.strings.n_bits <= _SMALL_BITS:
        effort = effort._replace(offsets=effort.record_offsets, flat_price=4 * effort.flat_price)
    return finish(plan, growth, effort)
