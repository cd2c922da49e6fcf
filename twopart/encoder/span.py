"""The bytes for which one pipeline is sought, and excerpts of them."""

import math
from collections.abc import Sequence
from dataclasses import field, replace
from typing import Any, ClassVar

import numpy as np

from twopart.encoder import constants
from twopart.encoder.detect.independence import Bits
from twopart.encoder.detect.labels import label_layout
from twopart.encoder.detect.layouts import confirmed, covers, detect_layouts, hinted_layouts
from twopart.encoder.detect.repeats import Repeats, novelty
from twopart.encoder.hints.hint import Hint
from twopart.encoder.layout import Layout
from twopart.encoder.price import FELT_BYTES
from twopart.encoder.sampling import take_windows
from twopart.immutable import cached, immutable
from twopart.jit.kernel import ConstU8
from twopart.stream import BYTE, Stream

_WORTH_A_SORT = 0.02
"""The promised share that repays a block sort."""
EXCERPT_BYTES = 2
"""For each unit of budget, so that a sample's elements are spread out and not neighbours."""
_WINDOW_BYTES = 4096
"""The least piece of an excerpt. A window's start has the wrong past, and must be little of it."""
_FEWEST_WINDOWS = 4
"""With fewer, one odd stretch decides."""
_WINDOW_ROWS = 8
"""A window holds this many rows, so that most of them have a row above."""
_LEAST_THINNING = 4
"""A span must be this many times as long as an excerpt, or transforming both takes longer."""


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

    @cached
    def stream(self) -> Stream:
        return Stream(self.data[None], BYTE, len(self), self.frame[: self.first])

    @cached
    def hints(self) -> list[Hint]:
        """The two that cover the most of it. A file may be held in an array, or in another file."""
        end = self.start + len(self)
        covered = {
            hint: min(hint.stop, end) - max(hint.first, self.start) for hint in self.frame_hints
        }
        return [hint for hint in sorted(covered, key=covered.__getitem__)[-2:] if covered[hint] > 0]

    @cached
    def repeats(self) -> Repeats:
        if self.whole is None:
            return Repeats.of(self.frame)
        return self.whole.repeats.between(self.first, self.stop)

    @cached
    def short_repeats(self) -> Repeats:
        return Repeats.of(self.data, key=4)

    @cached
    def has_copies(self) -> bool:
        """Whether it has long exact copies, which may be too far apart for any piece to show."""
        return self.repeats.copied() > _WORTH_A_SORT

    @cached
    def novelty(self) -> float:
        return novelty(self.data)

    @cached
    def bits(self) -> Bits:
        return Bits(self.data)

    @cached
    def looks_independent(self) -> bool:
        """Whether no detector finds anything but independent bits."""
        if not self.bits.look_independent():
            return False
        rate = self.bits.entropy / max(len(self), 1)
        if self.first and self.repeats.savings(rate).total() > constants.WORTH_MATCHING:
            return False
        # Dense bits are seldom alike by chance, so even four bytes show a repeat. Sparse bits often
        # are, so only a match that would halve their cost counts.
        key, least = (4, 0) if rate > 4 else (8, 0.5)
        thinning = min(len(self) // FELT_BYTES + 1, constants.GROWTH)
        found = Repeats.of(self.data, key, thinning).savings(rate, most=8)
        return thinning * found.total(least=least) < constants.WORTH_MATCHING

    @cached
    def remembered(self) -> dict[Any, Any]:
        """Its excerpts, and what the search has priced on them."""
        return {}

    @cached
    def unsuited(self) -> set[Any]:
        """The candidates that led on an excerpt, and then did not apply to more of it."""
        return set()

    @property
    def is_hinted(self) -> bool:
        """Whether it has hints, and each covers all of it."""
        first, stop = self.start + constants.SHORTEST_SEGMENT, self.start + len(self)
        return bool(self.hints) and all(
            own.start < first and own.stop > stop - constants.SHORTEST_SEGMENT for own in self.hints
        )

    @cached
    def declared(self) -> list[Layout]:
        """The layouts of a hint that covers all of it, if the data seems to agree."""
        found = hinted_layouts(self.data, self.start, self.hints, True) if self.is_hinted else []
        return found and confirmed(found, self.data)

    @property
    def declared_rows(self) -> set[int]:
        """The lengths of row that its hints give; and 0, for none."""
        return {0, *(stride for hint in self.hints for stride in hint.strides)}

    @cached
    def layouts(self) -> list[Layout]:
        return [*detect_layouts(self.data, self.start, self.hints), *self.inherited]

    @cached
    def label_layout(self) -> Layout | None:
        return label_layout(self.data, self.start, self.hints)

    def also_as(self, layout: Layout) -> "Span":
        """The same bytes, with one more layout to try if it is new."""
        if any(covers(own, layout) for own in self.declared or self.layouts):
            return self
        return replace(self, inherited=(layout,), whole=self.whole or self)

    def excerpt(self, budget: int, layouts: Sequence[Layout]) -> Stream:
        """Enough to draw a sample of size `budget` from, or all of it.

        It is a few windows of some rows each, in which every layout keeps its alignment.
        """
        count = max(math.isqrt(budget // _WINDOW_BYTES), 1) * _FEWEST_WINDOWS
        usual = max(EXCERPT_BYTES * budget // count, _WINDOW_BYTES)
        if len(self) <= _LEAST_THINNING * count * usual:
            return self.stream
        row = max((each.geometry.row * each.element.width // 8 for each in layouts), default=0)
        unit = math.lcm(8, *(layout.cycle for layout in layouts))
        size = -(-min(max(usual, _WINDOW_ROWS * row), _WINDOW_ROWS * usual) // unit) * unit
        if len(self) < 2 * count * size:
            return self.stream
        if (key := (count, size, unit)) not in self.remembered:
            joined = np.empty(count * size, np.uint8)
            take_windows(self.data, size, unit, joined)
            self.remembered[key] = Stream(joined[None], BYTE, len(joined), window=size)
        found: Stream = self.remembered[key]
        return found
