"""Bit trees, on any layout."""

from twopart.encoder.constants import FEWEST_ROWS, LAG_REACH
from twopart.encoder.detect.lags import MOST_COLOURS
from twopart.encoder.families.family import Family, Field, on_elements
from twopart.encoder.layout import Geometry, Layout
from twopart.encoder.plan import Candidate, Steps
from twopart.stream import BIT

_NEAR = 1.1
"""A layout that costs up to this many times the best is tried with transforms too."""


def on_bytes() -> Candidate:
    from twopart.encoder.fit.context.model import fit_context

    return Candidate(Layout(), fit_context)


def _at_a_distance(field: Field, best: Candidate) -> list[Candidate]:
    """Contexts at a lag that many repeats share, if it is too long for the layouts to show."""
    from twopart.encoder.fit.context.model import fit_context

    span, layout, width = field.span, best.layout, best.layout.element.width
    distance = span.repeats.common_distance(len(span) // FEWEST_ROWS)
    if span.ARE_RECORDS or not (
        distance := distance or span.repeats.common_distance(8 * LAG_REACH)
    ):
        return []
    found = [on_elements(span, Layout(BIT, Geometry(row=8 * distance)), (), fit_context)]
    if not 8 * distance % width:
        geometry = layout.geometry._replace(lags=(8 * distance // width, *layout.geometry.lags))
        found.append(best._replace(layout=layout._replace(geometry=geometry)))
    return [candidate._replace(needs_whole=True) for candidate in found]


def _candidates(field: Field) -> list[Candidate]:
    """Each layout as it is. The likeliest are then tried with indices and with differences."""
    from twopart.encoder.fit.context.model import fit_context, fit_markov
    from twopart.encoder.fit.difference import fit_difference, fit_row_difference
    from twopart.encoder.fit.lattice.transform import fit_lattice
    from twopart.encoder.fit.palette import fit_palette

    span = field.span
    # A tree sees so few channels that a declared axis of more is better taken as a row.
    layouts = [
        each for each in span.layouts if not each.kind or each.geometry.channels <= 2 * MOST_COLOURS
    ]
    ranked = field.sample.ranked(
        on_elements(span, layout, (), fit_context) for layout in layouts or span.layouts
    )
    found = [entry.candidate for entry in ranked] or [on_bytes()]
    likeliest = [
        entry.candidate.layout for entry in ranked if entry.price < _NEAR * ranked[0].price
    ]
    likeliest += [
        entry.candidate.layout for entry in field.ranked[:1] if entry.candidate.layout in layouts
    ]
    likeliest += sorted(layouts, key=lambda layout: -layout.element.width)[:1]
    every_indices: list[Steps] = [(), (fit_palette,), (fit_lattice,)]
    for layout in dict.fromkeys(likeliest):
        for indices in every_indices:
            for differences in ((), (fit_difference,), (fit_row_difference,)):
                found.append(on_elements(span, layout, indices, *differences, fit_context))
        if layout.element.width == 1:
            found.append(on_elements(span, layout._replace(geometry=Geometry()), (), fit_markov))
    best = field.sample.ranked(found)[0].candidate
    return found + _at_a_distance(field, best)


FAMILY = Family(lambda field: field.unexplained, _candidates)
