"""The collector may close a forgotten writer anywhere, even in the middle of another call."""

import sys
from pathlib import Path

import numpy as np
import pytest
from shapes import cells, signal

import twopart
from twopart.jit.scratch import borrowed

WAVE = np.rint(900 * signal(20_000)).astype("<i2")
OTHER = np.rint(90 * signal(30_000)).astype("<i2")[::-1].copy()
VOLUME = cells((5, 60, 80), 9, depth=8)


def test_a_buffer_is_lent_again_only_once_no_view_of_it_is_left():
    view = borrowed("test", 100, np.uint32)[10:].view(np.uint8).reshape(2, -1)
    address = view.ctypes.data - 40
    assert not np.shares_memory(view, borrowed("test", 100, np.uint32))
    del view
    again = [borrowed("test", 100, np.uint32) for _ in range(2)]
    assert address in [buffer.ctypes.data for buffer in again]


@pytest.mark.parametrize(("data", "other"), [(WAVE, OTHER), (VOLUME, VOLUME[::-1, ::-1] + 1)])
def test_a_call_inside_a_call_disturbs_neither(data, other):
    """The inner calls come just before kernels, when the outer call holds its buffers."""
    expected, inner_expected = twopart.compress(data, threads=1), twopart.compress(other)
    inner = []

    def interrupt(frame, event, function):
        is_kernel = event == "c_call" and isinstance(function.__self__, tuple)
        if is_kernel and function.__name__ in ("encode", "decode", "count", "_walk"):
            inner.append(twopart.compress(other, threads=1))
            twopart.decompress(inner_expected)

    sys.setprofile(interrupt)
    try:
        blob = twopart.compress(data, threads=1)
        back = twopart.decompress_array(blob)
    finally:
        sys.setprofile(None)
    assert blob == expected and np.array_equal(back, data)
    assert set(inner) == {inner_expected}


FORGOTTEN = """
import gc, sys, threading, numpy as np, twopart
DATA = open("signal.npy", "rb").read()
def forget(**options):
    cycle = [twopart.open("out.2p", "wb", **options)]
    cycle.append(cycle)
    cycle[0].write(DATA)
def collect_in(is_the_place):
    def profile(frame, event, _):
        if is_the_place(frame):
            forgotten.wait()
            gc.collect()
            collected.set()
    threading.setprofile(profile)
    sys.setprofile(profile)
forgotten, collected = threading.Event(), threading.Event()
gc.disable()
"""
PLACES = {
    "between calls": "forget(); gc.collect()",
    "in an import": """
forget(); forgotten.set()
collect_in(lambda frame: frame.f_globals["__name__"] == "twopart.encoder.search"
           and not collected.is_set())
twopart.compress(DATA)
assert collected.is_set()
""",
    "on its own worker": """
collect_in(lambda frame: frame.f_code.co_name == "encode_frame"
           and threading.current_thread().name == "twopart" and not collected.is_set())
forget(frame_size=len(DATA) * 2 // 5, threads=2); forgotten.set()
collected.wait()
""",
}


@pytest.mark.parametrize("place", PLACES)
def test_a_forgotten_writer_loses_nothing(piped, place):
    assert piped(program=("-c", FORGOTTEN + PLACES[place])) == (0, b"", "")
    assert twopart.decompress(Path("out.2p").read_bytes()) == Path("signal.npy").read_bytes()
