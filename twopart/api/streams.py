"""Compression from one binary file object to another, in bounded memory."""

import errno
import io
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from twopart.container.frame import Frame
from twopart.container.header import Content, Form
from twopart.container.reader import StreamCursor, frames
from twopart.container.workers import in_order
from twopart.container.writer import FileWriter
from twopart.entropy.fields import Cursor, Piece, within
from twopart.entropy.gaps import count_ones
from twopart.errors import InputError
from twopart.jit.kernel import U8, ConstU8
from twopart.models.bernoulli import model as bernoulli
from twopart.models.hint import Hint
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
        data, account = frame.decode()
        return frame, data, account() if self._account else None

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


class _PieceCursor(StreamCursor):
    def __init__(self, pieces: Iterator[Piece]) -> None:
        self._pieces, self._piece = filter(len, pieces), Cursor(b"")
        self.position = 0

    def _read(self, count: int) -> bytes | memoryview:
        if not (taken := self._piece.some(count)):
            self._piece = Cursor(next(self._pieces, b""))
            return self._piece.some(count)
        return taken


def write_all(sink: BinaryIO, piece: Piece) -> None:
    """An unbuffered file may take only part of what it is given."""
    view = memoryview(piece)  # type: ignore[arg-type]
    while view:
        count = sink.write(view)
        if not count and isinstance(sink, io.RawIOBase):
            raise BlockingIOError(errno.EAGAIN, "the output would block")
        view = view[count or len(view) :]


def _read_pieces(source: Any, size: int) -> Iterator[ConstU8]:
    """Pieces of `size` bytes, then a shorter one unless that would be empty."""
    while True:
        piece, filled = np.empty(size, np.uint8), 0
        while filled < size and (count := source.readinto(piece.data[filled:])) != 0:
            if count is None:
                raise BlockingIOError(errno.EAGAIN, "the input would block")
            filled += count
        if filled:
            yield piece[:filled]
        if filled < size:
            return


def compress_stream(
    source: BinaryIO,
    sink: BinaryIO,
    options: Options,
    *,
    n_bits: int | None = None,
    account: bool = False,
) -> Ledger | None:
    """Write one .2p file. With `n_bits`, the source is that many bits, zero-padded to a byte.

    With `account`, what is written is decoded again to make its ledger.
    """
    content, hint = (Content(), None) if n_bits is None else (Content(Form.BITS), Hint(1, False))
    ready: deque[Piece] = deque()

    def written() -> Iterator[Piece]:
        pieces = _read_pieces(source, options.frame_size)
        with closing(FileWriter(ready.append, content, options, hint)) as writer:
            data: ConstU8 | None = next(pieces, np.empty(0, np.uint8))
            while data is not None:
                following = next(pieces, None)
                padding = -(n_bits or 0) % 8 if following is None else 0
                writer.add(data, 8 * len(data) - padding, following is None)
                data = following
                while ready:
                    write_all(sink, ready[0])
                    yield ready.popleft()

    if not account:
        deque(written(), maxlen=0)
        return None
    cursor, tally = _PieceCursor(written()), Tally(options.threads)
    tally.add(frames(cursor))
    return tally.ledger(cursor.position)


def decompress_stream(
    source: BinaryIO,
    sink: BinaryIO,
    *,
    threads: int | None = None,
    account: bool = False,
    write_bits: Callable[[U8, int], object] | None = None,
) -> Decoded:
    """Decode one .2p file, or several joined. Only frames that match their checksum are written.

    `write_bits`, if given, gets each frame's packed bits and their number, in place of `sink`.
    """
    cursor, tally, n_bits = StreamCursor(source), Tally(threads, account), 0
    arrays = False
    for frame, data in tally.decoded(frames(cursor)):
        n_bits += frame.n_bits
        arrays |= frame.content.form == Form.ARRAY
        if write_bits:
            write_bits(data, frame.n_bits)
        else:
            write_all(sink, frame.content.output(data, frame.n_bits))
    return Decoded(n_bits, tally.ledger(cursor.position) if account else None, arrays)


def write_codeword(
    pieces: Callable[[], Iterable[ConstU8]],
    write: Callable[[Piece], object],
    options: Options,
    n_bits: int | None,
) -> Ledger:
    """The bare Bernoulli codeword. The data is read twice, since the header needs N1."""
    counts = [(count_ones(piece), len(piece)) for piece in pieces()]
    ones, size = sum(ones for ones, _ in counts), sum(size for _, size in counts)
    n_bits = within("the length in bits", 8 * size if n_bits is None else n_bits, MAX_RAW_BITS)
    quantizer = bernoulli.quantizer_for(n_bits, options.bins, options.quantizer)
    chosen = bernoulli.Bin.fitted(quantizer, ones, n_bits)
    codeword, again = bernoulli.CodewordWriter(chosen, n_bits), iter(pieces())
    for counted in counts:
        piece = next(again, None)
        if piece is None or (count_ones(piece), len(piece)) != counted:
            raise InputError("the input changed while it was being read")
        write(codeword.stream.drain())
        codeword.write(piece, counted[0])
    rest, length = codeword.stream.finish()
    write(rest)
    return chosen.ledger(ones, n_bits, length - chosen.header_bits, True).framed((length + 7) // 8)


def compress_raw_stream(
    source: BinaryIO, sink: BinaryIO, options: Options, *, n_bits: int | None = None
) -> Ledger:
    """The source must be seekable."""
    origin = source.tell()

    def pieces() -> Iterator[ConstU8]:
        source.seek(origin)
        return _read_pieces(source, bernoulli.PIECE)

    return write_codeword(pieces, partial(write_all, sink), options, n_bits)


def decompress_raw_stream(source: BinaryIO, sink: BinaryIO, n_bits: int, options: Options) -> None:
    n_bits = whole_number("the number of bits", n_bits, 0, MAX_RAW_BITS)
    quantizer = bernoulli.quantizer_for(n_bits, options.bins, options.quantizer)
    cursor = StreamCursor(source)
    pieces = iter(lambda: cursor.some(4 * bernoulli.PIECE), b"")
    arrays = (np.frombuffer(piece, np.uint8) for piece in pieces)
    for data in bernoulli.read_codeword(arrays, n_bits, quantizer):
        write_all(sink, data)
