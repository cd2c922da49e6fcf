"""Suffix arrays from libdivsufsort, on the calling thread alone."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from twopart.jit.kernel import I32, ConstU8


@contextmanager
def _one_openmp_thread(library: ctypes.CDLL) -> Iterator[None]:
    """OpenMP's thread pool does not survive a fork, and a child that uses it hangs.

    The library calls its own OpenMP, or the host's if that was loaded first, as torch's is. So both
    are set. The setting belongs to this thread and is put back, so the host's work is not slowed.
    """
    scopes = [library, ctypes.CDLL(None)] if os.name == "posix" else [library]
    runtimes = [scope for scope in scopes if hasattr(scope, "omp_set_num_threads")]
    counts = [runtime.omp_get_max_threads() for runtime in runtimes]
    try:
        for runtime in runtimes:
            runtime.omp_set_num_threads(1)
        yield
    finally:
        for runtime, count in zip(runtimes, counts, strict=True):
            runtime.omp_set_num_threads(count)


def suffix_array(data: ConstU8) -> I32:
    """Where each suffix starts, in sorted order."""
    from pydivsufsort.dll import libdivsufsort  # Slow to import, and most data never needs it.

    suffixes = np.empty(len(data), np.int32)
    pointers = (ctypes.c_void_p(array.ctypes.data) for array in (data, suffixes))
    with _one_openmp_thread(libdivsufsort):
        if libdivsufsort.divsufsort(*pointers, len(data)):
            raise MemoryError("no memory for sorting suffixes")
    return suffixes
