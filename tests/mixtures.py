"""Seeded data of many kinds, to be compressed alone, joined, or as arrays."""

import io
import json
import pydoc_data.topics
from pathlib import Path

import numpy as np
from shapes import field

SAMPLES = Path(__file__).parent.parent / "samples"


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def _field(rng, count, *last_axes):
    rows = count // int(np.prod(last_axes)) + 1
    return field((rows, *last_axes), rng.integers(1 << 30))


def noise(rng, size):
    return rng.integers(0, 256, size, np.uint8)


def constant(rng, size):
    return np.full(size, pick(rng, 0, 0, 255, 204), np.uint8)


def coin(rng, size):
    return np.packbits(rng.random(8 * size) < pick(rng, 0.3, 0.1, 0.02, 0.003, 0.95))


def mask(rng, size):
    return np.packbits(_field(rng, 8 * size, int(rng.integers(200, 2000))) > rng.uniform(0, 2))


def labels(rng, size):
    dtype = np.dtype(pick(rng, "u1", "<u2", "<u4"))
    values = _field(rng, size // dtype.itemsize, int(rng.integers(100, 600)))
    return rng.integers(0, 250, 9).astype(dtype)[np.digitize(values, np.linspace(-3, 3, 8))]


def photograph(rng, size):
    grey = 30 * _field(rng, size // 3, int(rng.integers(100, 500)))[..., None] + 128
    return (grey + rng.normal((0, 9, -20), 2, (*grey.shape[:2], 3))).clip(0, 255).astype(np.uint8)


def signal(rng, size):
    dtype, channels = np.dtype(pick(rng, "<i2", "<i2", ">i2", "<i4")), pick(rng, 1, 1, 2)
    time = np.arange(size // dtype.itemsize // channels + 1)[:, None]
    waves = np.sin(time * rng.uniform(0.005, 0.2, channels)) * rng.uniform(300, 9000)
    return (waves + rng.normal(0, pick(rng, 1, 5, 40), waves.shape)).astype(dtype)


def timestamps(rng, size):
    return 1_700_000_000_000 + np.cumsum(rng.geometric(1 / pick(rng, 5, 5000), size // 8 + 1))


def weights(rng, size):
    return rng.normal(0, pick(rng, 0.02, 3), size // 2).astype(pick(rng, "<f2", "<f4"))


def decimals(rng, size):
    return np.round(rng.normal(20, 5, size // 8 + 1), pick(rng, 1, 2))


def table(rng, size):
    rows = np.zeros(size // 11 + 1, "<u4, <u2, <f4, u1")
    rows["f0"], rows["f1"] = np.arange(len(rows)), rng.zipf(1.5, len(rows)) % 500
    rows["f2"], rows["f3"] = rng.normal(20, 3, len(rows)).round(1), rng.random(len(rows)) < 0.98
    return rows


def prose(rng, size):
    text = np.fromfile(pydoc_data.topics.__file__, np.uint8)
    return np.resize(np.roll(text, rng.integers(len(text))), size)


def log(rng, size):
    routes, times = ("users", "orders", "items"), np.cumsum(rng.random(size // 40)).tolist()
    events = (
        {"time": round(time, 3), "path": f"/{pick(rng, *routes)}/{rng.zipf(1.3) % 9999}"}
        for time in times
    )
    return np.resize(np.frombuffer("\n".join(map(json.dumps, events)).encode(), np.uint8), size)


def letters(rng, size):
    return rng.choice(np.frombuffer(pick(rng, b"acgt", b"0123456789abcdef"), np.uint8), size)


def tokens(rng, size):
    """Random strings from a dictionary: only their repeats can be compressed."""
    length = pick(rng, 5, 8, 16, 32, 200)
    dictionary = rng.integers(0, 256, (size // length // pick(rng, 1, 3, 30) + 1, length), np.uint8)
    return dictionary[rng.integers(len(dictionary), size=size // length + 1)].ravel()


def pages(rng, size):
    """As in a disk image."""
    length = pick(rng, 512, 4096)
    used = rng.random((size // length + 1, 1)) < 0.5
    return (rng.integers(0, 256, (len(used), length), np.uint8) * used).ravel()


def periodic(rng, size):
    return np.resize(noise(rng, pick(rng, 3, 100, 5000, 30_000)), size)


def sample_file(rng, size):
    name = pick(rng, "mask.pbm", "signal.npy", "sparse.bits")
    return np.resize(np.fromfile(SAMPLES / name, np.uint8), size)


KINDS = [
    *(noise, constant, coin, mask, labels, photograph, signal, timestamps, weights, decimals),
    *(table, prose, log, letters, tokens, pages, periodic, sample_file),
]


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def some_bytes(rng, least=1 << 16, most=1 << 19):
    """(the kind's name, its bytes), of any length from `least` to `most`."""
    kind, size = pick(rng, *KINDS), int(least * (most / least) ** rng.random())
    return kind.__name__, kind(rng, size).tobytes()[:size]
