"""Writes a file: header, frames, index."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from twopart.buffers import snapshot
from twopart.container import frame
from twopart.container.header import Content, Form
from twopart.container.index import Index
from twopart.container.segment import Kind
from twopart.container.workers import Workers
from twopart.encoder.alignment import Alignment, Match
from twopart.encoder.differences import encode_against
from twopart.encoder.frame import FrameData, encode_frame
from twopart.encoder.framing import Framer
from twopart.encoder.handover import SHARING_BYTES, Handover
from twopart.encoder.hints.finder import Finder
from twopart.entropy.fields import Piece
from twopart.jit.kernel import ConstU8
from twopart.options import Options


class _Written(NamedTuple):
    pieces: list[Piece]
    brings_pipeline: bool
    n_bits: int
    last: bool


class FileWriter:
    """Takes the bytes in pieces of any size. If they `may_change`, each frame is copied."""

    def __init__(
        self,
        write: Callable[[Piece], object],
        content: Content,
        options: Options,
        alignment: Alignment | None = None,
        may_change: bool = False,
    ) -> None:
        self._alignment = alignment
        if alignment:
            content = replace(content, base=alignment.base.fingerprint)
        self._write, self._content, self._may_change = write, content, may_change
        self._workers: Workers[_Written] = Workers(options.threads)
        self._index = Index()
        self._finder = Finder(content)
        self._framer = Framer(content, options, self._finder.hints_for)
        self._handover: Handover | None = None
        self._latest_block = 0
        """The block of SHARING_BYTES in which the latest frame starts."""

    @property
    def is_own_thread(self) -> bool:
        return self._workers.is_own_thread

    def add(self, piece: ConstU8, last: bool, padding: int = 0, stored: bool = False) -> None:
        """The `last` piece may end in `padding` bits. If `stored`, what is left is not modelled."""
        if stored:
            self._framer.options = Options(model="stored")
        for data, start, ends in self._framer.frames(piece, last):
            data = snapshot(data) if self._may_change else data
            known = [] if stored else self._finder.hints_for(data, start)
            self._submit(
                FrameData(
                    data, 8 * len(data) - padding * ends, start, ends, known, self._framer.symbols
                )
            )

    def _submit(self, own: FrameData) -> None:
        block = (own.start + len(own.data) - 1) // SHARING_BYTES
        self._handover = Handover(self._handover, block == self._latest_block, own.last)
        self._latest_block = own.start // SHARING_BYTES
        is_array = self._content.form == Form.ARRAY
        matches = self._alignment.next_frame(own.data, is_array) if self._alignment else []
        job = partial(self._pack, own, matches, self._framer.options, self._handover)
        for written in self._workers.submit(job, len(own.data), own.last):
            if not self._index:
                self._write(self._content.header)
            if written.last and self._alignment:  # Before the file can look whole.
                self._alignment.base.require_unchanged()
            self._index.add(sum(map(len, written.pieces)), written.brings_pipeline, written.n_bits)
            for piece in written.pieces:
                self._write(piece)
        if own.last:
            self._write(self._index.to_bytes(self._content))

    def _pack(
        self, own: FrameData, matches: list[Match], options: Options, handover: Handover
    ) -> _Written:
        if self._alignment:
            segments, extents = encode_against(
                self._alignment.base, matches, own, options, handover
            )
        else:
            segments, extents = encode_frame(own, options, handover), []
        pieces = frame.pack(self._content, own.start, own.data, own.last, segments, extents)
        return _Written(
            pieces, any(each.kind == Kind.PIPELINE for each in segments), own.n_bits, own.last
        )

    def close(self) -> None:
        self._workers.close()
