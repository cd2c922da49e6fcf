"""The storages of a torch.save file, from the opcodes of its pickle. Nothing is unpickled."""

import io
import math
from typing import Any

import numpy as np

from twopart.encoder import constants
from twopart.encoder.hints.hint import ENDLESS
from twopart.jit.kernel import ConstU8

Storages = dict[bytes, tuple[np.dtype[Any], tuple[int, ...]]]
"""The dtype and shape of each, by its key."""
_DTYPES = {
    f"torch {name}Storage": np.dtype(code)
    for name, code in {
        **{"Double": "<f8", "Float": "<f4", "Half": "<f2", "BFloat16": "V2", "Long": "<i8"},
        **{"Int": "<i4", "Short": "<i2", "Char": "i1", "Byte": "u1", "Bool": "u1"},
    }.items()
}


class _Pickle(io.BytesIO):
    def readline(self, size: int | None = -1, /) -> bytes:
        """Without escapes, which torch never writes, and of which `pickletools` may warn."""
        return super().readline(size).replace(b"\\", b"/")


def _storage(fields: list[Any], shape: tuple[Any, ...]) -> Storages:
    name, key, _, length = fields
    are_lengths = all(type(own) is int and 0 <= own < ENDLESS for own in (length, *shape))
    if not (are_lengths and (dtype := _DTYPES.get(str(name)))):
        return {}
    # A view of part of a storage has a shape that is not the storage's.
    return {str(key).encode(): (dtype, shape if math.prod(shape) == length else (length,))}


def storages(pickled: ConstU8) -> Storages:
    """A tensor is its storage's class, key, device and length; BINPERSID; an offset; its shape."""
    import pickletools

    found: Storages = {}
    memo: dict[Any, Any] = {}
    values: list[Any] = []
    awaiting = None
    file = _Pickle(pickled[: constants.LONGEST_HEADER].tobytes())
    for opcode, value, _ in pickletools.genops(file):
        if opcode.name.endswith("BINPUT"):
            memo[value] = values[-1] if values else None
        elif opcode.name == "BINPERSID":
            awaiting, values = values[-4:], []
        elif awaiting and "TUPLE" in opcode.name:
            found |= _storage(awaiting, tuple(values[1 : constants.BLOCKS]))
            awaiting = None
        elif value is not None:
            values.append(memo.get(value) if opcode.name.endswith("BINGET") else value)
    return found
