"""A logarithm for code lengths."""

import numpy as np

from twopart.jit.kernel import inline
from twopart.jit.words import bits_of_float, float_of_bits

_f32 = np.float32


@inline
def log2(x: _f32) -> _f32:
    """Good to a few parts in 10⁶, also next to x = 1, and plain enough to be vectorised."""
    exponent = np.int32(bits_of_float(x) - 0x3F3504F3) >> 23
    mantissa = float_of_bits(bits_of_float(x) - (exponent << 23))
    z = (mantissa - _f32(1)) / (mantissa + _f32(1))
    series = _f32(2.885390) + z * z * (_f32(0.961471) + z * z * _f32(0.598979))
    return _f32(_f32(np.int32(exponent)) + z * series)
