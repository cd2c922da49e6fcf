"""The scalars that the numeric model's kernels share, as one record."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from twopart.jit.parameters import Array

_FIELDS = [
    # The elements.
    "size",  # In bytes.
    "width",  # In bits.
    "ones",  # The greatest of that width,
    "half",  # and the greatest whose top bit is clear.
    "is_big_endian",
    "rotates",  # Whether the top bit is moved to the bottom.
    "flip_negative",  # XORed into an element whose top bit is set,
    "flip_positive",  # and into any other.
    "has_fill",
    "bridges",  # As in `Scan`.
    "fill",  # As a little-endian load sees it.
    # As in `Wavefront`.
    *("length", "lanes", "channels", "row", "period", "skew", "stride"),
    "again",  # From the first group in a history to its repeat.
    "depth",  # The steps of a history that are read.
    "listed",  # The entries for a group among the offsets, and for a channel among the weights.
    # As in `Linear`, `Scale` and `Tokens`.
    *(
        "start",
        "opening",
        "fraction_bits",
        "gain",
        "memory",
        "floor",
        "bucket",
        "raw_bits",
        "mantissa_bits",
    ),
    "largest_token",  # That an error can hold.
    "flags",  # Four bits each, from the lowest: 1 + the flag's code.
    # `complete_scale` works out the rest.
    "lowest_scale",  # The floor, in the unit of an error.
    "zoom",
    "first_error",  # What is read before the first element.
    "has_scale",  # If not, every element is in the first cell.
    "has_own_flags",
    # The flags that each `Clue` sets.
    *("if_negative", "if_exact", "if_filled", "if_quarter", "if_half", "if_falling"),
]
_BY_NEIGHBOUR = ["scale_weights", "flags_from"]
_DTYPE = np.dtype(
    [(name, np.int64) for name in _FIELDS] + [(name, np.int64, (4,)) for name in _BY_NEIGHBOUR]
)
_BLANK = dict.fromkeys(_FIELDS, 0)

Settings = Annotated[NDArray[Any], Array(_DTYPE)]
"""An array that holds one record, which is how a kernel takes it."""
Record: TypeAlias = Any
"""The record itself, inside a kernel."""


def settings(scale_weights: Sequence[int] = (0,) * 4, **fields: int) -> Settings:
    """Fields that are left out are 0. Each is kept modulo 2⁶⁴."""
    listed = [*(_BLANK | fields).values(), *scale_weights, 0, 0, 0, 0]
    return np.array(listed, np.uint64).view(_DTYPE)
