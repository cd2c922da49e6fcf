"""Run by test_concurrency.py, as a process of its own: `concurrent_calls.py SCENE`."""

import ctypes.util
import faulthandler
import multiprocessing
import pydoc_data.topics
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from shapes import field, labels, mask, same

import twopart

THREADS = 8
PATIENCE = 100


def coin(_=0):
    data = np.packbits(np.random.default_rng(0).random(80_000) < 0.2).tobytes()
    blob = twopart.compress(data, model="bernoulli")
    assert twopart.decompress(blob) == data
    return blob


def of_array(array):
    blob = twopart.compress(array)
    assert same(twopart.decompress_array(blob), array)
    return blob


def sorted_block():
    text = Path(pydoc_data.topics.__file__).read_bytes()[:70_000]
    blob = twopart.compress(text)
    assert twopart.decompress(blob) == text and "pydivsufsort" in sys.modules
    return blob


def on_a_pool():
    data = mask((512, 512)).tobytes()
    blob = twopart.compress(data, frame_size=1 << 15, threads=3)
    assert twopart.decompress(blob, threads=3) == data
    return blob


def tiles():
    return labels((40, 16, 16))


def records(model=None):
    model = model or twopart.fit(tiles())
    codes = model.encode_many(tiles())
    assert np.array_equal([model.decode(code) for code in codes], tiles())
    return codes


JOBS = [
    coin,
    lambda: of_array(mask((200, 300))),
    lambda: of_array((99 * field((100, 100))).astype(np.int16)),
    sorted_block,
    on_a_pool,
    records,
]


def everything(first=0):
    """What each job wrote; `first` only changes the order in which they run."""
    order = np.roll(range(len(JOBS)), -first).tolist()
    return {number: JOBS[number]() for number in order}


def all_at_once(job):
    gate = threading.Barrier(THREADS)

    def start(number):
        gate.wait()
        return job(number)

    sys.setswitchinterval(1e-4)
    with ThreadPoolExecutor(THREADS) as pool:
        results = list(pool.map(start, range(THREADS)))
    assert results == [job(0)] * THREADS


def threads():
    """They race to import, to load kernels, and to build a shared model's tables."""
    all_at_once(everything)
    shared = twopart.Model.from_bytes(twopart.fit(tiles()).to_bytes())
    all_at_once(lambda _: records(shared))


def children(method):
    expected, model = everything(), twopart.fit(tiles())
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map_async(everything, range(2)).get(PATIENCE) == [expected] * 2
        assert pool.apply_async(records, [model]).get(PATIENCE) == records(model)


def fork():
    children("fork")


def spawn():
    children("spawn")


def fork_under_the_hosts_openmp():
    """As after `import torch`, whose OpenMP then serves every library loaded later."""
    host = ctypes.CDLL(ctypes.util.find_library("gomp"), ctypes.RTLD_GLOBAL)
    host.omp_set_num_threads(3)
    expected = sorted_block()
    assert host.omp_get_max_threads() == 3
    # The host's own work leaves a thread pool behind, which the child has lost.
    host.GOMP_parallel(ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None), None, 0, 0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(sorted_block).get(PATIENCE) == expected


if __name__ == "__main__":
    faulthandler.enable()
    globals()[sys.argv[1]]()
