"""The float model, for floats that are noise."""

from twopart.encoder import constants
from twopart.encoder.detect.tensors import structure
from twopart.encoder.families.family import Family, Field, on_elements
from twopart.encoder.layout import Geometry, Layout
from twopart.encoder.plan import Candidate
from twopart.encoder.span import Span

_LEAST_KEPT = 0.38
"""Noise keeps more than this share of its bits, even as float16 held in float32."""


def candidate(span: Span, layout: Layout) -> Candidate:
    from twopart.encoder.fit.floats.model import fit_floats

    return on_elements(span, layout._replace(geometry=Geometry()), (), fit_floats)


def _promise(field: Field) -> float:
    size = len(field.span)
    return float(
        size >= constants.SHORTEST_RUN and field.leader.fit.cost.bits > _LEAST_KEPT * 8 * size
    )


def _candidates(field: Field) -> list[Candidate]:
    span = field.span
    layouts = *(entry.candidate.layout for entry in field.ranked[:1]), *span.declared
    layout = next((each for each in layouts if each.element.width in (16, 32, 64)), None)
    if not (layout and layout.kind in ("f", "") and layout.element.little_endian):
        return []
    data = span.data[layout.head(span.start) :]
    values = data[: len(data) // 8 * 8].view(f"u{layout.element.size}")
    is_noise = structure(values, max(layout.geometry.row, 2)) < constants.STRUCTURE
    return [candidate(span, layout)] if is_noise else []


FAMILY = Family(_promise, _candidates)
