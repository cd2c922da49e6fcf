"""A short text gets the adaptive model with no search, which would take longer than coding it."""

import numpy as np

from twopart.encoder.fit.adaptive import fit_adaptive
from twopart.encoder.layout import Layout
from twopart.encoder.plan import Candidate, Code
from twopart.encoder.price import Effort
from twopart.encoder.span import Span
from twopart.encoder.trials import on_whole
from twopart.jit.kernel import ConstU8

_SHORT_BYTES = 1 << 16
"""Up to this size no other model is near it on words. A longer text is offered it by price."""
_LEAST_BLANKS = 0.03
"""The least share of white space in a text of words. Base64 in lines has less than half of it."""
_FEW_SYMBOLS = 20
"""With no more distinct bytes, as in DNA or a drawing, trees or a palette may do better."""
_LEAST_BITS = 1.0
"""A byte. Below it a text may be mostly long copies, which matches code for next to nothing."""
_BLANKS, _DIGITS = list(b" \t\n\r\f"), list(b"0123456789")


def _has_words(data: ConstU8) -> bool:
    """Whether it is text, and not a table of numbers or a string of a few symbols."""
    counts = np.bincount(data, minlength=256)
    return bool(
        counts[:32].sum() == counts[_BLANKS[1:]].sum()
        and counts[_BLANKS].sum() > _LEAST_BLANKS * len(data)
        and 2 * counts[_DIGITS].sum() < len(data)
        and np.count_nonzero(counts) > _FEW_SYMBOLS
    )


def short_text_code(span: Span, effort: Effort) -> Code | None:
    """None unless no other model need be tried."""
    is_short = 0 < span.origin + len(span) <= _SHORT_BYTES and len(span) > 0
    if effort.tries_all or not is_short or span.hints or not _has_words(span.data):
        return None
    (entry,) = on_whole([Candidate(Layout(), fit_adaptive)], span, effort)
    return entry.fit.finish() if entry.fit.cost.bits > _LEAST_BITS * len(span) else None
