"""A guess at how elements lie in the bytes."""

from typing import NamedTuple

from twopart.stream import BYTE, Element


def bytes_to_next(start: int, first: int, size: int) -> int:
    """From `start` to the next of the items of `size` bytes that begin at `first`."""
    return max(first - start, (first - start) % size)


class Geometry(NamedTuple):
    """All in elements."""

    channels: int = 1
    row: int = 0
    lags: tuple[int, ...] = ()
    """Other distances at which elements are alike, best first."""
    period: int = 1
    """Trees may ask for an element's index modulo this."""


class Layout(NamedTuple):
    element: Element = BYTE
    geometry: Geometry = Geometry()
    first: int = 0
    """Where in the file the first element is."""
    kind: str = ""
    """Of number, as numpy has it: signed (i), unsigned (u) or floating (f). Empty if unknown."""

    @property
    def cycle(self) -> int:
        """The bytes after which elements and channels repeat."""
        return max(self.element.width * self.geometry.channels // 8, 1)

    def head(self, start: int) -> int:
        """The bytes from `start` in the file up to the next element of the first channel."""
        return bytes_to_next(start, self.first, self.cycle)
