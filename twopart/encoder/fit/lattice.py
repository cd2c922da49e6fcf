"""Finds the greatest step that the differences between elements share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from twopart.encoder import constants
from twopart.encoder.plan import Step, Trial, applied
from twopart.stream import Stream
from twopart.transforms.lattice import MOST_EXCEPTIONS, Exceptions, Lattice

_GLANCE = 32
"""Elements. So many share a step by chance almost never, unless they are equal."""


def _step(values: NDArray[Any]) -> int:
    """0 if they are all equal."""
    above = values - values.min()  # This may wrap, and is right when read as unsigned.
    return int(np.gcd.reduce(above.view(f"u{values.itemsize}")))


def _lattice(stream: Stream, signed: bool) -> Lattice | None:
    values = stream.numbers(signed).ravel()
    # The ends may be a header, or the edge of other data.
    margin = len(values) // (2 * MOST_EXCEPTIONS)
    inner = values[margin : len(values) - margin]
    if _step(inner[:: len(inner) // _GLANCE + 1]) == 1:
        return None
    step = _step(inner)
    if not 1 < step < 1 << (stream.element.width - signed):
        return None
    regular = values[values - values // step * step == inner[0] % step]
    least, most = int(regular.min()), int(regular.max())
    bits = max(most // step, ~(least // step)).bit_length() + signed
    return Lattice(signed, max(8, 1 << (bits - 1).bit_length()), step, least % step)


def fit_lattice(stream: Stream, trial: Trial) -> Step | None:
    """None unless there is a step. Of the two readings, it takes the greater step or narrower k."""
    if stream.element.width < 16 or not stream.length:
        return None
    found = [own for signed in (True, False) if (own := _lattice(stream, signed))]
    if not found:
        return None
    best = min(found, key=lambda own: (-own.step, own.width))
    side = Exceptions() if stream.records == 1 else None
    return applied(best, constants.NS_A_LOOK_UP, stream, trial, lambda *_: side)
