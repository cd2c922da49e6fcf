"""The index that ends a file of several frames, so that a reader can go straight to any of them."""

import struct
from array import array
from dataclasses import dataclass, field

import numpy as np

from twopart.container.frame import checksum
from twopart.container.header import Content
from twopart.models.payload import Kind

TRAILER = struct.Struct("<QI4s")
"""Bits in all frames, bytes in each but the last, checksum."""


@dataclass
class Index:
    entries: "array[int]" = field(default_factory=lambda: array("I"))
    """For each frame, twice its length in the file, plus one if it brings a context model."""
    n_bits: int = 0
    frame_size: int = 0

    def add(self, kind: Kind, length: int, n_bits: int) -> None:
        self.entries.append(2 * length + (kind == Kind.CONTEXT))
        self.frame_size = self.frame_size or n_bits // 8
        self.n_bits += n_bits

    def to_bytes(self, content: Content) -> bytes:
        if len(self.entries) < 2:
            return b""
        start = self.entries.tobytes() + TRAILER.pack(self.n_bits, self.frame_size, b"")[:-4]
        return start + checksum(content, 0, b"", start)

    def offset(self, number: int) -> int:
        """Of a frame, from the end of the file's header."""
        return int((np.frombuffer(self.entries, np.uint32)[:number] >> 1).sum(dtype=np.int64))

    def model_before(self, number: int) -> int | None:
        """The last earlier frame that brings a context model."""
        bringing = np.flatnonzero(np.frombuffer(self.entries, np.uint32)[:number] & 1)
        return int(bringing[-1]) if len(bringing) else None
