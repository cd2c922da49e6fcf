"""Checks on the objects that callers pass as bytes."""

import re
from typing import Any

import numpy as np

from twopart.errors import InputError


def refuse_masked(data: Any) -> None:
    if hasattr(data, "mask") and isinstance(data, np.ma.MaskedArray):
        raise InputError("a masked array would lose its mask; pass .data and .mask separately")


def buffer_of(data: Any, expected: str = "bytes") -> memoryview:
    """A view of `data`, if its bytes are all there is to it."""
    refuse_masked(data)
    try:
        view = memoryview(data)
    except (TypeError, ValueError):
        raise InputError(f"expected {expected}, not {type(data).__name__}") from None
    # In a buffer's format, O is a pointer to an object, and field names stand between colons.
    if "O" in view.format and "O" in re.sub(":[^:]*:", "", view.format):
        raise InputError("the buffer holds Python objects, not values of a fixed size")
    return view
