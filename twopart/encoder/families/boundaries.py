"""The boundary model, for labels."""

from twopart.encoder.families.family import Family, Field, on_elements
from twopart.encoder.layout import Geometry, Layout
from twopart.encoder.plan import Candidate, model_fit


def _candidates(field: Field) -> list[Candidate]:
    if not (layout := field.span.label_layout):
        return []
    from twopart.encoder.fit.boundaries import fit_boundaries

    def outlines(layout: Layout) -> Candidate:
        # An excerpt's windows would cut every contour.
        return on_elements(field.span, layout, (), fit_boundaries)._replace(needs_whole=True)

    found = [outlines(layout)]
    if any(getattr(model_fit(entry.fit), "unexplained", 0) for entry in field.sample.ranked(found)):
        # As for trees, a lag that many repeats share may be a better row than the one declared.
        row, rest = divmod(field.span.repeats.common_distance(1), layout.element.size)
        if 1 < row < layout.geometry.row and not rest:
            found.append(outlines(layout._replace(geometry=Geometry(row=row))))
    return found


FAMILY = Family(lambda field: field.unexplained, _candidates)
