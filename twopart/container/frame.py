"""One frame: flags, sizes, a model's payload, and a checksum that also fixes its place."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xxhash

from twopart.container.header import Content, Form
from twopart.entropy.fields import Cursor, Piece, enough_memory, varint
from twopart.errors import CorruptDataError, LimitError
from twopart.jit.kernel import U8, ConstU8
from twopart.models import choice
from twopart.models.hypothesis import Latest
from twopart.models.payload import Account, Kind, Payload
from twopart.options import MAX_FRAME_SIZE

_LAST, _RAGGED = 4, 8
_VARIANTS = {Kind.STORED: 1, Kind.BERNOULLI: 8, Kind.CONTEXT: 2, Kind.CONTEXT_AGAIN: 2}


def checksum(content: Content, start: int, header: bytes, data: Piece) -> bytes:
    seed = xxhash.xxh3_64_intdigest(content.header + header, start)
    return xxhash.xxh3_64_intdigest(data, seed).to_bytes(8, "little")[:4]  # type: ignore[arg-type]


def check_padding(data: ConstU8, n_bits: int) -> None:
    if n_bits % 8 and (int(data[-1]) << (n_bits % 8)) & 255:
        raise CorruptDataError("damaged: the padding after the last bit is not zeros")


def _header(kind: Kind, variant: int, last: bool, n_bits: int, payload_size: int) -> bytes:
    padding = -n_bits % 8
    flags = kind | (_LAST * last) | (_RAGGED * bool(padding)) | (variant << 4)
    sizes = varint((n_bits + 7) // 8) + (bytes([padding]) if padding else b"")
    return bytes([flags]) + sizes + (b"" if kind == Kind.STORED else varint(payload_size))


def pack(
    content: Content, start: int, data: ConstU8, n_bits: int, last: bool, payload: Payload
) -> list[Piece]:
    """The frame of `data`, which is the content's bytes from `start` on."""
    header = _header(payload.kind, payload.variant, last, n_bits, payload.size)
    return [header, *payload.pieces, checksum(content, start, header, data)]


class Place(NamedTuple):
    """Where a frame stands, counted across joined files."""

    number: int = 1
    offset: int = 0
    """Of its output."""

    @contextmanager
    def blamed(self, size: int | None) -> Iterator[None]:
        """Name the frame in an error, with the `size` bytes of output that it holds, if known."""
        try:
            yield
        except (CorruptDataError, LimitError) as error:
            stop = "" if size is None else self.offset + size
            held = f"frame {self.number}, which holds bytes {self.offset}:{stop} of the original"
            raise type(error)(f"{error} (in {held})") from None


@dataclass
class Frame:
    """A frame that has been read but not yet decoded."""

    content: Content
    start: int
    kind: Kind
    variant: int
    last: bool
    n_bits: int
    payload: ConstU8
    check: bytes
    model: Latest | None = None
    """The latest context model, this frame's own included."""
    place: Place = Place()  # noqa: RUF009

    @classmethod
    def read(cls, cursor: Cursor, content: Content, start: int) -> "Frame":
        flags = cursor.byte()
        kind, variant, last = Kind(flags & 3), flags >> 4, bool(flags & _LAST)
        size = cursor.varint("the size of a frame", MAX_FRAME_SIZE)
        padding = cursor.byte() if flags & _RAGGED else 0
        may_pad = (
            last and size and (content.is_bool or content.form in (Form.BITS, Form.LITTLE_BITS))
        )
        if variant >= _VARIANTS[kind] or (flags & _RAGGED and not (may_pad and 0 < padding < 8)):
            raise CorruptDataError("damaged: a frame has flags that no encoder sets")
        if not size and (start or not last):
            raise CorruptDataError("damaged: an empty frame among others")
        limit = choice.max_payload(size)
        stored = size if kind == Kind.STORED else cursor.varint("the size of a payload", limit)
        payload, check = cursor.array(stored), bytes(cursor.take(4))
        return cls(content, start, kind, variant, last, 8 * size - padding, payload, check)

    @property
    def size(self) -> int:
        return (self.n_bits + 7) // 8

    @property
    def output_size(self) -> int:
        return self.content.output_size(self.n_bits)

    def decode(self, out: U8 | None = None) -> tuple[U8, Account]:
        """Its packed bits, checked, in `out` or a new array."""
        with self.place.blamed(self.output_size):
            return self._decode(out)

    def _decode(self, out: U8 | None) -> tuple[U8, Account]:
        with enough_memory(f"a frame of {self.size} bytes"):
            out = np.empty(self.size, np.uint8) if out is None else out
            given = (self.kind, self.variant, self.payload, self.model)
            account = choice.decode(*given, out, self.n_bits)
        header = _header(self.kind, self.variant, self.last, self.n_bits, len(self.payload))
        if checksum(self.content, self.start, header, out) != self.check:
            raise CorruptDataError("damaged: the checksum does not match")
        check_padding(out, self.n_bits)
        return out, account

    def decode_into(self, output: U8) -> None:
        """Write its part of what `decompress` gives."""
        if self.content.is_verbatim:
            self.decode(output)
        else:
            output[:] = self.content.output(self.decode()[0], self.n_bits)
