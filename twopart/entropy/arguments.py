"""Checks on the bits and probabilities that users bring to a coder."""

from typing import Any

import numpy as np
from bitarray import bitarray
from numpy.typing import ArrayLike, NDArray

from twopart.buffers import refuse_masked
from twopart.errors import InputError
from twopart.jit.kernel import ConstF64, kernel

Bits = NDArray[np.bool_]
Floats = NDArray[np.float64]


def as_numbers(name: str, values: ArrayLike | bitarray) -> NDArray[Any]:
    """An array of bools, integers or floats."""
    if isinstance(values, bitarray):
        return np.frombuffer(values.unpack(), np.bool_)
    refuse_masked(values)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must be a rectangular array: {error}") from None
    if array.dtype.kind not in "biuf":
        kind = array.dtype if isinstance(values, np.ndarray) else type(values).__name__
        raise InputError(f"{name} must be a number or an array of numbers, not {kind}")
    return array


def refusal(name: str, rule: str, values: NDArray[Any], good: Bits) -> InputError:
    """The error that names the first value that is not `good`."""
    place = np.unravel_index(np.argmin(good), values.shape)
    where = f" at [{', '.join(map(str, place))}]" if place else ""
    return InputError(f"{name} must be {rule}, not {values[place]}{where}")


def as_bits(name: str, values: ArrayLike | bitarray) -> Bits:
    """Bools. True may be any byte but 0: Pillow, for one, stores it as 255."""
    array = as_numbers(name, values)
    if array.dtype.kind == "b":
        return array
    bits = np.asarray(array == 1)
    if np.count_nonzero(bits) != np.count_nonzero(array):
        raise refusal(name, "0 or 1", array, bits | (array == 0))
    return bits


def as_plain_bits(name: str, values: ArrayLike) -> Bits:
    """A new C-ordered array whose every byte is 0 or 1."""
    return np.asarray(as_bits(name, values).view(np.uint8) != 0, order="C")


def as_bitarray(bits: Bits) -> bitarray:
    packed = bitarray()
    packed.pack(bits.tobytes())
    return packed


@kernel
def _count_within(values: ConstF64, least: float, most: float) -> int:
    """How many of `values` are from `least` to `most`. NaN is not."""
    count = 0
    for i in range(len(values)):
        count += (values[i] >= least) & (values[i] <= most)
    return count


def as_floats(name: str, values: ArrayLike, least: float = 0.0, most: float = 1.0) -> Floats:
    """A C-ordered array without NaN. By default, of probabilities."""
    array = np.asarray(as_numbers(name, values), np.float64, order="C")
    if _count_within(array.ravel(), least, most) != array.size:
        good = (array >= least) & (array <= most)
        raise refusal(name, f"from {least:g} to {most:g}", array, good)
    return array


def own_floats(name: str, values: ArrayLike, least: float = 0.0, most: float = 1.0) -> Floats:
    """`as_floats` of a copy, so that what is checked cannot change before a kernel relies on it."""
    return as_floats(name, np.array(as_numbers(name, values), np.float64, order="C"), least, most)


def spread(name: str, values: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """`values` broadcast to `shape`."""
    if values.shape == shape:
        return values
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise InputError(f"{name} has shape {values.shape}, which does not fit {shape}") from None
