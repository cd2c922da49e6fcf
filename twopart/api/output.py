"""Large results, built in place inside the `bytes` object that is returned."""

import ctypes
import io
import mmap
import sys

import numpy as np

from twopart.entropy.fields import Piece, enough_memory

_HUGE_PAGE = 2 << 20


class Output:
    """Room for `capacity` bytes; pages never written to cost nothing."""

    def __init__(self, capacity: int) -> None:
        with enough_memory(f"{capacity} bytes of output"):
            self._file = io.BytesIO(bytes(capacity))
        self.array = np.frombuffer(self._file.getbuffer(), np.uint8)
        self._size = 0
        if sys.platform == "linux" and capacity >= 2 * _HUGE_PAGE:
            # As numpy does for its arrays: small pages would take longer to fault in than to fill.
            address = self.array.ctypes.data
            start = ctypes.c_void_p(address - address % mmap.PAGESIZE)
            ctypes.CDLL(None).madvise(start, ctypes.c_size_t(capacity), mmap.MADV_HUGEPAGE)

    def write(self, piece: Piece) -> None:
        self.array[self._size : self._size + len(piece)] = np.frombuffer(piece, np.uint8)
        self._size += len(piece)

    def finish(self, size: int | None = None) -> bytes:
        """The first `size` bytes, or those written. Copied only if a view of them still lives."""
        size = self._size if size is None else size
        del self.array
        try:
            self._file.truncate(size)
        except BufferError:
            return bytes(self._file.getbuffer()[:size])
        return self._file.getvalue()
