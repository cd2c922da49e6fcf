"""Working memory for vectors."""

import threading
import weakref
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

_LINE = 64
_MOST_KEPT = 20 << 20
_ROOMS_KEPT = 2
"""For each name. A loop asks for its next buffer while it still holds the last."""


class _Room(NamedTuple):
    memory: memoryview
    loan: "weakref.ref[NDArray[Any]]"
    """The array that was last lent. Every view of that array keeps it alive."""


class _Rooms(threading.local):
    def __init__(self) -> None:
        self.by_name: dict[str, list[_Room]] = {}


_rooms = _Rooms()


def aligned(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line. A vector stored across two is slow to load back."""
    size = count * np.dtype(dtype).itemsize
    room = np.zeros(size + _LINE, np.uint8)
    start = -room.ctypes.data % _LINE
    return room[start : start + size].view(dtype)


def borrowed(name: str, count: int, dtype: DTypeLike) -> NDArray[Any]:
    """An uninitialised buffer, which is the caller's for as long as it or a view of it lives.

    Fresh memory takes longer to fault in than to fill, so buffers up to _MOST_KEPT are lent again
    under the same `name`. A finaliser or a signal handler may call twopart in the middle of another
    call on the same thread, so a buffer that is still in use is never lent.
    """
    size = count * np.dtype(dtype).itemsize
    # The rooms are out of the table meanwhile, or such a call could choose the same one.
    rooms = _rooms.by_name.pop(name, [])
    memory = None
    for place, room in enumerate(rooms):
        if room.loan() is None:
            memory = rooms.pop(place).memory
            break
    if memory is None or len(memory) < size:
        memory = aligned(size, np.uint8).data
    loan: NDArray[Any] = np.frombuffer(memory, dtype, count)
    if size <= _MOST_KEPT:
        rooms.insert(0, _Room(memory, weakref.ref(loan)))
    _rooms.by_name[name] = rooms[:_ROOMS_KEPT]
    return loan
