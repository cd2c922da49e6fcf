"""Working memory for vectors."""

import threading
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_LINE = 64
_local = threading.local()


def aligned(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line. A vector stored across two is slow to load back."""
    size = count * np.dtype(dtype).itemsize
    room = np.zeros(size + _LINE, np.uint8)
    start = -room.ctypes.data % _LINE
    return room[start : start + size].view(dtype)


def own_words(count: int) -> NDArray[np.uint64]:
    """Aligned words that are this thread's until it asks again; cheaper than fresh ones."""
    words: NDArray[np.uint64] | None = getattr(_local, "words", None)
    if words is None or len(words) < count:
        words = _local.words = aligned(count, np.uint64)
    return words
