"""`twopart.open`: a .2p file as a file object."""

import atexit
import builtins
import io
import os
import weakref
from collections import deque
from contextlib import ExitStack
from typing import Any, BinaryIO

from twopart.api.bases import as_base
from twopart.api.file_reader import Reader
from twopart.container.base import Base
from twopart.container.header import MAGIC
from twopart.container.reader import IndexedFile, StreamCursor, frames
from twopart.errors import CorruptDataError, LimitError, OptionError
from twopart.options import Options

_writers: weakref.WeakSet[Any] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_writers.clear)


def _flush(writer: Any) -> None:
    is_detached = isinstance(writer, io.TextIOWrapper) and writer.buffer is None
    if not is_detached and not writer.closed:
        writer.flush()


@atexit.register
def _flush_writers() -> None:
    """Flush before shutdown closes their sinks. They stay open, for other exit handlers to use."""
    with ExitStack() as each:  # One that fails does not stop the others.
        for writer in list(_writers):
            each.callback(_flush, writer)


def _require_whole(file: BinaryIO, base: Base | None) -> None:
    """Readers stop at the first fault, so nothing appended after one could ever be read."""
    if not file.seek(0, io.SEEK_END):
        return
    try:
        if indexed := IndexedFile.find(file, 0, base):
            found = indexed.frames_at(indexed.size)[1]
        else:
            file.seek(0)
            found = frames(StreamCursor(file), base, to_append=True)
        deque(found, maxlen=1)[0].decode()
    except (CorruptDataError, LimitError) as error:
        raise type(error)(
            f"cannot append, since the file does not end as a whole .2p file does: {error}"
        ) from None


def _check_before_appending(sink: Any, owned: bool, base: Base | None) -> None:
    """A caller's own file object may hold something else before the .2p data; a path may not."""
    with ExitStack() as stack:
        name = getattr(sink, "name", None)
        if all(getattr(sink, able, bool)() for able in ("readable", "seekable")):
            stack.callback(sink.seek, sink.tell())
            file = sink
        elif isinstance(sink, io.BufferedWriter | io.FileIO) and _is_path_of(name, sink.fileno()):
            sink.flush()
            file = stack.enter_context(builtins.open(name, "rb"))  # type: ignore[arg-type]
        else:
            return
        file.seek(0)
        if owned or MAGIC.startswith(file.read(len(MAGIC))):
            _require_whole(file, base)


def _is_path_of(name: Any, descriptor: int) -> bool:
    is_file = isinstance(name, str | bytes) and os.path.isfile(name)
    return is_file and os.path.samestat(os.stat(name), os.fstat(descriptor))


def open(
    file: str | bytes | os.PathLike[Any] | BinaryIO,
    mode: str = "rb",
    *,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    base: Any = None,
    **options: Any,
) -> Any:
    """Open a .2p file, by path or over a binary file object, as `lzma.open` does.

    `mode` is "r", "w", "x" or "a", then "b" (the default) or "t". `base` and `options` are those
    of `compress`, except `raw`. A file opened for reading can `seek`.
    """
    checked = Options(**options)
    if mode[:1] not in tuple("rwxa") or mode[1:] not in ("", "b", "t"):
        raise OptionError(f"mode must be r, w, x or a, then b or t, not {mode!r}")
    if checked.raw:
        raise OptionError("a raw codeword cannot be opened as a file")
    if "t" not in mode and (encoding, errors, newline) != (None, None, None):
        raise OptionError("encoding, errors and newline need a text mode")
    owned = isinstance(file, str | bytes | os.PathLike)
    base = as_base(base, None if mode[0] == "r" else file)
    with ExitStack() as on_error:
        inner: Any = file
        if owned:
            inner = on_error.enter_context(builtins.open(file, mode[0] + "b"))  # type: ignore[arg-type]
        if mode[0] == "a":
            _check_before_appending(inner, owned, base)
        if reads := mode[0] == "r":
            opened: Any = Reader(inner, owned, checked.threads, base)
        else:
            from twopart.api.file_writer import Writer  # A reader never loads the encoder.

            opened = Writer(inner, owned, checked, base)
        on_error.pop_all()
    if "t" in mode:
        opened = io.TextIOWrapper(opened, encoding, errors, newline)
    if not reads:
        _writers.add(opened)
    return opened
