"""Inputs: files, pipes and texts of digits, spooled to disk where they must be read twice."""

import io
import os
import select
import shutil
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from twopart.cli.failures import CommandError
from twopart.cli.names import PIPE, shown
from twopart.cli.sinks import Sink
from twopart.cli.terminal import note, progress

if TYPE_CHECKING:
    from twopart.container.base import Base

CHUNK = 1 << 20
_STDIN = 0


class _BlockingFile(io.FileIO):
    """Waits for data even under O_NONBLOCK, which other programs share and so we cannot clear."""

    def readinto(self, buffer: Any) -> int:
        while (count := super().readinto(buffer)) is None:
            select.select([self], [], [])
        return count


class Source(io.RawIOBase):
    """An open input that knows how far it has been read. A read is short only at the end."""

    def __init__(self, file: io.BufferedIOBase, name: str) -> None:
        self._file = file
        self.name = name
        self.status = os.fstat(file.fileno())
        """Of the file that the user named, also where this reads a spooled copy."""
        self.n_bits: int | None = None
        """The exact length, if the bytes are bits packed from digits."""
        self.position = 0
        self._peeked = b""
        # Stdin may be a file that another program has read part of.
        self._seekable = stat.S_ISREG(self.status.st_mode) and file.tell() == 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._seekable

    def readinto(self, buffer: Any) -> int:
        if self._peeked:
            return io.BytesIO(self.read(len(buffer))).readinto(buffer)
        count = self._file.readinto(buffer)
        self.position += count
        return count

    def read(self, size: int = -1) -> bytes:
        data = self._peeked if size < 0 else self._peeked[:size]
        self._peeked = self._peeked[len(data) :]
        data += self._file.read(max(size - len(data), -1))
        self.position += len(data)
        return data

    def starts_with(self, prefix: bytes) -> bool:
        """Whether these bytes come next. They are left to be read."""
        opening = self.read(len(prefix))
        self._peeked = opening + self._peeked
        self.position -= len(opening)
        return opening == prefix

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        offset -= len(self._peeked) if whence == os.SEEK_CUR else 0
        self.position, self._peeked = self._file.seek(offset, whence), b""
        return self.position

    def tell(self) -> int:
        return self.position

    def require_unchanged(self) -> None:
        """Raise if a file's size or time of modification has moved since it was opened."""
        now, before = os.fstat(self._file.fileno()), self.status
        moved = (now.st_size, now.st_mtime_ns) != (before.st_size, before.st_mtime_ns)
        if moved and stat.S_ISREG(before.st_mode):
            raise CommandError("changed while it was being read")

    def progress(self, activity: str) -> AbstractContextManager[None]:
        """A progress bar that follows the reading of this input."""
        if self._file.isatty():
            return nullcontext()
        size = os.fstat(self._file.fileno()).st_size if self._seekable else None
        return progress(f"{activity} {shown(self.name)}", lambda: self.position, size)


@contextmanager
def open_source(name: str) -> Iterator[Source]:
    """The named file, or stdin for `-`."""
    with (
        io.BufferedReader(_BlockingFile(_STDIN, closefd=False))
        if name == PIPE
        else open(name, "rb") as file
    ):
        yield Source(file, name)


@contextmanager
def spool(name: str) -> Iterator[tuple[Sink, Source]]:
    """A temporary file with no name on disk, to write and then, after `seek(0)`, to read."""
    import tempfile

    with tempfile.TemporaryFile() as file:
        yield Sink(file.fileno(), tempfile.gettempdir()), Source(file, name)


@contextmanager
def prepared(source: Source, *, digits: bool, rewindable: bool) -> Iterator[Source]:
    """The bytes to be coded: `source` itself, or its spooled copy or packed digits."""
    if not digits and (source.seekable() or not rewindable):
        yield source
        return
    with spool(source.name) as (sink, copy):
        with source.progress("reading"):
            if digits:
                from twopart.cli.digits import pack_digits

                copy.n_bits = pack_digits(source, sink)
            else:
                shutil.copyfileobj(source, sink, CHUNK)
        copy.status = source.status
        copy.seek(0)
        yield copy


@contextmanager
def open_for_study(name: str, *, digits: bool) -> Iterator[Source]:
    """An input that can be read many times, with a note if it looks meant for `--digits`."""
    from twopart.cli.digits import holds_only_digits

    with open_source(name) as given, prepared(given, digits=digits, rewindable=True) as source:
        if not digits:
            with source.progress("reading"):
                mistaken = holds_only_digits(source)
            if mistaken:
                note(
                    f"twopart: {shown(name)}: this is a text of 0s and 1s, taken here as 8 bits "
                    "a character; --digits takes each digit as one bit"
                )
            source.seek(0)
        try:
            yield source
        finally:  # A change explains any other failure, such as a round trip that differs.
            given.require_unchanged()


def open_base(name: str | None) -> "Base | None":
    """Call it once for all the files of a command, since opening a base hashes it."""
    if name is None:
        return None
    from twopart.api.bases import as_base

    return as_base(name)
