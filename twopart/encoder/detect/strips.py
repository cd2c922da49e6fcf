"""A small sample of bytes that keeps their neighbours."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from twopart.jit.kernel import F64, ConstU8

_STRIPS, _STRIP_BYTES = 32, 1024


def strips_of(data: ConstU8) -> NDArray[np.uint8]:
    """Evenly spaced strips, a row each. Starts are multiples of 24, to keep elements aligned."""
    size = min(_STRIP_BYTES, len(data))
    count = min(_STRIPS, len(data) // max(size, 1))
    spacing = len(data) // max(count, 1) // 24 * 24
    return np.ndarray((count, size), np.uint8, data, strides=(spacing, 1)).copy()


@lru_cache(maxsize=64)
def jittered(count: int) -> F64:
    """A point in each of `count` equal parts of 0 to 1, placed so as to fall in with no period."""
    return (np.arange(count) + np.arange(1, count + 1) * 0.618 % 1) / count
