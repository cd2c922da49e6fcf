"""Where a numpy array keeps the fields that kernels read without numpy's help."""

import ctypes
from typing import NamedTuple

import numpy as np

from twopart.errors import MachineCodeError

CONTIGUOUS, WRITABLE = 0x1, 0x400
"""Bits of an array's flags."""
_POINTER = 8


class Offsets(NamedTuple):
    """In bytes from the start of the object."""

    type: int
    data: int
    rank: int
    shape: int
    dtype: int
    flags: int

    @classmethod
    def after(cls, header_size: int) -> "Offsets":
        """For a Python whose objects all start with a header of this size."""
        return cls(*(header_size + _POINTER * field for field in (-1, 0, 1, 2, 5, 6)))


def _is_at(offsets: Offsets, array: np.ndarray) -> bool:
    def pointer(address: int) -> int:
        return ctypes.c_uint64.from_address(address).value

    start, flags = (
        id(array),
        CONTIGUOUS * array.flags.c_contiguous + WRITABLE * array.flags.writeable,
    )
    # The shape is followed last, once the other fields have shown that it is a pointer.
    return (
        max(offsets) + 4 <= np.ndarray.__basicsize__
        and pointer(start + offsets.type) == id(np.ndarray)
        and pointer(start + offsets.data) == array.ctypes.data
        and pointer(start + offsets.dtype) == id(array.dtype)
        and ctypes.c_int.from_address(start + offsets.rank).value == array.ndim
        and ctypes.c_int.from_address(start + offsets.flags).value & (CONTIGUOUS | WRITABLE)
        == flags
        and pointer(pointer(start + offsets.shape)) == len(array)
    )


def check(offsets: Offsets) -> None:
    """Require that this numpy's arrays are laid out as the machine code expects."""
    samples = np.zeros((5, 3), np.uint16), np.frombuffer(bytes(14), np.uint8)[::2]
    if not all(_is_at(offsets, array) for array in samples):
        raise MachineCodeError(
            f"twopart's machine code cannot read the arrays of numpy {np.__version__} under this "
            "Python, whose memory is laid out differently; install twopart again from its source, "
            "or use an earlier numpy"
        )
