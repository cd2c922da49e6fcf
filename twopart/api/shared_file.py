"""A .2p file that many threads read at once, each through a `Reader` of its own."""

import io
import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, cast

from twopart.api.bases import as_base
from twopart.api.file_reader import Reader
from twopart.api.positional_file import PositionalFile, Stamp
from twopart.api.selection import Selection
from twopart.container.reader import IndexedFile, StreamCursor, frames, read_content
from twopart.errors import InputError
from twopart.options import Options

PathOrFile = str | bytes | os.PathLike[Any] | BinaryIO


class _View(io.RawIOBase):
    """The compressed bytes as a file with a position of its own."""

    def __init__(self, compressed: PositionalFile) -> None:
        self._compressed, self._position = compressed, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._compressed.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        data = self._compressed.read(self._position, size)
        self._position += len(data)
        return data


class SharedFile:
    """`size` is that of the original, and `joined` says that it is several files end to end."""

    def __init__(self, file: PathOrFile, threads: int | None, base: Any = None) -> None:
        self._threads = Options(threads=threads).threads
        self._given_base = os.path.realpath(base) if isinstance(base, str | os.PathLike) else base
        self._base = as_base(base)
        self._compressed = PositionalFile(file)
        self._idle = deque[Reader]()
        """Each keeps the frame that it decoded last."""
        self.closed = False
        with self.closed_on_error():
            self._stamp = self._compressed.stamp()
            self._measure()

    def fileno(self) -> int:
        self.check_open()
        return self._compressed.fileno()

    def _require_stamp(self, stamp: Stamp) -> None:
        """The layout, and the frames that are kept, hold only for the file that was opened."""
        if self._compressed.stamp() != stamp:
            name = repr(self._compressed.path) if self._compressed.path else "the file"
            raise InputError(f"{name} has changed since it was opened; open it again")

    def _view(self) -> BinaryIO:
        return cast(BinaryIO, _View(self._compressed))

    def _measure(self) -> None:
        self.content = read_content(StreamCursor(self._view()))
        if indexed := IndexedFile.find(self._view(), 0):
            self.size, self.joined = indexed.size, False
            return
        listed = [
            (frame.output_size, frame.last)
            for frame in frames(StreamCursor(self._view()), self._base)
        ]
        self.size, n_files = map(sum, zip(*listed, strict=True))
        self.joined = n_files > 1
        self.read(0, 1)  # With no index, only a frame's checksum vouches for the header.

    @contextmanager
    def closed_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    def check_open(self) -> None:
        if self.closed:
            raise ValueError("I/O operation on closed file")

    @contextmanager
    def _reader(self) -> Iterator[Reader]:
        self.check_open()
        try:
            reader = self._idle.pop()
        except IndexError:
            reader = Reader(self._view(), False, self._threads, self._base)
        # Checked afterwards, so that a change during the read is caught too.
        try:
            yield reader
        except Exception:
            self._require_stamp(self._stamp)
            raise
        self._require_stamp(self._stamp)
        if not self.closed:
            self._idle.append(reader)

    def read(self, start: int, count: int) -> bytes:
        with self._reader() as reader:
            reader.seek(start)
            return reader.read(count)

    def fill(self, selection: Selection) -> None:
        """Decode the frames that hold some of it, and no others."""
        with self._reader() as reader:
            end = 0
            for start, data in reader.pieces(selection.start, selection.stop, selection.following):
                selection.take(start, data)
                end = start + len(data)
        if end < selection.stop:
            raise InputError("the file has changed since it was opened")

    def close(self) -> None:
        self.closed = True
        self._idle.clear()
        if self._compressed.path:
            self._compressed.file.close()

    def __reduce__(self) -> tuple[Any, ...]:
        if not self._compressed.path:
            raise TypeError("cannot pickle what was opened over a file object; open it by path")
        return SharedFile, (self._compressed.path, self._threads, self._given_base), self._stamp

    def __setstate__(self, stamp: Stamp) -> None:
        with self.closed_on_error():
            self._require_stamp(stamp)
