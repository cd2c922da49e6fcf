"""Seeded arrays of numbers, like those that instruments and models give. Sizes are in bytes."""

from collections.abc import Callable

import numpy as np

_SIDE = 1024


def _smooth(rng: np.random.Generator, shape: tuple[int, ...], slope: float) -> np.ndarray:
    """Noise of unit variance, whose amplitude falls with frequency to the power `slope`."""
    axes = [*map(np.fft.fftfreq, shape[:-1]), np.fft.rfftfreq(shape[-1])]
    squares = sum(np.square(axis) for axis in np.ix_(*axes)) + 1e-4
    spectrum = np.fft.rfftn(rng.standard_normal(shape, np.float32)) * squares ** (-slope / 2)
    values = np.fft.irfftn(spectrum, shape, range(len(shape)))
    return values / values.std()


def _stacked(
    n_bytes: int, dtype: str, shape: tuple[int, ...], make: Callable[[], np.ndarray]
) -> np.ndarray:
    out = np.empty((-(-n_bytes // (np.dtype(dtype).itemsize * np.prod(shape))), *shape), dtype)
    for piece in out:
        piece[...] = make()
    return out


def signal(n_bytes: int) -> np.ndarray:
    """One channel of coloured noise, whose loudness wanders."""
    rng, shape = np.random.default_rng(0), (_SIDE**2 // 2,)

    def make() -> np.ndarray:
        loudness = np.exp(np.repeat(_smooth(rng, (shape[0] // 256,), 2), 256) / 2)
        return np.rint(_smooth(rng, shape, 1.3) * loudness * 800)

    return _stacked(n_bytes, "<i2", shape, make).ravel()


def images(n_bytes: int) -> np.ndarray:
    """Smooth scenes with the noise of counting photons."""
    rng, shape = np.random.default_rng(1), (_SIDE, _SIDE)
    return _stacked(
        n_bytes, "<u2", shape, lambda: rng.poisson(900 * np.exp(_smooth(rng, shape, 2) / 2))
    )


def fields(n_bytes: int) -> np.ndarray:
    """Temperatures in kelvin on a grid, which change a little at each step."""
    rng, shape = np.random.default_rng(2), (_SIDE // 2, _SIDE // 2)
    climate = 280 + 15 * _smooth(rng, shape, 2.5)
    return _stacked(n_bytes, "<f4", shape, lambda: climate + 2 * _smooth(rng, shape, 2.5))


def timestamps(n_bytes: int) -> np.ndarray:
    """Events at random, recorded to the microsecond and held as nanoseconds."""
    waits = np.random.default_rng(3).exponential(2000, n_bytes // 8).astype(np.int64)
    return 1000 * (1_700_000_000_000_000 + np.cumsum(waits))


KINDS = {
    "int16 signal": signal,
    "uint16 images": images,
    "float32 fields": fields,
    "int64 timestamps": timestamps,
}
CHUNKS = {
    "int16 signal": (1 << 19,),
    "uint16 images": (1, 512, 1024),
    "float32 fields": (4, 256, 256),
    "int64 timestamps": (1 << 17,),
}
"""Of 1 MiB."""
