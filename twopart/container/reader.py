"""Reads the frames of a file, or of several files joined end to end."""

import io
from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import BinaryIO

from twopart.container.base import Base, require_base
from twopart.container.frame import Frame, Place
from twopart.container.header import MAGIC, Content
from twopart.container.index import Index
from twopart.container.part_one import Brought, Latest
from twopart.entropy.fields import Cursor
from twopart.errors import CorruptDataError

_PIECE = 16 << 20
_TAR_BLOCK = 512


class StreamCursor(Cursor):
    """Reads fields from a file. A declared size is believed only as far as bytes arrive."""

    def __init__(self, source: BinaryIO, seeks: bool | None = None) -> None:
        """By default it `seeks` only in plain files: in a gzip file, that would read it all."""
        self._source = source
        plain = isinstance(source, io.RawIOBase | io.BufferedReader | io.BytesIO)
        self._seeks = plain and source.seekable() if seeks is None else seeks
        self.position = 0

    def _read(self, count: int) -> bytes | memoryview:
        return self._source.read(min(count, _PIECE))

    def some(self, count: int) -> memoryview:
        pieces = []
        while count and (piece := self._read(count)):
            pieces.append(piece)
            count -= len(piece)
            self.position += len(piece)
        return memoryview(b"".join(pieces))

    def tail(self, count: int) -> tuple[bytes, int] | None:
        if not self._seeks:
            return None
        here = self._source.tell()
        end = self._source.seek(0, io.SEEK_END)
        self._source.seek(max(end - count, 0))
        found = bytes(StreamCursor(self._source).some(count))
        self._source.seek(here)
        return found, self.position + end - here


def read_content(cursor: Cursor) -> Content:
    """The header of the first file."""
    magic = cursor.some(len(MAGIC))
    if magic == MAGIC:
        return Content.read(cursor)
    if MAGIC.startswith(magic):
        raise CorruptDataError("truncated: the data ends too soon" if magic else "it is empty")
    raise CorruptDataError("not in twopart's format")


def _next_content(cursor: Cursor, file_start: int, to_append: bool) -> Content | None:
    """The header that follows the file which began at `file_start`; None at a proper end.

    Zeros may end the data. Before another file they must fill whole blocks, as tar's padding does:
    any others may be a whole file that damage has wiped.
    """
    file_end, found = cursor.position, bytes(cursor.some(1))
    while found == b"\0":
        # No file starts before the next block, so all up to there can be read at once.
        gap = bytes(cursor.some((file_start - cursor.position) % _TAR_BLOCK))
        if any(gap):
            raise CorruptDataError("junk follows the compressed data")
        found = bytes(cursor.some(1))
    if found:
        if found + cursor.some(len(MAGIC) - 1) != MAGIC:
            raise CorruptDataError("junk follows the compressed data")
        return Content.read(cursor)
    if to_append and cursor.position > file_end and (cursor.position - file_start) % _TAR_BLOCK:
        raise CorruptDataError("junk follows the compressed data: zeros that fill no block")
    return None


def _check_place(frame: Frame, seen: Index, known: Index | None) -> None:
    """`seen` ends with this frame. `known` is the file's own index, if it was found."""
    content, number, end = frame.content, len(seen) - 1, 8 * frame.start + frame.n_bits
    if known and (
        (seen.entries[-1], frame.n_bits) != (known.entries[number], known.lengths[number])
        or frame.last != (len(seen) == len(known))
    ):
        raise CorruptDataError("damaged: the frame does not match the index")
    first = seen.lengths[0]
    if content.version == 1 and not first >= frame.n_bits >= first * (not frame.last):
        raise CorruptDataError("damaged: the frames are not of one size")
    if content.n_bits is not None and (
        end > content.n_bits or frame.last != (end == content.n_bits)
    ):
        raise CorruptDataError("damaged: the frames do not add up to the array's size")


def _frame_reader(version: int) -> Callable[..., Frame]:
    if version > 1:
        return Frame.read
    from twopart.container.version1 import read_frame  # It imports most models and transforms.

    return read_frame


def _frames_from(
    cursor: Cursor,
    content: Content,
    known: Index | None,
    seen: Index,
    inherited: Latest,
    place: Place,
    base: Base | None,
) -> Generator[Frame, None, Place]:
    """The rest of one file. `seen` lists the frames before the cursor."""
    brought: Brought | None = None

    def latest() -> Brought | None:
        return brought or inherited()

    start = int(seen.bits_before()[-1]) // 8 if seen else 0
    while True:
        # Damage may be in the frame's own size, so only the index can say what the frame holds.
        with place.blamed(content.output_size(known.lengths[len(seen)]) if known else None):
            before = cursor.position
            frame = _frame_reader(content.version)(cursor, content, start, latest)
            seen.add(cursor.position - before, bool(frame.brings), frame.n_bits)
            _check_place(frame, seen, known)
        frame.base = base
        frame.stand_at(place)
        brought, start = frame.brings or brought, start + frame.size
        place = Place(place.number + 1, place.offset + frame.output_size)
        yield frame
        if frame.last:
            # Checked after the frame has gone out, so that damage to the index does not lose it.
            expected = seen.to_bytes(content)
            if cursor.take(len(expected)) != expected:
                raise CorruptDataError("damaged: the index does not match the frames")
            return place


def _nothing_brought() -> None:
    return None


def frames(
    cursor: Cursor, base: Base | None = None, *, to_decode: bool = True, to_append: bool = False
) -> Iterator[Frame]:
    """Every frame, in order.

    Only frames `to_decode` need their base. `to_append` also checks that another file could follow.
    """
    place, file_start = Place(), cursor.position
    first = read_content(cursor)
    known = Index.find(cursor, first)
    content: Content | None = first
    while content:
        if content.base and to_decode:
            require_base(content.base, base)
        place = yield from _frames_from(
            cursor, content, known, Index(), _nothing_brought, place, base
        )
        content, known = _next_content(cursor, file_start, to_append), None
        if content:
            file_start = cursor.position - len(content.header)


class IndexedFile:
    """A seekable source that holds exactly one file of several frames."""

    def __init__(
        self, source: BinaryIO, content: Content, index: Index, first: int, base: Base | None
    ) -> None:
        self._source, self._content, self._index, self._base = source, content, index, base
        self._offsets, self._bits_before = first + index.offsets(), index.bits_before()
        self.size = content.output_size(int(self._bits_before[-1]))
        self._brought: dict[int, Brought | None] = {}

    @classmethod
    def find(cls, source: BinaryIO, origin: int, base: Base | None = None) -> "IndexedFile | None":
        """None unless a sound index spans the source from `origin` to its end."""
        source.seek(origin)
        cursor = StreamCursor(source, seeks=True)
        content = read_content(cursor)
        index = Index.find(cursor, content)
        return cls(source, content, index, origin + cursor.position, base) if index else None

    def _from(self, number: int, latest: Latest) -> tuple[int, Iterator[Frame]]:
        self._source.seek(int(self._offsets[number]))
        index, content = self._index, self._content
        seen = Index(index.entries[:number], index.lengths[:number])
        place = Place(number + 1, content.output_size(int(self._bits_before[number])))
        cursor = StreamCursor(self._source)
        return place.offset, _frames_from(cursor, content, index, seen, latest, place, self._base)

    def _brought_before(self, number: int) -> Brought | None:
        """Read only for a frame that reuses it, so that other frames do not share its damage."""
        bringer = self._index.bringer_before(number)
        if bringer is None:
            return None
        if bringer not in self._brought:
            resume = self._source.tell()
            self._brought = {bringer: next(self._from(bringer, _nothing_brought)[1]).brings}
            self._source.seek(resume)
        return self._brought[bringer]

    def frames_at(self, position: int) -> tuple[int, Iterator[Frame]]:
        """The frames from the one that holds an output byte, and where their output starts."""
        if self._content.base:
            require_base(self._content.base, self._base)
        bit = min(position, self.size) * (1 if self._content.is_bool else 8)
        number = int(self._bits_before[1:-1].searchsorted(bit, "right"))
        return self._from(number, partial(self._brought_before, number))
