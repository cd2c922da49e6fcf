"""The bytes for which one pipeline is sought, and excerpts of them."""

import math
from collections.abc import Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from twopart.encoder import constants
from twopart.encoder.detect.independence import Bits
from twopart.encoder.detect.labels import label_layout
from twopart.encoder.detect.layouts import confirmed, covers, detect_layouts, hinted_layouts
from twopart.encoder.detect.repeats import Repeats, novelty
from twopart.encoder.hints.hint import Hint
from twopart.encoder.layout import Layout
from twopart.immutable import immutable
from twopart.jit.kernel import ConstU8
from twopart.stream import BYTE, Stream


def _windows(budget: int) -> int:
    return max(math.isqrt(budget // constants.WINDOW_BYTES), 1) * constants.FEWEST_WINDOWS


@immutable
class Span:
    """Bytes `first` to `stop` of a frame, which is at `origin` in its file."""

    frame: ConstU8
    origin: int
    first: int
    stop: int
    frame_hints: Sequence[Hint]
    whole: "Span | None" = field(default=None, kw_only=True)
    """The span of all the frame, unless this is it."""
    stands_for: int = field(default=0, kw_only=True)
    """If these are the literals of a segment, its size."""
    inherited: tuple[Layout, ...] = field(default=(), kw_only=True)
    """Layouts to try beside those that it shows itself."""
    ARE_RECORDS: ClassVar[bool] = False

    @classmethod
    def of(cls, frame: ConstU8, origin: int = 0, hints: Sequence[Hint] = ()) -> "Span":
        return cls(frame, origin, 0, len(frame), hints)

    def between(self, first: int, stop: int) -> "Span":
        """Another span of the same frame."""
        if (first, stop) == (self.first, self.stop):
            return self
        whole = self if self.whole is None else self.whole
        return Span(self.frame, self.origin, first, stop, self.frame_hints, whole=whole)

    def __len__(self) -> int:
        return self.stop - self.first

    @property
    def start(self) -> int:
        """In the file."""
        return self.origin + self.first

    @property
    def data(self) -> ConstU8:
        return self.frame[self.first : self.stop]

    @cached_property
    def stream(self) -> Stream:
        return Stream(self.data[None], BYTE, len(self), self.frame[: self.first])

    @cached_property
    def hints(self) -> list[Hint]:
        """The two that cover the most of it. A file may be held in an array, or in another file."""
        end = self.start + len(self)
        covered = {
            hint: min(hint.stop, end) - max(hint.first, self.start) for hint in self.frame_hints
        }
        return [hint for hint in sorted(covered, key=covered.__getitem__)[-2:] if covered[hint] > 0]

    @cached_property
    def repeats(self) -> Repeats:
        if self.whole is None:
            return Repeats.of(self.frame)
        return self.whole.repeats.between(self.first, self.stop)

    @cached_property
    def short_repeats(self) -> Repeats:
        return Repeats.of(self.data, key=4)

    @cached_property
    def has_copies(self) -> bool:
        """Whether it has long exact copies, which may be too far apart for any piece to show."""
        return self.repeats.copied() > constants.WORTH_A_SORT

    @cached_property
    def novelty(self) -> float:
        return novelty(self.data)

    @cached_property
    def bits(self) -> Bits:
        return Bits(self.data)

    @cached_property
    def looks_independent(self) -> bool:
        """Whether no detector finds anything but independent bits."""
        if not self.bits.look_independent():
            return False
        rate = self.bits.entropy / max(len(self), 1)
        if self.first and self.repeats.savings(rate).total() > constants.WORTH_A_TRY:
            return False
        # Dense bits are seldom alike by chance, so even four bytes show a repeat. Sparse bits often
        # are, so only a match that would halve their cost counts.
        key, least = (4, 0) if rate > 4 else (8, 0.5)
        thinning = min(len(self) // constants.FELT_BYTES + 1, constants.GROWTH)
        found = Repeats.of(self.data, key, thinning).savings(rate, most=8)
        return thinning * found.total(found.shares > least) < constants.WORTH_A_TRY

    @cached_property
    def rounds(self) -> dict[Any, Any]:
        """The cached results of `first_round`, `label_round` and `adaptive`, by effort."""
        return {}

    @property
    def is_hinted(self) -> bool:
        """Whether it has hints, and each covers all of it."""
        first, stop = self.start + constants.SHORTEST_SEGMENT, self.start + len(self)
        return bool(self.hints) and all(
            own.start < first and own.stop > stop - constants.SHORTEST_SEGMENT for own in self.hints
        )

    @cached_property
    def declared(self) -> list[Layout]:
        """The layouts of a hint that covers all of it, if the data seems to agree."""
        found = hinted_layouts(self.data, self.start, self.hints, True) if self.is_hinted else []
        return found and confirmed(found, self.data)

    @cached_property
    def layouts(self) -> list[Layout]:
        return [*detect_layouts(self.data, self.start, self.hints), *self.inherited]

    @cached_property
    def label_layout(self) -> Layout | None:
        return label_layout(self.data, self.start, self.hints)

    def also_as(self, layout: Layout) -> "Span":
        """The same bytes, with one more layout to try if it is new."""
        if any(covers(own, layout) for own in self.declared or self.layouts):
            return self
        return replace(self, inherited=(layout,), whole=self.whole or self)

    def middle(self, size: int) -> "Span":
        """About `size` bytes of it in one piece, around a typical repeat."""
        places = self.repeats.anchors[:, 0]
        centre = int(places[len(places) // 2]) if len(places) else self.first
        first = max(min(centre - size // 2, self.stop - size), self.first)
        return self.between(first, min(first + size, self.stop))

    def window(self, budget: int, layouts: Sequence[Layout]) -> int:
        """The bytes in each window of an excerpt: some rows, unless rows are very long."""
        row = max(layout.geometry.row * layout.element.width // 8 for layout in layouts)
        usual = max(constants.EXCERPT_BYTES * budget // _windows(budget), constants.WINDOW_BYTES)
        return min(max(usual, constants.WINDOW_ROWS * row), constants.WINDOW_ROWS * usual)

    def excerpt(self, budget: int, layouts: Sequence[Layout]) -> Stream:
        """Enough to draw a sample of size `budget` from, or all of it.

        It is a few windows, in which every layout keeps its alignment.
        """
        unit, count = math.lcm(8, *(layout.cycle for layout in layouts)), _windows(budget)
        size, data = -(-self.window(budget, layouts) // unit) * unit, self.data
        if len(self) < 2 * count * size:
            return self.stream
        # Take the busiest of a few windows in each stretch, since all candidates code runs well.
        choices = constants.FEWEST_WINDOWS
        spread = (np.arange(count * choices) + 0.5) / (count * choices)
        starts = (spread * (len(self) - size)).astype(np.int64) // unit * unit
        probes = starts[:, None] + np.arange(8, size, (size >> 6) | 1)
        busy = np.minimum((data[probes] != data[probes - 8]).mean(axis=1), constants.BUSY_SHARE)
        order = np.roll(np.arange(choices), -(choices // 2))
        chosen = order[busy.reshape(count, choices)[:, order].argmax(axis=1)]
        starts = starts.reshape(count, choices)[np.arange(count), chosen]
        joined = np.concatenate([data[at : at + size] for at in starts.tolist()])
        return Stream.of_bytes(joined)._replace(window=size)
