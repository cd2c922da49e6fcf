"""Seeded inputs. Each maker takes a size in bytes and gives the same bytes every time."""

import io
import itertools
import json
import random
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np

from benchmarks.timing import KIB
from twopart.options import DEFAULT_FRAME_SIZE

THETAS = (0.3, 0.1, 0.01, 0.001)
_THETA_DIGITS = 24


def count_ones(data: bytes) -> int:
    """For a whole number of 64-bit words."""
    return int(np.bitwise_count(np.frombuffer(data, np.uint64)).sum())


def size_name(n_bytes: int) -> str:
    power = min((n_bytes.bit_length() - 1) // 10, 3)
    return f"{n_bytes / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB')[power]}"


def biased_bits(n_bytes: int, theta: float) -> bytes:
    """Independent bits, each a one with probability θ.

    OR with a fair bit takes a probability p to (1 + p)/2, and AND takes it to p/2, so reading
    θ's binary digits from the last makes 64 bits at a time.
    """
    fair = np.random.SFC64(0)
    digits = round(theta * 2**_THETA_DIGITS)
    words = np.zeros(-(-n_bytes // 8), np.uint64)
    for block in np.array_split(words, 1 + n_bytes // (256 * KIB)):
        for place in range(_THETA_DIGITS):
            combine = np.bitwise_or if digits >> place & 1 else np.bitwise_and
            combine(block, fair.random_raw(len(block)), out=block)
    return words.view(np.uint8)[:n_bytes].tobytes()


def noise(n_bytes: int) -> bytes:
    return np.random.default_rng(1).bytes(n_bytes)


def masks(n_bytes: int) -> bytes:
    """Packed rows of 2,000 pixels: where a sum of plane waves is high."""
    rng = np.random.default_rng(2)
    down, across = rng.normal(0, 0.03, (2, 12))
    rows = np.exp(1j * np.outer(np.arange(n_bytes // 250 + 1), down)).astype(np.complex64)
    columns = np.exp(1j * np.outer(across, np.arange(2000))).astype(np.complex64)
    bands = np.array_split(rows, 1 + len(rows) // 1024)
    return b"".join(np.packbits((band @ columns).real > 2).tobytes() for band in bands)[:n_bytes]


def timestamps(n_bytes: int) -> bytes:
    """The times of Poisson arrivals, as int64 microseconds."""
    gaps = np.random.default_rng(3).geometric(1 / 5000, n_bytes // 8 + 1)
    return (1_700_000_000_000_000 + np.cumsum(gaps)).astype("<i8").tobytes()[:n_bytes]


def floats(n_bytes: int) -> bytes:
    """A random walk in big-endian float64."""
    steps = np.random.default_rng(4).normal(size=n_bytes // 8 + 1)
    return np.cumsum(steps).astype(">f8").tobytes()[:n_bytes]


def structs(n_bytes: int) -> bytes:
    """Packed 13-byte telemetry records."""
    rng = np.random.default_rng(5)
    layout = [("serial", "<u4"), ("sensor", "<u2"), ("value", "<f4"), ("mv", "<i2"), ("ok", "u1")]
    n = n_bytes // 13 + 1
    table: Any = np.zeros(n, layout)
    table["serial"] = np.arange(n)
    table["sensor"] = rng.zipf(1.5, n) % 500
    table["value"] = rng.normal(20, 3, n).round(1)
    table["mv"] = rng.normal(3300, 12, n)
    table["ok"] = rng.random(n) < 0.98
    return bytes(table.tobytes()[:n_bytes])


def _text(n_bytes: int, line: Callable[[int], str]) -> bytes:
    text = io.StringIO()
    for number in itertools.count():
        if text.tell() >= n_bytes:
            break
        print(line(number), file=text)
    return text.getvalue().encode()[:n_bytes]


def log(n_bytes: int) -> bytes:
    """A web server's log, a JSON object a line."""
    rng = random.Random(6)
    clients = [".".join(str(rng.randrange(256)) for _ in range(4)) for _ in range(2000)]
    routes = ("users", "orders", "items", "search", "cart", "health")

    def line(number: int) -> str:
        status = rng.choices((200, 304, 404, 500), (90, 6, 3, 1))[0]
        event = {
            "time": round(1_700_000_000 + (number + rng.random()) / 20, 3),
            "level": "info" if status < 400 else "error",
            "client": clients[int(rng.paretovariate(0.4)) % len(clients)],
            "path": f"/api/v2/{rng.choice(routes)}/{int(rng.paretovariate(0.5)) % 100_000}",
            "status": status,
            "ms": round(rng.lognormvariate(3, 1), 1),
            "request": f"{rng.getrandbits(32):08x}",
        }
        return json.dumps(event)

    return _text(n_bytes, line)


def csv(n_bytes: int) -> bytes:
    """Five columns of numbers."""
    rng = random.Random(7)
    return _text(
        n_bytes,
        lambda number: (
            f"{number},{rng.gauss(20, 5):.2f},{rng.random():.6f},"
            f"{int(rng.expovariate(0.01))},{1000 + number / 100 + rng.gauss(0, 1):.3f}"
        ),
    )


KINDS: dict[str, Callable[[int], bytes]] = {
    maker.__name__: maker for maker in (masks, timestamps, floats, structs, log, noise)
}


@cache
def _piece(kind: str, n_bytes: int) -> bytes:
    return KINDS[kind](n_bytes)


def pieces(n_bytes: int, *kinds: str) -> Iterator[bytes]:
    """An input of any size, cheaply: the kinds (by default all) take turns, a frame each.

    Pieces recur, which no frame can see or gain from. A small input has one share of each kind.
    """
    kinds = kinds or tuple(KINDS)
    step = min(-(-n_bytes // len(kinds)), DEFAULT_FRAME_SIZE)
    for start, kind in zip(range(0, n_bytes, step), itertools.cycle(kinds)):
        yield _piece(kind, step)[: n_bytes - start]


def every_kind(max_size: int | None) -> Iterator[bytes]:
    """A full frame of each kind: the input that needs the most modules."""
    n_bytes = len(KINDS) * DEFAULT_FRAME_SIZE
    return pieces(min(n_bytes, max_size or n_bytes))
