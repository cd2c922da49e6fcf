"""Whatever a caller passes as data, as packed bits."""

import array as standard_array
import warnings
from typing import Any, NamedTuple

import numpy as np
from bitarray import bitarray

from twopart.buffers import as_bytes, offers_array
from twopart.container.header import Content, Form
from twopart.jit.kernel import U8, ConstU8


class Packed(NamedTuple):
    data: ConstU8
    """May be the caller's own memory: code only a `snapshot` of it."""
    n_bits: int
    content: Content


_AS_THEY_ARE = (bytes, bytearray, memoryview, standard_array.array, np.generic)


def as_numpy(data: Any) -> Any:
    """`data` as a plain numpy array if it offers one. Anything else is left as it is."""
    if type(data) is np.ndarray or isinstance(data, _AS_THEY_ARE) or not offers_array(data):
        return data
    from twopart.api.foreign.conversion import converted

    return converted(data)


def array_bytes(array: np.ndarray[Any, Any]) -> U8:
    """Its bytes in C order: a view, if they lie in that order."""
    if not array.nbytes:
        return np.empty(0, np.uint8)
    # As opaque items, padding between fields is copied too, rather than left as stale memory.
    return np.ascontiguousarray(array.view(f"V{array.itemsize}")).reshape(-1).view(np.uint8)


def array_bits(array: np.ndarray[Any, Any]) -> ConstU8:
    """Its elements in C order: a bit for each bool, else their bytes."""
    if np.lib.format.drop_metadata(array.dtype) is not array.dtype:
        warnings.warn("the metadata of this array's dtype is not stored", stacklevel=4)
    return np.packbits(array) if array.dtype.kind == "b" else array_bytes(array)


def packed(data: Any) -> Packed:
    if isinstance(data, bitarray):
        form = Form.BITS if data.endian == "big" else Form.LITTLE_BITS
        plain = data if form == Form.BITS and not data.padbits else bitarray(data, "big").tobytes()
        return Packed(as_bytes(plain), len(data), Content(form))
    if isinstance(data := as_numpy(data), np.ndarray | np.generic):
        array = np.asarray(data)
        content = Content.of_array(array.dtype, array.shape)
        return Packed(array_bits(array), content.n_bits or 0, content)
    octets = as_bytes(data, "bytes, a bitarray or an array")
    return Packed(octets, 8 * len(octets), Content())
