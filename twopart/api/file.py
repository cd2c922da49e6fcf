"""`twopart.open`: a .2p file as a file object."""

import builtins
import io
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from twopart.api.inputs import as_bytes
from twopart.api.streams import write_all
from twopart.errors import OptionError
from twopart.format.content import Content
from twopart.format.frame import Frame
from twopart.format.reader import IndexedFile, StreamCursor, frames
from twopart.format.workers import in_order
from twopart.format.writer import FileWriter
from twopart.jit.kernel import U8
from twopart.options import Options

_NOTHING = np.empty(0, np.uint8)


def _output(frame: Frame, start: int) -> tuple[int, U8]:
    return start, frame.content.output(frame.decode()[0], frame.n_bits)


class _Reader(io.BufferedIOBase):
    """Its buffer is the latest frame. A read decodes only the frames it touches, on threads."""

    def __init__(self, source: BinaryIO, owned: bool, threads: int | None) -> None:
        self._source, self._owned, self._threads = source, owned, threads
        self._can_seek = getattr(source, "seekable", bool)()
        self._origin = source.tell() if self._can_seek else 0
        self._indexed: IndexedFile | None = None
        self._position = self._start = 0
        self._data = _NOTHING
        self._frames: Iterator[Frame] | None = frames(StreamCursor(source))
        self._next = 0
        """Where the output of the next of `_frames` starts."""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._can_seek

    def tell(self) -> int:
        return self._position

    def _go_near(self, position: int) -> Iterator[Frame]:
        """Frames from `position` or before it."""
        if self._frames is not None and self._next == position:
            return self._frames
        if self._can_seek:
            resume = self._source.tell()
            self._indexed = self._indexed or IndexedFile.find(self._source, self._origin)
            if self._indexed:
                self._next, found = self._indexed.frames_at(position)
                return found
            if self._frames is None or position < self._next:
                self._source.seek(self._origin)
                self._next = 0
                return frames(StreamCursor(self._source))
            self._source.seek(resume)
        if self._frames is None or position < self._next:
            raise io.UnsupportedOperation("the source cannot go back")
        return self._frames

    def _decoded(self, start: int, stop: int) -> Iterator[U8]:
        """The output from `start` to `stop`, a frame at a time."""

        def jobs() -> Iterator[tuple[Callable[[], tuple[int, U8]], int, bool]]:
            for frame in source:
                begins, self._next = self._next, self._next + frame.output_size
                # A file's last frame vouches for its length, so it is checked even when skipped.
                if self._next > start or frame.last:
                    yield partial(_output, frame, begins), frame.size, self._next >= stop
                if self._next >= stop:
                    return

        source, self._frames = self._go_near(start), None  # After an error, start afresh.
        for self._start, self._data in in_order(jobs(), self._threads):  # noqa: B020
            yield self._data[max(start - self._start, 0) : stop - self._start]
        self._frames = source

    def _buffered(self) -> U8:
        if self.closed:
            raise ValueError("I/O operation on closed file")
        skip = self._position - self._start
        return self._data[skip:] if skip >= 0 else _NOTHING

    def read(self, size: int | None = -1) -> bytes:
        size = 1 << 63 if size is None or size < 0 else size
        pieces = [self._buffered()[:size]]
        if len(pieces[0]) < size:
            pieces += self._decoded(self._position + len(pieces[0]), self._position + size)
        data = b"".join(pieces)  # type: ignore[arg-type]
        self._position += len(data)
        return data

    def peek(self, size: int = 0) -> bytes:
        if not len(self._buffered()):
            list(self._decoded(self._position, self._position + 1))
        return self._buffered()[: max(size, 512)].tobytes()

    def read1(self, size: int = -1) -> bytes:
        self.peek()
        available = len(self._buffered())
        return self.read(available if size < 0 else min(size, available))

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._buffered()
        if whence == io.SEEK_END:
            list(self._decoded(1 << 63, 1 << 63))
        elif whence not in (io.SEEK_SET, io.SEEK_CUR):
            raise ValueError(f"invalid whence: {whence}")
        position = int(offset) + (0, self._position, self._next)[whence]
        if position < 0:
            raise ValueError(f"negative seek position {position}")
        self._position = position
        return position

    def close(self) -> None:
        super().close()
        self._data = _NOTHING
        if self._owned:
            self._source.close()


class _Writer(io.BufferedIOBase):
    """Holds back a frame, since only `close` shows which is the last."""

    def __init__(self, sink: BinaryIO, owned: bool, options: Options) -> None:
        self._sink, self._owned = sink, owned
        self._writer = FileWriter(partial(write_all, sink), Content(), options, None)
        self._frame = np.empty(options.frame_size, np.uint8)
        self._filled = self._position = 0
        self._sound = True

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def write(self, data: Any) -> int:
        if self.closed or not self._sound:
            raise ValueError("write to a file that is closed, or whose last write failed")
        left = given = as_bytes(data)
        self._sound = False
        while len(left):
            if self._filled == len(self._frame):
                self._writer.add(self._frame, 8 * self._filled, False)
                self._frame, self._filled = np.empty_like(self._frame), 0
            taken, left = np.split(left, [len(self._frame) - self._filled])
            self._frame[self._filled : self._filled + len(taken)] = taken
            self._filled += len(taken)
        self._sound = True
        self._position += len(given)
        return len(given)

    def close(self) -> None:
        if self.closed:
            return
        try:
            if self._sound:  # After a failed write the file must not look whole.
                self._writer.add(self._frame[: self._filled], 8 * self._filled, True)
        finally:
            super().close()
            self._writer.close()
            if self._owned:
                self._sink.close()


def open(
    file: str | bytes | os.PathLike[Any] | BinaryIO,
    mode: str = "rb",
    *,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    **options: Any,
) -> Any:
    """Open a .2p file, by path or over a binary file object, as `lzma.open` does.

    `mode` is "r", "w", "x" or "a", then "b" (the default) or "t". `options` are those of
    `compress`, except `raw`. A file opened for reading can `seek`.
    """
    checked = Options(**options)
    if mode[:1] not in tuple("rwxa") or mode[1:] not in ("", "b", "t"):
        raise OptionError(f"mode must be r, w, x or a, then b or t, not {mode!r}")
    if checked.raw:
        raise OptionError("a raw codeword cannot be opened as a file")
    if "t" not in mode and (encoding, errors, newline) != (None, None, None):
        raise OptionError("encoding, errors and newline need a text mode")
    owned = isinstance(file, str | bytes | os.PathLike)
    inner: Any = builtins.open(file, mode[0] + "b") if owned else file  # type: ignore[arg-type]  # noqa: SIM115
    binary: Any
    if mode[0] == "r":
        binary = _Reader(inner, owned, checked.threads)
    else:
        binary = _Writer(inner, owned, checked)
    return io.TextIOWrapper(binary, encoding, errors, newline) if "t" in mode else binary
