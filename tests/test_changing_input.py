"""Data that changes while it is compressed gives a valid file of a mix of its states."""

import mmap
import threading
from contextlib import contextmanager, suppress

import numpy as np
import pytest

import twopart


@contextmanager
def flickering(array):
    """Another thread keeps turning every byte from 0 to 255 and back."""
    stop = threading.Event()

    def flip():
        while not stop.is_set():
            np.invert(array, out=array)

    thread = threading.Thread(target=flip)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def is_a_mix(data, size):
    return len(data) == size and not bytes(data).translate(None, b"\0\xff")


@pytest.mark.parametrize("options", [{}, {"model": "bernoulli"}, {"model": "stored"}])
def test_arrays_and_buffers(options):
    memory = mmap.mmap(-1, 3 << 19)
    array = np.frombuffer(memory, np.uint8)
    with flickering(array):
        for data in (array.view("<u4"), memory, memoryview(memory).toreadonly()) * 3:
            blob = twopart.compress(data, frame_size=1 << 20, **options)
            assert is_a_mix(twopart.decompress(blob), len(array))


def test_a_raw_codeword():
    array = np.zeros(1 << 20, np.uint8)
    with flickering(array):
        for _ in range(10):
            with suppress(twopart.InputError):
                codeword = twopart.compress(array, raw=True)
                assert is_a_mix(twopart.decompress_raw(codeword, 8 << 20).tobytes(), 1 << 20)


def test_records():
    array = np.zeros((8, 1 << 16), np.uint8)
    model = twopart.fit(np.random.default_rng(0).choice(np.uint8([0, 255]), (4, 1 << 16)))
    with flickering(array):
        for _ in range(5):
            for code in (*model.encode_many(array), model.encode(array[0])):
                assert is_a_mix(model.decode(code), 1 << 16)
