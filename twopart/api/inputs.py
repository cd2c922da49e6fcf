"""Whatever a caller passes as data, as packed bits."""

from typing import Any, NamedTuple

import numpy as np
from bitarray import bitarray

from twopart.errors import InputError
from twopart.format.content import Content, Form
from twopart.jit.kernel import ConstU8
from twopart.models.hint import Hint


class Packed(NamedTuple):
    data: ConstU8
    n_bits: int
    content: Content
    hint: Hint | None = None


def as_bytes(data: Any) -> ConstU8:
    try:
        view = memoryview(data)
    except (TypeError, ValueError):
        raise InputError(f"expected bytes, not {type(data).__name__}") from None
    return np.frombuffer(view if view.c_contiguous and view.nbytes else view.tobytes(), np.uint8)


def array_bits(array: np.ndarray[Any, Any]) -> ConstU8:
    """Its elements in C order: a bit for each bool, else their bytes."""
    if array.dtype.kind == "b":
        return np.packbits(array)
    if not array.nbytes:
        return np.empty(0, np.uint8)
    # As opaque items, padding between fields is copied too, rather than left as stale memory.
    return np.ascontiguousarray(array.view(f"V{array.itemsize}")).reshape(-1).view(np.uint8)


def packed(data: Any) -> Packed:
    if isinstance(data, bitarray):
        form = Form.BITS if data.endian == "big" else Form.LITTLE_BITS
        plain = data if form == Form.BITS and not data.padbits else bitarray(data, "big").tobytes()
        return Packed(as_bytes(plain), len(data), Content(form), Hint(1, False))
    if isinstance(data, np.ndarray | np.generic):
        if hasattr(data, "mask") and isinstance(data, np.ma.MaskedArray):
            raise InputError("a masked array would lose its mask; pass .data and .mask separately")
        array = np.asarray(data)
        content = Content.of_array(array.dtype, array.shape)
        hint = Hint.of_array(array.dtype, array.shape)
        return Packed(array_bits(array), content.n_bits or 0, content, hint)
    try:
        octets = as_bytes(data)
    except InputError:
        name = type(data).__name__
        raise InputError(f"expected bytes, a bitarray or a numpy array, not {name}") from None
    return Packed(octets, 8 * len(octets), Content())
