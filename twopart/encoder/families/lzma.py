"""LZMA, for executables, databases and other mixtures of short repeats."""

from functools import partial

from twopart.encoder.families import sort
from twopart.encoder.families.family import Family, Field
from twopart.encoder.layout import Layout
from twopart.encoder.plan import Candidate
from twopart.encoder.span import Span


def candidate(span: Span) -> Candidate:
    from twopart.encoder.fit.lzma import fit_lzma, has_calls

    if (key := candidate) not in span.remembered:
        plan = partial(fit_lzma, has_calls(span.data))
        span.remembered[key] = Candidate(Layout(), plan)
    found: Candidate = span.remembered[key]
    return found


def _candidates(field: Field) -> list[Candidate]:
    return [candidate(field.span)]


FAMILY = Family(sort.promise, _candidates, sees_repeats=True, learns=True)
