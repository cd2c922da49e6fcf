"""The objects that callers pass as bytes: checked, and safe from changes."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twopart.errors import InputError


def offers_array(data: Any) -> bool:
    return hasattr(data, "__array__") or hasattr(data, "__dlpack__")


def refuse_masked(data: Any) -> None:
    if hasattr(data, "mask") and isinstance(data, np.ma.MaskedArray):
        raise InputError("a masked array would lose its mask; pass .data and .mask separately")


def buffer_of(data: Any, expected: str = "bytes") -> memoryview:
    """A view of `data`. Refuses what its bytes alone would not preserve: masks and objects."""
    refuse_masked(data)
    try:
        view = memoryview(data)
    except (TypeError, ValueError):
        raise InputError(f"expected {expected}, not {type(data).__name__}") from None
    # In a buffer's format, O is a pointer to an object, and field names stand between colons.
    if "O" in view.format and "O" in re.sub(":[^:]*:", "", view.format):
        raise InputError("the buffer holds Python objects, not values of a fixed size")
    return view


def as_bytes(data: Any, expected: str = "bytes") -> NDArray[np.uint8]:
    view = buffer_of(data, expected)
    return np.frombuffer(view if view.c_contiguous and view.nbytes else view.tobytes(), np.uint8)


def snapshot(data: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The same bytes, where no other thread or process can change them.

    The encoder reads its input several times, and sizes buffers from what it saw before. Only
    `bytes` cannot change: a read-only array or memory map may be written through another view.
    """
    owner: Any = data
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    # An array that numpy has unpickled writes into its `bytes`, and shows that by being writable.
    return data if type(owner) is bytes and not data.flags.writeable else data.copy()
