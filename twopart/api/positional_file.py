"""A file that any thread may read at any place."""

import io
import os
import threading
import weakref
from contextlib import suppress
from typing import Any, NamedTuple, cast

from twopart.container.header import MAGIC
from twopart.errors import InputError

_ENDING_BYTES = 4096


class Stamp(NamedTuple):
    """What changes when a .2p file is written over."""

    size_and_time: tuple[int, int] | None
    """None for a file with no descriptor."""
    ending: bytes
    """It has the last checksums, so it tells of a change that the clock was too coarse to see."""


class PositionalFile:
    """By path, or over a file object, whose current position becomes position 0."""

    def __init__(self, file: Any) -> None:
        self.path: str | bytes | None = None
        if isinstance(file, bytes) and file.startswith(MAGIC):
            raise InputError("expected a path or a file object; wrap the bytes in io.BytesIO")
        if isinstance(file, str | bytes | os.PathLike):
            self.path = os.path.realpath(file)
            file = open(file, "rb")  # noqa: SIM115
            weakref.finalize(self, file.close).atexit = False
        if not hasattr(file, "read") or isinstance(file, io.TextIOBase):
            raise InputError(f"expected a path or a binary file object, not {type(file).__name__}")
        if not getattr(file, "seekable", bool)():
            raise InputError("the file cannot seek; use twopart.open to read it in order")
        self.file, self._lock, self._origin = file, threading.Lock(), file.tell()
        file.seek(0, io.SEEK_END)
        self.size: int = file.tell() - self._origin

    def read(self, position: int, count: int) -> bytes:
        if self.path and hasattr(os, "pread"):  # A forked child shares the file's own position.
            return os.pread(self.file.fileno(), count, position)
        with self._lock:
            self.file.seek(self._origin + position)
            return cast(bytes, self.file.read(count))

    def fileno(self) -> int:
        if not hasattr(self.file, "fileno"):
            raise io.UnsupportedOperation("the file has no descriptor")
        return cast(int, self.file.fileno())

    def stamp(self) -> Stamp:
        size_and_time = None
        with suppress(OSError):
            status = os.fstat(self.fileno())
            size_and_time = status.st_size, status.st_mtime_ns
        return Stamp(size_and_time, self.read(max(self.size - _ENDING_BYTES, 0), _ENDING_BYTES))
