"""Outputs. A file appears whole or not at all, and never in the place of its own input."""

import io
import os
import select
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from twopart.cli.failures import CommandError, blaming
from twopart.cli.holes import write_sparsely
from twopart.cli.names import PIPE, draft_name
from twopart.cli.signals import unfinished_file

_STDOUT = 1

Vouch = Callable[[io.BufferedIOBase], object]
Hold = Callable[[memoryview, bool], None]

_holders: list[Hold] = []


class Sink(io.RawIOBase):
    """Writes all it is given to a descriptor, counts it, and names itself in errors."""

    def __init__(self, descriptor: int, name: str, is_stdout: bool = False) -> None:
        self._descriptor = descriptor
        self.name = name
        self.size = 0
        self.is_stdout = is_stdout
        self.sparse = False
        """Whether zeros may become holes."""
        self.max_size: int | None = None

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    def write(self, data: Any) -> int:
        given = memoryview(data).cast("B")
        if self.max_size is not None:
            from twopart.api.stream_decoding import require_within

            require_within(self.size + len(given), self.max_size)
        self._deliver(given)
        self.size += len(given)
        return len(given)

    def _deliver(self, data: memoryview) -> None:
        if self.is_stdout and _holders:
            return _holders[-1](data, self.sparse)
        with blaming(self.name):
            if self.sparse:
                write_sparsely(self._descriptor, data, self._write_all)
            else:
                self._write_all(data)

    def _write_all(self, rest: memoryview) -> None:
        while rest:
            try:
                rest = rest[os.write(self._descriptor, rest) :]
            except BlockingIOError:
                select.select([], [self._descriptor], [])


def _stdout() -> Sink:
    return Sink(_STDOUT, "stdout", is_stdout=True)


@contextmanager
def held_stdout(hold: Hold) -> Iterator[None]:
    """Divert the data for standard output to `hold`, which takes `write_stdout`'s arguments."""
    _holders.append(hold)
    try:
        yield
    finally:
        _holders.pop()


def write_stdout(data: bytes, sparse: bool) -> None:
    sink = _stdout()
    sink.sparse = sparse
    sink.write(data)


class Discard(io.RawIOBase):
    """For when only the ledger or the checks are wanted."""

    def write(self, data: Any) -> int:
        return memoryview(data).nbytes


def _is_stdout(path: str) -> bool:
    """/dev/stdout is a link, which must not be replaced even where it leads to a file."""
    return path == PIPE or (os.path.islink(path) and is_same_file(os.stat(_STDOUT), path))


def is_stream(path: str) -> bool:
    """Whether `path` is stdout, a device or a named pipe: written through, and never replaced."""
    return _is_stdout(path) or (
        os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    )


@contextmanager
def open_sink(
    path: str, *, force: bool, source: os.stat_result | None = None, vouch: Vouch | None = None
) -> Iterator[Sink]:
    """The output at `path`, which exists only once the block has ended well.

    It takes its owner, mode and times from `source`, if that is a file. With `vouch`, it has
    reached the disk by then, and `vouch` has read it back without raising.
    """
    if source and not stat.S_ISREG(source.st_mode):
        source = None
    if source and is_same_file(source, path):
        raise CommandError("the output is the input itself")
    if _is_stdout(path):
        yield _stdout()
    elif is_stream(path):
        with open(path, "wb", 0) as device:
            yield Sink(device.fileno(), path)
    else:
        with _whole_file(path, force, source, vouch) as sink:
            yield sink


def is_same_file(source: os.stat_result, path: str) -> bool:
    """Whether writing to `path`, which may stand for stdout, would write to `source`."""
    output = _STDOUT if path == PIPE else path
    return os.path.exists(output) and os.path.samestat(source, os.stat(output))


def _refuse_existing(path: str) -> None:
    if os.path.lexists(path):
        raise CommandError(f"{path} already exists; -f overwrites it")


@contextmanager
def _whole_file(
    path: str, force: bool, source: os.stat_result | None, vouch: Vouch | None
) -> Iterator[Sink]:
    if os.path.isdir(path):
        raise CommandError(f"{path} is a directory")
    if not force:
        _refuse_existing(path)
    folder = os.path.dirname(path) or os.curdir
    draft = os.path.join(folder, draft_name())
    with ExitStack() as stack:
        with blaming(path):
            # Private until it is given the source's mode; with no source, the umask decides.
            descriptor = stack.enter_context(unfinished_file(draft, 0o600 if source else 0o666))
        yield Sink(descriptor, path)
        with blaming(path):
            if source:
                _inherit(descriptor, source)
            if vouch or os.path.lexists(path):
                os.fsync(descriptor)
        if vouch:
            with open(descriptor, "rb", closefd=False) as written:
                written.seek(0)
                vouch(written)
        with blaming(path):
            _publish(draft, path, force)
            if vouch:
                _sync_folder(folder)


def _inherit(descriptor: int, source: os.stat_result) -> None:
    """As much of the source's owner, mode and times as this user and file system can set."""
    mode = source.st_mode & 0o777
    with suppress(OSError):
        os.fchown(descriptor, -1, source.st_gid)
    if os.fstat(descriptor).st_gid != source.st_gid:
        mode &= 0o707 | ((mode & 0o007) << 3)  # Another group gets no more than everybody does.
    with suppress(OSError):
        os.fchmod(descriptor, mode)
    with suppress(OSError):
        os.utime(descriptor, ns=(source.st_atime_ns, source.st_mtime_ns))
    with suppress(OSError):
        os.fchown(descriptor, source.st_uid, -1)


def _publish(draft: str, path: str, force: bool) -> None:
    if not force:
        with suppress(OSError):
            # Unlike a rename, a link cannot replace a file that has appeared meanwhile.
            return os.link(draft, path)
        _refuse_existing(path)
    os.replace(draft, path)


def _sync_folder(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
