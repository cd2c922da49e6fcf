"""How much of `compress` lets other threads run."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from time import perf_counter
from typing import Any

import numpy as np

import twopart
from twopart.jit import library


def _shares(chunks: list[np.ndarray]) -> list[float]:
    load, released = library.load, [0.0]

    def load_timed(variant: Any, *rest: Any) -> Callable[..., Any]:
        kernel = load(variant, *rest)

        def timed(*arguments: Any) -> Any:
            start = perf_counter()
            result = kernel(*arguments)
            released[0] += perf_counter() - start
            return result

        return timed if variant.nogil else kernel

    library.load = load_timed
    shares = []
    for chunk in chunks:
        twopart.compress(chunk, threads=1)
        released[0], start = 0.0, perf_counter()
        twopart.compress(chunk, threads=1)
        shares.append(released[0] / (perf_counter() - start))
    return shares


def shares_outside_the_gil(chunks: list[np.ndarray]) -> list[float]:
    """Only kernels count, though numpy and LZMA release it too. They are timed in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_shares, chunks).result()
