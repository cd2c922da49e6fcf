"""A .2p file as a file object that writes."""

import inspect
import sys
import threading
import weakref
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from twopart.api.file_base import CompressedFile
from twopart.api.stream_decoding import write_all
from twopart.buffers import as_bytes
from twopart.container.base import Base
from twopart.container.header import Content
from twopart.encoder.alignment import Alignment
from twopart.encoder.writer import FileWriter
from twopart.options import Options


def _can_import() -> bool:
    """False during shutdown, and in a finaliser that has interrupted an import of twopart's."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        module = frame.f_globals.get("__name__") or ""
        if frame.f_code.co_name == "<module>" and module.startswith("twopart."):
            return False
    return not sys.is_finalizing()


class Writer(CompressedFile):
    """Holds back a frame, since only `flush` or `close` shows which is the last.

    Each flush ends a whole .2p file, and later writes begin another, joined to it. So a crash after
    a flush leaves a file that any reader takes, and that can be appended to.
    """

    def __init__(self, sink: BinaryIO, owns: bool, options: Options, base: Base | None) -> None:
        super().__init__(sink, owns)
        self._options, self._alignment = options, Alignment.of(base)
        self._file: FileWriter | None = None
        self._frame, self._filled = np.empty(options.usual_frame_size, np.uint8), 0
        self._flushed: int | None = None
        """The position at the latest flush."""
        self._sound = True
        """False once a write has failed. The file must then never look whole."""
        self._closer: threading.Thread | None = None
        # The collector closes garbage in any order, so the sink must not be garbage before this is.
        weakref.finalize(self, id, sink).atexit = False

    def writable(self) -> bool:
        return True

    def _code_frame(self, last: bool) -> None:
        write = partial(write_all, self._inner)
        self._file = self._file or FileWriter(write, Content(), self._options, self._alignment)
        # Models are imported as they are needed. Where that would fail, the data is stored.
        self._file.add(self._frame[: self._filled], last, stored=not _can_import())
        if last:
            self._file = None
        else:  # A thread may still be coding it.
            self._frame = np.empty_like(self._frame)
        self._filled = 0

    def write(self, data: Any) -> int:
        self._check_open()
        if not self._sound:
            raise ValueError("write to a file whose last write failed")
        left = given = as_bytes(data)
        self._sound = False
        while len(left):
            if self._filled == len(self._frame):
                self._code_frame(last=False)
            room = len(self._frame) - self._filled
            taken, left = left[:room], left[room:]
            self._frame[self._filled : self._filled + len(taken)] = taken
            self._filled += len(taken)
        self._sound = True
        self._position += len(given)
        return len(given)

    def _is_collected_by_own_worker(self) -> bool:
        """The collector runs on any thread, and one that codes a frame cannot wait for it."""
        return self._file is not None and self._file.is_own_thread

    def flush(self) -> None:
        self._check_open()
        if self._is_collected_by_own_worker():
            return  # `close` follows, and flushes.
        if self._sound and self._flushed != self._position:
            self._sound = False
            self._code_frame(last=True)
            if hasattr(self._inner, "flush"):
                self._inner.flush()
            self._sound, self._flushed = True, self._position

    def close(self) -> None:
        if self._is_collected_by_own_worker():
            if not self._closer:
                self._closer = threading.Thread(target=self.close, name="twopart")
                self._closer.start()
            return
        try:
            super().close()  # Which flushes.
        finally:
            if self._file:
                self._file.close()
