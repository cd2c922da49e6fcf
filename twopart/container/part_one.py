"""The limits on part one, and a pipeline that one segment brings and later ones reuse."""

from collections.abc import Callable

from twopart.container.pipeline import Pipeline
from twopart.entropy.columns import ColumnReader
from twopart.immutable import cached
from twopart.jit.kernel import ConstU8

PIPELINE_VALUES_PER_BYTE = 16
"""The encoder's largest, a palette of 16-bit elements that all differ, has half a value a byte."""
SPARE_VALUES = 4096
"""What a pipeline, and side information, may each have however short their segment is."""


def limit_side_information(reader: ColumnReader, size: int) -> None:
    """For a segment of `size` bytes. An alphabet counts as side information."""
    reader.limit_values("the number of values in the side information", size + SPARE_VALUES)


class Brought:
    """A pipeline that a segment brings. It is parsed again when a later one first needs it."""

    def __init__(
        self, payload: ConstU8, read: Callable[[ColumnReader, dict[str, int]], Pipeline], size: int
    ) -> None:
        self._payload, self._read = payload, read
        self.extent = size
        """The most bytes that it can have been fitted to, which limits its own size."""
        self.frame_number = 0
        """Of the frame that brings it."""

    def read(self, reader: ColumnReader, costs: dict[str, int]) -> Pipeline:
        """Notes in `costs` the bits that each transform takes."""
        most = PIPELINE_VALUES_PER_BYTE * self.extent + SPARE_VALUES
        reader.limit_values("the number of values in a pipeline", most)
        return self._read(reader, costs)

    @cached
    def pipeline(self) -> Pipeline:
        return self.read(ColumnReader(self._payload), {})

    def release(self) -> None:
        """Let go of the parsed pipeline, whose tables can take megabytes."""
        vars(self).pop("pipeline", None)


Latest = Callable[[], Brought | None]
"""Gives the last pipeline brought so far. After a seek, that takes a read of an earlier frame."""
