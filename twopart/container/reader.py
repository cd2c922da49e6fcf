"""Reads the frames of a file, or of several files joined end to end."""

import io
from array import array
from collections.abc import Generator, Iterator
from typing import BinaryIO

from twopart.container.frame import Frame, Place
from twopart.container.header import MAGIC, Content
from twopart.container.index import TRAILER, Index
from twopart.entropy.fields import Cursor
from twopart.errors import CorruptDataError
from twopart.models.hypothesis import Latest
from twopart.models.payload import Kind

_PIECE = 16 << 20


class StreamCursor(Cursor):
    """Reads fields from a file. A declared size is believed only as far as bytes arrive."""

    def __init__(self, source: BinaryIO) -> None:
        self._source = source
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


def read_content(cursor: Cursor, first: bool) -> Content | None:
    """The header of the next file; None at a proper end."""
    magic = cursor.some(len(MAGIC))
    if magic == MAGIC:
        return Content.read(cursor)
    if not first:
        if magic:
            raise CorruptDataError("junk follows the compressed data")
        return None
    if MAGIC.startswith(magic):
        raise CorruptDataError("truncated: the data ends too soon" if magic else "it is empty")
    raise CorruptDataError("not in twopart's format")


def _checked_frame(cursor: Cursor, content: Content, index: Index) -> Frame:
    before = cursor.position
    frame = Frame.read(cursor, content, index.n_bits // 8)
    index.add(frame.kind, cursor.position - before, frame.n_bits)
    if frame.start and not index.frame_size >= frame.size >= index.frame_size * (not frame.last):
        raise CorruptDataError("damaged: the frames are not of one size")
    if content.n_bits is not None and (
        index.n_bits > content.n_bits or frame.last != (index.n_bits == content.n_bits)
    ):
        raise CorruptDataError("damaged: the frames do not add up to the array's size")
    return frame


def _frames_from(
    cursor: Cursor, content: Content, index: Index, latest: Latest | None, place: Place
) -> Generator[Frame, None, Place]:
    """The rest of one file. `index` lists the frames before the cursor."""
    while True:
        with place.blamed(content.output_size(8 * index.frame_size) or None):
            frame = _checked_frame(cursor, content, index)
        if frame.kind == Kind.CONTEXT:
            latest = Latest(frame.payload)
        frame.model, frame.place = latest, place
        place = Place(place.number + 1, place.offset + frame.output_size)
        if frame.last:
            expected = index.to_bytes(content)
            if cursor.take(len(expected)) != expected:
                raise CorruptDataError("damaged: the index does not match the frames")
        yield frame
        if frame.last:
            return place


def frames(cursor: Cursor) -> Iterator[Frame]:
    """Every frame, in order."""
    place = Place()
    while content := read_content(cursor, place.number == 1):
        place = yield from _frames_from(cursor, content, Index(), None, place)


class IndexedFile:
    """A seekable source that holds exactly one file of several frames."""

    def __init__(self, source: BinaryIO, content: Content, index: Index, base: int) -> None:
        self._source, self._content, self._index, self._base = source, content, index, base
        self.size = content.output_size(index.n_bits)
        self._latest: dict[int, Latest] = {}

    @classmethod
    def find(cls, source: BinaryIO, origin: int) -> "IndexedFile | None":
        """None unless a sound index spans the source from `origin` to its end."""
        source.seek(origin)
        cursor = StreamCursor(source)
        content = read_content(cursor, True)
        base = origin + cursor.position
        room = source.seek(0, io.SEEK_END) - base - TRAILER.size
        if content is None or room < 0:
            return None
        source.seek(base + room)
        n_bits, frame_size, _ = TRAILER.unpack(cursor.take(TRAILER.size))
        count = -(-n_bits // (8 * frame_size)) if frame_size else 0
        if not 2 <= count <= room // 11:  # A frame and its entry take at least 11 bytes.
            return None
        source.seek(base + room - 4 * count)
        written = bytes(cursor.take(4 * count + TRAILER.size))
        index = Index(array("I", written[: 4 * count]), n_bits, frame_size)
        sound = index.to_bytes(content) == written and index.offset(count) == room - 4 * count
        return cls(source, content, index, base) if sound else None

    def _at(self, number: int) -> Cursor:
        self._source.seek(self._base + self._index.offset(number))
        return StreamCursor(self._source)

    def frames_at(self, position: int) -> tuple[int, Iterator[Frame]]:
        """The frames from the one that holds an output byte, and where their output starts."""
        size = self._index.frame_size
        step = self._content.output_size(8 * size)
        number = min(position // step, len(self._index.entries) - 1)
        latest, bringer = None, self._index.model_before(number)
        if bringer is not None:
            if bringer not in self._latest:
                payload = Frame.read(self._at(bringer), self._content, bringer * size).payload
                self._latest = {bringer: Latest(payload)}
            latest = self._latest[bringer]
        before = Index(self._index.entries[:number], 8 * size * number, size)
        place = Place(number + 1, number * step)
        return place.offset, _frames_from(self._at(number), self._content, before, latest, place)
