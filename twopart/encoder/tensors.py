"""Finds the runs of a checkpoint's tensors that are noise, which need no search.

A search takes many times as long as the float model takes to code a frame, and on a network's
weights finds nothing better.
"""

import math
from typing import NamedTuple

from twopart.encoder import constants
from twopart.encoder.detect.tensors import structure
from twopart.encoder.families import floats, plain, sort
from twopart.encoder.hints.hint import Hint
from twopart.encoder.layout import Layout
from twopart.encoder.plan import Candidate
from twopart.encoder.price import MATERIAL
from twopart.encoder.span import Span

_PARTS = 512
"""The most parts of a frame, within the limit on segments."""
_GAPS = 6
"""The most of them that are searched."""


class Part(NamedTuple):
    """Of a frame. It is coded as if it were the whole."""

    span: Span
    candidate: Candidate | None = None
    """The only one to try; None if it needs a search."""


class _Tensor(NamedTuple):
    """As much of one as is in the frame."""

    first: int
    stop: int
    layout: Layout
    structure: float

    @property
    def size(self) -> int:
        return self.stop - self.first


def _tensor(frame: Span, hint: Hint) -> _Tensor:
    assert hint.element
    first, stop = max(hint.first - frame.start, 0), min(hint.stop - frame.start, len(frame))
    size = hint.element.size
    layout = Layout(hint.element, first=hint.first % size)
    data = frame.data[first + layout.head(frame.start + first) : stop]
    values = data[: len(data) // size * size].view(f"u{size}")
    found = structure(values, max(hint.strides[:1], default=2))
    return _Tensor(first, stop, layout, found)


def _noise(frame: Span) -> list[_Tensor]:
    """The float tensors to treat as noise: those whose structure would not repay a search."""
    tensors = [
        _tensor(frame, hint)
        for hint in frame.frame_hints
        if hint.is_tensor and hint.kind == "f" and hint.element and hint.element.little_endian
    ]
    material = MATERIAL * len(frame)
    if not tensors or frame.has_copies:
        return []
    gains = [own.size * own.structure * (own.structure > constants.STRUCTURE) for own in tensors]
    # Many small ones count together, as one search may serve them all.
    least = material if sum(gains) < constants.GROWTH**2 * material else 0
    return [own for own, gain in zip(tensors, gains, strict=True) if gain <= least]


def _has_small_gap(run: _Tensor, later: _Tensor) -> bool:
    return later.first - run.stop < max(constants.BLOCK_BYTES, constants.SLIGHT * later.size)


def _runs(frame: Span) -> list[_Tensor]:
    """A run goes on over a few other bytes, which cost less as floats than as a segment."""
    runs: list[_Tensor] = []
    for own in sorted(_noise(frame)):
        gap = own.first - runs[-1].stop if runs else 0
        if runs and runs[-1].layout == own.layout and _has_small_gap(runs[-1], own):
            runs[-1] = runs[-1]._replace(stop=max(runs[-1].stop, own.stop))
        elif runs[1:] and runs[-2].layout == own.layout and _has_small_gap(runs[-2], own):
            runs[-2:] = [runs[-2]._replace(stop=max(runs[-1].stop, own.stop))]
        elif gap >= 0:
            runs.append(own)
    return runs


def _span(frame: Span, first: int, stop: int) -> Span:
    start, end = frame.start + first, frame.start + stop
    known = [hint for hint in frame.frame_hints if start < hint.stop and hint.start < end]
    return Span.of(frame.data[first:stop], start, known)


def _between(frame: Span, first: int, stop: int) -> list[Part]:
    """The parts of a gap between runs. A short header that opens it is block-sorted unsearched."""
    hinted = min((hint.start for hint in _span(frame, first, stop).frame_hints), default=math.inf)
    middle = int(min(max(hinted - frame.start, first), stop))
    if middle - first > constants.SLIGHT * len(frame):
        middle = first
    rest = plain.STORED if stop - middle < constants.BLOCK_BYTES // 8 else None
    pieces = (first, middle, sort.candidate()), (middle, stop, rest)
    return [Part(_span(frame, a, b), known) for a, b, known in pieces if a < b]


def parts_of(frame: Span) -> list[Part]:
    """The runs, and what lies between them."""
    if frame.start + len(frame) < constants.SHORTEST_RUN or not any(
        hint.is_tensor for hint in frame.frame_hints
    ):
        return [Part(frame)]
    done, parts = 0, list[Part]()
    for run in _runs(frame):
        if run.size >= constants.BLOCK_BYTES:
            span = _span(frame, run.first, run.stop)
            parts += (
                *_between(frame, done, run.first),
                Part(span, floats.candidate(span, run.layout)),
            )
            done = run.stop
    parts += _between(frame, done, len(frame)) if parts else []
    searches = sum(own.candidate is None for own in parts)
    most = min(2 * len(frame) // constants.SHORTEST_RUN + 2, _PARTS)
    return parts if 0 < len(parts) <= most and searches <= _GAPS else [Part(frame)]
