"""What is known of the data's structure before looking at it."""

import io
import math
import re
from typing import Any, NamedTuple

import numpy as np

from twopart.jit.kernel import ConstU8

_NPY_HEADER_BYTES = 10_000
_NPY_HEADER = re.compile(
    rb"\x93NUMPY(\x01...|[\x02\x03].....)\{[\w '<>|:,()\[\]]*\} *\n", re.DOTALL
)
"""Only plain characters are let through: numpy's parser dies of a dtype like "<M8[s/0]"."""


class Hint(NamedTuple):
    width: int
    """Bits in an element."""
    little_endian: bool = True
    kind: str = "u"
    """Of number, as numpy has it: signed (i), unsigned (u) or floating (f)."""
    strides: tuple[int, ...] = ()
    """Elements in a step along each axis but the last, ascending."""
    start: int = 0
    """Bytes before the first element."""

    @classmethod
    def of_array(cls, dtype: np.dtype[Any], shape: tuple[int, ...]) -> "Hint | None":
        """None where the dtype is not made of plain numbers."""
        size = {"c": dtype.itemsize // 2, "U": 4, "S": 1}.get(dtype.kind, dtype.itemsize)
        if size not in (1, 2, 4, 8) or dtype.names or not dtype.itemsize:
            return None
        shape = (*shape, dtype.itemsize // size)
        strides = {math.prod(shape[axis:]) for axis in range(1, len(shape))} - {0, 1}
        strides -= {math.prod(shape)}
        if dtype.kind == "b":
            return cls(1, False, "u", tuple(sorted(strides)))
        kind = "f" if dtype.kind in "fcV" else "i" if dtype.kind in "imM" else "u"
        return cls(8 * size, size > 1 and dtype.byteorder != ">", kind, tuple(sorted(strides)))

    @classmethod
    def of_npy(cls, data: ConstU8) -> "Hint | None":
        """From the header of a .npy file, if `data` starts with one."""
        header = _NPY_HEADER.match(data[:_NPY_HEADER_BYTES].tobytes())
        if not header:
            return None
        file = io.BytesIO(header[0])
        try:
            version, _ = np.lib.format.read_magic(file)
            read = getattr(np.lib.format, f"read_array_header_{min(version, 2)}_0")
            shape, fortran_order, dtype = read(file)
        except Exception:  # Any bytes at all may follow the magic.
            return None
        if min(shape, default=0) < 0:
            return None
        stored = np.dtype(np.uint8) if dtype.kind == "b" else dtype
        hint = cls.of_array(stored, shape[::-1] if fortran_order else shape)
        return hint and hint._replace(start=file.tell())
