"""A small sample of bytes that keeps their neighbours."""

import numpy as np
from numpy.typing import NDArray

from twopart.jit.kernel import ConstU8

_STRIPS, _STRIP_BYTES = 32, 1024


def strips_of(data: ConstU8) -> NDArray[np.uint8]:
    """Evenly spaced strips, a row each. Starts are multiples of 24, to keep elements aligned."""
    size = min(_STRIP_BYTES, len(data))
    count = min(_STRIPS, len(data) // max(size, 1))
    spacing = len(data) // max(count, 1) // 24 * 24
    return np.ndarray((count, size), np.uint8, data, strides=(spacing, 1)).copy()
