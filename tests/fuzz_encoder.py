"""The cases of fuzz.py that go through the encoder: damaged headers, and mixtures of made data."""

import numpy as np
from mixtures import npy, pick, some_bytes
from shapes import cells
from test_headers import FILES, damaged, hints_of

import twopart

DTYPES = "u1", "i1", "<i2", ">u2", "<f2", "<f4", ">f4", "<i4", "<f8", ">i8", "<c8", "S3", "<U2"


def round_trip(data, output, **options):
    blob = twopart.compress(data, threads=2, **options)
    assert twopart.decompress(blob, base=options.get("base")) == output, "other data came back"
    return blob


def fuzz_hints(rng):
    file = pick(rng, *FILES.values())[0]
    for _ in range(8):
        own = bytearray(damaged(file, rng))
        for place in rng.integers(min(len(own), 3000) or 1, size=pick(rng, 0, 0, 3, 30)):
            own[place : place + 1] = rng.bytes(1)
        own = bytes(own)
        assert all(0 <= hint.start <= hint.first < hint.stop for hint in hints_of(own))
    own = pick(rng, own, own, own + file, rng.bytes(int(rng.integers(600))) + own)
    frame_size = pick(rng, None, None, len(file) // 2, len(file) // 5)
    model = pick(rng, *["auto"] * 5, "context", "bernoulli")
    options = {"frame_size": frame_size, "model": model, "base": pick(rng, None, None, file)}
    round_trip(own, own, effort=pick(rng, 1, 2, 2, 3), **options)


def some_volume(rng):
    shape = tuple(rng.integers(1, (12, 90, 90)).tolist())
    volume = cells(shape, int(rng.integers(1, 60)), depth=pick(rng, 2, 8))
    return pick(rng, volume, volume.T).astype(pick(rng, "u1", ">u2", "<i4", "<u8", "<f4", "?"))


def some_mixture(rng):
    """Bytes of a few kinds end to end, perhaps with a dtype and shape that need not suit them."""
    if rng.random() < 0.1:
        return pick(rng, np.asarray, npy)(some_volume(rng))
    most = pick(rng, 1 << 8, 1 << 13, 1 << 16, 1 << 18, 1 << 20)
    pieces = [some_bytes(rng, most >> 4, most)[1] for _ in range(pick(rng, 1, 1, 2, 4))]
    data = b"".join(pieces + pieces[: pick(rng, 0, 0, 1)])
    if rng.random() < 0.5:
        return data
    dtype, sides = np.dtype(pick(rng, *DTYPES)), rng.integers(1, 70, rng.integers(3)).tolist()
    row = dtype.itemsize * int(np.prod(sides))
    array = np.frombuffer(data[: len(data) // row * row], dtype).reshape(len(data) // row, *sides)
    return pick(rng, np.asarray, npy)(array)


def fuzz_mixtures(rng):
    data = some_mixture(rng)
    output = data if isinstance(data, bytes) else data.tobytes()
    options = {"frame_size": pick(rng, None, None, len(output) // int(rng.integers(1, 6)) + 1)}
    if rng.random() < 0.15:
        base = np.frombuffer(output, np.uint8) ^ (rng.random(len(output)) < 0.01)
        options["base"] = base[: pick(rng, None, len(base) // 2)].tobytes()
    for effort in (1, 2, 3):
        blob = round_trip(data, output, effort=effort, **options)
    assert "base" in options or len(blob) <= len(
        round_trip(data, output, model="bernoulli", **options)
    )
    assert twopart.analyze(data, effort=1, model=pick(rng, "auto", "context"), **options).total_bits
