"""Decompression from one binary file object to another, in bounded memory."""

import errno
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import BinaryIO, NamedTuple

import numpy as np

from twopart.container.base import Base
from twopart.container.frame import Frame
from twopart.container.header import Content, Form
from twopart.container.reader import IndexedFile, StreamCursor, frames
from twopart.container.workers import in_order
from twopart.entropy.fields import Piece
from twopart.errors import CorruptDataError, LimitError
from twopart.jit.kernel import U8
from twopart.models.bernoulli import model as bernoulli
from twopart.options import MAX_RAW_BITS, Options, whole_number
from twopart.theory.ledger import Ledger


class Decoded(NamedTuple):
    n_bits: int
    ledger: Ledger | None
    arrays: bool
    """Whether a dtype and a shape were recorded, which the bytes alone do not keep."""


class Tally:
    """Decodes frames and, if asked, adds up their ledgers."""

    def __init__(self, threads: int | None, account: bool = True) -> None:
        self._threads, self._account = threads, account
        self._sum: Ledger | None = None

    def _decode(self, frame: Frame) -> tuple[Frame, U8, Ledger | None]:
        if not self._account:
            return frame, frame.decode(), None
        ledgers: list[Ledger] = []
        return frame, frame.decode(None, ledgers), frame.ledger(ledgers)

    def decoded(self, source: Iterable[Frame]) -> Iterator[tuple[Frame, U8]]:
        jobs = ((partial(self._decode, frame), frame.size, frame.last) for frame in source)
        for frame, data, ledger in in_order(jobs, self._threads):
            if ledger:
                self._sum = self._sum + ledger if self._sum else ledger
            yield frame, data

    def add(self, source: Iterable[Frame]) -> None:
        for _ in self.decoded(source):
            pass

    def ledger(self, file_size: int) -> Ledger:
        assert self._sum, "a file has at least one frame"
        return self._sum.framed(file_size)


def write_all(sink: BinaryIO, piece: Piece) -> None:
    """An unbuffered file may take only part of what it is given."""
    view = memoryview(piece)  # type: ignore[arg-type]
    while view:
        count = sink.write(view)
        if not count and isinstance(sink, io.RawIOBase):
            raise BlockingIOError(errno.EAGAIN, "the output would block")
        view = view[count or len(view) :]


def require_within(size: int, max_size: int | None) -> None:
    if max_size is not None and size > max_size:
        raise LimitError(f"the output would be over max_size, {max_size} bytes")


def frames_within(source: Iterable[Frame], max_size: int | None) -> Iterator[Frame]:
    """Refuses a frame, before it is decoded, if it or its array would end past `max_size`."""
    for frame in source:
        require_within(frame.place.offset + frame.output_size, max_size)
        if not frame.start and (n_bits := frame.content.n_bits):
            require_within(frame.place.offset + frame.content.output_size(n_bits), max_size)
        yield frame


def indexed_size(source: BinaryIO) -> int | None:
    """The size of the output, if the source can seek and has an index. Its position is kept."""
    if not source.seekable():
        return None
    origin = source.tell()
    try:
        indexed = IndexedFile.find(source, origin)
    finally:
        source.seek(origin)
    return indexed.size if indexed else None


def declared_size(source: BinaryIO, max_size: int | None = None) -> int:
    """The size of the output, from the index or else the frames' headers. Nothing is decoded."""
    size = indexed_size(source)
    if size is None:
        listed = frames_within(frames(StreamCursor(source), to_decode=False), max_size)
        size = sum(frame.output_size for frame in listed)
    require_within(size, max_size)
    return size


def decompress_stream(
    source: BinaryIO,
    sink: BinaryIO,
    *,
    threads: int | None = None,
    account: bool = False,
    base: Base | None = None,
    max_size: int | None = None,
    write_bits: Callable[[U8, int], object] | None = None,
    begin: Callable[[Content], object] | None = None,
) -> Decoded:
    """Decode one .2p file, or several joined. Only frames that match their checksum are written.

    `write_bits`, if given, gets each frame's packed bits and their number, in place of `sink`.
    `begin` gets each file's content, once that is checked and before any of its data is written.
    A source that can seek is held to `max_size` before any of it is decoded.
    """
    if max_size is not None and source.seekable():
        origin = source.tell()
        with suppress(CorruptDataError):  # Decoding reports it, after the sound frames before it.
            declared_size(source, max_size)
        source.seek(origin)
    cursor, tally, n_bits = StreamCursor(source), Tally(threads, account), 0
    arrays = False
    for frame, data in tally.decoded(frames_within(frames(cursor, base), max_size)):
        if begin and not frame.start:
            begin(frame.content)
        n_bits += frame.n_bits
        arrays |= frame.content.form == Form.ARRAY
        if write_bits:
            write_bits(data, frame.n_bits)
        else:
            write_all(sink, frame.content.output(data, frame.n_bits))
    return Decoded(n_bits, tally.ledger(cursor.position) if account else None, arrays)


def decompress_raw_stream(
    source: BinaryIO, sink: BinaryIO, n_bits: int, options: Options, max_size: int | None = None
) -> None:
    n_bits = whole_number("the number of bits", n_bits, 0, MAX_RAW_BITS)
    require_within((n_bits + 7) // 8, max_size)
    quantizer = bernoulli.quantizer_for(n_bits, options.bins, options.quantizer)
    cursor = StreamCursor(source)
    pieces = iter(lambda: cursor.some(4 * bernoulli.PIECE), b"")
    arrays = (np.frombuffer(piece, np.uint8) for piece in pieces)
    for data in bernoulli.read_codeword(arrays, n_bits, quantizer):
        write_all(sink, data)
