"""numpy's .npy header."""

import io
import re

import numpy as np

from twopart.encoder.hints.hint import Hint
from twopart.jit.kernel import ConstU8

MAGIC = b"\x93NUMPY"
_LONGEST = 10_000
_HEADER = re.compile(MAGIC + rb"(\x01...|[\x02\x03].....)\{[\w '<>|:,()\[\]]*\} *\n", re.DOTALL)
"""Only plain characters are let through: numpy's parser dies of a dtype like "<M8[s/0]"."""


def read(data: ConstU8, start: int) -> list[Hint]:
    header = _HEADER.match(data[:_LONGEST].tobytes())
    if not header:
        return []
    file = io.BytesIO(header[0])
    try:
        version, _ = np.lib.format.read_magic(file)
        parse = getattr(np.lib.format, f"read_array_header_{min(version, 2)}_0")
        shape, fortran_order, dtype = parse(file)
    except Exception:  # Any bytes at all may follow the magic.
        return []
    if min(shape, default=0) < 0:
        return []
    stored = np.dtype(np.uint8) if dtype.kind == "b" else dtype
    return [
        Hint.of_array(stored, shape[::-1] if fortran_order else shape, start, start + file.tell())
    ]
