"""A .2p file as a file object that reads and seeks."""

import io
import operator
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO, SupportsIndex

import numpy as np

from twopart.api.file_base import CompressedFile
from twopart.container.base import Base
from twopart.container.frame import Frame
from twopart.container.header import Form
from twopart.container.reader import IndexedFile, StreamCursor, frames
from twopart.container.workers import in_order
from twopart.jit.kernel import U8

_END = 1 << 63
_NOTHING = np.empty(0, np.uint8)


def _count(size: SupportsIndex | None) -> int:
    """As a Python int, since sums of numpy's would wrap. None or a negative size means all."""
    count = -1 if size is None else operator.index(size)
    return count if 0 <= count < _END else _END


def frame_output(frame: Frame, start: int) -> tuple[int, U8]:
    return start, frame.content.output(frame.decode(), frame.n_bits)


class Reader(CompressedFile):
    """Its buffer is the latest frame. A read decodes only the frames it touches, on threads."""

    def __init__(
        self, source: BinaryIO, owns: bool, threads: int | None, base: Base | None
    ) -> None:
        super().__init__(source, owns)
        self._threads, self._base = threads, base
        self._can_seek = getattr(source, "seekable", bool)()
        self._origin = source.tell() if self._can_seek else 0
        self._indexed: IndexedFile | None = None
        self._start = 0
        self._data = _NOTHING
        self._frames: Iterator[Frame] | None = frames(StreamCursor(source), base)
        self._next = 0
        """Where the output of the next of `_frames` starts."""
        self._sought: int | None = None
        """A position that a seek has just found in the next of `_frames`."""
        self.has_array = False
        """Whether a read has met an array, whose bytes alone keep no dtype or shape."""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._can_seek

    def _go_near(self, position: int) -> Iterator[Frame]:
        """Frames from `position` or before it."""
        sought, self._sought = self._sought, None
        if self._frames is not None and position in (self._next, sought):
            return self._frames
        if self._can_seek:
            resume = self._inner.tell()
            self._indexed = self._indexed or IndexedFile.find(self._inner, self._origin, self._base)
            if self._indexed:
                self._next, found = self._indexed.frames_at(position)
                return found
            if self._frames is None or position < self._next:
                self._inner.seek(self._origin)
                self._next = 0
                return frames(StreamCursor(self._inner), self._base)
            self._inner.seek(resume)
        if self._frames is None or position < self._next:
            raise io.UnsupportedOperation("the source cannot go back")
        return self._frames

    def pieces(
        self, start: int, stop: int, following: Callable[[int], int] = int
    ) -> Iterator[tuple[int, U8]]:
        """The whole output of each frame that is wanted from `start` to `stop`, and its start.

        `following(position)` is the first byte wanted at or after it; by default, that very byte.
        """

        source: Iterator[Frame]

        def after(end: int) -> int:
            return following(end) if end < stop else stop

        def jobs(wanted: int) -> Iterator[tuple[Callable[[], tuple[int, U8]], int, bool]]:
            nonlocal source
            while wanted < stop and (frame := next(source, None)):
                begins, self._next = self._next, self._next + frame.output_size
                self.has_array |= frame.content.form == Form.ARRAY
                if holds := self._next > wanted:
                    wanted = after(self._next)
                # A file's last frame vouches for its length, so it is checked even when skipped.
                if holds or frame.last:
                    yield partial(frame_output, frame, begins), frame.size, wanted >= stop
                if holds and self._next < wanted < stop:
                    self._frames = source
                    source, self._frames = self._go_near(wanted), None

        if self._start <= start < (end := self._start + len(self._data)):
            yield self._start, self._data
            start = after(end)
        if start >= stop:
            return
        source, self._frames = self._go_near(start), None  # After an error, start afresh.
        for self._start, self._data in in_order(jobs(start), self._threads):  # noqa: B020
            yield self._start, self._data
        self._frames = source

    def decoded(self, start: int, stop: int) -> Iterator[U8]:
        """The output from `start` to `stop`, a frame at a time."""
        for begins, data in self.pieces(start, stop):
            yield data[max(start - begins, 0) : stop - begins]

    def _buffered(self) -> U8:
        self._check_open()
        skip = self._position - self._start
        return self._data[skip:] if skip >= 0 else _NOTHING

    def read(self, size: SupportsIndex | None = -1) -> bytes:
        size = _count(size)
        pieces = [self._buffered()[:size]]
        if len(pieces[0]) < size:
            pieces += self.decoded(self._position + len(pieces[0]), self._position + size)
        data = b"".join(pieces)  # type: ignore[arg-type]
        self._position += len(data)
        return data

    def peek(self, size: SupportsIndex = 0) -> bytes:
        if not len(self._buffered()):
            list(self.decoded(self._position, self._position + 1))
        return self._buffered()[: max(operator.index(size), 512)].tobytes()

    def read1(self, size: SupportsIndex | None = -1) -> bytes:
        self.peek()
        return self.read(min(_count(size), len(self._buffered())))

    def _clamped(self, position: int) -> int:
        """`position`, or the end of the data if that comes first."""
        if position <= self._start + len(self._data):
            return position
        source, self._frames = self._go_near(position), None  # After an error, start afresh.
        for frame in source:
            if self._next + frame.output_size > position:
                self._frames, self._sought = chain([frame], source), position
                return position
            if frame.last:
                frame.decode()  # Its checksum vouches for the file's length.
            self._next += frame.output_size
        self._frames = source
        return self._next

    def seek(self, offset: SupportsIndex, whence: int = io.SEEK_SET) -> int:
        self._check_open()
        if whence not in (io.SEEK_SET, io.SEEK_CUR, io.SEEK_END):
            raise ValueError(f"invalid whence: {whence}")
        origin = self._clamped(_END) if whence == io.SEEK_END else self._position * int(whence)
        position = origin + operator.index(offset)
        if position < 0:
            raise ValueError(f"negative seek position {position}")
        self._position = self._clamped(position)
        return self._position

    def close(self) -> None:
        self._data = _NOTHING
        super().close()
