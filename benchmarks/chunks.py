"""Pieces of the corpus's arrays, as a chunked store or a user's slice would cut them."""

from collections.abc import Iterator

import numpy as np

from benchmarks.settings import Settings
from benchmarks.timing import MIB

CHUNK_BYTES = {"64 KiB": 1 << 16, "1 MiB": MIB}
_CROP_BYTES = (1 << 12, MIB)


def arrays(settings: Settings) -> dict[str, np.ndarray]:
    root = settings.in_corpus(".")
    return {str(path.relative_to(root)): np.load(path) for path in sorted(root.rglob("*.npy"))}


def _shape_within(array: np.ndarray, most_bytes: float) -> list[int]:
    shape = list(array.shape)
    while np.prod(shape) * array.itemsize > most_bytes:
        shape[np.argmax(shape)] //= 2
    return shape


def _cut(array: np.ndarray, corner: np.ndarray, shape: list[int] | np.ndarray) -> np.ndarray:
    box = tuple(slice(start, start + length) for start, length in zip(corner, shape, strict=True))
    return np.ascontiguousarray(array[box])


def middle(array: np.ndarray, most_bytes: int) -> np.ndarray:
    """Halved along its longest axis until it fits."""
    shape = _shape_within(array, most_bytes)
    return _cut(array, np.subtract(array.shape, shape) // 2, shape)


def cubes(volume: np.ndarray, side: int) -> Iterator[np.ndarray]:
    """Those along the diagonal of the last two axes. A thin volume gives flatter boxes."""
    for start in range(0, min(volume.shape[1:]) - side + 1, side):
        yield _cut(volume, np.array([0, start, start]), [side] * 3)


def crops(whole: dict[str, np.ndarray], count: int, seed: int) -> Iterator[tuple[str, np.ndarray]]:
    """Boxes of any size and place, each with the expression that cuts it."""
    rng, names = np.random.default_rng(seed), list(whole)
    for number in range(count):
        array = whole[name := names[number % len(names)]]
        most = np.array(_shape_within(array, 2 ** rng.uniform(*np.log2(_CROP_BYTES))))
        shape = np.where(most > 4, rng.integers(most * 2 // 3, most + 1), most)
        corner = rng.integers(np.subtract(array.shape, shape) + 1)
        box = ", ".join(
            f"{start}:{stop}" for start, stop in zip(corner, corner + shape, strict=True)
        )
        yield f"{name}[{box}]", _cut(array, corner, shape)
