"""What a kernel's annotations say of its parameters."""

from typing import Any, NamedTuple

import numpy as np

SHARED = np.ndarray, TypeError, IndexError, None
"""The objects that every wrapper is passed, so that it links to none of Python's data."""


class Array(NamedTuple):
    """Contiguous, of one dimension. A writable array may be passed as a read-only one."""

    dtype: Any
    """None if each variant of the kernel names it."""
    readonly: bool = False


Parameter = Array | type
"""A scalar is int, float, bool or numpy's uint64."""


def record_dtype(fields: type) -> np.dtype[Any]:
    """Of a record with the fields of a NamedTuple of ints and floats.

    A kernel takes or fills an array of one such record, where there are too many scalars to pass.
    """
    return np.dtype(list(fields.__annotations__.items()))
