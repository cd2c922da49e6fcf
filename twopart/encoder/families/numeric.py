"""The numeric model: on the layouts that a hint declares, and on those that the data shows."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

from twopart.encoder.constants import SLIGHT
from twopart.encoder.families.family import Family, Field, on_elements
from twopart.encoder.layout import Geometry, Layout
from twopart.encoder.plan import Candidate, Plan, Steps, Then, steps_of
from twopart.encoder.trials import Priced

_MANY_CHANNELS = 8
_TRUST = 0.88
"""The most that other elements may cost on a sample, over those that a hint declares."""


@cache
def _in_fixed_point() -> Plan:
    from twopart.encoder.fit.fixed_point import fit_fixed_point, fit_rest
    from twopart.encoder.fit.numeric.model import fit_numeric

    return Then(fit_fixed_point, (fit_numeric, fit_rest))


def _are_floats(fit: Any) -> bool:
    """Whether a lattice hands on narrow floats, which may in turn be decimals."""
    lattice: Any = steps_of(fit)[-1].transform
    return bool(lattice.kind.name == "NARROW")


def _worth_their_channels(ranked: list[Priced]) -> list[Priced]:
    """Each channel needs a fit of its own, so a layout of many must lead by more than chance."""

    def has_few(entry: Priced) -> bool:
        return entry.candidate.layout.geometry.channels <= _MANY_CHANNELS

    bound = (1 - SLIGHT) * next((entry.price for entry in ranked if has_few(entry)), math.inf)
    return [entry for entry in ranked if has_few(entry) or entry.price < bound]


def _candidates(
    field: Field, layouts: Sequence[Layout], is_declared: bool = False
) -> list[Candidate]:
    """Each layout as it is. The best, and the widest, are then tried on a grid or a palette."""
    if not (layouts := [layout for layout in layouts if layout.element.width >= 8]):
        return []
    from twopart.encoder.fit.lattice.transform import fit_lattice
    from twopart.encoder.fit.numeric.model import fit_numeric
    from twopart.encoder.fit.palette import fit_sparse_palette

    def numbers(layout: Layout, indices: Steps = (), model: Plan = fit_numeric) -> Candidate:
        return on_elements(field.span, layout, indices, model)

    ranked = field.sample.ranked(map(numbers, layouts))
    if is_declared:  # A rival is kept only if it is surely better.
        bound = _TRUST * min(
            (entry.price for entry in ranked if entry.candidate.layout.kind), default=math.inf
        )
        ranked = [entry for entry in ranked if entry.candidate.layout.kind or entry.price < bound]
    ranked = _worth_their_channels(ranked)
    as_they_are = [entry.candidate.layout for entry in ranked]
    widest = max(as_they_are, key=lambda layout: layout.element.width, default=None)
    for layout in dict.fromkeys((*as_they_are[:1], widest) if widest else ()):
        indices: Steps = ()
        while not indices or (len(indices) < 2 and _are_floats(ranked[-1].fit)):
            if not (on_grid := field.sample.ranked([numbers(layout, (*indices, fit_lattice))])):
                break
            ranked, indices = ranked + on_grid, on_grid[0].candidate.indices
        closer = (
            numbers(layout, (*indices, fit_sparse_palette)),
            numbers(layout, indices, _in_fixed_point()),
        )
        ranked += field.sample.ranked(closer)
    found = [entry.candidate for entry in sorted(ranked, key=lambda entry: entry.price)]
    for best in found[:1]:
        # A transform that suits the elements suits them in any arrangement.
        same = [
            layout
            for layout in as_they_are
            if layout.element == best.layout.element
            and layout.first % layout.element.size == best.layout.first % layout.element.size
            and layout.kind
        ]
        if best.layout.geometry.row not in field.span.declared_rows:
            # What looks like a row may be a signal's period, where a longer near past does better.
            channels, _, _, period = best.layout.geometry
            same.append(best.layout._replace(geometry=Geometry(channels, period=period)))
        found += [best._replace(layout=layout) for layout in same]
    return found


def _are_kin(entry: Priced, rival: Priced) -> bool:
    ours, theirs = entry.candidate.layout, rival.candidate.layout
    return ours.element == theirs.element and ours.geometry[:2] == theirs.geometry[:2]


def _as_declared(field: Field) -> list[Candidate]:
    span = field.span
    return _candidates(field, [*span.declared, *span.inherited], True) if span.declared else []


def _as_detected(field: Field) -> list[Candidate]:
    return _candidates(field, field.span.layouts)


DECLARED = Family(lambda field: field.unexplained, _as_declared, are_kin=_are_kin)
DETECTED = Family(lambda field: field.unexplained, _as_detected, are_kin=_are_kin)
