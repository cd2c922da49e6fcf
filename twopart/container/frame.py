"""A frame: one or more segments, and a checksum that also fixes its place in the file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
import xxhash

from twopart.container.base import Base
from twopart.container.extents import Extent, read_extents, write_extents
from twopart.container.header import Content
from twopart.container.part_one import Brought, Latest
from twopart.container.segment import Ending, Packed, Segment
from twopart.entropy.fields import Cursor, Piece, enough_memory, within
from twopart.errors import CorruptDataError, LimitError
from twopart.immutable import cached
from twopart.jit.kernel import U8, ConstU8
from twopart.options import MAX_FRAME_SIZE
from twopart.theory.ledger import Ledger, SegmentLedger

MAX_SEGMENTS = 1 << 10


def checksum(content: Content, start: int, headers: bytes, data: Piece) -> bytes:
    seed = xxhash.xxh3_64_intdigest(content.header + headers, start)
    return xxhash.xxh3_64_intdigest(data, seed).to_bytes(8, "little")[:4]  # type: ignore[arg-type]


def check_padding(data: ConstU8, n_bits: int) -> None:
    if n_bits % 8 and (int(data[-1]) << (n_bits % 8)) & 255:
        raise CorruptDataError("damaged: the padding after the last bit is not zeros")


def pack(
    content: Content,
    start: int,
    data: ConstU8,
    last: bool,
    segments: Sequence[Packed],
    extents: Sequence[Extent] = (),
) -> list[Piece]:
    """The frame of `data`, which is the content's bytes from `start` on."""
    endings = [Ending.NOTHING] * (len(segments) - 1) + [Ending.FILE if last else Ending.FRAME]
    headers = list(map(Packed.header, segments, endings))
    pairs = zip(headers, segments, strict=True)
    pieces = [piece for header, segment in pairs for piece in (header, *segment.payload)]
    opening = [write_extents(extents)] if content.base else []
    return [*opening, *pieces, checksum(content, start, b"".join(opening + headers), data)]


class Place(NamedTuple):
    """Where a frame stands, counted across joined files."""

    number: int = 1
    offset: int = 0
    """Where its output starts."""

    @contextmanager
    def blamed(self, size: int | None, lender: int | None = None) -> Iterator[None]:
        """Name the frame in an error, with the `size` bytes of output that it holds, if known.

        `lender` is the number of an earlier frame whose pipeline it uses.
        """
        try:
            yield
        except (CorruptDataError, LimitError) as error:
            held = f"starts at byte {self.offset}"
            if size is not None:
                held = f"holds bytes {self.offset}:{self.offset + size}"
            where = f"in frame {self.number}, which {held} of the original"
            if lender:
                where += f", or in frame {lender}, whose model it reuses"
            raise type(error)(f"{error} ({where})") from None


@dataclass
class Frame:
    """A frame that has been read but not yet decoded."""

    content: Content
    start: int
    """The size of the frames before it in its file."""
    last: bool
    segments: list[Segment]
    headers: bytes
    check: bytes
    place: Place = Place()  # noqa: RUF009
    extents: Sequence[Extent] = ()
    base: Base | None = None

    @classmethod
    def read(cls, cursor: Cursor, content: Content, start: int, latest: Latest) -> "Frame":
        segments: list[Segment] = []
        brought: Brought | None = None

        def latest_so_far() -> Brought | None:
            return brought or latest()

        extents = read_extents(cursor, content.base.size) if content.base else []
        headers = write_extents(extents) if content.base else b""
        room, ending = MAX_FRAME_SIZE, Ending.NOTHING
        while ending == Ending.NOTHING:
            within("the number of segments in a frame", len(segments) + 1, MAX_SEGMENTS)
            segment, header = Segment.read(cursor, latest_so_far, room)
            segments.append(segment)
            headers, room, ending = headers + header, room - segment.size, Ending(header[0] & 3)
            brought = segment.brings or brought
        last, check = ending >= Ending.FILE, bytes(cursor.take(4))
        return cls(content, start, last, segments, headers, check, extents=extents)

    def __post_init__(self) -> None:
        if self.n_bits % 8 and not (self.last and self.content.may_be_ragged):
            raise CorruptDataError("damaged: padding where the bits must fill whole bytes")
        is_alone = self.last and not self.start and len(self.segments) == 1
        if not is_alone and not all(segment.n_bits for segment in self.segments):
            raise CorruptDataError("damaged: an empty segment among others")
        if self.extents and 8 * self.extents[-1].stop > self.n_bits:
            raise CorruptDataError("damaged: an extent runs past its frame")
        # A frame may send an earlier frame's pipeline again, and a file's last frame can be tiny.
        if opening := self.segments[0].brings:
            opening.extent = self.size + (self.start if self.last else 0)

    @cached
    def n_bits(self) -> int:
        return sum(segment.n_bits for segment in self.segments)

    @property
    def size(self) -> int:
        return (self.n_bits + 7) // 8

    @property
    def output_size(self) -> int:
        return self.content.output_size(self.n_bits)

    @property
    def brings(self) -> Brought | None:
        """The last pipeline that it brings."""
        return next((own.brings for own in reversed(self.segments) if own.brings), None)

    def stand_at(self, place: Place) -> None:
        self.place = place
        for segment in self.segments:
            if segment.brings:
                segment.brings.frame_number = place.number

    @property
    def _lender(self) -> int | None:
        """The number of the earlier frame whose pipeline it reuses, if it does."""
        for segment in self.segments:
            if segment.reuses and segment.reuses.frame_number != self.place.number:
                return segment.reuses.frame_number
        return None

    def _decode_segments(self, out: U8, ledgers: list[Ledger] | None) -> None:
        """Only one pipeline is kept at a time, since a frame can bring a thousand."""
        done, reused = 0, None
        for segment in self.segments:
            if segment.brings and reused:
                reused.release()
            reused = segment.reuses or reused
            account = segment.decode(out[:done], out[done : done + segment.size])
            if ledgers is not None:
                ledgers.append(account())
            done += segment.size

    def decode(self, out: U8 | None = None, ledgers: list[Ledger] | None = None) -> U8:
        """Its packed bits, checked, in `out` or a new array. `ledgers` gets each segment's."""
        blamed = self.place.blamed(self.output_size, self._lender)
        with blamed, enough_memory(f"a frame of {self.size} bytes"):
            out = np.empty(self.size, np.uint8) if out is None else out
            self._decode_segments(out, ledgers)
            for extent in self.extents:
                assert self.base, "a reader has checked it against the header"
                extent.difference.undo(out[extent.first : extent.stop], extent.in_base(self.base))
            if checksum(self.content, self.start, self.headers, out) != self.check:
                raise CorruptDataError("damaged: the checksum does not match")
            check_padding(out, self.n_bits)
        return out

    def ledger(self, of_segments: list[Ledger]) -> Ledger:
        """From the ledgers that `decode` has listed."""
        ledgers, stop = [], self.place.offset
        for ledger, segment in zip(of_segments, self.segments, strict=True):
            start, stop = stop, stop + self.content.output_size(segment.n_bits)
            entry = SegmentLedger(
                start, stop, ledger.model, ledger.header_bits, ledger.body_bits, *ledger.found
            )
            ledgers.append(replace(ledger, n_segments=1, segments=(entry,)))
        return replace(reduce(add, ledgers), frames=1)

    def decode_into(self, output: U8) -> None:
        """Write its part of what `decompress` gives."""
        if self.content.is_verbatim:
            self.decode(output)
        else:
            output[:] = self.content.output(self.decode(), self.n_bits)
