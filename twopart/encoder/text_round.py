"""Whether the adaptive model is tried on a span, and whether it is sure to suit it best."""

import numpy as np

from twopart.encoder import constants
from twopart.encoder.fit.adaptive import fit_adaptive
from twopart.encoder.layout import Layout
from twopart.encoder.plan import Candidate
from twopart.encoder.price import Effort
from twopart.encoder.ranking import Priced, on_whole
from twopart.encoder.span import Span
from twopart.jit.kernel import ConstU8

_ADAPTIVE = Candidate(Layout(), fit_adaptive)
_BLANKS, _DIGITS = list(b" \t\n\r\f"), list(b"0123456789")


def _has_words(data: ConstU8) -> bool:
    """Whether it is text, and not a table of numbers or a string of a few symbols."""
    counts = np.bincount(data, minlength=256)
    return bool(
        counts[:32].sum() == counts[_BLANKS[1:]].sum()
        and counts[_BLANKS].sum() > constants.BLANKS * len(data)
        and 2 * counts[_DIGITS].sum() < len(data)
        and np.count_nonzero(counts) > constants.FEW_SYMBOLS
    )


def _is_short(span: Span, effort: Effort) -> bool:
    """The model is slow, so a short span is not enough: its frame must end early in the file."""
    return span.origin + len(span.frame) <= constants.ADAPTIVE_BYTES * effort.budget


def adaptive(span: Span, effort: Effort) -> list[Priced]:
    """The adaptive model, if the span is short enough. A span remembers the result."""
    if (key := (adaptive, effort)) not in span.rounds:
        span.rounds[key] = on_whole([_ADAPTIVE] * _is_short(span, effort), span, effort)
    found: list[Priced] = span.rounds[key]
    return found


def is_short_text(span: Span, effort: Effort) -> bool:
    """Whether no other model need be tried. What repeats over and over is better left to LZ."""
    return (
        effort.budget <= constants.ONE_LOOK
        and _is_short(span, effort)
        and not span.hints
        and _has_words(span.data)
        and adaptive(span, effort)[0].fit.cost.bits > constants.LEAST_TEXT_BITS * len(span)
    )
