"""Writes a file: header, frames, index."""

from collections.abc import Callable
from functools import partial

from twopart.container import frame
from twopart.container.header import Content
from twopart.container.index import Index
from twopart.container.workers import Workers
from twopart.entropy.fields import Piece
from twopart.jit.kernel import ConstU8
from twopart.models.choice import Chooser
from twopart.models.hint import Hint
from twopart.models.payload import Kind, Payload
from twopart.options import Options

_Packed = tuple[Kind, int, list[Piece]]


class FileWriter:
    """Takes frames of `options.frame_size` bytes, the last maybe shorter, and never copies them."""

    def __init__(
        self,
        write: Callable[[Piece], object],
        content: Content,
        options: Options,
        hint: Hint | None,
    ) -> None:
        self._write, self._content = write, content
        self._chooser = Chooser(options, hint)
        self._workers: Workers[_Packed] = Workers(options.threads)
        self._index = Index()
        self._start = 0

    def add(self, data: ConstU8, n_bits: int, last: bool, stored: bool = False) -> None:
        """A `stored` frame is not modelled, whatever the options say."""
        as_it_is = partial(Payload, Kind.STORED, 0, [data])
        encode = as_it_is if stored else self._chooser.job(data, n_bits, self._start, last)
        job = partial(self._pack, encode, self._start, data, n_bits, last)
        self._start += len(data)
        for kind, bits, pieces in self._workers.submit(job, len(data), last):
            if not self._index.entries:
                self._write(self._content.header)
            self._index.add(kind, sum(map(len, pieces)), bits)
            for piece in pieces:
                self._write(piece)
        if last:
            self._write(self._index.to_bytes(self._content))

    def _pack(
        self, encode: Callable[[], Payload], start: int, data: ConstU8, n_bits: int, last: bool
    ) -> _Packed:
        payload = encode()
        return payload.kind, n_bits, frame.pack(self._content, start, data, n_bits, last, payload)

    def close(self) -> None:
        self._workers.close()
