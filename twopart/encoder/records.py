"""Fits one pipeline to many records, by the same search as for a segment."""

from collections.abc import Sequence

import numpy as np

from twopart.container.header import Content
from twopart.container.pipeline import Pipeline
from twopart.encoder import constants, hints
from twopart.encoder.families import FOR_RECORDS
from twopart.encoder.layout import Layout
from twopart.encoder.price import Effort
from twopart.encoder.select import select
from twopart.encoder.span import EXCERPT_BYTES, Span
from twopart.immutable import cached, immutable
from twopart.jit.kernel import ConstU8
from twopart.stream import Stream

_PLACED_ELEMENTS = 4096
"""Records up to this long are offered each element's place. More places cannot be learned."""


@immutable
class _Records(Span):
    """Records of `size` bytes, end to end."""

    size: int
    ARE_RECORDS = True

    @cached
    def stream(self) -> Stream:
        return Stream.of_bytes(self.data.reshape(-1, self.size))

    def excerpt(self, budget: int, layouts: Sequence[Layout]) -> Stream:
        step = len(self) // (EXCERPT_BYTES * budget)
        rows = self.stream.data[:: max(step, 1)]
        if step < 2 or len(rows) < 2:
            return self.stream
        found: Stream = self.remembered.setdefault(step, Stream.of_bytes(rows.copy()))
        return found


def _within_records(layout: Layout, size: int, alike: bool) -> Layout:
    """A record cannot see the one before. If all are `alike` in length, place is a context."""
    count, geometry = 8 * size // layout.element.width, layout.geometry
    row, *lags = [lag for lag in (geometry.row, *geometry.lags) if 0 < lag < count] or [0]
    channels = 1 if count % geometry.channels else geometry.channels
    period = count if alike and count <= _PLACED_ELEMENTS else channels
    geometry = geometry._replace(channels=channels, row=row, lags=tuple(lags), period=period)
    return layout._replace(geometry=geometry, first=0)


def _is_aligned(layout: Layout, sizes: set[int]) -> bool:
    """A record has no loose bytes."""
    return not any(own % layout.element.size for own in (layout.first, *sizes))


def fit_records(records: list[ConstU8], content: Content, level: int) -> Pipeline:
    """Records of several lengths are fitted as if they were one."""
    sizes, joined = set(map(len, records)), np.concatenate(records)
    alike = len(sizes) == 1 and len(records) > 1
    known = [hint._replace(stop=len(joined)) for hint in hints.of_content(content)]
    size = max(sizes) if alike else len(joined)
    span = _Records(joined, 0, 0, len(joined), known, size)
    vars(span)["declared"] = []
    if (layout := span.label_layout) and not _is_aligned(layout, sizes):
        vars(span)["label_layout"] = None
    vars(span)["layouts"] = [
        _within_records(layout, max(sizes), alike)
        for layout in span.layouts
        if _is_aligned(layout, sizes)
    ]
    # Part one is sent once, so candidates are compared on enough data for large trees to show.
    effort = Effort.of(level)
    effort = effort._replace(budget=constants.GROWTH * effort.budget)
    return select(span, effort, FOR_RECORDS)[1].pipeline
