"""The index that ends a file of several frames, so that a reader can go straight to any of them."""

import struct
from array import array
from dataclasses import dataclass, field

import numpy as np

from twopart.container.frame import checksum
from twopart.container.header import Content
from twopart.entropy.fields import Cursor
from twopart.jit.kernel import I64
from twopart.options import MAX_FRAME_SIZE

_TRAILERS = {1: struct.Struct("<QI"), 2: struct.Struct("<I")}
"""By version: the bits in all frames and the bytes in the first; or the number of frames."""
_CHECK = 4
_SHORTEST_FRAME = 7


@dataclass
class Index:
    entries: "array[int]" = field(default_factory=lambda: array("I"))
    """For each frame, twice its length in the file, plus one if it brings a pipeline."""
    lengths: "array[int]" = field(default_factory=lambda: array("I"))
    """For each frame, the bits that it holds."""

    def __len__(self) -> int:
        return len(self.entries)

    def add(self, length: int, brings: bool, n_bits: int) -> None:
        self.entries.append(2 * length + brings)
        self.lengths.append(n_bits)

    def to_bytes(self, content: Content) -> bytes:
        if len(self) < 2:
            return b""
        if content.version == 1:
            rest = _TRAILERS[1].pack(sum(self.lengths), self.lengths[0] // 8)
        else:
            rest = self.lengths.tobytes() + _TRAILERS[2].pack(len(self))
        start = self.entries.tobytes() + rest
        return start + checksum(content, 0, b"", start)

    @classmethod
    def find(cls, cursor: Cursor, content: Content) -> "Index | None":
        """The index that ends the data, if it is sound and its frames start at the cursor."""
        version = min(content.version, 2)  # Later versions have the same index.
        trailer = _TRAILERS[version]
        end = cursor.tail(trailer.size + _CHECK)
        if not end or (room := end[1] - cursor.position - trailer.size - _CHECK) < 0:
            return None
        fields = trailer.unpack_from(end[0])
        if version == 1 and not 0 < fields[1] <= MAX_FRAME_SIZE:
            return None
        count = -(-fields[0] // (8 * fields[1])) if version == 1 else fields[0]
        if not 2 <= count <= room // (_SHORTEST_FRAME + 4 * version):
            return None
        written = (cursor.tail(4 * version * count + trailer.size + _CHECK) or end)[0]
        if version == 1:
            lengths = array("I", [8 * fields[1]]) * count
            lengths[-1] = fields[0] - 8 * fields[1] * (count - 1)
        else:
            lengths = array("I", written[4 * count : 8 * count])
        index = cls(array("I", written[: 4 * count]), lengths)
        sound = index.to_bytes(content) == written
        return index if sound and index.offsets()[-1] == room - 4 * version * count else None

    def offsets(self) -> I64:
        """Where each frame starts, from the end of the file's header, and where the last ends."""
        return _running_sums(np.frombuffer(self.entries, np.uint32) >> 1)

    def bits_before(self) -> I64:
        """The bits of content before each frame, and then their total."""
        return _running_sums(np.frombuffer(self.lengths, np.uint32))

    def bringer_before(self, number: int) -> int | None:
        """The last earlier frame that brings a pipeline."""
        bringing = np.flatnonzero(np.frombuffer(self.entries, np.uint32)[:number] & 1)
        return int(bringing[-1]) if len(bringing) else None


def _running_sums(values: np.ndarray) -> I64:
    return np.concatenate(([0], np.cumsum(values, dtype=np.int64)))
