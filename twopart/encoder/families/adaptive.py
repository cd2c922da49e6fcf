"""The adaptive model, which is the smallest on most texts, and by far the slowest."""

from twopart.encoder.families import sort
from twopart.encoder.families.family import Family, Field
from twopart.encoder.fit.adaptive import NS_A_BIT, fit_adaptive
from twopart.encoder.layout import Layout
from twopart.encoder.plan import Candidate

ADAPTIVE = Candidate(Layout(), fit_adaptive)
_STEPS_A_BYTE = 7
"""The bits of a character of plain text."""
_MOST_GAIN = 0.3
"""The share that it saves over the best other model on a log or a table."""
_GAIN_A_REPEAT = 3
"""Times the share that repeats promise: the most that it saves where those are few."""


def _promise(field: Field) -> float:
    size, gain = len(field.span), min(_GAIN_A_REPEAT * sort.promise(field), _MOST_GAIN)
    surcharge = field.sample.effort.time_price(1.0, size) * _STEPS_A_BYTE * NS_A_BIT * size
    return 1 - (1 - gain) * (1 + surcharge)


FAMILY = Family(_promise, lambda field: [ADAPTIVE], sees_repeats=True, learns=True)
