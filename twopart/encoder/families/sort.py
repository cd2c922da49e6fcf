"""A block sort, and then bit trees."""

from twopart.encoder.families.family import Family, Field
from twopart.encoder.layout import Layout
from twopart.encoder.plan import Candidate, chain

_LEAST_REPEATED = 0.015
"""Repeats must promise more than this share, to make up for the layout that a sort ignores."""
_LOST_ROWS = 0.08
"""Or this share, if the layout has rows that a model already makes good use of."""


def candidate() -> Candidate:
    from twopart.encoder.fit.block_sort import fit_block_sort
    from twopart.encoder.fit.context.model import fit_context

    return Candidate(Layout(), chain(fit_block_sort, fit_context))


def promise(field: Field) -> float:
    if field.span.looks_independent:
        return 0.0
    has_good_rows = field.local.candidate.layout.geometry.row and not field.unexplained
    return field.repeated() - (_LOST_ROWS if has_good_rows else _LEAST_REPEATED)


FAMILY = Family(promise, lambda field: [candidate()], sees_repeats=True)
