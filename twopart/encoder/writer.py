"""Writes a file: header, frames, index."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from twopart.container import frame
from twopart.container.header import Content
from twopart.container.index import Index
from twopart.container.segment import Kind
from twopart.container.workers import Workers
from twopart.encoder import constants, hints
from twopart.encoder.frame import FrameData, encode_frame
from twopart.encoder.hints.hint import Hint
from twopart.encoder.reuse import Handover
from twopart.entropy.fields import Piece
from twopart.jit.kernel import ConstU8
from twopart.options import Options


class _Written(NamedTuple):
    pieces: list[Piece]
    brings: bool
    n_bits: int


class FileWriter:
    """Takes frames of any size, and never copies them: they must not change."""

    def __init__(
        self, write: Callable[[Piece], object], content: Content, options: Options
    ) -> None:
        self._write, self._content, self._options = write, content, options
        self._workers: Workers[_Written] = Workers(options.threads)
        self._index = Index()
        self._start = 0
        self._handover: Handover | None = None
        self._hints = hints.of_content(content)
        self._headers = {0}
        """Where in the file a header may yet begin."""

    def _hints_for(self, data: ConstU8) -> list[Hint]:
        """A header is looked for where the file starts, and where a hint's elements start or
        end."""
        start = self._start
        self._hints = [hint for hint in self._hints if hint.stop > start]
        while (place := min(self._headers, default=math.inf)) < start + len(data):
            self._headers.remove(place := int(place))
            if len(self._hints) < constants.BLOCKS:
                found = hints.of_headers(data, start, range(place, place + 1))
                self._hints += found
                self._headers |= {
                    end for hint in found for end in (hint.first, hint.stop) if end > place
                }
        return list(self._hints)

    def add(self, data: ConstU8, n_bits: int, last: bool, stored: bool = False) -> None:
        """A `stored` frame is not modelled, whatever the options say."""
        options = Options(model="stored") if stored else self._options
        own = FrameData(data, n_bits, self._start, last, [] if stored else self._hints_for(data))
        self._handover = Handover(self._handover)
        job = partial(self._pack, own, options, self._handover)
        self._start += len(data)
        for written in self._workers.submit(job, len(data), last):
            if not self._index:
                self._write(self._content.header)
            self._index.add(sum(map(len, written.pieces)), written.brings, written.n_bits)
            for piece in written.pieces:
                self._write(piece)
        if last:
            self._write(self._index.to_bytes(self._content))

    def _pack(self, own: FrameData, options: Options, handover: Handover) -> _Written:
        segments = encode_frame(own, options, handover)
        pieces = frame.pack(self._content, own.start, own.data, own.last, segments)
        return _Written(pieces, any(each.kind == Kind.PIPELINE for each in segments), own.n_bits)

    def close(self) -> None:
        self._workers.close()
