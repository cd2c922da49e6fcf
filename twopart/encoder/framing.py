"""Where frames end: on an element of an array, and on a slice of a label volume."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from twopart.container.header import Content
from twopart.encoder.detect.labels import label_layout
from twopart.encoder.hints.hint import Hint
from twopart.encoder.symbols import SymbolLayout
from twopart.jit.kernel import ConstU8
from twopart.options import Options

_FRAME_GROWTH = 4
"""The most by which a frame of wide labels outgrows the usual size. Memory follows it."""


def _in_slices(data: ConstU8, start: int, hints: Sequence[Hint], may_grow: bool) -> int:
    """The size of a frame at `start` in a file, whose usual bytes are `data`; 0 unless labels.

    A frame's first slice has none before it, and spells out every label again. So where it may, a
    frame of wide labels grows to hold as many voxels as one of bytes does.
    """
    layout = label_layout(data, start, hints)
    if not layout or not layout.geometry.lags:
        return 0
    size, head = layout.element.size, layout.head(start)
    area = size * layout.geometry.lags[0]
    most = len(data) * min(size, _FRAME_GROWTH) if may_grow else len(data) - head
    if not (slices := most // area):
        return 0
    # Frames of one array are about alike in size, so that the last is not a slice or two.
    if hints and hints[-1].stop >= start + len(data):
        left = max((hints[-1].stop - start - head) // area, 1)
        slices = math.ceil(left / math.ceil(left / slices))
    return head + slices * area


class Framer:
    """Takes a file's bytes in pieces. The frames do not depend on the pieces' sizes."""

    def __init__(
        self,
        content: Content,
        options: Options,
        hints_for: Callable[[ConstU8, int], Sequence[Hint]],
    ) -> None:
        self.options, self._hints_for = options, hints_for
        self._content, self.symbols = content, SymbolLayout()
        self._held: list[ConstU8] = []
        self._start = 0
        self._size = 0
        """Of the next frame, once that is known."""

    def _first(self, count: int) -> ConstU8:
        """The first `count` bytes held. They are copied only if they span several pieces."""
        if len(self._held[0]) < count and self._held[1:]:
            self._held = [np.concatenate(self._held)]
        return self._held[0][:count]

    def frames(self, piece: ConstU8, last: bool) -> Iterator[tuple[ConstU8, int, bool]]:
        """The frames that `piece` completes, as (bytes, place in the file, is the last)."""
        self._held.append(piece)
        options, usual = self.options, self.options.usual_frame_size
        while (held := sum(map(len, self._held))) >= (self._size or usual) or last:
            is_ending = last and held <= usual
            if not (self._start or self._size):
                self.symbols = SymbolLayout.of(self._content, self._first(usual))
            if not (self._size or is_ending) and options.model != "stored":
                if options.model in ("auto", "context"):
                    data = self._first(usual)
                    hints = self._hints_for(data, self._start)
                    self._size = _in_slices(data, self._start, hints, options.frame_size is None)
                self._size = self._size or self.symbols.whole(self._start, usual)
                continue
            data = self._first(self._size or usual)
            rest = self._held[0][len(data) :], *self._held[1:]
            self._held, self._size = [own for own in rest if len(own)], 0
            yield data, self._start, last and not self._held
            self._start += len(data)
            if not self._held:
                return
